"""Delay, false-alarm duration and global penalty against the threshold."""

import dataclasses
from typing import Any, ClassVar

import numpy as np

from ..detectors import checks
from ..detectors.contract import Detector, check_detector
from . import driver
from .estimators import FIELDS
from .first_passage import FirstPassage
from .moments import UNSEEN_EVENTS, Estimate
from .penalties import DEFAULT_PENALTIES, Penalties
from .progress import Report
from .result import Result
from .scenarios import Scenario

LARGEST_THRESHOLD = 1e30
MOST_THRESHOLDS = 4096
THRESHOLD_GROUP = 64
"""Thresholds are padded to this count, or a power of two above it, to share compiled code."""


@dataclasses.dataclass(frozen=True)
class DelayCurve(Result):
    """One value per threshold, in the order given. Times are in samples."""

    axes: ClassVar = {"threshold": "thresholds"}

    detector: str
    estimator: str
    thresholds: np.ndarray
    dd: np.ndarray
    """Detection delay: the time spent interfering."""
    dd_se: np.ndarray
    dfa: np.ndarray
    """False-alarm duration: the time for which free spectrum goes unused."""
    dfa_se: np.ndarray
    gp: np.ndarray
    """Global penalty, in bits."""
    gp_se: np.ndarray
    pfa: np.ndarray
    """The probability of an alarm before the change."""
    pfa_se: np.ndarray
    conditional_delay: np.ndarray
    """DD among the runs that reach the change. NaN if none does."""
    conditional_delay_se: np.ndarray
    censored: np.ndarray
    """The share of runs that reach the horizon with no alarm."""
    censored_se: np.ndarray


def delay_curve(
    detector: Detector,
    scenario: Scenario,
    thresholds: Any,
    *,
    realizations: int | float | None = None,
    precision: float | None = None,
    precision_of: str = "gp",
    seed: int = 0,
    estimator: str = "auto",
    penalties: Penalties = DEFAULT_PENALTIES,
    progress: bool | Report = True,
    batch_size: int | None = None,
) -> DelayCurve:
    """Estimate DD, DFA and GP at every threshold from one set of paths.

    Args:
        thresholds: Up to 4096 values in any order, on the detector's own scale.
        realizations: Stop at this count, rounded up to a multiple of 100 and to at least 1000.
        precision: Stop once `gp_se / gp` is at most this at every threshold. With both limits the
            first to be met stops the run; with neither, they are 0.003 and 10^7.
        precision_of: The column that `precision` applies to: "gp", "dd", "dfa" or "pfa".
        seed: Detectors that share a seed and a scenario see the same samples.
        estimator: "posterior", "plain", or "auto" for the first that the scenario allows.
        progress: Whether a slow run draws a bar, or a function to call with each `Progress`.
        batch_size: The most realizations in one batch. It changes results only by rounding.

    Ctrl-C returns what has been gathered, with `stopped == "interrupted"` and a warning.
    """
    checks.instance("penalties", penalties, Penalties, "engine.Penalties(0.5, 0.14)")
    checks.choice("precision_of", precision_of, ("gp", "dd", "dfa", "pfa"))
    checks.choice("estimator", estimator, ("auto", "plain", "posterior"))
    check_detector(detector)
    levels = check_thresholds(thresholds, detector.scale)
    simulation = FirstPassage(detector, scenario, estimator, padded(levels))

    def columns(estimate: Estimate, count: int) -> dict[str, Any]:
        wanted = Estimate(*(part[: len(levels)] for part in estimate))
        return curve_columns(_allow_for_unseen(wanted, scenario, count), penalties)

    def relative_error(estimate: Estimate, count: int) -> float:
        found = columns(estimate, count)
        # A value too rare to have been seen has no relative error to wait for.
        seen = found[precision_of] > 0
        return float(
            np.max(found[f"{precision_of}_se"][seen] / found[precision_of][seen], initial=0)
        )

    estimate, run = driver.run(
        simulation,
        relative_error,
        realizations=realizations,
        precision=precision,
        seed=seed,
        progress=progress,
        batch_size=batch_size,
        label=detector.name,
    )
    return DelayCurve(
        detector=detector.name,
        estimator=simulation.estimator,
        thresholds=levels,
        **vars(run) | columns(estimate, run.realizations),
    )


def check_thresholds(thresholds: Any, scale: str) -> np.ndarray:
    """Return the thresholds as a vector, if they suit a detector on this scale."""
    lowest = 1 / LARGEST_THRESHOLD if scale == "linear" else -LARGEST_THRESHOLD
    return checks.number_list("thresholds", thresholds, lowest, LARGEST_THRESHOLD, MOST_THRESHOLDS)


def padded(levels: np.ndarray) -> np.ndarray:
    """Repeat the last threshold up to a count that shares its compiled code with other runs."""
    size = max(THRESHOLD_GROUP, 2 ** (len(levels) - 1).bit_length())
    # A threshold just above 0 must stay above it in float32, where a CUSUM often equals 0.
    levels = np.where(levels > 0, np.maximum(levels, np.finfo(np.float32).tiny), levels)
    return np.pad(levels, (0, size - len(levels)), mode="edge")


def _allow_for_unseen(estimate: Estimate, scenario: Scenario, count: int) -> Estimate:
    """Give an event that never happened, or always did, the error of one that is merely rare."""
    wait = min(1 / scenario.p, scenario.horizon)
    size, ceiling = np.array([wait, wait, 1, 1, 1]), np.array([np.inf, np.inf, 1, 1, 1])
    # Weights add up to 1 only within float32's rounding.
    mean = np.where(estimate.mean > ceiling - 3e-7, ceiling, np.maximum(estimate.mean, 0))
    unseen = (mean == 0) | (mean == ceiling)
    variance = (unseen * size * UNSEEN_EVENTS / count) ** 2
    return Estimate(mean, estimate.covariance + variance[:, :, None] * np.eye(len(FIELDS)))


def curve_columns(estimate: Estimate, penalties: Penalties) -> dict[str, Any]:
    """The arrays of a `DelayCurve`, from an estimate of FIELDS."""
    mean = dict(zip(FIELDS, estimate.mean.T, strict=True))
    unit = dict(zip(FIELDS, np.eye(len(FIELDS)), strict=True))
    reached = np.where(mean["reached"] > 0, mean["reached"], np.nan)
    conditional = mean["dd"] / reached
    # Each column's value, and its gradient in the fields, which carries their errors over to it.
    columns = {name: (mean[name], unit[name]) for name in ("dd", "dfa", "pfa", "censored")} | {
        "gp": (penalties.total(mean["dd"], mean["dfa"]), penalties.total(unit["dd"], unit["dfa"])),
        "conditional_delay": (
            conditional,
            (unit["dd"] - conditional[:, None] * unit["reached"]) / reached[:, None],
        ),
    }
    return {name: value for name, (value, _) in columns.items()} | {
        f"{name}_se": estimate.error(gradient) for name, (_, gradient) in columns.items()
    }
