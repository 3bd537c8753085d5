import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax
from scipy import stats

from quicksense import detectors, engine
from quicksense.engine.kernels.lanes_last import map_lanes, spread_like

SCENARIO = engine.Appearance(snr_db=3, p=0.02, horizon=200)


def stateless(function, **attributes):
    def step(self, state, observation):
        return state, function(observation)

    return type(
        "Mine", (detectors.Detector,), {"init": lambda self: (), "step": step} | attributes
    )()


def geometric_delay(rate_before, rate_after):
    """DD of a detector that alarms independently at each sample, at these two rates."""
    p, delay, before, after = SCENARIO.p, 0, 1.0, 0.0
    for _ in range(SCENARIO.horizon):
        before, after = before * (1 - p), after + before * p
        delay += after
        before, after = before * (1 - rate_before), after * (1 - rate_after)
    return delay


def test_a_detector_of_the_real_part_gets_gaussian_samples():
    detector = stateless(lambda observation: observation.iq.real, needs_iq=True)
    curve = engine.delay_curve(detector, SCENARIO, [1.8], realizations=1e5)
    rates = (stats.norm.sf(1.8, scale=np.sqrt(power / 2)) for power in (1, 1 + 10**0.3))
    assert abs(curve.dd - geometric_delay(*rates)) < 4 * curve.dd_se


class NaiveShiryaev(detectors.Detector):
    """Overflows, and then gives NaN, once it is far past every threshold."""

    snr: float
    p: float

    scale = "linear"

    def init(self):
        return 0

    def step(self, state, observation):
        ratio = jnp.exp(observation.energy * self.snr / (1 + self.snr)) / (1 + self.snr)
        state = (1 + state) * ratio / (1 - self.p)
        return state, state + (state - state)


def test_a_users_detector_equals_the_built_in_one():
    scenario = engine.Appearance(snr_db=5)
    mine, built_in = (
        engine.delay_curve(detector, scenario, [10, 1e4], realizations=5000, rare_alarms=False)
        for detector in (NaiveShiryaev(snr=10**0.5, p=0.005), detectors.shiryaev(snr_db=5, p=0.005))
    )
    np.testing.assert_allclose(mine.gp, built_in.gp, rtol=1e-4)
    assert mine.detector == "naive_shiryaev"


class GrowingState(detectors.Detector):
    def init(self):
        return jnp.zeros(2)

    def step(self, state, observation):
        return jnp.append(state, observation.energy), observation.energy


@pytest.mark.parametrize(
    ("detector", "message"),
    [
        (stateless(lambda o: jnp.log(o.energy - 0.001)), "mine returned NaN"),
        (stateless(lambda o: jnp.stack([o.energy] * 3)), r"one real number.*shape \(3,\)"),
        (stateless(lambda o: None), "one real number.*NoneType"),
        (stateless(lambda o: 1.0 if o.energy > 2 else 0.0), "jnp.where"),
        (stateless(lambda o: o.power), "Mine.step raised AttributeError"),
        (
            stateless(None, step=lambda self, state, o: o.energy),
            r"must return \(state, statistic\)",
        ),
        (stateless(None, scale="db"), "scale must be one of log, linear"),
        (GrowingState(), r"shape that init gave, \(2,\), but it returned \(3,\)"),
        (detectors.cusum, "must be an instance"),
    ],
)
def test_a_faulty_detector_is_named(detector, message):
    with pytest.raises(engine.InputError, match=message):
        engine.delay_curve(detector, SCENARIO, [5], realizations=1000)


WEIGHTS = np.arange(16, dtype="f").reshape(4, 4) / 10


@pytest.mark.parametrize(
    "function",
    [
        lambda v, x, n: jnp.roll(v, 1).at[0].set(x).mean(),
        lambda v, x, n: v.at[n].add(x),
        lambda v, x, n: lax.dynamic_update_index_in_dim(v, x, n, 0),
        lambda v, x, n: v[jnp.argmax(v * x)] + jnp.median(v),
        lambda v, x, n: jnp.tanh(WEIGHTS @ v + x),
        lambda v, x, n: (v[:, None] * WEIGHTS * x).max(0).min() + jax.nn.logsumexp(v),
        lambda v, x, n: jnp.logaddexp(v, x) + jnp.clip(v, x, 1) ** 2 + jnp.cumsum(v),
        lambda v, x, n: lax.cond(x > 0.5, lambda: v * x, lambda: v + n),
        lambda v, x, n: lax.fori_loop(0, n, lambda i, pair: (pair[1], pair[0] + v[i]), (0.0, 1.0)),
        lambda v, x, n: lax.while_loop(lambda y: y < 5, lambda y: 2 * y + x, 0.1),
        lambda v, x, n: (n + 1, 2.0, (v > x).sum(), jnp.abs(jnp.fft.fft(v))),
    ],
)
def test_lanes_last_agrees_with_vmap(function):
    values = np.random.default_rng(0).random((5, 7), "f")
    vector, scalar, count = values[:4], values[4], jnp.int32(3)
    expected = jax.jit(jax.vmap(function, (-1, -1, None), -1))(vector, scalar, count)
    found = jax.jit(map_lanes(function, vector[:, 0], scalar[0], count))(vector, scalar, count)
    jax.tree.map(
        lambda a, b: np.testing.assert_allclose(a, b, rtol=1e-5),
        spread_like(found, expected),
        expected,
    )
