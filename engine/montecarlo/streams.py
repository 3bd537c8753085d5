"""Random numbers as a pure function of seed, realization and sample index.

Threefry-2x32-20 turns the seed and a realization's number into that realization's 64-bit key.
Its sample i is a keyed 32-bit hash of i: the three xorshift-multiply rounds of Chris Wellons's
triple32, with half of the key added before the first round and half before the second. Threefry
for every sample would cost more than all the rest of a CUSUM step.
"""

import math
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jax.extend.random import threefry2x32_p
from jax.typing import ArrayLike

from ...detectors.support import checks, fastmath
from ...detectors.support.pytree import is_traced

_GOLDEN_RATIO = np.uint32(0x9E3779B9)
_PHASE_OFFSET = 2**30
_DERIVED = np.uint32(2**31)
_MULTIPLIERS = np.array([0xED5AD4BB, 0xAC4C1B51, 0x31848BAB], np.uint32)


class Stream(NamedTuple):
    """The keys of one or more realizations. Indices broadcast against them."""

    first: jax.Array
    second: jax.Array

    def fork(self, label: ArrayLike, sublabel: ArrayLike = 0) -> "Stream":
        """Return the independent stream with these two 32-bit labels."""
        words = [jnp.asarray(word, jnp.uint32) for word in (*self, label, sublabel)]
        with jax.numpy_rank_promotion("allow"):
            # Threefry needs operands of one shape, also along the axes that `vmap` adds.
            zeros = (words[0] | words[1] | words[2] | words[3]) & 0
            return Stream(*threefry2x32_p.bind(*(word | zeros for word in words)))

    def derive(self, label: ArrayLike) -> "Stream":
        """Like `fork`, from two of this stream's own words, which no sample's index reaches."""
        index = _DERIVED + 2 * (jnp.asarray(label).astype(jnp.uint32) % 2**29)
        return Stream(self.bits(index), self.bits(index + 1))

    def bits(self, index: ArrayLike) -> jax.Array:
        """32 random bits at each index."""
        index = jnp.asarray(index).astype(jnp.uint32)
        with jax.numpy_rank_promotion("allow"):
            word = self.first + index * _GOLDEN_RATIO
            word = (word ^ (word >> 17)) * _MULTIPLIERS[0] + self.second
        word = (word ^ (word >> 11)) * _MULTIPLIERS[1]
        word = (word ^ (word >> 15)) * _MULTIPLIERS[2]
        return word ^ (word >> 14)

    def uniform(self, index: ArrayLike) -> jax.Array:
        """A uniform number in (0, 1], in steps of 2^-31 near 0 so that tails are right."""
        # AVX2 converts only signed integers to float in one instruction.
        positive = lax.bitcast_convert_type(self.bits(index) >> 1, jnp.int32)
        return positive.astype(jnp.float32) * 2.0**-31 + 2.0**-32

    def one(self) -> jax.Array:
        """A 1 that the compiler cannot see."""
        return self.uniform(0) / self.uniform(0)

    def exponential(self, index: ArrayLike) -> jax.Array:
        """An exponential number of mean 1, which reaches 22.2."""
        return -fastmath.log(self.uniform(index))

    def phasor(self, index: ArrayLike) -> jax.Array:
        """A complex number of size 1 with a uniform phase."""
        turn = lax.bitcast_convert_type(self.bits(index), jnp.int32).astype(jnp.float32) * 2.0**-32
        return lax.complex(*fastmath.cos_sin(turn))

    def complex_normal(self, index: ArrayLike) -> jax.Array:
        """A circular Gaussian number of power 1. It also uses the index 2^30 further on."""
        size, phasor = jnp.sqrt(self.exponential(index)), self.phasor(jnp.add(index, _PHASE_OFFSET))
        return lax.complex(size * phasor.real, size * phasor.imag)

    def gamma(self, shape: int) -> jax.Array:
        """One gamma number of mean `shape` from one key, by Marsaglia and Tsang's method."""
        if shape == 0:
            return jnp.float32(0)
        centre = shape - 1 / 3

        def attempt(carry: tuple[jax.Array, jax.Array]) -> tuple[jax.Array, jax.Array]:
            index = carry[0]
            x = self.complex_normal(index).real * math.sqrt(2 / (9 * centre))
            # ln(1+x) - x + x^2/2 - x^3/3, which cancels to nothing in float32 when x is small.
            series = x**4 * (-1 / 4 + x * (1 / 5 + x * (-1 / 6 + x * (1 / 7 - x / 8))))
            direct = fastmath.log(jnp.maximum(1 + x, 1e-30)) - x * (1 - x * (1 / 2 - x / 3))
            loss = -3 * centre * jnp.where(jnp.abs(x) < 0.1, series, direct)
            is_kept = (x > -1) & (self.exponential(index + 1) >= loss)
            return index + 2, jnp.where(is_kept, centre + centre * x * (3 + x * (3 + x)), -1)

        return lax.while_loop(lambda carry: carry[1] < 0, attempt, (jnp.int32(0), jnp.float32(-1)))[
            1
        ]


def check_seed(seed: object) -> int:
    return checks.whole_number("seed", seed, 0, 2**64 - 1)


def seed_stream(seed: int | jax.Array) -> Stream:
    """The root from which every realization's stream is forked."""
    if is_traced(seed):
        return Stream(jnp.uint32(0), jnp.asarray(seed).astype(jnp.uint32))
    high, low = divmod(check_seed(seed), 2**32)
    return Stream(np.uint32(high), np.uint32(low))  # pyright: ignore[reportArgumentType]


def derived_seed(seed: int, label: int) -> int:
    """A seed whose samples are independent of `seed`'s, for a pilot run or a training step."""
    entropy = check_seed(seed)
    return int(np.random.SeedSequence(entropy, spawn_key=(label,)).generate_state(1, np.uint64)[0])
