"""float32 functions for inner loops, without the special cases that slow XLA's down."""

import math
from collections.abc import Sequence

import jax
import jax.numpy as jnp
from jax import lax

from .processor import is_gpu

# Minimax fits of (ln(1+x) - x)/x^2 on [sqrt(1/2) - 1, sqrt(2) - 1] and (2^x - 1)/x on [-1/2, 1/2].
_LOG_SERIES = (
    -0.100823724,
    0.161804997,
    -0.172432259,
    0.199068833,
    -0.249712284,
    0.333347149,
    -0.500003234,
)
_EXP2_SERIES = (0.00132647269, 0.00967151266, 0.0555073374, 0.240222421, 0.693146978)
# Fits of sin(pi x)/x and cos(pi x) in x^2, on [-1/2, 1/2].
_SINE_SERIES = (-0.554604072, 2.54188527, -5.16714112, 3.14158197)
_COSINE_SERIES = (0.2196881, -1.33187591, 4.05841126, -4.93479283, 0.999999953)
_SQRT_HALF_BITS = 0x3F3504F3
_MANTISSA_BITS = 23
# Adding this leaves no fraction bits, so the sum's low bits are the nearest integer plus the bias.
_ROUNDER = 1.5 * 2**_MANTISSA_BITS + 127


def _polynomial(coefficients: Sequence[float], x: jax.Array) -> jax.Array:
    total = coefficients[0] * x + coefficients[1]
    for coefficient in coefficients[2:]:
        total = total * x + coefficient
    return total


@jax.custom_jvp
def log(x: jax.Array) -> jax.Array:
    """The natural logarithm of a positive, finite, normal float32, within 4e-7 relative."""
    bits = lax.bitcast_convert_type(x.astype(jnp.float32), jnp.int32)
    exponent = (bits - _SQRT_HALF_BITS) >> _MANTISSA_BITS
    offset = lax.bitcast_convert_type(bits - (exponent << _MANTISSA_BITS), jnp.float32) - 1
    return _polynomial((*_LOG_SERIES, 1.0), offset) * offset + exponent.astype(
        jnp.float32
    ) * math.log(2)


@jax.custom_jvp
def exp(x: jax.Array) -> jax.Array:
    """e^x in float32, held between 2^-126 and 2^126, within 3e-7 * (1 + |x|) relative."""
    power = x.astype(jnp.float32) * math.log2(math.e)
    power = jnp.where(power > 126, 126, power)
    power = jnp.where(power < -126, -126, power)
    whole = lax.round(power, lax.RoundingMethod.TO_NEAREST_EVEN)
    fraction = _polynomial((*_EXP2_SERIES, 1.0), power - whole)
    if is_gpu():
        return fraction * _two_to(whole)
    # The CPU's compiler stores a quotient, where it would work out a product again for every use.
    return fraction / _two_to(-whole)


def log1p(x: jax.Array) -> jax.Array:
    """ln(1 + x) in float32, within 1e-5 relative for x of at least 0."""
    return jnp.where(x < 0.02, x * (1 + x * (x * (1 / 3) - 1 / 2)), log(1 + x))


def expm1(x: jax.Array) -> jax.Array:
    """e^x - 1 in float32, within 2e-6 relative for x under 1."""
    series = _polynomial([1 / math.factorial(n) for n in range(7, 0, -1)], x) * x
    return jnp.where(jnp.abs(x) < 0.4, series, exp(x) - 1)


def _two_to(whole: jax.Array) -> jax.Array:
    bits = lax.bitcast_convert_type(whole + _ROUNDER, jnp.int32) << _MANTISSA_BITS
    return lax.bitcast_convert_type(bits, jnp.float32)


def cos_sin(turn: jax.Array) -> tuple[jax.Array, jax.Array]:
    """The cosine and sine of 2 pi `turn`, for `turn` from -1/2 to 1/2, within 3e-6."""
    square = turn * turn
    half_sine = _polynomial(_SINE_SERIES, square) * turn
    return 1 - 2 * half_sine * half_sine, 2 * half_sine * _polynomial(_COSINE_SERIES, square)


# In JAX's 64-bit mode the argument may be wider than the float32 value.
log.defjvps(lambda tangent, value, x: (tangent / x).astype(value.dtype))
exp.defjvps(lambda tangent, value, _: (tangent * value).astype(value.dtype))
