"""Energy detection that decides anew after each block of frames."""

import jax
import jax.numpy as jnp
import numpy as np

from ..contract import Detector, Observation
from ..support import checks

Totals = tuple[jax.Array, jax.Array]
"""The summed mean power of the block's observations so far, and their count."""


class FrameEnergy(Detector):
    """The mean sensed power over each block of `frames` observations, and 0 within a block.

    The channel is busy when that power is at least the threshold, which is on the linear scale.
    With `disappearance`, the statistic and the threshold are both inverted.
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
