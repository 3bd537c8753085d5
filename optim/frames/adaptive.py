"""The two thresholds of a schedule that follows its posterior."""

import dataclasses
import functools
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np

from ...detectors.schedule import Schedule, check_limit
from ...detectors.support import checks
from ...engine.display.listing import Layout
from ...engine.display.tabular import Tabular
from ...engine.figures.panels import rows
from ...engine.frames import figures
from ...engine.frames.adaptive import ScheduleCosts, schedule_costs
from ...engine.frames.floor import CostFloor, cost_floor, has_floor
from ...engine.frames.scenario import Switching
from ...engine.montecarlo.progress import stage
from ...engine.montecarlo.streams import check_seed, derived_seed
from ...engine.penalties import DEFAULT_PENALTIES, Penalties
from ..designs.sequential import log_ratio_for
from .goal import Goal
from .levels import LevelSearch

if TYPE_CHECKING:
    from matplotlib.axes import Axes


_NEAR_FLOOR = 0.003
_SNR_STEP = 3


@dataclasses.dataclass(frozen=True)
class AdaptiveOptimum(Tabular):
    """A tuned schedule, and its cost on samples that took no part in tuning it."""

    schedule: Schedule = dataclasses.field(repr=False)
    threshold: float
    resume_threshold: float
    design_snr_db: float | None
    """That of the schedule's likelihood ratio, unless the ratio was given."""
    gc: float
    gc_se: float
    throughput: float
    throughput_se: float
    interfering: float
    interfering_se: float
    floor: CostFloor | None
    """The least cost of any radio, where that is known."""
    costs: ScheduleCosts = dataclasses.field(repr=False)
    surface: ScheduleCosts | None = dataclasses.field(repr=False)
    """The pairs of thresholds around the winner, if `surface` was set."""

    @property
    def interrupted(self) -> bool:
        return any(x is not None and x.interrupted for x in (self.costs, self.surface))

    def to_table(self) -> dict[str, np.ndarray]:
        return self.costs.to_table()

    def plot(
        self,
        ax: "Axes | None" = None,
        *,
        kind: str = "threshold",
        label: str | None = None,
        **line: Any,
    ) -> "Axes":
        """Draw the schedule as a star over the floor, and on its `surface` if it has one.

        `kind` is "threshold", "resume_threshold", or "throughput" for the most at each share of
        interference.
        """
        points, best = self.surface or self.costs, rows(self.to_table(), 0)
        panel = figures.schedule(
            points.to_table(), kind, "adaptive", best, self.floor and self.floor.gc
        )
        return panel.plot(ax, label, line, points.rate)

    def _layout(self) -> Layout:
        notes = [] if self.floor is None else [f"No radio's GC is under {self.floor.gc:.5g} bits."]
        return self.costs._layout()._replace(notes=notes)


def adaptive_search(
    scenario: Switching,
    *,
    ratio: Any = None,
    guard: int = 1,
    max_t_tr: int | None = None,
    max_interfering: float | None = None,
    thresholds: Any = None,
    resume_thresholds: Any = None,
    surface: bool = False,
    realizations: int | float | None = None,
    precision: float | None = None,
    seed: int = 0,
    search_seed: int = 0,
    estimator: str = "auto",
    penalties: Penalties = DEFAULT_PENALTIES,
    progress: bool = True,
) -> AdaptiveOptimum:
    """Tune a `Schedule`: a radio that decides from its posterior when to send and when to sense.

    Where the floor is known, its thresholds are taken if a simulation finds them that good.
    Otherwise they are searched by simulation.

    Args:
        ratio: ln L of one sample, as in `Schedule`. By default it is `log_ratio_for(scenario)`,
            whose SNR is tuned too if the gain or the noise power is random.
        max_t_tr: The most samples in one transmission.
        thresholds, resume_thresholds: In log odds. A number holds one fixed, a list gives its
            candidates, and None leaves it free.

    The other keywords are those of `joint_search`.
    """
    checks.instance("The scenario", scenario, Switching, "engine.Switching(snr_db=5)")
    goal = Goal.of(scenario, penalties, max_interfering)
    check_seed(seed)
    guard = checks.whole_number("guard", guard, 0, scenario.horizon)
    options = goal.limits(realizations, precision) | {"estimator": estimator, "progress": progress}
    trial = options | {"seed": derived_seed(search_seed, 0)}

    def search_with(ratio: Any) -> LevelSearch:
        leaving = min(1 / scenario.mean_stay, 0.999)
        untuned = Schedule(ratio, scenario.p, leaving, 0, 0, guard, max_t_tr)
        return LevelSearch(untuned, scenario, goal, thresholds, resume_thresholds, trial)

    design_snr_db, levels = None, None
    with stage(0, 0.8):
        if ratio is None:
            design_snr_db, search = _best_design(scenario, search_with)
        else:
            search = search_with(ratio)
        floor = _floor(search.schedule, scenario, penalties)
        if floor is not None and search.is_free and not goal.is_limited:
            levels = _levels_that_reach(floor, search)
        threshold, resume = levels or search.run()
    schedule = search.schedule.replace(threshold=threshold, resume_threshold=resume)
    with stage(0.8, 1):
        return _measured(schedule, search, surface, seed, floor, design_snr_db)


def measure_schedule(
    schedule: Schedule,
    scenario: Switching,
    *,
    surface: bool = False,
    realizations: int | float | None = None,
    precision: float | None = None,
    seed: int = 0,
    estimator: str = "auto",
    penalties: Penalties = DEFAULT_PENALTIES,
    progress: bool = True,
) -> AdaptiveOptimum:
    """Report on a schedule as it is, beside the floor of a scenario that may be new to it."""
    goal = Goal.of(scenario, penalties, None)
    options = goal.limits(realizations, precision) | {"estimator": estimator, "progress": progress}
    options |= {"seed": seed}
    search = LevelSearch(schedule, scenario, goal, None, None, options)
    return _measured(schedule, search, surface, seed, _floor(schedule, scenario, penalties), None)


def _floor(schedule: Schedule, scenario: Switching, penalties: Penalties) -> CostFloor | None:
    if not has_floor(scenario, guard := int(schedule.guard)):
        return None
    limit = check_limit(schedule.max_t_tr)
    return cost_floor(scenario, guard=guard, max_t_tr=limit, penalties=penalties)


def _measured(
    schedule: Schedule,
    search: LevelSearch,
    surface: bool,
    seed: int,
    floor: CostFloor | None,
    design_snr_db: float | None,
) -> AdaptiveOptimum:
    levels = schedule.threshold, schedule.resume_threshold
    costs = schedule_costs(schedule, search.scenario, **search.options | {"seed": seed})
    around = search.sketch(*levels) if surface and not costs.interrupted else None
    return AdaptiveOptimum(
        schedule,
        *levels,
        design_snr_db,
        **costs.summary(),
        floor=floor,
        costs=costs,
        surface=around,
    )


def _best_design(
    scenario: Switching, search_with: Callable[[Any], LevelSearch]
) -> tuple[float, LevelSearch]:
    """The SNR to design the ratio for, and the search with that ratio.

    A fade lasts, so a weak signal passes for a free channel time and again. A ratio for a steady
    signal under the mean SNR allows for that better than one that averages over the fading.
    """
    is_fading = scenario.depths or not scenario.has_steady_gain
    if not (is_fading or scenario.noise_uncertainty_db):
        return scenario.snr_db, search_with(log_ratio_for(scenario))
    steady = scenario.replace(fading="none", doppler=0, shadowing_db=0, channel=None)

    @functools.cache
    def design(step: int) -> tuple[float, LevelSearch]:
        snr_db = float(np.clip(scenario.snr_db + _SNR_STEP * step, *checks.SNR_LIMITS_DB))
        return snr_db, search_with(log_ratio_for(steady.replace(snr_db=snr_db)))

    best = first = -2 if is_fading else 0
    for direction in (-1, 1):
        while design(best + direction)[1].rough[1] < design(best)[1].rough[1]:
            best += direction
        if best != first:
            break
    return design(best)


def _levels_that_reach(floor: CostFloor, search: LevelSearch) -> tuple[float, float] | None:
    """Near the horizon or a limit on its length, the best radio may use more than two levels."""
    levels = round(floor.threshold, 3), round(floor.resume_threshold, 3)
    found = search.measure(*levels)
    error = np.hypot(found.gc_se[0], floor.gc_se)
    return levels if found.gc[0] - 2 * error <= floor.gc * (1 + _NEAR_FLOOR) else None
