"""What every simulation of a detector watching a scenario has in common."""

from typing import Self

import jax

from ..detectors import checks
from ..detectors.contract import (
    Detector,
    check_detector,
    example_observation,
    initial_state,
    not_a_number,
)
from .estimators import ESTIMATORS, choose_estimator
from .scenarios import Scenario
from .simulation import Simulation, Workload, as_float32


class Watch(Simulation):
    """A detector watches a scenario, and an estimator scores where it stops."""

    detector: Detector
    scenario: Scenario
    estimator: str

    def __post_init__(self) -> None:
        check_detector(self.detector)
        checks.instance("The scenario", self.scenario, Scenario, "engine.Appearance(snr_db=0)")
        self.check("estimator", lambda name: choose_estimator(name, self.scenario))
        object.__setattr__(self, "detector", self.detector.for_horizon(self.scenario.horizon))

    @property
    def controls(self) -> int:
        return ESTIMATORS[self.estimator].controls

    def workload(self) -> Workload:
        state = _first_state.eval_shape(as_float32(self.detector))
        size = sum(leaf.size for leaf in jax.tree.leaves(state))
        return Workload(state=size, steps=self.scenario.horizon, stored=4 * size + 64)

    def retry(self) -> Self:
        if (enlarged := self.detector.enlarged()) is None:
            raise not_a_number(self.detector.name)
        return self.replace(detector=enlarged)


@jax.jit
def _first_state(detector: Detector) -> object:
    return initial_state(detector, example_observation(detector.needs_iq))
