import numpy as np
import pytest
from reference import NAMES, ROWS, built_in, find

from quicksense import detectors, engine


def assert_within_errors(value, error, expected, expected_error=0):
    assert np.all(np.abs(value - expected) <= 4 * np.hypot(error, expected_error))


@pytest.mark.parametrize("row", ROWS, ids=str)
def test_reference_penalties(row):
    count = 4000 if row.name == "lc_glr_shiryaev" else 40_000
    curve = engine.delay_curve(row.detector, row.scenario, [row.threshold], realizations=count)
    assert_within_errors(curve.gp, curve.gp_se, row.gp, row.gp_se or 2e-4 * row.gp)
    assert curve.gp_se < 0.015 * row.gp


@pytest.mark.parametrize(
    ("name", "snr_db", "threshold", "gp", "gp_se"),
    [
        ("glr_cusum", -5, 2.2758, 24.52, 0.02),
        ("glr_cusum", 0, 3.0599, 21.72, 0.02),
        ("glr_cusum", 5, 4.4773, 16.41, 0.03),
        ("lc_glr_shiryaev", 0, 449.84, 20.09, 0.06),
    ],
)
@pytest.mark.slow
def test_reference_penalties_under_fading(name, snr_db, threshold, gp, gp_se):
    scenario = engine.Appearance(snr_db=snr_db, fading="rayleigh")
    curve = engine.delay_curve(built_in(name), scenario, [threshold], precision=0.003)
    assert_within_errors(curve.gp, curve.gp_se, gp, gp_se)


def test_a_tiny_false_alarm_duration_is_resolved():
    curve = engine.delay_curve(
        detectors.cusum(snr_db=0), engine.Appearance(), [12], realizations=2e5
    )
    assert_within_errors(curve.dd, curve.dd_se, 38.556, 0.005)
    assert_within_errors(curve.dfa, curve.dfa_se, 0.01532, 5e-6)
    assert curve.dfa_se < 0.01 * curve.dfa


@pytest.mark.parametrize(
    ("row", "estimator", "count"),
    [
        (find("cusum", 0), "posterior", 2000),
        pytest.param(find("cusum", 0), "plain", 2000, marks=pytest.mark.slow),
        pytest.param(find("cusum", -5), "posterior", 1000, marks=pytest.mark.slow),
        pytest.param(find("shiryaev", 5), "posterior", 2000, marks=pytest.mark.slow),
    ],
    ids=str,
)
def test_intervals_cover_the_exact_values(row, estimator, count):
    curves = [
        engine.delay_curve(
            row.detector,
            row.scenario,
            [row.threshold],
            realizations=count,
            seed=seed,
            estimator=estimator,
        )
        for seed in range(300)
    ]
    for name in ("dd", "dfa", "gp"):
        errors = [
            (getattr(c, name) - getattr(row, name)) / getattr(c, f"{name}_se") for c in curves
        ]
        assert 0.90 <= np.mean(np.abs(errors) <= 1.96) <= 0.99, name


@pytest.mark.slow
def test_stopping_at_a_precision_is_unbiased():
    row = find("cusum", 5, p=0.05)
    curves = [
        engine.delay_curve(row.detector, row.scenario, [row.threshold], precision=0.003, seed=seed)
        for seed in range(300)
    ]
    gp = np.array([curve.gp[0] for curve in curves])
    assert all(c.stopped == "precision" and c.gp_se <= 0.003 * c.gp for c in curves)
    assert len({curve.realizations for curve in curves}) > 20
    assert_within_errors(gp.mean(), gp.std() / np.sqrt(len(gp)), row.gp, 1e-4 * row.gp)


@pytest.mark.parametrize("fading", ["none", "rayleigh"])
@pytest.mark.slow
def test_estimators_agree_for_a_misjudged_design(fading):
    scenario = engine.Appearance(snr_db=-3, p=0.002, horizon=1500, fading=fading)
    plain, posterior = (
        engine.delay_curve(
            detectors.cusum(snr_db=2),
            scenario,
            [1, 4, 8],
            realizations=1e5,
            seed=seed,
            estimator=estimator,
        )
        for seed, estimator in enumerate(["plain", "posterior"])
    )
    for name in ("dd", "dfa", "gp", "pfa", "conditional_delay", "censored"):
        values = [
            getattr(curve, column)
            for curve in (plain, posterior)
            for column in (name, f"{name}_se")
        ]
        assert_within_errors(*values)
    assert np.all(posterior.gp_se < plain.gp_se)


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize("snr_db", [-30, 40])
def test_extreme_snrs_and_thresholds_stay_finite(name, snr_db):
    scenario = engine.Appearance(snr_db=snr_db, horizon=400)
    curve = engine.delay_curve(
        built_in(name, snr_db), scenario, [1e-3, 50, 1e30], realizations=1000
    )
    assert all(np.isfinite(column).all() for column in curve.to_table().values())
    assert np.all(np.diff(curve.dd) >= 0) and np.all(curve.gp_se > 0)
    if snr_db == 40 and "shiryaev" in name:
        # Almost every first sample of so strong a signal is past even the top threshold.
        assert curve.conditional_delay[2] == pytest.approx(1, abs=0.05)


@pytest.mark.slow
def test_a_horizon_of_a_million_keeps_its_digits():
    horizon, p = 10**6, 1e-6
    scenario = engine.Appearance(snr_db=-30, p=p, horizon=horizon)
    curve = engine.delay_curve(detectors.cusum(snr_db=-30), scenario, [1e30], realizations=1000)
    never_alarming = horizon - (1 - p) * (1 - (1 - p) ** horizon) / p
    assert curve.censored == 1
    assert_within_errors(curve.dd, curve.dd_se, never_alarming)
    assert curve.dd_se < 0.01 * curve.dd


@pytest.mark.parametrize("estimator", ["plain", "posterior"])
def test_a_change_that_seldom_comes_before_the_horizon_is_still_measured(estimator):
    scenario, detector = engine.Appearance(snr_db=3, p=1e-8, horizon=300), detectors.cusum(3)
    exact = engine.exact_curve(detector, scenario, [3, 30], precision=0.01)
    curve = engine.delay_curve(detector, scenario, [3, 30], realizations=5000, estimator=estimator)
    for name in ("dd", "gp", "censored"):
        assert_within_errors(
            *(getattr(c, key) for c in (curve, exact) for key in (name, f"{name}_se"))
        )
    assert curve.dd[1] == pytest.approx(exact.dd[1], rel=0.1)


def test_an_event_never_seen_is_not_given_an_error_of_zero():
    curve = engine.delay_curve(
        detectors.cusum(snr_db=0), engine.Appearance(), [16], realizations=1000, estimator="plain"
    )
    assert curve.dfa == curve.pfa == 0
    assert 1.96 * curve.pfa_se == pytest.approx(3 / 1000, rel=0.01)
    assert 1.96 * curve.dfa_se == pytest.approx(3 * 200 / 1000, rel=0.01)
