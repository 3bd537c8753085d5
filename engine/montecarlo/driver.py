"""The one Monte Carlo driver: it hands out batches, pools their totals and decides when to stop."""

import collections
import contextlib
import contextvars
import itertools
import math
import time
import warnings
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future
from typing import Any

from ...detectors.support import checks
from . import checkpoints
from .batches import Batches, batches_of
from .checkpoints import Position
from .layout import Layout, choose_layout, is_slow, largest_batch, split, with_short_start
from .moments import Estimate, Moments
from .progress import Progress, Report, reporting
from .runs import Run, Stopped
from .simulation import REPLICATE, Simulation
from .streams import seed_stream
from .workers import Threads, available_workers

DEFAULT_PRECISION = 0.003
MOST_REALIZATIONS = 10**11
DEFAULT_MOST_REALIZATIONS = 10**7
_FEWEST_REPLICATES = 10
_FIRST_ROUND = 32
_MOST_GROWTH = 32
_MARGIN = 1.15


class Interrupted(UserWarning):
    """A run was stopped by Ctrl-C, and its result rests on fewer realizations than were asked."""


def replicates_for(realizations: Any) -> int:
    """Round a count of realizations up to whole replicates, and to enough for a standard error."""
    count = checks.whole_number("realizations", realizations, 1, MOST_REALIZATIONS)
    return max(-(-count // REPLICATE), _FEWEST_REPLICATES)


def stopping_rule(realizations: Any, precision: Any) -> tuple[int, float | None]:
    """Check both limits, and return the most replicates and the precision to stop at."""
    if realizations is None and precision is None:
        realizations, precision = DEFAULT_MOST_REALIZATIONS, DEFAULT_PRECISION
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
    first_round: int = _FIRST_ROUND,
) -> tuple[Estimate, Run]:
    """Estimate the simulation's means, until `realizations` or `precision`, whichever is first.

    `relative_error(estimate, realizations)` is what `precision` bounds. It is checked at counts
    that depend on the samples alone, from `first_round` replicates on, so a run stops at the same
    count on any machine.
    """
    limit, precision = stopping_rule(realizations, precision)
    if _is_rehearsal.get():
        warm_up(simulation, limit * REPLICATE, precision)
        raise _Rehearsed
    first = Position(_first_round(limit * REPLICATE, precision, first_round))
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
                    pool.expected = math.ceil(min(done * _MARGIN * excess**2, limit))
                    goal = min(done * _MOST_GROWTH, pool.expected)
                    pool.position = pool.position._replace(round=range(done, goal))
        except KeyboardInterrupt:
            stopped = "interrupted"
            pool.finish_started()
        finally:
            pool.threads.close()

    count = pool.position.replicates * REPLICATE
    if stopped == "interrupted":
        if pool.position.replicates < 2:
            raise KeyboardInterrupt
        warnings.warn(f"Interrupted: keeping {count:,} realizations.", Interrupted, stacklevel=3)
    return pool.estimate(), Run(count, stopped, int(seed), pool.workers.description, pool.seconds())


class _Rehearsed(Exception):
    """Ends a call that was made only to compile its first kernel."""


_is_rehearsal = contextvars.ContextVar("is_rehearsal", default=False)


@contextlib.contextmanager
def compiling_ahead(calls: Iterable[Callable[[], object]]) -> Iterator[None]:
    """Compile the first kernel of each call on other threads, while the block goes on."""

    def rehearse(call: Callable[[], object]) -> None:
        _is_rehearsal.set(True)
        call()

    # Whatever a rehearsal raises stays in its future. The real call will raise it again.
    with Threads(available_workers()) as threads:
        for call in calls:
            threads.submit(rehearse, call)
        yield


def warm_up(simulation: Simulation, realizations: Any, precision: Any) -> None:
    """Compile the kernel by running no replicates, so that a later run can be timed."""
    workers = available_workers()
    share = -(-len(_first_round(realizations, precision)) // workers.processors)
    batches = Batches(simulation, seed_stream(0), workers)
    layout = choose_layout(batches.workload, workers, share)
    with Threads(workers) as threads:
        threads.submit(batches.totals, [], layout).result()


def _first_round(realizations: Any, precision: Any, most: int = _FIRST_ROUND) -> range:
    limit, precision = stopping_rule(realizations, precision)
    return range(limit if precision is None else min(limit, most))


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
        self.simulation, self.report = simulation, report
        self.workers = available_workers()
        self.batches = batches_of(simulation, seed_stream(seed), self.workers)
        self.batch_replicates = None
        if batch_size is not None:
            asked = checks.whole_number("batch_size", batch_size, 1, MOST_REALIZATIONS)
            self.batch_replicates = -(-asked // REPLICATE)
        self.threads = Threads(self.workers)
        self.expected = 0
        """The replicates that the precision is expected to take, if more than this round's."""
        self.pending: collections.deque[tuple[range, Future[Moments]]] = collections.deque()
        self.position, self.checkpoint = position, checkpoints.active.get()
        if self.checkpoint is not None:
            self.key = checkpoints.run_key(self.batches.inputs, int(seed), limits)
            self.position = self.checkpoint.positions.get(self.key, position)

    def seconds(self) -> float:
        return time.perf_counter() - self.started

    def estimate(self) -> Estimate:
        assert self.position.moments is not None
        return self.position.moments.estimate(self.simulation.fields)

    def finish_round(self) -> None:
        """Run and pool what is left of the round."""
        planned, resumed, workers = self.position.round, self.position.replicates, self.workers
        share = min(-(-len(planned) // workers.processors), self.batch_replicates or len(planned))
        workload = self.batches.workload
        layout = choose_layout(workload, workers, share)
        largest = self.batch_replicates or largest_batch(workload, workers, layout)
        # Cutting the whole round gives a resumed run the same batches, and so the same rounding.
        whole = split(planned, layout, largest, workers.processors)
        if planned.start == 0 and is_slow(workload, workers, layout):
            whole = with_short_start(planned, layout, largest, workers.processors)
        batches = (
            range(max(batch.start, resumed), batch.stop) for batch in whole if batch.stop > resumed
        )
        self._submit(itertools.islice(batches, 2 * self.threads.count), layout)
        while self.pending:
            self._pool_next()
            done, goal = self.position.replicates, max(planned.stop, self.expected)
            self.report(Progress(done * REPLICATE, goal * REPLICATE, self.seconds()))
            self._submit(itertools.islice(batches, 1), layout)

    def finish_started(self) -> None:
        """Drop the batches that wait, and pool those that run."""
        while self.pending and self.pending[-1][1].cancel():
            self.pending.pop()
        while self.pending:
            self._pool_next()

    def _submit(self, batches: Iterable[range], layout: Layout) -> None:
        for batch in batches:
            self.pending.append((batch, self.threads.submit(self.batches.moments, batch, layout)))

    def _pool_next(self) -> None:
        batch, future = self.pending[0]
        if batch.start == self.position.replicates:
            self.position = Position(
                self.position.round, future.result().merge(self.position.moments)
            )
            if self.checkpoint is not None:
                self.checkpoint.record(self.key, self.position)
        self.pending.popleft()
