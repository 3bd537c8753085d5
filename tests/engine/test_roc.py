import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy import optimize, stats

from quicksense import detectors, engine, optim
from quicksense.detectors.cooperative import relay
from quicksense.engine.models.source import Source
from quicksense.engine.montecarlo.streams import seed_stream

ENERGY, MATCHED = detectors.energy(), detectors.matched_filter()
FADED = engine.Band(fading="rayleigh")


def agree(values, errors, expected, expected_errors=0):
    return np.all(np.abs(values - np.array(expected)) < 4 * np.hypot(errors, expected_errors))


class OwnEnergy(detectors.BlockDetector):
    """It comes with no theory, so its threshold is calibrated."""

    needs_iq = True

    def statistic(self, block):
        return jnp.sum(block.iq.real**2 + block.iq.imag**2)


def test_exact_laws_reach_rare_false_alarms():
    roc = engine.roc(ENERGY, engine.Band(), [0.1, 1e-8])
    np.testing.assert_allclose(stats.gamma(100).sf(roc.threshold[0]), [0.1, 1e-8], 1e-6)
    np.testing.assert_allclose(roc.pd, stats.gamma(100, scale=1.1).sf(roc.threshold), 1e-6)
    assert roc.threshold[0, 0] == pytest.approx(113.0105, abs=5e-5) and roc.realizations == 0
    assert engine.roc(ENERGY, FADED, 0.1, snr_db=[-5, 0]).to_xarray().pd.dims == ("snr_db", "pfa")


@pytest.mark.parametrize(
    ("detector", "link"),
    [
        (ENERGY, {"samples": 10_000, "snr_db": -17, "noise_uncertainty_db": 0.05}),
        (ENERGY, {"samples": 2, "snr_db": 3, "signal": "qpsk", "fading": "rician"}),
        (detectors.matched_filter(False), {"snr_db": -14, "signal": "bpsk", "fading": "rayleigh"}),
    ],
)
def test_simulation_agrees_with_theory(detector, link):
    roc = engine.roc(detector, engine.Band(**link), [0.5, 0.1, 1e-3], realizations=500_000)
    assert agree(roc.pd, roc.pd_se, roc.pd_theory) and np.all(roc.pd_se < 1e-3)


def test_errors_include_the_calibration():
    band, rates = engine.Band(samples=16, snr_db=-3, signal="qpsk"), [0.1, 0.01]
    exact = engine.roc(ENERGY, band, rates)
    runs = [
        engine.roc(OwnEnergy(), band, rates, realizations=5000, seed=seed) for seed in range(80)
    ]
    for name in ("pd", "threshold"):
        scores = np.array(
            [(getattr(x, name) - getattr(exact, name)) / getattr(x, f"{name}_se") for x in runs]
        )
        assert np.all(abs(scores.mean(0)) < 0.45) and np.all(abs(scores.std(0) - 1) < 0.3)
    assert runs[0].pd_se[0, 1] > 1.5 * np.sqrt(0.25 / 5000)
    assert engine.roc(OwnEnergy(), band, rates).pd_se.max() <= 0.005


def test_uncertain_noise_builds_a_wall():
    def pd(samples, uncertainty):
        band = engine.Band(snr_db=-15, samples=samples, noise_uncertainty_db=uncertainty)
        return engine.roc(ENERGY, band, 0.1).pd.item()

    assert pd(100_000, 0) > 0.999 and pd(1_000_000, 1) < pd(100_000, 1) + 0.005 < 0.2


@pytest.mark.parametrize(
    ("signal", "lag", "correlation", "is_real"),
    [
        ("gaussian", 1, 0, False),
        ("bpsk", 2, 0.75, True),
        ("qpsk", 4, 0.5, False),
        ("ofdm", 64, 0.2, False),
    ],
)
def test_waveforms(signal, lag, correlation, is_real):
    streams = seed_stream(0).fork(np.arange(2000))
    waveforms = jax.vmap(Source(signal=signal).waveform, (0, None), 1)
    x = np.array(jax.jit(waveforms)(streams, jnp.arange(240)))
    assert np.mean(abs(x) ** 2) == pytest.approx(1, abs=0.01) and abs(np.mean(x**2)) < 0.07
    assert np.mean(x[lag:] * x[:-lag].conj()) == pytest.approx(correlation, abs=0.01)
    assert (abs(np.mean(x**2, 0)).mean() > 0.99) == is_real


def test_change_detectors_take_the_same_signals():
    scenario = engine.Appearance(
        signal="qpsk", noise_uncertainty_db=1, fading="rician", p=0.05, horizon=60
    )
    curve = engine.delay_curve(detectors.cusum(0), scenario, 2, realizations=100_000)
    rng, count = np.random.default_rng(0), 100_000

    def normal(*shape):
        return rng.standard_normal((count, *shape, 2)).view(complex)[..., 0] / 2**0.5

    change, gain = np.minimum(rng.geometric(0.05, count) - 1, 60), (3**0.5 + normal()) / 2
    y = normal(60) * 10 ** (rng.uniform(-1, 1, (count, 1)) / 20)
    y += gain[:, None] * (np.arange(60) >= change[:, None])
    walk = np.cumsum(abs(y) ** 2 / 2 - np.log(2), 1)
    alarms = walk - np.minimum(np.minimum.accumulate(walk, 1), 0) >= 2
    late = np.where(alarms.any(1), alarms.argmax(1) + 1, 60) - change
    assert curve.estimator == "plain"
    for name, times in (("dd", np.maximum(late, 0)), ("dfa", np.maximum(-late, 0))):
        assert agree(
            getattr(curve, name), getattr(curve, f"{name}_se"), times.mean(), stats.sem(times)
        )


def test_geolocation_with_equal_priors():
    snrs = [-20, -15, -10, -5, 0, 5]
    roc = engine.roc(optim.geolocation_for, FADED, snr_db=snrs)
    thresholds = [detectors.geolocation(snr).energy_threshold(100) for snr in snrs]
    np.testing.assert_allclose(
        thresholds, [100.9723, 102.8082, 106.6583, 112.1174, 117.9909, 123.5649], atol=6e-5
    )
    np.testing.assert_allclose(
        roc.pd[:, 0], [0.48748, 0.49558, 0.54816, 0.68170, 0.82979, 0.92514], atol=6e-6
    )
    np.testing.assert_allclose(
        roc.pfa[:, 0], [0.44819, 0.37771, 0.24675, 0.11526, 0.04145, 0.01301], atol=6e-6
    )
    energy = engine.roc(ENERGY, FADED, 0.1, snr_db=snrs)
    np.testing.assert_allclose(
        energy.pe[:, 0], [0.48977, 0.46150, 0.36632, 0.21718, 0.11537, 0.07226], atol=6e-6
    )
    taylor = engine.roc(
        lambda band: optim.geolocation_for(band, terms=4), FADED, snr_db=snrs, realizations=50_000
    )
    assert agree(
        taylor.pe[:, 0], taylor.pe_se[:, 0], [0.5, 0.4998, 0.3598, 0.2168, 0.1058, 0.0439], 5e-5
    )


def test_geolocation_with_an_admissible_power():
    band, snrs = FADED.replace(admissible_db=-15), [-20, -15, -10, -5, 0, 5]
    expected = {
        "chapter": [0.04233, 0.35010, 0.26590, 0.09509, 0.03112, 0.00995],
        "minimum_error": [0.04233, 0.34900, 0.26107, 0.09455, 0.03103, 0.00992],
    }
    for rule, errors in expected.items():
        roc = engine.roc(lambda at, rule=rule: optim.geolocation_for(at, rule), band, snr_db=snrs)
        np.testing.assert_allclose(roc.pe[:, 0], errors, atol=6e-6)
    on_noise = band.replace(weak_signal=False)
    best = optim.geolocation_for(on_noise, "minimum_error")
    assert best.energy_threshold(100) == pytest.approx(94.077, abs=6e-4)
    assert engine.roc(best, on_noise).pe.item() == pytest.approx(0.24938, abs=6e-6)
    simulated = engine.roc(ENERGY, band, thresholds=113.0105, realizations=500_000)
    assert agree(simulated.pe, simulated.pe_se, 0.43245)


def test_the_mean_snr_from_a_table_of_transmitters(tmp_path):
    (tmp_path / "a.csv").write_text(
        "name,lat,lon,frequency_mhz,power_dbm,admissible_dbm\nA,51,4,600,30,-110\nB,50,4,700,90,-120\n"
    )
    band = engine.band_at(tmp_path / "a.csv", 50, 4, 602, noise_dbm=-100)
    # One degree of latitude is 111.195 km.
    loss = 32.448 + 20 * np.log10(111.195 * 600)
    assert (band.snr_db, band.admissible_db) == pytest.approx((130 - loss, -10), abs=2e-3)


def cooperative(fading):
    return engine.Band(
        samples=50, signal="bpsk", snr_db=-12, gains_db=[-10, -6, -3, 0], fading=fading
    )


@pytest.mark.parametrize(
    ("fading", "errors"),
    [
        ("none", [0.17787, 0.10189, 0.27492, 0.45280, 0.08866, 0.12033]),
        ("rayleigh", [0.19531, 0.16981, 0.34630, 0.47330, 0.14599, 0.20346]),
    ],
)
def test_hard_fusion(fading, errors):
    band, local = cooperative(fading), stats.norm.isf(0.1)
    found = [
        engine.roc(detectors.k_out_of_n(MATCHED, k), band, thresholds=local)
        for k in ("or", "majority", 3, "and")
    ]
    found += [
        engine.roc(rule(band, MATCHED), band)
        for rule in (optim.chair_varshney_for, optim.hopfield_for)
    ]
    np.testing.assert_allclose([roc.pe.item() for roc in found], errors, atol=6e-6)


def test_simulated_votes_with_a_rate_between_their_steps():
    band = cooperative("rayleigh")
    for rule in (detectors.k_out_of_n(ENERGY, 3), optim.chair_varshney_for(band, MATCHED)):
        roc = engine.roc(rule, band, [0.2, 0.05], realizations=200_000)
        assert agree(roc.pd, roc.pd_se, roc.pd_theory)


@pytest.mark.slow
def test_soft_and_learned_fusion():
    band = cooperative("rayleigh")
    best = engine.roc(optim.likelihood_fusion_for, band, realizations=400_000)
    assert agree(best.pd, best.pd_se, 0.8870, 3e-4) and agree(best.pfa, best.pfa_se, 0.0798, 3e-4)
    learned = engine.roc(optim.train_fusion(band, MATCHED), band, realizations=400_000)
    assert agree(learned.pe, learned.pe_se, 0.0973, 4e-4)


@pytest.mark.parametrize(
    ("detector", "missed"),
    [
        pytest.param(detectors.laplace(), [0.1972, 0.5473, 0.0879, 0.3498], marks=pytest.mark.slow),
        (detectors.mismatched(), [0.2085, 0.5623, 0.0986, 0.3701]),
        (detectors.relay_energy(), [0.6616, 0.9204, 0.5147, 0.8385]),
    ],
    ids=lambda value: getattr(value, "name", ""),
)
def test_the_relay_network(detector, missed):
    roc = engine.roc(
        detector, engine.RelayNetwork(), [0.1, 0.01], snr_db=[-5, -3], realizations=15_000
    )
    assert agree(1 - roc.pd.ravel(), roc.pd_se.ravel(), missed, 0.002)


@pytest.mark.parametrize(
    ("arguments", "options", "message"),
    [
        ((detectors.covariance(), engine.Band(), 1e-8), {"estimator": "plain"}, r"ns=1e\+10"),
        ((detectors.covariance(), engine.Band(), 1e-13), {}, "goes down to 1e-12"),
        ((detectors.covariance(), engine.Band(samples=10**6), 1e-8), {}, "1,000,000 random"),
        ((ENERGY, engine.Band(), 0.1), {"pd": 0.9}, "pfa and pd are both set"),
        ((ENERGY, engine.Band()), {"pd": 0.9, "max_se": 0.1}, "Set precision"),
        ((detectors.covariance(), engine.Band(), 1e-3), {"realizations": 1000}, r"=1e\+05"),
        ((detectors.covariance(), engine.Band(), 0.1), {"method": "exact"}, "no exact law"),
        ((detectors.covariance(), engine.Band(samples=5), 0.1), {}, "lags is 10, more than"),
        ((ENERGY, engine.Band()), {}, "Set pfa or thresholds"),
        ((ENERGY, engine.Band(), 0), {}, r"pfa\[0\] must be"),
        ((ENERGY, engine.RelayNetwork(), 0.1), {}, "needs a relay detector"),
        ((detectors.cusum(0), engine.Band(), 0.1), {}, "BlockDetector"),
        ((detectors.k_out_of_n(ENERGY, 5), cooperative("none"), 0.1), {}, "only 4 receivers"),
    ],
)
def test_impossible_requests(arguments, options, message):
    with pytest.raises(engine.InputError, match=message):
        engine.roc(*arguments, **options)


@pytest.mark.slow
def test_laplace_converges_at_a_high_snr():
    network = engine.RelayNetwork(snr_db=20, relays=2, antennas=2, pilots=1)
    pilots = jax.vmap(network.draw, (0, None, None))(seed_stream(0).fork(np.arange(30)), 0, False)
    found = jax.jit(jax.vmap(lambda x: relay.mode(x, *x.priors()[0], 100_000)))(pilots)

    def objective(parts, y, g, f):
        q = parts.view(complex)
        noise = 2 / 3 / 100
        spread = 0.2 * np.sum(abs(q) ** 2) + noise
        fit = np.sum(abs(y - g @ q) ** 2) / spread + 2 * np.log(spread)
        return fit + np.sum(abs(q - f) ** 2) / (noise + 0.2)

    parts = found[0], pilots.y, pilots.g_estimate, pilots.f_estimate
    for q, *known in zip(*(np.array(x[..., 0], complex) for x in parts), strict=True):
        least = optimize.minimize(objective, q.view(float), tuple(known)).fun
        assert objective(q.view(float), *known) < least + 1e-4
    assert not found[1].any()
    assert engine.roc(detectors.laplace(), network, realizations=1000).capped == 0
    assert engine.roc(detectors.laplace(50), network, realizations=1000).capped > 0.5
