"""A mean run length from the chance of an alarm within a horizon that is far shorter.

Once a detector has forgotten its start, its hazard, the chance per sample of a first alarm, is
constant. The last three quarters of the horizon give it. The eighth before them tests that it has
settled, and the alarms of the first quarter count as they are.
"""

from typing import NamedTuple

import numpy as np

from ..montecarlo.moments import Estimate

_RAREST = 1e-30
_DRIFT_ERRORS = 3.5


class Hazard(NamedTuple):
    """One value per threshold."""

    mean: np.ndarray
    """The mean run length, which is infinite if no alarm was seen."""
    relative_error: np.ndarray
    rise: np.ndarray
    """How far the hazard before the last three quarters falls short, as a share of theirs."""
    rise_error: np.ndarray
    is_short: np.ndarray
    """Whether most runs end within the horizon, so that it leaves little to extrapolate."""

    @property
    def drifts(self) -> np.ndarray:
        return np.abs(self.rise) > _DRIFT_ERRORS * self.rise_error


def hazard_of(estimate: Estimate, horizon: int) -> Hazard:
    """From an estimate of the fields of `estimators.in_windows`."""
    eighth, is_seen = horizon / 8, estimate["late"] > _RAREST
    # The shares of runs that reach the second eighth, and the second quarter.
    tested = np.maximum(1 - estimate["early"], 1e-3)
    settled = np.maximum(tested - estimate["settling"], 1e-3)
    settling = np.minimum(estimate["settling"] / tested, 0.99)
    late = np.clip(estimate["late"] / settled, _RAREST, 0.99)
    early_rate, rate = -np.log1p(-settling) / eighth, -np.log1p(-late) / (6 * eighth)
    is_short = (late > 0.5) | (settled < 0.05)
    mean = np.maximum(2 * eighth - estimate["cut_off"], 1)
    mean += np.where(is_short & ~is_seen, 0, settled / rate)

    # The errors follow from the derivatives in the fields.
    per_late = 1 / (settled * (1 - late) * 6 * eighth * rate)
    per_early = -(1 + settled * late * per_late) / rate
    slopes = {"late": -settled / rate * per_late, "early": per_early, "settling": per_early}
    per_settling = 1 / (tested * (1 - settling) * eighth * rate)
    # Were the hazard constant, the short window would have six times the long one's variance.
    rise_error = np.maximum(
        estimate.error({"settling": per_settling, "late": -per_late}),
        np.sqrt(7) * estimate.error({"late": per_late}),
    )
    return Hazard(
        np.where(is_seen | is_short, mean, np.inf),
        np.where(is_seen, estimate.error(slopes | {"cut_off": -1}) / mean, np.inf),
        np.where(is_seen, 1 - early_rate / rate, 0),
        rise_error,
        is_short,
    )
