"""Recovery errors against the number of measurements."""

import copy
import dataclasses
import math
import time
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple, Self

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from ...detectors.compressive.solver import Measured, Solver, product
from ...detectors.contract import report_user_error
from ...detectors.support import checks
from ...detectors.support.processor import map_trials
from ...detectors.support.small_matrices import power
from ..display.listing import Layout
from ..display.tabular import Tabular
from ..montecarlo import driver
from ..montecarlo.moments import Estimate
from ..montecarlo.progress import Report
from ..montecarlo.runs import Run, joined, until_interrupted
from ..montecarlo.simulation import REPLICATE, Lanes, Simulation, Tally, Workload, as_float32
from ..montecarlo.streams import Stream, seed_stream
from ..montecarlo.workers import available_workers
from ..result import Result
from . import figures
from .matrices import Matrix, check_size, coherence
from .scenarios import Spikes

if TYPE_CHECKING:
    from matplotlib.axes import Axes


FIELDS = ("error", "mse", "coherence", "spike_errors", "success", "capped")
DEFAULT_REALIZATIONS = 1000
_SUCCESS = 0.1
_FAILED_ERROR = 0.5
_MOST_SIZES = 256


@dataclasses.dataclass(frozen=True)
class RecoveryErrors(Result):
    """Means over signals, one for each number of measurements."""

    axes: ClassVar = {"measurements": "measurements"}

    solver: str
    matrix: str
    measurements: np.ndarray
    error: np.ndarray
    """The length of the recovered vector's error, over the true vector's."""
    error_se: np.ndarray
    mse: np.ndarray
    mse_se: np.ndarray
    coherence: np.ndarray
    coherence_se: np.ndarray
    spike_errors: np.ndarray
    """The share of the K true spikes that are not among the K largest recovered values."""
    spike_errors_se: np.ndarray
    success: np.ndarray
    """The share of signals whose error is under 0.1."""
    success_se: np.ndarray
    capped: np.ndarray
    """The share on which the solver hit its limit of steps or room."""
    capped_se: np.ndarray
    seconds_each: tuple[float, ...]
    """Wall time per recovery on all workers, without compiling."""

    def plot(
        self,
        ax: "Axes | None" = None,
        *,
        kind: str = "error",
        label: str | None = None,
        **line: Any,
    ) -> "Axes":
        """Draw the recovery error against the number of measurements.

        `kind` is another estimate, such as "mse" or "success", or else "time".
        """
        table = self.to_table() | {"seconds": np.array(self.seconds_each)}
        return figures.recovery(table, kind, f"{self.solver}, {self.matrix}").plot(ax, label, line)

    def _layout(self) -> Layout:
        columns = ("measurements", "error", "mse", "success", "spike_errors")
        return Layout(columns, f"{self.solver} with {self.matrix}", self)


class Recovery(Simulation):
    """A replicate's signals share one matrix, so the standard errors cover its draw too."""

    solver: Solver
    scenario: Spikes
    rows: int
    count: float
    """The measurements, which may be fewer than the matrix's `rows`, to share compiled code."""
    kind: Matrix | None
    fixed: tuple[np.ndarray, np.ndarray | None] | None
    """In place of a random `kind`: the matrix, and any other that the solver assumes."""

    @property
    def fields(self) -> tuple[str, ...]:
        return FIELDS

    def workload(self) -> Workload:
        length = self.scenario.length
        stored = self.solver.scratch(self.rows, length) + 4 * length**2 // REPLICATE
        return Workload(length, self.rows, stored, whole_replicate=True)

    def recover(self, shared: Stream, streams: Stream) -> tuple[jax.Array, ...]:
        """The matrix, then the true vectors, the recovered ones and whether each was capped."""
        scenario, is_measured = self.scenario, jnp.arange(self.rows) < self.count
        if self.kind is not None:
            entries = self.kind.entries(shared, self.rows, scenario.length) * is_measured[:, None]
            matrix, assumed = entries / jnp.linalg.norm(entries, axis=0, keepdims=True), None
        else:
            assert self.fixed is not None
            matrix, assumed = jax.tree.map(jnp.asarray, self.fixed)
        sensing = self.solver.prepare(matrix if assumed is None else assumed)
        truths = jax.vmap(scenario.spectrum)(streams)
        noise = jax.vmap(lambda stream: scenario.noise(stream, self.rows) * is_measured)(streams)

        def recover(y: jax.Array) -> tuple[jax.Array, jax.Array]:
            with report_user_error(f"{type(self.solver).__name__}.recover"):
                return self.solver.recover(
                    sensing, Measured(y, scenario.noise_std**2, jnp.asarray(self.count))
                )

        measured = product(truths, matrix.T) + scenario.noise_std * noise
        return matrix, truths, *map_trials(recover, measured, 1, self.solver.in_lockstep)

    def add_tile(self, tally: Tally, lanes: Lanes) -> Tally:
        shared, streams = jax.tree.map(
            lambda keys: keys.reshape(REPLICATE, -1).T, (lanes.shared, lanes.stream)
        )
        values = map_trials(lambda keys: self._scores(*keys), (shared, streams), 1, False)
        rows = {name: field.T.reshape(1, -1) for name, field in values.items()}
        return tally.plus(rows).failing(~jnp.isfinite(rows["error"][0]))

    def _scores(self, shared: Stream, streams: Stream) -> dict[str, jax.Array]:
        """FIELDS for each signal of one replicate."""
        matrix, truths, found, capped = self.recover(jax.tree.map(lambda x: x[0], shared), streams)
        squared, strength = power(found - truths).sum(1), power(found)
        error = jnp.sqrt(squared / power(truths).sum(1))
        least = jnp.maximum(lax.top_k(strength, self.scenario.spikes)[0][:, -1:], 1e-30)
        missed = ((truths != 0) & (strength < least)).sum(1) / self.scenario.spikes
        return {
            "error": error,
            "mse": squared / self.scenario.length,
            "coherence": jnp.broadcast_to(coherence(matrix), error.shape),
            "spike_errors": missed,
            "success": error < _SUCCESS,
            "capped": capped,
        }

    def retry(self) -> Self:
        raise checks.InputError(
            f"The solver {self.solver.name} returned NaN or infinity. Check its parameters."
        )


def recovery_errors(
    solver: Solver,
    matrix: Matrix,
    scenario: Spikes,
    measurements: Any,
    *,
    assumed: Matrix | None = None,
    realizations: int | float | None = None,
    precision: float | None = None,
    seed: int = 0,
    progress: bool | Report = True,
) -> RecoveryErrors:
    """Recover random sparse vectors at each number of measurements.

    A random matrix is drawn anew for every 100 signals. `assumed` gives the solver another chaotic
    matrix than the one that measured. `precision` bounds the relative error of `error`; with no
    limit given there are 1000 signals.
    """
    started, simulations = (
        time.perf_counter(),
        _simulations(solver, matrix, scenario, measurements, assumed),
    )
    if realizations is None and precision is None:
        realizations = DEFAULT_REALIZATIONS
    limits = {"realizations": realizations, "precision": precision, "seed": seed}
    found, interrupted = until_interrupted(
        simulations, lambda each: _run(each, progress, limits), lambda pair: pair[1], progress
    )
    estimates, runs = zip(*found, strict=True)
    return RecoveryErrors(
        **vars(joined(runs, interrupted, started)),
        **Estimate.concatenated(estimates).columns(*FIELDS),
        measurements=np.array([round(each.count) for each in simulations[: len(runs)]]),
        solver=solver.name,
        matrix=matrix.name,
        seconds_each=tuple(run.seconds / run.realizations for run in runs),
    )


def _run(
    simulation: Recovery, progress: bool | Report, limits: dict[str, Any]
) -> tuple[Estimate, Run]:
    # A recovery may fail now and then, by far more than the usual error, and be missed.
    share = simulation.scenario.spikes / simulation.scenario.length
    failure = dict.fromkeys(("error", "spike_errors"), _FAILED_ERROR)
    failure |= {"mse": _FAILED_ERROR**2 * share, "success": 1, "capped": 1}

    def relative_error(estimate: Estimate, count: int) -> float:
        error = estimate.with_unseen(failure, count).error("error")
        return error[0] / max(estimate["error"][0], 1e-30)

    label = f"{simulation.solver.name}, M = {simulation.count:g}"
    driver.warm_up(simulation, limits["realizations"], limits["precision"])
    estimate, run = driver.run(simulation, relative_error, progress=progress, label=label, **limits)
    return estimate.with_unseen(failure, run.realizations), run


def _simulations(
    solver: Solver, matrix: Matrix, scenario: Spikes, measurements: Any, assumed: Matrix | None
) -> list[Recovery]:
    checks.instance("The solver", solver, Solver, "detectors.omp(spikes=50)")
    checks.instance("The matrix", matrix, Matrix, "engine.Gaussian()")
    checks.instance("The scenario", scenario, Spikes, "engine.Spikes(length=500, spikes=50)")
    listed = checks.number_list("measurements", measurements, -math.inf, math.inf, _MOST_SIZES)
    counts = [check_size(count, scenario.length) for count in listed]

    def simulation(count: int) -> Recovery:
        # A solver that works on the Gram matrix loses no time to rows of zeros.
        rows = count if solver.in_lockstep else max(counts)
        built = [
            None if kind is None else kind.build(count, scenario.length)
            for kind in (matrix, assumed)
        ]
        if assumed is not None and any(each is None for each in built):
            raise checks.InputError("assumed needs both matrices to be chaotic, such as chebyshev.")
        if built[0] is None:
            return Recovery(solver, scenario, rows, count, matrix, None)
        fixed = jax.tree.map(
            lambda x: np.pad(x.astype(np.float32), ((0, rows - count), (0, 0))), tuple(built)
        )
        return Recovery(solver, scenario, rows, count, None, fixed)

    return [simulation(count) for count in counts]


class _Vectors(NamedTuple):
    truth: np.ndarray
    recovered: np.ndarray


class Recovered(Tabular, _Vectors):
    """A true vector and what is recovered of it, which unpack as a pair."""

    def to_table(self) -> dict[str, np.ndarray]:
        return {"bin": np.arange(len(self.truth))} | copy.deepcopy(self._asdict())

    def _layout(self) -> Layout:
        spikes = {name: column[self.truth != 0] for name, column in self.to_table().items()}
        facts = f"{len(spikes['bin']):,} spikes in {len(self.truth):,} bins"
        return Layout(facts=facts, table=spikes)

    def plot(self, ax: "Axes | None" = None, *, label: str | None = None, **line: Any) -> "Axes":
        """Draw the true spikes as stems, and the recovered ones as points."""
        return figures.spikes(self.truth, self.recovered).plot(ax, label, line)


def recovery_example(
    solver: Solver,
    matrix: Matrix,
    scenario: Spikes,
    measurements: int,
    *,
    assumed: Matrix | None = None,
    seed: int = 0,
) -> Recovered:
    """The first signal that `recovery_errors` draws with this seed, and what is recovered of it."""
    simulation = _simulations(solver, matrix, scenario, measurements, assumed)[0]
    kernel = available_workers().kernel(_first_signal)
    _, truths, found, _ = jax.device_get(kernel(as_float32(simulation), seed_stream(seed)))
    return Recovered(truths[0], found[0])


def _first_signal(simulation: Recovery, root: Stream) -> tuple[jax.Array, ...]:
    return simulation.recover(root.fork(0, REPLICATE), root.fork(jnp.zeros(1, jnp.uint32)))
