"""Block detectors whose parameters follow from a scenario."""

from typing import Any

import numpy as np

from ...detectors.block.contract import BlockDetector
from ...detectors.block.cyclostationary import Cyclostationary
from ...detectors.block.geolocation import Geolocation, TaylorGeolocation
from ...detectors.compressive.basis_pursuit import BasisPursuit
from ...detectors.compressive.detection import Compressed
from ...detectors.compressive.fast_laplace import FastLaplace
from ...detectors.compressive.omp import Omp
from ...detectors.compressive.solver import Solver
from ...detectors.cooperative.fusion import KOutOfN, LikelihoodFusion
from ...detectors.cooperative.votes import ChairVarshney, Hopfield
from ...detectors.support import checks
from ...engine.blocks.roc import Roc, roc
from ...engine.blocks.scenario import Band, BlockScenario, SensorBlocks
from ...engine.blocks.trials import check_pair
from ...engine.compressive.chaos import Chebyshev, Logistic, Quadratic
from ...engine.compressive.matrices import Gaussian, Matrix, Toeplitz, sensing_matrix
from ...engine.compressive.scenarios import SparseBand
from ...engine.models.source import source_of

_MATRICES = {
    kind.__name__.lower(): kind for kind in (Gaussian, Toeplitz, Chebyshev, Logistic, Quadratic)
}


def cyclostationary_for(
    scenario: BlockScenario, lag: int | None = None, period: int | None = None, harmonics: int = 1
) -> Cyclostationary:
    """The detector whose `lag` and `period`, unless given, are those of the scenario's signal.

    A white signal has neither, and gets those of OFDM.
    """
    link = source_of(scenario)
    if link.signal in ("bpsk", "qpsk"):
        symbol = link.samples_per_symbol if period is None else period
        symbol = checks.whole_number("period", symbol, 1, 2**20)
        suited = max(symbol // 2, 1), symbol
    else:
        suited = link.subcarriers, link.subcarriers + link.prefix
    return Cyclostationary(
        suited[0] if lag is None else lag, suited[1] if period is None else period, harmonics
    )


def geolocation_for(scenario: Band, rule: str = "chapter", terms: int | None = None) -> Geolocation:
    """The detector that knows the scenario's mean SNR and prior; with `terms`, its Taylor form."""
    checks.instance("The scenario", scenario, Band, "engine.Band(fading='rayleigh')")
    if rule == "minimum_error" and not scenario.weak_signal:
        rule = "minimum_error_on_noise"
    known: dict[str, Any] = {"admissible_db": scenario.admissible_db, "rule": rule}
    if terms is None:
        return Geolocation(scenario.snr_db, **known)
    return TaylorGeolocation(scenario.snr_db, **known, terms=terms)


def likelihood_fusion_for(scenario: Band) -> LikelihoodFusion:
    """The best soft rule for the scenario's receivers and fading."""
    checks.instance("The scenario", scenario, Band, "engine.Band(gains_db=[0, 3])")
    check_pair(LikelihoodFusion([0]), scenario)
    if not (scenario.has_steady_noise and scenario.has_steady_gain) or scenario.shadowing_db:
        raise checks.InputError(
            "likelihood_fusion knows the likelihoods in white noise, with no Doppler or shadowing. "
            "Use fusion=soft or fusion=neural."
        )
    return LikelihoodFusion(scenario.snr_db + scenario.gains, scenario.fading)


def local_roc(
    local: BlockDetector, scenario: SensorBlocks, local_pfa: float, **options: Any
) -> Roc:
    """Each receiver's own threshold and Pd at `local_pfa`. Keywords go to `engine.roc`."""
    check_pair(KOutOfN(local), scenario)
    snrs = np.clip(scenario.snr_db + scenario.gains, *checks.SNR_LIMITS_DB)
    rate = checks.probability("local_pfa", local_pfa)
    return roc(local, scenario.replace(gains_db=None), rate, snr_db=snrs, **options)


def chair_varshney_for(
    scenario: SensorBlocks,
    local: BlockDetector,
    local_pfa: float = 0.1,
    examples: int | None = None,
    seed: int = 1,
) -> ChairVarshney:
    """The best vote, from each receiver's Pd in theory, or else by simulation.

    With `examples`, Pd is learned from that many by smoothed counts. The result is then also the
    Hopfield network whose reports are clamped and whose one free neuron decides.
    """
    found = local_roc(local, scenario, local_pfa, realizations=examples, seed=seed)
    count, pd = found.realizations, found.pd[:, 0]
    pd = (pd * count + 1) / (count + 2) if count else pd
    return ChairVarshney(local, found.threshold[0, 0], pd, np.full(len(pd), local_pfa))


def hopfield_for(
    scenario: SensorBlocks, local: BlockDetector, local_pfa: float = 0.1, seed: int = 1
) -> Hopfield:
    """The Hopfield vote, with the local threshold that gives each receiver `local_pfa`."""
    return Hopfield(local, local_roc(local, scenario, local_pfa, seed=seed).threshold[0, 0])


def compressed_for(
    scenario: Band | SparseBand,
    then: BlockDetector | None = None,
    ratio: float = 0.5,
    matrix: Matrix | str = "gaussian",
    solver: Solver | str | None = None,
    whiten: bool = True,
) -> Compressed:
    """`Compressed.of` with `ratio` as many measurements as the scenario has samples.

    A matrix or a solver may be named, which takes its defaults.
    """
    checks.instance("The scenario", scenario, SensorBlocks, "engine.SparseBand()")
    length = scenario.size // scenario.receivers
    count = max(round(checks.number("ratio", ratio, 0, 1) * length), 1)
    if isinstance(matrix, str):
        matrix = _MATRICES[checks.choice("matrix", matrix, _MATRICES)]()
    if isinstance(solver, str):
        solvers: dict[str, Solver] = {
            "fast_laplace": FastLaplace(),
            "fast_laplace_estimated": FastLaplace(noise="estimated"),
            "omp": Omp(getattr(scenario, "spikes", 0)),
            "basis_pursuit": BasisPursuit(),
        }
        solver = solvers[checks.choice("solver", solver, solvers)]
    return Compressed.of(sensing_matrix(matrix, count, length), solver, then, whiten)
