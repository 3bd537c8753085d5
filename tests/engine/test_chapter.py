"""The SPRT, the estimates of the SNR, and the thesis's formulas for p and the penalties."""

import numpy as np
import obvious
import pytest

from quicksense import detectors, engine


def test_sprt_matches_a_direct_simulation():
    lower, upper, count = -2.0, 3.0, 40_000
    result = engine.sprt_errors(0, lower, upper, realizations=1e5).to_table()
    for power, rate, samples in ((1, "pfa", "samples_h0"), (2, "pmd", "samples_h1")):
        energies = power * np.random.default_rng(power).standard_exponential((count, 200))
        sums = np.cumsum(obvious.log_ratio(energies, 0), axis=1)
        stop = ((sums <= lower) | (sums >= upper)).argmax(1)
        wrong = (sums[np.arange(count), stop] >= upper) == (power == 1)
        for name, values in ((rate, wrong), (samples, stop + 1)):
            error = np.hypot(values.std() / np.sqrt(count), result[f"{name}_se"])
            assert abs(result[name] - values.mean()) < 4 * error, name


@pytest.mark.parametrize(
    ("snr_db", "pfa", "pmd"), [(-5, 0.05, 0.01), (0, 1e-12, 1e-3), (10, 1e-3, 1e-6)]
)
def test_sprt_keeps_within_walds_bounds(snr_db, pfa, pmd):
    result = engine.sprt_errors(snr_db, np.log(pmd), -np.log(pfa), precision=0.01)
    assert pfa / 30 < result.pfa < pfa and pmd / 30 < result.pmd < pmd
    snr, a, b = 10 ** (snr_db / 10), result.pfa, result.pmd

    def divergence(x, y):
        return x * np.log(x / (1 - y)) + (1 - x) * np.log((1 - x) / y)

    assert result.samples_h0 > divergence(a, b) / (np.log1p(snr) - snr / (1 + snr))
    assert result.samples_h1 > divergence(b, a) / (snr - np.log1p(snr))


def test_error_of_the_last_sample_as_an_estimate():
    detector = detectors.adaptive(detectors.cusum(0), [0], [1], "last_sample")
    result = engine.snr_error(
        detector, engine.FixedChange(snr_db=0, change=7, horizon=21), realizations=1e5
    )
    power = np.where(result.times > 7, 2, 1)
    over = np.exp(-1 / power)
    assert len(result.mse) == 21
    assert np.all(np.abs(result.mse - (1 + over * (2 * power**2 - 2 * power))) < 4 * result.mse_se)


def test_the_theses_example_values():
    assert engine.mobile_change_probability(30, 83, 0.05) == pytest.approx(0.005, rel=0.005)
    penalties = engine.Penalties.from_bands(29, link_snr_db=0)
    assert (penalties.interference, penalties.waste) == pytest.approx((0.5, 0.1425), abs=5e-5)
    assert engine.Penalties.from_bands(1).waste == 0.5
