"""The primary user's waveform, its channel, and the receiver's noise."""

import dataclasses
import functools
import math
from typing import Any, ClassVar

import jax
import jax.numpy as jnp
import numpy as np
import scipy

from ...detectors.support import checks
from ...detectors.support.shortcuts import Model
from ...detectors.support.split import Split
from ..montecarlo.streams import Stream

SIGNALS = ("gaussian", "bpsk", "qpsk", "ofdm")
FADINGS = ("none", "rayleigh", "rician")
_WAVEFORM, _CHANNEL = 101, 102
# Renumbering these would change the samples of every seed.
_TIMING, _CARRIER_PHASE, _NOISE_POWER = 0, 2, 3
# Interpolating between these errs by about as much as float32 does.
_LOG_ODDS = np.arange(-32, 28, 2.0**-7)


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

    def gain(self, stream: Stream, fade: jax.Array) -> jax.Array:
        """The channel's power gain, of mean 1, at the same quantile as an exponential `fade`.

        A subclass may draw more, such as shadowing, from `stream`.
        """
        if self.fading != "rician":
            return fade if self.fading == "rayleigh" else jnp.ones_like(fade)
        log_gains = jnp.asarray(_rician_log_gains(self.k_factor))
        place = (jnp.log(jnp.expm1(fade)) - _LOG_ODDS[0]) / (_LOG_ODDS[1] - _LOG_ODDS[0])
        place = jnp.clip(place, 0, len(_LOG_ODDS) - 2)
        row = place.astype(jnp.int32)
        return jnp.exp(log_gains[row] + (place - row) * (log_gains[row + 1] - log_gains[row]))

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


@functools.cache
def _rician_log_gains(k_factor: float) -> np.ndarray:
    """Rician fading is drawn by its quantiles, so that a scenario can favour its deep fades."""
    law = scipy.stats.ncx2(2, 2 * k_factor, scale=1 / (2 * k_factor + 2))
    tail, is_low = scipy.special.expit(-np.abs(_LOG_ODDS)), _LOG_ODDS < 0
    return np.log(np.append(law.ppf(tail[is_low]), law.isf(tail[~is_low]))).astype(np.float32)
