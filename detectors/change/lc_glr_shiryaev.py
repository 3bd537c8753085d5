"""The low-complexity GLR-Shiryaev detector, exact over every possible change time."""

from typing import NamedTuple, Self

import jax
import jax.numpy as jnp
from jax import lax

from ..contract import Detector, Extras, Observation
from ..likelihood import best_log_likelihood_ratio, saturate
from ..support import checks, fastmath
from ..support.processor import WIDEST_VECTOR, vector_width

LONGEST_HORIZON = 32_768


def glr_shiryaev_terms(
    excess: jax.Array, samples: jax.Array, elapsed: jax.Array, p: float
) -> tuple[jax.Array, jax.Array]:
    """Each segment's term and SNR estimate. A segment that lasts no time has the term 0."""
    snr = excess * (1 / jnp.where(elapsed > 0, samples, 1))
    snr = jnp.where(snr < 0, 0, snr)
    terms = fastmath.exp(best_log_likelihood_ratio(snr, samples) - elapsed * jnp.log1p(-p))
    return jnp.where(elapsed > 0, terms, 0), snr


class Prefixes(NamedTuple):
    """Running totals, and their values before each observation so far.

    The totals are of the energy less its noise-only mean, so they stay small enough for their
    differences to be accurate in float32 until the statistic is past every threshold.
    """

    steps: jax.Array
    excess: jax.Array
    samples: jax.Array
    excess_before: jax.Array
    samples_before: jax.Array


class LcGlrShiryaev(Detector):
    """The low-complexity GLR-Shiryaev rule, for an unknown SNR and a known rate of changes.

    With z[n] the mean energy of the last n samples in noise powers, but at least 1::

        statistic = sum over n of exp(n (z[n] - 1 - ln z[n])) / (1 - p)^n

    Thresholds are on the linear scale. Step m costs m terms, and the statistic grows on any
    input. The extra `snr` is z - 1 of the largest term.

    Args:
        p: The probability of a change per sample.
        capacity: The longest stream that the state holds. The engine sets it.

    References:
        Chede, "Robust spectrum sensing for mobile cognitive radio", PhD thesis, UCLouvain, 2022,
        section 3.3.

    Example:
        >>> from quicksense import detectors
        >>> path, _ = detectors.trajectory(detectors.lc_glr_shiryaev(p=0.01), [1, 4, 4])
        >>> print(f"{path[-1]:.1f}")
        46.2
    """

    p: float
    capacity: int = 1024

    scale = "linear"
    bounded = False
    positive = ("p",)

    def __post_init__(self) -> None:
        self.check("p", checks.change_probability)
        self.check("capacity", lambda n: checks.whole_number("capacity", n, 1, LONGEST_HORIZON))

    def init(self) -> Prefixes:
        empty = jnp.zeros(self.capacity + -self.capacity % WIDEST_VECTOR, jnp.float32)
        return Prefixes(jnp.int32(0), jnp.float32(0), jnp.float32(0), empty, empty)

    def step(self, state: Prefixes, observation: Observation) -> tuple[Prefixes, jax.Array, Extras]:
        def store(array: jax.Array, value: jax.Array) -> jax.Array:
            return lax.dynamic_update_index_in_dim(array, value, state.steps, 0)

        now = Prefixes(
            steps=state.steps + 1,
            excess=state.excess + (observation.energy - observation.samples),
            samples=state.samples + observation.samples,
            excess_before=store(state.excess_before, state.excess),
            samples_before=store(state.samples_before, state.samples),
        )

        width = vector_width()

        def add_terms(group: jax.Array, sums: tuple[jax.Array, ...]) -> tuple[jax.Array, ...]:
            total, largest, snr = sums
            terms, slope = self._terms(now, group * width, width)
            return (
                total + terms,
                jnp.maximum(largest, terms),
                jnp.where(terms > largest, slope, snr),
            )

        groups = lax.div(state.steps, jnp.int32(width)) + 1
        zeros = jnp.zeros(width, jnp.float32)
        total, largest, snr = lax.fori_loop(0, groups, add_terms, (zeros, zeros, zeros))
        statistic = jnp.where(now.steps > self.capacity, jnp.nan, saturate(total.sum()))
        return now, statistic, {"snr": snr[largest.argmax()]}

    def _terms(self, now: Prefixes, first: jax.Array, count: int) -> tuple[jax.Array, jax.Array]:
        """The terms and slopes of the segments that start at `first` and just after it."""

        def load(array: jax.Array) -> jax.Array:
            return lax.dynamic_slice_in_dim(array, first, count, allow_negative_indices=False)

        steps = (now.steps - first - jnp.arange(count, dtype=jnp.int32)).astype(jnp.float32)
        samples = now.samples - load(now.samples_before)
        return glr_shiryaev_terms(now.excess - load(now.excess_before), samples, steps, self.p)

    def for_horizon(self, horizon: int) -> Self:
        if horizon > LONGEST_HORIZON:
            raise checks.InputError(
                f"lc_glr_shiryaev costs the square of the horizon and takes at most "
                f"{LONGEST_HORIZON:,} samples, but the horizon is {horizon:,}. "
                "Shorten the horizon or choose another detector."
            )
        return self.unchecked(capacity=max(1024, 2 ** (horizon - 1).bit_length()))
