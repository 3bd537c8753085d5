"""The built-in waveforms. Their symbol timing and carrier phase are random in each realization."""

import math

import jax
import jax.numpy as jnp

from .parts import Draws, Signal


class WhiteSignal(Signal):
    def sample(self, stream: Draws, index: jax.Array) -> jax.Array:
        return stream.complex_normal(index)


class Psk(Signal):
    """BPSK or QPSK, with rectangular pulses."""

    samples_per_symbol: int
    has_quadrature: bool

    def sample(self, stream: Draws, index: jax.Array) -> jax.Array:
        time = _shifted(stream, index, self.samples_per_symbol)
        bits = stream.bits(time // self.samples_per_symbol)
        i, q = (jnp.where(bits & bit, jnp.float32(1), -1) for bit in (1, 2))
        if not self.has_quadrature:
            return i * stream.phasor()
        return jax.lax.complex(i, q) * (math.sqrt(0.5) * stream.phasor())


class Ofdm(Signal):
    """All subcarriers carry Gaussian symbols, the limit of a dense constellation."""

    subcarriers: int
    prefix: int

    def sample(self, stream: Draws, index: jax.Array) -> jax.Array:
        period = self.subcarriers + self.prefix
        time = _shifted(stream, index, period)
        is_repeat = (time % period >= self.subcarriers).astype(jnp.uint32)
        return stream.complex_normal(time - self.subcarriers * is_repeat)


def _shifted(stream: Draws, index: jax.Array, period: int) -> jax.Array:
    return index.astype(jnp.uint32) + stream.bits().astype(jnp.uint32) % period
