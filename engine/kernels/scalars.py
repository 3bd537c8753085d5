"""A traced function of small arrays, as operations on single numbers.

Each array becomes a NumPy array of the emitter's values. Slicing, stacking and broadcasting then
happen while compiling, and all that is left for a thread to do fits in its registers.
"""

import dataclasses
import functools
import math
from collections.abc import Callable, Sequence
from typing import Any, Protocol

import numpy as np
from jax.extend import core

from ...detectors.support import jaxprs

LARGEST_ARRAY = 128
"""The most numbers in one array of a thread. It has 255 registers."""
DTYPES = {np.dtype(name) for name in ("bool", "int32", "uint32", "float32")}
ELEMENTWISE = {
    *("add", "sub", "mul", "div", "rem", "neg", "abs", "max", "min", "pow", "atan2"),
    *("eq", "ne", "lt", "le", "gt", "ge", "and", "or", "xor", "not"),
    *("shift_left", "shift_right_logical", "shift_right_arithmetic"),
    *("exp", "exp2", "expm1", "log", "log1p", "sqrt", "rsqrt", "sin", "cos", "tanh", "erf"),
    *("floor", "ceil", "convert_element_type", "bitcast_convert_type"),
}
"""What an emitter must provide, beside "select", "round" and "round_to_even"."""

_INDEX, _TRUTH = np.dtype("int32"), np.dtype("bool")
REDUCTIONS = {f"reduce_{name}": name for name in ("max", "min", "and", "or")}
REDUCTIONS |= {"reduce_sum": "add", "reduce_prod": "mul"}
_CALLS = {"jit": "jaxpr", "custom_jvp_call": "call_jaxpr", "closed_call": "call_jaxpr"}
MOVES: dict[str, Callable[..., Any]] = {
    "copy": lambda x, **_: x,
    "stop_gradient": lambda x: x,
    "reshard": lambda x, **_: x,
    "reshape": lambda x, new_sizes, dimensions, **_: x.transpose(
        dimensions or range(x.ndim)
    ).reshape(new_sizes),
    "squeeze": lambda x, dimensions: x.squeeze(dimensions),
    "transpose": lambda x, permutation: x.transpose(permutation),
    "rev": lambda x, dimensions: np.flip(x, dimensions),
    "concatenate": lambda *xs, dimension: np.concatenate(xs, dimension),
    "stack": lambda *xs, axis: np.stack(xs, axis),
    "unstack": lambda x, axis: [x.take([n], axis).squeeze(axis) for n in range(x.shape[axis])],
    "split": lambda x, sizes, axis: np.split(x, np.cumsum(sizes)[:-1], axis),
    "slice": lambda x, start_indices, limit_indices, strides: x[
        *map(slice, start_indices, limit_indices, strides or [1] * x.ndim), ...
    ],
    "optimization_barrier": lambda *xs: list(xs),
}


class Unsupported(Exception):
    """The function needs something that a thread cannot do."""


@dataclasses.dataclass
class Table:
    """An array that stays in the device's memory, flat, from `offset` on."""

    memory: Any
    shape: tuple[int, ...]
    dtype: np.dtype
    offset: Any
    loaded: np.ndarray | None = None
    """All its numbers, if it is small and never written."""


class Emitter(Protocol):
    """Writes one thread's program, an operation at a time."""

    def constant(self, value: np.generic) -> Any: ...

    def apply(self, name: str, operands: Sequence[Any], given: np.dtype, wanted: np.dtype) -> Any:
        """`given` is the type of the last operand, and `wanted` that of the answer."""

    def loop(self, goes_on: Callable[..., Any], step: Callable[..., Any], first: list[Any]) -> Any:
        """A while loop over a list of values."""

    def branch(self, truth: Any, if_true: Callable[[], Any], otherwise: list[Any]) -> Any:
        """The list of values that `if_true` gives, or else the other."""

    def load(self, table: Table, index: Any) -> Any: ...

    def store(self, table: Table, index: Any, values: list[Any]) -> None:
        """Write consecutive numbers. `index` is a multiple of their count."""


class Scalars:
    """Evaluates jaxprs through an emitter."""

    def __init__(self, emitter: Emitter) -> None:
        self.emitter = emitter

    def table(self, memory: Any, aval: Any, offset: Any = None) -> Table:
        """An input, or with an `offset` the part of an output that one thread writes."""
        _check_dtype(aval)
        table = Table(memory, aval.shape, aval.dtype, self.index(0) if offset is None else offset)
        if offset is None and aval.size <= LARGEST_ARRAY:
            numbers = [self.emitter.load(table, self.index(n)) for n in range(aval.size)]
            table.loaded = array_of(numbers, aval.shape)
        return table

    def index(self, number: int) -> Any:
        return self.emitter.constant(np.int32(number))

    def evaluate(
        self, traced: core.ClosedJaxpr, arguments: Sequence[Any], constants: Any = None
    ) -> list[Any]:
        return jaxprs.evaluate(traced, arguments, self._apply, constants)

    def numbers(self, value: Any, aval: Any) -> np.ndarray:
        """Any value of a jaxpr as an array of the emitter's."""
        _check_dtype(aval)
        if aval.size > LARGEST_ARRAY or (isinstance(value, Table) and value.loaded is None):
            raise Unsupported(f"an array of shape {aval.shape}")
        if isinstance(value, Table):
            return value.loaded  # pyright: ignore[reportReturnType]
        if isinstance(value, np.ndarray) and value.dtype == object:
            return value
        known = np.asarray(value).astype(aval.dtype).ravel()
        return array_of([self.emitter.constant(number) for number in known], aval.shape)

    def _apply(self, equation: Any, operands: list[Any]) -> Any:
        name, params = equation.primitive.name, equation.params
        avals = [atom.aval for atom in equation.invars]
        if name in _CALLS:
            return self.evaluate(params[_CALLS[name]], operands)
        if name in ("while", "cond", "dynamic_slice", "dynamic_update_slice"):
            return getattr(self, f"_{name}")(operands, avals, **params)
        arrays = [self.numbers(*pair) for pair in zip(operands, avals, strict=True)]
        for atom in equation.outvars:
            if atom.aval.size > LARGEST_ARRAY:
                raise Unsupported(f"an array of shape {atom.aval.shape}")
        if name in MOVES:
            return MOVES[name](*arrays, **params)
        wanted = equation.outvars[0].aval
        _check_dtype(wanted)
        given = avals[-1].dtype if avals else wanted.dtype

        def each(name: str, *arrays: Any, given: Any = given, dtype: Any = wanted.dtype) -> Any:
            columns = np.broadcast_arrays(*arrays)
            rows = zip(*(column.ravel() for column in columns), strict=True)
            found = [self.emitter.apply(name, row, given, dtype) for row in rows]
            return array_of(found, columns[0].shape)

        def constant(value: Any, dtype: Any = wanted.dtype) -> np.ndarray:
            return array_of([self.emitter.constant(dtype.type(value))], ())

        if name in ELEMENTWISE and (name, given.kind) != ("rem", "f"):
            return each(name, *arrays)
        if name in REDUCTIONS:
            parts = _along(arrays[0], params["axes"])
            return functools.reduce(functools.partial(each, REDUCTIONS[name]), parts)
        match name:
            case "add_any":
                return each("add", *arrays)
            case "square":
                return each("mul", *arrays, *arrays)
            case "integer_pow" if params["y"]:
                power = functools.reduce(functools.partial(each, "mul"), arrays * abs(params["y"]))
                return power if params["y"] > 0 else each("div", constant(1), power)
            case "logistic":
                below = each("add", constant(1), each("exp", each("neg", *arrays)))
                return each("div", constant(1), below)
            case "sign":
                is_over, is_under = (
                    each(x, *arrays, constant(0), dtype=_TRUTH) for x in ("gt", "lt")
                )
                rest = each("select", is_under, each("neg", constant(1)), *arrays)
                return each("select", is_over, constant(1), rest)
            case "round":
                return each("round_to_even" if params["rounding_method"] else "round", *arrays)
            case "clamp":
                return each("min", each("max", arrays[0], arrays[1]), arrays[2])
            case "select_n" if avals[0].dtype == _TRUTH:
                return each("select", arrays[0], arrays[2], arrays[1])
            case "iota":
                return self.numbers(np.indices(wanted.shape)[params["dimension"]], wanted)
            case "broadcast_in_dim":
                added = set(range(wanted.ndim)) - set(params["broadcast_dimensions"])
                return np.broadcast_to(np.expand_dims(arrays[0], tuple(added)), wanted.shape)
            case "pad" if all(min(x[:2]) >= 0 and not x[2] for x in params["padding_config"]):
                padded = np.broadcast_to(arrays[1], wanted.shape).copy()
                lows = (low for low, _, _ in params["padding_config"])
                padded[
                    *(slice(n, n + size) for n, size in zip(lows, arrays[0].shape, strict=True))
                ] = arrays[0]
                return padded
            case "argmax" | "argmin":
                best, *others = _along(arrays[0], params["axes"])
                place = np.broadcast_to(constant(0), best.shape)
                for number, other in enumerate(others, 1):
                    # As in XLA, the first of equals wins, and NaN beats every number.
                    loses = each("le" if name == "argmax" else "ge", other, best, dtype=_TRUTH)
                    is_lost = each("ne", best, best, dtype=_TRUTH)
                    stays = each("or", loses, is_lost, given=_TRUTH, dtype=_TRUTH)
                    best = each("select", stays, best, other, dtype=given)
                    place = each("select", stays, place, constant(number), given=wanted.dtype)
                return place
        raise Unsupported(f"the operation {name}")

    def _flat(self, values: Sequence[Any], avals: Sequence[Any]) -> list[Any]:
        """The numbers among `values`. A table that a thread writes needs no carrying."""
        pairs = zip(values, avals, strict=True)
        return [x for pair in pairs if not _is_written(pair[0]) for x in self.numbers(*pair).flat]

    def _while(self, operands: list[Any], avals: list[Any], **params: Any) -> list[Any]:
        first_body = params["cond_nconsts"]
        first_carry = first_body + params["body_nconsts"]
        carry, avals = operands[first_carry:], avals[first_carry:]

        def goes_on(numbers: list[Any]) -> Any:
            traced, now = params["cond_jaxpr"], _shaped(numbers, carry, avals)
            return self._flat(self.evaluate(traced, operands[:first_body] + now), traced.out_avals)[
                0
            ]

        def step(numbers: list[Any]) -> list[Any]:
            arguments = operands[first_body:first_carry] + _shaped(numbers, carry, avals)
            return self._flat(self.evaluate(params["body_jaxpr"], arguments), avals)

        return _shaped(self.emitter.loop(goes_on, step, self._flat(carry, avals)), carry, avals)

    def _cond(self, operands: list[Any], avals: list[Any], **params: Any) -> list[Any]:
        """The first branch runs regardless, so it must not write."""
        if len(params["branches"]) != 2 or params.get("branches_platforms"):
            raise Unsupported("a switch")
        usual, other = params["branches"]
        chosen = self.numbers(operands[0], avals[0]).item()
        truth = self.emitter.apply("gt", [chosen, self.index(0)], _INDEX, _TRUTH)
        otherwise = self.evaluate(usual, operands[1:])
        numbers = self.emitter.branch(
            truth,
            lambda: self._flat(self.evaluate(other, operands[1:]), other.out_avals),
            self._flat(otherwise, usual.out_avals),
        )
        return _shaped(numbers, otherwise, usual.out_avals)

    def _dynamic_slice(self, operands: list[Any], avals: list[Any], slice_sizes: Any) -> np.ndarray:
        source, aval = operands[0], avals[0]
        if math.prod(slice_sizes) > LARGEST_ARRAY:
            raise Unsupported(f"an array of shape {slice_sizes}")
        corner = self._corner(self._flat(operands[1:], avals[1:]), aval.shape, slice_sizes)
        steps = np.ravel_multi_index(tuple(np.indices(slice_sizes)), aval.shape).ravel().tolist()
        places = [self._on_indices("add", corner, self.index(step)) for step in steps]
        if isinstance(source, Table):
            found = [
                self.emitter.load(source, self._on_indices("add", source.offset, x)) for x in places
            ]
            return array_of(found, slice_sizes)
        numbers = self.numbers(source, aval).ravel()
        found = [numbers[0]] * len(places)
        for number, value in enumerate(numbers[1:], 1):
            for n, place in enumerate(places):
                is_here = self.emitter.apply("eq", [place, self.index(number)], _INDEX, _TRUTH)
                found[n] = self.emitter.apply(
                    "select", [is_here, value, found[n]], aval.dtype, aval.dtype
                )
        return array_of(found, slice_sizes)

    def _dynamic_update_slice(self, operands: list[Any], avals: list[Any]) -> Table:
        table, shape = operands[0], avals[1].shape
        if not _is_written(table) or shape != (1, table.shape[-1]):
            raise Unsupported("an update of an array")
        corner = self._corner(self._flat(operands[2:], avals[2:]), table.shape, shape)
        row = self._flat(operands[1:2], avals[1:2])
        self.emitter.store(table, self._on_indices("add", table.offset, corner), row)
        return table

    def _corner(self, starts: list[Any], shape: Sequence[int], sizes: Sequence[int]) -> Any:
        """The flat index of a slice's first number. As in XLA, a slice is moved to fit."""
        corner = self.index(0)
        for start, length, size in zip(starts, shape, sizes, strict=True):
            start = self._on_indices("max", start, self.index(0))
            start = self._on_indices("min", start, self.index(length - size))
            corner = self._on_indices(
                "add", self._on_indices("mul", corner, self.index(length)), start
            )
        return corner

    def _on_indices(self, name: str, *operands: Any) -> Any:
        return self.emitter.apply(name, operands, _INDEX, _INDEX)


def array_of(numbers: Sequence[Any], shape: Sequence[int]) -> np.ndarray:
    return np.fromiter(numbers, object, len(numbers)).reshape(shape)


def _check_dtype(aval: Any) -> None:
    if aval.dtype not in DTYPES:
        raise Unsupported(f"numbers of type {aval.dtype}")


def _is_written(value: Any) -> bool:
    return isinstance(value, Table) and value.loaded is None


def _shaped(numbers: Sequence[Any], like: Sequence[Any], avals: Sequence[Any]) -> list[Any]:
    """The inverse of `Scalars._flat`."""
    rest = iter(numbers)
    return [
        value
        if _is_written(value)
        else array_of([next(rest) for _ in range(aval.size)], aval.shape)
        for value, aval in zip(like, avals, strict=True)
    ]


def _along(array: np.ndarray, axes: Sequence[int]) -> list[np.ndarray]:
    """The parts of `array` that a reduction over `axes` combines."""
    moved = np.moveaxis(array, axes, range(len(axes)))
    rows = moved.reshape(-1, *moved.shape[len(axes) :])
    return [rows[n, ...] for n in range(len(rows))]
