"""The energy detector."""

import jax
import numpy as np

from .contract import Block, BlockDetector, Law


class Energy(BlockDetector):
    """The sum of |y|^2 over the noise power. On noise alone it is gamma with mean n."""

    def statistic(self, block: Block) -> jax.Array:
        return block.energy

    def tail(self, thresholds: np.ndarray, law: Law) -> np.ndarray | None:
        return law.energy_tail(thresholds)
