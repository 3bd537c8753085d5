"""False alarms on a scenario's own noise, at its worst power."""

import math

import numpy as np
import pytest
from scipy import stats

from quicksense import detectors, engine, hardware, optim

CUSUM, UNCERTAIN = detectors.cusum(0), engine.Appearance(noise_uncertainty_db=1)
LOUDEST = 10**0.1


def first_alarms(threshold, samples, count=4000):
    """Of CUSUM on the loudest noise. 0 stands for none."""
    rng = np.random.default_rng(0)
    total, alarms = np.zeros(count), np.zeros(count, int)
    for time in range(1, samples + 1):
        total = np.maximum(total + rng.exponential(LOUDEST, count) / 2 - math.log(2), 0)
        alarms[(total >= threshold) & (alarms == 0)] = time
    return alarms


def test_exact_times_and_targets_hold_at_the_loudest_noise():
    found = optim.threshold_for(CUSUM, UNCERTAIN, mtfa=100)
    alarms = first_alarms(found.threshold, 1500)
    assert found.estimator == "exact" and alarms.all()
    assert abs(alarms.mean() - 100) < 4 * stats.sem(alarms)
    times = engine.mean_time_to_false_alarm(CUSUM, found.threshold, scenario=UNCERTAIN)
    assert times.mtfa == pytest.approx(100, rel=2e-3)


def test_a_probability_holds_there_too_whatever_the_signal():
    scenario = UNCERTAIN.replace(p=0.02, horizon=300, signal="qpsk", fading="rayleigh")
    found = optim.threshold_for(CUSUM, scenario, pfa=0.2)
    alarms = first_alarms(found.threshold, 300)
    precedes_change = np.where(alarms > 0, 0.98**alarms, 0)
    assert found.estimator == "exact"
    assert abs(precedes_change.mean() - 0.2) < 4 * stats.sem(precedes_change)


class Outlier(detectors.Detector):
    """Alarms on one sample that is far from 1, either way."""

    def init(self):
        return ()

    def step(self, state, observation):
        return state, abs(observation.energy - 1)


@pytest.mark.slow
def test_each_threshold_takes_its_own_worse_end():
    scenario, levels = engine.Appearance(noise_uncertainty_db=6), np.array([0.1, 0.7, 12])

    def mean_time(power):
        law = stats.expon(scale=power)
        return 1 / (law.cdf(1 - levels) + law.sf(1 + levels))

    expected = np.minimum(mean_time(10**0.6), mean_time(10**-0.6))
    assert expected[0] < mean_time(10**0.6)[0]
    times = engine.mean_time_to_false_alarm(Outlier(), levels, scenario=scenario, precision=0.002)
    assert np.all(np.abs(times.mtfa - expected) < 4 * times.mtfa_se)


@pytest.mark.slow
@pytest.mark.parametrize("target", [{"mtfa": 1000}, {"pfa": 0.05}], ids=str)
def test_simulated_targets_agree_with_exact_ones(target):
    exact = optim.threshold_for(CUSUM, UNCERTAIN, **target)
    found = optim.threshold_for(CUSUM, UNCERTAIN, method="simulation", **target)
    assert abs(found.threshold - exact.threshold) < 4 * found.threshold_se < 0.2


class Dip(Outlier):
    def step(self, state, observation):
        return state, -observation.energy


@pytest.mark.slow
def test_a_target_holds_at_the_quietest_noise_if_that_is_worse():
    found = optim.threshold_for(Dip(), UNCERTAIN.replace(p=0.05), pfa=0.1)
    # Pfa = (1 - p) rate / (p + (1 - p) rate), for alarms that are independent at this rate.
    rate = 0.1 * 0.05 / (0.95 * 0.9)
    assert abs(found.threshold - math.log1p(-rate) / LOUDEST) < 4 * found.threshold_se


class Impulsive(engine.Appearance):
    def observe(self, lanes, truth, index, iq):
        seen = super().observe(lanes, truth, index, iq)
        impulses = 100 * (lanes.stream.fork(9).uniform(index) < 0.01)
        return seen._replace(energy=seen.energy + impulses)


@pytest.mark.slow
def test_a_users_noise_acts():
    times = engine.mean_time_to_false_alarm(CUSUM, 20, scenario=Impulsive(snr_db=20, horizon=10))
    assert times.estimator == "plain" and abs(times.mtfa - 100) < 4 * times.mtfa_se


@pytest.mark.slow
def test_recorded_noise_acts():
    # One sample in 32 is an impulse, so every replayed block holds one, at a uniform place.
    replay = hardware.Replay.of(np.tile([1] + [0] * 31, 100))
    times = engine.mean_time_to_false_alarm(CUSUM, 5, scenario=replay)
    assert abs(times.mtfa - 16.5) < 4 * times.mtfa_se


@pytest.mark.parametrize(
    ("scenario", "method", "message"),
    [
        (Impulsive(), "exact", "need white Gaussian noise"),
        (Impulsive(noise_uncertainty_db=1), "auto", "noise_uncertainty_db = 1 is unknown"),
        (engine.Band(), "auto", "must be an instance of Scenario"),
    ],
)
def test_noise_that_cannot_act_is_refused(scenario, method, message):
    with pytest.raises(engine.InputError, match=message):
        engine.mean_time_to_false_alarm(CUSUM, 3, scenario=scenario, method=method)


def test_the_task_uses_the_scenario(run):
    job = run("task=false_alarms thresholds=[5] scenario.noise_uncertainty_db=1 figures=false")
    assert job.rows[0]["mtfa"] == pytest.approx(
        engine.mean_time_to_false_alarm(CUSUM, 5, scenario=UNCERTAIN).mtfa[0]
    )
