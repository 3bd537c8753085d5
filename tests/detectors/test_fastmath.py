import jax
import numpy as np
import pytest

from quicksense.detectors.support import fastmath


def test_log_is_accurate_over_the_whole_range():
    x = np.concatenate([np.geomspace(2e-38, 3e38, 10**6), np.linspace(0.5, 2, 10**6)]).astype("f")
    np.testing.assert_allclose(jax.jit(fastmath.log)(x), np.log(x.astype(float)), rtol=4e-7)


def test_exp_is_accurate_and_never_overflows():
    x = np.linspace(-87, 87, 10**6).astype("f")
    error = np.abs(np.asarray(jax.jit(fastmath.exp)(x)) / np.exp(x.astype(float)) - 1)
    assert np.all(error < 3e-7 * (1 + np.abs(x)))
    extremes = fastmath.exp(np.array([-np.inf, 1e30, np.nan], "f"))
    np.testing.assert_array_equal(extremes, [2.0**-126, 2.0**126, np.nan])


def test_derivatives():
    assert jax.grad(fastmath.log)(np.float32(4)) == 0.25
    assert jax.grad(fastmath.exp)(np.float32(1)) == pytest.approx(np.e)
