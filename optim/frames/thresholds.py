"""The thresholds among which a joint search chooses, from the statistic's own values."""

import math
from typing import Any, NamedTuple

import jax
import numpy as np
from jax import lax

from ...detectors.contract import Detector, Observation, advance, example_observation, initial_state
from ...detectors.support.checks import InputError
from ...engine.frames.scenario import Switching
from ...engine.montecarlo.simulation import as_float32
from ...engine.sequential.curve import LARGEST_THRESHOLD, check_thresholds

_STEP = 0.005
_LOWEST = 1e-3
_REACH = {"log": 1e7, "linear": 1e33}
"""The least ratio of an axis's highest threshold to its lowest."""
_USUAL = {"log": (0.05, 20), "linear": (0.3, 1e5)}
"""Where to begin if the statistic has not moved in the first few steps."""
_STEPS, _STREAMS, _MOST_IQ_SAMPLES = 5, 64, 1024
_LEAST_SPAN, _MOST_STRETCH = 3.0, 6.0
_LISTED_STEP = 0.1


class ThresholdAxis(NamedTuple):
    levels: np.ndarray
    coordinates: np.ndarray
    """One for each level. A search takes even steps in their logarithm."""
    usual: np.ndarray
    """The two coordinates between which a search begins."""

    @classmethod
    def listed(cls, given: Any, scale: str) -> "ThresholdAxis":
        levels = np.unique(check_thresholds(given, scale))
        coordinates = np.exp(_LISTED_STEP * np.arange(len(levels)))
        return cls(levels, coordinates, coordinates[[0, -1]])

    @classmethod
    def free(cls, detector: Detector, scenario: Switching, samples: int) -> "ThresholdAxis":
        """Steps of 0.5% in the height over the statistic's least value, for blocks of `samples`."""
        values, of_one_sample = (_values(detector, scenario, n) for n in (samples, 1))
        origin = _origin(np.append(values, of_one_sample), detector.scale)
        heights = values[values > origin] - origin
        low, high = np.quantile(heights, [0.02, 0.98]) if heights.size else (0, 0)
        if not low < high:
            low, high = _USUAL[detector.scale]
        lowest = max(_LOWEST * 10 ** min(math.floor(math.log10(high)), 0), 1 / LARGEST_THRESHOLD)
        highest = min(max(lowest * _REACH[detector.scale], 1000 * high), LARGEST_THRESHOLD)
        steps = np.exp(np.arange(math.log(lowest), math.log(highest), _STEP))
        heights = np.array([float(f"{height:.4g}") for height in steps])
        # A statistic that varies little needs finer steps than one that spans decades.
        stretch = np.clip(_LEAST_SPAN / math.log(high / low), 1, _MOST_STRETCH)
        coordinates = (heights / lowest) ** stretch
        usual = (np.clip([low, high], lowest, highest) / lowest) ** stretch
        return cls(origin + heights, coordinates, usual)


def _origin(values: np.ndarray, scale: str) -> float:
    """A level that the statistic does not fall under: 0 wherever that is near enough."""
    least, middle, high = np.quantile(values, [0, 0.5, 0.98]) if values.size else (0, 0, 0)
    is_floor = np.count_nonzero(values == least) > 1
    origin = least if is_floor else 2 * least - middle
    if least >= 0 and origin <= high / 2:
        return 0.0
    if least < 0 and scale == "linear":
        raise InputError(
            f'The statistic falls to {least:.4g}, but scale = "linear" allows only positive '
            'thresholds. Set scale = "log" in its class.'
        )
    return float(origin)


def _values(detector: Detector, scenario: Switching, samples: int) -> np.ndarray:
    """The statistic over its first few blocks, with and without a signal."""
    powers = np.repeat([1, 1 + 10 ** (scenario.receiver_snr_db / 10)], _STREAMS)[:, None, None]
    rng, shape = np.random.default_rng(0), (len(powers), _STEPS, scenario.receivers)
    if detector.needs_iq:
        stride = min(samples, _MOST_IQ_SAMPLES // scenario.receivers)
        parts = rng.standard_normal((len(powers), _STEPS * stride, 2 * scenario.receivers))
        iq = np.sqrt(powers / 2) * parts.view(complex)
        seen = np.abs(iq) ** 2, iq, 1
    else:
        stride, seen = 1, (rng.gamma(samples, powers, shape), None, samples)
    values = np.asarray(_statistics(*as_float32((detector, *seen))), float)[:, stride - 1 :: stride]
    return values[np.abs(values) <= LARGEST_THRESHOLD]


@jax.jit
def _statistics(detector: Detector, energies: jax.Array, iq: Any, samples: jax.Array) -> jax.Array:
    def step(state: Any, row: tuple[jax.Array, Any]) -> tuple[Any, jax.Array]:
        return advance(detector, state, Observation(row[0], samples, row[1], samples))[:2]

    first = initial_state(detector, example_observation(detector.needs_iq, energies.shape[-1]))
    return jax.vmap(lambda stream: lax.scan(step, first, stream)[1])((energies, iq))
