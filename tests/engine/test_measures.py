import jax.numpy as jnp
import numpy as np
import plain_air
import pytest

from quicksense import detectors, engine, optim

SCENARIO = engine.Appearance(p=0.02, horizon=200)


class Missed(engine.Measure):
    deadline: float

    def __call__(self, stop, change):
        return (stop <= change) | (stop > change + self.deadline)


def global_penalty(stop, change):
    return 0.5 * jnp.maximum(stop - change, 0) + 0.14 * jnp.maximum(change - stop, 0)


def test_the_global_penalty_as_a_measure_has_its_exact_least():
    best = optim.best_threshold(detectors.cusum(0), SCENARIO, penalties=global_penalty)
    exact = optim.exact_threshold(detectors.cusum(0), SCENARIO)
    assert best.curve.measure == "global_penalty"
    assert abs(best.gp - exact.gp) < 4 * best.gp_se + 0.002 * exact.gp


@pytest.mark.slow
@pytest.mark.parametrize("sign", [1, -1])
def test_a_measure_is_tuned_to_the_least_of_a_plain_grid(sign):
    """With the sign -1 it is a reward, whose mean is negative."""
    rng, count, levels = np.random.default_rng(0), 20_000, np.linspace(1, 7, 25)
    change = np.minimum(rng.geometric(0.02, count) - 1, 200)
    samples = plain_air.received(rng, SCENARIO, np.arange(200) >= change[:, None])
    charts = plain_air.cusum(plain_air.log_ratios(samples[:, 0], 0))
    charts[:, -1] = np.inf
    stops = np.array([(charts >= level).argmax(1) + 1 for level in levels])
    least = Missed(20)(stops, change).mean(1).min() - (sign < 0)

    measure = Missed(20) if sign > 0 else lambda stop, change: Missed(20)(stop, change) - 1.0
    best = optim.best_threshold(detectors.cusum(0), SCENARIO, penalties=measure)
    assert abs(best.gp - least) < 4 * np.hypot(best.gp_se, 0.5 / np.sqrt(count))


@pytest.mark.slow
def test_the_error_of_a_measure_reaches_false_alarms_that_were_never_seen():
    def costly(stop, change):
        return 1e7 * ((stop <= change) & (stop < 200))

    curve = engine.delay_curve(detectors.cusum(0), SCENARIO, 14, penalties=costly, realizations=1e4)
    true = 1e7 * engine.exact_curve(detectors.cusum(0), SCENARIO, 14).pfa
    assert curve.gp == 0 and true > 1 and curve.gp_se > true / 2


@pytest.mark.parametrize(
    ("measure", "message"),
    [
        (lambda stop, change: jnp.log(stop - change), "must be finite"),
        (lambda stop, change: max(stop - change, 0), "jnp.where"),
        (lambda stop, change: jnp.stack([stop, change]), "one real number"),
        (lambda stop: stop, "TypeError"),
        (0.5, "a function of"),
    ],
)
def test_a_faulty_measure_is_named(measure, message):
    with pytest.raises(engine.InputError, match=message):
        engine.delay_curve(detectors.cusum(0), SCENARIO, 3, penalties=measure)


def test_what_needs_the_weights_refuses_a_measure():
    with pytest.raises(engine.InputError, match="the measure missed"):
        optim.exact_threshold(detectors.cusum(0), SCENARIO, penalties=Missed(5))
