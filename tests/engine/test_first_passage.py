"""The compiled engine against plain loops over the very same samples."""

import numpy as np
import obvious
import pytest

from quicksense import detectors, engine
from quicksense.engine.montecarlo.simulation import Lanes
from quicksense.engine.montecarlo.streams import seed_stream

LONGEST = 2500
"""Samples of one shape share their compiled operations."""


def samples(scenario, seed, count=1000):
    replicate, stratum = np.divmod(np.arange(count, dtype=np.int32), 100)
    lanes = Lanes(seed_stream(seed).fork(replicate, stratum), stratum)
    truth = scenario.draw(lanes)
    index = np.arange(1, LONGEST + 1)[:, None]
    energies = scenario.observe(lanes, truth, index, iq=False).energy
    return np.asarray(energies, float)[: scenario.horizon].T, np.asarray(truth.change)


def assert_same_outcomes(curve, statistics, change):
    horizon = statistics.shape[1]
    over = statistics[None] >= curve.thresholds[:, None, None]
    alarmed = over.any(2)
    stop = np.where(alarmed, over.argmax(2) + 1, horizon)
    delay = np.maximum(stop - change, 0)
    expected = {
        "dd": delay.mean(1),
        "dfa": np.maximum(change - stop, 0).mean(1),
        "pfa": (alarmed & (stop <= change)).mean(1),
        "censored": 1 - alarmed.mean(1),
    }
    for name, values in expected.items():
        np.testing.assert_allclose(getattr(curve, name), values, rtol=1e-4, atol=1e-6, err_msg=name)
    reached = (delay > 0).any(1)
    conditional = delay.sum(1)[reached] / (delay > 0).sum(1)[reached]
    np.testing.assert_allclose(curve.conditional_delay[reached], conditional, rtol=1e-4)
    penalties = (0.5 * delay + 0.14 * np.maximum(change - stop, 0)).reshape(len(stop), -1, 100)
    student = penalties.mean(2).std(1, ddof=1) / np.sqrt(10) * 2.262 / 1.96
    seen = (curve.dd > 0) & (curve.dfa > 0)
    np.testing.assert_allclose(curve.gp_se[seen], student[seen], rtol=0.015)


@pytest.mark.parametrize("horizon", [1, 15, 16, 17, 1000, 1024, 1025, LONGEST])
def test_cusum_at_every_kind_of_horizon(horizon):
    scenario = engine.Appearance(snr_db=-6, p=min(2 / horizon, 0.3), horizon=horizon)
    energies, change = samples(scenario, seed=horizon)
    walk = np.cumsum(obvious.log_ratio(energies, -4), axis=1)
    statistics = walk - np.minimum(np.minimum.accumulate(walk, axis=1), 0)
    unordered = [3.0, 0.0, 0.3, 1e-50, 9.0, 3.0, 1e30, -1.0, 6.0]
    curve = engine.delay_curve(
        detectors.cusum(snr_db=-4),
        scenario,
        unordered,
        realizations=1000,
        seed=horizon,
        estimator="plain",
    )
    assert_same_outcomes(curve, statistics, change)


@pytest.mark.parametrize(
    ("detector", "definition", "thresholds"),
    [
        # So few slots that most replicates run out of room and are redone.
        (detectors.glr_cusum(slots=8), obvious.glr_cusum, [0.5, 2, 5, 9]),
        (
            detectors.lc_glr_shiryaev(p=0.02),
            lambda e: obvious.lc_glr_shiryaev(e, 0.02),
            [5, 100, 1e5],
        ),
    ],
    ids=["glr_cusum", "lc_glr_shiryaev"],
)
@pytest.mark.slow
def test_vector_states_under_fading(detector, definition, thresholds):
    scenario = engine.Appearance(snr_db=-3, p=0.02, horizon=100, fading="rayleigh")
    energies, change = samples(scenario, seed=0)
    curve = engine.delay_curve(detector, scenario, thresholds, realizations=1000, estimator="plain")
    assert_same_outcomes(curve, np.array([definition(path) for path in energies]), change)
