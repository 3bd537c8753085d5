"""CUSUM on energies that are limited, so that one impulse cannot set it off."""

import math
from typing import ClassVar

import jax
import jax.numpy as jnp

from ..contract import Detector, Observation
from ..likelihood import linear_snr
from ..support import checks


class ClippedCusum(Detector):
    """CUSUM on energies that are limited, so that one impulse cannot set it off.

    A sample of energy e, in noise powers, updates the statistic C from 0::

        k = ln(1 + r (1 - exp(-clip / (1 + r))))
        C <- max(0, C + min(e, clip) r / (1 + r) - k)

    With that k a step is still the logarithm of a likelihood ratio in ideal noise, and tends to
    CUSUM's as `clip` grows. Thresholds are on the log scale.

    Args:
        snr_db: The SNR r that it is designed for, in dB.
        clip: The largest energy that counts, in noise powers.
        disappearance: Whether to subtract each step instead, and so detect the signal's end.

    References:
        This form is our own. Clipping a likelihood ratio is due to Huber, "A robust version of the
        probability ratio test", Annals of Mathematical Statistics 36, 1965.

    Example:
        >>> from quicksense import detectors
        >>> path, _ = detectors.trajectory(detectors.clipped_cusum(snr_db=0), [1, 1, 1000])
        >>> print(f"{path[-1]:.2f}")
        1.85
    """

    snr_db: float
    clip: float = 5.0
    disappearance: bool = False

    # Frames then hand over the samples one by one, so that each is clipped by itself.
    needs_iq = True
    tuned = ("clip",)
    bounds: ClassVar = {"clip": (0.1, math.inf)}

    def __post_init__(self) -> None:
        self.check("snr_db", checks.snr_db)
        self.check("clip", lambda x: checks.number("clip", x, 0.1, 1e12, " (noise powers)"))

    def init(self) -> float:
        return 0.0

    def step(self, state: jax.Array, observation: Observation) -> tuple[jax.Array, jax.Array]:
        snr = linear_snr(self.snr_db)
        offset = jnp.log1p(-snr * jnp.expm1(-self.clip / (1 + snr)))
        energy = jnp.where(observation.energy > self.clip, self.clip, observation.energy)
        evidence = energy * (snr / (1 + snr)) - offset
        total = state - evidence if self.disappearance else state + evidence
        total = jnp.where(total < 0, 0, total)
        return total, total

    def mirror(self) -> "ClippedCusum":
        return self.replace(disappearance=not self.disappearance)
