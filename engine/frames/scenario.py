"""A primary user who comes and goes."""

import functools
import math
from typing import Any, ClassVar

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from ...detectors.support import checks
from ...detectors.support.processor import running, short_total, total_over
from ...detectors.support.real_arithmetic import in_real_arithmetic
from ...detectors.support.shortcuts import unknown
from ..kernels.lanes_last import map_lanes
from ..models.source import Link, Source, keyword
from ..models.strata import stratified_links, stratified_wait
from ..montecarlo.simulation import Lanes
from ..montecarlo.streams import Stream
from .totals import Totals, running_sums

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
        states = self._states(lanes.stream, index, wait)

        def realization(stream: Stream, links: Link, states: jax.Array, wait: jax.Array) -> Any:
            got = self.receive(stream, links, index, states[:, 0] & 1 > 0, wait + 1)
            energies = jnp.where(index[None] < 0, 0, jnp.atleast_2d(got.energy))
            iq = got.iq.T if self.receivers > 1 else got.iq.ravel()
            return short_total(energies), energies.T, (iq.real, iq.imag), self.noise_power(stream)

        inputs = lanes.stream, links, states, wait
        examples = jax.tree.map(lambda x: x[..., 0], inputs)
        mapped = map_lanes(functools.partial(in_real_arithmetic, realization), *examples)
        energy, energies, iq, noise = mapped(*inputs)

        def appears(row: jax.Array) -> jax.Array:
            before, now = lax.dynamic_slice_in_dim(states, row, 2, allow_negative_indices=False)
            return now[0] & ~before[0] & 1

        return Totals(
            weight * fade_weight,
            total_over(self.horizon, appears).astype(jnp.float32),
            (noise + 0 * links.snr, noise + links.snr) if self.has_exponential_energies else None,
            running_sums(energy, states),
            running_sums(energies, states),
            iq,
        )

    def _states(self, stream: Stream, index: jax.Array, wait: jax.Array) -> jax.Array:
        """Of shape (samples, 1, lanes), and odd while the user is on: first at `wait` + 1."""

        def moves(index: jax.Array) -> tuple[jax.Array]:
            """Bit 0 is the sample's state if the one before was off, and bit 1 if it was on."""
            uniform = stream.uniform(_FIRST_SWITCH_INDEX + index)
            comes = (index == wait + 1) | ((index > wait + 1) & (uniform < self.p))
            return (comes.astype(jnp.int32) + 2 * (uniform >= self.leaving).astype(jnp.int32),)

        def chain(first: tuple[jax.Array], then: tuple[jax.Array]) -> tuple[jax.Array]:
            from_off, from_on = (then[0] >> (first[0] >> bit & 1) & 1 for bit in (0, 1))
            return (from_off + 2 * from_on,)

        def count_down(left: jax.Array, index: jax.Array) -> tuple[jax.Array, jax.Array]:
            left = jnp.where(left > 0, left - 1, (moves(index)[0] & 1) * (self.duration or 0))
            return left, jnp.minimum(left, 1)[None]

        if self.duration is not None:
            return lax.scan(count_down, jnp.zeros_like(wait), index)[1]
        return running(chain, (2,), moves, index)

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
