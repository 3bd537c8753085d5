"""Recorded noise and signal as a scenario of the engine."""

import bisect
import functools
import math
import reprlib
from typing import Any, Self

import jax
import jax.numpy as jnp
import numpy as np

from ..detectors.contract import Observation
from ..detectors.support import checks
from ..engine.models.parts import Signal, samples_of
from ..engine.models.scenarios import Appearance, Truth
from ..engine.models.source import Source, keyword, source_keywords
from ..engine.montecarlo.simulation import Lanes
from .noise import estimate_noise, thinned
from .recording import Recording, Stretch
from .resampling import (
    BLOCK,
    LONG_BLOCK,
    RecordedNoise,
    checked_samples,
    has_long_memory,
    mean_power,
    noise_samples,
)

_LEAST_SIGNAL_ERRORS = 3
_OCCUPIED = 100


class Replay(Appearance):
    """An `Appearance` in recorded noise, or in which a recorded signal follows that noise.

    Build it with `Replay.of`.
    """

    occupied: RecordedNoise | None = keyword(None)
    """What is received while the primary user is on, noise included."""

    has_source_noise = True

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.occupied is None:
            return
        settings, usual = source_keywords(self), source_keywords(Source())
        for name in settings.keys() - {"noise", "duration", "rate"}:
            if not np.array_equal(settings[name], usual[name]):
                raise checks.InputError(
                    f"A recorded signal brings its own channel and noise, so {name} cannot act. "
                    "Drop it, or leave the recorded signal out to inject one."
                )

    @classmethod
    def of(cls, noise: Any, signal: Any = None, **keywords: Any) -> Self:
        """Take complex samples without DC, in any one unit, and the keywords of `Appearance`.

        A recorded `signal` sets `snr_db` by its power. One that is named is injected.
        """
        noise = checked_samples("noise", noise)
        power = mean_power(noise)

        def replayed(samples: np.ndarray) -> RecordedNoise:
            return RecordedNoise.scaled(
                samples, LONG_BLOCK if has_long_memory(samples) else BLOCK, power
            )

        if signal is None or isinstance(signal, str | Signal):
            return cls(noise=replayed(noise), signal=signal or "gaussian", **keywords)
        signal = checked_samples("signal", signal)
        snr_db = 10 * math.log10(np.clip(mean_power(signal) / power - 1, 1e-6, 1e6))
        keywords["snr_db"] = snr_db
        return cls(noise=replayed(noise), occupied=replayed(signal), **keywords)

    def observe(self, lanes: Lanes, truth: Truth, index: jax.Array, iq: bool) -> Observation:
        if self.occupied is None:
            return super().observe(lanes, truth, index, iq)
        never = jnp.full_like(truth.change, 2**30)
        noise: Any = super().observe(lanes, truth._replace(change=never), index, True).iq
        since = index - 1 - truth.change[None]
        replay = jax.vmap(functools.partial(samples_of, self.occupied), -1, -1)
        occupied = replay(lanes.stream.derive(_OCCUPIED), jnp.maximum(since, 0))
        is_on = (since >= 0) & (since < (self.duration or 2**30))
        samples = jnp.where(is_on, occupied, noise)
        return Observation(samples.real**2 + samples.imag**2, iq=samples if iq else None)


def recorded_parts(recording: Recording, noise: Any, signal: Any) -> list[np.ndarray]:
    """The samples of the noise, and of the signal if there is one, in units of the noise."""
    noises = estimate_noise(recording, noise)
    parts = [noise_samples(noises)]
    if signal is not None:
        stretches = thinned(recording.stretches("signal", signal))
        parts.append(
            np.concatenate([noises[x.segment].normalised(recording.read(*x)) for x in stretches])
        )
    return parts


def noise_beside(recording: Recording, noise: Any, signal: Any) -> list[Stretch]:
    """The stretches of noise, which share no sample with those of the signal."""
    occupied = recording.stretches("signal", signal)
    if noise is not None:
        given = sorted(recording.stretches("noise", noise))
        if sorted(_outside(given, occupied)) != given:
            raise checks.InputError(
                f"noise is {reprlib.repr(noise)} and signal is {reprlib.repr(signal)}, which "
                "overlap. Give stretches that do not."
            )
        return given
    # A weak signal passes for one of the quietest parts.
    quietest = {stretch for each in estimate_noise(recording) for stretch in each.stretches}
    if not (quiet := _outside(sorted(quietest), occupied)):
        raise checks.InputError(
            f"The quiet parts of {recording.path} all lie within signal={reprlib.repr(signal)}. "
            "Set signal to the stretches that hold the primary user, and noise to some that do not."
        )
    return quiet


def signal_snr_db(noise: np.ndarray, signal: np.ndarray) -> float:
    """The SNR of a recorded signal, if its power stands out from that of the noise."""
    snr_db = Replay.of(noise, signal).snr_db
    error = math.sqrt(1 / len(noise) + 1 / len(signal))
    if 10 ** (snr_db / 10) < _LEAST_SIGNAL_ERRORS * error:
        raise checks.InputError(
            f"The {len(signal):,} samples of signal are not measurably louder than the noise, so "
            "their SNR is unknown. Set signal to stretches that hold the primary user, or give "
            "longer ones of both."
        )
    return snr_db


def _outside(stretches: list[Stretch], removed: list[Stretch]) -> list[Stretch]:
    """What is left of sorted `stretches`."""
    kept, cuts, first = [], sorted(removed), 0
    for segment, start, stop in stretches:
        while first < len(cuts) and (cuts[first].segment, cuts[first].stop) <= (segment, start):
            first += 1
        for cut in cuts[first : bisect.bisect_left(cuts, (segment, stop))]:
            kept.append(Stretch(segment, start, cut.start))
            start = max(start, cut.stop)
        kept.append(Stretch(segment, start, stop))
    return [each for each in kept if each.start < each.stop]
