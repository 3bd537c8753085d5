"""Running a traced function one equation at a time."""

import math
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import jax
from jax.extend import core

Apply = Callable[[Any, list[Any]], Any]
"""From an equation and its operands to its answers."""

_LARGEST_HOISTED = 256


def bind(equation: Any, operands: Sequence[Any]) -> Any:
    return equation.primitive.bind(*operands, **equation.primitive.get_bind_params(equation.params))


def evaluate(
    traced: core.ClosedJaxpr, arguments: Sequence[Any], apply: Apply, constants: Any = None
) -> list[Any]:
    """Apply the equations that the answers depend on. `constants` replace the traced ones."""
    jaxpr, constants = traced.jaxpr, traced.consts if constants is None else constants
    values = dict(zip([*jaxpr.constvars, *jaxpr.invars], [*constants, *arguments], strict=True))
    _run(_needed(jaxpr), values, apply)
    return _read(jaxpr.outvars, values)


def hoisted(
    step: Callable[..., Any], *examples: Any, largest: float = _LARGEST_HOISTED
) -> Callable[..., Any]:
    """Trace a loop's `step` once, and work out now the arrays that it always gives alike.

    XLA would leave them in the loop, where each, such as a detector's ln(1 + SNR), is a kernel.
    Those of more than `largest` numbers stay in the loop.
    """
    traced, shapes = jax.make_jaxpr(step, return_shape=True)(*examples)
    jaxpr, in_loop = traced.jaxpr, []
    known = dict(zip(jaxpr.constvars, traced.consts, strict=True))
    for equation in _needed(jaxpr):
        is_fixed = all(isinstance(x, core.Literal) or x in known for x in equation.invars)
        is_small = all(math.prod(x.aval.shape) <= largest for x in equation.outvars)  # pyright: ignore[reportAttributeAccessIssue]
        is_spread = equation.primitive.name in ("broadcast_in_dim", "iota")
        is_known = is_fixed and is_small and not equation.effects
        if is_known:
            _run([equation], known, bind)
        # Spreading a number again costs less than loading its copies.
        if is_spread or not is_known:
            in_loop.append(equation)

    @jax.jit
    def rest(*arguments: Any) -> Any:
        values = known | dict(zip(jaxpr.invars, jax.tree.leaves(arguments), strict=True))
        _run(in_loop, values, bind)
        return jax.tree.structure(shapes).unflatten(_read(jaxpr.outvars, values))

    return rest


def _needed(jaxpr: core.Jaxpr) -> list[Any]:
    used, needed = {id(atom) for atom in jaxpr.outvars}, []
    for equation in reversed(jaxpr.eqns):
        if equation.effects or any(id(atom) in used for atom in equation.outvars):
            used.update(id(atom) for atom in equation.invars)
            needed.append(equation)
    return needed[::-1]


def _run(equations: Iterable[Any], values: dict[Any, Any], apply: Apply) -> None:
    for equation in equations:
        with equation.ctx.manager:
            answers = apply(equation, _read(equation.invars, values))
        answers = answers if equation.primitive.multiple_results else [answers]
        values.update(zip(equation.outvars, answers, strict=True))


def _read(atoms: Iterable[Any], values: dict[Any, Any]) -> list[Any]:
    return [atom.val if isinstance(atom, core.Literal) else values[atom] for atom in atoms]
