"""Shiryaev-Roberts, EWMA, the clipped CUSUM and the self-normalising detector."""

import jax
import numpy as np
import obvious
import pytest
import scipy
from hypothesis import given, strategies as st

from quicksense import detectors, engine
from quicksense.detectors import Observation, trajectory


def stream(seed, length=200):
    energies = np.random.default_rng(seed).standard_exponential(length)
    energies[-30:] *= 2
    return energies.astype(np.float32)


def clipped_cusum(energies, clip=3):
    mean = scipy.integrate.quad(lambda e: np.exp(min(e, clip) / 2 - e), 0, 60, points=[clip])[0]
    walk = np.append(0, np.cumsum(np.minimum(energies, clip) / 2 - np.log(mean), dtype=float))
    return (walk - np.minimum.accumulate(walk))[1:]


def ewma(energies):
    memory = np.exp(-1 / 8)
    return 1 + scipy.signal.lfilter([1 - memory], [1, -memory], energies - 1.0)


def self_normalising(energies, window=50):
    chart, count, unchanged, changed, found = 1.0, 1, float(energies[0]), energies[0] / 2.0, [1.0]
    for energy in energies[1:]:
        changed = (chart * changed + unchanged) / (1 + chart)
        density = scipy.stats.lomax.pdf(energy, count, scale=[unchanged, 2 * changed])
        found.append(chart := (1 + chart) * density[1] / density[0])
        kept = min(window / (count + 1), 1)
        count, unchanged, changed = kept * np.add(
            [count, unchanged, changed], [1, energy, energy / 2]
        )
    return found


@pytest.mark.parametrize(
    ("detector", "definition"),
    [
        (detectors.shiryaev_roberts(2), lambda e: obvious.shiryaev(e, 2, 0)),
        (detectors.ewma(8), ewma),
        (detectors.clipped_cusum(0, clip=3), clipped_cusum),
        (detectors.clipped_cusum(-3, clip=1e6), lambda e: obvious.cusum(e, -3)),
        (detectors.self_normalising(0, window=50), self_normalising),
    ],
    ids=lambda value: getattr(value, "name", ""),
)
def test_statistic_matches_its_definition(detector, definition):
    for energies in map(stream, range(3)):
        found = trajectory(detector, energies)[0]
        np.testing.assert_allclose(found, definition(energies), rtol=1e-3, atol=2e-5)


@given(seed=st.integers(0, 10**6), decades=st.floats(-25, 25))
def test_self_normalising_ignores_the_scale(seed, decades):
    detector, energies = detectors.self_normalising(0, window=50), stream(seed)
    energies[:3] = 0
    scaled = trajectory(detector, energies * 10**decades)[0]
    np.testing.assert_allclose(scaled, trajectory(detector, energies)[0], rtol=1e-3)


def test_self_normalising_survives_silence_and_huge_steps():
    energies = stream(0)
    energies[:20] *= 1e-25
    energies[50], energies[60:180] = 1e25, 0
    for detector in (detectors.self_normalising(0, 2), detectors.self_normalising(0, 2).mirror()):
        assert np.isfinite(trajectory(detector, energies)[0]).all()


def test_ewma_takes_pooled_samples_as_that_many_of_their_mean():
    pooled = detectors.ewma(8).step(jax.numpy.float32(1), Observation(np.float32(12), 4.0))[1]
    assert pooled == pytest.approx(ewma(np.full(4, 3.0))[-1], rel=1e-6)


def test_shiryaev_roberts_waits_at_least_its_threshold():
    thresholds = np.array([3, 100, 1e4])
    times = engine.mean_time_to_false_alarm(detectors.shiryaev_roberts(0), thresholds)
    # The mean time is the mean of R at the alarm. Its overshoot is a Pareto factor of mean 1 + r.
    np.testing.assert_allclose(times.mtfa, 2 * thresholds, rtol=2e-3)


@pytest.mark.slow
def test_shiryaev_roberts_chain_agrees_with_simulation():
    exact, simulated = (
        engine.delay_curve(detectors.shiryaev_roberts(0), engine.Appearance(), 500, estimator=x)
        for x in ("exact", "auto")
    )
    assert abs(exact.gp - simulated.gp) < 4 * np.hypot(exact.gp_se, simulated.gp_se)


@pytest.mark.slow
def test_self_normalising_has_one_penalty_at_any_noise_power():
    curves = [
        engine.delay_curve(
            detectors.self_normalising(0),
            engine.Appearance(snr_db=level, noise_db=level),
            300,
            realizations=20_000,
        )
        for level in (-30, 30)
    ]
    assert abs(curves[0].gp - curves[1].gp) < 4 * curves[0].gp_se
