"""Error bars must cover where the event that matters is seldom or never drawn."""

import functools
import math

import jax.numpy as jnp
import numpy as np
import pytest
import scipy

from quicksense import detectors, engine, optim
from quicksense.engine import Appearance, Switching

slow = functools.partial(pytest.param, marks=pytest.mark.slow)


def scores(run, truth, name, seeds):
    """Each seed's errors in units of its standard errors, and the median relative error."""
    results = [run(seed=seed) for seed in range(seeds)]
    values, errors = (np.array([getattr(x, n) for x in results]) for n in (name, f"{name}_se"))
    return (values - truth) / errors, np.median(errors / truth, 0)


def assert_covers(z):
    """A share under this comes about once in a hundred times from true 95% intervals."""
    assert (np.abs(z) < 1.96).mean() >= scipy.stats.binom.ppf(0.01, len(z), 0.95) / len(z)
    assert np.abs(z).max() < 4.5


@pytest.mark.parametrize(
    ("detector", "scenario", "thresholds"),
    [
        (detectors.cusum(0), Appearance(snr_db=10), [12, 20, 25]),
        (detectors.cusum(-5), Appearance(snr_db=5), [12]),
        (detectors.cusum(-10), Appearance(snr_db=-10), [8, 11]),
        (detectors.cusum(0), Appearance(p=0.2), [8, 12]),
        slow(detectors.cusum(0), Appearance(fading="rayleigh"), [8, 20, 25]),
        slow(detectors.cusum(0), Appearance(signal="qpsk", fading="rician"), [20]),
        slow(detectors.cusum(0), Appearance(snr_db=60), [11, 20]),
        slow(detectors.cusum(20), Appearance(snr_db=20), [8, 20]),
        slow(detectors.cusum(0), Appearance(snr_db=3, p=0.002, horizon=20_000), [22]),
        slow(detectors.shiryaev(-3, 0.02), Appearance(snr_db=8, p=0.02), [1e4, 1e8, 1e11]),
    ],
)
def test_rare_false_alarms_at_any_true_signal(detector, scenario, thresholds):
    noise = Appearance(p=scenario.p, horizon=scenario.horizon)
    exact = engine.exact_curve(detector, noise, thresholds, precision_of="pfa", precision=0.003)
    run = functools.cache(
        lambda seed: engine.delay_curve(detector, scenario, thresholds, seed=seed)
    )
    for name in ("pfa", "dfa"):
        z, relative = scores(run, getattr(exact, name), name, seeds=6)
        assert_covers(z)
        assert relative.max() < 0.1


class Spike(detectors.Detector):
    """Alarms on one loud sample, or with `sign` -1 on one whose I is far below 0."""

    sign: float = 1.0
    needs_iq = True

    def init(self):
        return 0.0

    def step(self, state, observation):
        return state, jnp.where(self.sign > 0, observation.energy, -observation.iq.real)


@pytest.mark.slow
@pytest.mark.parametrize("rare_alarms", [True, False])
@pytest.mark.parametrize(
    ("sign", "thresholds", "hazard"),
    [(1, [12.0, 27], lambda x: np.exp(-x)), (-1, [3.0, 4.8], lambda x: scipy.special.erfc(x) / 2)],
)
def test_rare_false_alarms_of_a_users_detector(sign, thresholds, hazard, rare_alarms):
    rate, p = hazard(np.array(thresholds)), 0.005
    truth = rate * (1 - p) * (1 - ((1 - p) * (1 - rate)) ** 1000) / (1 - (1 - p) * (1 - rate))
    curve = functools.partial(engine.delay_curve, Spike(sign), Appearance(), thresholds)
    z, relative = scores(
        functools.partial(curve, rare_alarms=rare_alarms, realizations=100_000),
        truth,
        "pfa",
        seeds=12,
    )
    assert_covers(z)
    assert (relative.max() < 0.2) == rare_alarms


class Tone(detectors.Detector):
    """The power at 0 Hz of each 64 samples, which is exponential on noise."""

    needs_iq = True

    def init(self):
        return jnp.complex64(0), 0

    def step(self, state, observation):
        total, count = state[0] + observation.iq, (state[1] + 1) % 64
        return (total * (count > 0), count), jnp.abs(total) ** 2 / 64 * (count == 0)


def test_alarms_that_no_proposal_resembles_keep_a_wide_error():
    thresholds = np.array([16, 20, 23])
    truth = np.exp(-thresholds) * (0.995 ** np.arange(64, 1000, 64)).sum()
    curve = engine.delay_curve(Tone(), Appearance(snr_db=10), thresholds, realizations=20_000)
    assert (np.abs(curve.pfa - truth) < curve.pfa_se).all() and curve.pfa_se.max() < 1e-4


@pytest.mark.parametrize(("snr_db", "p"), [(10, 1e-8), slow(0, 1e-6), slow(10, 3e-5)])
def test_delays_when_the_user_seldom_appears(snr_db, p):
    problem = detectors.cusum(snr_db), Appearance(snr_db=snr_db, p=p), [14]
    run = functools.cache(lambda seed: engine.delay_curve(*problem, realizations=3200, seed=seed))
    for name in ("dd", "pfa", "gp"):
        assert_covers(scores(run, getattr(engine.exact_curve(*problem), name), name, seeds=30)[0])


@pytest.mark.parametrize(
    ("snr_db", "k_factor"), [(40, 0), (30, 3), slow(60, 0), slow(15, 10), slow(20, 10)]
)
def test_a_strong_signals_delay_includes_its_deep_fades(snr_db, k_factor):
    """Given the fade, `Spike` waits a geometric time for its first loud sample."""
    threshold, p, horizon = 22.0, 0.02, 300
    gains = np.geomspace(1e-12, 40, 20_000)
    density = scipy.stats.ncx2.pdf(gains, 2, 2 * k_factor, scale=1 / (2 * k_factor + 2))
    hazard, change = np.exp(-threshold / (1 + 10 ** (snr_db / 10) * gains)), np.arange(horizon)
    waits = -np.expm1(np.outer(horizon - change, np.log1p(-hazard))) / hazard
    truth = np.trapezoid(p * (1 - p) ** change @ waits * density, gains)
    fading = {"fading": "rician", "k_factor": k_factor} if k_factor else {"fading": "rayleigh"}
    scenario = Appearance(snr_db=snr_db, p=p, horizon=horizon, **fading)
    curve = functools.partial(
        engine.delay_curve, Spike(), scenario, threshold, realizations=10_000, rare_alarms=False
    )
    assert_covers(scores(curve, truth, "dd", seeds=40)[0])


@pytest.mark.parametrize("k_factor", [0, 3, 1000])
def test_rician_gains_are_the_laws_quantiles(k_factor):
    fades = np.geomspace(1e-12, 25, 1000, dtype=np.float32)
    law = scipy.stats.ncx2(2, 2 * k_factor, scale=1 / (2 * k_factor + 2))
    truth = np.where(fades < 1, law.ppf(-np.expm1(-fades.astype(float))), law.isf(np.exp(-fades)))
    gains = Appearance(fading="rician", k_factor=k_factor).gain(None, jnp.asarray(fades))
    assert np.asarray(gains) == pytest.approx(truth, rel=2e-5)


@pytest.mark.slow
def test_unseen_alarms_allow_for_the_weight_of_strong_channels():
    truth = engine.exact_curve(detectors.cusum(0), Appearance(), 9).dfa
    faded = Appearance(snr_db=35, fading="rayleigh")
    curve = functools.partial(
        engine.delay_curve, detectors.cusum(0), faded, 9, realizations=5000, rare_alarms=False
    )
    assert_covers(scores(curve, truth, "dfa", seeds=40)[0])


@pytest.mark.parametrize("p", [slow(1e-6), slow(1e-9)])
def test_the_best_threshold_when_the_user_seldom_appears(p):
    problem = detectors.cusum(0), Appearance(p=p)
    found = optim.best_threshold(*problem, realizations=5000)
    assert found.limit is None
    penalty = engine.exact_curve(*problem, found.threshold).gp[0]
    assert penalty < 1.01 * optim.exact_threshold(*problem).gp


def test_a_precision_of_pfa_is_met_or_said_to_be_missed():
    curve = functools.partial(
        engine.delay_curve, detectors.cusum(0), Appearance(snr_db=10), 20, precision_of="pfa"
    )
    met, missed = curve(precision=0.02), curve(precision=0.002, realizations=5000)
    assert met.stopped == "precision" and met.pfa_se <= 0.02 * met.pfa
    assert missed.stopped == "realizations"


def test_a_rate_past_resolving_is_bounded_by_those_below_it():
    curve = engine.delay_curve(detectors.cusum(0), Appearance(snr_db=10), [20, 1e4])
    assert curve.pfa[1] < 1e-30 and 0 < curve.pfa_se[1] < curve.pfa[0]


def test_the_sprts_rates_at_40_db():
    """One sample nearly always decides. A second adds 1e-3 of the rates, which is summed here."""
    snr, lower, upper = 1e4, -7.0, 7.0
    slope, offset = snr / (1 + snr), math.log1p(snr)

    def misses(total):
        return -np.expm1(-np.maximum(lower - total + offset, 0) / (slope * (1 + snr)))

    totals = np.linspace(lower, upper, 10_001)
    density = np.exp(-(totals + offset) / snr) / snr
    pmd = misses(0) + np.trapezoid(density * misses(totals), totals)
    beyond = np.exp(-(totals + offset) / slope - (upper - totals + offset) / slope) / slope
    pfa = math.exp(-(upper + offset) / slope) + np.trapezoid(beyond, totals)
    run = functools.partial(engine.sprt_errors, 40, lower, upper, realizations=1000)
    assert_covers(scores(run, pmd, "pmd", seeds=40)[0])
    found = run()
    assert found.pfa == pytest.approx(pfa, rel=2e-4) and found.pfa_se < 1e-4 * pfa


@pytest.mark.parametrize(("p", "threshold"), [(1e-6, 3), (1e-9, 10), (3e-5, 1), (6e-5, 6)])
def test_frames_when_the_user_seldom_appears(p, threshold):
    costs = functools.partial(
        engine.frame_costs, detectors.cusum(5), Switching(p=p), 3, 18, threshold
    )
    exact = costs(estimator="exact", precision=1e-6)
    run = functools.cache(lambda seed: costs(realizations=1000, seed=seed))
    for name in ("t_int", "t_sow"):
        assert_covers(scores(run, getattr(exact, name), name, seeds=30)[0])


@pytest.mark.slow
def test_recoverys_mean_errors_when_it_seldom_fails():
    spikes = engine.Spikes(length=128, spikes=8)
    recover = functools.partial(
        engine.recovery_errors, detectors.omp(8), engine.Gaussian(), spikes, [55, 65]
    )
    # From 500,000 realizations on seed 99, whose errors are a twentieth of each run's.
    truths = {
        "mse": [3.6136e-5, 1.3250e-5],
        "error": [0.014188, 0.013071],
        "success": [0.995864, 0.998966],
    }
    run = functools.cache(recover)
    for name, truth in truths.items():
        assert_covers(scores(run, np.array(truth), name, seeds=40)[0])
