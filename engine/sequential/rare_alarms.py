"""False alarms that are too rare for a delay curve's own run, by importance sampling.

They depend on the noise alone. So a second run draws its own change, to one of several signals of
which some will resemble whatever noise sets the detector off, and weighs each alarm by how much
likelier its samples were under that mixture than under noise.
"""

import dataclasses
import math
from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np

from ...detectors.contract import Detector
from ..models.scenarios import Appearance, Scenario, Truth
from ..montecarlo import driver
from ..montecarlo.moments import UNSEEN_EVENTS, Estimate
from ..montecarlo.simulation import REPLICATE, Lanes
from ..montecarlo.streams import derived_seed
from .estimators import FIELDS, PROPOSAL_SNRS
from .first_passage import FirstPassage

_USUAL_PRECISION = 0.06
_SMALLEST_RATE = 1e-11
# Odds stop growing at 1e35, and weights that they have levelled only look light.
_SATURATED = 1e-25
# The change is this many mean waits away less often than 1e-12.
_LONGEST_WAITS = 28
_STRONGEST_SNR = 20.0
# A mean of this many events is as good as normal. Weights of at most 1 only improve on counting.
_MANY_EVENTS = 100
# Past these, a mean rests on its few largest weights, and its spread says little.
_LIGHT_WEIGHTS, _LARGEST_TRUSTED_ERROR = 25, 0.25
_USUAL_MOST_REALIZATIONS, _SHARE_OF_MAIN_RUN = 100_000, 0.01
# Weak signals make long runs, and a few replicates often suffice.
_FIRST_REPLICATES = 12
_SEED_LABEL = 50
_DFA, _PFA = FIELDS.index("dfa"), FIELDS.index("pfa")


class Proposal(Appearance):
    """Noise, and then a Gaussian signal at one of `snrs`. `p` and `horizon` are its own."""

    snrs: np.ndarray = dataclasses.field(kw_only=True)
    true_p: float = dataclasses.field(kw_only=True)
    true_horizon: float = dataclasses.field(kw_only=True)

    @classmethod
    def of(cls, scenario: Scenario) -> "Proposal":
        horizon = min(scenario.horizon, math.ceil(_LONGEST_WAITS / scenario.p))
        # The weakest signal passes for noise over the whole horizon.
        snrs = np.geomspace(min(math.sqrt(2 / horizon), 0.25), _STRONGEST_SNR, PROPOSAL_SNRS)
        p = min(max(scenario.p / 2, 2 / horizon), 0.5)
        return cls(
            p=p, horizon=horizon, snrs=snrs, true_p=scenario.p, true_horizon=scenario.horizon
        )

    def draw(self, lanes: Lanes) -> Truth:
        # Neighbouring strata share their signal, so that they end at about the same time.
        signal, stratum = jnp.divmod(lanes.stratum, REPLICATE // PROPOSAL_SNRS)
        change, weight = self.draw_change(lanes, stratum, REPLICATE // PROPOSAL_SNRS)
        return Truth(change, jnp.asarray(self.snrs)[signal], weight)


class Rarity(NamedTuple):
    """What decides whether a run's false-alarm rates can be trusted."""

    scenario: Scenario
    is_unimodal: bool
    """Whether the true signal is the only proposal, and alarms come about in one way alone."""

    @classmethod
    def of(cls, detector: Detector, scenario: Scenario, estimator: str) -> "Rarity":
        is_weighted = estimator == "posterior" and not scenario.seldom_changes
        return cls(
            scenario, is_weighted and scenario.has_fixed_snr and detector.chain() is not None
        )

    def unseen(self, estimate: Estimate, count: float) -> np.ndarray:
        """At each threshold, the error of Pfa from alarms that were never drawn."""
        pfa, variance = estimate.mean[:, _PFA], estimate.covariance[:, _PFA, _PFA]
        has_light_weights = (pfa > _SATURATED) & (variance * count <= _LIGHT_WEIGHTS * pfa**2)
        is_trusted = ~is_rare(pfa, count) | (self.is_unimodal & has_light_weights)
        return np.where(is_trusted, 0, UNSEEN_EVENTS / count)


def is_rare(rate: np.ndarray, count: float) -> np.ndarray:
    return rate * count < _MANY_EVENTS


def has_proposal(scenario: Scenario) -> bool:
    """Whether the noise is Gaussian of known power, and the change time geometric."""
    if scenario.has_posterior:
        return True
    return type(scenario) is Appearance and not scenario.noise_uncertainty_db


def resolved(
    estimate: Estimate,
    main_run: driver.Run,
    simulation: FirstPassage,
    asked: float | None,
    **options: Any,
) -> tuple[Estimate, driver.Run]:
    """Improve rare DFA and Pfa by a second run, to any precision that was `asked` of them."""
    precision = asked or _USUAL_PRECISION
    pfa, error = estimate.mean[:, _PFA], _error(estimate, _PFA)
    count = main_run.realizations / simulation.scenario.usual_weight
    is_wanted = (error > precision * pfa) & is_rare(pfa, count)
    if not is_wanted.any():
        return estimate, main_run
    fewest = _SHARE_OF_MAIN_RUN * main_run.realizations

    def relative_error(found: Estimate, count: int) -> float:
        rates, errors = found.mean[: len(pfa), 1], _error(found, 1)[: len(pfa)]
        is_counted = is_wanted & (rates > _SMALLEST_RATE)
        worst = np.max(errors[is_counted] / rates[is_counted], initial=0)
        return max(worst, precision * math.sqrt(fewest / count))

    proposal = Proposal.of(simulation.scenario)
    found, run = driver.run(
        FirstPassage(simulation.detector, proposal, "mixture", simulation.thresholds),
        relative_error,
        realizations=options.pop("realizations") or max(_USUAL_MOST_REALIZATIONS, fewest),
        precision=precision,
        seed=derived_seed(main_run.seed, _SEED_LABEL),
        first_round=_FIRST_REPLICATES,
        label=f"{simulation.detector.name}, rare alarms",
        **options,
    )
    found = _bounded(
        Estimate(*(part[: len(pfa)] for part in found)),
        proposal,
        np.asarray(simulation.thresholds)[: len(pfa)],
        # A detector that adds up energies alarms no more often than levelled weights say. Another,
        # such as one that looks for a tone, may do so in ways that no proposal resembles.
        least_trusted=_SATURATED if simulation.detector.chain() is None else 0,
    )
    is_better = is_wanted & (_error(found, 1) < error)
    mean, covariance = estimate.mean.copy(), estimate.covariance.copy()
    alarms = slice(_DFA, _PFA + 1)
    mean[is_better, alarms] = found.mean[is_better]
    covariance[is_better, alarms] = covariance[is_better, :, alarms] = 0
    covariance[is_better, alarms, alarms] = found.covariance[is_better]
    is_cut_short = run.stopped == "interrupted" or (asked and run.stopped == "realizations")
    stopped = run.stopped if is_cut_short else main_run.stopped
    whole = dataclasses.replace(main_run, stopped=stopped, seconds=main_run.seconds + run.seconds)
    return Estimate(mean, covariance), whole


def _bounded(
    found: Estimate, proposal: Proposal, thresholds: np.ndarray, least_trusted: float
) -> Estimate:
    """A rate that even this run cannot resolve is still under that of any lower threshold."""
    rates, errors = found.mean[:, 1], _error(found, 1)
    is_trusted = (errors < _LARGEST_TRUSTED_ERROR * rates) & (rates > least_trusted)
    is_bound = is_trusted[None] & (thresholds[None] <= thresholds[:, None])
    ceiling = np.where(is_bound, (rates + 2 * errors)[None], np.inf).min(1)
    beyond_walk = (1 - proposal.true_p) ** proposal.horizon * (
        proposal.horizon < proposal.true_horizon
    )
    unseen = np.minimum(np.where(is_trusted, beyond_walk, ceiling) / 2, 1)
    sizes = np.array([min(1 / proposal.true_p, proposal.true_horizon), 1])
    return found.widened(unseen[:, None] * sizes)


def _error(estimate: Estimate, field: int) -> np.ndarray:
    return np.sqrt(estimate.covariance[:, field, field])
