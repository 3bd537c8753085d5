"""CUSUM on energies that are limited, so that one impulse cannot set it off."""

import math
from typing import ClassVar

import jax
import jax.numpy as jnp

from ..contract import Detector, Observation
from ..likelihood import linear_snr
from ..support import checks


class ClippedCusum(Detector):
    """C <- max(0, C + s min(e, `clip`) - k), from 0, with s = r/(1 + r) for a signal at `snr_db`.

    `clip` is in units of the noise power. k = ln E exp(s min(e, `clip`)) in ideal noise, so a step
    is still the logarithm of a likelihood ratio, and tends to CUSUM's as `clip` grows. Thresholds
    are on the log scale. With `disappearance`, it subtracts each step and detects the signal's end.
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
