"""The part of a scenario on which false alarms depend."""

from typing import NamedTuple

import jax
import jax.numpy as jnp

from ...detectors.contract import Detector, Observation
from ...detectors.support import checks
from ...detectors.support.shortcuts import behaves_like
from ...detectors.wrappers import Amplified
from ..models.scenarios import Appearance, FixedChange, Scenario, Truth, check_scenario
from ..models.source import Receivers, keyword, source_of
from ..montecarlo.simulation import Lanes

_NO_SIGNAL = {"signal": "gaussian", "shared_waveform": None, "duration": None}
_NO_FADING = {"fading": "none", "doppler": 0, "shadowing_db": 0, "channel": None}


class ChangeAt(Receivers, Scenario):
    """Any `scenario`, with its change after `change` samples and a horizon of its own."""

    scenario: Scenario = keyword(None)
    change: int = keyword(0, metadata={"static": False})

    @classmethod
    def of(cls, scenario: Scenario, change: int, horizon: int) -> "ChangeAt":
        gains_db = scenario.gains_db if isinstance(scenario, Receivers) else None
        # A change that seldom precedes the horizon would have weights.
        inner = scenario.unchecked(p=0.5, horizon=horizon)
        return cls(0.5, horizon, scenario=inner, change=change, gains_db=gains_db)

    def draw(self, lanes: Lanes) -> Truth:
        truth = self.scenario.draw(lanes)
        return truth._replace(change=jnp.full(truth.change.shape, self.change).astype(jnp.int32))

    def observe(self, lanes: Lanes, truth: Truth, index: jax.Array, iq: bool) -> Observation:
        return self.scenario.observe(lanes, truth, index, iq)


class NoiseCase(NamedTuple):
    """A pair with the false alarms of one noise power, and all the theory that it can have."""

    detector: Detector
    scenario: Scenario

    @property
    def has_ideal_noise(self) -> bool:
        """Whether there is one receiver, with white Gaussian noise of the nominal power."""
        return self.scenario.has_white_noise and source_of(self.scenario).receivers == 1

    def silence(self, horizon: int) -> Scenario:
        if self.scenario.has_white_noise:
            gains_db = source_of(self.scenario).gains_db
            return FixedChange(change=horizon, horizon=horizon, gains_db=gains_db)
        return ChangeAt.of(self.scenario, horizon, horizon)


def noise_cases(detector: Detector, scenario: Scenario) -> list[NoiseCase]:
    """One for each end of the range of noise powers, the louder first. The worse one counts."""
    check_scenario(scenario)
    source = source_of(scenario)
    reach, is_composed = source.noise_uncertainty_db, type(scenario) is FixedChange
    is_composed |= behaves_like(scenario, Appearance)
    if reach and not (is_composed or scenario.has_white_noise):
        raise checks.InputError(
            f"{type(scenario).__name__} changes the samples of its parent, so the worst noise "
            f"within noise_uncertainty_db = {reach:g} is unknown. Set that to 0 and draw "
            "the worst noise in the class, or restate has_white_noise = True if that still holds."
        )
    if is_composed:
        scenario = scenario.replace(**_NO_SIGNAL, **_NO_FADING, gains_db=_equal(source))
    if not (reach or source.noise_db):
        return [NoiseCase(detector, scenario)]
    # A chain rises with the energy, so louder noise is always worse for it.
    ends = [reach] if not reach or detector.chain() is not None else [reach, -reach]
    levels = [source.noise_db + end for end in ends]
    if not scenario.has_white_noise:
        return [
            NoiseCase(detector, scenario.unchecked(noise_db=level, noise_uncertainty_db=0.0))
            for level in levels
        ]
    nominal = scenario.replace(noise_db=0, noise_uncertainty_db=0)
    return [NoiseCase(Amplified(detector, 10 ** (level / 10)), nominal) for level in levels]


def _equal(source: Receivers) -> list[float] | None:
    return [0.0] * source.receivers if source.receivers > 1 else None
