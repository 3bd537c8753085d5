"""The smoothed penalty as a function that JAX can differentiate and compile."""

import functools
from typing import Any

import jax
import jax.numpy as jnp
from jax import lax
from jax.custom_derivatives import SymbolicZero
from jax.flatten_util import ravel_pytree
from jax.typing import ArrayLike

from ...detectors.contract import (
    Detector,
    check_detector,
)
from ...detectors.support import checks
from ...detectors.support.processor import tracing_for
from ...detectors.support.pytree import is_traced
from ..measures import Cost
from ..models.scenarios import LONGEST_HORIZON, Scenario
from ..montecarlo.batch import replicate_sums
from ..montecarlo.driver import replicates_for
from ..montecarlo.layout import Layout, choose_layout, workload_on
from ..montecarlo.simulation import REPLICATE, as_float32
from ..montecarlo.streams import Stream, seed_stream
from ..montecarlo.workers import available_workers
from ..penalties import DEFAULT_PENALTIES
from .smoothed_passage import SmoothedPassage

FINE_SMOOTHING = {"log": 0.04, "linear": 0.2}
"""Half-widths of the band in ln(threshold) that change a penalty by about 0.01%."""


def smoothed_penalty(
    detector: Detector,
    scenario: Scenario,
    threshold: ArrayLike,
    *,
    smoothing: ArrayLike | None = None,
    realizations: int | float = 10_000,
    seed: int | jax.Array = 0,
    estimator: str = "auto",
    penalties: Cost = DEFAULT_PENALTIES,
) -> jax.Array:
    """The global penalty as a JAX scalar that `jax.grad` and `jax.jit` accept.

    It is differentiable in the positive `threshold` and in every parameter of the detector, in
    reverse mode if they are many. The threshold is spread over a factor of exp(`smoothing`)
    either way. `seed` may be traced. The result is NaN if the detector's statistic is.
    `penalties` may be a function of `(stop, change)`, whose mean is then the result.
    """
    check_detector(detector)
    smoothing = FINE_SMOOTHING[detector.scale] if smoothing is None else smoothing
    simulation = SmoothedPassage(detector, scenario, estimator, threshold, smoothing, penalties)
    # A traced call cannot go back for the lanes that ran out of room.
    simulation = simulation.unchecked(
        detector=simulation.detector.enlarged() or simulation.detector
    )
    horizon = LONGEST_HORIZON if is_traced(scenario.horizon) else int(scenario.horizon)
    replicates = replicates_for(realizations)
    return _penalty(replicates, horizon, as_float32(simulation), seed_stream(seed))


def _means(replicates: int, simulation: SmoothedPassage, root: Stream) -> jax.Array:
    """The penalty and its derivatives, from the driver's batches run one after another."""
    workers = available_workers()
    layout = choose_layout(workload_on(workers, simulation), workers, replicates)
    return _batch_means(replicates, layout, workers.platform, simulation, root)


@functools.partial(jax.jit, static_argnums=(0, 1, 2))
def _batch_means(
    replicates: int, layout: Layout, platform: str, simulation: SmoothedPassage, root: Stream
) -> jax.Array:
    column = jnp.arange(layout.width, dtype=jnp.int32)

    def batch_sum(first: jax.Array) -> jax.Array:
        count = jnp.minimum(replicates - first, layout.width)
        # A CPU's kernels rely on compiler options, which the caller's `jax.jit` does not have.
        with tracing_for(None if platform == "cpu" else platform):
            sums, failed = replicate_sums(simulation, root, first + column, count, layout)
        is_used = column < count
        means = jnp.where(is_used[None], sums[0], 0).sum(1)
        return jnp.where((failed & is_used).any(), jnp.nan, means)

    firsts = jnp.arange(0, replicates, layout.width, dtype=jnp.int32)
    return lax.map(batch_sum, firsts).sum(0) / float(replicates * REPLICATE)


@functools.partial(jax.custom_jvp, nondiff_argnums=(0, 1))
def _penalty(replicates: int, horizon: int, simulation: SmoothedPassage, root: Stream) -> jax.Array:
    return _means(replicates, simulation, root)[0]


@functools.partial(_penalty.defjvp, symbolic_zeros=True)
def _penalty_jvp(
    replicates: int, horizon: int, primals: Any, tangents: Any
) -> tuple[jax.Array, jax.Array]:
    """Linear in the tangents and outside every loop, so that reverse mode can transpose it."""
    (simulation, root), changes = primals, tangents[0]
    if any(not isinstance(leaf, SymbolicZero) for leaf in jax.tree.leaves(changes.scenario)):
        raise checks.InputError(
            "smoothed_penalty has no gradient in the scenario, whose change times are whole "
            "numbers. Differentiate in the threshold or the detector."
        )
    leaves = enumerate(jax.tree.leaves(changes))
    moving = {position: leaf for position, leaf in leaves if not isinstance(leaf, SymbolicZero)}
    means = _means(replicates, simulation.varying(tuple(moving), horizon), root)
    return means[0], means[1:] @ ravel_pytree(list(moving.values()))[0]
