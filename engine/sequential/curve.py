"""Delay, false-alarm duration and global penalty against the threshold."""

import dataclasses
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from ...detectors.contract import Detector, check_detector
from ...detectors.support import checks
from ..display.listing import Layout, best_by
from ..display.names import measure_headings
from ..measures import Cost, measure_of
from ..methods import ESTIMATORS
from ..models.scenarios import Scenario
from ..models.source import source_of
from ..montecarlo import driver
from ..montecarlo.moments import Estimate, unseen_error
from ..montecarlo.progress import Report
from ..penalties import DEFAULT_PENALTIES, Penalties
from ..result import Result
from . import figures, rare_alarms as rare
from .first_passage import FirstPassage

if TYPE_CHECKING:
    from matplotlib.axes import Axes


LARGEST_THRESHOLD = 1e30
MOST_THRESHOLDS = 4096
THRESHOLD_GROUP = 64
"""Thresholds are padded to this count, or a power of two above it, to share compiled code."""
_ROUNDING = 1e-6


@dataclasses.dataclass(frozen=True)
class DelayCurve(Result):
    """One value per threshold, in the order given. Times are in samples."""

    axes: ClassVar = {"threshold": "thresholds"}
    in_samples: ClassVar = ("dd", "dfa", "conditional_delay")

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
    """Global penalty in bits, or else the mean of the user's `measure`."""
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
    pd: np.ndarray
    """Among the runs that reach the change, the share that alarm while the user is on."""
    pd_se: np.ndarray
    measure: str | None = dataclasses.field(default=None, kw_only=True)

    def plot(
        self, ax: "Axes | None" = None, *, kind: str = "gp", label: str | None = None, **line: Any
    ) -> "Axes":
        """Draw the penalty against the threshold.

        `kind` is another estimate, such as "dd" or "pfa", or else "dd_against_dfa".
        """
        panel = figures.curve(self.to_table(), kind, self.detector, self.measure)
        return panel.plot(ax, label, line, self.rate)

    def _layout(self) -> Layout:
        headings = measure_headings(self.measure)
        best = best_by("gp", self.gp, headings)
        columns = ("threshold", "gp", "dd", "dfa", "pfa")
        return Layout(columns, self.detector, self, best=best, headings=headings)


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
    penalties: Cost = DEFAULT_PENALTIES,
    progress: bool | Report = True,
    batch_size: int | None = None,
    rare_alarms: bool = True,
) -> DelayCurve:
    """Estimate DD, DFA and GP at every threshold from one set of paths.

    Args:
        thresholds: Up to 4096 values in any order, on the detector's own scale.
        realizations: Stop at this count, rounded up to a multiple of 100 and to at least 1000.
        precision: Stop once `gp_se / gp` is at most this at every threshold. With both limits the
            first to be met stops the run; with neither, they are 0.003 and 10^7.
        precision_of: The column that `precision` applies to: "gp", "dd", "dfa" or "pfa".
        seed: Detectors that share a seed and a scenario see the same samples.
        estimator: "posterior", "plain", or "auto" for the first that the scenario allows. "exact"
            gives `exact_curve`.
        penalties: The weights of GP, or a function of `(stop, change)` whose mean replaces it.
        progress: Whether a slow run draws a bar, or a function to call with each `Progress`.
        batch_size: The most realizations in one batch. It changes results only by rounding.
        rare_alarms: Whether a second run resolves the false-alarm rates that are too low for the
            first. Without it, they have the error of an event that was never seen.

    Ctrl-C returns what has been gathered, with `stopped == "interrupted"` and a warning.
    """
    measure = measure_of(penalties)
    checks.choice("precision_of", precision_of, ("gp", "dd", "dfa", "pfa"))
    checks.choice("estimator", estimator, (*ESTIMATORS, "posterior"))
    if estimator == "exact":
        # Exact curves are built on this module's result.
        from .exact import exact_curve

        column = None if precision_of == "gp" else precision_of
        exact = {"precision": precision, "precision_of": column, "penalties": penalties}
        return exact_curve(detector, scenario, thresholds, progress=progress is True, **exact)
    check_detector(detector)
    levels = check_thresholds(thresholds, detector.scale)
    simulation = FirstPassage(detector, scenario, estimator, padded(levels), measure)
    allow_for_unseen = unseen_allowance(simulation)
    can_resolve = rare_alarms and estimator != "plain" and rare.has_proposal(detector, scenario)
    of_alarms = precision_of in ("dfa", "pfa")
    weight = scenario.usual_weight

    def covering(estimate: Estimate, count: int) -> Estimate:
        return allow_for_unseen(estimate.at(slice(len(levels))), count)

    def relative_error(estimate: Estimate, count: int) -> float:
        found = curve_columns(covering(estimate, count), penalties)
        is_left = can_resolve and of_alarms and rare.is_rare(found["pfa"], count / weight)
        return worst_error(found, precision_of, is_left)

    options = {"realizations": realizations, "progress": progress, "batch_size": batch_size}
    estimate, run = driver.run(
        simulation, relative_error, precision=precision, seed=seed, label=detector.name, **options
    )
    estimate = covering(estimate, run.realizations)
    if can_resolve and not run.interrupted:
        asked = driver.stopping_rule(realizations, precision)[1] if of_alarms else None
        if asked:
            options["realizations"] = realizations or driver.DEFAULT_MOST_REALIZATIONS
        estimate, run = rare.resolved(estimate, run, simulation, asked, **options)
    columns = curve_columns(estimate, penalties)
    return DelayCurve(
        detector=detector.name,
        estimator=simulation.estimator,
        thresholds=levels,
        rate=source_of(scenario).rate,
        measure=measure and measure.name,
        **vars(run) | columns,
    )


def check_thresholds(thresholds: Any, scale: str) -> np.ndarray:
    """Return the thresholds as a vector, if they suit a detector on this scale."""
    lowest = 1 / LARGEST_THRESHOLD if scale == "linear" else -LARGEST_THRESHOLD
    return checks.number_list("thresholds", thresholds, lowest, LARGEST_THRESHOLD, MOST_THRESHOLDS)


def padded(levels: np.ndarray, least: int = THRESHOLD_GROUP) -> np.ndarray:
    """Repeat the last threshold up to a count that shares its compiled code with other runs."""
    size = max(least, 2 ** (len(levels) - 1).bit_length())
    # A threshold just above 0 must stay above it in float32, where a CUSUM often equals 0.
    levels = np.where(levels > 0, np.maximum(levels, np.finfo(np.float32).tiny), levels)
    return np.pad(levels, (0, size - len(levels)), mode="edge")


def worst_error(columns: dict[str, Any], name: str, is_left_out: Any = False) -> float:
    # A value too rare to have been seen has no relative error to wait for.
    # A measure that passes through 0 on the way to a negative least has none either.
    sizes = np.maximum(np.abs(columns[name]), -columns[name].min())
    counts = (sizes > 0) & ~np.asarray(is_left_out)
    return float(np.max(columns[f"{name}_se"][counts] / sizes[counts], initial=0))


def unseen_allowance(simulation: FirstPassage) -> Callable[[Estimate, int], Estimate]:
    """A function that widens the errors of an estimate from this many realizations."""
    scenario, measure = simulation.scenario, simulation.measure
    rarity = rare.Rarity.of(simulation.detector, scenario, simulation.estimator)
    spreads = measure and measure.spreads(scenario.p, scenario.horizon)

    def allow(estimate: Estimate, realizations: int) -> Estimate:
        count = realizations / scenario.usual_weight
        found = _allow_for_unseen(estimate, rarity, count)
        return found if spreads is None else _allow_in_measure(found, *spreads, count)

    return allow


def _allow_in_measure(
    estimate: Estimate, false_alarm: float, any_stop: float, count: float
) -> Estimate:
    """A measure is counted, so the posterior does not reveal its rare false alarms."""
    if not np.isfinite(estimate["measure"]).all():
        raise checks.InputError(
            "The measure gave NaN, infinity or over 1e30 for some stop and change. Check it for "
            "0/0 and for the log of 0."
        )
    never_varied = estimate.error("measure") <= _ROUNDING * np.abs(estimate["measure"])
    size = np.where(never_varied, any_stop, false_alarm * rare.is_rare(estimate["pfa"], count))
    return estimate.with_unseen({"measure": size}, count)


def _allow_for_unseen(estimate: Estimate, rarity: rare.Rarity, count: float) -> Estimate:
    """Give an event that seldom happened, or nearly always did, the error of those never drawn."""
    scenario = rarity.scenario
    wait, weight = min(1 / scenario.p, scenario.horizon), scenario.early_weight
    ceiling = np.where(np.isin(estimate.fields, ("dd", "dfa", "measure")), np.inf, 1)
    floor = np.where(np.isin(estimate.fields, "measure"), -np.inf, 0)
    # Weights add up to 1 only within float32's rounding.
    mean = np.where(estimate.mean > ceiling - 3e-7, ceiling, np.maximum(estimate.mean, floor))
    found, unseen = dataclasses.replace(estimate, mean=mean), unseen_error(count)
    reached, alarms = found["reached"], rarity.unseen(estimate, count)
    delay = np.divide(found["dd"], reached, out=np.full(len(mean), float(wait)), where=reached > 0)
    changes = weight * unseen * rare.is_rare(reached / weight, count)
    errors = {"dd": delay * changes, "dfa": wait * alarms, "pfa": alarms, "reached": changes}
    if (source := source_of(scenario)).may_fade_unseen:
        longest = min(scenario.horizon, source.duration or scenario.horizon)
        misses = weight * unseen * rare.is_rare(found["censored"], count)
        errors["dd"] = np.maximum(errors["dd"], longest * misses)
    for name in {"censored", "too_late"} & {*found.fields}:
        errors[name] = unseen * rare.is_rare(np.minimum(found[name], 1 - found[name]), count)
    for name in ("pfa", "reached"):
        errors[name] = np.where(found[name] == 1, unseen, errors[name])
    return found.widened(errors)


def cost_weights(penalties: Cost) -> dict[str, float]:
    """GP, as a weighted sum of an estimator's fields."""
    if isinstance(penalties, Penalties):
        return {"dd": penalties.interference, "dfa": penalties.waste}
    return {"measure": 1}


def curve_columns(estimate: Estimate, penalties: Cost) -> dict[str, Any]:
    """The arrays of a `DelayCurve`, from an estimate of an estimator's fields."""
    costs = cost_weights(penalties)
    columns = estimate.columns("dd", "dfa", "pfa", "censored")
    columns |= {"gp": estimate.total(costs), "gp_se": estimate.error(costs)}
    reached = np.where(estimate["reached"] > 0, estimate["reached"], np.nan)
    undetected = {name: -1 for name in ("pfa", "censored", "too_late") if name in estimate.fields}
    for name, start, weights in (("conditional_delay", 0, {"dd": 1}), ("pd", 1, undetected)):
        ratio = (start + estimate.total(weights)) / reached
        # The ratio's gradient in the fields carries their errors over to it.
        error = estimate.error(weights | {"reached": -ratio}) / reached
        columns |= {name: ratio, f"{name}_se": error}
    return columns | {"pd": columns["pd"].clip(0, 1)}
