"""A loop compiled as one kernel must compile at all, and give what the same loop gives without."""

import functools
from unittest import mock

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from gpu_jobs import JOBS, largest_gap
from jax import lax

from quicksense import detectors, engine
from quicksense.engine.kernels import one_kernel
from quicksense.engine.montecarlo.workers import available_workers

STEPS = {
    "nested loops": lambda x, e: lax.fori_loop(
        0, 3, lambda m, y: lax.fori_loop(0, m + 1, lambda n, z: z + n * e / 9, y), x / 2
    ),
    "loop of its own length": lambda x, e: lax.while_loop(
        lambda y: y.max() > 2, lambda y: y / 2, x + e
    ),
    "wide sum": lambda x, e: x / 2 + jnp.sin(jnp.arange(300) * e).sum() / 99 + e,
    "look-up": lambda x, e: x / 2 + jnp.arange(9.0)[jnp.minimum(e, 8).astype(int)],
    "complex": lambda x, e: x / 2 + jnp.abs(jnp.exp(1j * e) + 1 + jnp.roll(x, 1) / 9),
    "ignores the sample": lambda x, e: x + 0.1,
    "ignores its state": lambda x, e: jnp.full(4, e),
    "sort": lambda x, e: jnp.sort(x.at[0].set(e)) * 0.9,
    "transform": lambda x, e: jnp.abs(jnp.fft.fft(x.at[0].set(e))) / 4,
    "large table": lambda x, e: x / 2 + jnp.asarray(np.linspace(0, 9, 9000))[(400 * e).astype(int)],
    "branch and product": lambda x, e: lax.cond(e > 1, lambda: jnp.eye(4) @ x + e, lambda: x / 2),
}


class Odd(detectors.Detector):
    """It has fields and parts of its state that reach no result."""

    kind: str
    unused: float = 1.0
    table: np.ndarray = (1.0, 2.0)

    def init(self):
        return jnp.zeros(4), jnp.zeros(2), jnp.zeros(0), False

    def step(self, state, observation):
        values, idle, empty, flag = state
        values = STEPS[self.kind](values, observation.energy).astype(jnp.float32)
        idle = idle * self.unused + jnp.asarray(self.table)
        return (values, idle, empty, ~flag), values.max() + 0 * flag, {"snr": values[0]}


@pytest.fixture
def assert_same_without(monkeypatch, fresh_kernels):
    def compare(run):
        found, refusal = run(), mock.Mock(return_value=False)
        monkeypatch.setattr(one_kernel, "_is_safe", refusal)
        fresh_kernels()
        assert largest_gap(found, run()) < 0.2 and refusal.called

    return compare


@pytest.mark.slow
@pytest.mark.parametrize("name", ["cusum", "glr_cusum", "ofdm", "sprt", "gradient", "by_sample"])
def test_built_in_loops(name, assert_same_without):
    assert_same_without(functools.partial(JOBS[name].run, 2000))


@pytest.mark.slow
@pytest.mark.parametrize("kind", STEPS)
def test_a_users_loop(kind, assert_same_without):
    scenario = engine.Appearance(horizon=100, p=0.03)
    options = {"realizations": 1000, "progress": False}
    gradient = jax.grad(lambda x: engine.smoothed_penalty(Odd(kind, x), scenario, 3 * x))
    assert np.isfinite(gradient(1.0))
    assert np.isfinite(engine.snr_error(Odd(kind), scenario, **options).mse).all()
    options["rare_alarms"] = False
    curve = functools.partial(engine.delay_curve, Odd(kind), scenario, [1, 2.1, 4.05], **options)
    assert_same_without(curve)


def test_an_input_that_the_loop_never_reads():
    def loop(count, unread):
        def step(carry):
            return carry[0] + 1, carry[1] * unread

        return one_kernel.in_one_kernel(
            lambda: lax.while_loop(lambda x: x[0] < count, step, (0, 1.0))
        )[0]

    assert available_workers().kernel(loop)(7, 2.0) == 7
