"""What a sparse solver is, built in or written by a user."""

from typing import Any, ClassVar, NamedTuple

import jax
import jax.numpy as jnp

from ..contract import Named
from ..support.checks import InputError


class Measured(NamedTuple):
    """y = A x + noise, for a real A and a real or complex x."""

    y: jax.Array
    noise_variance: jax.Array | float
    """The mean of |noise|^2 in one measurement."""
    measurements: jax.Array | int
    """How many there are. Further rows of A and y may be 0."""


class Sensing(NamedTuple):
    matrix: jax.Array
    gram: jax.Array


class Solver(Named):
    """Recovers one sparse vector. Declare parameters as fields and write `recover`."""

    in_lockstep: ClassVar[bool] = False
    """True if it mostly multiplies by the matrix, which is faster for many vectors at once."""

    def prepare(self, matrix: jax.Array) -> Any:
        """Return what `recover` needs of the matrix: by default it and its Gram matrix."""
        return Sensing(matrix, product(matrix.T, matrix))

    def scratch(self, measurements: int, length: int) -> int:
        """Return how many numbers one recovery keeps, from which a GPU's tiles are sized."""
        return 32 * length if self.in_lockstep else 4 * measurements * length

    def recover(self, sensing: Any, measured: Measured, /) -> tuple[jax.Array, jax.Array]:
        """Return the vector, and whether a limit on steps or room ended the search."""
        raise InputError(f"{type(self).__name__} needs a method recover(self, sensing, measured).")


def product(left: Any, right: Any) -> jax.Array:
    """In full precision, which is not a GPU's default. A real matrix stays real."""
    if jnp.iscomplexobj(left):
        return jax.lax.complex(product(left.real, right), product(left.imag, right))
    return jnp.matmul(left, right, precision="highest")
