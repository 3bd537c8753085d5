"""The threshold of least global penalty, from the exact curve."""

import math

import numpy as np
import scipy

from ..detectors.contract import Detector, check_detector
from ..engine.curve import LARGEST_THRESHOLD
from ..engine.exact import exact_curve
from ..engine.penalties import DEFAULT_PENALTIES, Penalties
from ..engine.scenarios import Scenario
from .grid import SMALLEST_THRESHOLD, neighbourhood
from .optimum import Optimum

_CURVE_POINTS = 20
_FIRST_RUNG = 0.01
_RUNG_FACTOR = {"log": 2.0, "linear": 6.0}
_SEARCH_PRECISION = 0.05
_CLEARLY_WORSE = 1.002
_NEVER_ALARMS = 1 - 1e-9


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

    def evaluate(threshold: float) -> tuple[float, float]:
        curve = exact_curve(
            detector, scenario, threshold, precision=_SEARCH_PRECISION, penalties=penalties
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
    threshold, limit = rungs[tied[0]], "upper" if tied[-1] == len(rungs) - 1 else "lower"
    if limit == "lower" and threshold > 0:
        around = max(rungs[max(tied[-1] - 1, 0)], SMALLEST_THRESHOLD), rungs[tied[-1] + 1]
        inside = scipy.optimize.minimize_scalar(
            lambda x: evaluate(math.exp(x))[0], bounds=np.log(around), options={"xatol": 5e-3}
        )
        if threshold > SMALLEST_THRESHOLD or inside.fun < gp.min() * (1 - 1e-6):  # pyright: ignore[reportAttributeAccessIssue]
            threshold, limit = math.exp(inside.x), None  # pyright: ignore[reportAttributeAccessIssue]
    thresholds, index = [threshold], 0
    if with_curve and threshold > 0:
        thresholds, index = neighbourhood(threshold, detector.scale, _CURVE_POINTS)
    curve = exact_curve(detector, scenario, thresholds, precision=precision, penalties=penalties)
    return Optimum(detector, curve, index, limit)
