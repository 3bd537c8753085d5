"""What a search for a frame timing or a schedule makes least."""

import dataclasses
from typing import Any

import numpy as np

from ...detectors.support import checks
from ...engine.frames.measurement import Costs
from ...engine.frames.scenario import Switching
from ...engine.montecarlo.driver import stopping_rule
from ...engine.penalties import Penalties

_MARGIN = 2.0
"""The standard errors by which a simulated share must stay under its limit."""
_NEAR = 0.1


@dataclasses.dataclass(frozen=True)
class Goal:
    """The least GC, or the most throughput with `max_interfering` of the time interfering."""

    penalties: Penalties
    max_interfering: float | None
    horizon: int

    @classmethod
    def of(cls, scenario: Switching, penalties: Penalties, max_interfering: Any) -> "Goal":
        checks.instance("penalties", penalties, Penalties, "engine.Penalties(0.5, 0.14)")
        if max_interfering is not None:
            hint = " (a share of the time)"
            max_interfering = checks.number("max_interfering", max_interfering, 1e-9, 1, hint)
            means = scenario.known_means()
            if means is not None and max_interfering >= (busy := means[0] / scenario.horizon):
                raise checks.InputError(
                    f"max_interfering = {max_interfering:g} limits nothing, as the primary user is "
                    f"on for {busy:.3g} of the time. A radio could send throughout. Lower it."
                )
        return cls(penalties, max_interfering, scenario.horizon)

    @property
    def is_limited(self) -> bool:
        return self.max_interfering is not None

    @property
    def options(self) -> dict[str, Any]:
        """Those that aim a simulation's precision at the best point."""
        limit = self.max_interfering
        return {"penalties": self.penalties, "of_least": True, "max_interfering": limit}

    def limits(self, realizations: Any, precision: Any) -> dict[str, Any]:
        """Those that were given, or else the defaults."""
        stopping_rule(realizations, precision)
        if realizations is None and precision is None:
            realizations, precision = (50_000, 0.005) if self.is_limited else (10**6, 0.0025)
        return {"realizations": realizations, "precision": precision}

    def score(self, t_int: Any, t_sow: Any) -> Any:
        """Throughput rises as waste falls. Points over the limit come last, the nearest first."""
        if self.max_interfering is None:
            return self.penalties.total(t_int, t_sow)
        return np.where(t_int > self.max_interfering * self.horizon, self.horizon + t_int, t_sow)

    def scores(self, found: Costs) -> np.ndarray:
        if not self.is_limited:
            return found.gc
        return self.score(found.t_int + _MARGIN * found.t_int_se, found.t_sow)

    def guides(self, found: Costs) -> np.ndarray:
        """Scores for a coarse grid, whose best point within the limit is so mostly by chance.

        These favour an end of the edge of the points' lower convex hull that crosses the limit.
        That end is best at some price of interference, which is a smooth aim.
        """
        if self.max_interfering is None:
            return found.gc
        limit = self.max_interfering * self.horizon
        excess, waste = found.t_int - limit, found.t_sow
        scores = self.score(found.t_int, waste)
        within, over = int(scores.argmin()), int(waste.argmin())
        while excess[within] <= 0 < excess[over]:
            price = (waste[within] - waste[over]) / (excess[over] - excess[within])
            costs = waste + price * excess
            if costs[lowest := int(costs.argmin())] >= costs[[within, over]].min():
                is_near = excess[over] < min(-excess[within], _NEAR * limit)
                scores[over if is_near else within] = -1
                break
            within, over = (lowest, over) if excess[lowest] <= 0 else (within, lowest)
        return scores

    def errors(self, found: Costs) -> np.ndarray:
        return found.t_sow_se if self.is_limited else found.gc_se

    def check_met(self, best_score: float) -> None:
        if self.is_limited and best_score > self.horizon:
            raise checks.InputError(
                f"No point that was searched keeps clearly within max_interfering = "
                f"{self.max_interfering:g}: the nearest interferes for up to "
                f"{best_score / self.horizon - 1:.3g} of the time. Raise the limit, or free more "
                "of the times and thresholds."
            )
