import jax
import numpy as np
import pytest

from quicksense import detectors, engine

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
