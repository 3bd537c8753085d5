"""The operating characteristic: delay against the mean time to false alarm."""

import dataclasses
import time
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from ...detectors.contract import Detector, check_detector
from ...detectors.support import checks
from ...detectors.support.labels import labelled
from ...engine.display.listing import Layout
from ...engine.models.scenarios import Scenario, check_scenario
from ...engine.models.source import source_of
from ...engine.montecarlo.driver import stopping_rule
from ...engine.montecarlo.progress import Report, parts, stage
from ...engine.montecarlo.runs import Run, joined, until_interrupted
from ...engine.montecarlo.streams import check_seed, derived_seed
from ...engine.result import Result
from ...engine.run_lengths.delays import LONGEST_DELAY, MOST_QUANTILES, DelayRuns
from ...engine.run_lengths.mean_time import has_exact_times, mean_time_to_false_alarm
from ...engine.run_lengths.memory import memory_of
from ...engine.run_lengths.simulated import RunLengths
from ...engine.sequential.noise_cases import noise_cases
from . import figures, spacing
from .run_length_search import LONGEST_TARGET, check_reach, rough_curve
from .target import threshold_for

if TYPE_CHECKING:
    from matplotlib.axes import Axes


DEFAULT_TARGETS = tuple(10.0**power for power in range(2, 10))
_MOST_TARGETS = 64
_MTFA_PRECISION = 0.02
_SEARCH_SEED = derived_seed(0, 5)
_MEANS = ("zero_state", "steady_state", "worst_case")


@dataclasses.dataclass(frozen=True)
class OperatingCurves(Result):
    """Arrays of shape (detectors, targets). Times are in samples, and delays count from 1."""

    axes: ClassVar = {"detector": "detectors", "target_mtfa": "targets"}

    detectors: np.ndarray
    targets: np.ndarray
    threshold: np.ndarray
    mtfa: np.ndarray
    """The mean time to false alarm that was measured at the threshold, near its target."""
    mtfa_se: np.ndarray
    zero_state: np.ndarray
    """The mean delay if the user is on from the first sample."""
    zero_state_se: np.ndarray
    steady_state: np.ndarray
    """The mean delay of a late change, given no earlier alarm."""
    steady_state_se: np.ndarray
    worst_case: np.ndarray
    """Pollak's delay: the longest such mean over the change times."""
    worst_case_se: np.ndarray
    quantiles: dict[str, np.ndarray]
    """Columns such as `delay_90`, which 90% of the steady-state delays do not exceed."""
    deadline: int | None
    pd: np.ndarray | None
    """The chance of an alarm within `deadline` samples of a late change, if there is one."""
    pd_se: np.ndarray | None

    @property
    def in_samples(self) -> tuple[str, ...]:  # pyright: ignore[reportIncompatibleVariableOverride]
        return "mtfa", *_MEANS, *(name for name in self.quantiles if not name.endswith("_se"))

    def plot(
        self,
        ax: "Axes | None" = None,
        *,
        kind: str = "worst_case",
        label: str | None = None,
        **line: Any,
    ) -> "Axes":
        """Draw the worst-case delay of each detector against the mean time to false alarm.

        `kind` is another column, such as "steady_state", "delay_90", "pd" or "threshold".
        """
        return figures.operating(self.to_table(), kind, self.deadline).plot(
            ax, label, line, self.rate
        )

    def _fields(self) -> dict[str, Any]:
        fields = super()._fields()
        return fields | fields.pop("quantiles") | {"quantiles": None}

    def _layout(self) -> Layout:
        return Layout(("detector", "threshold", "mtfa", *_MEANS, "pd"), run=self)


@stage()
def operating_curves(
    detectors: Detector | Sequence[Detector] | Mapping[str, Detector],
    scenario: Scenario,
    mtfa: Any = DEFAULT_TARGETS,
    *,
    quantiles: Any = (0.5, 0.9, 0.99),
    deadline: int | None = None,
    realizations: int | float | None = None,
    precision: float | None = None,
    seed: int = 0,
    progress: bool | Report = True,
) -> OperatingCurves:
    """Each detector's delays at the thresholds that give these mean times to false alarm.

    `deadline` adds the chance of an alarm within that many samples. A scenario with a `duration`
    has that as its deadline, and counts no delay beyond it. The scenario's p and horizon play no
    part. `precision` is by default 0.005 for delays and 0.02 for the mean times. A mean delay is
    NaN if some run has not alarmed 131,072 samples after its change, as in a deep fade.
    """
    started, named = time.perf_counter(), labelled(detectors, check_detector)
    check_scenario(scenario)
    targets = np.unique(checks.number_list("mtfa", mtfa, 2, LONGEST_TARGET, _MOST_TARGETS))
    shares = np.unique(checks.number_list("quantiles", quantiles, 0.001, 0.999, MOST_QUANTILES))
    deadline = _checked_deadline(deadline, source_of(scenario).duration)
    stopping_rule(realizations, precision)
    check_seed(seed)
    limits: dict[str, Any] = {"realizations": realizations, "precision": precision}
    names = [f"delay_{100 * share:g}".replace(".", "_") for share in shares]

    def evaluate(detector: Detector) -> tuple[dict[str, np.ndarray], Run]:
        memory = memory_of(case := noise_cases(detector, scenario)[0])
        with stage(0, 0.3):
            levels = _thresholds(detector, scenario, targets, progress)
        with stage(0.3, 0.7):
            usual: Any = limits if any(limits.values()) else {"precision": _MTFA_PRECISION}
            usual = {} if has_exact_times(case) else usual
            times = mean_time_to_false_alarm(
                detector, levels, scenario=scenario, seed=seed, progress=progress, **usual
            ).finished()
        runs, found = (
            DelayRuns(detector, scenario, memory, shares, deadline, limits, seed, progress),
            [],
        )
        with stage(0.7, 1):
            for place in parts(range(len(levels)), progress):
                found.append(runs.at(levels[place], times.mtfa[place]))
                found[-1].run.finished()
        pairs = {name: [getattr(each, name) for each in found] for name in (*_MEANS, "pd")}
        pairs |= {name: [each.quantiles[n] for each in found] for n, name in enumerate(names)}
        columns = {"threshold": levels, "mtfa": times.mtfa, "mtfa_se": times.mtfa_se}
        for name, values in pairs.items():
            columns[name], columns[f"{name}_se"] = np.array(values, float).T
        simulated = [times] if times.realizations else []
        return columns, joined([*(each.run for each in found), *simulated])

    curves, interrupted = until_interrupted(named.values(), evaluate, lambda x: x[1], progress)
    columns: dict[str, Any] = {
        name: np.array([x[name] for x, _ in curves]) for name in curves[0][0]
    }
    if deadline is None:
        columns |= {"pd": None, "pd_se": None}
    return OperatingCurves(
        **vars(joined([run for _, run in curves], interrupted, started)),
        detectors=np.array(list(named)[: len(curves)]),
        targets=targets,
        quantiles={key: columns.pop(key) for name in names for key in (name, f"{name}_se")},
        deadline=deadline,
        rate=source_of(scenario).rate,
        **columns,
    )


def _checked_deadline(deadline: Any, duration: int | None) -> int | None:
    """An alarm after the user has left detects nothing."""
    if duration is not None:
        checks.whole_number("duration", duration, 1, LONGEST_DELAY)
    if deadline is None:
        return duration
    return checks.whole_number("deadline", deadline, 1, duration or LONGEST_DELAY)


def _thresholds(
    detector: Detector, scenario: Scenario, targets: np.ndarray, progress: bool | Report
) -> np.ndarray:
    """No seed has a part in them, so runs with several seeds can be pooled."""
    cases = noise_cases(detector, scenario)
    if has_exact_times(cases[0]):
        return np.array([threshold_for(detector, scenario, mtfa=x).threshold for x in targets])
    runs = RunLengths(cases, "auto", _SEARCH_SEED, progress, precision=2 * _MTFA_PRECISION)
    check_reach(targets[-1], runs)
    grid, logs = rough_curve(runs, detector.scale, targets)
    # Where the mean jumps, as for a count, only the step above meets the target.
    above = logs.searchsorted(np.log(targets)).clip(1)
    jumps = spacing.gaps(grid)[above - 1] <= 1
    rough = np.where(jumps, grid[above], np.interp(np.log(targets), logs, grid))
    # One step along the rough curve makes up for what a closer measurement finds.
    measured, _ = runs.worst(rough)
    measured.run.finished()
    return np.where(jumps, rough, np.interp(np.log(targets**2 / measured.mean), logs, grid))
