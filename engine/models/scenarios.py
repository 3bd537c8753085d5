"""What is on the air."""

import dataclasses
import math
from typing import Any, ClassVar, NamedTuple

import jax
import jax.numpy as jnp

from ...detectors.contract import Observation
from ...detectors.likelihood import linear_snr
from ...detectors.support import checks
from ...detectors.support.shortcuts import Model
from ..montecarlo.simulation import REPLICATE, Lanes
from .link import Link
from .strata import FADING_STRATA, early_weight, stratified_fade, stratified_wait

LONGEST_HORIZON = 10_000_000
_MOST_FADE_GROWTH = 16
_VERY_RARE_CHANGE = 0.025
# Samples use indices from 1 to the horizon, so other draws take indices far above them.
_CHANGE_INDEX, _FADING_INDEX, _FIRST_PHASE_INDEX = 2**29, 2**29 + 1, 2**30


class Truth(NamedTuple):
    """What each realization hides from the detector."""

    change: jax.Array
    """How many samples of noise alone come first, at most the horizon."""
    snr: jax.Array
    """The linear SNR after the change."""
    weight: jax.Array
    """What its values are multiplied by: 1, unless its kind is drawn more often than it occurs."""


class Scenario(Model):
    """A primary user who appears at a random time, with probability `p` per sample."""

    p: float
    horizon: int = dataclasses.field(metadata={"static": False})

    has_posterior: ClassVar[bool] = False
    """Whether the change time is geometric and energies are independent and exponential."""
    has_fixed_snr: ClassVar[bool] = False
    """Whether, besides, every realization has the SNR `snr_db`, which gives exact curves."""
    has_white_noise: ClassVar[bool] = False
    """Whether the noise is that of a `Link`: white, Gaussian and the same under any signal."""

    shortcuts: ClassVar = dict.fromkeys(
        ("has_posterior", "has_fixed_snr", "has_white_noise"), False
    )

    def __post_init__(self) -> None:
        self.check("p", checks.change_probability)
        self.check("horizon", lambda n: checks.whole_number("horizon", n, 1, LONGEST_HORIZON))

    def draw(self, lanes: Lanes) -> Truth:
        """Draw what stays fixed in each realization."""
        raise NotImplementedError

    def observe(self, lanes: Lanes, truth: Truth, index: jax.Array, iq: bool) -> Observation:
        """Return the samples at a column of 1-based indices: arrays of shape (indices, lanes).

        A scenario that `has_posterior` may also be given an index for each lane, in every row.
        """
        raise NotImplementedError

    def draw_change(
        self, lanes: Lanes, stratum: jax.Array, strata: int
    ) -> tuple[jax.Array, jax.Array]:
        """Draw the change time within one of `strata` strata; return it and its weight."""
        uniform = lanes.stream.uniform(_CHANGE_INDEX)
        return stratified_wait(uniform, stratum, strata, self.p, self.horizon)

    @property
    def early_weight(self) -> float:
        """The weight of a realization whose change precedes the horizon."""
        return early_weight(self.p, self.horizon)

    @property
    def usual_weight(self) -> float:
        """The weight of a realization on the likeliest kind of channel."""
        return 1.0

    @property
    def seldom_changes(self) -> Any:
        """Whether so few runs hold a change that noise would hardly ever pass for one."""
        return self.p * self.horizon < _VERY_RARE_CHANGE


class Appearance(Scenario, Link):
    """A signal at `snr_db` appears in Gaussian noise, and is watched up to `horizon`.

    Under fading, each realization has its own SNR with that mean. `Link` has the other fields.
    """

    snr_db: float = dataclasses.field(default=0.0, kw_only=True)
    p: float = dataclasses.field(default=0.005, kw_only=True)
    horizon: int = dataclasses.field(default=1000, kw_only=True, metadata={"static": False})

    has_white_noise = True

    def __post_init__(self) -> None:
        super().__post_init__()
        self.check("snr_db", checks.snr_db)
        self.check_link()

    @property
    def has_posterior(self) -> bool:  # pyright: ignore[reportIncompatibleVariableOverride]
        return self.is_gaussian

    @property
    def has_fixed_snr(self) -> bool:  # pyright: ignore[reportIncompatibleVariableOverride]
        return self.has_posterior and self.fading == "none"

    def draw(self, lanes: Lanes) -> Truth:
        snr = jnp.full(lanes.stratum.shape, linear_snr(self.snr_db))
        if self.fading == "none":
            stratum, strata = lanes.stratum, REPLICATE
            fade, fade_weight = lanes.stream.exponential(_FADING_INDEX), 1
        else:
            strata = REPLICATE // FADING_STRATA
            fading_stratum, stratum = jnp.divmod(lanes.stratum, strata)
            uniform = lanes.stream.uniform(_FADING_INDEX)
            fade, fade_weight = stratified_fade(uniform, fading_stratum, self._fade_growth())
        change, weight = self.draw_change(lanes, stratum, strata)
        return Truth(change, snr * self.gain(lanes.stream, fade), weight * fade_weight)

    def _fade_growth(self) -> jax.Array:
        """Roughly, minus the log of the chance that the signal fades to the noise's power."""
        depth = jnp.maximum(jnp.log(linear_snr(self.snr_db)), 1e-6)
        direct = self.k_factor if self.fading == "rician" else 0
        return jnp.minimum(depth + jnp.minimum(direct, 1.5 * depth), _MOST_FADE_GROWTH)

    @property
    def usual_weight(self) -> float:
        if self.fading == "none":
            return 1.0
        growth = float(self._fade_growth())
        return FADING_STRATA * math.expm1(-growth / FADING_STRATA) / math.expm1(-growth)

    def observe(self, lanes: Lanes, truth: Truth, index: jax.Array, iq: bool) -> Observation:
        if not self.is_gaussian:
            noise = jnp.sqrt(self.noise_power(lanes.stream))[None] * lanes.stream.complex_normal(
                index
            )
            size = jnp.where(index > truth.change[None], jnp.sqrt(truth.snr)[None], 0)
            samples = noise + size * self.waveform(lanes.stream, index)
            return Observation(samples.real**2 + samples.imag**2, iq=samples if iq else None)
        power = jnp.where(index > truth.change[None], 1 + truth.snr[None], 1)
        energy = power * lanes.stream.exponential(index)
        if not iq:
            return Observation(energy)
        phase = 2 * math.pi * lanes.stream.uniform(_FIRST_PHASE_INDEX + index)
        size = jnp.sqrt(energy)
        return Observation(energy, iq=jax.lax.complex(size * jnp.cos(phase), size * jnp.sin(phase)))


class FixedChange(Appearance):
    """An `Appearance` after exactly `change` samples of noise, whatever `p` is."""

    change: int = dataclasses.field(default=200, kw_only=True, metadata={"static": False})

    is_gaussian = Link.is_gaussian  # pyright: ignore[reportIncompatibleMethodOverride]
    has_white_noise = True

    def __post_init__(self) -> None:
        super().__post_init__()
        self.check("change", lambda n: checks.whole_number("change", n, 0, self.horizon))

    def draw_change(
        self, lanes: Lanes, stratum: jax.Array, strata: int
    ) -> tuple[jax.Array, jax.Array]:
        return jnp.full(stratum.shape, self.change).astype(jnp.int32), jnp.ones(
            stratum.shape, jnp.float32
        )

    early_weight = 1.0  # pyright: ignore[reportIncompatibleMethodOverride, reportAssignmentType]


def check_scenario(scenario: object) -> None:
    checks.instance("The scenario", scenario, Scenario, "engine.Appearance(snr_db=0)")


def mobile_change_probability(speed_kmh: float, distance_m: float, period_s: float) -> float:
    """p for a user who senses every `period_s` and meets a change every `distance_m` on average."""
    speed = checks.number("speed_kmh", speed_kmh, 1e-9, 1e9) / 3.6
    travelled = speed * checks.number("period_s", period_s, 1e-12, 1e9)
    p = travelled / checks.number("distance_m", distance_m, 1e-9, 1e12)
    return checks.change_probability(p, "p = period * speed / distance")
