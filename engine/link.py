"""The primary user's waveform, its channel, and the receiver's noise."""

import dataclasses
import math
from typing import Any, ClassVar

import jax
import jax.numpy as jnp

from ..detectors import checks
from ..detectors.shortcuts import Model
from ..detectors.split import Split
from .streams import Stream

SIGNALS = ("gaussian", "bpsk", "qpsk", "ofdm")
FADINGS = ("none", "rayleigh", "rician")
_WAVEFORM, _CHANNEL = 101, 102
_TIMING, _SCATTER, _CARRIER_PHASE, _NOISE_POWER, _DIRECT_LOSS = range(5)


def _setting(default: Any) -> Any:
    return dataclasses.field(default=default, kw_only=True, metadata={"static": True})


class Link(Model):
    """What scenarios share. Fading and the noise power stay fixed within a realization."""

    signal: str = _setting("gaussian")
    samples_per_symbol: int = _setting(8)
    """Of BPSK and QPSK, whose pulses are rectangular."""
    subcarriers: int = _setting(64)
    """Of OFDM. All carry Gaussian symbols, the limit of a dense constellation."""
    prefix: int = _setting(16)
    fading: str = _setting("none")
    k_factor: float = _setting(3.0)
    """Of Rician fading: the direct path's power over the scattered power, linear."""
    noise_uncertainty_db: float = _setting(0.0)
    """The true noise power is uniform in dB, within this much of the nominal one."""

    shortcuts: ClassVar = {"is_gaussian": False}

    def check_link(self) -> None:
        checks.choice("signal", self.signal, SIGNALS)
        checks.choice("fading", self.fading, FADINGS)
        for name in ("samples_per_symbol", "subcarriers"):
            self.check(name, lambda n, name=name: checks.whole_number(name, n, 1, 2**20))
        self.check("prefix", lambda n: checks.whole_number("prefix", n, 0, self.subcarriers))
        self.check("k_factor", lambda k: checks.number("k_factor", k, 0, 1000))
        self.check(
            "noise_uncertainty_db", lambda x: checks.number("noise_uncertainty_db", x, 0, 20)
        )

    @property
    def is_gaussian(self) -> bool:
        """Whether, given the fading, samples are white and Gaussian with a known power."""
        return self.signal == "gaussian" and not self.noise_uncertainty_db

    @property
    def has_constant_power(self) -> bool:
        return self.signal in ("bpsk", "qpsk")

    @property
    def scattered_share(self) -> float:
        """Of a fading channel's mean power."""
        return 1 / (self.k_factor + 1) if self.fading == "rician" else 1.0

    def gain(self, stream: Stream, fade: jax.Array) -> jax.Array:
        """The channel's power gain, of mean 1, from an exponential number of mean 1.

        A deep fade always comes from a small `fade`, so that a scenario can draw more of them.
        """
        if self.fading != "rician":
            return fade if self.fading == "rayleigh" else jnp.ones_like(fade)
        # Rician power is a sum of 1 + Poisson(K) exponentials. If a Poisson process has its first
        # point before K, the terms after `fade` sum to the Rician power of what is left of K.
        channel = stream.fork(_CHANNEL)
        left = self.k_factor - channel.exponential(_DIRECT_LOSS)
        scattered = channel.complex_normal(_SCATTER)
        rest = (jnp.sqrt(jnp.maximum(left, 0)) + scattered.real) ** 2 + scattered.imag**2
        return (fade + jnp.where(left > 0, rest, 0)) * self.scattered_share

    def noise_power(self, stream: Stream) -> jax.Array:
        if not self.noise_uncertainty_db:
            return jnp.ones(stream.first.shape, jnp.float32)
        place = 2 * stream.fork(_CHANNEL).uniform(_NOISE_POWER) - 1
        return jnp.exp(place * (self.noise_uncertainty_db * math.log(10) / 10))

    def waveform(self, stream: Stream, index: jax.Array) -> jax.Array:
        """Samples of power 1, with a random symbol timing and carrier phase."""
        symbols, channel = stream.fork(_WAVEFORM), stream.fork(_CHANNEL)
        if self.signal == "gaussian":
            return symbols.complex_normal(index)
        period = (
            self.subcarriers + self.prefix if self.signal == "ofdm" else self.samples_per_symbol
        )
        with jax.numpy_rank_promotion("allow"):
            time = index.astype(jnp.uint32) + channel.bits(_TIMING) % period
            if self.signal == "ofdm":
                # The end of each symbol repeats its start.
                return symbols.complex_normal(
                    time - self.subcarriers * (time % period >= self.subcarriers).astype(jnp.uint32)
                )
            bits = symbols.bits(time // period)
            i, q = (jnp.where(bits & bit, 1.0, -1.0).astype(jnp.float32) for bit in (1, 2))
            carrier = Split.of(channel.phasor(_CARRIER_PHASE))
            symbol = Split(i, q).scaled(0.5**0.5) if self.signal == "qpsk" else Split(i, 0 * i)
            return symbol.times(carrier).joined()
