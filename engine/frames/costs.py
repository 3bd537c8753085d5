"""Interference, waste and global cost against the frame timing and the thresholds."""

import dataclasses
import math
import time
from typing import Any, ClassVar

import numpy as np

from ...detectors.contract import Detector
from ...detectors.support import checks
from ..methods import ESTIMATORS
from ..models.strata import early_weight, usual_fade_weight
from ..montecarlo import driver
from ..montecarlo.moments import Estimate
from ..montecarlo.progress import Progress, Report, parts, reporting
from ..montecarlo.runs import Run, joined, until_interrupted
from ..penalties import DEFAULT_PENALTIES, Penalties
from ..result import Result
from ..sequential.curve import check_thresholds
from ..sequential.exact import exact_precision, exact_run
from . import exact
from .radio import Scheme
from .scenario import Switching
from .simulation import FIELDS, NARROW, ROWS, WIDE, Frames

MOST_POINTS = 2_000_000
COORDINATES = ("t_se", "t_tr", "threshold", "resume_threshold")
_NATS_OF_RARE_ALARM = 12


@dataclasses.dataclass(frozen=True)
class FramePoints(Result):
    """Times in samples and costs in bits, at each of a list of points."""

    axes: ClassVar = {}
    in_samples: ClassVar = ("t_se", "t_tr", "t_int", "t_sow")

    detector: str
    t_se: np.ndarray
    t_tr: np.ndarray
    threshold: np.ndarray
    resume_threshold: np.ndarray
    t_int: np.ndarray
    """Time spent transmitting while the primary user is on."""
    t_int_se: np.ndarray
    t_sow: np.ndarray
    """Time spent not transmitting while the primary user is off, guards and sensing included."""
    t_sow_se: np.ndarray
    gc: np.ndarray
    """The global cost."""
    gc_se: np.ndarray

    def take(self, index: np.ndarray) -> "FramePoints":
        """The same result at some of its points."""
        arrays = {name: x[index] for name, x in vars(self).items() if isinstance(x, np.ndarray)}
        return dataclasses.replace(self, **arrays)


@dataclasses.dataclass(frozen=True)
class FrameCosts(FramePoints):
    """The same on a grid: `t_se`, `t_tr` and `threshold` are its axes."""

    axes: ClassVar = {name: name for name in COORDINATES[:3]}


def frame_costs(
    detector: Detector,
    scenario: Switching,
    t_se: Any,
    t_tr: Any,
    thresholds: Any,
    *,
    resume_thresholds: Any = None,
    resume: Detector | None = None,
    sample_by_sample: bool = False,
    guard: int = 1,
    **options: Any,
) -> FrameCosts:
    """Estimate Tint, Tsow and GC on the grid of sensing times, transmission times and thresholds.

    Args:
        resume_thresholds: The threshold that ends sensing-only mode: one for all, or one for each
            of `thresholds`. By default it is the one that the detector's mirror pairs with each.
        resume: The detector of sensing-only mode. By default it is the mirror, or else a reversed
            CUSUM at the scenario's SNR.
        sample_by_sample: Whether sensing-only mode decides after every sample, not every frame.
        guard: The samples lost at each of a frame's two turns between sending and sensing.
        options: `realizations`, `precision`, `seed`, `penalties`, `progress` and `batch_size`, as
            in `delay_curve`, and `estimator`: "auto", "plain" or "exact".
    """
    scheme = Scheme.of(detector, scenario, guard, sample_by_sample, resume)
    sensing, sending = durations("t_se", t_se, scenario), durations("t_tr", t_tr, scenario)
    levels = check_thresholds(thresholds, detector.scale)
    if resume_thresholds is not None:
        resumes = check_thresholds(resume_thresholds, scheme.switch.resume.scale)
    elif resume is None and detector.mirror() is not None:
        resumes = detector.mirror_threshold(levels)
    else:
        raise checks.InputError(
            f"Sensing-only mode uses {scheme.switch.resume.name}, which is not the mirror of "
            f"{detector.name}, so it needs its own threshold. Set resume_thresholds."
        )
    if len(resumes) not in (1, len(levels)):
        raise checks.InputError(
            f"resume_thresholds must hold one number, or one for each of the {len(levels)} "
            f"thresholds, but it holds {len(resumes)}."
        )
    shape = len(sensing), len(sending), len(levels)
    check_point_count(math.prod(shape))
    axes = sensing[:, None, None], sending[:, None], levels, resumes
    found, _ = measure(scheme, np.stack(np.broadcast_arrays(*axes), -1).reshape(-1, 4), **options)
    fields: dict[str, Any] = {
        name: x.reshape(shape) if isinstance(x, np.ndarray) else x
        for name, x in vars(found).items()
    }
    fields.update(t_se=sensing, t_tr=sending, threshold=levels)
    return FrameCosts(**fields)


def durations(name: str, values: Any, scenario: Switching) -> np.ndarray:
    """Check one or several lengths of a part of the frame."""
    lengths = checks.number_list(name, values, -math.inf, math.inf, scenario.horizon)
    return np.array([checks.whole_number(name, n, 1, scenario.horizon) for n in lengths])


def check_point_count(count: int) -> None:
    if count > MOST_POINTS:
        raise checks.InputError(
            f"The grid has {count:,} points, and the limit is {MOST_POINTS:,}. Make it coarser."
        )


def check_frames(scheme: Scheme, points: np.ndarray) -> None:
    t_se, t_tr = points[points[:, :2].sum(1).argmax(), :2].astype(int)
    if (frame := t_se + t_tr + 2 * scheme.guard) > scheme.scenario.horizon:
        raise checks.InputError(
            f"A frame with t_se = {t_se}, t_tr = {t_tr} and two guards of {scheme.guard} takes "
            f"{frame} samples, more than the horizon of {scheme.scenario.horizon}. Shorten the "
            "frame or raise scenario.horizon."
        )


def measure(
    scheme: Scheme,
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
) -> tuple[FramePoints, np.ndarray]:
    """Evaluate rows of COORDINATES. Also return the error of each GC less the first point's.

    `precision` bounds every GC's relative error, or with `of_least` that of the least in each run.
    """
    checks.instance("penalties", penalties, Penalties, "engine.Penalties(0.5, 0.14)")
    check_frames(scheme, points)
    if checks.choice("estimator", estimator, ESTIMATORS) == "exact":
        estimate, run = _solve(scheme, points, precision, progress)
    else:
        means = scheme.scenario.known_means() if estimator == "auto" else None
        limits = {
            "realizations": realizations,
            "precision": precision,
            "batch_size": batch_size,
            "seed": seed,
        }
        with reporting(progress, scheme.switch.vacate.name) as report:
            estimate, run = _simulate(scheme, points, penalties, means, report, of_least, limits)
    columns = dict(zip(COORDINATES, (*points[:, :2].T.astype(int), *points[:, 2:].T), strict=True))
    costs = _costs(penalties)
    columns |= estimate.columns("t_int", "t_sow")
    columns |= {"gc": estimate.total(costs), "gc_se": estimate.error(costs)}
    name, rate = scheme.switch.vacate.name, scheme.scenario.rate
    found = FramePoints(**vars(run), detector=name, rate=rate, **columns)
    if estimator != "exact" and len(_pack(points)[0]) <= ROWS:
        return found, estimate.error("excess")
    return found, np.hypot(found.gc_se, found.gc_se[0])


def _costs(penalties: Penalties) -> dict[str, float]:
    return {"t_int": penalties.interference, "t_sow": penalties.waste}


def _solve(
    scheme: Scheme, points: np.ndarray, precision: float | None, progress: bool | Report
) -> tuple[Estimate, Run]:
    started = time.perf_counter()
    solutions = [
        exact.durations(scheme, point, exact_precision(precision))
        for point in parts(points, progress)
    ]
    mean, errors = (
        np.array([[*x, 0] for x in part])
        for part in ([x.values for x in solutions], [x.errors for x in solutions])
    )
    return Estimate.exact(FIELDS, mean, errors), exact_run(started, solutions)


def _simulate(
    scheme: Scheme,
    points: np.ndarray,
    penalties: Penalties,
    means: np.ndarray | None,
    report: Report,
    of_least: bool,
    limits: dict[str, Any],
) -> tuple[Estimate, Run]:
    """Run ROWS timings at a time on the same seed, so memory does not grow with the grid."""
    started, (timings, levels, slots) = time.perf_counter(), _pack(points)
    firsts, costs = range(0, len(timings), ROWS), _costs(penalties)

    def relative_error(estimate: Estimate, _: int) -> float:
        cost = estimate.total(costs)
        # Rows that are not in use cost nothing.
        cost = np.where(cost > 0, cost, np.inf)
        errors = estimate.error(costs) / cost
        return float(errors[cost.argmin()] if of_least else errors.max())

    def run_group(first: int) -> tuple[Estimate, Run]:
        def report_share(now: Progress) -> None:
            done = (first // ROWS * now.planned + now.realizations) // len(firsts)
            report(Progress(done, now.planned, time.perf_counter() - started))

        rows = np.minimum(np.arange(first, first + ROWS), len(timings) - 1)
        frames = Frames(scheme, penalties, timings[rows], levels[rows], rows[-1] - first + 1, means)
        return driver.run(frames, relative_error, progress=report_share, **limits)

    found, interrupted = until_interrupted(firsts, run_group, lambda x: x[1], progress=None)
    estimates, runs = zip(*found, strict=True)
    blank = Estimate(FIELDS, estimates[0].mean * np.nan, estimates[0].covariance * np.nan)
    estimate = Estimate.concatenated([*estimates, *[blank] * (len(firsts) - len(runs))]).at(slots)
    run, scenario = joined(runs, interrupted, started), scheme.scenario
    count = run.realizations / usual_fade_weight(scenario, scenario.snr_db)
    return estimate.with_unseen(_unseen_times(scenario, points), count), run


def _unseen_times(scenario: Switching, points: np.ndarray) -> dict[str, Any]:
    """What a miss or a false alarm that no realization had could add to each field."""
    snr, frame = 10 ** (scenario.receiver_snr_db / 10), points[:, :2].sum(1)
    weight = early_weight(scenario.p, scenario.horizon - 1)
    # Where the user seldom appears, no other error hides the time to undo a false alarm.
    undoing = _NATS_OF_RARE_ALARM / (math.log1p(snr) - snr / (1 + snr)) if weight < 1 else 0
    missed = scenario.horizon / 2 if scenario.may_fade_unseen else frame
    return {"t_int": weight * missed, "t_sow": np.minimum(frame + undoing, scenario.horizon)}


def _pack(points: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Rows of one timing and several pairs of thresholds, and each point's place in them.

    The first point takes the first place.
    """
    timing = points[:, 0] * (points[:, 1].max() + 1) + points[:, 1]
    order = np.argsort(np.where(timing == timing[0], 0, timing), stable=True)
    is_first = np.diff(timing[order], prepend=0) != 0
    position = np.arange(len(points))
    rank = position - np.maximum.accumulate(position * is_first)
    columns = NARROW if rank.max() < 3 * NARROW else WIDE
    column = rank % columns
    row = np.cumsum(column == 0) - 1
    leaders = points[order][column == 0]
    levels = np.repeat(leaders[:, None, 2:], columns, 1)
    levels[row, column] = points[order, 2:]
    slots = np.empty(len(points), int)
    slots[order] = row * columns + column
    return leaders[:, :2].astype(np.int32), levels, slots
