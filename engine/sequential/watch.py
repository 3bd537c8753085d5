"""What every simulation of a detector watching a scenario has in common."""

from typing import Self

from ...detectors.contract import Detector, check_detector, not_a_number
from ..kernels.one_kernel import WALKING_LANES
from ..models.scenarios import Scenario, check_scenario
from ..montecarlo.simulation import Simulation, Workload
from .estimators import ESTIMATORS, choose_estimator
from .paths import state_size


class Watch(Simulation):
    """A detector watches a scenario, and an estimator scores where it stops."""

    detector: Detector
    scenario: Scenario
    estimator: str

    def __post_init__(self) -> None:
        check_detector(self.detector)
        check_scenario(self.scenario)
        self.check("estimator", lambda name: choose_estimator(name, self.scenario))
        object.__setattr__(self, "detector", self.detector.for_horizon(self.scenario.horizon))

    @property
    def controls(self) -> int:
        return ESTIMATORS[self.estimator].controls

    def workload(self) -> Workload:
        size = state_size(self.detector)
        return Workload(
            state=size, steps=self.scenario.horizon, stored=4 * size + 64, most_lanes=WALKING_LANES
        )

    def retry(self) -> Self:
        if (enlarged := self.detector.enlarged()) is None:
            raise not_a_number(self.detector.name)
        return self.replace(detector=enlarged)
