"""The energy detector."""

import jax
import numpy as np

from .contract import Block, BlockDetector, Law


class Energy(BlockDetector):
    """The energy detector, for noise of known power.

    For the N samples y of a block, at unit noise power::

        statistic = sum of |y[n]|^2

    On noise alone it has a gamma law of mean N, so its thresholds are exact.

    References:
        Urkowitz, "Energy detection of unknown deterministic signals", Proceedings of the IEEE 55,
        1967.

    Example:
        >>> from quicksense import detectors, engine
        >>> roc = engine.roc(detectors.energy(), engine.Band(snr_db=-5, samples=100), pfa=0.1)
        >>> print(roc.threshold.round(1), roc.pd.round(3))
        [[113.]] [[0.927]]
    """

    def statistic(self, block: Block) -> jax.Array:
        return block.energy

    def tail(self, thresholds: np.ndarray, law: Law) -> np.ndarray | None:
        return law.energy_tail(thresholds)
