"""A primary user who appears once, for quickest detection."""

import dataclasses
import functools
from typing import Any, ClassVar, NamedTuple

import jax
import jax.numpy as jnp

from ...detectors.contract import Observation
from ...detectors.support import checks
from ...detectors.support.processor import kept
from ...detectors.support.real_arithmetic import in_real_arithmetic
from ...detectors.support.shortcuts import Model
from ..kernels.lanes_last import map_lanes
from ..montecarlo.simulation import Lanes
from ..montecarlo.streams import Stream
from .evidence import Evidence, evidence_of
from .parts import states_power
from .source import Link, Source, keyword
from .strata import early_weight, stratified_links, stratified_wait, usual_fade_weight

LONGEST_HORIZON = 10_000_000
_VERY_RARE_CHANGE = 0.025
# Samples use indices from 1 to the horizon, so other draws take indices far above them.
_CHANGE_INDEX = 2**29


class Truth(NamedTuple):
    """What each realization hides from the detector."""

    change: jax.Array
    """How many samples of noise alone come first, at most the horizon."""
    snr: jax.Array
    """The linear SNR after the change: with several receivers, their mean."""
    weight: jax.Array
    """What its values are multiplied by: 1, unless its kind is drawn more often than it occurs."""
    links: Link | None = None
    """Of several receivers or a moving channel, with SNRs relative to `snr`."""


class Sensed(NamedTuple):
    observation: Observation
    evidence: Evidence | None
    """For the posterior estimator. None if the energy and the `Truth`'s SNR tell it all."""


class Scenario(Model):
    """A primary user who appears at a random time, with probability `p` per sample."""

    p: float
    horizon: int = dataclasses.field(metadata={"static": False})

    has_posterior: ClassVar[bool] = False
    """Whether the change time is geometric and the samples' likelihood ratio is known."""
    has_fixed_snr: ClassVar[bool] = False
    """Whether, besides, every realization has the SNR `snr_db`, which gives exact curves."""
    has_white_noise: ClassVar[bool] = False
    """Whether the noise is that of a `Source`: white, Gaussian and the same under any signal."""
    has_source_noise: ClassVar[bool] = False
    """Whether the samples before the change are the noise that a `Source`'s fields describe."""
    has_smooth_tails: ClassVar[bool] = False
    """As of a `Noise`, for a scenario that makes its own samples."""

    shortcuts: ClassVar = dict.fromkeys(
        (
            "has_posterior",
            "has_fixed_snr",
            "has_white_noise",
            "has_source_noise",
            "has_smooth_tails",
        ),
        False,
    )

    def __post_init__(self) -> None:
        self.check("p", checks.change_probability)
        self.check("horizon", lambda n: checks.whole_number("horizon", n, 1, LONGEST_HORIZON))

    def draw(self, lanes: Lanes) -> Truth:
        """Draw what stays fixed in each realization."""
        raise NotImplementedError

    def observe(self, lanes: Lanes, truth: Truth, index: jax.Array, iq: bool) -> Observation:
        """Return the samples at a column of 1-based indices: arrays of shape (indices, lanes).

        With several receivers, `energy` and `iq` have the shape (receivers, indices, lanes).
        A scenario that `has_posterior` may also be given an index for each lane, in every row.
        """
        raise NotImplementedError

    def sense(self, lanes: Lanes, truth: Truth, index: jax.Array, iq: bool) -> Sensed:
        return Sensed(self.observe(lanes, truth, index, iq), None)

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


class Appearance(Source, Scenario):
    """A signal at `snr_db` appears in noise, and is watched up to `horizon`.

    Under fading, each realization has its own SNR with that mean. `Source` has the other fields.
    """

    snr_db: float = keyword(0.0)
    p: float = keyword(0.005)
    horizon: int = keyword(1000, metadata={"static": False})

    has_source_noise = True

    def __post_init__(self) -> None:
        super().__post_init__()
        self.check("snr_db", checks.snr_db)
        self.check_source()

    @property
    def has_white_noise(self) -> bool:  # pyright: ignore[reportIncompatibleVariableOverride]
        return self.has_steady_noise

    @property
    def has_posterior(self) -> bool:  # pyright: ignore[reportIncompatibleVariableOverride]
        return self.is_gaussian and self.duration is None

    @property
    def has_fixed_snr(self) -> bool:  # pyright: ignore[reportIncompatibleVariableOverride]
        return self.has_posterior and self._is_ideal and not self.depths and self.gains_db is None

    @property
    def _is_ideal(self) -> bool:
        return self.has_nominal_noise and self.has_steady_gain and self.receivers == 1

    @property
    def usual_weight(self) -> float:
        return usual_fade_weight(self, self.snr_db)

    def draw(self, lanes: Lanes) -> Truth:
        links, fade_weight, stratum, strata = stratified_links(self, lanes, self.snr_db)
        change, weight = self.draw_change(lanes, stratum, strata)
        if self.gains_db is None and not self.doppler:
            return Truth(change, links.snr, weight * fade_weight)
        snr = jnp.atleast_2d(links.snr).mean(0)
        with jax.numpy_rank_promotion("allow"):
            shares = links.snr / jnp.maximum(snr, 1e-30)
        return Truth(change, snr, weight * fade_weight, links._replace(snr=shares))

    def observe(self, lanes: Lanes, truth: Truth, index: jax.Array, iq: bool) -> Observation:
        return self._sensed(lanes, truth, index, iq, has_evidence=False).observation

    def sense(self, lanes: Lanes, truth: Truth, index: jax.Array, iq: bool) -> Sensed:
        has_evidence = not self._is_ideal and states_power(self.background)
        sensed = self._sensed(lanes, truth, index, iq, has_evidence)
        if type(self).observe is Appearance.observe:
            return sensed
        return sensed._replace(observation=self.observe(lanes, truth, index, iq))

    def _sensed(
        self, lanes: Lanes, truth: Truth, index: jax.Array, iq: bool, has_evidence: bool
    ) -> Sensed:
        if truth.links is None and (self.gains_db is not None or self.doppler):
            raise checks.InputError(
                f"{type(self).__name__}.draw leaves out the links that gains_db and doppler need. "
                "Return super().draw(lanes)._replace(...) from it."
            )
        is_shared = index.shape[1] == 1
        # A subclass may ask for any indices.
        are_consecutive = is_shared and type(self).observe is Appearance.observe

        def realization(stream: Stream, truth: Truth, index: jax.Array) -> tuple[Any, ...]:
            links = truth.links or Link(jnp.float32(1))
            links, is_on = links._replace(snr=links.snr * truth.snr), index > truth.change
            if self.duration is not None:
                is_on &= index - truth.change <= self.duration
            got = self.receive(stream, links, index - 1, is_on, truth.change, are_consecutive)
            if has_evidence:
                got = got._replace(energy=kept(got.energy, stream.one()))
            tables = got.energy, got.iq if iq else None
            if self.receivers == 1:
                tables = jax.tree.map(jnp.ravel, tables)
            return *tables, evidence_of(got, self.shares_waveform) if has_evidence else None

        inputs = lanes.stream, truth, index[:, 0] if is_shared else index
        examples = jax.tree.map(lambda x: x[..., 0], (lanes.stream, truth, index))
        mapped = map_lanes(functools.partial(in_real_arithmetic, realization), *examples)
        energy, samples, evidence = mapped(*inputs)
        return Sensed(Observation(energy, iq=samples), evidence)


class FixedChange(Appearance):
    """An `Appearance` after exactly `change` samples of noise, whatever `p` is."""

    change: int = keyword(200, metadata={"static": False})

    is_gaussian = Source.is_gaussian  # pyright: ignore[reportIncompatibleMethodOverride]
    has_white_noise = Appearance.has_white_noise  # pyright: ignore[reportIncompatibleMethodOverride]
    has_source_noise = True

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
