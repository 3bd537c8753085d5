"""Interference, waste and global cost against the frame timing and the thresholds."""

import dataclasses
import inspect
import math
import time
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from ...detectors.contract import Detector
from ...detectors.support import checks
from ..display.listing import Layout
from ..montecarlo.moments import Estimate
from ..montecarlo.progress import Report, parts
from ..penalties import DEFAULT_PENALTIES, Penalties
from ..sequential.curve import check_thresholds
from ..sequential.exact import exact_precision, exact_run
from . import exact, figures
from .measurement import Costs, cost_fields, simulate
from .radio import Scheme
from .scenario import Switching

if TYPE_CHECKING:
    from matplotlib.axes import Axes


MOST_POINTS = 2_000_000
COORDINATES = ("t_se", "t_tr", "threshold", "resume_threshold")


@dataclasses.dataclass(frozen=True)
class _Timings:
    detector: str
    t_se: np.ndarray
    t_tr: np.ndarray
    threshold: np.ndarray
    resume_threshold: np.ndarray


@dataclasses.dataclass(frozen=True)
class FramePoints(Costs, _Timings):
    """At each of a list of frame timings and pairs of thresholds."""

    in_samples: ClassVar = ("t_se", "t_tr", "t_int", "t_sow")

    def plot(
        self,
        ax: "Axes | None" = None,
        *,
        kind: str | None = None,
        label: str | None = None,
        **line: Any,
    ) -> "Axes":
        """Draw the least GC at each timing, or at each threshold if there is one timing.

        `kind` is "surface"; "t_se", "t_tr", "threshold" or "resume_threshold" for the least GC at
        each value of that; or "throughput" for the most at each share of interference.
        """
        return figures.frames(self.to_table(), kind, self.detector).plot(ax, label, line, self.rate)

    def _layout(self) -> Layout:
        return super()._layout()._replace(subject=self.detector)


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
    """Estimate Tint, Tsow, GC and throughput on a grid of Tse, Ttr and thresholds.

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
    scheme: Scheme, points: np.ndarray, *, estimator: str = "auto", **options: Any
) -> tuple[FramePoints, np.ndarray]:
    """Evaluate rows of COORDINATES. Also return the error of each GC less the first point's."""
    check_frames(scheme, points)
    if estimator == "exact":
        fields = _solve(scheme, points, **options)
        excess_se = np.hypot(fields["gc_se"], fields["gc_se"][0])
    else:
        fields, excess_se = simulate(scheme, points, estimator=estimator, **options)
    columns = dict(zip(COORDINATES, (*points[:, :2].T.astype(int), *points[:, 2:].T), strict=True))
    return FramePoints(detector=scheme.name, **columns, **fields), excess_se


def _solve(
    scheme: Scheme,
    points: np.ndarray,
    precision: float | None = None,
    penalties: Penalties = DEFAULT_PENALTIES,
    progress: bool | Report = True,
    **unused: Any,
) -> dict[str, Any]:
    # A misspelt option is an error here too.
    inspect.signature(simulate).bind(scheme, points, **unused)
    checks.instance("penalties", penalties, Penalties, "engine.Penalties(0.5, 0.14)")
    started = time.perf_counter()
    solutions = [
        exact.durations(scheme, point, exact_precision(precision))
        for point in parts(points, progress)
    ]
    mean, errors = np.array([x.values for x in solutions]), np.array([x.errors for x in solutions])
    estimate = Estimate.exact(("t_int", "t_sow"), mean, errors)
    return vars(exact_run(started, solutions)) | cost_fields(estimate, scheme.scenario, penalties)
