"""A thread's program against XLA's, on a GPU that can run one and else on the emulator."""

import contextlib

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from emulated_gpu import emulated
from jax import lax

from quicksense.engine.kernels.scalars import Unsupported
from quicksense.engine.kernels.threads import lane_of, map_threads
from quicksense.engine.montecarlo.workers import available_workers

EDGES = [0, -0.0, 0.5, -0.5, 1.5, 2.5, -2.5, 1, -1, 3e9, -3e9, 1e35, np.inf, -np.inf, np.nan]
FLOATS = np.array([*EDGES, *np.random.default_rng(0).normal(0, 3, 185)], np.float32)
WORDS = np.array([0, 1, 31, 32, 33, -1, -(2**31), 2**31 - 1, *range(-95, 97)], np.int32)
SOME = np.random.default_rng(1).permutation(len(FLOATS))


@pytest.fixture(autouse=True)
def threads():
    is_real = available_workers().platform == "fused"
    with contextlib.nullcontext() if is_real else emulated("fused"):
        yield


def assert_like_xla(function, *arrays):
    def in_threads(*arrays):
        def one(thread):
            return function(*(x[..., 0] for x in lane_of(arrays, thread)))

        return map_threads(one, arrays[0].shape[-1])

    expected = jax.jit(jax.vmap(function, -1, -1))(*arrays)
    for place, (found, wanted) in enumerate(
        zip(jax.jit(in_threads)(*arrays), expected, strict=True)
    ):
        assert found.dtype == wanted.dtype
        if wanted.dtype.kind == "f":
            np.testing.assert_allclose(found, wanted, rtol=2e-5, atol=1e-6, err_msg=str(place))
        else:
            np.testing.assert_array_equal(found, wanted, err_msg=str(place))


def test_floats_with_their_edge_cases():
    unary = "neg abs exp exp2 expm1 log log1p sqrt rsqrt tanh erf floor ceil sign logistic round"
    binary = "add sub mul div max min atan2 eq ne lt le gt ge"

    def everything(x, y):
        small = jnp.clip(x, -9, 9)
        return [
            *(getattr(lax, name)(x) for name in unary.split()),
            *(getattr(lax, name)(x, y) for name in binary.split()),
            *(jnp.sin(small), jnp.cos(small), jnp.round(x), jnp.abs(small) ** y, x**3, x**-2),
            *(jnp.square(x), lax.clamp(-1.0, x, 2.0), jnp.isnan(x), jnp.where(x > 0, x, y)),
            *(x.astype(kind) for kind in (jnp.int32, jnp.uint32, bool)),
            *(jax.nn.softplus(small), jnp.logaddexp(small, 0.5), x.view(jnp.int32)),
        ]

    assert_like_xla(everything, FLOATS, FLOATS[SOME])


@pytest.mark.parametrize("kind", [np.int32, np.uint32])
def test_whole_numbers_and_truths(kind):
    binary = "add sub mul max min eq ne lt le gt ge bitwise_and bitwise_or bitwise_xor shift_left"
    binary += " shift_right_logical shift_right_arithmetic"

    def everything(m, n):
        divisor = jnp.where((n == 0) | (n == ~kind(0)), 7, n)
        return [
            *(getattr(lax, name)(m, n) for name in binary.split()),
            *(lax.div(m, divisor), lax.rem(m, divisor), m // divisor, m % divisor, ~m, -m, abs(m)),
            *(m.astype(jnp.float32), (m > n).astype(jnp.float32), ~(m > n) | (m == 1)),
            *(jnp.maximum(m > n, m > 3), (m > n) != (m > 3), lax.sign(m)),
        ]

    assert_like_xla(everything, WORDS.view(kind), WORDS.view(kind)[SOME])


def test_small_arrays_and_loops():
    def everything(values, place):
        matrix = values.reshape(2, 3)
        halvings = lax.while_loop(
            lambda now: now[0].max() > 0.1, lambda now: (now[0] / 2, now[1] + 1), (values, 0)
        )
        return [
            *(matrix.T, matrix[:, ::-1], matrix[1, 1:], values[::2], jnp.pad(values, (2, 1))),
            *(matrix.sum(0), matrix.max(1), values.min(), values.prod(), (values > 0).all()),
            *(matrix.argmax(1), values.argmin(), values[place], jnp.roll(values, 1)),
            *(jnp.stack(list(matrix)[::-1], 1), matrix * jnp.arange(3)[None], *halvings),
            lax.fori_loop(0, place, lambda n, total: total * values + n, values),
            lax.cond(place > 2, lambda: values + 1, lambda: values * 2),
        ]

    values = np.random.default_rng(2).normal(size=(6, 200)).astype(np.float32)
    assert_like_xla(everything, values, np.arange(200, dtype=np.int32) % 12 - 6)


@pytest.mark.parametrize(
    "function",
    [lambda x: jnp.exp(1j * x).real, lambda x: jnp.sin(x * jnp.arange(999)).sum()],
    ids=["complex", "large"],
)
def test_what_a_thread_cannot_do_is_said(function):
    with pytest.raises(Unsupported):
        map_threads(lambda thread: function(thread.astype(jnp.float32)), 4)
