"""A thread's operations in MLIR, which JAX's Mosaic GPU compiles and launches."""

from collections.abc import Callable, Sequence
from typing import Any

import jax
import numpy as np
from jax.experimental.mosaic import gpu as mosaic
from jax.interpreters import mlir
from jaxlib.mlir import ir
from jaxlib.mlir.dialects import arith, gpu, llvm, math, scf, vector

from .scalars import Table

THREADS_PER_BLOCK = 128
_WIDEST_STORE = 4

# Each operation for floats, signed integers, and unsigned integers or truth values.
_ARITHMETIC = {
    "add": ("addf", "addi", "addi"),
    "sub": ("subf", "subi", "subi"),
    "mul": ("mulf", "muli", "muli"),
    "div": ("divf", "divsi", "divui"),
    "rem": ("", "remsi", "remui"),
    "max": ("maximumf", "maxsi", "maxui"),
    "min": ("minimumf", "minsi", "minui"),
    "and": ("", "andi", "andi"),
    "or": ("", "ori", "ori"),
    "xor": ("", "xori", "xori"),
}
_SHIFTS = {"shift_left": "shli", "shift_right_logical": "shrui", "shift_right_arithmetic": "shrsi"}
_MATH_NAMES = {"pow": "powf", "round_to_even": "roundeven", "abs": "absf"}


class Mosaic:
    """The `Emitter` for NVIDIA's GPUs."""

    def thread(self) -> Any:
        block, thread = (
            arith.index_cast(_type("int32"), number(gpu.Dimension.x))
            for number in (gpu.block_id, gpu.thread_id)
        )
        return arith.addi(arith.muli(block, self.constant(np.int32(THREADS_PER_BLOCK))), thread)

    def constant(self, value: np.generic) -> Any:
        number = value.view(np.int32) if value.dtype == np.uint32 else value
        return arith.constant(
            _type(value.dtype), float(number) if _is_float(value.dtype) else int(number)
        )

    def apply(self, name: str, operands: Sequence[Any], given: np.dtype, wanted: np.dtype) -> Any:
        kind, x = {"f": 0, "i": 1}.get(given.kind, 2), operands[0]
        if name == "select":
            return arith.select(*operands)
        if name in ("eq", "ne", "lt", "le", "gt", "ge"):
            if _is_float(given):
                order = "UNE" if name == "ne" else f"O{name.upper()}"
                return arith.cmpf(arith.CmpFPredicate[order], *operands)
            sign = "" if name in ("eq", "ne") else "s" if given.kind == "i" else "u"
            return arith.cmpi(arith.CmpIPredicate[sign + name], *operands)
        if name == "convert_element_type":
            return self._converted(x, given, wanted)
        if name == "bitcast_convert_type":
            return arith.bitcast(_type(wanted), x)
        if name in _SHIFTS:
            return self._shifted(name, *operands)
        if name == "not":
            return arith.xori(x, self.constant(~given.type(0)))
        if name == "div" and _is_float(given):
            # Within two units in the last place, like XLA's. As on a CPU, subnormals count as 0.
            return _intrinsic("llvm.nvvm.div.full.ftz", operands, wanted)
        if name in ("add", "sub", "mul") and _is_float(given):
            fused = arith.FastMathFlags.contract
            return getattr(arith, _ARITHMETIC[name][0])(*operands, fastmath=fused)
        if name in _ARITHMETIC:
            return getattr(arith, _ARITHMETIC[name][kind])(*operands)
        if name == "neg":
            return arith.negf(x) if _is_float(given) else arith.subi(self.constant(np.int32(0)), x)
        if name == "abs" and not _is_float(given):
            return math.absi(x)
        if name == "pow" and given != wanted:
            operands = x, self._converted(operands[1], given, wanted)
        return getattr(math, _MATH_NAMES.get(name, name))(*operands)

    def loop(self, goes_on: Callable[..., Any], step: Callable[..., Any], first: list[Any]) -> Any:
        types = [value.type for value in first]
        loop = scf.WhileOp(types, first)
        with ir.InsertionPoint(before := loop.before.blocks.append(*types)):
            scf.condition(goes_on(list(before.arguments)), list(before.arguments))
        with ir.InsertionPoint(after := loop.after.blocks.append(*types)):
            scf.yield_(step(list(after.arguments)))
        return list(loop.results)

    def branch(self, truth: Any, if_true: Callable[[], Any], otherwise: list[Any]) -> Any:
        choice: Any = scf.IfOp(truth, [value.type for value in otherwise], has_else=True)
        with ir.InsertionPoint(choice.then_block):
            scf.yield_(if_true())
        with ir.InsertionPoint(choice.else_block):
            scf.yield_(otherwise)
        # If a loop's body ends with the branch, LLVM makes two nested loops of it, and each thread
        # that branches waits until all its warp has. This empty statement joins them again.
        llvm.inline_asm(None, [], "", "", has_side_effects=True)
        return list(choice.results)

    def load(self, table: Table, index: Any) -> Any:
        # Nothing that a kernel reads is written while it runs, so loads may leave its loops.
        stored = np.dtype("int32") if table.dtype.kind == "b" else table.dtype
        number = llvm.load(_type(stored), _address(table, index), invariant=True)
        return self._converted(number, stored, table.dtype)

    def store(self, table: Table, index: Any, values: list[Any]) -> None:
        width = np.gcd(len(values), _WIDEST_STORE).item()
        kind = ir.VectorType.get((width,), _type(table.dtype))
        for first in range(0, len(values), width):
            place = arith.addi(index, self.constant(np.int32(first)))
            numbers = vector.from_elements(kind, values[first : first + width])
            llvm.store(numbers, _address(table, place), alignment=4 * width)

    def _converted(self, x: Any, given: np.dtype, wanted: np.dtype) -> Any:
        if given == wanted or {given.kind, wanted.kind} == {"i", "u"}:
            return x
        if wanted.kind == "b":
            return self.apply("ne", [x, self.constant(given.type(0))], given, wanted)
        if given.kind == "b":
            return arith.select(x, *(self.constant(wanted.type(n)) for n in (1, 0)))
        if _is_float(wanted):
            return (arith.sitofp if given.kind == "i" else arith.uitofp)(_type(wanted), x)
        return _intrinsic(f"llvm.fpto{'s' if wanted.kind == 'i' else 'u'}i.sat", [x], wanted)

    def _shifted(self, name: str, x: Any, bits: Any) -> Any:
        """XLA defines a shift by 32 bits or more, and LLVM does not."""
        most = self.constant(np.int32(31))
        shifted = getattr(arith, _SHIFTS[name])(x, arith.minui(bits, most))
        if name == "shift_right_arithmetic":
            return shifted
        is_small = arith.cmpi(arith.CmpIPredicate.ule, bits, most)
        return arith.select(is_small, shifted, self.constant(np.int32(0)))


def launch(
    program: Callable[[Any, Any, Sequence[Any], Sequence[Any]], None],
    threads: int,
    inputs: Sequence[jax.Array],
    outputs: Sequence[jax.ShapeDtypeStruct],
) -> Sequence[jax.Array]:
    """Run `program(emitter, thread, inputs, outputs)` on flat arrays, once for each thread."""

    def body(_context: Any, *memory: Any) -> None:
        emitter, (*arrays, _shared) = Mosaic(), memory
        pointers = [mosaic.utils.memref_ptr(array) for array in arrays]
        thread = emitter.thread()
        is_used = arith.cmpi(arith.CmpIPredicate.slt, thread, emitter.constant(np.int32(threads)))
        with mosaic.when(is_used):
            program(emitter, thread, pointers[: len(inputs)], pointers[len(inputs) :])

    grid, block = (-(-threads // THREADS_PER_BLOCK), 1, 1), (THREADS_PER_BLOCK, 1, 1)
    shapes = [jax.ShapeDtypeStruct(array.shape, array.dtype) for array in inputs]
    with mlir.make_ir_context(), ir.Location.unknown():
        kernel = mosaic.as_gpu_kernel(body, grid, block, tuple(shapes), tuple(outputs), ())
    return jax.tree.leaves(kernel(*inputs))


def _is_float(dtype: np.dtype) -> bool:
    return dtype.kind == "f"


def _type(dtype: Any) -> Any:
    kind = np.dtype(dtype).kind
    return (
        ir.F32Type.get() if kind == "f" else ir.IntegerType.get_signless(1 if kind == "b" else 32)
    )


def _address(table: Table, index: Any) -> Any:
    return mosaic.utils.getelementptr(table.memory, [index], _type("int32"))


def _intrinsic(name: str, operands: Sequence[Any], wanted: np.dtype) -> Any:
    return llvm.call_intrinsic(_type(wanted), name, list(operands), [], [])
