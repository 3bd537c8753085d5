"""A limit on false alarms, as runs on which its smoothed measure has a gradient."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from ...detectors.contract import Detector
from ...detectors.support import checks
from ...engine.models.scenarios import Appearance, Scenario
from ...engine.models.source import source_of
from ...engine.montecarlo.moments import Estimate
from ...engine.sequential import rare_alarms
from ...engine.sequential.noise_cases import NoiseCase, noise_cases
from ..thresholds.target import threshold_for
from ..thresholds.target_search import TargetThreshold

RAREST_COUNTED = {"pfa": 1e-3, "mtfa": 1e5}
"""The limits where false alarms must be counted one by one."""
RAREST_WEIGHTED = {"pfa": 1e-10, "mtfa": 1e12}
"""The limits where importance sampling can draw them."""
_WEIGHTED_PAST = {"pfa": 0.01, "mtfa": 3e4}
_LONGEST_RUN = 2048
"""After this many samples of noise, a detector is taken to go on alarming at the same rate."""
_ALARMS_PER_REALIZATION, _FEWEST_RUNS = 0.03, 0.25


class Probe(NamedTuple):
    """A run that measures false alarms."""

    detector: Detector
    scenario: Scenario
    estimator: str
    measured: tuple[str, ...]
    effort: float
    """Its realizations for each of those that measure the delay."""


class Constraint(NamedTuple):
    name: str
    target: float

    @classmethod
    def of(cls, pfa: float | None, mtfa: float | None) -> "Constraint | None":
        if pfa is not None and mtfa is not None:
            raise checks.InputError("Give one constraint, pfa or mtfa, not both.")
        hint = " to be tuned for"
        if pfa is not None:
            return cls("pfa", checks.number("pfa", pfa, RAREST_WEIGHTED["pfa"], 0.99, hint))
        if mtfa is not None:
            return cls("mtfa", checks.number("mtfa", mtfa, 2, RAREST_WEIGHTED["mtfa"], hint))
        return None

    def met(
        self, detector: Detector, scenarios: Sequence[Scenario], **options: Any
    ) -> TargetThreshold:
        """The lowest threshold that meets it in every scenario."""
        options[self.name] = self.target
        found = [threshold_for(detector, each, **options).finished() for each in scenarios]
        return max(found, key=lambda each: each.threshold)

    def probes(self, detector: Detector, scenarios: Sequence[Scenario]) -> list[Probe]:
        """One for each noise that may be the worst."""
        return [self._probe(case) for each in scenarios for case in noise_cases(detector, each)]

    def excess(self, probe: Probe, found: Estimate) -> np.ndarray:
        """The log of how much too frequent the alarms are, then its slopes."""
        alarms = logarithm(found["pfa"])
        if self.name == "pfa":
            # Odds have no ceiling, so that alarming at once cannot buy its delay of 1.
            alarms[0] -= math.log(self.target / (1 - self.target))
            return alarms - logarithm(-found["pfa"], 1 + 1e-6)
        watched = -found["dfa"] if "dfa" in found.fields else np.zeros_like(alarms)
        watched[0] += probe.scenario.horizon
        alarms[0] += math.log(self.target)
        return alarms - logarithm(watched)

    def _is_past(self, limits: dict[str, float]) -> bool:
        limit = limits[self.name]
        return self.target < limit if self.name == "pfa" else self.target > limit

    def _probe(self, case: NoiseCase) -> Probe:
        detector, scenario = case
        # The proposal's signals are white, unlike the noise that sets off a detector of I/Q.
        can_weigh = rare_alarms.has_proposal(detector, scenario) and not detector.needs_iq
        if can_weigh and self._is_past(_WEIGHTED_PAST):
            if self.name == "mtfa":
                gains_db = source_of(scenario).gains_db
                scenario = Appearance(p=checks.SMALLEST_P, horizon=_LONGEST_RUN, gains_db=gains_db)
            proposal = rare_alarms.Proposal.of(scenario)
            return Probe(detector, proposal, "mixture", ("pfa",), _FEWEST_RUNS)
        if self._is_past(RAREST_COUNTED):
            raise checks.InputError(
                f"{self.name} = {self.target:g} is too rare to tune for. The limit is "
                f"{RAREST_COUNTED[self.name]:g}, except for a detector of energies in white "
                "Gaussian noise. Tune at the limit, then find that detector's threshold for the "
                "rarer target."
            )
        if self.name == "pfa":
            effort = max(_ALARMS_PER_REALIZATION / self.target, _FEWEST_RUNS)
            return Probe(detector, scenario, "auto", ("pfa",), effort)
        horizon = min(math.ceil(5 * self.target), _LONGEST_RUN)
        effort = max(_ALARMS_PER_REALIZATION * self.target / horizon, _FEWEST_RUNS)
        return Probe(detector, case.silence(horizon), "plain", ("pfa", "dfa"), effort)


def logarithm(values: np.ndarray, offset: float = 0.0) -> np.ndarray:
    """From a value and its slopes, to those of ln(value + offset)."""
    value = max(values[0] + offset, 1e-30)
    return np.append(math.log(value), values[1:] / value)
