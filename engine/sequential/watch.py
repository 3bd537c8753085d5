"""What every simulation of a detector watching a scenario has in common."""

from typing import Self

from ...detectors.contract import Detector, check_detector, check_receivers, not_a_number
from ..kernels.one_kernel import WALKING_LANES
from ..models.fading import clarke_scratch
from ..models.scenarios import Scenario, check_scenario
from ..models.source import receivers_of, source_of
from ..montecarlo.simulation import Simulation, Workload
from .estimators import ESTIMATORS, choose_estimator
from .paths import BLOCK, state_size


class Watch(Simulation):
    """A detector watches a scenario, and an estimator scores where it stops."""

    detector: Detector
    scenario: Scenario
    estimator: str

    def __post_init__(self) -> None:
        check_detector(self.detector)
        check_scenario(self.scenario)
        check_receivers(self.detector, receivers_of(self.scenario))
        self.check("estimator", lambda name: choose_estimator(name, self.scenario))
        object.__setattr__(self, "detector", self.detector.for_horizon(self.scenario.horizon))

    @property
    def fields(self) -> tuple[str, ...]:
        return ESTIMATORS[self.estimator].fields(self.scenario)

    @property
    def controls(self) -> tuple[str, ...]:
        return ESTIMATORS[self.estimator].controls

    def workload(self) -> Workload:
        size = state_size(self.detector, self.scenario)
        stored = 4 * size + 64 + _drawn_size(self.scenario)
        return Workload(size, self.scenario.horizon, stored, most_lanes=WALKING_LANES)

    def retry(self) -> Self:
        source_of(self.scenario).check_parts()
        if (enlarged := self.detector.enlarged()) is None:
            raise not_a_number(self.detector.name)
        return self.replace(detector=enlarged)


def _drawn_size(scenario: Scenario) -> int:
    """Roughly how many more numbers a lane keeps for several receivers and for moving paths."""
    paths = clarke_scratch(source_of(scenario).doppler, BLOCK)
    return receivers_of(scenario) * (paths + 4 * BLOCK) - 4 * BLOCK
