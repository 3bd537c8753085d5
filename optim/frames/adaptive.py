"""The two thresholds of a schedule that follows its posterior."""

import dataclasses
from typing import Any

import numpy as np

from ...detectors.schedule import Schedule
from ...detectors.support import checks
from ...engine.frames.adaptive import ScheduleCosts, schedule_costs
from ...engine.frames.floor import CostFloor, cost_floor, has_floor
from ...engine.frames.scenario import Switching
from ...engine.montecarlo.driver import stopping_rule
from ...engine.montecarlo.progress import stage
from ...engine.montecarlo.streams import check_seed, derived_seed
from ...engine.penalties import DEFAULT_PENALTIES, Penalties
from ..designs.sequential import log_ratio_for
from .goal import Goal
from .levels import LevelSearch

DEFAULT_LIMITS = {"realizations": 10**6, "precision": 0.002}
_NEAR_FLOOR = 0.003


@dataclasses.dataclass(frozen=True)
class AdaptiveOptimum:
    """A tuned schedule, and its cost on samples that took no part in tuning it."""

    schedule: Schedule = dataclasses.field(repr=False)
    threshold: float
    resume_threshold: float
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
        ratio: ln L of one sample, as in `Schedule`. By default it is `log_ratio_for(scenario)`.
        max_t_tr: The most samples in one transmission.
        thresholds, resume_thresholds: In log odds. A number holds one fixed, a list gives its
            candidates, and None leaves it free.

    The other keywords are those of `joint_search`. The default precision is 0.002.
    """
    checks.instance("The scenario", scenario, Switching, "engine.Switching(snr_db=5)")
    goal = Goal.of(scenario, penalties, max_interfering)
    stopping_rule(realizations, precision)
    check_seed(seed)
    schedule = Schedule(
        log_ratio_for(scenario) if ratio is None else ratio,
        scenario.p,
        min(1 / scenario.mean_stay, 0.999),
        threshold=0,
        resume_threshold=0,
        guard=checks.whole_number("guard", guard, 0, scenario.horizon),
        max_t_tr=max_t_tr,
    )
    limits = {"realizations": realizations, "precision": precision}
    options = DEFAULT_LIMITS if realizations is None and precision is None else limits
    options = options | {"estimator": estimator, "progress": progress}
    trial = options | {"seed": derived_seed(search_seed, 0)}
    search = LevelSearch(schedule, scenario, goal, thresholds, resume_thresholds, trial)
    floor, levels = None, None
    if has_floor(scenario):
        floor = cost_floor(scenario, guard=guard, max_t_tr=max_t_tr, penalties=penalties)
    with stage(0, 0.8):
        if floor is not None and search.is_free and not goal.is_limited:
            levels = _levels_that_reach(floor, search)
        threshold, resume = levels or search.run()
    schedule = schedule.replace(threshold=threshold, resume_threshold=resume)
    with stage(0.8, 1):
        costs = schedule_costs(schedule, scenario, seed=seed, penalties=penalties, **options)
        around = search.sketch(threshold, resume) if surface and not costs.interrupted else None
    return AdaptiveOptimum(
        schedule, threshold, resume, **costs.summary(), floor=floor, costs=costs, surface=around
    )


def _levels_that_reach(floor: CostFloor, search: LevelSearch) -> tuple[float, float] | None:
    """Near the horizon or a limit on its length, the best radio may use more than two levels."""
    levels = round(floor.threshold, 3), round(floor.resume_threshold, 3)
    found = search.measure(*levels)
    error = np.hypot(found.gc_se[0], floor.gc_se)
    return levels if found.gc[0] - 2 * error <= floor.gc * (1 + _NEAR_FLOOR) else None
