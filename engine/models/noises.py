"""The built-in coloured noise."""

import math

import jax
import jax.numpy as jnp

from .parts import Draws, Noise

_NO_CORRELATION = 1e-6


def autoregressive(correlation: float) -> Noise:
    """x[n] = correlation * x[n-1] + white noise, of power 1 from the first sample on."""
    lag = math.log(_NO_CORRELATION) / math.log(abs(correlation))
    return _Bridged(correlation, levels=max(math.ceil(math.log2(lag)), 1))


class _Bridged(Noise):
    """Any one sample of the process, without those before it.

    Samples 2^levels apart are independent. As the process is Markov, the one midway between two
    that are known depends on those two alone, so halving the gap leads to the one that is wanted.
    """

    correlation: float
    levels: int

    def sample(self, stream: Draws, index: jax.Array) -> jax.Array:
        start = index >> self.levels << self.levels
        left, right = stream.complex_normal(start), stream.complex_normal(start + 2**self.levels)
        for level in reversed(range(self.levels)):
            near = self.correlation ** (2**level)
            place = (index >> (level + 1) << (level + 1)) + 2**level
            spread = jnp.sqrt((1 - near**2) / (1 + near**2))
            middle = near / (1 + near**2) * (left + right) + spread * stream.complex_normal(place)
            is_later = index >= place
            left, right = jnp.where(is_later, middle, left), jnp.where(is_later, right, middle)
        return left
