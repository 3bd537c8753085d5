import jax
import jax.numpy as jnp
import numpy as np
import pytest

from quicksense import detectors, engine
from quicksense.detectors.change.recurrent import Recurrent
from quicksense.engine.kernels import reversible
from quicksense.engine.montecarlo import driver
from quicksense.engine.sequential.smoothed_passage import SmoothedPassage

SCENARIO = engine.Appearance(snr_db=0)


def test_gradient_through_the_driver_matches_differences_of_the_hard_penalty():
    def smooth(threshold, snr_db):
        return engine.smoothed_penalty(
            detectors.cusum(snr_db), SCENARIO, threshold, realizations=1e5
        )

    def hard(threshold, snr_db):
        return engine.delay_curve(
            detectors.cusum(snr_db), SCENARIO, [threshold], realizations=1e5
        ).gp[0]

    value, slopes = jax.jit(jax.value_and_grad(smooth, (0, 1)))(3.0, -2.0)
    differences = [(hard(3.1, -2) - hard(2.9, -2)) / 0.2, (hard(3, -1.8) - hard(3, -2.2)) / 0.4]
    assert value == pytest.approx(hard(3, -2), rel=0.004)
    np.testing.assert_allclose(slopes, differences, rtol=0.05)


def test_the_scenario_has_no_gradient():
    def smooth(p):
        return engine.smoothed_penalty(detectors.cusum(0), engine.Appearance(p=p), 3.0)

    with pytest.raises(engine.InputError, match="no gradient in the scenario"):
        jax.grad(smooth)(0.01)


@pytest.mark.parametrize("levels", [2, 3])
def test_a_reversible_loop_has_the_slope_of_the_plain_one(levels, monkeypatch):
    monkeypatch.setattr(reversible, "KEPT_TURNS", 4)

    def loop(gain, first, turns, while_loop):
        def turn(carry):
            return carry[0] + 1, jnp.sin(gain * carry[1]) + 0.5 * carry[1]

        return while_loop(lambda carry: carry[0] < turns, turn, (jnp.int32(0), first))[1]

    def nested(*arguments):
        return reversible.reversible_while(*arguments, levels)

    backward = jax.jit(jax.grad(lambda *x: loop(*x, nested), (0, 1)))
    forward = jax.jit(jax.jacfwd(lambda *x: loop(*x, jax.lax.while_loop), (0, 1)))
    for turns in (0, 1, 4, 5, 13, 4**levels):
        np.testing.assert_allclose(backward(0.6, 0.1, turns), forward(0.6, 0.1, turns), rtol=1e-4)


def passage(detector, scenario, **options):
    """With a slope in every leaf of the detector."""
    plain = SmoothedPassage(detector, scenario, "plain", 3, 0.3, engine.Penalties(), **options)
    return plain.varying(tuple(range(len(jax.tree.leaves(detector)))), scenario.horizon)


@pytest.mark.slow
def test_reverse_mode_gives_the_slopes_of_forward_mode():
    scenario = engine.Appearance(p=0.001, horizon=1500, snr_db=-3, gains_db=[0, 0])
    backward = passage(Recurrent(units=2), scenario, measured=("gp", "pfa"))
    assert backward.levels == 2
    # Thirteen replicates leave spare lanes in every tile.
    found = [
        driver.run(each, realizations=1300, seed=1, progress=False)[0].mean
        for each in (backward, backward.unchecked(levels=0))
    ]
    assert np.count_nonzero(found[0]) > 20
    np.testing.assert_allclose(*found, rtol=2e-3, atol=1e-4)


class Looping(detectors.Detector):
    weights: np.ndarray

    def init(self):
        return 0.0

    def step(self, state, observation):
        total = state + self.weights.mean() * observation.energy
        return (total := jax.lax.while_loop(lambda x: x > 9, lambda x: x / 2, total)), total


def test_the_mode_suits_the_detector_and_memory_hardly_grows_with_the_horizon():
    assert not passage(detectors.cusum(0), SCENARIO).levels
    assert not passage(Looping(np.ones(100)), SCENARIO).levels
    short, long = (passage(Recurrent(), engine.Appearance(horizon=n)) for n in (1000, 10**7))
    assert short.levels == 1 and long.workload().stored < 2 * short.workload().stored


@pytest.mark.slow
def test_a_measure_takes_the_place_of_the_penalty():
    def penalty(stop, change):
        return 0.5 * jnp.maximum(stop - change, 0) + 0.14 * jnp.maximum(change - stop, 0)

    def smooth(threshold, penalties):
        options = {"estimator": "plain", "penalties": penalties}
        return engine.smoothed_penalty(detectors.cusum(0), SCENARIO, threshold, **options)

    found = [jax.value_and_grad(smooth)(3.0, each) for each in (penalty, engine.Penalties())]
    np.testing.assert_allclose(*found, rtol=1e-4)


class Exploding(Looping):
    def step(self, state, observation):
        state = 1.5 * state * self.weights.mean() + observation.energy
        return state, state


@pytest.mark.slow
def test_an_overflow_after_the_alarm_leaves_the_reverse_gradient_finite():
    def smooth(weights):
        # Lanes in a deep fade of the noise keep their tile running.
        scenario = engine.Appearance(noise_db=-40, noise_uncertainty_db=20)
        return engine.smoothed_penalty(Exploding(weights), scenario, 1e28, realizations=1000)

    assert np.isfinite(jax.grad(smooth)(np.ones(20))).all()
