"""The sensing time, transmission time and thresholds of least global cost."""

import dataclasses
from typing import TYPE_CHECKING, Any

import numpy as np

from ...detectors.contract import Detector
from ...detectors.support import checks
from ...engine.display.listing import Best, Layout
from ...engine.display.tabular import Tabular
from ...engine.figures.panels import rows
from ...engine.frames import exact, figures
from ...engine.frames.costs import FramePoints
from ...engine.frames.radio import Scheme
from ...engine.frames.scenario import Switching
from ...engine.methods import ESTIMATORS
from ...engine.montecarlo.streams import check_seed, derived_seed
from ...engine.penalties import DEFAULT_PENALTIES, Penalties
from ...engine.sequential.exact import EXACT_PRECISION
from .blind import best_blind, blind_points
from .goal import Goal
from .joint_methods import ROUGH, Search
from .lattice import Index
from .space import FrameSpace

if TYPE_CHECKING:
    from matplotlib.axes import Axes


METHODS = ("zoom", "exhaustive", "alternating")


@dataclasses.dataclass(frozen=True)
class JointOptimum(Tabular):
    """The winner of a search, and its cost on samples that took no part in choosing it."""

    t_se: int
    t_tr: int
    threshold: float
    resume_threshold: float
    gc: float
    gc_se: float
    throughput: float
    throughput_se: float
    interfering: float
    interfering_se: float
    exact_gc: float | None
    """From the Markov chain, for CUSUM."""
    sensing_pays: bool
    """Whether the winner beats every radio that transmits once and is then silent."""
    blind_t_tr: int
    """How long the best such radio transmits. If the times are free, it may be the winner."""
    blind_gc: float
    shares_threshold: bool
    """Whether the threshold to resume followed from the one to vacate."""
    scheme: Scheme = dataclasses.field(repr=False)
    goal: Goal = dataclasses.field(repr=False)
    ties: FramePoints = dataclasses.field(repr=False)
    """The winner, then each nearby timing whose GC those samples cannot tell from it."""
    surface: FramePoints | None = dataclasses.field(repr=False)
    """Every point of an exhaustive search, or those around the winner if `surface` was set."""

    @property
    def interrupted(self) -> bool:
        return _is_interrupted(self.ties) or _is_interrupted(self.surface)

    def to_table(self) -> dict[str, np.ndarray]:
        """The winner's row, then those of its `ties`."""
        return self.ties.to_table()

    def plot(
        self,
        ax: "Axes | None" = None,
        *,
        kind: str | None = None,
        label: str | None = None,
        **line: Any,
    ) -> "Axes":
        """Draw the `surface`, or without one the `ties` against `t_tr`, with a star at the winner.

        `kind` is "surface"; "t_se", "t_tr", "threshold" or "resume_threshold" for the least GC at
        each value of that; or "throughput" for the most at each share of interference.
        """
        points, best = self.surface or self.ties, rows(self.to_table(), 0)
        kind = kind or (None if self.surface else "t_tr")
        panel = figures.frames(points.to_table(), kind, points.detector, best)
        return panel.plot(ax, label, line, points.rate)

    def _layout(self) -> Layout:
        best = Best(0, "The winner. These samples cannot tell the other timings from it")
        notes = (
            [] if self.sensing_pays else ["Sensing does not pay: it is better to send only once."]
        )
        return self.ties._layout()._replace(best=best, notes=notes)


def joint_search(
    detector: Detector,
    scenario: Switching,
    *,
    t_se: Any = None,
    t_tr: Any = None,
    frame: int | None = None,
    thresholds: Any = None,
    resume_thresholds: Any = None,
    two_thresholds: bool = False,
    max_interfering: float | None = None,
    method: str = "zoom",
    surface: bool = False,
    resume: Detector | None = None,
    sample_by_sample: bool = False,
    guard: int = 1,
    realizations: int | float | None = None,
    precision: float | None = None,
    seed: int = 0,
    search_seed: int = 0,
    estimator: str = "auto",
    penalties: Penalties = DEFAULT_PENALTIES,
    progress: bool = True,
) -> JointOptimum:
    """Find the frame timing and thresholds of least GC, or of most throughput under a limit.

    Args:
        t_se, t_tr, thresholds, resume_thresholds: A number holds one fixed, a list gives its
            candidates, and None leaves it free, with no range to choose.
        frame: Holds the frame size fixed, in place of `t_tr`.
        two_thresholds: Whether a detector with a mirror has a threshold of its own in each mode
            too, as every other detector does.
        max_interfering: Seek the most throughput with at most this share of the time spent
            interfering, in place of the least GC.
        method: "zoom" closes in on shared random numbers, and for CUSUM ends on the exact cost.
            "exhaustive" measures every point. "alternating" searches one axis at a time.
        surface: Whether to measure the cost around the winner too, for a figure.
        seed: That of the samples that measure the winner. `search_seed` gives those that choose it.

    The other keywords are those of `engine.frame_costs`. The default precision is 0.0025, or under
    a limit 0.005 of that limit.
    """
    checks.choice("method", method, METHODS)
    checks.choice("estimator", estimator, ESTIMATORS)
    checks.instance("two_thresholds", two_thresholds, bool, "True")
    check_seed(seed)
    scheme = Scheme.of(detector, scenario, guard, sample_by_sample, resume)
    scheme = scheme.replace(shares_threshold=False) if two_thresholds else scheme
    goal = Goal.of(scenario, penalties, max_interfering)
    space = FrameSpace.of(scheme, t_se, t_tr, frame, thresholds, resume_thresholds)
    limits = goal.limits(realizations, precision)
    if estimator == "exact":
        limits = {"realizations": realizations, "precision": precision}
    options = limits | {"estimator": estimator, "progress": progress}
    options["seed"] = derived_seed(search_seed, 0)
    search = Search(space.within_a_stay() if space.allows_one_frame else space, goal, options)
    best, whole = search.run(method)
    single = None
    if space.allows_one_frame and not _is_interrupted(whole):
        times = space.times[1] if space.is_given[1] else None
        single, single_score = _best_single_frame(search, best, times)
        if search.upper_bound(best) < single_score:
            single = None
            # Sensing pays, and the cost still falls at the longest block that was tried.
            if best[0] == search.space.sizes[0] - 1 < space.sizes[0] - 1:
                search = Search(space, goal, options)
                best, whole = search.run(method)
        else:
            goal.check_met(single_score)
    if single is None:
        goal.check_met(search.upper_bound(best))

    winner = search.point(best) if single is None else single
    haste = ROUGH if _is_interrupted(whole) else {}
    blind, blind_score = _best_single_frame(search, best, None, **haste)
    sensing_pays = single is None and search.upper_bound(best) < blind_score
    final = haste | {"seed": seed}
    blind_gc = float(search.at(blind[None], final)[0].gc[0]) if goal.is_limited else blind_score
    ties = search.ties(best, final) if single is None else search.at(single[None], final)[0]
    if surface and whole is None and not ties.interrupted:
        whole = search.sketch(best)
    return JointOptimum(
        t_se=int(ties.t_se[0]),
        t_tr=int(ties.t_tr[0]),
        threshold=float(ties.threshold[0]),
        resume_threshold=float(ties.resume_threshold[0]),
        **ties.summary(),
        exact_gc=_exact_gc(scheme, winner, penalties) if search.is_solvable else None,
        sensing_pays=sensing_pays,
        blind_t_tr=int(blind[1]),
        blind_gc=blind_gc,
        shares_threshold=space.resume_follows,
        scheme=scheme,
        goal=goal,
        ties=ties,
        surface=whole,
    )


def _exact_gc(scheme: Scheme, point: np.ndarray, penalties: Penalties) -> float:
    return float(penalties.total(*exact.durations(scheme, point, EXACT_PRECISION).values))


def _is_interrupted(points: FramePoints | None) -> bool:
    return points is not None and points.interrupted


def _best_single_frame(
    search: Search, like: Index, times: np.ndarray | None, **options: Any
) -> tuple[np.ndarray, float]:
    """The point and score of the best of `times`, or of all. Its thresholds are those of `like`."""
    scheme, levels = search.space.scheme, search.point(like)[2:]
    if times is None:
        times = np.arange(1, scheme.scenario.horizon - 2 * scheme.guard)

    def simulate(t_tr: np.ndarray) -> np.ndarray:
        return search.goal.scores(search.finished(blind_points(scheme, t_tr, levels), **options)[0])

    t_tr, cost = best_blind(scheme, times, search.goal, simulate)
    return blind_points(scheme, np.array([t_tr]), levels)[0], cost
