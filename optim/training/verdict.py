"""The true penalty at the end of tuning, and the checks that tuning has not failed."""

import dataclasses
import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from ...detectors.contract import Detector
from ...detectors.support import checks
from ...engine.models.scenarios import Scenario
from ...engine.montecarlo.runs import joined
from ...engine.montecarlo.streams import derived_seed
from ...engine.sequential.curve import DelayCurve, delay_curve
from ..thresholds.grid import for_penalty

_ALLOWED_REGRET = {"gp": 0.005, "conditional_delay": 0.1}
"""Under a constraint, the first threshold is only rough."""
_FIRST_SCENARIO_SEED = 60_000_000


@dataclasses.dataclass(frozen=True)
class Judge:
    """Measures the column that tuning minimised, over several scenarios."""

    column: str
    over: str
    seed: int
    options: dict[str, Any]
    """Other keywords of `delay_curve`."""

    def curves(
        self, detector: Detector, scenarios: Sequence[Scenario], thresholds: Any
    ) -> list[DelayCurve]:
        """On independent samples, so that the errors of their mean are known."""
        found: list[DelayCurve] = []
        for number, scenario in enumerate(scenarios):
            if found:
                found[-1].finished()
            seed = derived_seed(self.seed, _FIRST_SCENARIO_SEED + number) if number else self.seed
            options = self.options | (for_penalty(scenario) if self.column == "gp" else {})
            found.append(delay_curve(detector, scenario, thresholds, seed=seed, **options))
        return found

    def combined(self, curves: Sequence[DelayCurve]) -> DelayCurve:
        """At each threshold, the mean of every column, or the row of the worst scenario."""
        if len(curves) == 1:
            return curves[0]
        worst = np.argmax([getattr(each, self.column) for each in curves], 0)
        columns = {}
        for name, value in vars(curves[0]).items():
            if isinstance(value, np.ndarray) and name != "thresholds":
                rows = np.array([getattr(each, name) for each in curves])
                if self.over == "worst":
                    columns[name] = rows[worst, np.arange(len(worst))]
                elif name.endswith("_se"):
                    columns[name] = np.linalg.norm(rows, axis=0) / len(rows)
                else:
                    columns[name] = rows.mean(0)
        return dataclasses.replace(curves[0], **vars(joined(curves)) | columns)

    def check(
        self,
        curve: DelayCurve,
        index: int,
        at_start: DelayCurve | None,
        rivals: Sequence[DelayCurve] = (),
    ) -> None:
        """Raise if the start, or a threshold of one of the `rivals`, is clearly better."""
        value, error = self._at(curve, index)

        def beats_the_end(other: DelayCurve, point: int) -> bool:
            own, own_error = self._at(other, point)
            noise = 3 * math.hypot(error, own_error)
            return value - own > noise + _ALLOWED_REGRET[self.column] * abs(own)

        name = "a penalty" if self.column == "gp" else "a delay"
        ended = f"{name} of {value:.4g} at the threshold {curve.thresholds[index]:.4g}"
        first = 0 if at_start is None else int(getattr(at_start, self.column).argmin())
        if at_start is not None and beats_the_end(at_start, first):
            raise checks.InputError(
                f"Tuning diverged: it began at {name} of {self._at(at_start, first)[0]:.4g} and "
                f"ended at {ended}. Lower learning_rate, or raise step_realizations."
            )
        for other in rivals:
            if beats_the_end(other, best := int(other.gp.argmin())):
                raise checks.InputError(
                    f"Tuning stopped short: it ended at {ended}, but {other.thresholds[best]:.4g} "
                    f"gives {other.gp[best]:.4g}. Raise steps or learning_rate, or start nearer."
                )

    def _at(self, curve: DelayCurve, point: int) -> tuple[float, float]:
        return getattr(curve, self.column)[point], getattr(curve, f"{self.column}_se")[point]
