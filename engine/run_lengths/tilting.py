"""Importance sampling of false alarms: noise whose law changes, at a uniformly random time."""

import functools
import math
import typing
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import scipy

from ...detectors.contract import Observation
from ...detectors.likelihood import log_likelihood_ratio
from ...detectors.support import fastmath
from ...detectors.support.processor import short_total
from ..models.parts import Draws
from ..models.scenarios import Scenario, Truth
from ..models.source import Receivers, Source, keyword
from ..montecarlo.simulation import REPLICATE, Lanes
from ..sequential.estimators import PROPOSAL_SNRS

_STRONGEST_SNR = 25.0
_FALLEN_POWER = 0.3
_IMPULSE_GAINS = np.array([1.6, 2.5, 4.5, 9, 20])
_FEWEST_IMPULSES = 0.02
"""However rare impulses are, one alone may set the detector off, so they must be drawn."""
_STRATA = REPLICATE // PROPOSAL_SNRS


class NoiseLaw(NamedTuple):
    """Gaussian samples of the power `quiet`, or of the power `loud` with the given chance."""

    quiet: Any
    loud: Any
    chance: Any

    def density(self, energy: jax.Array, rate: Any) -> jax.Array:
        """Of the energy, over exp(-rate * energy), so that neither term underflows alone."""
        parts = (1 - self.chance, self.quiet), (self.chance, self.loud)
        quiet, loud = (
            share / power * fastmath.exp(energy * (rate - 1 / power)) for share, power in parts
        )
        return quiet + loud

    def nats_from(self, usual: "NoiseLaw") -> np.ndarray:
        """The Kullback-Leibler divergence, were it known which samples are loud."""
        quiet = 1 - self.chance, 1 - usual.chance, self.quiet / usual.quiet
        loud = self.chance, usual.chance, self.loud / usual.loud
        return sum(
            scipy.special.rel_entr(share, usual_share) + share * (gain - 1 - np.log(gain))
            for share, usual_share, gain in (quiet, loud)
        )  # pyright: ignore[reportReturnType]


class Tilted(Receivers, Scenario):
    """Noise of the law `usual`, and from the change on of one of the `tilted` laws.

    The first of those is a fall in power, which shows whether the detector answers to one. The
    others are rungs of a ladder, and after each sample the noise may climb to the next. A detector
    that weighs recent samples most is set off by such a swell, and one that sums them by a step.
    """

    usual: NoiseLaw = keyword(None)
    tilted: NoiseLaw = keyword(None)
    climbing: np.ndarray = keyword(None)
    """The chance per sample of leaving each law for the next."""
    has_impulses: bool = keyword(False)

    @classmethod
    def of(cls, source: Source, horizon: int, climbs_per_nat: float) -> "Tilted":
        count, power = source.receivers, 10 ** (source.noise_db / 10)
        usual = NoiseLaw(power, power + 10 ** (source.impulse_db / 10), source.impulse_probability)
        gains = _IMPULSE_GAINS[: len(_IMPULSE_GAINS) if usual.chance else 0]
        # The weakest rise needs most of the horizon to stand out from noise.
        weakest = min(math.sqrt(64 / horizon), 0.5) / math.sqrt(count)
        strongest = math.log1p(_STRONGEST_SNR / count)
        rises = np.exp(np.geomspace(weakest, strongest, PROPOSAL_SNRS - 1 - len(gains)))
        steady = power * np.append(_FALLEN_POWER, rises)
        # An exponential tilt of the energy makes impulses both louder and more frequent.
        quiet = 1 / (1 / power - (1 - 1 / gains) / usual.loud)
        struck = np.maximum(usual.chance * gains, _FEWEST_IMPULSES)
        tilted = NoiseLaw(
            np.append(steady, quiet),
            np.append(steady - power + usual.loud, gains * usual.loud),
            np.append(
                np.full(len(steady), usual.chance),
                struck / (struck + (1 - usual.chance) * quiet / power),
            ),
        )
        climbing = np.minimum(climbs_per_nat * count * tilted.nats_from(usual), 0.5)
        climbing[[0, -1]] = 0
        laws = {"usual": usual, "tilted": tilted, "climbing": climbing}
        laws["has_impulses"] = usual.chance > 0
        return cls(0.5, horizon, gains_db=[0] * count if count > 1 else None, **laws)

    def draw(self, lanes: Lanes) -> Truth:
        # Neighbouring strata share their change, so that they end at about the same time.
        stratum, law = jnp.divmod(lanes.stratum, PROPOSAL_SNRS)
        share = (stratum.astype(jnp.float32) + Draws(lanes.stream).uniform()) / _STRATA
        change = jnp.minimum(share * self.horizon, self.horizon - 1).astype(jnp.int32)
        starts, stays = [change], Draws(lanes.stream).fork("stay")
        for rung in range(PROPOSAL_SNRS - 1):
            rate = jnp.maximum(-jnp.log1p(-self.climbing[rung]), 1e-30)
            stay = jnp.minimum(stays.exponential(rung) / rate + 1, self.horizon).astype(jnp.int32)
            starts.append(starts[-1] + jnp.where(rung < law, 0, stay))
        links: Any = starts
        sign = jnp.where(law == 0, jnp.float32(-1), 1)
        return Truth(change, sign, jnp.ones_like(sign), links)

    @property
    def laws(self) -> list[NoiseLaw]:
        return [NoiseLaw(*(x[rung] for x in self.tilted)) for rung in range(PROPOSAL_SNRS)]

    def observe(self, lanes: Lanes, truth: Truth, index: jax.Array, iq: bool) -> Observation:
        stream, law, starts = lanes.stream, self.usual, typing.cast(list, truth.links)
        with jax.numpy_rank_promotion("allow"):
            if self.receivers > 1:
                stream = stream.derive(jnp.arange(self.receivers)[:, None, None])
            for start, later in zip(starts, self.laws, strict=True):
                law = jax.tree.map(functools.partial(jnp.where, index > start), later, law)
            power = law.quiet
            if self.has_impulses:
                power = jnp.where(Draws(stream).uniform(index) <= law.chance, law.loud, power)
            return Observation(power * stream.exponential(index))

    def ratios(self, observation: Observation) -> list[jax.Array]:
        """Each tilted law's likelihood ratio against the usual one."""
        laws, energy = self.laws, observation.energy
        rows = energy if self.receivers > 1 else energy[None]
        if not self.has_impulses:
            pooled = Observation(short_total(rows) / self.usual.quiet, float(self.receivers))
            snrs = (law.quiet / self.usual.quiet - 1 for law in laws)
            return [fastmath.exp(log_likelihood_ratio(pooled, snr)) for snr in snrs]
        rate = 1 / self.usual.loud
        inverse = 1 / self.usual.density(rows, rate)
        return [math.prod(law.density(rows, rate) * inverse) for law in laws]  # pyright: ignore[reportReturnType]
