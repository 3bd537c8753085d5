"""The compiled unit of work: whole replicates in, their mean and scatter out."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import lax

from ...detectors.support.processor import is_gpu
from .layout import Layout
from .simulation import REPLICATE, Lanes, Simulation, Tally
from .streams import Stream


class BatchTotals(NamedTuple):
    """Moments of the sums of a batch's sound replicates, for each point and field."""

    mean: jax.Array
    scale: jax.Array
    scatter: jax.Array
    """Summed products of deviations over `scale`, since tiny ones would underflow when squared."""
    failed: jax.Array
    """Which replicates are left out because a lane of theirs failed."""


def replicate_sums(
    simulation: Simulation, root: Stream, replicates: jax.Array, count: jax.Array, layout: Layout
) -> tuple[jax.Array, jax.Array]:
    """Run the first `count` numbered `replicates`; return their sums and which of them failed.

    The sums have the shape (fields, points, replicates). A tile holds the same few strata of every
    replicate, so its lanes end at about the same time and each lane serves one replicate
    throughout. `count` is traced, so one compilation serves every size of run.
    """
    members = jnp.maximum(count, 1)
    choices = jnp.array(layout.strata, jnp.int32)
    strata = jnp.where(choices * members <= layout.lanes, choices, 1).max()
    row, column = jnp.divmod(jnp.arange(layout.lanes, dtype=jnp.int32), layout.width)
    group, member = jnp.divmod(column, members)
    groups = strata // layout.depth

    def add_tile(tile: jax.Array, tally: Tally) -> Tally:
        # Spare lanes repeat the last strata, so they never prolong the tile.
        stratum = tile * strata + jnp.minimum(group, groups - 1) * layout.depth + row
        numbers = replicates[member]
        lanes = Lanes(root.fork(numbers, stratum), stratum, root.fork(numbers, REPLICATE))
        return simulation.add_tile(tally, lanes)

    outputs = simulation.fields + simulation.controls
    blank = Tally(
        dict.fromkeys(outputs, jnp.zeros((simulation.points, layout.width), jnp.float32)),
        jnp.zeros(layout.width, bool),
        simulation.workspace(layout.lanes),
    )
    tiles = jnp.where(count > 0, REPLICATE // strata, 0)
    tally = lax.fori_loop(jnp.int32(0), tiles, add_tile, blank)
    most_groups = layout.strata[-1] // layout.depth
    stacked = jnp.stack([tally.sums[name] for name in outputs])
    sums, failures = (
        _sum_groups(columns, members, groups, most_groups)
        for columns in (stacked, tally.failed.astype(jnp.int32))
    )
    return sums, failures > 0


def _sum_groups(columns: jax.Array, members: jax.Array, groups: jax.Array, most: int) -> jax.Array:
    """Add up each replicate's columns, which lie `members` apart along the last axis."""
    if most == 1:
        return columns
    width = columns.shape[-1]
    place = jnp.arange(width, dtype=jnp.int32)
    if not is_gpu():
        owner = jnp.where(place < groups * members, place % members, width)
        return jax.ops.segment_sum(columns.T, owner, width).T

    # A GPU would add a scatter's terms in a different order every time.
    def add_group(group: jax.Array, sums: jax.Array) -> jax.Array:
        return sums + jnp.take(columns, place + group * members, -1, mode="clip")

    return lax.fori_loop(jnp.int32(1), groups, add_group, columns)


def batch_totals(sums: jax.Array, failed: jax.Array, count: jax.Array) -> BatchTotals:
    """Reduce `replicate_sums` on the device, so that little travels to the host.

    As a kernel of its own, it is compiled once for all detectors.
    """
    sound = ((jnp.arange(len(failed)) < count) & ~failed)[None, None]
    # Summing offsets from one replicate keeps the digits that a plain float32 sum would lose.
    pivot = sums[..., sound.argmax(), None]
    offsets = jnp.where(sound, sums - pivot, 0)
    shift = offsets.sum(-1, keepdims=True) / jnp.maximum(sound.sum(dtype=jnp.float32), 1)
    deviations = jnp.where(sound, offsets - shift, 0)
    scale = jnp.maximum(jnp.abs(deviations).max(-1), jnp.finfo(jnp.float32).tiny)
    deviations /= scale[..., None]
    if is_gpu():
        scatter = (deviations[:, None] * deviations[None]).sum(-1).transpose(2, 0, 1)
    else:
        scatter = jnp.einsum("fpr,gpr->pfg", deviations, deviations, precision="highest")
    return BatchTotals((pivot + shift)[..., 0].T, scale.T, scatter, failed)
