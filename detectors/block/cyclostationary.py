"""Detection of a periodic autocorrelation."""

import jax
import jax.numpy as jnp
import numpy as np

from ..support import checks
from ..support.processor import total
from ..support.split import Split
from .contract import Block, BlockDetector


class Cyclostationary(BlockDetector):
    """The strength of the cyclic autocorrelation at one lag, which needs no noise power.

    For the N samples y of a block, whose mean power is P::

        R[k] = sum of y[n + lag] conj(y[n]) exp(-2j pi k n / period)
        statistic = (sum over |k| <= harmonics of |R[k]|^2) / ((N - lag) P^2)

    On white noise each term has a mean near 1. `optim.cyclostationary_for` takes the lag and the
    period from a scenario.

    Args:
        lag: The number of subcarriers for OFDM, or half a symbol for PSK, in samples.
        period: A whole symbol in samples, with its prefix.
        harmonics: How many multiples of the symbol rate count, on each side of 0.

    References:
        Gardner, "Exploitation of spectral redundancy in cyclostationary signals", IEEE Signal
        Processing Magazine 8, 1991. The scaling by P is our own choice.

    Example:
        >>> import jax.numpy as jnp
        >>> from quicksense import detectors
        >>> block = detectors.Block.of(jnp.array(4 * [1j] + 4 * [-1j]))  # Two symbols.
        >>> print(f"{detectors.cyclostationary(lag=2, period=4).statistic(block):.2f}")
        6.67
    """

    lag: int = 64
    period: int = 80
    harmonics: int = 1

    needs_iq = True

    def __post_init__(self) -> None:
        self.check("lag", lambda n: checks.whole_number("lag", n, 1, 2**20))
        self.check("period", lambda n: checks.whole_number("period", n, 1, 2**20))
        self.check(
            "harmonics", lambda n: checks.whole_number("harmonics", n, 0, min(self.period // 2, 64))
        )

    def statistic(self, block: Block) -> jax.Array:
        if (count := block.samples - self.lag) < 1:
            raise checks.InputError(
                f"lag is {self.lag}, but a block has only {block.samples} samples. Use more."
            )
        assert block.iq is not None
        products = Split.of(block.iq[self.lag :]).times(Split.of(block.iq[: -self.lag]).conj())
        angles = (
            2 * np.pi / self.period * np.outer(range(self.period), range(1, self.harmonics + 1))
        )
        waves = np.column_stack(
            [np.ones(self.period), 2**0.5 * np.cos(angles), 2**0.5 * np.sin(angles)]
        )
        basis = jnp.asarray(waves, jnp.float32)[jnp.arange(count) % self.period]
        strength = sum(total(jnp.matmul(x, basis, precision="highest") ** 2) for x in products)
        return strength / (count * jnp.maximum(block.energy / block.samples, 1e-15) ** 2)
