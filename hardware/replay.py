"""Recorded noise and signal as a scenario of the engine."""

import bisect
import dataclasses
import math
import reprlib
from typing import Any, Self

import jax
import jax.numpy as jnp
import numpy as np

from ..detectors.contract import Observation
from ..detectors.likelihood import linear_snr
from ..detectors.support import checks
from ..engine.models.scenarios import Scenario, Truth
from ..engine.montecarlo.simulation import REPLICATE, Lanes
from ..engine.montecarlo.streams import Stream
from .noise import estimate_noise, thinned
from .recording import Recording, Stretch

BLOCK = 32
"""Samples that are replayed in their recorded order, which keeps impulses and colour."""
LONG_BLOCK = 2**16
"""The same for a recording whose power drifts or comes in bursts, which short blocks would mix."""
_FEWEST_MEANS = 16
_LEAST_MEMORY_ERRORS = 4
_SMALLEST_TABLE = 2**18
_NOISE, _SIGNAL, _GAIN = 1, 2, 3
_LEAST_SIGNAL_ERRORS = 3


class Replay(Scenario):
    """Random blocks of recorded noise, and after the change those of a recorded signal.

    With no signal, a Gaussian one at `snr_db` is added to the noise. Build it with `Replay.of`.
    """

    noise: np.ndarray = dataclasses.field(repr=False)
    signal: np.ndarray | None = dataclasses.field(repr=False)
    lengths: np.ndarray
    """How much of each table is in use. They are padded so that replays share compiled code."""
    snr_db: float
    power_error: float = 0.0
    """The standard deviation of the logarithm of each realization's power."""
    is_silent: bool = False
    """Whether the change never comes."""
    blocks: tuple[int, int] = dataclasses.field(default=(BLOCK, BLOCK), metadata={"static": True})
    """The length of the noise's blocks and of the signal's."""

    @classmethod
    def of(
        cls,
        noise: Any,
        signal: Any = None,
        *,
        snr_db: float = 0,
        p: float = 0.005,
        horizon: int = 1000,
    ) -> Self:
        """Take complex samples without DC, in any one unit. A signal sets `snr_db` by its power."""
        parts = [
            np.asarray(part, np.complex64).ravel() for part in (noise, signal) if part is not None
        ]
        for name, part in zip(("noise", "signal"), parts, strict=False):
            if len(part) < 2 * BLOCK or not np.isfinite(part).all() or not part.any():
                raise checks.InputError(
                    f"The {name} to replay must be at least {2 * BLOCK} finite samples that are "
                    f"not all 0, and it has {len(part)}. Give a longer stretch."
                )
        power = [np.mean(np.abs(part) ** 2, dtype=np.float64) for part in parts]
        if signal is not None:
            snr_db = 10 * math.log10(np.clip(power[1] / power[0] - 1, 1e-6, 1e6))
        parts = [part / np.float32(math.sqrt(power[0])) for part in parts]
        blocks = [LONG_BLOCK if _has_long_memory(part) else BLOCK for part in parts]
        tables = [_table(part, block) for part, block in zip(parts, blocks, strict=True)]
        lengths = np.array([len(parts[0]), len(parts[-1])], np.uint32)
        replay = cls(p, horizon, tables[0], [*tables, None][1], lengths, checks.snr_db(snr_db))
        return replay.replace(blocks=(blocks[0], blocks[-1]))

    def draw(self, lanes: Lanes) -> Truth:
        change, weight = self.draw_change(lanes, lanes.stratum, REPLICATE)
        return Truth(change, jnp.full(change.shape, linear_snr(self.snr_db)), weight)

    def observe(self, lanes: Lanes, truth: Truth, index: jax.Array, iq: bool) -> Observation:
        samples = self.noise_at(lanes.stream, index - 1)
        if not self.is_silent:
            stream, since = lanes.stream.fork(_SIGNAL), index - 1 - truth.change[None]
            if self.signal is None:
                occupied = samples + jnp.sqrt(truth.snr[None]) * stream.complex_normal(index)
            else:
                position = jnp.maximum(since, 0)
                occupied = _blocks(self.signal, self.lengths[1], self.blocks[1], stream, position)
            samples = jnp.where(since >= 0, occupied, samples)
        samples *= self.gain(lanes.stream)[None]
        return Observation(samples.real**2 + samples.imag**2, iq=samples if iq else None)

    def noise_at(self, stream: Stream, position: jax.Array) -> jax.Array:
        # Calibration follows the tail of independent peaks, and long blocks would repeat a few.
        block = BLOCK if self.is_silent else self.blocks[0]
        return _blocks(self.noise, self.lengths[0], block, stream.fork(_NOISE), position)

    def gain(self, stream: Stream) -> jax.Array:
        return jnp.exp(self.power_error / math.sqrt(2) * stream.complex_normal(_GAIN).real)


def recorded_parts(recording: Recording, noise: Any, signal: Any) -> list[np.ndarray]:
    """The samples of the noise, and of the signal if there is one, in units of the noise."""
    noises = estimate_noise(recording, noise)
    used = [each for each in noises if each.is_given] or noises
    parts = [np.concatenate([each.samples for each in dict.fromkeys(used)])]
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


def _has_long_memory(samples: np.ndarray) -> bool:
    """Whether the mean power of several blocks varies more than if they were independent."""
    power = np.abs(samples[: len(samples) // BLOCK * BLOCK]) ** 2
    means = power.reshape(-1, BLOCK).mean(1, dtype=np.float64)
    expected = means.var(ddof=1)
    while (count := len(means) // 4) >= _FEWEST_MEANS:
        means, expected = means[: 4 * count].reshape(count, 4).mean(1), expected / 4
        if means.var(ddof=1) > expected * (1 + _LEAST_MEMORY_ERRORS * math.sqrt(2 / count)):
            return True
    return False


def _table(samples: np.ndarray, block: int) -> np.ndarray:
    """The samples repeated, so that a block may run past their end into their start."""
    return np.resize(samples, max(2 ** (len(samples) - 1).bit_length(), _SMALLEST_TABLE) + block)


def _blocks(table: Any, length: Any, block: int, stream: Stream, position: jax.Array) -> jax.Array:
    start = (stream.uniform(position // block) * length).astype(jnp.int32)
    return (
        jnp.asarray(table)
        .at[jnp.minimum(start, length.astype(jnp.int32) - 1) + position % block]
        .get(mode="promise_in_bounds")
    )
