"""Sequential detectors on several receivers, and detectors of I/Q samples in frames."""

import jax.numpy as jnp
import numpy as np
import plain_air
import pytest
from plain_air import agrees, cusum, log_ratios

from quicksense import detectors, engine, optim

WEAK, LEVELS = detectors.cusum(-5), np.arange(1, 65) / 4
FOUR = engine.Appearance(snr_db=-5, gains_db=[0] * 4)
THREE = engine.Appearance(gains_db=[0, -2, -4], p=0.02, horizon=160)
slow = pytest.mark.slow


@slow
@pytest.mark.parametrize(
    ("detector", "at_five", "least"),
    [
        (WEAK, (14.326, 0.012), 13.706),
        (detectors.soft_fusion(WEAK), (17.848, 0.022), 14.778),
        (detectors.k_out_of_n(WEAK, 1), (22.784, 0.013), 17.857),
    ],
)
def test_rules_match_an_independent_simulation(detector, at_five, least):
    """The values are from a million plain realizations in Numba."""
    curve = engine.delay_curve(detector, FOUR, LEVELS, realizations=50_000, rare_alarms=False)
    assert abs(curve.gp[19] - at_five[0]) < 4 * np.hypot(curve.gp_se[19], at_five[1])
    assert abs(curve.gp.min() - least) < 4 * np.hypot(curve.gp_se[curve.gp.argmin()], 0.018)


class Coherence(detectors.Detector):
    """A moving average of the product of the first two receivers' samples."""

    needs_iq = per_receiver = True

    def init(self):
        return 0

    def step(self, state, observation):
        state = 0.8 * state + observation.iq[0] * observation.iq[1].conj()
        return state, jnp.abs(state)


class Loudest(detectors.Detector):
    """Its state starts as one number, and becomes one for each receiver."""

    per_receiver = True

    def init(self):
        return 0

    def step(self, state, observation):
        state = 0.8 * state + observation.energy / observation.samples
        return state, state.max()


def moving(values):
    return plain_air.filters.lfilter([1], [1, -0.8], values)


def one_bit(samples):
    pfa, pd = np.exp(-2 * np.log(2) / np.array([1, 2]))
    bits = log_ratios(samples, 0) >= 0
    return cusum(np.where(bits, np.log(pd / pfa), np.log((1 - pd) / (1 - pfa))).sum(1))


@slow
@pytest.mark.parametrize(
    ("detector", "statistic", "threshold", "keys"),
    [
        (
            detectors.k_out_of_n(detectors.cusum(0), "majority"),
            lambda x: np.median(cusum(log_ratios(x, 0)), 1),
            2,
            {"impulse_probability": 0.01},
        ),
        (detectors.one_bit_fusion(detectors.cusum(0)), one_bit, 3.1, {}),
        (Loudest(), lambda x: moving(np.abs(x) ** 2).max(1), 11, {"noise_uncertainty_db": 1}),
        (
            Coherence(),
            lambda x: np.abs(moving(x[:, 0] * x[:, 1].conj())),
            4,
            {"shared_waveform": True, "fading": "rayleigh"},
        ),
    ],
    ids=["majority", "one bit", "energies", "samples"],
)
def test_a_curve_matches_plain_numpy(detector, statistic, threshold, keys):
    scenario = THREE.replace(**keys)
    curve = engine.delay_curve(detector, scenario, threshold, realizations=40_000)
    plain = plain_air.curve(scenario, statistic, threshold, 10_000)
    assert agrees(curve.dd, curve.dd_se, plain["dd"]) and agrees(
        curve.dfa, curve.dfa_se, plain["dfa"]
    )


@slow
@pytest.mark.parametrize(
    ("detector", "statistic"),
    [
        (detectors.cusum(0), plain_air.summed_cusum),
        (detectors.soft_fusion(detectors.cusum(0)), lambda x: cusum(log_ratios(x, 0)).sum(1)),
    ],
)
def test_false_alarms_count_every_receiver(detector, statistic):
    scenario = THREE.replace(noise_db=1)
    found = engine.mean_time_to_false_alarm(detector, 3, scenario=scenario)
    noise = plain_air.received(np.random.default_rng(0), scenario, np.zeros((6000, 500), bool))
    assert agrees(found.mtfa, found.mtfa_se, plain_air.first_alarms(statistic(noise), 3))


@slow
def test_rare_alarms_of_the_summed_energy_are_resolved():
    """Beyond a few nats, each further one makes CUSUM's alarms e times rarer."""
    curve = engine.delay_curve(detectors.cusum(0), THREE, [8, 18], realizations=20_000)
    errors = curve.pfa_se / curve.pfa
    assert (
        errors.max() < 0.1
        and abs(np.log(curve.pfa[0] / curve.pfa[1]) - 10) < 0.5 + 4 * errors.sum()
    )


def plain_loudest(state, block):
    state = 0.8 * state + np.mean(np.abs(block) ** 2, 2) if block.size else state
    return state, state.max(1)


def plain_coherence(state, block):
    for products in (block[:, 0] * block[:, 1].conj()).T:
        state = 0.8 * state + products[:, None]
    return state, np.abs(state[:, 0])


@slow
@pytest.mark.parametrize(
    ("detector", "plain", "threshold"),
    [(Loudest(), plain_loudest, 6), (Coherence(), plain_coherence, 3.5)],
)
def test_frames_give_a_detector_each_receivers_energy_or_samples(detector, plain, threshold):
    channel = engine.Switching(
        snr_db=3, p=0.02, horizon=200, gains_db=[0, -3], shared_waveform=True
    )
    found = engine.frame_costs(
        detector, channel, 4, 8, threshold, resume_thresholds=2, realizations=20_000
    )
    assert agrees(found.gc, found.gc_se, plain_air.frames(channel, 4, 8, (threshold, 2), plain))


@slow
def test_a_joint_search_takes_a_detector_of_samples():
    class Tone(detectors.Detector):
        needs_iq = True

        def init(self):
            return 0

        def step(self, state, observation):
            state = 0.5 * state + observation.iq
            return state, jnp.abs(state)

    def plain(state, block):
        for samples in block[:, 0].T:
            state = 0.5 * state + samples[:, None]
        return state, np.abs(state[:, 0])

    channel = engine.Switching(signal="bpsk", p=0.01, horizon=300)
    found = optim.joint_search(Tone(), channel, t_se=[2, 3], t_tr=[8, 12], precision=0.01)
    levels = found.threshold, found.resume_threshold
    assert found.sensing_pays
    assert agrees(
        found.gc, found.gc_se, plain_air.frames(channel, found.t_se, found.t_tr, levels, plain)
    )


@slow
def test_a_fused_detector_is_tuned_and_saved(tmp_path):
    start = detectors.soft_fusion(detectors.cusum(-8), weights=[1, 1, 1])
    best = optim.tune(start, THREE, parameters=["local.snr_db"], steps=60, precision=0.01)
    optim.save_detector(tmp_path / "fused.json", best.detector, best.threshold)
    loaded, threshold = optim.load_detector(tmp_path / "fused.json")
    again = engine.delay_curve(loaded, THREE, threshold, precision=0.01)
    assert -7 < loaded.local.snr_db < 3 and abs(again.gp - best.gp) < 4 * np.hypot(
        again.gp_se, best.gp_se
    )


@slow
def test_a_local_detector_that_runs_out_of_room_is_enlarged():
    small, large = (
        engine.delay_curve(
            detectors.k_out_of_n(detectors.glr_cusum(n), 1), THREE, 4, realizations=1000
        )
        for n in (6, 12)
    )
    assert small.gp == pytest.approx(large.gp, rel=1e-4)


@slow
def test_the_command_fuses_sequential_detectors(run):
    command = "detector=cusum scenario.gains_db=[0,0] scenario.rate=1e6 thresholds=2..4"
    job = run(f"{command} fusion=[soft,or] realizations=1000")
    scenario = engine.Appearance(gains_db=[0, 0], rate=1e6)
    curve = engine.delay_curve(
        detectors.k_out_of_n(detectors.cusum(0), 1), scenario, [2, 3, 4], realizations=1000
    )
    rows = [row for row in job.rows if row["detector"] == "or over cusum"]
    assert [row["dd_s"] for row in rows] == pytest.approx(curve.dd / 1e6)


class OneSample(detectors.cusum):
    needs_iq = True


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: engine.delay_curve(OneSample(0), THREE, 2), "per_receiver = True"),
        (lambda: engine.delay_curve(detectors.k_out_of_n(WEAK, 4), THREE, 2), "only 3 receivers"),
        (lambda: detectors.hopfield(WEAK, 1), "joins block detectors"),
        (lambda: detectors.one_bit_fusion(detectors.glr_cusum()), "must be cusum"),
        (lambda: detectors.soft_fusion(Loudest()), "single-receiver"),
    ],
)
def test_bad_rules_are_refused(call, message):
    with pytest.raises(engine.InputError, match=message):
        call()
