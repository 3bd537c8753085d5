"""The one Monte Carlo driver: it hands out batches, pools their totals and decides when to stop."""

import collections
import dataclasses
import itertools
import math
import time
import warnings
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, Literal

import jax
import numpy as np

from ..detectors import checks
from . import checkpoints
from .batch import Layout, batch_totals
from .checkpoints import Position
from .compiler import compiled
from .moments import Estimate, Moments
from .progress import Progress, Report, reporting
from .simulation import REPLICATE, Simulation, as_float32
from .streams import Stream, seed_stream
from .workers import available_workers, choose_layout, largest_batch, split

DEFAULT_PRECISION = 0.003
MOST_REALIZATIONS = 10**11
_DEFAULT_MOST_REALIZATIONS = 10**7
_FEWEST_REPLICATES = 10
_FIRST_ROUND = 32
_MOST_GROWTH = 32
_MARGIN = 1.15

Stopped = Literal["realizations", "precision", "cells", "interrupted"]


class Interrupted(UserWarning):
    """A run was stopped by Ctrl-C, and its result rests on fewer realizations than were asked."""


@dataclasses.dataclass(frozen=True)
class Run:
    """How a result came about."""

    realizations: int
    stopped: Stopped
    seed: int
    device: str
    seconds: float


def replicates_for(realizations: Any) -> int:
    """Round a count of realizations up to whole replicates, and to enough for a standard error."""
    count = checks.whole_number("realizations", realizations, 1, MOST_REALIZATIONS)
    return max(-(-count // REPLICATE), _FEWEST_REPLICATES)


def stopping_rule(realizations: Any, precision: Any) -> tuple[int, float | None]:
    """Check both limits, and return the most replicates and the precision to stop at."""
    if realizations is None and precision is None:
        realizations, precision = _DEFAULT_MOST_REALIZATIONS, DEFAULT_PRECISION
    limit = replicates_for(MOST_REALIZATIONS if realizations is None else realizations)
    if precision is not None:
        precision = checks.number("precision", precision, 1e-6, 0.5, " (a relative error)")
    return limit, precision


def run(
    simulation: Simulation,
    relative_error: Callable[[Estimate, int], float] = lambda *_: math.inf,
    *,
    realizations: int | float | None,
    precision: float | None = None,
    seed: int,
    progress: bool | Report,
    batch_size: int | None = None,
    label: str = "",
) -> tuple[Estimate, Run]:
    """Estimate the simulation's means, until `realizations` or `precision`, whichever is first.

    `relative_error(estimate, realizations)` is what `precision` bounds. It is checked at counts
    that depend on the samples alone, so a run stops at the same count on any machine.
    """
    limit, precision = stopping_rule(realizations, precision)
    first = Position(range(limit if precision is None else min(limit, _FIRST_ROUND)))
    stopped: Stopped | None = None

    with reporting(progress, label) as report:
        pool = _Pool(simulation, seed, batch_size, report, first, (limit, precision))
        try:
            while stopped is None:
                pool.finish_round()
                done, excess = pool.position.replicates, math.inf
                if precision is not None:
                    excess = relative_error(pool.estimate(), done * REPLICATE) / precision
                if excess <= 1 or done == limit:
                    stopped = "precision" if excess <= 1 else "realizations"
                else:
                    goal = math.ceil(done * min(_MOST_GROWTH, _MARGIN * excess**2))
                    pool.position = pool.position._replace(round=range(done, min(goal, limit)))
        except KeyboardInterrupt:
            stopped = "interrupted"
            pool.finish_started()
        finally:
            pool.close()

    count = pool.position.replicates * REPLICATE
    if stopped == "interrupted":
        if pool.position.replicates < 2:
            raise KeyboardInterrupt
        warnings.warn(f"Interrupted: keeping {count:,} realizations.", Interrupted, stacklevel=3)
    return pool.estimate(), Run(count, stopped, int(seed), pool.workers.description, pool.seconds())


def warm_up(simulation: Simulation) -> None:
    """Compile the kernel by running no replicates, so that a later run can be timed."""
    device = available_workers().devices[0]
    _totals(simulation, seed_stream(0), [], choose_layout(simulation.workload(), device), device)


def _totals(
    simulation: Simulation, root: Stream, replicates: Sequence[int], layout: Layout, device: Any
) -> Any:
    """The kernel's `BatchTotals`, as NumPy arrays."""
    numbers = np.zeros(layout.lanes, np.uint32)
    numbers[: len(replicates)] = replicates
    inputs = as_float32(simulation), root, numbers, np.int32(len(replicates))
    kernel = compiled(batch_totals, layout.platform, "layout")
    return jax.device_get(kernel(*jax.device_put(inputs, device), layout=layout))


class _Pool:
    """Runs batches on threads, and pools them in their numbered order.

    Batches that end early hold shorter paths, so pooling in order of arrival, or dropping those
    still running at Ctrl-C, would favour short delays.
    """

    def __init__(
        self,
        simulation: Simulation,
        seed: int,
        batch_size: int | None,
        report: Report,
        position: Position,
        limits: object,
    ) -> None:
        self.started = time.perf_counter()
        self.simulation, self.report, self.root = simulation, report, seed_stream(seed)
        self.workers = available_workers()
        workload = simulation.workload()
        self.layout = choose_layout(workload, self.workers.devices[0])
        self.largest = largest_batch(workload, self.layout)
        if batch_size is not None:
            asked = checks.whole_number("batch_size", batch_size, 1, MOST_REALIZATIONS)
            self.largest = min(-(-asked // REPLICATE), self.layout.lanes)
        self.executor = ThreadPoolExecutor(len(self.workers.devices), "quicksense")
        self.devices = itertools.cycle(self.workers.devices)
        self.pending: collections.deque[tuple[range, Future[Moments]]] = collections.deque()
        self.position, self.checkpoint = position, checkpoints.active.get()
        if self.checkpoint is not None:
            self.key = checkpoints.run_key(as_float32(simulation), int(seed), limits)
            self.position = self.checkpoint.positions.get(self.key, position)

    def seconds(self) -> float:
        return time.perf_counter() - self.started

    def estimate(self) -> Estimate:
        assert self.position.moments is not None
        return self.position.moments.estimate(self.simulation.controls)

    def finish_round(self) -> None:
        """Run and pool what is left of the round."""
        threads, planned, done = (
            len(self.workers.devices),
            self.position.round,
            self.position.replicates,
        )
        # Cutting the whole round gives a resumed run the same batches, and so the same rounding.
        whole = split(planned, self.layout.lanes, self.largest, threads)
        batches = (
            range(max(batch.start, done), batch.stop) for batch in whole if batch.stop > done
        )
        self._submit(itertools.islice(batches, 2 * threads))
        while self.pending:
            self._pool_next()
            self.report(
                Progress(
                    self.position.replicates * REPLICATE, planned.stop * REPLICATE, self.seconds()
                )
            )
            self._submit(itertools.islice(batches, 1))

    def finish_started(self) -> None:
        """Drop the batches that wait, and pool those that run."""
        while self.pending and self.pending[-1][1].cancel():
            self.pending.pop()
        while self.pending:
            self._pool_next()

    def close(self) -> None:
        self.executor.shutdown(wait=False, cancel_futures=True)

    def _submit(self, batches: Iterable[range]) -> None:
        for batch in batches:
            arguments = self.simulation, batch, self.layout, next(self.devices)
            self.pending.append((batch, self.executor.submit(self._run_batch, *arguments)))

    def _pool_next(self) -> None:
        batch, future = self.pending[0]
        if batch.start == self.position.replicates:
            self.position = Position(
                self.position.round, future.result().merge(self.position.moments)
            )
            if self.checkpoint is not None:
                self.checkpoint.record(self.key, self.position)
        self.pending.popleft()

    def _run_batch(
        self, simulation: Simulation, replicates: Sequence[int], layout: Layout, device: Any
    ) -> Moments:
        """Run on a worker thread. Failed replicates are redone on the same samples."""
        totals = _totals(simulation, self.root, replicates, layout, device)
        failed = list(itertools.compress(replicates, totals.failed))
        scale = totals.scale.astype(np.float64) / REPLICATE
        scatter = totals.scatter * scale[:, :, None] * scale[:, None, :]
        moments = Moments(
            len(replicates) - len(failed), totals.mean.astype(np.float64) / REPLICATE, scatter
        )
        if failed:
            larger = simulation.retry()
            layout = choose_layout(larger.workload(), device)
            for first in range(0, len(failed), layout.lanes):
                some = failed[first : first + layout.lanes]
                moments = moments.merge(self._run_batch(larger, some, layout, device))
        return moments
