import math

import jax
import numpy as np
import pytest
from reference import EXACT_ROWS

from quicksense import detectors, engine


@pytest.mark.parametrize("row", EXACT_ROWS, ids=str)
def test_reference_values(row):
    curve = engine.exact_curve(row.detector, row.scenario, [row.threshold])
    np.testing.assert_allclose([curve.dd[0], curve.dfa[0], curve.gp[0]], row[4:7], rtol=5e-4)


@pytest.mark.parametrize("row", EXACT_ROWS[:8], ids=str)
def test_the_error_estimate_covers_the_error(row):
    rough, fine = (
        engine.exact_curve(row.detector, row.scenario, row.threshold, precision=precision)
        for precision in (0.01, 5e-5)
    )
    assert abs(rough.dd - fine.dd) <= rough.dd_se + fine.dd_se
    assert abs(rough.dfa - fine.dfa) <= rough.dfa_se + fine.dfa_se


@pytest.mark.parametrize(
    ("detector", "thresholds"),
    [
        (detectors.cusum(snr_db=2), [-1, 0, 1e-6, 2, 6]),
        (detectors.shiryaev(snr_db=-6, p=0.03, already_changed=0.1), [0.1, 4, 300]),
    ],
    ids=["cusum", "shiryaev"],
)
def test_every_column_agrees_with_simulation_for_a_misjudged_design(detector, thresholds):
    scenario = engine.Appearance(snr_db=-2, p=0.01, horizon=301)
    exact = engine.exact_curve(detector, scenario, thresholds).to_table()
    simulated = engine.delay_curve(detector, scenario, thresholds, realizations=2e5).to_table()
    for name in ("dd", "dfa", "gp", "pfa", "conditional_delay", "censored"):
        errors = 4 * simulated[f"{name}_se"] + exact[f"{name}_se"] + 2e-6 * exact[name]
        assert np.all(np.abs(exact[name] - simulated[name]) <= errors), name


@pytest.mark.parametrize(("snr_db", "least"), [(-10, 24.06), (-5, 20.97), (0, 9.627), (5, 3.074)])
def test_least_penalty_of_any_rule(snr_db, least):
    value, error = engine.least_penalty(engine.Appearance(snr_db=snr_db))
    assert value == pytest.approx(least, rel=3e-4) and 0 < error < 2e-4 * value


def test_exact_penalty_is_differentiable_in_everything():
    def penalty(threshold, design_db, true_db, p):
        scenario = engine.Appearance(snr_db=true_db, p=p)
        return engine.exact_penalty(detectors.cusum(design_db), scenario, threshold)

    point = np.array([3.0, -2.0, 0.0, 0.005])
    slopes = jax.jit(jax.grad(penalty, (0, 1, 2, 3)))(*point)
    nudges = np.diag([0.05, 0.1, 0.1, 1e-4])
    expected = [(penalty(*(point + h)) - penalty(*(point - h))) / (2 * h.sum()) for h in nudges]
    np.testing.assert_allclose(slopes, expected, rtol=0.01)


@pytest.mark.parametrize(
    ("detector", "thresholds"),
    [(detectors.cusum(0), [1.7, 10.0]), (detectors.shiryaev(0, p=0.005), [114.0, 11_400.0])],
    ids=["cusum", "shiryaev"],
)
@pytest.mark.slow
def test_smoothed_slope_is_within_five_percent_of_the_exact_one(detector, thresholds):
    scenario = engine.Appearance()
    for threshold in thresholds:
        smoothed = jax.grad(engine.smoothed_penalty, 2)(
            detector, scenario, threshold, realizations=5e4
        )
        assert float(smoothed) == pytest.approx(
            float(jax.grad(engine.exact_penalty, 2)(detector, scenario, threshold)), rel=0.05
        )


@pytest.mark.parametrize(
    ("detector", "scenario", "message"),
    [
        (detectors.glr_cusum(), engine.Appearance(), "glr_cusum has no exact solution"),
        (detectors.cusum(0), engine.Appearance(fading="rayleigh"), "does not fade"),
    ],
)
def test_what_has_no_exact_curve_is_refused(detector, scenario, message):
    with pytest.raises(engine.InputError, match=message):
        engine.exact_curve(detector, scenario, [3])


def test_exact_mean_times_to_false_alarm():
    times = engine.mean_time_to_false_alarm(
        detectors.cusum(0), [0, 1e-9, 7, 25, 26], precision=0.003
    )
    # Just above 0 it alarms on the first sample over 2 ln 2; high up, e times later per nat.
    np.testing.assert_allclose(times.mtfa[:3], [1, 4, 14_249], rtol=1e-3)
    assert times.mtfa[4] / times.mtfa[3] == pytest.approx(math.e, rel=0.005)


def test_simulated_mean_times_have_no_cap():
    detector, thresholds = detectors.shiryaev(0, p=0.005), [3, 800]
    exact = engine.mean_time_to_false_alarm(detector, thresholds)
    simulated = engine.mean_time_to_false_alarm(detector, thresholds, method="simulation")
    assert exact.mtfa[1] > 1024 and np.all(simulated.mtfa_se <= 0.01 * simulated.mtfa)
    assert np.all(np.abs(simulated.mtfa - exact.mtfa) < 4 * simulated.mtfa_se)
    with pytest.raises(engine.InputError, match="too long to simulate plainly"):
        engine.mean_time_to_false_alarm(detector, [1e12], estimator="plain")
