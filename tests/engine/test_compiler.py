"""Some releases and options of JAX give wrong sums on CPU. No install may meet that."""

import importlib.metadata

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from packaging.requirements import Requirement

from quicksense.engine.montecarlo.workers import available_workers

FAULTY = ["0.10.2", "0.11.0", "0.11.1", "0.11.2", "0.12.0", "0.12.0.1"]


def requirement(name):
    requirements = map(Requirement, importlib.metadata.requires("quicksense"))
    return next(each for each in requirements if each.name == name and each.marker is None)


def row_sum(width, a, b, xp=jnp):
    s = width * (np.linspace(-1, 1, 32, dtype="f") + 1) / 2
    return (-a * s - b * xp.expm1(-s) - xp.expm1(s)).sum()


@pytest.mark.parametrize("name", ["jax", "jaxlib"])
def test_the_package_refuses_faulty_releases(name):
    assert not list(requirement(name).specifier.filter(FAULTY))


@pytest.mark.parametrize("route", ["engine", "plain jit"])
def test_the_known_miscompiled_sum_is_right(route):
    if route == "plain jit" and jax.__version__ in FAULTY and jax.default_backend() == "gpu":
        pytest.skip("This JAX was installed past the package's requirements.")
    rows = np.random.default_rng(0).uniform(0.1, 2, (3, 512)).astype("f")
    mapped = jax.vmap(row_sum)
    kernel = available_workers().kernel(mapped) if route == "engine" else jax.jit(mapped)
    np.testing.assert_allclose(kernel(*rows), [row_sum(*row, np) for row in rows.T], atol=1e-3)


def nested_loops(values, limit):
    """The inner loop is small enough for XLA to outline, and reads the outer loop's counter."""

    def block(carry):
        time, total = carry

        def step(row, total):
            return total + jnp.where(time + row < limit, values[row], 0)

        return time + len(values), jax.lax.fori_loop(0, len(values), step, total)

    return jax.lax.while_loop(lambda carry: carry[0] < limit, block, (0, jnp.float32(0)))[1]


def test_a_small_inner_loop_sees_the_outer_loops_present_values():
    """XLA's region analysis of copies lets the outer loop move on first in JAX 0.10.1."""
    assert available_workers().kernel(nested_loops)(np.ones(16, "f"), 1000) == 1000
