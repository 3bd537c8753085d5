"""Gradient tuning of parameters: convergence, bounds, constraints, ranges and networks."""

import dataclasses
import math

import equinox as eqx
import hypothesis
import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest
from hypothesis import strategies

from quicksense import detectors, engine, hardware, optim
from quicksense.detectors.change.recurrent import Recurrent
from quicksense.hardware.resampling import RecordedNoise, split_recordings
from quicksense.optim.training.constraint import Constraint
from quicksense.optim.training.gradient import baseline
from quicksense.optim.training.parameters import Parameters

slow = pytest.mark.slow
QUICK = engine.Appearance(snr_db=3, p=0.03, horizon=200)
IMPULSES = QUICK.replace(p=0.01, impulse_probability=0.01)


class MovingAverage(detectors.Detector):
    memory: float = 0.9

    tuned = ("memory",)

    def init(self):
        return 1.0

    def step(self, state, observation):
        state = self.memory * state + (1 - self.memory) * observation.energy
        return state, state


def bounded(low, high):
    return type("Bounded", (MovingAverage,), {"bounds": {"memory": (low, high)}})


def exact_least(scenarios, combine, snrs_db, thresholds):
    """Of CUSUM, over a grid of designs and thresholds."""

    def curve(snr_db):
        cusum = detectors.cusum(snr_db)
        return combine([engine.exact_curve(cusum, x, thresholds).gp for x in scenarios], 0)

    return min(curve(snr_db).min() for snr_db in snrs_db)


@slow
def test_the_manuals_moving_average_converges_from_poor_starts():
    scenario, options = engine.Appearance(snr_db=1), {"realizations": 200_000, "seed": 5}
    least = min(
        engine.delay_curve(MovingAverage(x), scenario, np.linspace(1.6, 2, 64), **options).gp.min()
        for x in np.arange(0.905, 0.945, 0.005)
    )
    for memory in (0.1, 0.7, 0.995):
        best = optim.tune(MovingAverage(memory), scenario)
        again = engine.delay_curve(best.detector, scenario, best.threshold, **options)
        assert best.converged and again.gp < 1.003 * least
        assert best.history[0].parameters == {"memory": memory}


@slow
def test_a_parameter_stays_inside_its_bounds():
    best = optim.tune(bounded(0.2, 0.5)(0.2), QUICK)
    assert all(0.2 < step.parameters["memory"] < 0.5 for step in best.history)
    assert best.converged and 0.49 < best.detector.memory < 0.5


@hypothesis.given(
    strategies.sampled_from([(0, 1), (-3, math.inf), (-math.inf, 2), (-math.inf, math.inf)]),
    strategies.floats(-8, 8),
)
def test_every_vector_is_inside_the_bounds_and_has_its_derivative(ends, number):
    free = Parameters(bounded(*ends)(0.5), ["memory"])

    def memory(number):
        return free.detector_at(np.array([number])).memory

    assert memory(free.start()[0]) == pytest.approx(0.5) and ends[0] < memory(number) < ends[1]
    slope = (memory(number + 1e-5) - memory(number - 1e-5)) / 2e-5
    assert free.derivatives(np.array([number]))[0] == pytest.approx(slope, rel=1e-4)


@pytest.mark.parametrize(
    ("detector", "message"),
    [(bounded(0, 1)(1.5), "start between 0 and 1"), (bounded(1, 0)(0.5), "a low and a high end")],
)
def test_bad_bounds_are_refused(detector, message):
    with pytest.raises(engine.InputError, match=message):
        optim.tune(detector, QUICK)


class Clipped(detectors.Detector):
    drift: float
    clip: float

    tuned = positive = ("drift", "clip")

    def init(self):
        return 0.0

    def step(self, state, observation):
        state = jnp.maximum(0, state + jnp.minimum(observation.energy, self.clip) - self.drift)
        return state, state


@slow
def test_a_clip_that_starts_too_high_to_act_is_found():
    near, far = (optim.tune(x, IMPULSES) for x in (Clipped(2, 5), Clipped(4, 100)))
    assert far.detector.clip < 10 and abs(far.gp - near.gp) < 4 * math.hypot(far.gp_se, near.gp_se)


@slow
@pytest.mark.parametrize("target", [{"pfa": 0.05}, {"mtfa": 500}, {"mtfa": 1e9}], ids=str)
def test_under_a_constraint_cusum_finds_the_true_snr(target):
    def delay(detector):
        threshold = optim.threshold_for(detector, QUICK, **target).threshold
        return threshold, engine.exact_curve(detector, QUICK, threshold).conditional_delay[0]

    options = {"parameters": ["snr_db"], "step_realizations": 1000, "precision": 0.01}
    best = optim.tune(detectors.cusum(-5), QUICK, **options, **target)
    threshold, own = delay(best.detector)
    assert best.threshold == best.constraint.threshold == threshold
    assert own < 1.003 * min(delay(detectors.cusum(x))[1] for x in (1, 2, 3))


@slow
@pytest.mark.parametrize(("over", "combine"), [("mean", np.mean), ("worst", np.max)])
def test_an_untuned_rival_meets_the_target_everywhere_and_has_its_exact_delay(over, combine):
    cusum, scenarios = detectors.cusum(0), [QUICK, QUICK.replace(p=0.01, snr_db=1)]
    found = baseline(cusum, scenarios, Constraint("pfa", 0.05), over, None, 0, precision=0.01)
    exact = [engine.exact_curve(cusum, x, found.threshold) for x in scenarios]
    assert found.detector == cusum and not found.history
    assert max(x.pfa[0] for x in exact) == pytest.approx(0.05, rel=0.01)
    delay, error = (
        x[found.index] for x in (found.curve.conditional_delay, found.curve.conditional_delay_se)
    )
    assert abs(delay - combine([x.conditional_delay[0] for x in exact])) < 4 * error < 0.1 * delay


def test_a_constraint_too_rare_to_count_is_refused():
    with pytest.raises(engine.InputError, match="too rare to tune for"):
        optim.tune(MovingAverage(), IMPULSES, mtfa=1e6)


@slow
@pytest.mark.parametrize(("over", "combine"), [("mean", np.mean), ("worst", np.max)])
def test_over_several_scenarios(over, combine):
    # Each is the worse at one end of the thresholds.
    scenarios = [QUICK.replace(p=0.01, snr_db=4), QUICK.replace(p=0.05, snr_db=2)]
    best = optim.tune(detectors.cusum(8), scenarios, parameters=["snr_db"], over=over)
    own = exact_least(scenarios, combine, [best.detector.snr_db], best.threshold)
    assert own < 1.003 * exact_least(scenarios, combine, (0, 1, 2, 3), np.linspace(2, 4.5, 11))
    assert abs(best.gp - own) < 4 * best.gp_se + 1e-3
    assert best.gp == pytest.approx(combine([each.gp[best.index] for each in best.curves]))


@slow
def test_a_negative_measure_is_minimised():
    def reward(stop, change):
        return -1.0 * ((stop > change) & (stop <= change + 8))

    best = optim.tune(MovingAverage(0.3), QUICK, penalties=reward)
    rivals = (optim.best_threshold(MovingAverage(x), QUICK, penalties=reward) for x in (0.7, 0.85))
    assert best.curve.measure == "reward"
    assert best.gp < min(each.gp for each in rivals) + 4 * best.gp_se < 0


@slow
@pytest.mark.parametrize(
    "optimizer", [optax.lbfgs(0.1, linesearch=None), optax.polyak_sgd(0.2), optax.lion(0.05)]
)
def test_other_optimizers(optimizer):
    cusum = detectors.cusum(3)
    best = optim.tune(cusum, QUICK, start=2, optimizer=optimizer, steps=80)
    least = optim.exact_threshold(cusum, QUICK).gp
    assert engine.exact_curve(cusum, QUICK, best.threshold).gp < 1.01 * least


def test_the_recurrent_detector_follows_its_equations():
    rng = np.random.default_rng(0)
    w = {name: rng.normal(size=x.shape) / 2 for name, x in Recurrent(3).weights.items()}
    energies, state, expected = rng.exponential(3, 40), np.zeros(2), []
    for x in np.log1p(energies):
        z = w["input"] * x + w["bias"] + state @ w["feedback"] / 4
        total = state / (1 + np.exp(-w["keep"])) + w["direct"] * x + w["drift"]
        total += z / (1 + abs(z)) @ w["output"]
        expected.append(w["readout"] @ (state := np.logaddexp(0, total)))
    found, _ = detectors.trajectory(Recurrent(3, weights=w), energies)
    np.testing.assert_allclose(found, expected, atol=1e-4)
    with pytest.raises(engine.InputError, match="weights must hold"):
        Recurrent(4, weights=w)


def test_a_recording_is_split_into_parts_that_share_no_sample():
    noise = RecordedNoise.scaled(np.arange(1000, dtype=np.complex64), 32, 1)
    first, last = (x.noise for x in split_recordings(engine.Appearance(noise=noise), 0.3))
    assert set(first.table[0]) == set(range(700)) and set(last.table[0]) == set(range(700, 1000))
    assert split_recordings(QUICK, 0.3) is None
    replay = hardware.Replay.of(np.ones(1000, complex), np.full(200, 2j))
    assert split_recordings(replay, 0.5)[1].occupied.length == 100


@slow
def test_a_network_trained_on_recorded_noise_is_judged_on_the_rest():
    rng = np.random.default_rng(1)
    samples = rng.normal(size=(200_000, 2)) @ [1, 1j] * np.where(rng.random(200_000) < 0.01, 10, 1)
    scenario = QUICK.replace(noise=RecordedNoise.of(samples), p=0.01)
    best = optim.tune(Recurrent(), scenario, steps=60, precision=0.01)
    unseen = split_recordings(scenario, 0.3)[1]
    again = engine.delay_curve(best.detector, unseen, best.curve.thresholds, precision=0.01)
    assert best.gp == again.gp[best.index] != best.training_curve.gp[best.index]
    assert best.gp < 0.85 * optim.best_threshold(Recurrent(), unseen, precision=0.01).gp


def perceptron(width=8, activation=jax.nn.tanh):
    return eqx.nn.MLP(1, "scalar", width, 1, activation, key=jax.random.key(0))


class Learned(detectors.Detector):
    network: eqx.Module = dataclasses.field(default_factory=perceptron)

    tuned = ("network",)

    def init(self):
        return 0.0

    def step(self, state, observation):
        x = jnp.log1p(observation.energy)
        state = jnp.maximum(0, state + x - 1 + self.network(x[None]))
        return state, state


@slow
def test_an_equinox_module_is_trained_saved_and_loaded(tmp_path):
    best = optim.tune(Learned(), IMPULSES, steps=200, precision=0.01)
    assert best.gp < 0.95 * optim.best_threshold(Learned(), IMPULSES, precision=0.01).gp
    optim.save_detector(tmp_path / "detector.json", best.detector, best.threshold)
    loaded = optim.load_detector(tmp_path, like=Learned()).detector
    again = engine.delay_curve(loaded, IMPULSES, best.curve.thresholds, precision=0.01)
    assert again.gp[best.index] == best.gp


@slow
def test_a_module_is_loaded_only_into_one_of_its_own_form(tmp_path):
    wide = Learned(perceptron(width=5))
    optim.save_detector(tmp_path / "detector.json", wide)
    for other in (None, Learned(perceptron(5, jax.nn.relu))):
        with pytest.raises(engine.InputError, match="same form"):
            optim.load_detector(tmp_path, like=other)
    assert eqx.tree_equal(optim.load_detector(tmp_path, like=wide).detector.network, wide.network)


class WattSum(detectors.Detector):
    drift: float

    tuned = ("drift",)

    def init(self):
        return 0.0

    def step(self, state, observation):
        state = jnp.maximum(0, state + observation.energy * 1e-13 - self.drift)
        return state, state


@slow
@pytest.mark.parametrize(("drift", "options"), [(3e-13, {"learning_rate": 1e-3}), (2e-11, {})])
def test_the_end_depends_on_neither_unit_nor_step_size_nor_start(drift, options):
    best = optim.tune(WattSum(drift), engine.Appearance(snr_db=0, p=0.02, horizon=200), **options)
    assert best.converged and abs(best.gp - 4.615) < 4 * best.gp_se


class Drifting(detectors.Detector):
    """CUSUM, whose drift is spread over too many numbers for BFGS."""

    parts: np.ndarray

    tuned = ("parts",)

    def init(self):
        return 0.0

    def step(self, state, observation):
        state = jnp.maximum(0, state + observation.energy - self.parts.sum())
        return state, state


@slow
def test_a_line_search_finishes_for_an_optimizer_whose_steps_are_too_short():
    scenario = engine.Appearance(snr_db=0, p=0.02, horizon=200)
    best = optim.tune(Drifting(np.full(7, 0.4)), scenario, learning_rate=1e-6, precision=0.003)
    assert best.converged and abs(best.gp - 4.615) < 4 * best.gp_se
