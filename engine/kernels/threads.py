"""Mapping a function over the threads of one kernel, where the GPU and the function allow it."""

from collections.abc import Callable, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jax.extend import core

from ...detectors.support.processor import current_platform
from .one_kernel import in_one_kernel
from .scalars import Scalars, Table, Unsupported, array_of

_MOST_OPERATIONS = 20_000
_LARGEST_TABLE = 2**31


class _Counter:
    """An emitter that writes nothing, to find out whether a function could be compiled."""

    def __init__(self) -> None:
        self.operations = 0

    def apply(self, *_: Any) -> int:
        self.operations += 1
        if self.operations > _MOST_OPERATIONS:
            raise Unsupported("too many operations")
        # Not None, which as a table's offset would mark it as an input.
        return 0

    def loop(self, goes_on: Callable[..., Any], step: Callable[..., Any], first: list[Any]) -> Any:
        goes_on(first)
        return step(first)

    def branch(self, truth: Any, if_true: Callable[[], Any], otherwise: list[Any]) -> Any:
        return if_true()

    constant = load = store = lambda *_: None


def can_fuse() -> bool:
    return current_platform() == "fused"


def map_threads(
    function: Callable[..., Any], count: int, rows: tuple[int, int] | None = None
) -> Any:
    """Stack `function(thread)` for each of `count` threads along a new last axis.

    It reads the arrays that it closes over, large ones by dynamic slices alone. With `rows`, it is
    `function(thread, table)`, and returns the float32 table after its answer. That has the shape
    `rows`, starts undefined, takes whole rows by `dynamic_update_slice`, and is stacked first.

    Raises:
        Unsupported: The function does more than a thread can, and XLA must run it.
    """
    tables = [] if rows is None else [jax.ShapeDtypeStruct(rows, jnp.float32)]
    traced, shapes = jax.make_jaxpr(function, return_shape=True)(jnp.int32(0), *tables)
    answers = jax.tree.leaves(shapes)[: len(traced.out_avals) - len(tables)]
    # Truth values travel as whole numbers.
    inputs = [_stored(jnp.asarray(constant)).ravel() for constant in traced.consts]
    outputs = [
        jax.ShapeDtypeStruct((count * max(each.size, 1),), _stored_type(each.dtype))
        for each in (*answers, *tables)
    ]
    if max(array.size for array in (*inputs, *outputs)) >= _LARGEST_TABLE:
        raise Unsupported("an array too large to index")

    def program(emitter: Any, thread: Any, read: Sequence[Any], written: Sequence[Any]) -> None:
        _emit(Scalars(emitter), traced, count, thread, read, written, len(tables))

    program(_Counter(), None, inputs, outputs)
    found = _launch(program, count, inputs, outputs)
    stacked = [
        array[: each.size * count].reshape(*each.shape, count).astype(each.dtype)
        for each, array in zip(answers, found, strict=False)
    ]
    stacked += [found[-1].reshape(count, *table.shape) for table in tables]
    return jax.tree.structure(shapes).unflatten(stacked)


def map_each_lane(function: Callable[[Any], Any], inputs: Any) -> Any:
    """`function(inputs)`, of arrays with the lanes last, with a thread to a lane if it can."""
    if can_fuse():
        count = jax.tree.leaves(inputs)[0].shape[-1]
        try:
            found = map_threads(lambda thread: function(lane_of(inputs, thread)), count)
        except Unsupported:
            pass
        else:
            return jax.tree.map(lambda values: values[..., 0, :], found)
    return in_one_kernel(lambda: function(inputs))


def lane_of(arrays: Any, lane: jax.Array) -> Any:
    """One lane of every array in a pytree, on a last axis of length 1."""
    return jax.tree.map(
        lambda x: lax.dynamic_slice_in_dim(x, lane, 1, -1, allow_negative_indices=False), arrays
    )


def _launch(*arguments: Any) -> Sequence[jax.Array]:
    # Importing Mosaic takes a second, which a CPU need not pay.
    from .mosaic import launch

    return launch(*arguments)


def _emit(
    scalars: Scalars,
    traced: core.ClosedJaxpr,
    count: int,
    thread: Any,
    read: Sequence[Any],
    written: Sequence[Any],
    tables: int,
) -> None:
    emitter, index = scalars.emitter, np.dtype("int32")
    constants = [
        scalars.table(*pair)
        for pair in zip(read, (x.aval for x in traced.jaxpr.constvars), strict=True)
    ]
    arguments: list[Any] = [array_of([thread], ())]
    for memory, aval in zip(written[len(written) - tables :], traced.in_avals[1:], strict=True):
        offset = emitter.apply("mul", [thread, scalars.index(aval.size)], index, index)
        arguments.append(scalars.table(memory, aval, offset))
    answers = scalars.evaluate(traced, arguments, constants)
    for memory, answer, aval in zip(
        written[: len(written) - tables], answers, traced.out_avals, strict=False
    ):
        table = Table(memory, aval.shape, _stored_type(aval.dtype), None)
        for row, number in enumerate(scalars.numbers(answer, aval).flat):
            place = emitter.apply("add", [thread, scalars.index(row * count)], index, index)
            stored = emitter.apply("convert_element_type", [number], aval.dtype, table.dtype)
            emitter.store(table, place, [stored])


def _stored_type(dtype: Any) -> np.dtype:
    return np.dtype(np.int32 if dtype == np.bool_ else dtype)


def _stored(array: jax.Array) -> jax.Array:
    return array.astype(_stored_type(array.dtype))
