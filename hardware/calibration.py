"""The threshold that gives a wanted rate of false alarms on a recording's own noise."""

import functools
import math
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from ..detectors.contract import Detector, not_a_number
from ..engine.compiler import compiled
from ..engine.paths import Walk
from ..engine.simulation import Lanes, as_float32
from ..engine.streams import Stream, seed_stream
from ..engine.workers import available_workers
from .noise import Noise
from .replay import Replay

_RUN, _RUNS, _LANES = 4096, 2048, 256
_HIGHEST = 48
_IDEAL_SAMPLES = 2**18


class Thresholds(NamedTuple):
    ideal: float
    """For white Gaussian noise whose power is as uncertain as the estimate is."""
    recorded: float
    """For random blocks of the recorded noise, with the same uncertainty."""


def calibrate(detector: Detector, noise: Noise, mtfa: float, seed: int) -> Thresholds:
    """The thresholds at which noise alarms once in `mtfa` samples."""
    peaks = (_peaks(detector, replay, seed) for replay in noise_replays(noise))
    return Thresholds(*(_level(each, detector.scale, mtfa) for each in peaks))


def noise_replays(noise: Noise) -> list[Replay]:
    """Ideal noise and the recorded one, both with the uncertainty of the power's estimate."""
    white = np.random.default_rng(0).standard_normal(2 * _IDEAL_SAMPLES, np.float32)
    return [
        Replay.of(samples, horizon=_RUN).replace(power_error=noise.power_error, is_silent=True)
        for samples in (white.view(np.complex64), noise.samples)
    ]


def _level(peaks: np.ndarray, scale: str, mtfa: float) -> float:
    """Read a rate off the runs' peaks, or follow their exponential tail to one too low to see."""
    share = -math.expm1(-_RUN / mtfa)
    if share >= _HIGHEST / _RUNS:
        level = float(np.quantile(peaks, 1 - share))
    else:
        top = np.sort(np.log(peaks) if scale == "linear" else peaks)[-_HIGHEST - 1 :]
        level = float(top[0] + (top[1:] - top[0]).mean() * math.log(_HIGHEST / _RUNS / share))
        level = math.exp(min(level, 70)) if scale == "linear" else level
    # A peak that keeps recurring must not itself alarm.
    return level + 1e-5 * abs(level)


def _peaks(detector: Detector, replay: Replay, seed: int) -> np.ndarray:
    workers = available_workers()
    kernel = compiled(_tile_peaks, workers.platform, "platform")
    inputs = jax.device_put((as_float32((detector, replay)), seed_stream(seed)), workers.devices[0])
    tile = functools.partial(kernel, *inputs[0], inputs[1], platform=workers.platform)
    with ThreadPoolExecutor(len(workers.devices)) as pool:
        firsts = np.arange(0, _RUNS, _LANES, dtype=np.uint32)
        peaks = np.concatenate(list(pool.map(lambda first: np.asarray(tile(first)), firsts)))
    if not np.isnan(peaks).any():
        return peaks.astype(np.float64)
    if (larger := detector.enlarged()) is None:
        raise not_a_number(detector.name)
    return _peaks(larger, replay, seed)


def _tile_peaks(
    detector: Detector, replay: Replay, root: Stream, first: jax.Array, platform: str
) -> jax.Array:
    lanes = Lanes(
        root.fork(first + jnp.arange(_LANES, dtype=jnp.uint32)), jnp.zeros(_LANES, jnp.int32)
    )
    walk = Walk(detector, replay, "plain", lanes, jnp.float32(jnp.inf), platform)
    return walk.finish(None, lambda *_: None)[0].peak
