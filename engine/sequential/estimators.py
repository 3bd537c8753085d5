"""What one realization says about delay and false alarms, once its stopping time is known."""

import dataclasses
from typing import Any, ClassVar, NamedTuple

import jax
import jax.numpy as jnp

from ...detectors.contract import Observation
from ...detectors.likelihood import log_likelihood_ratio, saturate
from ...detectors.support import checks, fastmath
from ..models.scenarios import Scenario, Truth

FIELDS = ("dd", "dfa", "pfa", "reached", "censored")
"""The outcomes, before any control variates. `reached` is that the change precedes the stop."""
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

    fields: ClassVar[int] = len(FIELDS)
    controls: ClassVar[int] = 0
    tracked: ClassVar[int] = 0
    """How many arrays a record holds."""

    def start(self) -> Record:
        return Record()

    def update(self, record: Record, observation: Observation) -> Record:
        return record

    def outcomes(self, record: Record, stop: jax.Array, alarmed: jax.Array) -> list[jax.Array]:
        """FIELDS and the controls, for stopping times of shape (any, lanes) and records there."""
        late = (stop - self.truth.change[None]).astype(jnp.float32)
        reached = (late > 0).astype(jnp.float32)
        pfa = alarmed * (1 - reached)
        return [jnp.maximum(late, 0), jnp.maximum(-late, 0), pfa, reached, 1 - alarmed]


class Posterior(Plain):
    """Replaces the sampled change time by its posterior, pi[m] = P(change <= m | samples to m).

    It tracks the odds pi/(1 - pi), from which both pi and 1 - pi come accurately. Two martingales
    stopped with the detector have mean 0 and explain most of the variance that remains. With q[m]
    the posterior that sample m holds the signal, one sums q[m] times the energy's excess over its
    mean under the signal, and the other pi[m-1] (q[m] - pi[m-1]). The energy is clipped a little
    above what would raise an alarm by itself, as more than that shortens no delay.

    If changes are very rare, much of the posterior's mean lies in runs of noise too rare to be
    drawn. The delay then comes from the sampled change time, and the martingales go unused.
    """

    controls = 2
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

    def update(self, record: Record, observation: Observation) -> Record:
        (odds,), (delay, energy_martingale, posterior_martingale) = record
        p, snr = self.scenario.p, self.truth.snr
        # Odds times L. The drift goes in the exponent, as 1 - p rounds badly when p is tiny.
        evidence = log_likelihood_ratio(observation, snr) - jnp.log1p(-p)
        weighed = saturate(odds * fastmath.exp(evidence))
        is_loud = observation.energy > self.largest_energy
        clipped = jnp.where(is_loud, self.largest_energy, observation.energy)
        before, holds_signal = odds / (1 + odds), weighed / (weighed + 1 / (1 - p))
        return Record(
            levels=(weighed + p / (1 - p),),
            sums=(
                delay + before,
                energy_martingale + holds_signal * (clipped - self.clipped_mean),
                posterior_martingale + before * (holds_signal - before),
            ),
        )

    def outcomes(self, record: Record, stop: jax.Array, alarmed: jax.Array) -> list[jax.Array]:
        (odds,), (delay, energy_martingale, posterior_martingale) = record
        p, snr = self.scenario.p, self.truth.snr[None]
        unchanged = 1 / (1 + odds)
        wait = _mean_wait(p, self.scenario.horizon - stop.astype(jnp.float32))
        reached = jnp.maximum(odds - p / (1 - p), 0) * unchanged
        pfa = alarmed * unchanged / (1 - p)
        # Samples of delay per nat of evidence, so that one coefficient suits every faded SNR.
        samples_per_nat = 1 / (snr - jnp.log1p(snr) + p + 1 / self.scenario.horizon)
        is_sampled = self.scenario.seldom_changes
        samples_per_nat = jnp.where(is_sampled, 0, samples_per_nat)
        controls = [
            energy_martingale * (samples_per_nat * snr / (1 + snr)),
            posterior_martingale * samples_per_nat,
        ]
        sampled = dict(zip(FIELDS, super().outcomes(record, stop, alarmed), strict=True))
        delay = jnp.where(is_sampled, sampled["dd"], delay)
        reached = jnp.where(is_sampled, sampled["reached"], reached)
        return [delay, unchanged * wait, pfa, reached, 1 - alarmed, *controls]


class RunLength(Plain):
    """The stopping time itself, and whether the horizon cut it short."""

    fields = 2

    def outcomes(self, record: Record, stop: jax.Array, alarmed: jax.Array) -> list[jax.Array]:
        return [stop.astype(jnp.float32), 1 - alarmed]


class Mixture(Plain):
    """DFA and Pfa under noise, from runs of a `rare_alarms.Proposal`.

    It tracks the odds of a change to each of the proposal's signals. One plus their mean, times the
    chance of no change so far, is the likelihood ratio of the samples against noise.
    """

    scenario: Any
    fields = 2
    tracked = PROPOSAL_SNRS

    def start(self) -> Record:
        return Record(levels=(jnp.zeros_like(self.truth.snr),) * self.tracked)

    def update(self, record: Record, observation: Observation) -> Record:
        p, snrs = self.scenario.p, self.scenario.snrs
        evidence = (log_likelihood_ratio(observation, snr) - jnp.log1p(-p) for snr in snrs)
        pairs = zip(record.levels, evidence, strict=True)
        return Record(tuple(saturate((odds + p) * fastmath.exp(x)) for odds, x in pairs))

    def outcomes(self, record: Record, stop: jax.Array, alarmed: jax.Array) -> list[jax.Array]:
        proposal, time = self.scenario, stop.astype(jnp.float32)
        p = proposal.true_p
        no_change = jnp.exp(time * (jnp.log1p(-p) - jnp.log1p(-proposal.p)))
        pfa = alarmed * no_change / (1 + sum(record.levels) / self.tracked)
        return [pfa * (1 - p) * _mean_wait(p, proposal.true_horizon - time), pfa]


def _mean_wait(p: Any, remaining: jax.Array) -> jax.Array:
    """The mean of 1 plus a geometric wait, cut off at `remaining`."""
    return fastmath.expm1(remaining * jnp.log1p(-p)) * (-1 / p)


ESTIMATORS = {"plain": Plain, "posterior": Posterior, "run_length": RunLength, "mixture": Mixture}


def choose_estimator(name: str, scenario: Scenario) -> str:
    """Resolve "auto" to the estimator of least variance that the scenario allows."""
    if checks.choice("estimator", name, ("auto", *ESTIMATORS)) == "auto":
        return "posterior" if scenario.has_posterior else "plain"
    if name == "posterior" and not scenario.has_posterior:
        raise checks.InputError(
            "The posterior estimator needs Gaussian samples and a geometric change time, which "
            f"{type(scenario).__name__} does not have. Use estimator=plain."
        )
    return name
