"""Running one batch on a worker's device, and redoing what fails there."""

import functools
import itertools
from collections.abc import Callable, Iterator, Sequence
from typing import Any, TypeVar

import jax
import numpy as np

from ...detectors.support.checks import InputError
from .batch import batch_totals, replicate_sums
from .layout import Layout, choose_layout, workload_on
from .moments import Moments
from .simulation import REPLICATE, Simulation, Together, as_float32
from .streams import Stream
from .workers import Workers

Part = TypeVar("Part")


class Batches:
    """The batches of one simulation and seed. The methods run on worker threads."""

    def __init__(self, simulation: Simulation, root: Stream, workers: Workers) -> None:
        self.simulation, self.root, self.workers = simulation, root, workers
        self.inputs = as_float32(simulation)
        self.workload = workload_on(workers, simulation)
        self.too_large: set[Layout] = set()

    def _sums(self, replicates: Sequence[int], layout: Layout) -> tuple[jax.Array, jax.Array]:
        numbers = np.zeros(layout.width, np.uint32)
        numbers[: len(replicates)] = replicates
        kernel, count = self.workers.kernel(replicate_sums, "layout"), np.int32(len(replicates))
        return kernel(self.inputs, self.root, numbers, count, layout=layout)

    def totals(self, replicates: Sequence[int], layout: Layout) -> Any:
        """The kernel's `BatchTotals`, as NumPy arrays."""
        sums, count = self._sums(replicates, layout), np.int32(len(replicates))
        return jax.device_get(self.workers.kernel(batch_totals)(*sums, count))

    def means(self, replicates: Sequence[int]) -> np.ndarray:
        """Each replicate's own, of shape (outputs, points, replicates)."""
        layout = choose_layout(self.workload, self.workers, len(replicates))
        return np.concatenate(list(self._in_parts(self._part_means, replicates, layout)), -1)

    def moments(self, replicates: Sequence[int], layout: Layout) -> Moments:
        parts = self._in_parts(self._part_moments, replicates, layout)
        return functools.reduce(Moments.merge, parts)

    def _in_parts(
        self,
        run: Callable[[Sequence[int], Layout], Part],
        replicates: Sequence[int],
        layout: Layout,
    ) -> Iterator[Part]:
        """Run the replicates, in smaller tiles if the device runs out of memory."""
        while replicates:
            while layout in self.too_large:
                layout = self._halved(layout)
            try:
                yield run(replicates[: layout.width], layout)
            except jax.errors.JaxRuntimeError as error:
                if not _is_out_of_memory(error):
                    raise
                self.too_large.add(layout)
            else:
                replicates = replicates[layout.width :]

    def _part_means(self, replicates: Sequence[int], layout: Layout) -> np.ndarray:
        found = jax.device_get(self._sums(replicates, layout))
        sums, failed = (x[..., : len(replicates)] for x in found)
        means = sums.astype(np.float64) / REPLICATE
        if failed.any():
            means[..., failed] = self._retried().means(list(itertools.compress(replicates, failed)))
        return means

    def _part_moments(self, replicates: Sequence[int], layout: Layout) -> Moments:
        totals = self.totals(replicates, layout)
        failed = list(itertools.compress(replicates, totals.failed)) if totals.failed.any() else []
        scale = totals.scale.astype(np.float64) / REPLICATE
        scatter = totals.scatter * scale[:, :, None] * scale[:, None, :]
        mean = totals.mean.astype(np.float64) / REPLICATE
        moments = Moments(len(replicates) - len(failed), mean, scatter)
        return moments.merge(self._redone(failed)) if failed else moments

    def _retried(self) -> "Batches":
        """For failed replicates, which are run again on the same samples."""
        return Batches(self.simulation.retry(), self.root, self.workers)

    def _redone(self, failed: list[int]) -> Moments:
        larger = self._retried()
        return larger.moments(failed, choose_layout(larger.workload, self.workers, len(failed)))

    def _halved(self, layout: Layout) -> Layout:
        if (smaller := layout.halved()) is None:
            raise InputError(
                f"{self.workers.description} ran out of memory on {layout.lanes} realization(s) at "
                "a time. Free some of it, or make the problem smaller."
            )
        return smaller


class _BatchesTogether(Batches):
    simulation: Together

    def moments(self, replicates: Sequence[int], layout: Layout) -> Moments:
        fields, controls = [], []
        for member in self._members:
            means, count = member.means(replicates), len(member.simulation.fields)
            fields.append(means[:count])
            controls.append(means[count:])
        return Moments.of(np.concatenate(fields + controls))

    @functools.cached_property
    def _members(self) -> list[Batches]:
        return [Batches(member, self.root, self.workers) for member in self.simulation.members]


def batches_of(simulation: Simulation, root: Stream, workers: Workers) -> Batches:
    kind = _BatchesTogether if isinstance(simulation, Together) else Batches
    return kind(simulation, root, workers)


def _is_out_of_memory(error: Exception) -> bool:
    return "RESOURCE_EXHAUSTED" in str(error) or "out of memory" in str(error).lower()
