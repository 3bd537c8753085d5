"""The optima of several detectors, measured on the same channels."""

import dataclasses
import math
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from ...detectors.support import checks
from ...engine.display.listing import Layout
from ...engine.frames.costs import COORDINATES, FramePoints, measure
from ...engine.montecarlo.checkpoints import run_key
from ...engine.montecarlo.driver import MOST_REALIZATIONS
from ...engine.montecarlo.moments import student_widening
from ...engine.montecarlo.progress import parts
from ...engine.montecarlo.runs import joined
from ...engine.montecarlo.simulation import as_float32
from ...engine.montecarlo.streams import check_seed, derived_seed
from ...engine.sequential.figures import ranking
from .joint import JointOptimum

if TYPE_CHECKING:
    from matplotlib.axes import Axes


_GROUPS = 16
_FEWEST = 32_000


@dataclasses.dataclass(frozen=True)
class FrameRanking(FramePoints):
    """One point for each detector, the best first. `detector` holds their labels."""

    axes: ClassVar = {"detector": "detector"}

    by: str
    """"gc", or "throughput" if the optima are under a limit on interference."""
    behind: np.ndarray
    """How much worse each is in that than the first."""
    behind_se: np.ndarray
    """Of the paired difference, so it allows for the channels that they share."""

    def plot(
        self,
        ax: "Axes | None" = None,
        *,
        kind: str | None = None,
        label: str | None = None,
        **line: Any,
    ) -> "Axes":
        """Draw the column `by` for each detector.

        `kind` is another estimate. That of "behind" has the paired errors.
        """
        return ranking(self.to_table(), kind or self.by, self.by).plot(ax, label, line, self.rate)

    def _layout(self) -> Layout:
        return Layout(("detector", "t_se", "t_tr", "threshold", self.by, "behind"), run=self)


def rank_frames(
    optima: Mapping[str, JointOptimum],
    *,
    realizations: int | float | None = None,
    seed: int = 0,
    estimator: str = "auto",
    progress: bool = True,
) -> FrameRanking:
    """Rank answers of `joint_search`, which must have been found on equal terms.

    Args:
        realizations: By default, the most that any of them took, and at least 32,000.
    """
    _check_terms(optima)
    if realizations is None:
        realizations = max(_FEWEST, *(x.ties.realizations for x in optima.values()))
    count = math.ceil(
        checks.whole_number("realizations", realizations, 1, MOST_REALIZATIONS) / _GROUPS
    )
    is_exact, goal = estimator == "exact", next(iter(optima.values())).goal
    seeds = [
        derived_seed(check_seed(seed), 1 + group) for group in range(1 if is_exact else _GROUPS)
    ]
    options = {"estimator": estimator, "penalties": goal.penalties, "progress": progress}

    def groups(best: JointOptimum) -> list[FramePoints]:
        point = np.array([[getattr(best, name) for name in COORDINATES]])
        return [
            measure(best.scheme, point, realizations=count, seed=each, **options)[0].finished()
            for each in parts(seeds, progress)
        ]

    # A seed gives every detector the same channels, so the groups' differences are paired.
    found = [groups(best) for best in parts(optima.values(), progress)]
    values = {
        name: np.array([[getattr(group, name)[0] for group in each] for each in found])
        for name, value in vars(found[0][0]).items()
        if isinstance(value, np.ndarray)
    }
    by = "throughput" if goal.is_limited else "gc"
    losses = -values[by] if goal.is_limited else values[by]
    order = losses.mean(1).argsort(stable=True)
    values = {name: x[order] for name, x in values.items()}
    gaps = losses[order] - losses[order[0]]
    if is_exact:
        behind_se = np.append(0, values[f"{by}_se"][1:, 0] + values[f"{by}_se"][0, 0])
    else:
        behind_se = gaps.std(1, ddof=1) / math.sqrt(_GROUPS) * student_widening(_GROUPS - 1)

    def pooled(name: str, x: np.ndarray) -> np.ndarray:
        if name in COORDINATES:
            return x[:, 0]
        return np.linalg.norm(x, axis=1) / len(seeds) if name.endswith("_se") else x.mean(1)

    fields: dict[str, Any] = vars(joined([group for each in found for group in each]))
    fields = fields | {"realizations": fields["realizations"] * len(seeds), "seed": seed}
    fields |= {name: pooled(name, x) for name, x in values.items()}
    fields |= {"detector": np.array(list(optima))[order], "rate": found[0][0].rate}
    return FrameRanking(**fields, by=by, behind=gaps.mean(1), behind_se=behind_se)


def _check_terms(optima: Mapping[str, JointOptimum]) -> None:
    example = '{"cusum": optim.joint_search(...)}'
    checks.instance("optima", optima, Mapping, example)
    for label, best in optima.items() or [("", None)]:
        checks.instance(f"optima[{label!r}]", best, JointOptimum, "an answer of joint_search")
    sharing = [label for label, best in optima.items() if best.shares_threshold]
    if 0 < len(sharing) < len(optima):
        raise checks.InputError(
            f"{', '.join(sharing)} had one threshold for both modes and the others had two. "
            "Search again with two_thresholds=True."
        )
    terms = {
        run_key(
            as_float32((x.scheme.scenario, x.goal.penalties)),
            x.scheme.guard,
            x.goal.max_interfering,
        )
        for x in optima.values()
    }
    if len(terms) > 1:
        raise checks.InputError(
            "The optima differ in their scenario, guard, penalties or max_interfering. Search "
            "again with the same ones."
        )
