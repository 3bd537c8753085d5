"""A threshold that follows a running estimate of the SNR."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from ..contract import Detector, Extras, Observation
from ..likelihood import linear_snr
from ..support import checks
from ..wrappers import Wrapper
from .m_shiryaev import MOST_CHARTS, candidate_snrs

ESTIMATES = ("largest_term", "mean_largest_term", "last_sample", "mean_sample")
"""The thesis's four methods, in its order."""


class Tracked(NamedTuple):
    inner: Any
    steps: jax.Array
    snr: jax.Array


class Adaptive(Wrapper):
    """Another detector, with a threshold that follows a running estimate of the SNR.

    With i the entry of `snr_db` that is nearest to the estimate in linear power::

        statistic = (the statistic of detector) / thresholds[i]

    Use it with a threshold of 1. Its extra `snr` is the estimate.

    Args:
        detector: The sequential detector to run.
        snr_db: The SNRs of the table, in dB.
        thresholds: The best threshold at each, when the SNR is known.
        estimate: "largest_term" for the extra `snr` of `detector`, or "last_sample" for the last
            energy less 1 and at least 0. "mean_largest_term" and "mean_sample" are their running
            means.

    References:
        Chede, "Robust spectrum sensing for mobile cognitive radio", PhD thesis, UCLouvain, 2022,
        section 3.5.1.

    Example:
        >>> from quicksense import detectors
        >>> rule = detectors.adaptive(detectors.glr_cusum(), snr_db=[0, 5], thresholds=[6, 8])
        >>> path, _ = detectors.trajectory(rule, [1, 4, 4])
        >>> print(f"{path[-1]:.2f}")
        0.40
    """

    snr_db: Sequence[float] | np.ndarray | jax.Array
    thresholds: Sequence[float] | np.ndarray | jax.Array
    estimate: str = "largest_term"

    positive = ("thresholds",)

    def __post_init__(self) -> None:
        checks.instance("detector", self.detector, Detector, "detectors.glr_cusum()")
        checks.choice("estimate", self.estimate, ESTIMATES)
        self.check("snr_db", candidate_snrs)
        self.check(
            "thresholds", lambda x: checks.number_list("thresholds", x, 1e-30, 1e30, MOST_CHARTS)
        )
        if len(self.thresholds) != len(self.snr_db):
            raise checks.InputError(
                f"thresholds must hold one number for each of the {len(self.snr_db)} in snr_db, "
                f"but it holds {len(self.thresholds)}."
            )

    @property
    def bounded(self) -> bool:
        return self.detector.bounded and not self.estimate.startswith("mean")

    def init(self) -> Tracked:
        return Tracked(self.detector.init(), jnp.float32(0), jnp.float32(0))

    def step(self, state: Tracked, observation: Observation) -> tuple[Tracked, jax.Array, Extras]:
        inner, statistic, extras = self.step_inner(state.inner, observation)
        observation = observation.pooled()
        if "snr" not in extras and self.estimate.endswith("term"):
            raise checks.InputError(
                f"The estimate {self.estimate} needs the extra 'snr', which {self.detector.name} "
                "does not return. Use a GLR detector, or the estimate last_sample or mean_sample."
            )
        place, steps = self._place(), state.steps + 1
        of_sample = jnp.maximum(observation.energy / observation.samples - 1, 0)
        snr = jnp.where(place < 2, extras.get("snr", 0), of_sample)
        is_mean = (place == 1) | (place == 3)
        snr = jnp.where(is_mean, state.snr + (snr - state.snr) / steps, snr)
        return Tracked(inner, steps, snr), statistic / self._threshold_at(snr), {"snr": snr}

    def _place(self) -> float:
        return ESTIMATES.index(self.estimate)

    def _threshold_at(self, snr: jax.Array) -> jax.Array:
        distances = jnp.abs(linear_snr(jnp.asarray(self.snr_db)) - snr)
        return jnp.asarray(self.thresholds, jnp.float32)[distances.argmin()]

    def with_each_estimate(self) -> dict[str, "Adaptive"]:
        """This detector with each of ESTIMATES, in a form in which they share compiled code."""
        fields = self.detector, self.snr_db, self.thresholds
        return {name: _AnyEstimate(*fields, place=n) for n, name in enumerate(ESTIMATES)}


class _AnyEstimate(Adaptive):
    """The estimate is chosen by a leaf, its `place` in ESTIMATES."""

    place: float = 0

    @property
    def name(self) -> str:
        return "adaptive"

    @property
    def bounded(self) -> bool:
        return False

    def _place(self) -> float:
        return self.place
