"""Energy detection that decides anew after each block of frames."""

import jax
import jax.numpy as jnp
import numpy as np

from ..contract import Detector, Observation
from ..support import checks

Totals = tuple[jax.Array, jax.Array]
"""The summed mean power of the block's observations so far, and their count."""


class FrameEnergy(Detector):
    """Energy detection that decides anew after each block of frames.

    With P a frame's mean sensed energy per sample, in noise powers::

        statistic = mean of P over the block, at its last frame
        statistic = 0, at its other frames

    The channel is busy when that is at least the threshold, which is on the linear scale.

    Args:
        frames: The frames, or other observations, in a block.
        disappearance: Whether to invert the statistic and the threshold, and so detect the
            signal's end.

    References:
        Chede, "Robust spectrum sensing for mobile cognitive radio", PhD thesis, UCLouvain, 2022,
        section 4.5.

    Example:
        >>> from quicksense import detectors
        >>> path, _ = detectors.trajectory(detectors.frame_energy(frames=3), [1, 4, 4])
        >>> print(path)
        [0. 0. 3.]
    """

    frames: int = 1
    disappearance: bool = False

    scale = "linear"

    def __post_init__(self) -> None:
        self.check("frames", lambda n: checks.whole_number("frames", n, 1, 10**6))

    def init(self) -> tuple[float, float]:
        return 0.0, 0.0

    def step(self, state: Totals, observation: Observation) -> tuple[Totals, jax.Array]:
        total, count = state[0] + observation.energy / observation.samples, state[1] + 1
        is_whole = count == self.frames
        power = count / total if self.disappearance else total / count
        kept = jnp.where(is_whole, 0, total), jnp.where(is_whole, 0, count)
        return kept, jnp.where(is_whole, power, 0)

    def mirror(self) -> "FrameEnergy":
        return self.replace(disappearance=not self.disappearance)

    def mirror_threshold(self, threshold: np.ndarray) -> np.ndarray:
        return 1 / threshold
