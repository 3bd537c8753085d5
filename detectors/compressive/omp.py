"""Orthogonal matching pursuit."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import lax
from jax.scipy.linalg import solve_triangular

from ..support import checks
from ..support.small_matrices import power
from .solver import Measured, Sensing, Solver, product

_DEPENDENT = 1e-5


class _Pursuit(NamedTuple):
    taken: jax.Array
    chosen: jax.Array
    basis: jax.Array
    """Row k holds every column's part along the k-th orthonormal direction."""
    parts: jax.Array
    """The same for y."""
    correlations: jax.Array
    """Of each column with what is left of y."""
    best: jax.Array


class Omp(Solver):
    """Orthogonal matching pursuit (OMP), for a known number of nonzero entries.

    For measurements y = A x + noise, it starts from x = 0 and repeats::

        take the column a of A with the largest |a' (y - A x)| / |a|
        x <- the least-squares fit of y by all the columns taken

    Args:
        spikes: How many columns to take. With 0 it takes a quarter as many as A has rows.

    References:
        Tropp and Gilbert, "Signal recovery from random measurements via orthogonal matching
        pursuit", IEEE Transactions on Information Theory 53, 2007.

    Example:
        >>> import numpy as np
        >>> from quicksense import detectors
        >>> solver = detectors.omp(spikes=1)
        >>> matrix = np.random.default_rng(0).standard_normal((20, 50), np.float32)
        >>> measured = detectors.Measured(3 * matrix[:, 7], noise_variance=1e-4, measurements=20)
        >>> x, _ = solver.recover(solver.prepare(matrix), measured)
        >>> print(f"x[{x.argmax()}] = {x.max():.1f}")
        x[7] = 3.0
    """

    spikes: int = 0

    def __post_init__(self) -> None:
        self.check("spikes", lambda n: checks.whole_number("spikes", n, 0, 2**13))

    def scratch(self, measurements: int, length: int) -> int:
        return (2 * self._most_spikes(measurements) + 16) * length

    def _most_spikes(self, measurements: int) -> int:
        return min(self.spikes or -(-measurements // 4), measurements)

    def recover(self, sensing: Sensing, measured: Measured) -> tuple[jax.Array, jax.Array]:
        gram, most = sensing.gram, self._most_spikes(len(measured.y))
        per_length = 1 / jnp.maximum(gram.diagonal(), 1e-30)

        def take(now: _Pursuit) -> _Pursuit:
            new = gram[now.best] - product(now.basis[:, now.best], now.basis)
            # A column that the earlier ones already span adds nothing.
            is_new = (new[now.best] * per_length[now.best] > _DEPENDENT) & (
                now.taken < measured.measurements
            )
            scale = jnp.where(is_new, lax.rsqrt(new[now.best]), 0)
            part = now.correlations[now.best] * scale
            correlations = now.correlations - part * scale * new
            return _Pursuit(
                now.taken + 1,
                now.chosen.at[now.taken].set(now.best),
                lax.dynamic_update_index_in_dim(now.basis, new * scale, now.taken, 0),
                now.parts.at[now.taken].set(part),
                correlations,
                (power(correlations) * per_length).argmax(),
            )

        correlations = product(measured.y, sensing.matrix)
        best = (power(correlations) * per_length).argmax()
        blank = jnp.zeros(most, best.dtype), jnp.zeros((most, len(gram)), gram.dtype)
        first = _Pursuit(
            jnp.int32(0), *blank, jnp.zeros(most, measured.y.dtype), correlations, best
        )
        end = lax.while_loop(lambda now: now.taken < most, take, first)
        triangle = end.basis[:, end.chosen]
        is_unused = triangle.diagonal() == 0
        values = solve_triangular(
            (triangle + jnp.diag(is_unused)).astype(end.parts.dtype), end.parts
        )
        recovered = jnp.zeros_like(correlations).at[end.chosen].add(values)
        return recovered, jnp.asarray(self.spikes > measured.measurements)
