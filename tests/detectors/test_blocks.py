"""Block statistics, compiled over batches of real size, against slow versions and known values."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
import scipy.linalg
from hypothesis import given, strategies as st

from quicksense import detectors
from quicksense.detectors.cooperative import relay
from quicksense.engine import InputError

# Samples, energy, mean SNR in dB, ln B from 30-digit quadrature, and the error of 4 Taylor terms.
BAYES_FACTORS = [
    (100, 100, -20, -0.009408199969, 10.5),
    (100, 110, -10, 0.231301703058, 0.87),
    (100, 130, -5, 2.851968261909, 1.9e-3),
    (100, 200, 0, 28.985733436687, 3.6e-5),
    (100, 1100, 10, 757.91696625148, 1.6e-6),
    (100, 100, 30, -8.872719732475, 0),
    (100, 100100, 30, 99306.737633228, 1e-6),
    (10000, 10100, -20, 0.226421875271, 0.43),
    (10000, 11000, -10, 44.613818845424, 2.8e-7),
    (1, 3, 0, 0.647536756383, None),
]


@pytest.mark.parametrize(("samples", "energy", "snr_db", "log_b", "taylor_error"), BAYES_FACTORS)
def test_the_bayes_factor_in_float64(samples, energy, snr_db, log_b, taylor_error):
    assert detectors.geolocation(snr_db).log_odds(energy, samples) == pytest.approx(
        log_b, 1e-13, 1e-12
    )
    taylor = detectors.taylor_geolocation(snr_db)
    if taylor_error is None:
        with pytest.raises(InputError, match="diverges on 1 samples"):
            taylor.log_odds(energy, samples)
    else:
        assert abs(taylor.log_odds(energy, samples) - log_b) == pytest.approx(
            taylor_error, 0.06, 1e-11
        )


def test_the_bayes_factor_in_a_compiled_float32_batch():
    samples, energy, snr_db, log_b = np.tile([row[:4] for row in BAYES_FACTORS], (50, 1)).T
    found = jax.jit(jax.vmap(detectors.log_bayes_factor))(energy, samples, 10 ** (snr_db / 10))
    assert np.all(np.abs(found - log_b) < 1e-4 * np.maximum(np.abs(log_b), 1))


@given(st.integers(1, 10**5), st.floats(0.5, 3), st.floats(-30, 30), st.floats(-20, 10))
def test_the_two_parts_of_the_bayes_factor_add_up(samples, ratio, snr_db, split_db):
    point, split = (samples * ratio, samples, 10 ** (snr_db / 10)), 10 ** (split_db / 10)
    parts = (
        detectors.log_bayes_factor(*point, high=split),
        detectors.log_bayes_factor(*point, low=split),
    )
    assert np.logaddexp(*parts) == pytest.approx(detectors.log_bayes_factor(*point), 1e-9, 1e-9)


def covariance_of(iq, lags):
    return scipy.linalg.toeplitz([np.vdot(iq[: len(iq) - lag], iq[lag:]) for lag in range(lags)])


def cyclic_strength(iq):
    products, time = iq[3:] * iq[:-3].conj(), np.arange(len(iq) - 3)
    sums = [products @ np.exp(-2j * np.pi * k * time / 7) for k in range(-2, 3)]
    return np.sum(np.abs(sums) ** 2) / len(products) / np.mean(np.abs(iq) ** 2) ** 2


PILOT = np.exp(1j * np.arange(9) ** 2)


@pytest.mark.parametrize(
    ("detector", "obvious"),
    [
        (detectors.covariance(6), lambda x: abs(c := covariance_of(x, 6)).sum() / abs(c.trace())),
        (detectors.eigenvalue(7), lambda x: np.linalg.cond(covariance_of(x, 7))),
        (detectors.cyclostationary(3, 7, 2), cyclic_strength),
        (detectors.pilot_search(PILOT), lambda x: abs(np.correlate(x, PILOT)).max() ** 2 / 9),
    ],
    ids=lambda value: getattr(value, "name", ""),
)
@pytest.mark.parametrize("samples", [60, 4099])
def test_statistics_of_samples(detector, obvious, samples):
    white = np.random.default_rng(0).standard_normal((300, 2 * samples)).view(complex)
    blocks = white + np.linspace(0, 1, 300)[:, None] * 1j * np.roll(white, 1, 1)
    found = jax.jit(jax.vmap(lambda iq: detector.statistic(detectors.Block.of(iq))))(blocks)
    np.testing.assert_allclose(found, [obvious(block) for block in blocks], 1e-4)


def test_the_relay_test_vector():
    def repeated(values):
        return jnp.repeat(jnp.array(values)[..., None], 200, -1)

    g, f = (
        repeated([[0.8 - 0.3j, 0.2 + 0.5j], [-0.4 + 0.1j, 1 + 0.6j]]),
        repeated([0.6 + 0.7j, 0.3 + 0.9j]),
    )
    pilots = relay.Pilots(
        repeated([1 + 0.5j, -0.5 + 1.5j]), g, f, g, f, *jnp.array([1, 1, 0.2, 0.2])
    )

    @jax.jit
    def fit(pilots, *prior):
        q, _ = relay.mode(pilots, *prior, 50)
        densities = (
            relay.laplace_log_density(pilots, *prior, q),
            relay.moment_matched_log_density(pilots, *prior),
        )
        return jnp.concatenate([q, jnp.stack(densities)]).T

    present = [0.818909 + 0.499342j, 0.450222 + 0.863836j, -5.171633, -5.019581]
    absent = [0.532675 + 0.125727j, 0.342135 + 0.509604j, -6.101305, -5.831499]
    for prior, expected in zip(pilots.priors(), (present, absent), strict=True):
        np.testing.assert_allclose(fit(pilots, *prior), np.tile(expected, (200, 1)), atol=5e-6)


@given(st.lists(st.sampled_from([-1.0, 1.0]), min_size=1, max_size=9))
def test_hopfield_is_a_majority_whose_first_voter_loses_a_tie(reports):
    level = detectors.hopfield(detectors.energy(), 0).decide(reports)
    assert np.sign(level) == (np.sign(sum(reports)) or -reports[0])
