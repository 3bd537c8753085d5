"""Detection of a periodic autocorrelation."""

import jax
import jax.numpy as jnp
import numpy as np

from ..support import checks
from ..support.processor import total
from ..support.split import Split
from .contract import Block, BlockDetector


class Cyclostationary(BlockDetector):
    """The summed |R(k/period, lag)|^2 for |k| up to `harmonics`, over its mean on noise.

    R is the cyclic autocorrelation. For OFDM, `lag` is the number of subcarriers and `period` that
    plus the prefix. For PSK, they are half a symbol and a whole one. It needs no noise power.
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
