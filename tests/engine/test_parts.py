"""A user's own signal, channel and noise, and recorded noise, in every evaluation."""

import jax
import jax.numpy as jnp
import numpy as np
import plain_air
import pytest
from plain_air import agrees
from scipy import stats

from quicksense import detectors, engine, hardware, optim
from quicksense.engine.montecarlo.streams import seed_stream

CUSUM = detectors.cusum(0)
slow = pytest.mark.slow


class Hum(engine.Noise):
    """A tone of random frequency, over Laplacian noise."""

    share: float = 0.3

    def sample(self, stream, index):
        tone = stream.phasor() * jnp.exp(2j * jnp.pi * stream.uniform() * index)
        heavy = jnp.sqrt(stream.exponential(index)) * stream.complex_normal(index)
        return jnp.sqrt(self.share) * tone + jnp.sqrt(1 - self.share) * heavy


def plain_hum(rng, shape):
    turns = rng.random((*shape[:2], 1)) * np.arange(shape[2]) + rng.random((*shape[:2], 1))
    heavy = np.sqrt(rng.exponential(size=shape)) * plain_air.normal(rng, *shape)
    return np.sqrt(0.3) * np.exp(2j * np.pi * turns) + np.sqrt(0.7) * heavy


RECORDING = 1e-4 * plain_hum(np.random.default_rng(1), (1, 1, 20_000)).ravel()


def plain_replay(rng, shape):
    starts = rng.integers(20_000, size=(*shape[:2], -(-shape[2] // 128), 1))
    samples = RECORDING[(starts + np.arange(128)) % 20_000].reshape(*shape[:2], -1)
    return samples[..., : shape[2]] / np.sqrt(np.mean(np.abs(RECORDING) ** 2))


@slow
@pytest.mark.parametrize(
    ("noise", "plain"),
    [(Hum(), plain_hum), (hardware.RecordedNoise.of(RECORDING), plain_replay)],
    ids=["written", "recorded"],
)
def test_one_noise_serves_every_evaluation(noise, plain):
    air, rng = engine.Appearance(noise=noise, p=0.02, horizon=160), np.random.default_rng(2)
    curve = engine.delay_curve(CUSUM, air, 4, realizations=40_000)
    assert agrees(
        curve.gp, curve.gp_se, plain_air.curve(air, plain_air.summed_cusum, 4, noise=plain)["gp"]
    )

    best = optim.tune(CUSUM, air, steps=30, realizations=40_000)
    there = plain_air.curve(air, plain_air.summed_cusum, best.threshold, noise=plain)
    assert agrees(best.gp, best.gp_se, there["gp"]) and best.gp < curve.gp

    times = engine.mean_time_to_false_alarm(CUSUM, 2, scenario=air)
    silence = plain_air.received(rng, air, np.zeros((10_000, 700), bool), plain)
    assert agrees(
        times.mtfa, times.mtfa_se, plain_air.first_alarms(plain_air.summed_cusum(silence), 2)
    )

    band = engine.Band(noise=noise, snr_db=-4, samples=32)
    roc = engine.roc(detectors.energy(), band, 0.05)
    for is_on, rate, error in ((False, 0.05, 0.002), (True, roc.pd, roc.pd_se)):
        samples = plain_air.received(rng, band, np.full((40_000, 32), is_on), plain)
        assert agrees(rate, error, (np.abs(samples) ** 2).sum((1, 2)) >= roc.threshold[0, 0])

    channel = engine.Switching(noise=noise, p=0.01, horizon=300)
    found = optim.joint_search(detectors.cusum(5), channel, precision=0.01)
    levels = found.threshold, found.resume_threshold
    assert found.sensing_pays and found.exact_gc is None
    assert agrees(
        found.gc,
        found.gc_se,
        plain_air.frames(channel, found.t_se, found.t_tr, levels, noise=plain),
    )


class Bursts(engine.GaussianNoise):
    def power(self, stream, index):
        return jnp.where(stream.uniform(index // 8) < 0.03, 6.0, 1.0)


class Blocked(engine.Channel):
    """Something stands in the way for half of every 20 samples."""

    def sample(self, stream, index):
        return jnp.sqrt(2) * ((index + 20 * stream.uniform()) % 20 < 10)


@slow
def test_a_noise_that_states_its_power_and_a_channel_keep_the_posterior():
    air = engine.Appearance(noise=Bursts(), channel=Blocked(), p=0.02, horizon=160)
    curve = engine.delay_curve(CUSUM, air, 4, realizations=40_000)
    rng, shape = np.random.default_rng(0), (100_000, 160)
    change = np.minimum(rng.geometric(0.02, shape[0]) - 1, 160)
    is_clear = (np.arange(160) + 20 * rng.random((shape[0], 1))) % 20 < 10
    power = np.where(rng.random((shape[0], 20)) < 0.03, 6, 1).repeat(8, 1)
    power = power + 2 * is_clear * (np.arange(160) >= change[:, None])
    statistics = plain_air.cusum(rng.exponential(power) / 2 - np.log(2))
    late = np.minimum(plain_air.first_alarms(statistics, 4), 160) - change
    assert curve.estimator == "posterior"
    assert agrees(curve.dd, curve.dd_se, late.clip(0)) and agrees(
        curve.dfa, curve.dfa_se, (-late).clip(0)
    )


class Pilot(engine.Signal):
    table: np.ndarray

    def sample(self, stream, index):
        return self.table[index % len(self.table)]


class FromJax(engine.Noise):
    def sample(self, stream, index):
        real, imag = jax.random.normal(stream.key(index), (2,))
        return (real + 1j * imag) / jnp.sqrt(2)


@slow
def test_a_table_as_the_signal_and_noise_from_a_jax_key():
    pilot = Pilot(np.exp(1j * np.arange(5.0) ** 2))
    band = engine.Band(signal=pilot, noise=FromJax(), snr_db=-6, samples=20)
    found = engine.roc(detectors.matched_filter(), band, thresholds=2, realizations=40_000)
    assert abs(found.pd - stats.norm.sf(2 - np.sqrt(40 * 10**-0.6))) < 4 * found.pd_se
    assert abs(found.pfa - stats.norm.sf(2)) < 4 * found.pfa_se
    air = engine.Appearance(noise=FromJax(), p=0.02, horizon=160)
    curve, exact = engine.delay_curve(CUSUM, air, 4, realizations=20_000), air.replace(noise=None)
    assert abs(curve.gp - engine.exact_curve(CUSUM, exact, 4).gp) < 4 * curve.gp_se


@slow
def test_a_parts_numbers_change_without_compiling(compilations):
    def penalty(share):
        air = engine.Appearance(noise=Hum(share), p=0.02, horizon=160)
        return engine.delay_curve(CUSUM, air, 4, realizations=1000).gp

    first = penalty(0.3)
    compilations.clear()
    assert penalty(0.6) != first and not compilations


@slow
def test_a_negative_power_is_refused():
    noise = type(
        "Mine", (engine.GaussianNoise,), {"power": lambda _, stream, n: stream.normal(n)}
    )()
    with pytest.raises(engine.InputError, match=r"Mine\.power gives"):
        engine.delay_curve(CUSUM, engine.Appearance(noise=noise), 4, realizations=1000)


@slow
def test_intervals_cover_the_rare_blockage_of_a_users_channel():
    class Blockage(engine.Channel):
        def sample(self, stream, index):
            return jnp.where(stream.uniform() < 1e-3, 0, 1)

    air = engine.Appearance(snr_db=10, p=0.01, horizon=300)
    clear, blocked = (engine.exact_curve(CUSUM, x, 5).dd for x in (air, air.replace(snr_db=-60)))
    options = {"realizations": 2000, "rare_alarms": False}
    runs = [
        engine.delay_curve(CUSUM, air.replace(channel=Blockage()), 5, seed=seed, **options)
        for seed in range(200)
    ]
    assert (
        np.mean([abs(x.dd - 0.999 * clear - 0.001 * blocked) < 1.96 * x.dd_se for x in runs]) > 0.92
    )


def test_draws_of_different_kinds_are_independent():
    stream, index = engine.Draws(seed_stream(0).fork(1)), jnp.arange(20_000)
    kinds = [stream.uniform, stream.exponential, stream.normal, stream.fork("other").uniform]
    rows = [kind(index) for kind in kinds] + [jnp.abs(stream.complex_normal(index))]
    assert np.abs(np.corrcoef(rows) - np.eye(5)).max() < 4 / np.sqrt(20_000)
    assert set(np.asarray(2 * (stream.bits(index) & 1) - 1)) == {-1, 1}
    assert stream.uniform(7) == rows[0][7] and stream.uniform() != stream.uniform(0)


@pytest.mark.parametrize(
    ("sample", "message"),
    [
        (lambda self, stream, index: stream.normal(jnp.arange(3)), "one number for one index"),
        (lambda self, stream, index: 1 if index > 5 else 2, "Mine.sample uses a traced value"),
        (lambda self, stream, index: np.random.randn() + 1j, "Draw from `stream`"),
        pytest.param(
            lambda self, stream, index: jnp.sqrt(stream.normal(index)),
            "Mine.sample gives NaN",
            marks=slow,
        ),
        (engine.Noise.sample, "needs a method sample"),
    ],
)
def test_a_faulty_part_is_named(sample, message):
    noise = type("Mine", (engine.Noise,), {"sample": sample})()
    with pytest.raises(engine.InputError, match=message):
        engine.delay_curve(CUSUM, engine.Appearance(noise=noise), 4)


@slow
def test_the_command_takes_a_noise_class_and_a_recording(run, tmp_path):
    np.save(tmp_path / "quiet.npy", RECORDING)
    (tmp_path / "my_noise.py").write_text(
        "from quicksense import engine\n"
        "class Loud(engine.GaussianNoise):\n"
        "    def power(self, stream, index): return 2\n"
    )
    command = "task=roc thresholds=120 realizations=2e4 figures=false"
    row = run(f"{command} +scenario.noise._target_=my_noise.Loud scenario.samples=50").rows[0]
    assert abs(row["pfa"] - stats.gamma(50).sf(60)) < 4 * row["pfa_se"]
    row = run(f"{command} scenario.noise=quiet.npy").rows[0]
    band = engine.Band(noise=hardware.recorded_noise(tmp_path / "quiet.npy"))
    assert row["pfa"] == engine.roc(detectors.energy(), band, thresholds=120, realizations=2e4).pfa
