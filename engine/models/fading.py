"""Power gains from their quantiles, so that a scenario can favour deep fades, and Clarke's model.

A `depth` is an exponential number of mean 1. A gain lies at the same quantile of its own law.
"""

import functools
import itertools
import math
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import scipy
from jax import lax

from ...detectors.support import fastmath
from ...detectors.support.processor import kept
from .parts import Draws

SINUSOIDS, _SPANS_AT_ONCE = 32, 256
# Interpolating between these errs by about as much as float32 does.
_LOG_ODDS = np.arange(-32, 28, 2.0**-7)
_SERIES_ERROR, _MOST_TERMS, _LONGEST_SPAN = 1e-4, 8, 64


def rician_gain(depth: jax.Array, k_factor: float) -> jax.Array:
    return _at_quantile(depth, "ncx2", 2, 2 * k_factor, 0, 1 / (2 * k_factor + 2))


def gamma_gain(depth: jax.Array, shape: float) -> jax.Array:
    """Of mean 1."""
    return _at_quantile(depth, "gamma", shape, 0, 1 / shape)


def shadowing_gain(depth: jax.Array, deviation_db: float) -> jax.Array:
    """Log-normal, with a median of 1."""
    return _at_quantile(depth, "lognorm", deviation_db * math.log(10) / 10)


def _at_quantile(depth: jax.Array, law: str, *parameters: float) -> jax.Array:
    log_gains = jnp.asarray(_log_quantiles(law, *parameters))
    place = (jnp.log(jnp.expm1(depth)) - _LOG_ODDS[0]) / (_LOG_ODDS[1] - _LOG_ODDS[0])
    place = jnp.clip(place, 0, len(_LOG_ODDS) - 2)
    row = place.astype(jnp.int32)
    return jnp.exp(log_gains[row] + (place - row) * (log_gains[row + 1] - log_gains[row]))


@functools.cache
def _log_quantiles(name: str, *parameters: float) -> np.ndarray:
    law = getattr(scipy.stats, name)(*parameters)
    tail, is_low = scipy.special.expit(-np.abs(_LOG_ODDS)), _LOG_ODDS < 0
    return np.log(np.append(law.ppf(tail[is_low]), law.isf(tail[~is_low]))).astype(np.float32)


def scattered_part(stream: Draws, gain: jax.Array, k_factor: float) -> jax.Array:
    """The scattered paths' sum, at a power of 1, when the whole channel has this power `gain`."""
    if not k_factor:
        return jnp.sqrt(gain) * stream.phasor()
    size = jnp.sqrt(gain * (k_factor + 1))
    angle = _von_mises(stream, 2 * size * math.sqrt(k_factor))
    return size * jnp.exp(1j * angle) - math.sqrt(k_factor)


def _von_mises(stream: Draws, concentration: jax.Array) -> jax.Array:
    """By rejection from a uniform angle, or from a normal one, as 1 - cos x >= 2 (x / pi)^2."""
    is_narrow = concentration > 0.5

    def attempt(carry: tuple[Any, ...]) -> tuple[Any, ...]:
        count, normal = carry[0], stream.normal(carry[0])
        wide = math.pi * (2 * stream.uniform(count) - 1)
        angle = jnp.where(is_narrow, normal * math.pi / 2 * lax.rsqrt(concentration), wide)
        loss = 2 * concentration * jnp.sin(angle / 2) ** 2 - is_narrow * normal**2 / 2
        return count + 1, angle, (stream.exponential(count) < loss) | (jnp.abs(angle) > math.pi)

    first = jnp.int32(0), jnp.float32(0), jnp.bool_(True)
    return lax.while_loop(lambda carry: carry[2], attempt, first)[1]


def clarke(
    stream: Draws, doppler: float, lags: jax.Array, at_zero: jax.Array, are_consecutive: bool
) -> jax.Array:
    """Scattered paths of power 1 and autocorrelation J0(2 pi doppler lag), given their sum at 0.

    They are sinusoids with Gaussian weights, from uniform angles. Over a span of consecutive lags
    each turns little, so one short power series in the lag stands for their sum.
    """
    paths, one = jnp.arange(SINUSOIDS), stream.stream.one()
    weights = stream.complex_normal(paths) / math.sqrt(SINUSOIDS)
    weights += (at_zero - weights.sum()) / SINUSOIDS
    weights = lax.complex(kept(weights.real, one), kept(weights.imag, one))
    shifts = kept(doppler * stream.phasor(paths).real, one)
    span, terms = _series(doppler, len(lags) if are_consecutive else 1)

    # Whole numbers of 2^-32 turns wrap round exactly, however long the run.
    steps = (shifts * 2.0**31).astype(jnp.int32) * 2
    slopes = [jnp.ones_like(shifts), *[2 * math.pi * shifts] * (terms - 1)]
    slopes = jnp.stack(list(itertools.accumulate(slopes, jnp.multiply)), 1)[:, :, None]
    offsets = jnp.arange(span, dtype=jnp.float32) - span // 2

    def around(centres: jax.Array) -> jax.Array:
        turns = (steps[:, None] * centres[None]).astype(jnp.float32) * 2.0**-32
        rays = weights[:, None] * lax.complex(*fastmath.cos_sin(turns))
        parts = (kept(x, one)[:, None] for x in (rays.real, rays.imag))
        sums = (sum(map(jnp.multiply, slopes, part)) for part in parts)
        moments = lax.complex(*(kept(jnp.asarray(x), one) for x in sums))[:, :, None]
        gains = jnp.broadcast_to(moments[terms - 1], (len(centres), span))
        for n in reversed(range(1, terms)):
            turned = gains * (offsets[None] / n)
            gains = moments[n - 1] + lax.complex(-turned.imag, turned.real)
        return gains

    centres = lags[::span] + span // 2
    if len(centres) <= _SPANS_AT_ONCE:
        return around(centres).ravel()[: len(lags)]
    groups = jnp.pad(centres, (0, -len(centres) % _SPANS_AT_ONCE)).reshape(-1, _SPANS_AT_ONCE)
    return lax.map(around, groups).ravel()[: len(lags)]


def clarke_scratch(doppler: float, count: int) -> int:
    """Roughly how many numbers `clarke` keeps for `count` consecutive lags."""
    if not doppler:
        return 0
    span, terms = _series(doppler, count)
    return SINUSOIDS * (4 + terms + 3 * min(-(-count // span), _SPANS_AT_ONCE)) + 3 * count


def _series(doppler: float, count: int) -> tuple[int, int]:
    """The longest span of at most `count` samples that a few terms cover, and their number."""
    span = min(count, _LONGEST_SPAN)
    while True:
        reach = 2 * math.pi * doppler * (span // 2)
        for terms in range(1, _MOST_TERMS + 1):
            if reach**terms / math.factorial(terms) <= _SERIES_ERROR:
                return span, terms
        span //= 2
