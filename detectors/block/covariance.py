"""Detectors of correlation between samples, which need no noise power."""

import functools

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from ..support import checks
from ..support.processor import total
from ..support.small_matrices import extreme_eigenvalues, power
from ..support.split import Split
from .contract import Block, BlockDetector

MOST_LAGS = 64
_LONG_BLOCK = 4096


def autocorrelation(iq: jax.Array, lags: int) -> jax.Array:
    """The mean of y[n + lag] y*[n] for lags from 0, over all n with y taken as 0 past its end."""
    if lags > len(iq):
        raise checks.InputError(f"lags is {lags}, more than the {len(iq)} samples of a block.")
    # Adding the parts of a long block as they are multiplied keeps the products in a CPU's cache.
    parts = 4 if len(iq) > _LONG_BLOCK else 1
    width = -(-len(iq) // parts)
    padded = Split(*(jnp.pad(x, (0, parts * width - len(iq) + lags)) for x in Split.of(iq)))

    def part(start: jax.Array | int) -> Split:
        cut = (
            lax.dynamic_slice_in_dim(x, start, width, allow_negative_indices=False) for x in padded
        )
        return Split(*cut)

    def at(lag: jax.Array) -> jax.Array:
        products = (part(n * width + lag).times(part(n * width).conj()) for n in range(parts))
        return lax.complex(*map(total, functools.reduce(Split.plus, products)))

    return lax.map(at, jnp.arange(lags)) / len(iq)


def real_covariance(correlations: jax.Array) -> jax.Array:
    """A real symmetric matrix with the eigenvalues of their Hermitian Toeplitz matrix."""
    gap = np.subtract.outer(*[np.arange(len(correlations))] * 2)
    return correlations.real[abs(gap)] + (np.sign(gap) * correlations.imag[abs(gap)])[::-1]


class Covariance(BlockDetector):
    """The covariance absolute value (CAV) detector, which needs no noise power.

    For a block's samples y, with i and j from 0 to lags - 1::

        r[k] = sum of y[n + k] conj(y[n])
        statistic = (sum of |r[i - j]|) / (lags r[0])

    That is the ratio T1/T2. It is near 1 for white samples, so it cannot see a white signal.

    Args:
        lags: The size of the covariance matrix, also called the smoothing factor.

    References:
        Zeng and Liang, "Spectrum-sensing algorithms for cognitive radio based on statistical
        covariances", IEEE Transactions on Vehicular Technology 58, 2009.

    Example:
        >>> import jax.numpy as jnp
        >>> from quicksense import detectors
        >>> block = detectors.Block.of(jnp.array(4 * [1j] + 4 * [-1j]))  # Two symbols.
        >>> print(f"{detectors.covariance(lags=2).statistic(block):.3f}")
        1.625
    """

    lags: int = 10

    needs_iq = True

    def __post_init__(self) -> None:
        self.check("lags", lambda lags: checks.whole_number("lags", lags, 2, MOST_LAGS))

    def statistic(self, block: Block) -> jax.Array:
        assert block.iq is not None
        sizes = jnp.sqrt(power(autocorrelation(block.iq, self.lags)))
        entries = 2 * (1 - np.arange(1, self.lags) / self.lags)
        return 1 + total(sizes[1:] * entries) / jnp.maximum(sizes[0], 1e-30)


class Eigenvalue(Covariance):
    """The maximum-minimum eigenvalue (MME) detector, which needs no noise power.

    For a block's samples y, with i and j from 0 to lags - 1::

        r[k] = sum of y[n + k] conj(y[n])
        statistic = the largest eigenvalue of the matrix r[i - j] over its smallest

    It is near 1 for white samples, so it cannot see a white signal.

    Args:
        lags: The size of the covariance matrix, also called the smoothing factor.

    References:
        Zeng and Liang, "Eigenvalue-based spectrum sensing algorithms for cognitive radio", IEEE
        Transactions on Communications 57, 2009.

    Example:
        >>> import jax.numpy as jnp
        >>> from quicksense import detectors
        >>> block = detectors.Block.of(jnp.array(4 * [1j] + 4 * [-1j]))  # Two symbols.
        >>> print(f"{detectors.eigenvalue(lags=2).statistic(block):.2f}")
        4.33
    """

    def statistic(self, block: Block) -> jax.Array:
        assert block.iq is not None
        correlations = autocorrelation(block.iq, self.lags)
        scale = correlations[0].real
        least, largest = extreme_eigenvalues(
            real_covariance(correlations / jnp.maximum(scale, 1e-30))
        )
        return jnp.where(scale > 0, largest / least, 1)
