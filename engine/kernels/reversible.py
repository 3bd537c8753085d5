"""A while loop that reverse mode can differentiate, in memory that hardly grows with its length.

The forward pass keeps the carry before each turn. The backward pass takes the turns in reverse
order, and runs each again for the values that its derivative needs. A long loop is a loop of loops.
"""

import functools
import itertools
from collections.abc import Callable
from typing import Any, TypeVar

import jax
import jax.numpy as jnp
from jax import lax
from jax.custom_derivatives import SymbolicZero

from ...detectors.support import jaxprs

Carry = TypeVar("Carry")

KEPT_TURNS = 64
"""How many carries each level of nesting keeps."""


def levels_for(turns: int) -> int:
    """The nesting that lets a loop take this many turns. Each level runs them once more."""
    return next(levels for levels in itertools.count(1) if KEPT_TURNS**levels >= turns)


def reversible_while(
    goes_on: Callable[[Carry], jax.Array], turn: Callable[[Carry], Carry], first: Carry, levels: int
) -> Carry:
    """`lax.while_loop`, for at most KEPT_TURNS**`levels` turns."""
    if levels > 1:
        turn = functools.partial(reversible_while, goes_on, turn, levels=levels - 1)
    leaves, structure = jax.tree.flatten(first)
    condition, body = jax.make_jaxpr(goes_on)(first), jax.make_jaxpr(turn)(first)

    def take_turn(constants: list[Any], carry: list[Any]) -> list[Any]:
        return jaxprs.evaluate(body, carry, jaxprs.bind, constants)

    def run(tested: list[Any], constants: list[Any], carry: list[Any]) -> tuple[Any, ...]:
        def is_running(now: tuple[Any, ...]) -> jax.Array:
            return (now[0] < KEPT_TURNS) & jaxprs.evaluate(condition, now[1], jaxprs.bind, tested)[
                0
            ]

        def keep_and_turn(now: tuple[Any, ...]) -> tuple[Any, ...]:
            count, carry, kept = now
            kept = jax.tree.map(lambda rows, x: rows.at[count].set(x), kept, carry)
            return count + 1, take_turn(constants, carry), kept

        room = [jnp.zeros((KEPT_TURNS, *x.shape), x.dtype) for x in carry]
        return lax.while_loop(is_running, keep_and_turn, (jnp.int32(0), carry, room))

    def forward(*primals: Any) -> tuple[Any, Any]:
        tested, constants, carry = jax.custom_derivatives.custom_vjp_primal_tree_values(primals)
        count, last, kept = run(tested, constants, carry)
        # A table of recorded noise is a constant too, and must not get a gradient.
        moving = {place: x.value for place, x in enumerate(primals[1]) if x.perturbed}
        return last, (count, kept, constants, moving)

    def backward(residuals: Any, cotangents: list[Any]) -> tuple[Any, ...]:
        count, kept, constants, moving = residuals

        def turn_back(now: tuple[Any, ...]) -> tuple[Any, ...]:
            count, slopes, later = now
            carry = [rows[count - 1] for rows in kept]

            def again(moving: dict[int, Any], reals: dict[int, Any]) -> dict[int, Any]:
                return _reals(take_turn(_with(constants, moving), _with(carry, reals)))

            more, earlier = jax.vjp(again, moving, _reals(carry))[1](later)
            return count - 1, jax.tree.map(jnp.add, slopes, more), earlier

        last = {
            place: jnp.zeros_like(kept[place][0]) if isinstance(x, SymbolicZero) else x
            for place, x in _reals(cotangents).items()
        }
        start = count, jax.tree.map(jnp.zeros_like, moving), last
        _, slopes, earliest = lax.while_loop(lambda now: now[0] > 0, turn_back, start)
        return None, _with([None] * len(constants), slopes), _with([None] * len(kept), earliest)

    loop = jax.custom_vjp(lambda *inputs: run(*inputs)[1])
    loop.defvjp(forward, backward, symbolic_zeros=True)
    carry = [jnp.asarray(leaf) for leaf in leaves]
    return structure.unflatten(loop(list(condition.consts), list(body.consts), carry))


def _reals(values: list[Any]) -> dict[int, Any]:
    """Those that can have a derivative, by their place."""
    return {n: x for n, x in enumerate(values) if jnp.issubdtype(x.dtype, jnp.inexact)}


def _with(values: list[Any], changes: dict[int, Any]) -> list[Any]:
    return [changes.get(place, value) for place, value in enumerate(values)]
