"""The part of a scenario on which false alarms depend."""

from typing import NamedTuple

import jax
import jax.numpy as jnp

from ...detectors.contract import Detector, Observation
from ...detectors.support import checks
from ...detectors.support.shortcuts import behaves_like
from ...detectors.wrappers import Amplified
from ..montecarlo.simulation import Lanes
from .link import Link
from .scenarios import Appearance, FixedChange, Scenario, Truth


class NoiseAlone(Scenario):
    """What `scenario` gives before its change, for all of this one's horizon."""

    scenario: Scenario

    def draw(self, lanes: Lanes) -> Truth:
        truth = self.scenario.draw(lanes)
        never = jnp.full(truth.change.shape, self.horizon).astype(jnp.int32)
        return truth._replace(change=never)

    def observe(self, lanes: Lanes, truth: Truth, index: jax.Array, iq: bool) -> Observation:
        return self.scenario.observe(lanes, truth, index, iq)


class NoiseCases(NamedTuple):
    """The worst of these detectors on `scenario` has the false alarms that must be planned for."""

    detectors: list[Detector]
    """The detector as it acts at each end of the range of noise powers, the louder first."""
    scenario: Scenario
    """One with the same false alarms at the nominal noise power, and all the theory it can have."""

    def silence(self, horizon: int) -> Scenario:
        if self.scenario.has_white_noise:
            return FixedChange(change=horizon, horizon=horizon)
        return NoiseAlone(self.scenario.p, horizon, self.scenario)


def noise_cases(detector: Detector, scenario: Scenario) -> NoiseCases:
    checks.instance("The scenario", scenario, Scenario, "engine.Appearance(snr_db=0)")
    uncertainty_db = scenario.noise_uncertainty_db if isinstance(scenario, Link) else 0
    if uncertainty_db and not scenario.has_white_noise:
        raise checks.InputError(
            f"{type(scenario).__name__} changes the samples of its parent, so the worst noise "
            f"within noise_uncertainty_db = {uncertainty_db:g} is unknown. Set that to 0 and draw "
            "the worst noise in the class, or restate has_white_noise = True if that still holds."
        )
    nominal = scenario.replace(noise_uncertainty_db=0) if uncertainty_db else scenario
    if behaves_like(scenario, Appearance):
        nominal = nominal.replace(signal="gaussian", fading="none")
    if not uncertainty_db:
        return NoiseCases([detector], nominal)
    gain = 10 ** (uncertainty_db / 10)
    # A chain rises with the energy, so louder noise is always worse for it.
    gains = [gain] if detector.chain() is not None else [gain, 1 / gain]
    return NoiseCases([Amplified(detector, each) for each in gains], nominal)
