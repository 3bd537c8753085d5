"""The contract between the driver and every kind of evaluation."""

from collections.abc import Mapping
from typing import Any, NamedTuple, Self, TypeVar

import jax
import numpy as np

from ...detectors.support.checks import InputError
from ...detectors.support.fingerprint import stamped
from ...detectors.support.pytree import Pytree
from .streams import Stream

Tree = TypeVar("Tree")

REPLICATE = 100
"""Realizations per replicate. Replicates are independent, and each covers every stratum once."""


class Lanes(NamedTuple):
    """Realizations that run side by side, along the last axis of every array."""

    stream: Stream
    stratum: jax.Array
    """Each realization's place in its replicate, from 0 to REPLICATE - 1. Neighbouring lanes have
    neighbouring strata, so a simulation can arrange for them to finish together."""
    shared: Stream | None = None
    """A stream that is the same for all the realizations of a replicate."""


class Workload(NamedTuple):
    """Rough sizes for one realization, from which the driver sizes tiles and batches."""

    state: int
    """Numbers that every step touches."""
    steps: int
    """The most steps that it takes."""
    stored: int
    """Numbers that it keeps in memory."""
    whole_replicate: bool = False
    """Whether each tile must be exactly one replicate, whose realizations share costly work."""
    most_lanes: int | None = None
    """On a CPU, for lanes that wait for the slowest: the fewer they are, the sooner that ends."""


class Tally(NamedTuple):
    """What each column of lanes has gathered over the tiles of a batch."""

    sums: dict[str, jax.Array]
    """One float32 array of shape (points, columns) per field and per control."""
    failed: jax.Array
    workspace: Any = None
    """Arrays that the next tile overwrites, which saves clearing new ones."""

    def plus(self, values: Mapping[str, jax.Array]) -> "Tally":
        """Add each field's values, of shape (points, lanes)."""
        sums = {name: old + self.by_column(values[name]) for name, old in self.sums.items()}
        return self._replace(sums=sums)

    def failing(self, lanes: jax.Array) -> "Tally":
        """Mark the replicates of these lanes, to be run again by `Simulation.retry`."""
        return self._replace(failed=self.failed | (self.by_column(lanes) > 0))

    def by_column(self, values: jax.Array) -> jax.Array:
        """Sum the lanes of each column, along the last axis."""
        rows = values.astype(np.float32).reshape(*values.shape[:-1], -1, len(self.failed))
        return rows.sum(-2)


class Simulation(Pytree):
    """Turns random streams into values whose means are wanted: some fields at some points."""

    @property
    def fields(self) -> tuple[str, ...]:
        raise NotImplementedError

    @property
    def controls(self) -> tuple[str, ...]:
        """Further outputs, whose mean is exactly 0, to serve as control variates."""
        return ()

    @property
    def points(self) -> int:
        return 1

    def workload(self) -> Workload:
        raise NotImplementedError

    def workspace(self, lanes: int) -> Any:
        return None

    def add_tile(self, tally: Tally, lanes: Lanes) -> Tally:
        """Simulate one realization per lane and add its values to the tally."""
        raise NotImplementedError

    def retry(self) -> Self:
        """Return the simulation that should redo failed lanes, or raise the reason they failed."""
        raise InputError(f"{type(self).__name__} failed on some realizations.")


class Together(Simulation):
    """Simulations with equally many points, on the same streams, so that errors can be paired.

    Each runs its own kernel. The field `x` of the n-th is called `n.x`.
    """

    members: tuple[Simulation, ...]

    @property
    def fields(self) -> tuple[str, ...]:
        return tuple(f"{n}.{x}" for n, member in enumerate(self.members) for x in member.fields)

    def workload(self) -> Workload:
        return max((member.workload() for member in self.members), key=lambda x: x.state * x.steps)


def as_float32(tree: Tree) -> Tree:
    """Ready a tree for a kernel, which then compiles again only if code or shapes have changed.

    Every number becomes a float32 array, so that 0, 0.5 and NumPy's 0.5 are alike.
    """

    def convert(path: Any, leaf: Any) -> Any:
        array = leaf if isinstance(leaf, jax.Array) else np.asarray(leaf)
        if array.dtype.kind in "OSU":
            raise InputError(
                f"The field {jax.tree_util.keystr(path).lstrip('.')} must be a number or an array, "
                f"but it is {leaf!r}. To keep it, declare it with "
                "dataclasses.field(metadata={'static': True})."
            )
        if array.dtype.kind == "c":
            return array.astype(np.complex64)
        is_real = array.dtype.kind == "f" or (array.dtype.kind in "iu" and array.ndim == 0)
        return array.astype(np.float32) if is_real else array

    return stamped(jax.tree.map_with_path(convert, tree))
