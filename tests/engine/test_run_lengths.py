from unittest import mock

import jax.numpy as jnp
import numpy as np
import plain_air
import pytest
from run_length_reference import (
    Average,
    BlockEnergy,
    GaussianMean,
    MeanCusum,
    MeanRoberts,
    average_run_length,
    mean_cusum_run_length,
)
from scipy import signal, stats

from quicksense import detectors, engine, hardware, optim
from quicksense.engine.montecarlo.moments import Estimate
from quicksense.engine.run_lengths.hazard import hazard_of
from quicksense.engine.run_lengths.plain import TooLong
from quicksense.engine.run_lengths.rare import Found
from quicksense.engine.run_lengths.simulated import RunLengths
from quicksense.engine.sequential.estimators import WINDOWS, in_windows
from quicksense.engine.sequential.noise_cases import noise_cases

CUSUM = detectors.cusum(0)
slow = pytest.mark.slow


def times(detector, thresholds, **options):
    return engine.mean_time_to_false_alarm(detector, thresholds, **options)


def agrees(found, truth, truth_se=0):
    return np.all(np.abs(found.mtfa - truth) < 4 * np.hypot(found.mtfa_se, truth_se))


@pytest.mark.parametrize("early", [0, 0.6])
@pytest.mark.parametrize("mean", [3000, 1e6])
def test_the_windows_give_the_mean_of_a_known_law(mean, early):
    """Some runs end at the tenth sample, and the others at a constant rate."""
    stop = np.arange(1, 1025)
    chance = (1 - early) * (1 - 1 / mean) ** (stop - 1) / mean + early * (stop == 10)
    windows = in_windows(chance, stop, 1024)
    sums = np.array([[np.sum(windows[name], dtype=float) for name in WINDOWS]])
    hazard = hazard_of(Estimate.exact(WINDOWS, sums, 0 * sums), 1024)
    assert hazard.mean == pytest.approx(10 * early + (1 - early) * mean, rel=3e-4)
    assert abs(hazard.rise) < 1e-4


@slow
def test_a_moving_average_matches_its_chain_in_any_unit():
    levels = np.array([1.5, 1.9, 2.6])
    truth = [average_run_length(level) for level in levels]
    assert truth[1] == pytest.approx(220_500, abs=4 * 3100)
    found = times(Average(unit=0.1, offset=-98), levels / 10 - 98, precision=0.03)
    assert found.estimator == "plain, importance" and agrees(found, truth)


@slow
@pytest.mark.parametrize("detector", [CUSUM, detectors.shiryaev(-3, 0.001)], ids=lambda x: x.name)
def test_simulation_matches_the_exact_times_from_1e2_to_1e12(detector):
    targets = np.array([1e2, 1e6, 1e9, 1e12])
    levels = [optim.threshold_for(detector, mtfa=target).threshold for target in targets]
    assert agrees(times(detector, levels, method="simulation", precision=0.02), targets)


@slow
def test_intervals_cover_over_seeds():
    truth = [average_run_length(level) for level in (2.0, 2.4)]
    runs = [times(Average(), [2.0, 2.4], realizations=5000, seed=seed) for seed in range(40)]
    errors = np.array([(run.mtfa - truth) / run.mtfa_se for run in runs])
    assert np.mean(np.abs(errors) < 1.96) > 0.87 and 0.75 < errors.std() < 1.3


@slow
@pytest.mark.parametrize(("block", "threshold"), [(1, 24), (70, 125)])
def test_a_detector_that_decides_once_in_a_block_has_its_exact_time(block, threshold):
    found = times(BlockEnergy(block), threshold, precision=0.025)
    assert found.mtfa > 1e9 and agrees(found, block / stats.gamma.sf(threshold, block))


@slow
@pytest.mark.parametrize(("chance", "threshold"), [(0.01, 85), (1e-9, 2.6)])
def test_impulses_match_their_chain(chance, threshold):
    found = times(
        Average(), threshold, scenario=engine.Appearance(impulse_probability=chance), precision=0.04
    )
    truth = average_run_length(threshold, powers=(1, 101), shares=(1 - chance, chance))
    assert truth > 1e8 and found.estimator == "importance" and agrees(found, truth)


@slow
def test_a_target_of_1e12_holds_at_the_worst_noise_power():
    noisy = engine.Appearance(noise_uncertainty_db=1)
    met = optim.threshold_for(Average(), noisy, mtfa=1e12, precision=0.04)
    true = average_run_length(met.threshold / 10**0.1)
    assert abs(true - 1e12) < 4 * met.target_se < 0.2e12


@slow
def test_gaussian_charts_match_their_published_and_long_run_lengths():
    """The short ones are those of R's spc package."""
    data = GaussianMean(0.005, 1000)
    assert agrees(times(MeanCusum(), 3, scenario=data), 117.59)
    assert agrees(times(MeanRoberts(), 560.37, scenario=data), 1000.79)
    assert mean_cusum_run_length(3) == pytest.approx(117.59, rel=1e-3)
    found = times(MeanCusum(), 19, scenario=data, precision=0.04)
    assert found.estimator == "splitting" and agrees(found, mean_cusum_run_length(19))


@slow
@pytest.mark.parametrize(
    ("detector", "threshold", "noise", "estimator"),
    [
        (detectors.glr_cusum(32), 7.5, {}, "importance"),
        (CUSUM, 7, {"gains_db": [0] * 3}, "importance"),
        (
            CUSUM,
            38,
            {"noise_correlation": 0.8, "impulse_probability": 0.01, "impulse_db": 8},
            "splitting",
        ),
        (detectors.soft_fusion(CUSUM), 8.5, {"gains_db": [0, 0]}, "splitting"),
    ],
    ids=["glr", "summed", "coloured impulses", "fused"],
)
def test_rare_methods_match_plain_runs(detector, threshold, noise, estimator):
    options = {"scenario": engine.Appearance(**noise), "realizations": 1000}
    plain = times(detector, threshold, estimator="plain", **options)
    rare = times(detector, threshold, estimator=estimator, **options | {"precision": 0.1})
    assert plain.mtfa > 3000 and agrees(rare, plain.mtfa, plain.mtfa_se)


@slow
def test_recorded_noise_gives_the_time_of_the_noise_that_was_recorded():
    white = plain_air.normal(np.random.default_rng(0), 2**20)
    recorded = hardware.Replay.of(signal.lfilter([1], [1, -0.5j], white))
    found = times(CUSUM, 25, scenario=recorded, precision=0.05)
    truth = times(CUSUM, 25, scenario=engine.Appearance(noise_correlation=0.5), precision=0.05)
    assert truth.mtfa > 1e7 and found.mtfa_se < 0.4 * found.mtfa
    assert agrees(found, truth.mtfa, truth.mtfa_se)


class Creeping(Average):
    """Its statistic rises by 1 in ten million samples, which no short run shows."""

    def init(self):
        return 1.0, 0

    def step(self, state, observation):
        level, _ = super().step(state[0], observation)
        return (level, state[1] + 1), level + 1e-7 * state[1]


class GrandMean(detectors.Detector):
    def init(self):
        return 0.0, 10.0

    def step(self, state, observation):
        total, count = state[0] + observation.energy - 1, state[1] + 1
        return (total, count), total / jnp.sqrt(count)


class Bursts(engine.GaussianNoise):
    def power(self, stream, index):
        return jnp.where(stream.uniform(index // 50) < 0.02, 1.5, 1)


class RareImpulses(engine.GaussianNoise):
    def power(self, stream, index):
        return jnp.where(stream.uniform(index) < 1e-9, 101, 1)


class CusumOrTone(detectors.Detector):
    """Its tone branch is the likelier to alarm, and gives no sign of that until a block ends."""

    needs_iq = True

    def init(self):
        return 0.0, 0j, 0

    def step(self, state, observation):
        chart = jnp.maximum(state[0] + observation.energy / 2 - np.log(2), 0)
        total, is_full = state[1] + observation.iq, state[2] % 32 == 31
        tone = jnp.where(is_full, jnp.abs(total) ** 2 / 32, 0)
        return (chart, jnp.where(is_full, 0, total), state[2] + 1), jnp.maximum(chart - 3, tone)


@slow
@pytest.mark.parametrize(
    ("detector", "threshold", "scenario", "reason"),
    [
        (Creeping(), 2.6, None, "never forgets"),
        (GrandMean(), 6, None, "never forgets"),
        (Average(), 3.5, engine.Appearance(noise=Bursts()), "depend on each other"),
        (Average(), 3.2, None, r"over 1e\+13"),
        (CUSUM, 20, engine.Appearance(noise=RareImpulses()), "has_smooth_tails"),
        (CusumOrTone(), 17, None, "too abrupt"),
    ],
    ids=["creeping", "grand mean", "bursts", "too long", "own tails", "hidden tone"],
)
def test_what_cannot_be_extrapolated_is_refused(detector, threshold, scenario, reason):
    with pytest.raises(engine.InputError, match=reason):
        times(detector, threshold, scenario=scenario)


@pytest.mark.parametrize("failing", [0, 1], ids=["louder", "quieter"])
@pytest.mark.parametrize("stage", ["methods", "pilot", "measure"])
def test_a_refusal_gives_the_reason_of_the_noise_that_failed(failing, stage):
    cases = noise_cases(Average(), engine.Appearance(noise_uncertainty_db=1))
    runs, levels = RunLengths(cases, "auto", 0, False), np.array([3.0])
    means = np.array([1e9])
    holds, fails = (Found(means, 0.01, np.array([x]), mock.Mock()) for x in ("splitting", ""))
    runs.plain = mock.Mock(**{"worst.side_effect": TooLong(3.0)})
    runs.plain.pilots.return_value = [mock.Mock(uncapped=means)]
    runs.rare = [mock.Mock(methods=["splitting"], failure=f"noise {n} fails") for n in (0, 1)]
    for rare in runs.rare:
        rare.plain_reach.return_value = 0
        rare.pilot.return_value = rare.measure.return_value = holds
    setattr(runs.rare[failing], stage, [] if stage == "methods" else lambda *_: fails)
    with pytest.raises(engine.InputError, match=f"noise {failing} fails"):
        runs.worst(levels)
    assert stage != "methods" or runs.failure == f"noise {failing} fails"


class SpikeOrBlock(detectors.Detector):
    """The block's mean shows in one statistic of a thousand, and raises most alarms."""

    def init(self):
        return 0.0, 0

    def step(self, state, observation):
        total, is_full = state[0] + observation.energy, state[1] % 500 == 499
        block = jnp.where(is_full, total / 5 - 100, 0)
        return (jnp.where(is_full, 0, total), state[1] + 1), jnp.maximum(observation.energy, block)


@slow
def test_a_slow_branch_that_seldom_shows_is_counted():
    found = times(SpikeOrBlock(), 19, precision=0.08)
    assert agrees(found, 1 / (np.exp(-19) + stats.gamma.sf(595, 500) / 500))


class TwoSided(detectors.Detector):
    """Both of its CUSUMs alarm about equally often."""

    def init(self):
        return 0.0, 0.0

    def step(self, state, observation):
        rise = jnp.maximum(state[0] + observation.energy / 2 - np.log(2), 0)
        fall = jnp.maximum(state[1] - observation.energy + np.log(2), 0)
        return (rise, fall), jnp.maximum(rise, fall)


@slow
def test_alarms_from_a_fall_in_power_are_counted():
    found = times(TwoSided(), 16, precision=0.05)
    assert found.estimator == "splitting"
    assert 0.25 < found.mtfa / times(CUSUM, 16).mtfa < 0.6
