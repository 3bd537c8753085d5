"""The one source of samples: a signal, a channel and a noise, at one or several receivers.

Its methods are written for one realization, and scenarios map them.
"""

import dataclasses
import math
from collections.abc import Sequence
from typing import Any, ClassVar, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from ...detectors.cooperative.fusion import MOST_RECEIVERS
from ...detectors.support import checks
from ...detectors.support.processor import kept
from ...detectors.support.shortcuts import Model
from ...detectors.support.small_matrices import power
from ..montecarlo.streams import Stream
from . import fading
from .noises import autoregressive
from .parts import (
    Channel,
    Draws,
    GaussianNoise,
    Noise,
    Part,
    Signal,
    check_finite,
    powers_of,
    samples_of,
    states_power,
)
from .signals import Ofdm, Psk, WhiteSignal

SIGNALS = ("gaussian", "bpsk", "qpsk", "ofdm")
FADINGS = ("none", "rayleigh", "rician", "nakagami")
_RECEIVERS, _SIGNAL, _CHANNEL, _NOISE, _IMPULSES, _DEPTHS, _PATHS, _SETTINGS = range(8)
_LIMITS = {
    "k_factor": (0, 1000, " (linear)"),
    "m": (0.5, 1000, " (Nakagami's shape)"),
    "doppler": (0, 0.5, " (cycles per sample: the shift in hertz over the sample rate)"),
    "shadowing_db": (0, 20, ""),
    "noise_db": (-40, 40, ""),
    "noise_uncertainty_db": (0, 20, ""),
    "noise_correlation": (-0.999, 0.999, ""),
    "impulse_probability": (0, 1, ""),
    "impulse_db": (-40, 80, ""),
}


def keyword(default: Any, **options: Any) -> Any:
    return dataclasses.field(default=default, kw_only=True, **options)


def _setting(default: Any) -> Any:
    return keyword(default, metadata={"static": True})


class Receivers(Model):
    """One receiver, or one for each of `gains_db`, which add to the SNR."""

    gains_db: Sequence[float] | np.ndarray | None = keyword(None)

    def check_receivers(self) -> None:
        if self.gains_db is not None:
            self.check(
                "gains_db", lambda x: checks.number_list("gains_db", x, -120, 120, MOST_RECEIVERS)
            )

    @property
    def receivers(self) -> int:
        return 1 if self.gains_db is None else len(self.gains_db)

    @property
    def gains(self) -> np.ndarray:
        return np.zeros(1) if self.gains_db is None else np.asarray(self.gains_db)

    def at_each(self, function: Any, stream: Stream, *arguments: Any) -> Any:
        """`function(own stream, *arguments)`. With `gains_db`, mapped along a first axis."""
        if self.gains_db is None:
            return function(stream, *arguments)
        streams = stream.derive(_RECEIVERS).derive(jnp.arange(self.receivers))
        return jax.vmap(function)(streams, *arguments)


class Link(NamedTuple):
    """What stays fixed between the primary user and each receiver, in one realization."""

    snr: jax.Array
    """Linear. Under Doppler it is the mean over the fading."""
    scattered: tuple[jax.Array, jax.Array] | None = None
    """Under Doppler, the real and imaginary sum of the scattered paths at one moment."""


class Received(NamedTuple):
    """Arrays whose last axis is the sample. Whatever goes unread is never computed."""

    energy: jax.Array
    iq: jax.Array
    sent: jax.Array
    """The waveform, in the phase with which its first sample arrives."""
    amplitude: jax.Array
    """The complex factor on the waveform, while the primary user is on."""
    signal_power: jax.Array
    noise_power: jax.Array | None
    """Given all that was drawn, if the noise is then white and Gaussian."""


class Source(Receivers):
    """What every scenario takes. Powers are relative to the nominal noise."""

    signal: str | Signal = keyword("gaussian", metadata={"static": "if text"})
    samples_per_symbol: int = _setting(8)
    subcarriers: int = _setting(64)
    prefix: int = _setting(16)
    shared_waveform: bool | None = _setting(None)
    """Whether all receivers hear the same samples of the signal. None leaves it to the scenario."""

    fading: str = _setting("none")
    k_factor: float = _setting(3.0)
    """Of Rician fading: the direct path's power over the scattered power."""
    m: float = _setting(2.0)
    doppler: float = _setting(0.0)
    shadowing_db: float = _setting(0.0)
    channel: Channel | None = keyword(None)
    """A further gain, which multiplies those of fading and shadowing."""

    noise: Noise | None = keyword(None)
    """The background noise, in place of the white Gaussian one."""
    noise_correlation: float = _setting(0.0)
    noise_db: float = _setting(0.0)
    """The background's true power over the nominal one."""
    noise_uncertainty_db: float = _setting(0.0)
    """That power is uniform in dB within this much either way."""
    impulse_probability: float = _setting(0.0)
    impulse_db: float = _setting(20.0)

    duration: int | None = _setting(None)
    """The samples for which the primary user stays."""
    rate: float | None = keyword(None)
    """Samples per second, which changes no result."""

    shortcuts: ClassVar = {"is_gaussian": False}

    def check_source(self) -> None:
        self.check_receivers()
        if not isinstance(self.signal, Signal):
            checks.choice("signal", self.signal, SIGNALS)
        checks.choice("fading", self.fading, FADINGS)
        for name in ("samples_per_symbol", "subcarriers"):
            self.check(name, lambda n, name=name: checks.whole_number(name, n, 1, 2**20))
        self.check("prefix", lambda n: checks.whole_number("prefix", n, 0, self.subcarriers))
        for name in _LIMITS:
            self.check(name, lambda x, name=name: checks.number(name, x, *_LIMITS[name]))
        for name, kind in (("channel", Channel), ("noise", Noise)):
            if getattr(self, name) is not None:
                checks.instance(name, getattr(self, name), kind, "one of your own subclass")
        if self.shared_waveform is not None:
            checks.instance("shared_waveform", self.shared_waveform, bool, "True")
        if self.duration is not None:
            self.check("duration", lambda n: checks.whole_number("duration", n, 1, 10**9))
        if self.rate is not None:
            self.check("rate", lambda x: checks.number("rate", x, 1e-9, 1e15, " (per second)"))
        if self.doppler and self.fading not in ("rayleigh", "rician"):
            raise checks.InputError(
                f"doppler = {self.doppler:g} moves the scattered paths of Rayleigh or Rician "
                f"fading, but fading is {self.fading}. Set fading=rayleigh or fading=rician."
            )
        if self.noise_correlation and self.noise is not None:
            raise checks.InputError(
                f"noise_correlation = {self.noise_correlation:g} and noise = {self.noise.name} "
                "both set the background noise. Drop one."
            )

    def check_parts(self) -> None:
        """After a run has failed with NaN, which the detector would be blamed for."""
        for part in (self.signal, self.channel, self.noise):
            if isinstance(part, Part):
                check_finite(part)

    @property
    def may_fade_unseen(self) -> bool:
        """Whether the signal may vanish in rare ways that no stratum leans towards."""
        return self.channel is not None or isinstance(self.signal, Signal)

    @property
    def background(self) -> Noise:
        if self.noise_correlation:
            return autoregressive(self.noise_correlation)
        return GaussianNoise() if self.noise is None else self.noise

    @property
    def is_gaussian(self) -> bool:
        """Whether samples are white and Gaussian, given the drawn gains and noise powers."""
        return self.signal == "gaussian" and states_power(self.background)

    @property
    def has_steady_noise(self) -> bool:
        """Whether the noise is white and Gaussian, with one power throughout a realization."""
        return self.noise is None and not (self.noise_correlation or self.impulse_probability)

    @property
    def has_nominal_noise(self) -> bool:
        return self.has_steady_noise and not (self.noise_db or self.noise_uncertainty_db)

    @property
    def has_steady_gain(self) -> bool:
        return self.channel is None and not self.doppler

    @property
    def has_constant_power(self) -> bool:
        return self.signal in ("bpsk", "qpsk")

    @property
    def shares_waveform(self) -> bool:
        """By default, receivers hear a white signal at delays that make its samples independent."""
        is_shared = (
            self.signal != "gaussian" if self.shared_waveform is None else self.shared_waveform
        )
        return is_shared and self.receivers > 1

    @property
    def depths(self) -> int:
        """How many random gains each receiver has, of fading and of shadowing."""
        return (self.fading != "none") + bool(self.shadowing_db)

    def gain(self, stream: Stream, depth: jax.Array) -> jax.Array:
        """The fading's power gain, of mean 1, at the same quantile as an exponential `depth`."""
        if self.fading == "rician":
            return fading.rician_gain(depth, self.k_factor)
        if self.fading == "nakagami":
            return fading.gamma_gain(depth, self.m)
        return depth if self.fading == "rayleigh" else jnp.ones_like(depth)

    def noise_power(self, stream: Stream) -> jax.Array:
        """The background's power in one realization."""
        level = jnp.float32(self.noise_db)
        if self.noise_uncertainty_db:
            level += self.noise_uncertainty_db * (2 * Draws(stream.derive(_SETTINGS)).uniform() - 1)
        return 10 ** (level / 10)

    def waveform(self, stream: Stream, index: jax.Array) -> jax.Array:
        """The signal's samples at a vector of indices."""
        built_in = {
            "gaussian": WhiteSignal(),
            "bpsk": Psk(self.samples_per_symbol, has_quadrature=False),
            "qpsk": Psk(self.samples_per_symbol, has_quadrature=True),
            "ofdm": Ofdm(self.subcarriers, self.prefix),
        }
        signal = built_in[self.signal] if isinstance(self.signal, str) else self.signal
        return samples_of(signal, stream.derive(_SIGNAL), index)

    def links(self, stream: Stream, snr: jax.Array, depth: jax.Array | None) -> Link:
        """Draw every receiver's gains. An exponential `depth` sets their joint quantile."""
        each = max(self.depths, 1)
        shape = (each,) if self.gains_db is None else (self.receivers, each)
        depths = stream.derive(_DEPTHS).exponential(jnp.arange(math.prod(shape))).reshape(shape)
        if depth is not None and depths.size == 1:
            depths = depth.reshape(shape)
        elif depth is not None and self.depths:
            # The sum of exponentials is gamma, and independent of their shares in it.
            depths *= fading.gamma_gain(depth, depths.size) / jnp.maximum(depths.mean(), 1e-30)

        def link(own: Stream, snr: jax.Array, depths: jax.Array) -> Link:
            if self.shadowing_db:
                snr *= fading.shadowing_gain(depths[-1], self.shadowing_db)
            gain = self.gain(own, depths[0])
            if not self.doppler:
                return Link(snr * gain)
            scattered = fading.scattered_part(Draws(own.derive(_SETTINGS)), gain, self._direct)
            return Link(snr, (scattered.real, scattered.imag))

        if self.gains_db is not None:
            snr *= 10 ** (jnp.asarray(self.gains_db, jnp.float32) / 10)
        return self.at_each(link, stream, snr, depths)

    def receive(
        self,
        stream: Stream,
        links: Link,
        index: jax.Array,
        is_on: Any,
        moment: Any = 0,
        are_consecutive: bool = True,
    ) -> Received:
        """The samples at a vector of indices from 0, with the primary user where `is_on`.

        That is False if it never is. `moment` is the index at which the `links` were drawn.
        """

        def at_receiver(own: Stream, link: Link) -> Received:
            path = self._path(own, link, index, moment, are_consecutive)
            amplitude = jnp.sqrt(link.snr) * path
            signal_power = link.snr * jnp.ones(len(index), jnp.float32)
            if not self.has_steady_gain:
                signal_power *= kept(power(path), own.one())
            arriving = jnp.where(is_on, amplitude, 0)
            noise_power, noise = self._noise(own, index)
            waveform = self.waveform(stream if self.shares_waveform else own, index)
            if self.is_gaussian and not self.shares_waveform and noise_power is not None:
                total = noise_power + jnp.where(is_on, signal_power, 0)
                energy = total * own.exponential(index + 1)
                iq = jnp.sqrt(total) * own.complex_normal(index + 1)
                # The waveform that goes with these samples, for a matched filter.
                waveform = arriving.conj() * iq / total + jnp.sqrt(noise_power / total) * waveform
            else:
                iq = noise if is_on is False else noise + arriving * waveform
                energy = power(iq)
            sent = waveform * (path[0] * jax.lax.rsqrt(jnp.maximum(power(path[0]), 1e-30)))
            return Received(energy, iq, sent, amplitude, signal_power, noise_power)

        return self.at_each(at_receiver, stream, links)

    @property
    def _direct(self) -> float:
        """The direct path's power over that of the scattered ones."""
        return self.k_factor if self.fading == "rician" else 0.0

    def _path(
        self, own: Stream, link: Link, index: jax.Array, moment: Any, are_consecutive: bool
    ) -> jax.Array:
        """The complex gain, beside the link's fixed SNR."""
        draws, path = Draws(own.derive(_PATHS)), jnp.ones(len(index), jnp.float32)
        if link.scattered is not None:
            at_moment = jax.lax.complex(*link.scattered)
            path = fading.clarke(draws, self.doppler, index - moment, at_moment, are_consecutive)
            path = (path + math.sqrt(self._direct)) / math.sqrt(self._direct + 1)
        # A built-in signal has a random phase of its own, which serves one receiver.
        has_phase = self.receivers > 1 or not isinstance(self.signal, str)
        if has_phase and self.fading != "none":
            path *= draws.phasor()
        if self.channel is not None:
            path *= samples_of(self.channel, own.derive(_CHANNEL), index)
        return path

    def _noise(self, own: Stream, index: jax.Array) -> tuple[jax.Array | None, jax.Array]:
        """The noise's power if it is white and Gaussian given that, and its samples."""
        level, background, stream = self.noise_power(own), self.background, own.derive(_NOISE)
        draws, impulses = Draws(own.derive(_IMPULSES)), None
        if self.impulse_probability:
            strikes = draws.uniform(index) <= self.impulse_probability
            impulses = jnp.where(strikes, jnp.float32(10 ** (self.impulse_db / 10)), 0)
        if states_power(background):
            total = level * powers_of(background, stream, index)
            total = total if impulses is None else total + impulses
            return total, jnp.sqrt(total) * own.complex_normal(index + 1)
        noise = jnp.sqrt(level) * samples_of(background, stream, index)
        if impulses is not None:
            noise += jnp.sqrt(impulses) * draws.complex_normal(index)
        return None, noise


def source_of(scenario: object) -> Source:
    """The scenario's own settings, or the defaults for one that makes its samples by itself."""
    return scenario if isinstance(scenario, Source) else Source()


def receivers_of(scenario: object) -> int:
    return scenario.receivers if isinstance(scenario, Receivers) else 1


def source_keywords(scenario: Source) -> dict[str, Any]:
    return {field.name: getattr(scenario, field.name) for field in dataclasses.fields(Source)}  # pyright: ignore[reportArgumentType]
