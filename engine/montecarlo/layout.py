"""The shape of a tile for each processor, and how a job is cut into batches that fill it."""

from collections.abc import Iterator
from typing import NamedTuple

from ...detectors.support.processor import tracing_for
from .simulation import REPLICATE, Simulation, Workload
from .workers import Workers

STRATA_PER_TILE = tuple(n for n in range(1, REPLICATE + 1) if REPLICATE % n == 0)

_CPU_LANES = (64, 512)
_CPU_STATE_IN_CACHE = 10_000
_CPU_TILE_BYTES = 2**27
# A GPU takes as long over the narrow tile as over a single lane, and the wide one saturates it.
_GPU_NARROW_LANES, _GPU_WIDE_LANES = 5120, 327_680
_GPU_DEPTH = 10
# Two tiles run at once, and JAX takes three quarters of a card. This much suits 8 GB and more.
_GPU_TILE_BYTES = 5 * 2**29
_GPU_MEMORY_SHARE = 0.42
# State updates in the longest batch that a worker should take, which bounds the wait after Ctrl-C.
_CPU_BATCH_WORK, _GPU_BATCH_WORK = 8e9, 1e12
_SLOW = 3
# The share by which each further stratum in a tile keeps the other lanes waiting.
_WAIT_PER_STRATUM = 0.03


class Layout(NamedTuple):
    """The static shape of a tile: `depth` rows of `width` lanes, which run in lockstep.

    The lanes of a column belong to one replicate, and add to one column of the tally.
    """

    width: int
    depth: int = 1

    @property
    def lanes(self) -> int:
        return self.width * self.depth

    @property
    def strata(self) -> list[int]:
        """How many strata of each replicate a tile can hold."""
        return [n for n in STRATA_PER_TILE if n % self.depth == 0 and n <= self.lanes]

    def halved(self) -> "Layout | None":
        """The next smaller tile, if there is one."""
        if self.width > 1:
            return self._replace(width=self.width // 2)
        return Layout(1) if 1 < self.depth < REPLICATE else None


def workload_on(workers: Workers, simulation: Simulation) -> Workload:
    with tracing_for(workers.platform):
        return simulation.workload()


def choose_layout(workload: Workload, workers: Workers, replicates: int) -> Layout:
    """Enough lanes to hide the cost of starting an operation, and few enough to fit and to fill."""
    lane_bytes = 4 * workload.stored
    if workers.platform == "cpu":
        if workload.whole_replicate:
            return Layout(1, REPLICATE)
        fewest, most = _CPU_LANES
        most = min(most, workload.most_lanes or most)
        in_cache = min(max(_CPU_STATE_IN_CACHE // max(workload.state, 1), fewest), most)
        return Layout(_power_of_two(min(in_cache, _CPU_TILE_BYTES // lane_bytes)))

    card = (workers.devices[0].memory_stats() or {}).get("bytes_limit", float("inf"))
    affordable = int(min(_GPU_TILE_BYTES, card * _GPU_MEMORY_SHARE)) // lane_bytes
    lanes = min(affordable, _GPU_WIDE_LANES)
    if 3 * replicates * REPLICATE < lanes:
        lanes = min(lanes, _GPU_NARROW_LANES)
    if workload.whole_replicate:
        return Layout(max(lanes // REPLICATE, 1), REPLICATE)
    if lanes < _GPU_DEPTH:
        return Layout(max(lanes, 1))
    return Layout(_power_of_two(lanes // _GPU_DEPTH), _GPU_DEPTH)


def _power_of_two(count: int) -> int:
    """The largest that is at most `count`, so that similar jobs share their compiled code."""
    return 2 ** (max(count, 1).bit_length() - 1)


def largest_batch(workload: Workload, workers: Workers, layout: Layout) -> int:
    """The most replicates that a batch should hold."""
    affordable = _affordable(workload, workers)
    # The next size up that fills its tiles, with at most ten strata in each.
    sizes = [layout.lanes // strata for strata in layout.strata if strata <= 10]
    return min((size for size in sizes if size >= affordable), default=layout.width)


def is_slow(workload: Workload, workers: Workers, layout: Layout) -> bool:
    """Whether a batch that fills its tiles well may take many seconds."""
    return largest_batch(workload, workers, layout) > _SLOW * _affordable(workload, workers)


def _affordable(workload: Workload, workers: Workers) -> float:
    budget = _CPU_BATCH_WORK if workers.platform == "cpu" else _GPU_BATCH_WORK
    return budget / (REPLICATE * workload.steps * max(workload.state, 1))


def with_short_start(
    replicates: range, layout: Layout, largest: int, processors: int
) -> Iterator[range]:
    """Like `split`, after one tile for each processor, which soon gives a time estimate."""
    one_tile = min(max(layout.lanes // REPLICATE, 1), largest)
    for part, most in (
        (replicates[: one_tile * processors], one_tile),
        (replicates[one_tile * processors :], largest),
    ):
        yield from split(part, layout, most, processors)


def split(replicates: range, layout: Layout, largest: int, processors: int) -> Iterator[range]:
    """Cut `replicates` into batches that fill their tiles and keep the processors equally busy."""

    def rounds(strata: int) -> int:
        return -(-len(replicates) // (processors * min(largest, layout.lanes // strata)))

    strata = min(
        layout.strata, key=lambda strata: rounds(strata) * (1 / strata + _WAIT_PER_STRATUM)
    )
    count = min(rounds(strata) * processors, len(replicates))
    for index in range(count):
        yield replicates[index * len(replicates) // count : (index + 1) * len(replicates) // count]
