"""The compiled unit of work: whole replicates in, their mean and scatter out."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import lax

from .simulation import REPLICATE, Lanes, Simulation, Tally
from .streams import Stream

STRATA_PER_TILE = tuple(n for n in range(1, REPLICATE + 1) if REPLICATE % n == 0)


class Layout(NamedTuple):
    """The static shape of a batch."""

    platform: str
    lanes: int
    """Realizations per tile, which run in lockstep. Also the most replicates in a batch."""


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

    A tile holds the same few strata of every replicate, so its lanes end at about the same time
    and each lane serves one replicate throughout. `count` is traced, so one compilation serves
    every size of run.
    """
    width = jnp.maximum(count, 1)
    choices = jnp.array(STRATA_PER_TILE, jnp.int32)
    strata = jnp.where(choices * width <= layout.lanes, choices, 1).max()
    group, member = jnp.divmod(jnp.arange(layout.lanes, dtype=jnp.int32), width)

    def add_tile(tile: jax.Array, tally: Tally) -> Tally:
        # Spare lanes repeat the last stratum, so they never prolong the tile.
        stratum = tile * strata + jnp.minimum(group, strata - 1)
        numbers = replicates[member]
        lanes = Lanes(root.fork(numbers, stratum), stratum, root.fork(numbers, REPLICATE))
        return simulation.add_tile(tally, lanes, layout.platform)

    tiles = jnp.where(count > 0, REPLICATE // strata, 0)
    tally = lax.fori_loop(jnp.int32(0), tiles, add_tile, simulation.blank_tally(layout.lanes))
    owner = jnp.where(group < strata, member, layout.lanes)
    sums = jax.ops.segment_sum(jnp.stack(tally.sums).T, owner, layout.lanes)
    return sums, jax.ops.segment_sum(tally.failed.astype(jnp.int32), owner, layout.lanes) > 0


def batch_totals(
    simulation: Simulation, root: Stream, replicates: jax.Array, count: jax.Array, layout: Layout
) -> BatchTotals:
    """Reduce `replicate_sums` on the device, so that little travels to the host."""
    sums, failed = replicate_sums(simulation, root, replicates, count, layout)
    sound = ((jnp.arange(layout.lanes) < count) & ~failed)[:, None, None]
    # Summing offsets from one replicate keeps the digits that a plain float32 sum would lose.
    pivot = sums[sound.argmax()][None]
    offsets = jnp.where(sound, sums - pivot, 0)
    shift = offsets.sum(0, keepdims=True) / jnp.maximum(sound.sum(dtype=jnp.float32), 1)
    deviations = jnp.where(sound, offsets - shift, 0)
    scale = jnp.maximum(jnp.abs(deviations).max(0), jnp.finfo(jnp.float32).tiny)
    deviations /= scale[None]
    scatter = jnp.einsum("rpf,rpg->pfg", deviations, deviations, precision="highest")
    return BatchTotals((pivot + shift)[0], scale, scatter, failed)
