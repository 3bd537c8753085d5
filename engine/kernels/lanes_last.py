"""`jax.vmap` that keeps the lanes on the last axis of every intermediate value.

A CPU fills its vector registers along the last axis. `jax.vmap` moves the mapped axis to the front
at the first broadcast, after which a detector with a vector state runs three to five times slower.
So the function is traced for one lane and mapped an operation at a time. A value that all lanes
share keeps its traced shape, so that loops and slices that depend on it stay loops and slices.
"""

import functools
import itertools
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import jax
import jax.numpy as jnp
from jax import lax
from jax.extend import core

from ...detectors.support import jaxprs

Carry = TypeVar("Carry")

_BROADCASTING = {
    *("add", "add_any", "atan2", "complex", "div", "mul", "nextafter", "pow", "rem", "sub"),
    *("clamp", "eq", "ge", "gt", "le", "lt", "max", "min", "ne", "select_n"),
    *("and", "or", "shift_left", "shift_right_arithmetic", "shift_right_logical", "xor"),
}
_REARRANGEMENTS = {"squeeze", "transpose", "rev", "concatenate", "stack", "unstack", "split"}
"""Their axes count from the front, so one more at the end changes nothing."""
_REDUCTIONS = {"reduce_max": lax.max, "reduce_min": lax.min, "reduce_sum": lax.add}
_MOST_UNROLLED, _MOST_SELECTED = 24, 32


def map_lanes(function: Callable[..., Any], *examples: Any) -> Callable[..., Any]:
    """Map `function`, whose arguments for one lane look like `examples`, over lanes.

    Each leaf that goes in or comes out has its one-lane shape if all lanes share it, and one more
    axis, the last, if they do not.
    """
    traced, shapes = jax.make_jaxpr(function, return_shape=True)(*examples)
    structure = jax.tree.structure(shapes)
    return lambda *arguments: structure.unflatten(_evaluate(traced, jax.tree.leaves(arguments)))


def settle(step: Callable[[Carry], Carry], carry: Carry) -> Carry:
    """Give lanes to each leaf of a loop's carry that would gain them at some step."""
    while True:
        later = jax.eval_shape(step, carry)
        if jax.tree.all(jax.tree.map(lambda old, new: new.ndim <= jnp.ndim(old), carry, later)):
            return carry
        carry = spread_like(carry, later)


def spread_like(tree: Carry, model: Any) -> Carry:
    """Give lanes to the leaves that lack them where `model` has them."""
    return jax.tree.map(
        lambda leaf, like: _spread(leaf, like.shape) if like.ndim > jnp.ndim(leaf) else leaf,
        tree,
        model,
    )


def _spread(value: Any, shape: Sequence[int]) -> jax.Array:
    return lax.broadcast_in_dim(value, shape, range(jnp.ndim(value)))


def _evaluate(traced: core.ClosedJaxpr, arguments: Sequence[Any]) -> list[Any]:
    return jaxprs.evaluate(traced, arguments, _apply)


def _apply(equation: Any, operands: list[Any]) -> Any:
    name, params = equation.primitive.name, equation.params
    mapped = [
        jnp.ndim(x) > atom.aval.ndim for x, atom in zip(operands, equation.invars, strict=True)
    ]

    def bind(*operands: Any) -> Any:
        return jaxprs.bind(equation, operands)

    if not any(mapped):
        return bind(*operands)
    lanes = operands[mapped.index(True)].shape[-1]

    def full(position: int, shape: Sequence[int], axes: Sequence[int] | None = None) -> jax.Array:
        axes = range(equation.invars[position].aval.ndim) if axes is None else axes
        lane_axis = [len(shape)] if mapped[position] else []
        return lax.broadcast_in_dim(operands[position], (*shape, lanes), [*axes, *lane_axis])

    if name == "jit":
        return _evaluate(params["jaxpr"], operands)
    if name in _BROADCASTING:
        return bind(*(full(i, equation.outvars[0].aval.shape) for i in range(len(operands))))
    if name == "broadcast_in_dim":
        return full(0, params["shape"], params["broadcast_dimensions"])
    if name == "dynamic_update_slice" and not any(mapped[2:]):
        array, update = (full(i, equation.invars[i].aval.shape) for i in (0, 1))
        return bind(array, update, *operands[2:], jnp.zeros_like(operands[2]))
    if name == "dynamic_slice" and not any(mapped[1:]):
        corner, size = [*operands[1:], jnp.zeros_like(operands[1])], (*params["slice_sizes"], lanes)
        return lax.dynamic_slice(operands[0], corner, size, allow_negative_indices=False)
    if name in _REARRANGEMENTS:
        everything = [full(i, atom.aval.shape) for i, atom in enumerate(equation.invars)]
        if name == "transpose":
            return lax.transpose(
                everything[0], (*params["permutation"], len(params["permutation"]))
            )
        return bind(*everything)
    if name == "reshape" and params["dimensions"] is None:
        return operands[0].reshape(*params["new_sizes"], lanes)
    if name in _REDUCTIONS and params["axes"] == (0,) and 0 < len(operands[0]) <= _MOST_UNROLLED:
        # XLA does not vectorise a reduction that is fused with much else.
        return functools.reduce(_REDUCTIONS[name], list(operands[0]))
    is_short_vector = equation.invars[0].aval.ndim == 1 and 0 < len(operands[0]) <= _MOST_SELECTED
    if name in ("argmax", "argmin") and is_short_vector:
        return _place_of_best(name, operands[0], params["index_dtype"])
    if name == "dynamic_slice" and is_short_vector and mapped[1] and params["slice_sizes"] == (1,):
        return _chosen(full(0, equation.invars[0].aval.shape), operands[1])[None]
    if name == "while":
        return _loop(params, operands, mapped, lanes)
    by_vmap = jax.vmap(bind, [-1 if is_mapped else None for is_mapped in mapped], -1)
    if name == "custom_jvp_call" and all(_output_lanes(params["call_jaxpr"], mapped)):
        call = jax.custom_jvp(lambda *operands: _evaluate(params["call_jaxpr"], operands))
        call.defjvp(lambda primals, tangents: jax.jvp(by_vmap, primals, tangents))
        return call(*operands)
    return by_vmap(*operands)


def _place_of_best(name: str, rows: jax.Array, dtype: Any) -> jax.Array:
    """As in XLA, the first of equals wins, and NaN beats every number."""
    best, *others = list(rows)
    place = jnp.zeros(best.shape, dtype)
    for number, row in enumerate(others, 1):
        wins = ~(row <= best if name == "argmax" else row >= best) & (best == best)
        best, place = jnp.where(wins, row, best), jnp.where(wins, number, place)
    return place


def _chosen(rows: jax.Array, place: jax.Array) -> jax.Array:
    """Each lane's value in its own row. Selects are vectorised, and a gather is not."""
    chosen, *others = list(rows)
    for number, row in enumerate(others, 1):
        chosen = jnp.where(place >= number, row, chosen)
    return chosen


def _loop(params: dict[str, Any], operands: list[Any], mapped: list[bool], lanes: int) -> list[Any]:
    """Run a while loop. If its length differs between lanes, those that have ended stand still."""
    first_body = params["cond_nconsts"]
    first_carry = first_body + params["body_nconsts"]

    def condition(carry: list[Any]) -> jax.Array:
        return _evaluate(params["cond_jaxpr"], operands[:first_body] + carry)[0]

    def body(carry: list[Any]) -> list[Any]:
        later = _evaluate(params["body_jaxpr"], operands[first_body:first_carry] + carry)
        return spread_like(later, carry)

    def masked_body(carry: list[Any]) -> list[Any]:
        goes_on = condition(carry)
        pairs = zip(body(carry), carry, strict=True)
        return [lax.select(jnp.broadcast_to(goes_on, old.shape), new, old) for new, old in pairs]

    carry_lanes, length_differs = _loop_lanes(params, mapped)
    leaves = zip(operands[first_carry:], params["body_jaxpr"].out_avals, carry_lanes, strict=True)
    carry = [_spread(x, (*aval.shape, lanes)) if has_lanes else x for x, aval, has_lanes in leaves]
    if length_differs:
        return lax.while_loop(lambda carry: condition(carry).any(), masked_body, carry)
    return lax.while_loop(condition, body, carry)


def _loop_lanes(params: dict[str, Any], mapped: list[bool]) -> tuple[list[bool], bool]:
    """Which leaves of a loop's carry gain lanes, and whether its condition does.

    Tracing the body to find out would take exponentially long in the depth of nested loops.
    """
    first_body = params["cond_nconsts"]
    first_carry = first_body + params["body_nconsts"]
    carry = mapped[first_carry:]
    while True:
        (length_differs,) = _output_lanes(params["cond_jaxpr"], mapped[:first_body] + carry)
        outputs = _output_lanes(params["body_jaxpr"], mapped[first_body:first_carry] + carry)
        later = [old or new or length_differs for old, new in zip(carry, outputs, strict=True)]
        if later == carry:
            return carry, length_differs
        carry = later


def _output_lanes(traced: core.ClosedJaxpr, mapped: list[bool]) -> list[bool]:
    """Which results of `_evaluate` have lanes, if these arguments do."""
    with_lanes = set(itertools.compress(traced.jaxpr.invars, mapped))

    def have_lanes(atoms: Sequence[Any]) -> list[bool]:
        return [not isinstance(atom, core.Literal) and atom in with_lanes for atom in atoms]

    for equation in traced.jaxpr.eqns:
        inputs = have_lanes(equation.invars)
        if equation.primitive.name == "jit":
            outputs = _output_lanes(equation.params["jaxpr"], inputs)
        elif equation.primitive.name == "while":
            outputs = _loop_lanes(equation.params, inputs)[0]
        else:
            outputs = [any(inputs)] * len(equation.outvars)
        with_lanes.update(itertools.compress(equation.outvars, outputs))
    return have_lanes(traced.jaxpr.outvars)
