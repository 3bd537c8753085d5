"""What one realization says about delay and false alarms, once its stopping time is known."""

import dataclasses
from typing import Any, ClassVar, NamedTuple

import jax
import jax.numpy as jnp

from ...detectors.contract import Observation
from ...detectors.likelihood import log_likelihood_ratio, saturate
from ...detectors.support import checks, fastmath
from ..models.evidence import Evidence
from ..models.scenarios import Scenario, Sensed, Truth
from ..models.source import receivers_of, source_of

FIELDS = ("dd", "dfa", "pfa", "reached", "censored")
"""The outcomes. `reached` is that the change precedes the stop."""
Outcomes = dict[str, jax.Array]
PROPOSAL_SNRS = 10
_FEWEST_NATS, _CLIPPING_MARGIN = 5, 1.25


class Record(NamedTuple):
    """What an estimator tracks along a path."""

    levels: tuple[jax.Array, ...] = ()
    sums: tuple[jax.Array, ...] = ()

    def restarted(self) -> "Record":
        """The same levels with the sums at 0. Short sums keep their digits in float32."""
        return Record(self.levels, tuple(jnp.zeros_like(total) for total in self.sums))

    def following(self, earlier: "Record") -> "Record":
        """Add back the sums that `earlier` held when it was restarted."""
        pairs = zip(self.sums, earlier.sums, strict=True)
        return Record(
            self.levels, tuple(new + jnp.broadcast_to(old, new.shape) for new, old in pairs)
        )


@dataclasses.dataclass
class Plain:
    """Compares the stopping time with the sampled change time. Valid for every scenario."""

    scenario: Scenario
    truth: Truth

    controls: ClassVar[tuple[str, ...]] = ()
    tracked: ClassVar[int] = 0
    """How many arrays a record holds."""

    @classmethod
    def fields(cls, scenario: Scenario) -> tuple[str, ...]:
        """`too_late` is an alarm after the primary user has left."""
        return FIELDS if source_of(scenario).duration is None else (*FIELDS, "too_late")

    def start(self) -> Record:
        return Record()

    def update(self, record: Record, sensed: Sensed) -> Record:
        return record

    def outcomes(self, record: Record, stop: jax.Array, alarmed: jax.Array) -> Outcomes:
        """Fields and controls, for stopping times of shape (any, lanes) and the records there."""
        late = (stop - self.truth.change[None]).astype(jnp.float32)
        reached, stay = (late > 0).astype(jnp.float32), source_of(self.scenario).duration
        return {
            "dd": jnp.clip(late, 0, stay),
            "dfa": jnp.maximum(-late, 0),
            "pfa": alarmed * (1 - reached),
            "reached": reached,
            "censored": 1 - alarmed,
            "too_late": alarmed * (late > (stay or jnp.inf)),
        }


class Posterior(Plain):
    """Replaces the sampled change time by its posterior, pi[m] = P(change <= m | samples to m).

    It tracks the odds pi/(1 - pi), from which both pi and 1 - pi come accurately. Two martingales
    stopped with the detector have mean 0 and explain most of the variance that remains. With q[m]
    the posterior that sample m holds the signal, one sums q[m] times the energy's excess over its
    mean under the signal, and the other pi[m-1] (q[m] - pi[m-1]). The energy is clipped a little
    above what would raise an alarm by itself, as more than that shortens no delay.

    Where gains and noise powers vary, the posterior is conditioned on those that were drawn, and
    the first martingale takes the excess of ln L in place of the energy's.

    If changes are very rare, much of the posterior's mean lies in runs of noise too rare to be
    drawn. The delay then comes from the sampled change time, and the martingales go unused.
    """

    controls = ("energy_martingale", "posterior_martingale")
    tracked = 4

    def __init__(self, scenario: Scenario, truth: Truth) -> None:
        super().__init__(scenario, truth)
        power, snr = 1 + truth.snr, jnp.maximum(truth.snr, 1e-9)
        nats = jnp.maximum(-jnp.log(scenario.p), _FEWEST_NATS) + jnp.log1p(snr)
        self.largest_energy = _CLIPPING_MARGIN * nats * power / snr
        self.clipped_mean = -power * jnp.expm1(-self.largest_energy / power)

    def start(self) -> Record:
        p, zero = self.scenario.p, jnp.zeros_like(self.truth.snr)
        return Record(levels=(zero + p / (1 - p),), sums=(zero, zero, zero))

    def update(self, record: Record, sensed: Sensed) -> Record:
        (odds,), (delay, energy_martingale, posterior_martingale) = record
        p, evidence = self.scenario.p, sensed.evidence or self._evidence(sensed.observation)
        # Odds times L. The drift goes in the exponent, as 1 - p rounds badly when p is tiny.
        weighed = saturate(odds * fastmath.exp(evidence.log_ratio - jnp.log1p(-p)))
        before, holds_signal = odds / (1 + odds), weighed / (weighed + 1 / (1 - p))
        return Record(
            levels=(weighed + p / (1 - p),),
            sums=(
                delay + before,
                energy_martingale + holds_signal * evidence.excess,
                posterior_martingale + before * (holds_signal - before),
            ),
        )

    def _evidence(self, observation: Observation) -> Evidence:
        snr, is_loud = self.truth.snr, observation.energy > self.largest_energy
        clipped = jnp.where(is_loud, self.largest_energy, observation.energy)
        excess = (clipped - self.clipped_mean) * (snr / (1 + snr))
        return Evidence(log_likelihood_ratio(observation, snr), excess)

    def outcomes(self, record: Record, stop: jax.Array, alarmed: jax.Array) -> Outcomes:
        (odds,), (delay, energy_martingale, posterior_martingale) = record
        p, snr = self.scenario.p, self.truth.snr[None]
        unchanged = 1 / (1 + odds)
        wait = _mean_wait(p, self.scenario.horizon - stop.astype(jnp.float32))
        reached = jnp.maximum(odds - p / (1 - p), 0) * unchanged
        pfa = alarmed * unchanged / (1 - p)
        # Samples of delay per nat of evidence, so that one coefficient suits every faded SNR.
        nats = receivers_of(self.scenario) * (snr - jnp.log1p(snr))
        samples_per_nat = 1 / (nats + p + 1 / self.scenario.horizon)
        is_sampled = self.scenario.seldom_changes
        samples_per_nat = jnp.where(is_sampled, 0, samples_per_nat)
        sampled = super().outcomes(record, stop, alarmed)
        return sampled | {
            "dd": jnp.where(is_sampled, sampled["dd"], delay),
            "dfa": unchanged * wait,
            "pfa": pfa,
            "reached": jnp.where(is_sampled, sampled["reached"], reached),
            "energy_martingale": energy_martingale * samples_per_nat,
            "posterior_martingale": posterior_martingale * samples_per_nat,
        }


class RunLength(Plain):
    """The stopping time itself, and whether the horizon cut it short."""

    @classmethod
    def fields(cls, scenario: Scenario) -> tuple[str, ...]:
        return "length", "censored"

    def outcomes(self, record: Record, stop: jax.Array, alarmed: jax.Array) -> Outcomes:
        return {"length": stop.astype(jnp.float32), "censored": 1 - alarmed}


class Mixture(Plain):
    """DFA and Pfa under noise, from runs of a `rare_alarms.Proposal`.

    It tracks the odds of a change to each of the proposal's signals. One plus their mean, times the
    chance of no change so far, is the likelihood ratio of the samples against noise.
    """

    scenario: Any
    tracked = PROPOSAL_SNRS

    @classmethod
    def fields(cls, scenario: Scenario) -> tuple[str, ...]:
        return "dfa", "pfa"

    def start(self) -> Record:
        return Record(levels=(jnp.zeros_like(self.truth.snr),) * self.tracked)

    def update(self, record: Record, sensed: Sensed) -> Record:
        p, snrs, observation = self.scenario.p, self.scenario.snrs, sensed.observation
        if self.scenario.receivers > 1:
            observation = observation.pooled()
        evidence = (log_likelihood_ratio(observation, snr) - jnp.log1p(-p) for snr in snrs)
        pairs = zip(record.levels, evidence, strict=True)
        return Record(tuple(saturate((odds + p) * fastmath.exp(x)) for odds, x in pairs))

    def outcomes(self, record: Record, stop: jax.Array, alarmed: jax.Array) -> Outcomes:
        proposal, time = self.scenario, stop.astype(jnp.float32)
        p = proposal.true_p
        no_change = jnp.exp(time * (jnp.log1p(-p) - jnp.log1p(-proposal.p)))
        pfa = alarmed * no_change / (1 + sum(record.levels) / self.tracked)
        return {"dfa": pfa * (1 - p) * _mean_wait(p, proposal.true_horizon - time), "pfa": pfa}


WINDOWS = ("early", "settling", "late", "cut_off")


def in_windows(weight: jax.Array, stop: jax.Array, horizon: Any) -> Outcomes:
    """Alarms in a horizon's first eighth, its second and the rest, and what a quarter loses."""
    is_early, is_late = stop <= horizon / 8, stop > horizon / 4
    return {
        "early": jnp.where(is_early, weight, 0),
        "settling": jnp.where(is_early | is_late, 0, weight),
        "late": jnp.where(is_late, weight, 0),
        "cut_off": weight * jnp.maximum(horizon / 4 - stop, 0),
    }


class Hazard(Plain):
    """When alarms come in noise, from runs of a `tilting.Tilted`.

    It tracks the Shiryaev-Roberts statistic of each tilted law, which sums the likelihood ratios of
    all the changes so far. Each change that is yet to come has the ratio 1.
    """

    scenario: Any
    tracked = PROPOSAL_SNRS

    @classmethod
    def fields(cls, scenario: Scenario) -> tuple[str, ...]:
        return *WINDOWS, "fallen"

    def start(self) -> Record:
        return Record(levels=(jnp.zeros_like(self.truth.snr),) * self.tracked)

    def update(self, record: Record, sensed: Sensed) -> Record:
        ratios, charts, arriving = self.scenario.ratios(sensed.observation), [], 1
        for rung, (chart, ratio) in enumerate(zip(record.levels, ratios, strict=True)):
            leaving = chart * self.scenario.climbing[rung]
            charts.append(saturate((chart - leaving + arriving) * ratio))
            arriving = 1 + leaving
        return Record(tuple(charts))

    def outcomes(self, record: Record, stop: jax.Array, alarmed: jax.Array) -> Outcomes:
        horizon, time = self.scenario.horizon, stop.astype(jnp.float32)
        weight = alarmed * horizon / (sum(record.levels) / self.tracked + (horizon - time))
        fallen = alarmed * (self.truth.snr[None] < 0)
        return in_windows(jnp.where(alarmed > 0, weight, 0), time, horizon) | {"fallen": fallen}


DEADLINES = 32


class Delay(Plain):
    """The delay after the change of a `delays.Timed`, and whether it is within each deadline."""

    scenario: Any

    @classmethod
    def fields(cls, scenario: Scenario) -> tuple[str, ...]:
        return "dd", "reached", "censored", *(f"by_{n}" for n in range(DEADLINES))

    def outcomes(self, record: Record, stop: jax.Array, alarmed: jax.Array) -> Outcomes:
        found = super().outcomes(record, stop, alarmed)
        detected, deadlines = alarmed * found["reached"], self.scenario.deadlines
        within = {f"by_{n}": detected * (found["dd"] <= deadlines[n]) for n in range(DEADLINES)}
        return found | within | {"dd": jnp.minimum(found["dd"], self.scenario.longest)}


def _mean_wait(p: Any, remaining: jax.Array) -> jax.Array:
    """The mean of 1 plus a geometric wait, cut off at `remaining`."""
    return fastmath.expm1(remaining * jnp.log1p(-p)) * (-1 / p)


ESTIMATORS = {
    "plain": Plain,
    "posterior": Posterior,
    "run_length": RunLength,
    "mixture": Mixture,
    "hazard": Hazard,
    "delay": Delay,
}


def choose_estimator(name: str, scenario: Scenario) -> str:
    """Resolve "auto" to the estimator of least variance that the scenario allows."""
    if checks.choice("estimator", name, ("auto", *ESTIMATORS)) == "auto":
        return "posterior" if scenario.has_posterior else "plain"
    if name == "posterior" and not scenario.has_posterior:
        raise checks.InputError(
            "The posterior estimator needs white Gaussian samples and a user who comes at a "
            f"geometric time and stays, which this {type(scenario).__name__} does not have. Use "
            "estimator=plain."
        )
    return name
