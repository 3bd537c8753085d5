"""What gradient tuning minimises, as a function of one vector.

The vector holds the parameters, and last the logarithm of the threshold's height over the
statistic's least value. Every quantity is an array of its value and then its slopes in the vector.
"""

import contextvars
import dataclasses
import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import scipy

from ...detectors.contract import Detector
from ...detectors.support import checks
from ...detectors.wrappers import Standardised
from ...engine.models.scenarios import Scenario
from ...engine.montecarlo import checkpoints, driver
from ...engine.montecarlo.moments import Estimate
from ...engine.sequential.curve import LARGEST_THRESHOLD
from ...engine.sequential.smoothed_passage import SmoothedPassage
from .constraint import Constraint, Probe, logarithm
from .parameters import Parameters

STRICTNESS = {"dd": (2.0, 0.05), "pfa": (-0.6, 0.003)}
"""A sum of weight * ln(field + offset), which rises by about 1 for each nat of a threshold."""
STIFFNESS = 0.5
"""The loss gains half of this times the square of a constraint's excess."""
_SOFTNESS_PER_NAT = 0.005
"""Scenarios this near to the worst share the gradient, for a band of one nat."""


class Evaluation(NamedTuple):
    loss: float
    """The logarithm of the smoothed penalty, or of the delay plus the price of its constraint."""
    merit: float
    """The loss without its square term, which every new set of samples upsets."""
    gradient: np.ndarray
    strictness: np.ndarray
    """Rises as false alarms get rarer. Under a constraint it is 0 where that is just met."""
    penalty: float
    penalty_se: float
    realizations: int


@dataclasses.dataclass(frozen=True)
class Objective:
    free: Parameters
    scenarios: Sequence[Scenario]
    over: str
    constraint: Constraint | None
    estimator: str
    penalties: Any
    measures_strictness: bool

    origin: float = 0.0
    unit: float = 1.0
    """The threshold is origin + unit * exp(the vector's last number)."""
    nat: float = 1.0
    """The change in that number which makes false alarms about e times rarer."""
    band: float = 1.0
    """How many nats the threshold is spread over, either way."""
    price: float = 0.0
    """The constraint's Lagrange multiplier."""
    spread: float | None = None
    """A user's measure may have any sign, so its loss is the measure over this, not its log."""

    @property
    def smoothing(self) -> float:
        return max(self.nat * self.band, 1e-4)

    def threshold(self, vector: np.ndarray) -> float:
        return self.origin + self.unit * math.exp(np.clip(vector[-1], -60, 200))

    def detector(self, vector: np.ndarray) -> Detector:
        """Raises `InputError` where the vector gives no valid detector and threshold."""
        checks.number(
            "the threshold", self.threshold(vector), -LARGEST_THRESHOLD, LARGEST_THRESHOLD
        )
        return self.free.detector_at(vector[:-1])

    def __call__(
        self, vector: np.ndarray, realizations: int, seed: int, slopes: bool = True
    ) -> Evaluation:
        detector = self.detector(vector)

        def run(probe: Probe) -> Estimate:
            count = math.ceil(probe.effort * realizations)
            return self._run(probe, probe.detector is not detector, vector, count, seed, slopes)

        measured = ("gp", *STRICTNESS) if self.measures_strictness else ("gp",)
        measured = measured if self.constraint is None else ("dd", "reached")
        found = [run(Probe(detector, x, self.estimator, measured, 1)) for x in self.scenarios]
        costs = np.array([each[measured[0]] for each in found])
        errors = np.array([each.error(measured[0])[0] for each in found])
        if self.constraint is not None:
            costs = np.array([_ratio(each["dd"], each["reached"]) for each in found])
            errors /= [max(each["reached"][0], 1e-30) for each in found]
        cost, shares = costs.mean(0), np.full(len(found), 1 / len(found))
        if self.over == "worst":
            cost, shares = self._worst(costs, self.spread)
        loss = logarithm(cost) if self.spread is None else cost / self.spread

        strictness, merit = np.zeros_like(loss), loss[0]
        if self.constraint is not None:
            probes = self.constraint.probes(detector, self.scenarios)
            excess, _ = self._worst(
                np.array([self.constraint.excess(x, run(x)) for x in probes]), 1
            )
            # An augmented Lagrangian, whose square term keeps the descent near the constraint.
            strictness, merit = -excess, merit + self.price * excess[0]
            loss += (self.price + STIFFNESS * excess[0]) * excess
            loss[0] -= STIFFNESS * excess[0] ** 2 / 2
        elif self.measures_strictness:
            for name, (weight, offset) in STRICTNESS.items():
                strictness += weight * shares @ [logarithm(each[name], offset) for each in found]
        error, count = float(shares @ errors), realizations * len(found)
        return Evaluation(loss[0], merit, loss[1:], strictness, float(cost[0]), error, count)

    def _worst(self, rows: np.ndarray, unit: float | None) -> tuple[np.ndarray, np.ndarray]:
        """A soft maximum, and each row's share in it. With no `unit`, it is that of logarithms."""
        if unit is None:
            worst, shares = self._worst(np.array([logarithm(row) for row in rows]), 1)
            return math.exp(worst[0]) * np.append(1, worst[1:]), shares
        softness = unit * _SOFTNESS_PER_NAT * self.band**2
        shares = scipy.special.softmax(rows[:, 0] / softness)
        value = softness * np.logaddexp.reduce(rows[:, 0] / softness)
        return np.append(value, shares @ rows[:, 1:]), shares

    def _run(
        self,
        probe: Probe,
        is_wrapped: bool,
        vector: np.ndarray,
        count: int,
        seed: int,
        slopes: bool,
    ) -> Estimate:
        # With the threshold at 1, the slope in it is that in the vector's last number.
        standard = Standardised(probe.detector, self.origin, self.threshold(vector) - self.origin)
        simulation = SmoothedPassage(
            standard,
            probe.scenario,
            probe.estimator,
            1.0,
            self.smoothing,
            self.penalties,
            probe.measured,
        )
        if slopes:
            positions = self.free.positions(simulation, 1 + is_wrapped)
            simulation = simulation.varying(positions, probe.scenario.horizon)
        context = contextvars.copy_context()
        if simulation.levels:
            # A checkpoint would keep every step's gradient.
            context.run(checkpoints.active.set, None)
        found, run = context.run(
            driver.run, simulation, realizations=count, seed=seed, progress=False
        )
        run.finished()
        if not slopes:
            return found
        factors = np.concatenate([[1], self.free.derivatives(vector[:-1]), [1]])
        self.free.check_finite(found.mean[1:].sum(1))
        return dataclasses.replace(found, mean=found.mean * factors[:, None])


def _ratio(above: np.ndarray, below: np.ndarray) -> np.ndarray:
    difference = logarithm(above) - logarithm(below)
    return math.exp(difference[0]) * np.append(1, difference[1:])
