"""Complex arithmetic on pairs of real arrays, which a CPU vectorises and a GPU thread takes."""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from . import jaxprs
from .processor import kept

_LINEAR = {
    *("neg", "reduce_sum", "broadcast_in_dim", "reshape", "squeeze", "transpose", "rev", "slice"),
    *("dynamic_slice", "copy"),
}
"""Operations that act on the two parts of their first operand alike."""


class _Parts(NamedTuple):
    real: Any
    imag: Any
    """None for a number that is known to be real."""


def in_real_arithmetic(function: Callable[..., Any], *arguments: Any, scale: Any = None) -> Any:
    """`function(*arguments)`. An operation that has no real form here keeps its complex one.

    With `scale`, any traced number that is not 0, every sum is `kept` for its later uses.
    """
    one: Any = None if scale is None else scale / scale

    def apply(equation: Any, operands: list[Any]) -> Any:
        answer = _apply(equation, operands, apply)
        if one is None or equation.primitive.name != "reduce_sum":
            return answer
        return jax.tree.map(lambda part: kept(part, one), answer)

    traced, shapes = jax.make_jaxpr(function, return_shape=True)(*arguments)
    answers = jaxprs.evaluate(traced, jax.tree.leaves(arguments), apply)
    return jax.tree.structure(shapes).unflatten(map(_joined, answers))


def _apply(equation: Any, operands: list[Any], apply: jaxprs.Apply) -> Any:
    name = equation.primitive.name
    is_complex = any(_is_complex(atom.aval.dtype) for atom in (*equation.invars, *equation.outvars))
    if name == "jit" and is_complex:
        return jaxprs.evaluate(equation.params["jaxpr"], operands, apply)
    if name == "while" and is_complex:
        return _loop(equation.params, operands, apply)
    if name == "complex":
        return _Parts(*jnp.broadcast_arrays(*operands))
    if name == "convert_element_type" and equation.params["new_dtype"] == jnp.complex64:
        if isinstance(operands[0], _Parts):
            return operands[0]
        if not jnp.iscomplexobj(operands[0]):
            return _Parts(jnp.asarray(operands[0], jnp.float32), None)
    # A table that is only indexed, such as a recording, must not be taken apart whole.
    if name in _LINEAR and isinstance(operands[0], _Parts):
        return jax.tree.map(lambda part: jaxprs.bind(equation, [part, *operands[1:]]), operands[0])
    if name == "select_n" and is_complex:
        cases = zip(*(_filled(_parts(case)) for case in operands[1:]), strict=True)
        return _Parts(*(lax.select_n(operands[0], *each) for each in cases))
    if name in _RULES and is_complex:
        answer = _RULES[name](*map(_parts, operands))
        return jax.tree.map(
            lambda part: jnp.broadcast_to(part, equation.outvars[0].aval.shape), answer
        )
    return jaxprs.bind(equation, [_joined(operand) for operand in operands])


def _loop(params: dict[str, Any], operands: list[Any], apply: jaxprs.Apply) -> list[Any]:
    def in_parts(values: list[Any]) -> list[Any]:
        return [
            _filled(_parts(x)) if isinstance(x, _Parts) or jnp.iscomplexobj(x) else x
            for x in values
        ]

    operands, first_body = in_parts(operands), params["cond_nconsts"]
    first_carry = first_body + params["body_nconsts"]
    of_condition, of_body = operands[:first_body], operands[first_body:first_carry]
    return lax.while_loop(
        lambda carry: jaxprs.evaluate(params["cond_jaxpr"], of_condition + carry, apply)[0],
        lambda carry: in_parts(jaxprs.evaluate(params["body_jaxpr"], of_body + carry, apply)),
        operands[first_carry:],
    )


def _is_complex(dtype: Any) -> bool:
    return dtype == jnp.complex64


def _parts(value: Any) -> _Parts:
    if isinstance(value, _Parts):
        return value
    if isinstance(value, jax.Array):
        return _Parts(value.real, value.imag)
    constant = np.asarray(value, np.complex64)
    return _Parts(constant.real, constant.imag if constant.imag.any() else None)


def _filled(value: _Parts) -> _Parts:
    return value._replace(imag=jnp.zeros_like(value.real)) if value.imag is None else value


def _joined(value: Any) -> Any:
    return lax.complex(*_filled(value)) if isinstance(value, _Parts) else value


def _sum(left: Any, right: Any) -> Any:
    return right if left is None else left if right is None else lax.add(left, right)


def _product(left: Any, right: Any) -> Any:
    return None if left is None or right is None else lax.mul(left, right)


def _negative(part: Any) -> Any:
    return None if part is None else -part


def _add(x: _Parts, y: _Parts) -> _Parts:
    return _Parts(_sum(x.real, y.real), _sum(x.imag, y.imag))


def _multiply(x: _Parts, y: _Parts) -> _Parts:
    return _Parts(
        _sum(_product(x.real, y.real), _negative(_product(x.imag, y.imag))),
        _sum(_product(x.real, y.imag), _product(x.imag, y.real)),
    )


def _conjugate(x: _Parts) -> _Parts:
    return _Parts(x.real, _negative(x.imag))


def _power(x: _Parts) -> Any:
    return _multiply(x, _conjugate(x)).real


def _divide(x: _Parts, y: _Parts) -> _Parts:
    above, below = (x, y.real) if y.imag is None else (_multiply(x, _conjugate(y)), _power(y))
    return jax.tree.map(lambda part: lax.div(part, below), above)


def _exponential(x: _Parts) -> _Parts:
    size, angle = jnp.exp(x.real), _filled(x).imag
    return _Parts(size * jnp.cos(angle), size * jnp.sin(angle))


_RULES: dict[str, Callable[..., Any]] = {
    "real": lambda x: x.real,
    "imag": lambda x: _filled(x).imag,
    "abs": lambda x: jnp.hypot(*_filled(x)),
    "conj": _conjugate,
    "add": _add,
    "sub": lambda x, y: _add(x, _Parts(-y.real, _negative(y.imag))),
    "mul": _multiply,
    "div": _divide,
    "exp": _exponential,
}
