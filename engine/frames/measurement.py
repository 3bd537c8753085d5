"""Running any radio at a list of points, and the times, costs and shares that come of it."""

import dataclasses
import math
import time
from typing import Any, ClassVar, Self

import numpy as np

from ...detectors.support import checks
from ..display.listing import Layout, best_by
from ..methods import ESTIMATORS
from ..models.strata import early_weight, usual_fade_weight
from ..montecarlo import driver
from ..montecarlo.moments import Estimate
from ..montecarlo.progress import Progress, Report, reporting
from ..montecarlo.runs import Run, joined, until_interrupted
from ..penalties import DEFAULT_PENALTIES, Penalties
from ..result import Result
from .access import Access
from .scenario import Switching
from .simulation import NARROW, ROWS, WIDE, Frames

_NATS_OF_RARE_ALARM = 12


@dataclasses.dataclass(frozen=True, kw_only=True)
class Costs(Result):
    """Times in samples, costs in bits and shares of the horizon, at each of a list of points."""

    axes: ClassVar = {}

    t_int: np.ndarray
    """Time spent transmitting while the primary user is on."""
    t_int_se: np.ndarray
    t_sow: np.ndarray
    """Time spent not transmitting while the primary user is off, guards and sensing included."""
    t_sow_se: np.ndarray
    gc: np.ndarray
    """The global cost."""
    gc_se: np.ndarray
    throughput: np.ndarray
    """The share of all samples that are sent while the primary user is off."""
    throughput_se: np.ndarray
    interfering: np.ndarray
    """The share of all samples that are sent while it is on."""
    interfering_se: np.ndarray

    def summary(self) -> dict[str, float]:
        """The cost and both shares at the first point, with their errors."""
        names = (name + end for name in ("gc", "throughput", "interfering") for end in ("", "_se"))
        return {name: float(getattr(self, name)[0]) for name in names}

    def take(self, index: np.ndarray) -> Self:
        """The same result at some of its points."""
        arrays = {name: x[index] for name, x in vars(self).items() if isinstance(x, np.ndarray)}
        return dataclasses.replace(self, **arrays)

    def _layout(self) -> Layout:
        points = ("t_se", "t_tr", "threshold", "resume_threshold")
        columns = (*points, "gc", "throughput", "interfering")
        return Layout(columns, run=self, best=best_by("gc", self.gc))


def cost_fields(estimate: Estimate, scenario: Switching, penalties: Penalties) -> dict[str, Any]:
    """The estimates of `Costs`. Without a field for it, the mean free time is known."""
    horizon, costs = scenario.horizon, _weights(penalties)
    fields = estimate.columns("t_int", "t_sow")
    if "t_used" in estimate.fields:
        used, used_se = estimate["t_used"], estimate.error("t_used")
    else:
        means: Any = scenario.known_means()
        used, used_se = horizon - means[0] - fields["t_sow"], fields["t_sow_se"]
    return fields | {
        "gc": estimate.total(costs),
        "gc_se": estimate.error(costs),
        "throughput": np.maximum(used, 0) / horizon,
        "throughput_se": used_se / horizon,
        "interfering": fields["t_int"] / horizon,
        "interfering_se": fields["t_int_se"] / horizon,
        "rate": scenario.rate,
    }


def simulate(
    access: Access,
    points: np.ndarray,
    *,
    realizations: int | float | None = None,
    precision: float | None = None,
    seed: int = 0,
    estimator: str = "auto",
    penalties: Penalties = DEFAULT_PENALTIES,
    progress: bool | Report = True,
    batch_size: int | None = None,
    of_least: bool = False,
    max_interfering: float | None = None,
) -> tuple[dict[str, Any], np.ndarray]:
    """The fields of `Costs` at rows of Tse, Ttr and two thresholds, and the errors of GC's excess.

    That excess is over the first point's. `precision` bounds every GC's relative error, or with
    `of_least` that of the least in each run. With `max_interfering` it bounds that of the
    interference, at the point of most throughput within that limit.
    """
    checks.instance("penalties", penalties, Penalties, "engine.Penalties(0.5, 0.14)")
    if checks.choice("estimator", estimator, ESTIMATORS) == "exact":
        raise checks.InputError(f"The {access.name} scheme has no exact cost. Use estimator=auto.")
    scenario, costs = access.scenario, _weights(penalties)
    means = scenario.known_means() if estimator == "auto" else None
    started, (timings, levels, slots) = time.perf_counter(), _pack(points, access.may_be_wide)
    firsts = range(0, len(timings), ROWS)

    def relative_error(estimate: Estimate, _: int) -> float:
        # Rows that are not in use hold nothing.
        is_used = estimate["t_int"] + estimate["t_sow"] > 0
        if max_interfering is not None:
            limit = max_interfering * scenario.horizon
            best = np.lexsort((estimate["t_sow"], estimate["t_int"].clip(limit), ~is_used))[0]
            return float(estimate.error("t_int")[best] / limit)
        cost = estimate.total(costs)
        cost = np.where(is_used & (cost > 0), cost, np.inf)
        errors = estimate.error(costs) / cost
        return float(errors[cost.argmin()] if of_least else errors.max())

    # Running ROWS timings at a time on the same seed keeps memory from growing with the grid.
    def run_group(first: int) -> tuple[Estimate, Run]:
        def report_share(now: Progress) -> None:
            done = (first // ROWS * now.planned + now.realizations) // len(firsts)
            report(Progress(done, now.planned, time.perf_counter() - started))

        rows = np.minimum(np.arange(first, first + ROWS), len(timings) - 1)
        return driver.run(
            Frames(access, penalties, timings[rows], levels[rows], rows[-1] - first + 1, means),
            relative_error,
            realizations=realizations,
            precision=precision,
            seed=seed,
            progress=report_share,
            batch_size=batch_size,
        )

    with reporting(progress, access.name) as report:
        found, interrupted = until_interrupted(firsts, run_group, lambda x: x[1], progress=None)
    estimates, runs = zip(*found, strict=True)
    blank = Estimate(
        estimates[0].fields, *(x * np.nan for x in (estimates[0].mean, estimates[0].covariance))
    )
    estimate = Estimate.concatenated([*estimates, *[blank] * (len(firsts) - len(runs))]).at(slots)
    run, unseen = joined(runs, interrupted, started), _unseen_times(scenario, points)
    if means is None:
        unseen["t_used"] = unseen["t_sow"]
    count = run.realizations / usual_fade_weight(scenario, scenario.snr_db)
    estimate = estimate.with_unseen(unseen, count)
    fields = vars(run) | cost_fields(estimate, scenario, penalties)
    if len(firsts) == 1:
        return fields, estimate.error("excess")
    return fields, np.hypot(fields["gc_se"], fields["gc_se"][0])


def _weights(penalties: Penalties) -> dict[str, float]:
    return {"t_int": penalties.interference, "t_sow": penalties.waste}


def _unseen_times(scenario: Switching, points: np.ndarray) -> dict[str, Any]:
    """What a miss or a false alarm that no realization had could add to each field."""
    snr, frame = 10 ** (scenario.receiver_snr_db / 10), points[:, :2].sum(1)
    weight = early_weight(scenario.p, scenario.horizon - 1)
    # Where the user seldom appears, no other error hides the time to undo a false alarm.
    undoing = _NATS_OF_RARE_ALARM / (math.log1p(snr) - snr / (1 + snr)) if weight < 1 else 0
    missed = scenario.horizon / 2 if scenario.may_fade_unseen else frame
    return {"t_int": weight * missed, "t_sow": np.minimum(frame + undoing, scenario.horizon)}


def _pack(
    points: np.ndarray, may_be_wide: bool = True
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Rows of one timing and several pairs of thresholds, and each point's place in them.

    The first point takes the first place.
    """
    timing = points[:, 0] * (points[:, 1].max() + 1) + points[:, 1]
    order = np.argsort(np.where(timing == timing[0], 0, timing), stable=True)
    is_first = np.diff(timing[order], prepend=0) != 0
    position = np.arange(len(points))
    rank = position - np.maximum.accumulate(position * is_first)
    columns = WIDE if may_be_wide and rank.max() >= 3 * NARROW else NARROW
    column = rank % columns
    row = np.cumsum(column == 0) - 1
    leaders = points[order][column == 0]
    levels = np.repeat(leaders[:, None, 2:], columns, 1)
    levels[row, column] = points[order, 2:]
    slots = np.empty(len(points), int)
    slots[order] = row * columns + column
    return leaders[:, :2].astype(np.int32), levels, slots
