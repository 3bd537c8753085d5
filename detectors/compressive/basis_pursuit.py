"""Basis pursuit denoising."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import lax

from ..support import checks
from ..support.small_matrices import power
from .solver import Measured, Solver, product

_SHRINKAGE = 0.1
_RELAXATION = 1.6
_LEAST_NOISE = 1e-10


class _Rotated(NamedTuple):
    """The matrix turned so that its rows are orthogonal."""

    rotation: jax.Array
    rows: jax.Array
    lengths: jax.Array
    """The rows' squared lengths."""


class BasisPursuit(Solver):
    """Basis pursuit denoising: the vector of minimum l1 norm that fits within the noise.

    For M measurements y = A x + noise, by Douglas-Rachford splitting::

        minimise the sum of |x[i]|, subject to |y - A x|^2 <= M noise_variance

    Args:
        tolerance: It stops when the splitting's two estimates differ by this share of their length.
        steps: The most steps that it takes.

    References:
        Chen, Donoho and Saunders, "Atomic decomposition by basis pursuit", SIAM Journal on
        Scientific Computing 20, 1998.

    Example:
        >>> import numpy as np
        >>> from quicksense import detectors
        >>> solver = detectors.basis_pursuit()
        >>> matrix = np.random.default_rng(0).standard_normal((20, 50), np.float32)
        >>> measured = detectors.Measured(3 * matrix[:, 7], noise_variance=1e-4, measurements=20)
        >>> x, _ = solver.recover(solver.prepare(matrix), measured)
        >>> print(f"x[{x.argmax()}] = {x.max():.1f}")
        x[7] = 3.0
    """

    tolerance: float = 2e-4
    steps: int = 2000

    in_lockstep = True

    def __post_init__(self) -> None:
        self.check("tolerance", lambda x: checks.number("tolerance", x, 0, 1))
        self.check("steps", lambda n: checks.whole_number("steps", n, 1, 10**6))

    def prepare(self, matrix: jax.Array) -> _Rotated:
        lengths, rotation = jnp.linalg.eigh(product(matrix, matrix.T))
        return _Rotated(rotation, product(rotation.T, matrix), jnp.maximum(lengths, 0))

    def recover(self, sensing: _Rotated, measured: Measured) -> tuple[jax.Array, jax.Array]:
        rows, lengths, y = sensing.rows, sensing.lengths, product(measured.y, sensing.rotation)
        energy = power(y).sum()
        allowed = jnp.maximum(
            measured.noise_variance * measured.measurements, _LEAST_NOISE * energy
        )
        shrinkage = _SHRINKAGE * jnp.sqrt(energy / lengths.sum())

        def shrunk(z: jax.Array) -> jax.Array:
            return z * jnp.maximum(1 - shrinkage * lax.rsqrt(power(z) + 1e-30), 0)

        def step(carry: tuple[jax.Array, ...]) -> tuple[jax.Array, ...]:
            z, pull, _, steps = carry
            sparse = shrunk(z)
            miss = product(2 * sparse - z, rows.T) - y
            # The nearest point that fits has the residual miss / (1 + pull * lengths). Newton's
            # method on its reciprocal length finds `pull`, which changes little between steps.
            for _ in range(2):
                damping = 1 / (1 + pull * lengths)
                left = power(miss) * damping**2
                size, slope = left.sum(), (left * lengths * damping).sum()
                pull = jnp.maximum(
                    pull + size * (jnp.sqrt(size / allowed) - 1) / (slope + 1e-30), 0
                )
            gap = sparse - z - product(miss * (pull / (1 + pull * lengths)), rows)
            is_open = power(gap).sum() > self.tolerance**2 * power(z).sum()
            return z + _RELAXATION * gap, pull, is_open, steps + 1

        first = jnp.zeros(rows.shape[1], y.dtype), 0 * energy, energy > allowed, jnp.int32(0)
        z, _, is_open, _ = lax.while_loop(lambda x: x[2] & (x[3] < self.steps), step, first)
        return shrunk(z), is_open
