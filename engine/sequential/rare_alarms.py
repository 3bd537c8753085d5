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
from ..models.source import source_of
from ..montecarlo import driver
from ..montecarlo.moments import Estimate, unseen_error
from ..montecarlo.runs import Run
from ..montecarlo.simulation import REPLICATE, Lanes
from ..montecarlo.streams import derived_seed
from .estimators import PROPOSAL_SNRS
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


class Proposal(Appearance):
    """Noise, and then a Gaussian signal at one of `snrs`. `p` and `horizon` are its own."""

    snrs: np.ndarray = dataclasses.field(kw_only=True)
    true_p: float = dataclasses.field(kw_only=True)
    true_horizon: float = dataclasses.field(kw_only=True)

    is_gaussian = True  # pyright: ignore[reportIncompatibleMethodOverride, reportAssignmentType]

    @classmethod
    def of(cls, scenario: Scenario) -> "Proposal":
        horizon = min(scenario.horizon, math.ceil(_LONGEST_WAITS / scenario.p))
        # The weakest signal passes for noise over the whole horizon.
        count = source_of(scenario).receivers
        weakest = min(math.sqrt(2 / horizon), 0.25) / math.sqrt(count)
        snrs = np.geomspace(weakest, _STRONGEST_SNR / count, PROPOSAL_SNRS)
        p = min(max(scenario.p / 2, 2 / horizon), 0.5)
        return cls(
            gains_db=[0] * count if count > 1 else None,
            p=p,
            horizon=horizon,
            snrs=snrs,
            true_p=scenario.p,
            true_horizon=scenario.horizon,
        )

    def draw(self, lanes: Lanes) -> Truth:
        # Neighbouring strata share their signal, so that they end at about the same time.
        signal, stratum = jnp.divmod(lanes.stratum, REPLICATE // PROPOSAL_SNRS)
        change, weight = self.draw_change(lanes, stratum, REPLICATE // PROPOSAL_SNRS)
        links = super().draw(lanes).links
        return Truth(change, jnp.asarray(self.snrs)[signal], weight, links)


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
        pfa, variance = estimate["pfa"], estimate.error("pfa") ** 2
        has_light_weights = (pfa > _SATURATED) & (variance * count <= _LIGHT_WEIGHTS * pfa**2)
        is_trusted = ~is_rare(pfa, count) | (self.is_unimodal & has_light_weights)
        return np.where(is_trusted, 0, unseen_error(count))


def is_rare(rate: np.ndarray, count: float) -> np.ndarray:
    return rate * count < _MANY_EVENTS


def has_proposal(detector: Detector, scenario: Scenario) -> bool:
    """Whether the noise is Gaussian of known power, and the change time geometric.

    The proposal's signal is equal at all receivers, unlike noise that sets off just one of them.
    """
    source = source_of(scenario)
    if not source.has_nominal_noise or (detector.per_receiver and source.receivers > 1):
        return False
    return scenario.has_posterior or type(scenario) is Appearance


def resolved(
    estimate: Estimate,
    main_run: Run,
    simulation: FirstPassage,
    asked: float | None,
    **options: Any,
) -> tuple[Estimate, Run]:
    """Improve rare DFA and Pfa by a second run, to any precision that was `asked` of them."""
    precision = asked or _USUAL_PRECISION
    pfa, error = estimate["pfa"], estimate.error("pfa")
    count = main_run.realizations / simulation.scenario.usual_weight
    is_wanted = (error > precision * pfa) & is_rare(pfa, count)
    if not is_wanted.any():
        return estimate, main_run
    fewest = _SHARE_OF_MAIN_RUN * main_run.realizations

    def relative_error(found: Estimate, count: int) -> float:
        rates, errors = found["pfa"][: len(pfa)], found.error("pfa")[: len(pfa)]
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
        found.at(slice(len(pfa))),
        proposal,
        np.asarray(simulation.thresholds)[: len(pfa)],
        # A detector that adds up energies alarms no more often than levelled weights say. Another,
        # such as one that looks for a tone, may do so in ways that no proposal resembles.
        least_trusted=_SATURATED if simulation.detector.chain() is None else 0,
    )
    better = estimate.overwritten(found, is_wanted & (found.error("pfa") < error))
    is_cut_short = run.interrupted or (asked and run.stopped == "realizations")
    stopped = run.stopped if is_cut_short else main_run.stopped
    whole = dataclasses.replace(main_run, stopped=stopped, seconds=main_run.seconds + run.seconds)
    return better, whole


def _bounded(
    found: Estimate, proposal: Proposal, thresholds: np.ndarray, least_trusted: float
) -> Estimate:
    """A rate that even this run cannot resolve is still under that of any lower threshold."""
    rates, errors = found["pfa"], found.error("pfa")
    is_trusted = (errors < _LARGEST_TRUSTED_ERROR * rates) & (rates > least_trusted)
    is_bound = is_trusted[None] & (thresholds[None] <= thresholds[:, None])
    ceiling = np.where(is_bound, (rates + 2 * errors)[None], np.inf).min(1)
    beyond_walk = (1 - proposal.true_p) ** proposal.horizon * (
        proposal.horizon < proposal.true_horizon
    )
    unseen = np.minimum(np.where(is_trusted, beyond_walk, ceiling) / 2, 1)
    wait = min(1 / proposal.true_p, proposal.true_horizon)
    return found.widened({"dfa": wait * unseen, "pfa": unseen})
