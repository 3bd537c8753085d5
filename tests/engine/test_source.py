"""The built-in signals, channels and noises, under every evaluation."""

import jax
import jax.numpy as jnp
import numpy as np
import plain_air
import pytest
from hypothesis import given, strategies as st
from plain_air import agrees
from scipy import special, stats

from quicksense import detectors, engine, hardware, optim
from quicksense.detectors.support.real_arithmetic import in_real_arithmetic
from quicksense.engine.frames.totals import running_sums
from quicksense.engine.montecarlo.streams import seed_stream

CUSUM, ENERGY = detectors.cusum(0), detectors.energy()
SHORT = engine.Appearance(p=0.02, horizon=160)
LEVELS = np.arange(1, 65) / 4
slow = pytest.mark.slow


def draws(source, count, length):
    def one(stream):
        links = source.links(stream, jnp.float32(1), stream.exponential(0))
        return source.receive(stream, links, 5_000_000 + jnp.arange(length), True, 5_000_100)

    return jax.jit(jax.vmap(one))(seed_stream(0).fork(jnp.arange(count)))


@slow
@pytest.mark.parametrize(
    ("keys", "at_five", "least"),
    [
        ({"impulse_probability": 0.01}, (20.568, 0.024), 20.543),
        ({"noise_uncertainty_db": 2}, (14.588, 0.017), 14.535),
        ({"fading": "rayleigh", "doppler": 0.01}, (17.005, 0.019), 16.139),
        ({"fading": "rayleigh", "doppler": 0.001}, (34.226, 0.056), 20.895),
    ],
)
def test_curves_match_an_independent_simulation(keys, at_five, least):
    """The values are from a million plain realizations in Numba."""
    options = {"realizations": 200_000, "rare_alarms": False}
    curve = engine.delay_curve(CUSUM, engine.Appearance(**keys), LEVELS, **options)
    assert curve.estimator == "posterior"
    assert abs(curve.gp[19] - at_five[0]) < 4 * np.hypot(curve.gp_se[19], at_five[1])
    assert abs(curve.gp.min() - least) < 4 * np.hypot(curve.gp_se[curve.gp.argmin()], 0.026)


@slow
@pytest.mark.parametrize(
    ("keys", "cost", "error"),
    [({"fading": "rayleigh"}, 188.4, 0.3), ({"p": 0.001, "p_off": 0.01}, 95.85, 0.02)],
)
def test_frames_match_an_independent_simulation(keys, cost, error):
    found = engine.frame_costs(detectors.cusum(5), engine.Switching(**keys), 3, 18, 0.82)
    assert abs(found.gc - cost) < 4 * np.hypot(found.gc_se, error)


@given(p=st.floats(1e-4, 0.9), p_off=st.floats(1e-4, 0.9), starts_busy=st.booleans())
def test_the_mean_busy_time_follows_the_chain(p, p_off, starts_busy):
    busy, total = float(starts_busy), 0.0
    for _ in range(50):
        total, busy = total + busy, busy * (1 - p_off) + (1 - busy) * p
    assert engine.Switching(p=p, p_off=p_off).mean_busy(50, starts_busy) == pytest.approx(total)


def test_the_exact_cost_takes_unequal_times():
    channel = engine.Switching(p=0.001, p_off=0.01)
    found = engine.frame_costs(detectors.cusum(5), channel, 3, 18, 0.82, estimator="exact")
    assert abs(found.gc - 95.85) < 4 * 0.024


@slow
@pytest.mark.parametrize("doppler", [0.002, 0.02, 0.3])
def test_fading_has_clarkes_autocorrelation_and_rayleighs_law(doppler):
    gains = np.asarray(
        draws(engine.Appearance(fading="rayleigh", doppler=doppler), 8000, 700).amplitude
    )
    products = gains[:, 3:] * gains[:, 3:4].conj()
    expected = special.j0(2 * np.pi * doppler * np.arange(697))
    assert np.abs(products.mean(0) - expected).max() < 4 * products.std(0).max() / np.sqrt(8000)
    for sample in (0, 100, 699):
        assert stats.kstest(np.abs(gains[:, sample]) ** 2, "expon").pvalue > 1e-3


@slow
def test_moving_rician_fading_keeps_its_law_away_from_the_moment_that_was_drawn():
    gains = np.asarray(
        draws(engine.Appearance(fading="rician", doppler=0.005), 20_000, 300).amplitude
    )
    for sample in (0, 70, 100, 130):
        law = stats.ncx2(2, 6, scale=1 / 8)
        assert stats.kstest(np.abs(gains[:, sample]) ** 2, law.cdf).pvalue > 1e-3
    product = (gains[:, 100] * gains[:, 180].conj()).real
    assert agrees((3 + special.j0(2 * np.pi * 0.005 * 80)) / 4, 0, product)


@slow
@pytest.mark.parametrize("rho", [-0.5, 0.99])
def test_coloured_noise_is_autoregressive(rho):
    source = engine.Appearance(noise_correlation=rho)
    noise = np.asarray(
        jax.jit(
            jax.vmap(
                lambda x: source.receive(x, source.links(x, 0.0, None), jnp.arange(2100), False).iq
            )
        )(seed_stream(0).fork(jnp.arange(500)))
    )
    innovations = (noise[:, 1:] - rho * noise[:, :-1]) / np.sqrt(1 - rho**2)
    assert np.abs(np.mean(np.abs(innovations) ** 2, 0) - 1).max() < 5 / np.sqrt(500)
    for lag in (1, 2, 3, 64):
        assert agrees(0, 0, (innovations[:, lag:] * innovations[:, :-lag].conj()).real.ravel())
    assert agrees(1, 0, np.abs(noise[:, 0]) ** 2)


MODELS = [
    {"fading": "nakagami", "m": 0.7, "shadowing_db": 6, "snr_db": 5},
    {"fading": "rician", "doppler": 0.02, "impulse_probability": 0.02, "impulse_db": 10},
    {"noise_correlation": 0.8, "noise_db": -1, "noise_uncertainty_db": 1, "signal": "bpsk"},
    {"duration": 12, "snr_db": 2},
    {"gains_db": [0, -3, -6], "fading": "rayleigh", "shared_waveform": True},
]


@slow
@pytest.mark.parametrize("keys", MODELS, ids=str)
def test_a_curve_matches_plain_numpy(keys):
    scenario = SHORT.replace(**keys)
    curve = engine.delay_curve(CUSUM, scenario, 4, realizations=40_000, rare_alarms=False)
    plain = plain_air.curve(scenario, plain_air.summed_cusum, 4)
    for name, values in plain.items():
        assert agrees(getattr(curve, name), getattr(curve, f"{name}_se"), values), name


@slow
@pytest.mark.parametrize("keys", MODELS, ids=str)
def test_frames_match_plain_numpy(keys):
    scenario = engine.Switching(p=0.02, horizon=200, **keys)
    cusum = detectors.cusum(scenario.receiver_snr_db)
    found = engine.frame_costs(cusum, scenario, 3, 9, 1.5, realizations=20_000)
    assert agrees(found.gc, found.gc_se, plain_air.frames(scenario, 3, 9, (1.5, 1.5)))


@slow
@pytest.mark.parametrize("keys", [*MODELS, {"fading": "nakagami"}, {"shadowing_db": 8}], ids=str)
def test_a_roc_matches_plain_numpy(keys):
    band = engine.Band(samples=24, **{"snr_db": -2} | keys)
    detector = ENERGY if band.gains_db is None else detectors.soft_fusion(ENERGY)
    threshold, rng = 30 * band.receivers, np.random.default_rng(0)
    found = engine.roc(detector, band, thresholds=threshold, realizations=50_000)
    for name, length in (("pfa", 0), ("pd", band.duration or 24)):
        samples = plain_air.received(rng, band, np.tile(np.arange(24) < length, (50_000, 1)))
        alarms = (np.abs(samples) ** 2).sum((1, 2)) >= threshold
        assert agrees(getattr(found, name), getattr(found, f"{name}_se"), alarms), name
    assert len(keys) > 1 or agrees(found.pd_theory, 0, alarms)


@slow
def test_the_matched_filter_knows_a_gaussian_waveform_under_impulses():
    band = engine.Band(snr_db=-6, samples=16, impulse_probability=0.05, impulse_db=10)
    rng, shape = np.random.default_rng(0), (100_000, 16)
    sent, noise = plain_air.normal(rng, *shape), plain_air.normal(rng, *shape)
    samples = noise * np.sqrt(1 + 10 * (rng.random(shape) < 0.05)) + 10**-0.3 * sent
    plain = np.sqrt(2) * (sent.conj() * samples).sum(1).real / np.linalg.norm(sent, axis=1)
    found = engine.roc(detectors.matched_filter(), band, thresholds=2.5, realizations=100_000)
    assert agrees(found.pd, found.pd_se, plain >= 2.5)


@slow
@pytest.mark.parametrize(
    "keys",
    [
        {"impulse_probability": 0.01},
        {"fading": "rayleigh", "doppler": 1e-4, "snr_db": 20},
        {"shadowing_db": 8, "gains_db": [0, 0], "fading": "rayleigh", "snr_db": 10},
    ],
    ids=str,
)
def test_intervals_cover(keys):
    scenario, options = SHORT.replace(**keys), {"rare_alarms": False, "progress": False}
    detector = detectors.cusum(scenario.snr_db)
    truth = engine.delay_curve(
        detector, scenario, 5, realizations=6e5, estimator="plain", **options
    )
    runs = [
        engine.delay_curve(detector, scenario, 5, realizations=2000, seed=seed, **options)
        for seed in range(1, 201)
    ]
    covers = [abs(x.gp - truth.gp) < 1.96 * np.hypot(x.gp_se, truth.gp_se) for x in runs]
    assert np.mean(covers) > 0.89


def test_the_worst_case_has_an_snr_wall():
    band = engine.Band(samples=1_000_000, noise_uncertainty_db=1)
    wall_db = 10 * np.log10(10**0.1 - 10**-0.1)
    found = engine.roc(ENERGY, band, 0.1, snr_db=[wall_db - 0.1, wall_db + 0.1], worst_case=True)
    assert found.threshold[0, 0] == pytest.approx(10**0.1 * stats.gamma(1e6).isf(0.1), rel=1e-5)
    assert found.pd[0, 0] < 1e-6 and found.pd[1, 0] > 1 - 1e-6


@slow
def test_a_simulated_worst_case_matches_the_exact_one():
    class Plain(detectors.energy):
        def statistic(self, block):
            return block.energy

    band = engine.Band(snr_db=-3, noise_uncertainty_db=0.5)
    exact, found = (engine.roc(x, band, 0.05, worst_case=True) for x in (ENERGY, Plain()))
    assert found.realizations and abs(found.pd - exact.pd) < 4 * found.pd_se


@slow
def test_the_worst_noise_leaves_the_impulses_as_they_are():
    scenario = engine.Appearance(noise_uncertainty_db=1, impulse_probability=0.02, impulse_db=10)
    found = engine.mean_time_to_false_alarm(CUSUM, 4, scenario=scenario)
    louder, rng = scenario.replace(noise_uncertainty_db=0, noise_db=1), np.random.default_rng(0)
    noise = plain_air.received(rng, louder, np.zeros((8000, 800), bool))
    assert agrees(
        found.mtfa, found.mtfa_se, plain_air.first_alarms(plain_air.summed_cusum(noise), 4)
    )


@slow
def test_a_scan_fades_and_hears_impulses():
    scanner = engine.Scanner.of(8, 0.5, 128)
    faded = engine.wideband_scan(
        scanner, [2], 0, pfa=0.1, fading="rayleigh", impulse_probability=0.01
    )
    rng, shape = np.random.default_rng(0), (20_000, 128)
    spectra = (
        plain_air.normal(rng, *shape) * scanner.members[:, 2] * plain_air.normal(rng, shape[0], 1)
    )
    noise = plain_air.normal(rng, *shape) * np.sqrt(1 + 100 * (rng.random(shape) < 0.01))
    blocks = jnp.asarray(np.fft.ifft(spectra, norm="ortho") + noise, jnp.complex64)
    powers = np.abs(np.asarray(jax.vmap(scanner.spectrum)(blocks))) ** 2
    alarms = powers @ scanner.judged / scanner.judged.sum(0) >= scanner.nyquist_levels(0.1)
    for channel in (2, 6):
        assert agrees(faded.nyquist[channel], faded.nyquist_se[channel], alarms[:, channel])


def test_a_rate_adds_s_and_changes_nothing():
    plain, timed = (engine.exact_curve(CUSUM, engine.Appearance(rate=x), 5) for x in (None, 2e6))
    table = timed.to_table()
    assert all(np.array_equal(table[name], x) for name, x in plain.to_table().items())
    assert table["dd_s"] == timed.dd_s == plain.dd / 2e6
    assert table["dfa_s_se"] == plain.dfa_se / 2e6 and not hasattr(plain, "dd_s")


def test_a_weak_block_keeps_its_digits_after_a_huge_impulse():
    energies = np.random.default_rng(0).exponential(size=(1000, 1)).astype(np.float32)
    energies[10] = 1e10
    sums = np.asarray(running_sums(energies, np.zeros((1000, 1, 1), np.int32)))
    assert np.abs(np.diff(sums[20:, 1:, 0], axis=0).sum(1) - energies[21:, 0]).max() < 1e-3


@given(st.lists(st.floats(0.1, 3), min_size=4, max_size=4))
def test_real_arithmetic_gives_the_complex_answer(parts):
    def formula(x, y):
        mixed = jnp.where(x.real > 1, x.conj() * y - 2, jnp.exp(1j * y.imag) / y) / x.real
        return jnp.stack([mixed, -jnp.sqrt(mixed + 9)]).sum() + jnp.abs(x)

    x, y = jnp.asarray(np.array(parts).view(complex), jnp.complex64)
    assert abs(in_real_arithmetic(formula, x, y) - formula(x, y)) < 1e-4


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: engine.Appearance(doppler=0.01), "Set fading=rayleigh"),
        (lambda: engine.Band(fading="rayleigh", doppler=50), "shift in hertz over the sample rate"),
        (lambda: engine.Switching(p_off=0.1, duration=5), "Drop one"),
        (lambda: engine.Switching(gains_db=[0] * 64, horizon=10**6), "from 2 to 62,500"),
        (lambda: engine.Band(samples=10, duration=11), "duration must be"),
        (lambda: engine.Appearance(noise="pink"), "instance of Noise"),
        (
            lambda: engine.Appearance(noise=engine.GaussianNoise(), noise_correlation=0.5),
            "Drop one",
        ),
        (lambda: engine.Band(fading="rayleigh", shadowing_db=3, admissible_db=0), "shadowing"),
        (lambda: engine.roc(ENERGY, engine.Band(), 0.1, worst_case=True), "noise_uncertainty_db"),
        (
            lambda: engine.exact_curve(CUSUM, SHORT.replace(impulse_probability=0.1), 2),
            "white noise",
        ),
        (lambda: engine.exact_curve(CUSUM, SHORT.replace(gains_db=[0, 0]), 2), "one receiver"),
        (
            lambda: engine.delay_curve(CUSUM, SHORT.replace(duration=5), 2, estimator="posterior"),
            "stays",
        ),
        (
            lambda: optim.threshold_for(
                CUSUM, SHORT.replace(gains_db=[0, 0]), mtfa=99, method="exact"
            ),
            "one receiver",
        ),
        (
            lambda: engine.frame_costs(
                CUSUM, engine.Switching(fading="rayleigh"), 3, 9, 1, estimator="exact"
            ),
            "does not fade",
        ),
        (
            lambda: hardware.Replay.of(np.ones(99), np.ones(99), fading="rayleigh"),
            "fading cannot act",
        ),
        (lambda: engine.wideband_scan(engine.Scanner.of(), [1], gains_db=[0, 0]), "one receiver"),
    ],
)
def test_bad_combinations_are_refused(call, message):
    with pytest.raises(engine.InputError, match=message):
        call()
