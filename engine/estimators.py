"""What one realization says about delay and false alarms, once its stopping time is known."""

import dataclasses
from typing import ClassVar, NamedTuple

import jax
import jax.numpy as jnp

from ..detectors import checks, fastmath
from ..detectors.contract import Observation
from ..detectors.likelihood import log_likelihood_ratio, saturate
from .scenarios import Scenario, Truth

FIELDS = ("dd", "dfa", "pfa", "reached", "censored")
"""The outcomes, before any control variates. `reached` is that the change precedes the stop."""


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
    the posterior that sample m holds the signal, they sum q[m] (energy - 1 - r), which is the luck
    of the signal's energy, and pi[m-1] (q[m] - pi[m-1]), which is the luck of the posterior.
    """

    controls = 2
    tracked = 4

    def start(self) -> Record:
        p, zero = self.scenario.p, jnp.zeros_like(self.truth.snr)
        return Record(levels=(zero + p / (1 - p),), sums=(zero, zero, zero))

    def update(self, record: Record, observation: Observation) -> Record:
        (odds,), (delay, energy_luck, posterior_luck) = record
        p, snr = self.scenario.p, self.truth.snr
        # Odds times L. The drift goes in the exponent, as 1 - p rounds badly when p is tiny.
        evidence = log_likelihood_ratio(observation, snr) - jnp.log1p(-p)
        weighed = saturate(odds * fastmath.exp(evidence))
        before, holds_signal = odds / (1 + odds), weighed / (weighed + 1 / (1 - p))
        return Record(
            levels=(weighed + p / (1 - p),),
            sums=(
                delay + before,
                energy_luck + holds_signal * (observation.energy - (1 + snr)),
                posterior_luck + before * (holds_signal - before),
            ),
        )

    def outcomes(self, record: Record, stop: jax.Array, alarmed: jax.Array) -> list[jax.Array]:
        (odds,), (delay, energy_luck, posterior_luck) = record
        p, snr = self.scenario.p, self.truth.snr[None]
        unchanged = 1 / (1 + odds)
        remaining = self.scenario.horizon - stop.astype(jnp.float32)
        wait = -jnp.expm1(remaining * jnp.log1p(-p)) / p
        reached = jnp.maximum(odds - p / (1 - p), 0) * unchanged
        pfa = alarmed * unchanged / (1 - p)
        # Samples of delay per nat of evidence, so that one coefficient suits every faded SNR.
        pace = 1 / (snr - jnp.log1p(snr) + p + 1 / self.scenario.horizon)
        controls = [energy_luck * (pace * snr / (1 + snr)), posterior_luck * pace]
        return [delay, unchanged * wait, pfa, reached, 1 - alarmed, *controls]


class RunLength(Plain):
    """The stopping time itself, and whether the horizon cut it short."""

    fields = 2

    def outcomes(self, record: Record, stop: jax.Array, alarmed: jax.Array) -> list[jax.Array]:
        return [stop.astype(jnp.float32), 1 - alarmed]


ESTIMATORS = {"plain": Plain, "posterior": Posterior, "run_length": RunLength}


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
