"""The rule that is designed for a scenario, against Bayes's rule written out and against CUSUM."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from hypothesis import given, strategies as st
from scipy.special import logsumexp

from quicksense import detectors, engine, hardware, optim
from quicksense.detectors import Observation, trajectory
from quicksense.detectors.contract import advance, initial_state
from quicksense.optim.designs.sequential import log_ratio_for, shiryaev_for

slow = pytest.mark.slow
P = 0.005
EVERYTHING = engine.Appearance(impulse_probability=0.02, noise_uncertainty_db=2, fading="rayleigh")


class Bursts(engine.GaussianNoise):
    def power(self, stream, index):
        return jnp.where(stream.uniform(index // 50) < 0.05, 10.0, 1.0)


def log_density(energy, power, chance):
    calm = np.log1p(-chance) - energy / power - np.log(power)
    return np.logaddexp(calm, np.log(chance) - energy / (power + 100) - np.log(power + 100))


@jax.jit
def along(detector, iq, elapsed=None):
    seen = Observation(jnp.abs(iq) ** 2, jnp.ones(len(iq)), iq, jnp.ones(len(iq)))
    seen = seen if elapsed is None else seen._replace(elapsed=elapsed)
    first = initial_state(detector, jax.tree.map(lambda x: x[0], seen))
    return jax.lax.scan(lambda state, x: advance(detector, state, x)[:2], first, seen)[1]


def white(seed, *shape):
    pairs = np.random.default_rng(seed).standard_normal((*shape, 2)) / np.sqrt(2)
    return pairs.view(complex)[..., 0].astype(np.complex64)


def least_gp(detector, scenario, realizations=20_000):
    levels = np.arange(1, 65) / 4
    thresholds = np.exp(levels) if detector.scale == "linear" else levels
    curve = engine.delay_curve(
        detector, scenario, thresholds, realizations=realizations, rare_alarms=False
    )
    return curve.gp.min(), curve.gp_se[curve.gp.argmin()]


@pytest.fixture(scope="module")
def rule():
    return shiryaev_for(EVERYTHING)


def test_the_ideal_case_gets_plain_shiryaev():
    assert repr(shiryaev_for(engine.Appearance(snr_db=3, p=0.01))) == repr(
        detectors.shiryaev(3, 0.01)
    )
    assert shiryaev_for(engine.Appearance(gains_db=[2, 2])).snr_db == 2


def test_the_ratio_is_exact_under_impulses_at_unequal_receivers():
    scenario = engine.Switching(snr_db=0, gains_db=[0, 10], noise_db=10, impulse_probability=0.01)
    ratio, energies = log_ratio_for(scenario), np.array([[0, 1], [30, 80], [5, 3000]], np.float32)
    exact = log_density(energies, np.array([11, 20]), 0.01) - log_density(energies, 10, 0.01)
    found = jax.jit(jax.vmap(lambda x: ratio(Observation(x))))(energies)
    np.testing.assert_allclose(found, exact.sum(1), atol=1e-4)
    with pytest.raises(engine.InputError, match="designed for 2 receivers"):
        ratio(Observation(jnp.ones(3)))


@given(seed=st.integers(0, 10**6), change=st.integers(0, 60))
def test_the_statistic_is_the_posterior_odds(rule, seed, change):
    energies = np.random.default_rng(seed).standard_exponential(60)
    energies[change:] *= 2
    energies[seed % 60] *= 50
    levels = rule.ratio.idle.powers[0, :, 0]
    powers = rule.ratio.busy.powers[0, :, 0].reshape(len(levels), -1)
    idle = log_density(energies[:, None, None], levels[:, None], 0.02)
    busy = log_density(energies[:, None, None], powers, 0.02)
    prior = np.log(rule.noise_prior)[:, None]
    for n in (1, 20, 60):
        changed = [
            k * np.log1p(-P) + prior + np.log(rule.slow_prior) + idle[:k].sum(0) + busy[k:n].sum(0)
            for k in range(n)
        ]
        odds = logsumexp(changed) - logsumexp(n * np.log1p(-P) + prior + idle[:n].sum(0))
        assert np.log(trajectory(rule, energies)[0][n - 1]) == pytest.approx(odds, abs=1e-3)


def test_a_saved_rule_is_the_same_rule(rule, tmp_path):
    optim.save_detector(tmp_path / "rule.json", rule, 100)
    loaded = optim.load_detector(tmp_path / "rule.json").detector
    energies = np.abs(white(0, 60)) ** 2
    np.testing.assert_array_equal(trajectory(loaded, energies)[0], trajectory(rule, energies)[0])
    assert "grid of 9" in loaded.approximations


def test_a_scenario_that_makes_its_own_samples_is_refused():
    class Own(engine.Appearance):
        def observe(self, lanes, truth, index, iq):
            return super().observe(lanes, truth, index, iq)

    for scenario in (Own(), engine.Band()):
        with pytest.raises(engine.InputError, match=type(scenario).__name__):
            shiryaev_for(scenario)


@slow
def test_a_gap_counts_as_samples_that_say_nothing():
    rule = shiryaev_for(engine.Appearance(noise_db=1e-6, p=0.1))
    silent = np.sqrt(np.full(8, 2 * np.log(2), np.complex64))
    gapped = along(rule, silent[:2], np.array([3, 5], np.float32))
    np.testing.assert_allclose(gapped, along(rule, silent)[np.array([2, 7])], rtol=1e-4)


@slow
def test_receivers_that_share_a_waveform_are_combined():
    rule = shiryaev_for(engine.Appearance(gains_db=[0, 10], shared_waveform=True))
    iq = white(1, 50, 2)
    combined = np.abs(iq @ np.sqrt([1 / 11, 10 / 11])) ** 2
    expected = trajectory(detectors.shiryaev(10 * np.log10(11), P), combined)[0]
    np.testing.assert_allclose(along(rule, iq), expected, rtol=1e-3)
    assert not rule.approximations


@slow
@pytest.mark.parametrize("keys", [{}, {"noise_correlation": 0.9}])
def test_long_runs_and_huge_energies_stay_finite(keys, tmp_path):
    scenario = engine.Appearance(noise_uncertainty_db=2, impulse_probability=0.01, **keys)
    optim.save_detector(tmp_path / "rule.json", shiryaev_for(scenario))
    rule, iq = optim.load_detector(tmp_path / "rule.json").detector, white(2, 10**6)
    iq[1000:1100], iq[2000:2100], iq[3000] = 0, 1e15, 1e30
    for each in (rule, rule.mirror()):
        found = along(each, iq)
        assert np.isfinite(found).all() and (found >= 0).all()
    if not keys:
        # After all that, it still tells noise from a signal.
        iq[-200:] *= np.sqrt(3)
        found = along(rule, iq)
        assert np.median(found[-2000:-200]) < 100 and found[-1] > 1e6


@slow
@pytest.mark.parametrize(
    ("keys", "expected", "error"),
    [({"impulse_probability": 0.01}, 10.104, 0.011), ({"noise_uncertainty_db": 2}, 12.150, 0.016)],
)
def test_the_least_penalty_is_that_of_an_independent_simulation(keys, expected, error):
    scenario = engine.Appearance(**keys)
    gp, se = least_gp(shiryaev_for(scenario), scenario, 200_000)
    assert abs(gp - expected) < 4 * np.hypot(se, error) < 0.01 * expected


@slow
@pytest.mark.parametrize(
    ("keys", "share"),
    [
        ({"fading": "rayleigh", "doppler": 0.01}, 0.98),
        ({"signal": "qpsk"}, 0.7),
        ({"noise": Bursts()}, 0.88),
    ],
    ids=str,
)
def test_an_approximate_rule_says_so_and_beats_cusum(keys, share):
    scenario = engine.Appearance(**keys)
    rule = shiryaev_for(scenario)
    assert rule.approximations
    assert least_gp(rule, scenario)[0] < share * least_gp(detectors.cusum(0), scenario)[0]


@slow
def test_recorded_noise_in_any_unit_gives_back_its_own_law():
    impulses = np.random.default_rng(3).random(2**18) < 0.01
    samples = 1e-7 * white(4, 2**18) * np.sqrt(1 + 100 * impulses)
    rule = shiryaev_for(engine.Appearance(noise=hardware.RecordedNoise.of(samples)))
    law = rule.ratio.idle
    # Some 2600 impulses fix their chance and power within about 3%.
    np.testing.assert_allclose(law.weights.ravel(), [0.99, 0.01], rtol=0.12)
    np.testing.assert_allclose(law.powers.ravel(), [0.5, 50.5], rtol=0.12)
    assert rule.predicted is None


@slow
def test_the_rule_beats_cusum_in_frames():
    scenario = engine.Switching(noise_correlation=0.8)
    matched, cusum = (
        engine.frame_costs(detector, scenario, 3, 18, thresholds, realizations=1000).gc.min()
        for detector, thresholds in [
            (shiryaev_for(scenario), [100, 400, 1000]),
            (detectors.cusum(5), [0.5, 1, 2]),
        ]
    )
    assert matched < 0.85 * cusum


@slow
def test_the_command_designs_for_the_scenario_and_says_how(quicksense):
    small = "detector=matched thresholds=[100] realizations=1000 figures=false"
    # The fading changes the rule, and so its false alarms.
    done = quicksense(f"task=false_alarms scenario.fading=rayleigh {small}")
    assert done.returncode == 0 and "The fixed gain is taken from a grid" in done.stdout


@slow
def test_a_replay_fits_the_rule_to_the_recording(run):
    impulses = np.random.default_rng(5).random(40_000) < 0.01
    np.save("noise.npy", white(6, 40_000) * np.sqrt(1 + 100 * impulses))
    keys = "capture.path=noise.npy capture.noise=[0,40000] thresholds=[1000,3000] figures=false"
    rows = run(f"task=replay detector=matched realizations=1000 {keys}").rows
    best = {x: min(r["gp"] for r in rows if r["samples"] == x) for x in ("replayed", "simulated")}
    # Half of the nominal power is in the impulses, so a rule that skips them gains 3 dB.
    assert best["replayed"] < 0.7 * best["simulated"]
