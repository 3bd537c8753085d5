"""Sensing matrices. All are real, with columns of length 1."""

import jax
import jax.numpy as jnp
import numpy as np

from ...detectors.compressive.solver import product
from ...detectors.contract import Named
from ...detectors.support import checks
from ...detectors.support.fingerprint import stamped
from ..montecarlo.streams import Stream, seed_stream

LONGEST = 2**13


class Matrix(Named):
    """A kind of matrix. A random one writes `entries`, and any other `build`."""

    def entries(self, stream: Stream, measurements: int, length: int) -> jax.Array:
        """Draw one. Its first rows must be a draw with fewer measurements."""
        raise checks.InputError(f"{type(self).__name__} needs a method entries or build.")

    def build(self, measurements: int, length: int) -> np.ndarray | None:
        """Return the one matrix of this size, or None if the kind is random."""
        return None


class Gaussian(Matrix):
    """Independent normal entries."""

    def entries(self, stream: Stream, measurements: int, length: int) -> jax.Array:
        return stream.complex_normal(jnp.arange(measurements * length).reshape(-1, length)).real


class Toeplitz(Matrix):
    """Entry (m, n) is t[m - n], with t independent and normal."""

    def entries(self, stream: Stream, measurements: int, length: int) -> jax.Array:
        return stream.complex_normal(
            length + jnp.arange(measurements)[:, None] - jnp.arange(length)[None]
        ).real


def check_size(measurements: object, length: int) -> int:
    if (count := checks.whole_number("measurements", measurements, 1, 10**9)) > length:
        raise checks.InputError(
            f"measurements is {count}, more than the signal's length of {length}. Use at most that."
        )
    return count


def sensing_matrix(kind: Matrix, measurements: int, length: int, seed: int = 0) -> np.ndarray:
    """One matrix of shape (measurements, length). `seed` chooses a random kind's."""
    checks.instance("The matrix", kind, Matrix, "engine.Gaussian()")
    length = checks.whole_number("length", length, 2, LONGEST)
    size = check_size(measurements, length), length
    if (built := kind.build(*size)) is not None:
        return built
    entries = np.asarray(
        jax.jit(_drawn, static_argnums=2)(stamped(kind), seed_stream(seed), size), np.float64
    )
    return entries / np.linalg.norm(entries, axis=0)


def _drawn(kind: Matrix, root: Stream, size: tuple[int, int]) -> jax.Array:
    return kind.entries(root.fork(0, 2**31 - 1), *size)


def coherence(matrix: jax.Array | np.ndarray) -> jax.Array:
    """The largest size of the cosine between two different columns."""
    unit = jnp.asarray(matrix / jnp.linalg.norm(matrix, axis=0, keepdims=True))
    return jnp.abs(product(unit.T, unit) - jnp.eye(unit.shape[1])).max(0).max()
