"""Linear algebra on small matrices as array operations.

LAPACK takes microseconds to start on each matrix of a batch. These run across the batch instead.
Matrices fill the first two axes, and further axes are carried along.
"""

from typing import Any

import jax
import jax.numpy as jnp
from jax import lax

from .processor import repeat

_BISECTIONS = 25


def power(values: jax.Array) -> jax.Array:
    return values.real**2 + values.imag**2


def inner(left: jax.Array, right: jax.Array) -> jax.Array:
    return (left.conj() * right).sum(0)


def adjoint_times(matrix: jax.Array, vector: jax.Array) -> jax.Array:
    """The conjugate transpose of `matrix` times `vector`: for a Hermitian one, their product."""
    return inner(matrix, vector[:, None])


def times(matrix: jax.Array, vector: jax.Array) -> jax.Array:
    return (matrix.swapaxes(0, 1) * vector[:, None]).sum(0)


def gram(matrix: jax.Array) -> jax.Array:
    return inner(matrix[:, :, None], matrix[:, None])


def plus_diagonal(matrix: jax.Array, amount: Any) -> jax.Array:
    row, column = (lax.broadcasted_iota(jnp.int32, matrix.shape, axis) for axis in (0, 1))
    return matrix + jnp.where(row == column, jnp.broadcast_to(amount, matrix.shape), 0)


def invert(matrix: jax.Array) -> tuple[jax.Array, jax.Array]:
    """A Hermitian matrix's inverse and log determinant. That is NaN unless positive definite."""
    row, column = (lax.broadcasted_iota(jnp.int32, matrix.shape, axis) for axis in (0, 1))

    def sweep(k: jax.Array, carry: tuple[jax.Array, jax.Array]) -> tuple[jax.Array, jax.Array]:
        matrix, log_determinant = carry
        line = lax.dynamic_index_in_dim(matrix, k, 0, False, allow_negative_indices=False)
        pivot = lax.dynamic_index_in_dim(line, k, 0, False, allow_negative_indices=False).real
        line = jnp.where(column[0] == k, -1, line)
        kept = jnp.where((row == k) | (column == k), 0, matrix)
        swept = kept - line.conj()[:, None] * (line * (1 / pivot)[None])[None]
        return swept, log_determinant + jnp.log(pivot)

    swept, log_determinant = repeat(len(matrix), sweep, (matrix, jnp.zeros_like(matrix[0, 0].real)))
    return -swept, log_determinant


def extreme_eigenvalues(matrix: jax.Array) -> jax.Array:
    """The least and the largest eigenvalue of one real, positive semidefinite matrix.

    Householder reflections make it tridiagonal, and bisection on Sturm's count does the rest.
    """
    size, place = len(matrix), jnp.arange(len(matrix))

    def reflect(k: jax.Array, matrix: jax.Array) -> jax.Array:
        tail = jnp.where(place > k, matrix[k], 0)
        length = jnp.sqrt((tail * tail).sum())
        normal = tail + jnp.where(place == k + 1, jnp.where(tail < 0, -length, length), 0)
        normal *= lax.rsqrt(jnp.maximum((normal * normal).sum(), 1e-30))
        image = times(matrix, normal)
        image = 2 * (image - (image * normal).sum() * normal)
        return matrix - normal[:, None] * image[None] - image[:, None] * normal[None]

    matrix = repeat(size - 2, reflect, matrix)
    diagonal = [matrix[k, k] for k in range(size)]
    beside = [matrix[k, k + 1] ** 2 for k in range(size - 1)]
    trace, sign = jnp.asarray(sum(diagonal)), jnp.array([1, -1], matrix.dtype)

    def halve(_: jax.Array, carry: tuple[jax.Array, jax.Array]) -> tuple[jax.Array, jax.Array]:
        guess, step = carry
        least = pivot = sign * (diagonal[0] - guess)
        for entry, coupling in zip(diagonal[1:], beside, strict=True):
            pivot = sign * (entry - guess) - coupling / jnp.where(pivot < 1e-20, 1e-20, pivot)
            least = jnp.where(pivot < least, pivot, least)
        return guess + jnp.where(least > 0, sign, -sign) * step, step / 2

    return repeat(_BISECTIONS, halve, (jnp.full(2, trace / 2), trace / 4))[0]
