"""The threshold that gives a wanted rate of false alarms on a recording's own noise."""

import math
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from ...detectors.change.matched import Matched
from ...detectors.contract import (
    Detector,
    Observation,
    advance,
    example_observation,
    initial_state,
    not_a_number,
)
from ...detectors.likelihood import CEILING
from ...detectors.support.checks import InputError
from ...engine.kernels.lanes_last import map_lanes, spread_like
from ...engine.kernels.one_kernel import in_one_kernel
from ...engine.montecarlo.simulation import as_float32
from ...engine.montecarlo.workers import Threads, available_workers
from ..noise import Noise
from ..resampling import BLOCK, RecordedNoise
from .reach import check_reach, loud_gain

_RUNS = {2**12: 2048, 2**14: 1024, 2**16: 512, 2**18: 256, 2**20: 256}
"""How many runs there are of each length."""
_LANES = 256
_HIGHEST = 48
_MEMORIES = 16
"""How many times longer than the noise's memory a resampled block is."""
_IDEAL_SAMPLES = 2**18


class Thresholds(NamedTuple):
    ideal: float
    """For white Gaussian noise whose power is as uncertain as the estimate is, or else -inf."""
    recorded: float
    """For random blocks of the recorded noise, with the same uncertainty."""


def calibrate(detector: Detector, noise: Noise, mtfa: float, seed: int) -> Thresholds:
    """The thresholds at which noise alarms once in `mtfa` samples."""
    ideal, recorded = noise_replays(noise)
    if isinstance(detector, Matched) and detector.predicted is not None:
        # A rule that expects coloured noise would take white noise for a signal.
        length, peaks = _settled_peaks(detector, recorded, mtfa, seed)
        both = [peaks]
    else:
        length, peaks = _settled_peaks(detector, ideal, mtfa, seed)
        both = [peaks, _peaks(detector, recorded, length, len(peaks), seed)[1]]
    levels = [_level(each, detector.scale, length / mtfa) for each in both]
    loud = _run_peaks(detector, recorded, length, _LANES, seed, loud_gain(recorded))[1]
    check_reach(detector.name, max(levels), np.concatenate(both), loud)
    return Thresholds(levels[0] if len(both) == 2 else -math.inf, levels[-1])


def noise_replays(noise: Noise) -> list[RecordedNoise]:
    """Ideal noise and the recorded one, both with the uncertainty of the power's estimate."""
    white = np.random.default_rng(0).standard_normal(2 * _IDEAL_SAMPLES, np.float32)
    # Calibration follows the tail of independent peaks, and longer blocks would repeat a few.
    sources = (
        (white.view(np.complex64), BLOCK),
        (noise.samples, max(BLOCK, _MEMORIES * noise.memory)),
    )
    return [RecordedNoise.of(*each).replace(power_error=noise.power_error) for each in sources]


def _settled_peaks(
    detector: Detector, replay: RecordedNoise, mtfa: float, seed: int
) -> tuple[int, np.ndarray]:
    """The length and the peaks of runs that outlast the detector's memory, or else `mtfa`."""
    for length, runs in _RUNS.items():
        early, peaks = _peaks(detector, replay, length, runs, seed)
        if np.median(peaks) >= np.float32(CEILING):
            break
        has_moved = np.ptp(peaks) > 0 or length == max(_RUNS)
        if length >= mtfa or (has_moved and _has_settled(early, peaks)):
            return length, peaks
    raise InputError(
        f"On noise alone, {detector.name} keeps rising, so no threshold can be found for "
        f"mtfa={mtfa:g}. Set a threshold, or lower mtfa."
    )


def _has_settled(early: np.ndarray, peaks: np.ndarray) -> bool:
    """Whether a quarter of the highest peaks come in their run's first quarter, within chance.

    Lower peaks would not do, since a statistic that is still spreading has many early ones.
    """
    is_early = (early == peaks)[peaks.argsort()[-len(peaks) // 4 :]]
    return is_early.mean() >= 1 / 4 - 3 * math.sqrt(3 / 16 / len(is_early))


def _level(peaks: np.ndarray, scale: str, alarms: float) -> float:
    """The level that gives a mean of `alarms` in a run.

    It is read off the runs' peaks, or follows their exponential tail to a rate too low to see.
    """
    fewest = -math.log1p(-_HIGHEST / len(peaks))
    if alarms >= fewest:
        level = float(np.quantile(peaks, math.exp(-alarms)))
    else:
        top = np.sort(np.log(peaks) if scale == "linear" else peaks)[-_HIGHEST - 1 :]
        level = float(top[0] + (top[1:] - top[0]).mean() * math.log(fewest / alarms))
        level = math.exp(min(level, 700)) if scale == "linear" else level
    # A peak that keeps recurring must not itself alarm.
    return level + 1e-5 * abs(level)


def _peaks(
    detector: Detector, replay: RecordedNoise, length: int, count: int, seed: int
) -> np.ndarray:
    """`_run_peaks` on noise alone, with more room for a detector that runs out of it."""
    peaks = _run_peaks(detector, replay, length, count, seed)
    if not np.isnan(peaks).any():
        return peaks
    if (larger := detector.enlarged()) is None:
        raise not_a_number(detector.name)
    return _peaks(larger, replay, length, count, seed)


def _run_peaks(
    detector: Detector, replay: RecordedNoise, length: int, count: int, seed: int, rise: float = 1
) -> np.ndarray:
    """The highest statistic in the first quarter of each run, and in the whole of it.

    After that quarter, the power is multiplied by `rise`.
    """
    workers = available_workers()
    kernel, block = workers.kernel(_tile_peaks, "block"), min(replay.block, length // 4)
    i, q = replay.table
    table = jnp.asarray(i + 1j * q if detector.needs_iq else i * i + q * q)
    rises = np.repeat(np.array([1, rise, rise, rise], np.float32), length // block // 4)

    def tile(number: int) -> np.ndarray:
        random = np.random.default_rng([seed, number])
        gains = np.exp(replay.power_error * random.standard_normal(_LANES, np.float32))
        starts = random.integers(0, int(replay.length), (length // block, _LANES), np.int32)
        peaks = np.asarray(kernel(as_float32(detector), table, starts, gains, rises, block=block))
        return peaks[[len(peaks) // 4 - 1, -1]]

    with Threads(workers) as threads:
        peaks = np.concatenate(list(threads.map(tile, range(count // _LANES))), 1)
    return np.minimum(peaks, np.finfo(np.float32).max).astype(np.float64)


def _tile_peaks(
    detector: Detector,
    table: jax.Array,
    starts: jax.Array,
    gains: jax.Array,
    rises: jax.Array,
    block: int,
) -> jax.Array:
    """Each lane's peak so far, after each block. `table` holds energies, or samples if needed."""

    def decide(state: Any, energy: jax.Array, iq: jax.Array | None) -> tuple[Any, jax.Array]:
        return advance(detector, state, Observation(energy, iq=iq))[:2]

    example = example_observation(detector.needs_iq)
    first = initial_state(detector, example)
    step_lanes = map_lanes(decide, first, example.energy, example.iq)

    def run_block(carry: tuple[Any, jax.Array], drawn: Any) -> tuple[Any, jax.Array]:
        start, gain = drawn[0], drawn[1] * gains

        def step(index: jax.Array, old: tuple[Any, jax.Array]) -> tuple[Any, jax.Array]:
            value = table.at[start + index].get(
                mode="promise_in_bounds", wrap_negative_indices=False
            )
            iq = value * jnp.sqrt(gain) if detector.needs_iq else None
            energy = value * gain if iq is None else iq.real**2 + iq.imag**2
            state, statistic = spread_like(step_lanes(old[0], energy, iq), old)
            return state, jnp.maximum(old[1], statistic)

        carry = lax.fori_loop(0, block, step, carry)
        return carry, carry[1]

    def run() -> jax.Array:
        states = jax.tree.map(lambda leaf: jnp.repeat(leaf[..., None], len(gains), -1), first)
        return lax.scan(run_block, (states, jnp.full_like(gains, -jnp.inf)), (starts, rises))[1]

    return in_one_kernel(run)
