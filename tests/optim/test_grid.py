import jax.numpy as jnp
import pytest
from reference import EXACT_ROWS, find

from quicksense import detectors, engine, optim


@pytest.mark.parametrize("row", EXACT_ROWS, ids=str)
def test_finds_the_least_penalty(row):
    best = optim.best_threshold(row.detector, row.scenario, precision=0.002)
    assert abs(best.gp - row.best_gp) < 4 * best.gp_se + 1e-3 * row.best_gp
    assert (best.limit == "lower") == (row == find("cusum", -10, p=0.05))
    assert best.curve.thresholds[0] < best.threshold < best.curve.thresholds[-1]


def test_the_range_widens_to_a_high_threshold():
    penalties = engine.Penalties(interference=1e-6, waste=1)
    best = optim.best_threshold(
        detectors.cusum(5), engine.Appearance(snr_db=5), penalties=penalties, precision=0.01
    )
    assert 17 < best.threshold < 25 and best.limit is None
    assert best.gp < 0.7 * min(best.curve.gp[best.curve.thresholds < 15])


def test_never_alarming_is_recognised():
    scenario = engine.Appearance(snr_db=-20, p=0.001, horizon=100)
    best = optim.best_threshold(detectors.cusum(-20), scenario)
    assert best.limit == "upper"
    assert best.gp == pytest.approx(0.5 * (100 - 999 * (1 - 0.999**100)), abs=4 * best.gp_se)


class ShiftedLogShiryaev(detectors.Detector):
    def init(self):
        return 0.0

    def step(self, state, observation):
        state = detectors.shiryaev(snr_db=0, p=0.005).step(state, observation)[0]
        return state, jnp.log(state) - 10


def test_a_negative_best_threshold_is_found():
    best = optim.best_threshold(ShiftedLogShiryaev(), engine.Appearance())
    assert best.gp == pytest.approx(find("shiryaev", 0).best_gp, abs=4 * best.gp_se + 0.02)
    assert best.threshold < -2
