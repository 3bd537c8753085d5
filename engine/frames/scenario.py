"""A primary user who comes and goes."""

import functools
import math
from typing import Any, ClassVar

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from ...detectors.support import checks
from ...detectors.support.processor import running, short_total
from ...detectors.support.real_arithmetic import in_real_arithmetic
from ...detectors.support.shortcuts import unknown
from ..kernels.lanes_last import map_lanes
from ..models.source import Link, Source, keyword
from ..models.strata import stratified_links, stratified_wait
from ..montecarlo.simulation import Lanes
from ..montecarlo.streams import Stream
from .totals import LongSum, Totals

LONGEST_HORIZON = 1_000_000
_MOST_SAMPLES = 4_000_000
_FIRST_SWITCH_INDEX = 2**29


class Switching(Source):
    """A signal at `snr_db` is off at first, and comes with probability `p` per sample.

    It leaves with probability `p_off`, by default `p`, or else after `duration` samples. The radio
    uses the channel for `horizon` samples. `Source` has the other fields.
    """

    snr_db: float = keyword(5.0)
    p: float = keyword(0.003)
    p_off: float | None = keyword(None)
    horizon: int = keyword(2500)

    shortcuts: ClassVar = {"known_means": unknown}

    def __post_init__(self) -> None:
        self.check_source()
        self.check("snr_db", checks.snr_db)
        self.check("p", checks.change_probability)
        longest = min(LONGEST_HORIZON, _MOST_SAMPLES // self.receivers)
        self.check("horizon", lambda n: checks.whole_number("horizon", n, 2, longest))
        if self.p_off is not None:
            self.check("p_off", lambda p: checks.change_probability(p, "p_off"))
            if self.duration is not None:
                raise checks.InputError(
                    "p_off and duration both say when the user leaves. Drop one."
                )

    @property
    def leaving(self) -> float:
        """The chance per sample that the user leaves, if it has no `duration`."""
        return self.p if self.p_off is None else self.p_off

    @property
    def mean_stay(self) -> float:
        return self.duration or 1 / self.leaving

    @property
    def receiver_snr_db(self) -> float:
        """The mean over the receivers, before fading."""
        mean = self.snr_db + 10 * math.log10(np.mean(10 ** (self.gains / 10)))
        return float(np.clip(mean, *checks.SNR_LIMITS_DB))

    @property
    def has_exponential_energies(self) -> bool:
        """Whether a realization has one mean while the user is off, and one while it is on."""
        is_steady = self.has_steady_noise and self.has_steady_gain
        return self.is_gaussian and is_steady and self.gains_db is None

    def draw(self, lanes: Lanes) -> Totals:
        links, fade_weight, stratum, strata = stratified_links(self, lanes, self.snr_db)
        uniform = lanes.stream.uniform(_FIRST_SWITCH_INDEX)
        wait, weight = stratified_wait(uniform, stratum, strata, self.p, self.horizon - 1)
        # Sample -1 holds nothing, and gives the totals their first row.
        index = jnp.arange(-1, self.horizon, dtype=jnp.int32)
        is_on = self._occupancy(lanes.stream, index[:, None], wait[None])

        def realization(stream: Stream, links: Link, is_on: jax.Array, wait: jax.Array) -> Any:
            got = self.receive(stream, links, index, is_on, wait + 1)
            energies = jnp.where(index[None] < 0, 0, jnp.atleast_2d(got.energy))
            iq = got.iq.T if self.receivers > 1 else got.iq.ravel()
            return short_total(energies), energies.T, (iq.real, iq.imag), self.noise_power(stream)

        inputs = lanes.stream, links, is_on, wait
        examples = jax.tree.map(lambda x: x[..., 0], inputs)
        mapped = map_lanes(functools.partial(in_real_arithmetic, realization), *examples)
        energy, energies, iq, noise = mapped(*inputs)
        has_come = (is_on[1:] & ~is_on[:-1]).astype(jnp.float32)
        return Totals(
            weight * fade_weight,
            running(jnp.add, has_come, 0)[-1],
            (noise + 0 * links.snr, noise + links.snr) if self.has_exponential_energies else None,
            running(jnp.add, is_on.astype(jnp.float32), 0),
            LongSum.down(energy),
            LongSum.down(energies),
            iq,
        )

    def _occupancy(self, stream: Stream, index: jax.Array, wait: jax.Array) -> jax.Array:
        """Whether the user is on at each sample. It first is after `wait` + 1 free ones."""
        uniform = stream.uniform(_FIRST_SWITCH_INDEX + index)
        comes = (index == wait + 1) | ((index > wait + 1) & (uniform < self.p))
        if self.duration is not None:

            def count_down(left: jax.Array, comes: jax.Array) -> tuple[jax.Array, jax.Array]:
                left = jnp.where(left > 0, left - 1, comes * jnp.int32(self.duration))
                return left, left > 0

            return lax.scan(count_down, jnp.zeros_like(wait[0]), comes)[1]

        # Each sample's state if the one before was off, and if it was on.
        def chain(first: Any, then: Any) -> Any:
            return tuple(jnp.where(state, then[1], then[0]) for state in first)

        return running(chain, (comes, uniform >= self.leaving), (False, True))[0]

    def mean_busy(self, samples: np.ndarray | int, starts_busy: bool = False) -> np.ndarray:
        """The mean number of busy samples among `samples`, if the user has no `duration`."""
        count, both = np.asarray(samples), self.p + self.leaving
        # 1 - p - p_off rounds badly when they are tiny.
        mixed = -np.expm1(count * np.log1p(-both)) if both < 0.5 else 1 - (1 - both) ** count
        share = self.p / both
        return count * share + (starts_busy - share) * mixed / both

    def known_means(self) -> np.ndarray | None:
        """The mean busy time and the mean number of appearances."""
        if self.duration is not None:
            return None
        gaps = self.horizon - 1
        return np.array([self.mean_busy(self.horizon), self.p * (gaps - self.mean_busy(gaps))])
