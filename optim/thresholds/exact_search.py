"""The threshold of least global penalty, from the exact curve."""

import math
from typing import NamedTuple

import numpy as np
import scipy

from ...detectors.contract import Detector, check_detector
from ...engine.models.scenarios import Scenario
from ...engine.penalties import DEFAULT_PENALTIES, Penalties
from ...engine.sequential.curve import LARGEST_THRESHOLD
from ...engine.sequential.exact import exact_curve
from ...engine.theory import markov
from .optimum import Optimum
from .spacing import LOWEST_LINEAR, SMALLEST_THRESHOLD, neighbourhood

_CURVE_POINTS = 20
_FIRST_RUNG = 0.01
_RUNG_FACTOR = {"log": 2.0, "linear": 6.0}
_SEARCH_PRECISION = 0.05
_CLEARLY_WORSE = 1.002
_NEVER_ALARMS = 1 - 1e-9


class ChainAxis(NamedTuple):
    """Thresholds as heights over a chain's least value, so that a search suits any offset."""

    origin: float
    unit: float
    lowest: float

    @classmethod
    def of(cls, detector: Detector) -> "ChainAxis":
        least = markov.least_value(markov.chain_of(detector))
        if detector.scale == "log":
            return cls(least, 1, -LARGEST_THRESHOLD)
        return cls(0, min(1, math.exp(least) / _FIRST_RUNG), LOWEST_LINEAR)

    def threshold(self, heights: np.ndarray) -> np.ndarray:
        return np.maximum(self.origin + self.unit * heights, self.lowest)


def exact_threshold(
    detector: Detector,
    scenario: Scenario,
    *,
    precision: float | None = None,
    penalties: Penalties = DEFAULT_PENALTIES,
    with_curve: bool = False,
) -> Optimum:
    """The best threshold of CUSUM, Shiryaev or another detector with a chain, without simulation.

    `gp_se` is the estimated discretisation error, and `precision` is that of `engine.exact_curve`.
    The answer's curve holds its threshold alone, or `with_curve`, others on both sides too.
    """
    check_detector(detector)
    axis = ChainAxis.of(detector)

    def evaluate(height: float) -> tuple[float, float]:
        threshold = axis.threshold(np.array([height]))
        curve = exact_curve(
            detector,
            scenario,
            threshold,
            precision=_SEARCH_PRECISION,
            penalties=penalties,
            progress=False,
        )
        return curve.gp[0], curve.censored[0]

    # High thresholds need the largest chains, so climb only until the penalty has turned upwards.
    rungs = [0.0] * (detector.scale == "log") + [SMALLEST_THRESHOLD, _FIRST_RUNG]
    found = [evaluate(rung) for rung in rungs]
    while found[-1][1] < _NEVER_ALARMS and rungs[-1] < LARGEST_THRESHOLD:
        if found[-1][0] > _CLEARLY_WORSE * min(found[1:])[0]:
            break
        rungs.append(min(rungs[-1] * _RUNG_FACTOR[detector.scale], LARGEST_THRESHOLD))
        found.append(evaluate(rungs[-1]))

    gp = np.array([penalty for penalty, _ in found])
    tied = np.flatnonzero(gp <= gp.min() * (1 + 1e-9))
    height, limit = rungs[tied[0]], "upper" if tied[-1] == len(rungs) - 1 else "lower"
    if limit == "lower" and height > 0:
        around = max(rungs[max(tied[-1] - 1, 0)], SMALLEST_THRESHOLD), rungs[tied[-1] + 1]
        inside = scipy.optimize.minimize_scalar(
            lambda x: evaluate(math.exp(x))[0], bounds=np.log(around), options={"xatol": 5e-3}
        )
        if height > SMALLEST_THRESHOLD or inside.fun < gp.min() * (1 - 1e-6):  # pyright: ignore[reportAttributeAccessIssue]
            height, limit = math.exp(inside.x), None  # pyright: ignore[reportAttributeAccessIssue]
    heights, index = np.array([height]), 0
    if with_curve and height > 0:
        heights, index = neighbourhood(height, detector.scale, _CURVE_POINTS)
    thresholds = axis.threshold(heights)
    curve = exact_curve(detector, scenario, thresholds, precision=precision, penalties=penalties)
    return Optimum(detector, curve, index, limit)
