"""Delay curves without Monte Carlo, for detectors that are Markov in one number."""

import functools
import math
import time
from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.custom_derivatives import SymbolicZero
from jax.typing import ArrayLike

from ...detectors.change.shiryaev import Shiryaev
from ...detectors.contract import Detector, check_detector
from ...detectors.support import checks
from ...detectors.support.pytree import is_traced
from ..measures import weights_only
from ..models.scenarios import Appearance, Scenario
from ..models.source import source_of
from ..montecarlo.moments import Estimate
from ..montecarlo.progress import parts
from ..montecarlo.runs import Run
from ..montecarlo.simulation import as_float32
from ..penalties import DEFAULT_PENALTIES, Penalties
from ..theory import markov
from .curve import DelayCurve, check_thresholds, curve_columns
from .estimators import FIELDS

EXACT_PRECISION = 2e-4
_MOST_INDUCTION_STEPS = 20_000
_DIFFERENCE = 1e-3


def exact_curve(
    detector: Detector,
    scenario: Scenario,
    thresholds: Any,
    *,
    precision: float | None = None,
    precision_of: str | None = None,
    penalties: Penalties = DEFAULT_PENALTIES,
    progress: bool = True,
) -> DelayCurve:
    """The curve of `delay_curve` from the detector's Markov chain, at a fixed SNR.

    Each `_se` is an estimate of the discretisation error. The chain is refined until it has 1024
    cells or the relative error is under `precision`, by default 0.0002. That applies to the column
    `precision_of` ("dd", "dfa" or "pfa"), and by default to both DD and DFA, counting the smaller
    as at least a tenth of the larger. `stopped` is "cells" if some threshold missed it, and an
    error over 10% is refused.
    """
    started = time.perf_counter()
    weights_only(penalties, "An exact curve")
    if precision_of is not None:
        checks.choice("precision_of", precision_of, ("dd", "dfa", "pfa"))
    check_detector(detector)
    levels = check_thresholds(thresholds, detector.scale)
    solutions = [
        _solve(detector, scenario, level, precision, precision_of)
        for level in parts(levels, progress)
    ]
    mean, errors = (np.array([solution[part] for solution in solutions]) for part in (0, 1))
    mean[:, 2:] = np.minimum(mean[:, 2:], 1)
    estimate = Estimate.exact(FIELDS, mean, errors)
    return DelayCurve(
        detector=detector.name,
        estimator="exact",
        thresholds=levels,
        rate=source_of(scenario).rate,
        **vars(exact_run(started, solutions)) | curve_columns(estimate, penalties),
    )


def exact_run(started: float, solutions: Sequence[markov.Solution] = ()) -> Run:
    stopped = "precision" if all(each.is_precise for each in solutions) else "cells"
    return Run(0, stopped, 0, "CPU, exact", time.perf_counter() - started)


def _solve(
    detector: Detector,
    scenario: Scenario,
    threshold: float,
    precision: float | None = None,
    precision_of: str | None = None,
) -> markov.Solution:
    tolerance = exact_precision(precision)

    def relative_error(values: np.ndarray, errors: np.ndarray) -> float:
        if precision_of is not None:
            field = [FIELDS.index(precision_of)]
            return markov.largest_error(values[field], errors[field])
        # A duration that is dwarfed by the other is not worth a much larger chain.
        sizes = np.maximum(values[:2], max(values[:2].max() / 10, 1e-300))
        return (errors[:2] / sizes).max()

    outcomes = functools.partial(_outcomes, _fixed_snr(scenario))
    top = markov.log_threshold(detector, threshold)
    return markov.extrapolate(outcomes, markov.chain_of(detector), top, tolerance, relative_error)


def exact_precision(precision: float | None) -> float:
    return (
        EXACT_PRECISION if precision is None else checks.number("precision", precision, 1e-9, 0.5)
    )


def has_fixed_snr(scenario: Scenario) -> bool:
    return isinstance(scenario, Appearance) and scenario.has_fixed_snr


def _fixed_snr(scenario: Any) -> Appearance:
    if not has_fixed_snr(scenario):
        raise checks.InputError(
            "Exact solutions need one receiver, a Gaussian signal that stays and does not fade, "
            f"and white noise of known power, which this {type(scenario).__name__} does not have. "
            "A subclass that changes behaviour has none unless it "
            "restates has_fixed_snr. Use simulation, such as method=grid."
        )
    return scenario


def _outcomes(scenario: Appearance, grid: markov.Grid) -> np.ndarray:
    """FIELDS, from a linear system of the mass before the change, the mass after, and totals."""
    p, noise, signal = scenario.p, grid.step(1), grid.step(1 + 10 ** (scenario.snr_db / 10))
    size = len(noise.alarms)
    before, after = slice(size), slice(size, 2 * size)
    dd, dfa, pfa, reached, waiting = range(2 * size, 2 * size + len(FIELDS))
    system = np.zeros((waiting + 1, waiting + 1))
    system[before, before] = (1 - p) * noise.moves
    system[before, after], system[after, after] = p * signal.moves, signal.moves
    system[before, dd], system[after, dd], system[before, reached] = p, 1, p
    # `waiting` is the probability that a false alarm has come and the change has not.
    system[before, waiting] = system[before, pfa] = (1 - p) * noise.alarms
    system[waiting, waiting] = system[waiting, dfa] = 1 - p
    system[[dd, dfa, pfa, reached], [dd, dfa, pfa, reached]] = 1
    last = markov.propagate(np.eye(1, len(system))[0], system, round(scenario.horizon))
    return np.append(last[dd:waiting], last[:dd].sum())


def least_penalty(
    scenario: Scenario, penalties: Penalties = DEFAULT_PENALTIES
) -> tuple[float, float]:
    """The least global penalty of any rule that knows the SNR and p, and its estimated error.

    It comes from backward induction on the posterior, which Shiryaev's statistic determines.
    """
    scenario, penalties = _fixed_snr(scenario), weights_only(penalties, "The least penalty")
    p, horizon = scenario.p, scenario.horizon
    # This long before the horizon, the change has almost surely come and the horizon is moot.
    steps = min(horizon, math.ceil(30 / p))
    if steps > _MOST_INDUCTION_STEPS or not (penalties.interference and penalties.waste):
        raise checks.InputError(
            f"The least penalty needs both penalties above 0, and a horizon of at most "
            f"{_MOST_INDUCTION_STEPS:,} or p of at least {30 / _MOST_INDUCTION_STEPS:g}."
        )

    def induct(grid: markov.Grid) -> np.ndarray:
        noise, signal = grid.step(1), grid.step(1 + 10 ** (scenario.snr_db / 10))
        unchanged = 1 / (1 + np.exp(grid.carried) * p / (1 - p))
        moves = unchanged[:, None] * noise.moves + (1 - unchanged)[:, None] * signal.moves
        cost, wait = np.zeros(len(unchanged)), 0.0
        for _ in range(steps):
            alarm_next = unchanged * (1 - p) * noise.alarms * penalties.waste * wait
            going_on = penalties.interference * (1 - unchanged) + moves @ cost + alarm_next
            wait = 1 + (1 - p) * wait
            cost = np.minimum(going_on, penalties.waste * unchanged * wait)
        return going_on[:1]  # pyright: ignore[reportPossiblyUnboundVariable]

    # From here up, one more sample costs more in interference than stopping can ever waste.
    top = math.log(penalties.waste / penalties.interference * min(1 / p, horizon) / p + 1)
    chain = markov.chain_of(Shiryaev(scenario.snr_db, p))
    solution = markov.extrapolate(induct, chain, top, EXACT_PRECISION / 2)
    return float(solution.values[0]), float(solution.errors[0])


def exact_penalty(
    detector: Detector,
    scenario: Scenario,
    threshold: ArrayLike,
    *,
    penalties: Penalties = DEFAULT_PENALTIES,
) -> jax.Array:
    """The exact global penalty as a JAX scalar that `jax.grad`, `jax.jit` and `jax.vmap` accept.

    It is differentiable in the threshold, in the detector's parameters and in the scenario's SNR
    and p. Derivatives are central differences in float64 on one grid.
    """
    weights_only(penalties, "An exact penalty")
    if not is_traced((detector, scenario, threshold)):
        exact_curve(detector, scenario, threshold, precision=0.5)
    return penalties.total(*_durations(as_float32((detector, _fixed_snr(scenario), threshold))))


@jax.custom_jvp
def _durations(problem: Any) -> jax.Array:
    return _with_slopes(problem, ())[0]


@functools.partial(_durations.defjvp, symbolic_zeros=True)
def _durations_jvp(primals: Any, tangents: Any) -> tuple[jax.Array, jax.Array]:
    leaves = enumerate(jax.tree.leaves(tangents))
    moving = {position: leaf for position, leaf in leaves if not isinstance(leaf, SymbolicZero)}
    rows = _with_slopes(primals[0], tuple(moving))
    return rows[0], jnp.stack(list(moving.values())) @ rows[1:]


def _with_slopes(problem: Any, varied: tuple[int, ...]) -> jax.Array:
    """(DD, DFA), then their derivatives in each varied leaf."""
    leaves, structure = jax.tree.flatten(problem)

    def on_host(values: np.ndarray) -> np.ndarray:
        values = np.asarray(values, float)
        solution = _solve(*structure.unflatten(values))

        def durations(values: np.ndarray) -> np.ndarray:
            detector, scenario, threshold = structure.unflatten(values)
            outcomes, top = (
                functools.partial(_outcomes, scenario),
                markov.log_threshold(detector, threshold),
            )
            return markov.on_cells(outcomes, markov.chain_of(detector), top, solution.cells)[:2]

        nudges = np.diag(_DIFFERENCE * np.where(values == 0, 1e-3, np.abs(values)))[list(varied)]
        slopes = [
            (durations(values + nudge) - durations(values - nudge)) / (2 * nudge.sum())
            for nudge in nudges
        ]
        return np.array([solution.values[:2], *slopes], np.float32)

    shape = jax.ShapeDtypeStruct((1 + len(varied), 2), jnp.float32)
    return jax.pure_callback(on_host, shape, jnp.stack(leaves), vmap_method="sequential")
