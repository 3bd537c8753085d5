"""Other values of the parameters to descend from, judged by pilot runs on the same samples."""

import contextlib
import dataclasses
from typing import Any, NamedTuple

import numpy as np

from ...detectors.support.checks import InputError
from ..thresholds.survey import Survey, survey
from .descents import TOLERANCE
from .objective import Objective


class Start(NamedTuple):
    numbers: np.ndarray
    """The vector without its threshold."""
    pilots: list[Survey]
    penalty: float
    """At the best threshold."""

    def differs_from(self, other: "Start") -> bool:
        return abs(self.penalty - other.penalty) > TOLERANCE * abs(other.penalty)

    def beats(self, other: "Start", share: float) -> bool:
        return self.penalty < other.penalty - share * abs(other.penalty)


@dataclasses.dataclass(frozen=True)
class Starts:
    objective: Objective
    seed: int

    def at(self, numbers: np.ndarray) -> Start:
        of, pilots = self.objective, []
        detector = of.free.detector_at(numbers)
        options: dict[str, Any] = {"estimator": of.estimator, "penalties": of.penalties}
        for scenario in of.scenarios:
            pilots.append(survey(detector, scenario, self.seed, options | {"progress": False}))
            pilots[-1].curve.finished()
        combine = np.max if of.over == "worst" else np.mean
        return Start(numbers, pilots, float(combine([pilot.curve.gp.min() for pilot in pilots])))

    def around(self, here: Start, places: Any = True, jointly: bool = False) -> list[Start]:
        """Those with far values at `places` that make a difference, the best first."""
        places, found = np.broadcast_to(places, len(here.numbers)), []
        for numbers in self.objective.free.alternatives(here.numbers, places, jointly):
            with contextlib.suppress(InputError):
                found.append(self.at(numbers))
        return sorted((x for x in found if x.differs_from(here)), key=lambda x: x.penalty)

    def wakes(self, other: Start, here: Start, is_idle: np.ndarray) -> bool:
        """Whether `other` owes any of its penalty to the numbers that do not act `here`."""
        try:
            return other.differs_from(self.at(np.where(is_idle, here.numbers, other.numbers)))
        except InputError:
            return True
