import numpy as np
import obvious
import pytest
from hypothesis import given, strategies as st

from quicksense import detectors
from quicksense.detectors import Observation, trajectory


def stream(seed, snr=1.0, change=250, length=300):
    energies = np.random.default_rng(seed).standard_exponential(length)
    energies[change:] *= 1 + snr
    return energies.astype(np.float32)


@pytest.mark.parametrize(
    ("detector", "definition"),
    [
        (detectors.cusum(snr_db=-3), lambda e: obvious.cusum(e, -3)),
        (detectors.shiryaev(snr_db=2, p=0.01), lambda e: obvious.shiryaev(e, 2, 0.01)),
        (
            detectors.m_shiryaev(snr_db=[-5, 0, 4], p=0.01),
            lambda e: obvious.m_shiryaev(e, [-5, 0, 4], 0.01),
        ),
        (detectors.glr_cusum(), obvious.glr_cusum),
        (
            detectors.windowed_glr_shiryaev(p=0.01, window=20),
            lambda e: obvious.lc_glr_shiryaev(e, 0.01, window=20),
        ),
        (
            detectors.weighted_shiryaev(p=0.01, snr_db=[-5, 2], log_weights=[1, -2]),
            lambda e: (
                np.e * obvious.shiryaev(e, -5, 0.01) + np.e**-2 * obvious.shiryaev(e, 2, 0.01)
            ),
        ),
        (detectors.lc_glr_shiryaev(p=0.01), lambda e: obvious.lc_glr_shiryaev(e, 0.01)),
    ],
    ids=lambda value: getattr(value, "name", ""),
)
@given(seed=st.integers(0, 10**6), snr=st.floats(0, 1.2), change=st.integers(200, 300))
def test_statistic_matches_its_definition(detector, definition, seed, snr, change):
    energies = stream(seed, snr, change)
    np.testing.assert_allclose(
        trajectory(detector, energies)[0], definition(energies), rtol=3e-4, atol=2e-5
    )


def test_glr_cusum_matches_brute_force_on_long_weak_paths():
    for seed in range(100):
        energies = stream(seed, snr=0.1, change=3 * seed, length=1000)
        found = trajectory(detectors.glr_cusum(), energies)[0]
        np.testing.assert_allclose(found, obvious.glr_cusum(energies), rtol=1e-4, atol=2e-4)


def test_glr_cusum_makes_room_when_every_sample_is_on_the_hull():
    ramp = np.linspace(1.01, 2, 60)
    found = trajectory(detectors.glr_cusum(), ramp)[0]
    np.testing.assert_allclose(found, obvious.glr_cusum(ramp), rtol=1e-4, atol=1e-5)


@given(st.lists(st.sampled_from([0, 0.5, 1, 1.5, 2, 3]), min_size=40, max_size=40))
def test_glr_cusum_is_exact_with_ties_and_zeros(energies):
    found = trajectory(detectors.glr_cusum(), np.array(energies))[0]
    np.testing.assert_allclose(found, obvious.glr_cusum(np.array(energies)), rtol=1e-4, atol=1e-5)


def test_glr_cusum_keeps_its_digits_after_a_million_samples():
    energies = stream(0, change=10**6 - 40, length=10**6)
    sums, n = np.cumsum(energies[::-1], dtype=float), np.arange(1, 10**6 + 1)
    z = np.maximum(sums / n, 1)
    last = trajectory(detectors.glr_cusum(), energies)[0][-1]
    assert last == pytest.approx(np.max(n * (z - 1 - np.log(z))), rel=1e-5)


@pytest.mark.parametrize(
    ("detector", "p"), [(detectors.glr_cusum(), 0), (detectors.lc_glr_shiryaev(p=0.01), 0.01)]
)
def test_snr_estimate_is_that_of_the_largest_term(detector, p):
    energies = stream(4)
    expected = [snr[np.argmax(g - n * np.log1p(-p))] for g, n, snr in obvious.glr_terms(energies)]
    np.testing.assert_allclose(trajectory(detector, energies)[1]["snr"], expected, atol=1e-4)


@pytest.mark.parametrize(
    "estimate", ["largest_term", "mean_largest_term", "last_sample", "mean_sample"]
)
def test_adaptive_threshold_is_that_of_the_nearest_linear_snr(estimate):
    energies, snr_db, thresholds = stream(2, snr=3), np.array([-10, 0, 10]), np.array([1.5, 6, 9])
    snr = np.array([snr[g.argmax()] for g, _, snr in obvious.glr_terms(energies)])
    if estimate.endswith("sample"):
        snr = np.maximum(energies - 1.0, 0)
    if estimate.startswith("mean"):
        snr = np.cumsum(snr) / np.arange(1, len(snr) + 1)
    nearest = np.abs(snr[:, None] - 10 ** (snr_db[None] / 10)).argmin(1)
    adaptive = detectors.adaptive(detectors.glr_cusum(), snr_db, thresholds, estimate)
    for detector in (adaptive, adaptive.with_each_estimate()[estimate]):
        statistic, extras = trajectory(detector, energies)
        np.testing.assert_allclose(extras["snr"], snr, atol=1e-4)
        np.testing.assert_allclose(
            statistic, obvious.glr_cusum(energies) / thresholds[nearest], atol=1e-4
        )


def test_mirror_detects_disappearance():
    energies = stream(1)[::-1]
    evidence = -obvious.log_ratio(energies, 0)
    walk = np.concatenate([[0], np.cumsum(evidence)])
    found = trajectory(detectors.cusum(snr_db=0).mirror(), energies)[0]
    np.testing.assert_allclose(found, (walk - np.minimum.accumulate(walk))[1:], atol=1e-4)
    first = trajectory(detectors.shiryaev(snr_db=0, p=0.1).mirror(), energies)[0][0]
    assert first == pytest.approx(np.exp(evidence[0]) / 0.9, rel=1e-5)
    assert detectors.glr_cusum().mirror() is None


def test_an_observation_may_pool_several_samples():
    pooled = Observation(np.float32(12), samples=4.0)
    glr, lc = detectors.glr_cusum(), detectors.lc_glr_shiryaev(p=0.1)
    evidence = 4 * (3 - 1 - np.log(3))
    assert detectors.cusum(snr_db=0).step(0.0, pooled)[1] == pytest.approx(6 - 4 * np.log(2))
    assert glr.step(glr.init(), pooled)[1] == pytest.approx(evidence)
    assert lc.step(lc.init(), pooled)[1] == pytest.approx(np.exp(evidence) / 0.9, rel=1e-5)


def test_shiryaev_starts_from_its_prior():
    assert detectors.shiryaev(snr_db=0, p=0.1, already_changed=0.2).init() == pytest.approx(2.5)
