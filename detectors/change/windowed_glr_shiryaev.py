"""LC GLR-Shiryaev over the most recent change times only."""

import jax
import jax.numpy as jnp

from ..contract import Detector, Extras, Observation
from ..likelihood import saturate
from ..support import checks
from .lc_glr_shiryaev import glr_shiryaev_terms

LONGEST_WINDOW = 4096

Segments = tuple[jax.Array, jax.Array]
"""The energy less its noise-only mean, and the samples, of the last 1, 2, ... observations."""


class WindowedGlrShiryaev(Detector):
    """LC GLR-Shiryaev over the most recent change times only, for streams of any length.

    With z[n] the mean energy of the last n samples in noise powers, but at least 1::

        statistic = sum over n <= window of exp(n (z[n] - 1 - ln z[n])) / (1 - p)^n

    Its state and its cost per sample are bounded. Thresholds are on the linear scale. The extra
    `snr` is z - 1 of the largest term.

    Args:
        p: The probability of a change per sample.
        window: The longest segment, in observations.

    References:
        The sum is from Chede, "Robust spectrum sensing for mobile cognitive radio", PhD thesis,
        UCLouvain, 2022, section 3.3. The window is our own addition.

    Example:
        >>> from quicksense import detectors
        >>> rule = detectors.windowed_glr_shiryaev(p=0.01, window=2)
        >>> path, _ = detectors.trajectory(rule, [1, 4, 4])
        >>> print(f"{path[-1]:.1f}")
        30.8
    """

    p: float
    window: int = 64

    scale = "linear"
    positive = ("p",)

    def __post_init__(self) -> None:
        self.check("p", checks.change_probability)
        self.check("window", lambda n: checks.whole_number("window", n, 1, LONGEST_WINDOW))

    def init(self) -> Segments:
        return jnp.zeros(self.window, jnp.float32), jnp.zeros(self.window, jnp.float32)

    def step(self, state: Segments, observation: Observation) -> tuple[Segments, jax.Array, Extras]:
        excess, samples = (jnp.pad(totals[:-1], (1, 0)) for totals in state)
        steps = jnp.arange(1, self.window + 1, dtype=jnp.float32)
        # No segment reaches back before the first observation.
        exists = (samples > 0) | (steps == 1)
        excess = excess + (observation.energy - observation.samples)
        samples = jnp.where(exists, samples + observation.samples, 0)
        elapsed = jnp.where(exists, steps * observation.elapsed, 0)
        terms, snr = glr_shiryaev_terms(excess, samples, elapsed, self.p)
        return (excess, samples), saturate(terms.sum()), {"snr": snr[terms.argmax()]}
