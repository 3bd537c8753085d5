"""A global penalty with a useful gradient.

A stopping time is a step function of the threshold and of the detector's parameters, so its
gradient is 0. Spreading the threshold at random over a narrow band, and averaging over that band
exactly, makes each path's penalty smooth. Derivatives go forward through the ordinary walk, which
needs no memory per step and still ends when every lane has.
"""

import dataclasses
import functools
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import lax
from jax.custom_derivatives import SymbolicZero
from jax.flatten_util import ravel_pytree
from jax.typing import ArrayLike

from ...detectors.contract import Detector, check_detector
from ...detectors.support import checks, fastmath
from ...detectors.support.processor import tracing_for
from ..kernels.threads import map_each_lane
from ..models.scenarios import Scenario
from ..montecarlo.batch import replicate_sums
from ..montecarlo.driver import replicates_for
from ..montecarlo.layout import Layout, choose_layout, workload_on
from ..montecarlo.simulation import REPLICATE, Lanes, Tally, Workload, as_float32
from ..montecarlo.streams import Stream, seed_stream
from ..montecarlo.workers import available_workers
from ..penalties import DEFAULT_PENALTIES, Penalties
from .curve import LARGEST_THRESHOLD
from .estimators import Outcomes
from .paths import Paths, Walk
from .watch import Watch

FINE_SMOOTHING = {"log": 0.04, "linear": 0.2}
"""Half-widths of the band in ln(threshold) that change a penalty by about 0.01%."""


class _Gathered(NamedTuple):
    surviving: jax.Array
    """The share of the band that the running maximum has not reached."""
    fields: Outcomes


class SmoothedPassage(Watch):
    """The smoothed penalty at point 0, then its derivative in each number of the varied leaves."""

    threshold: Any
    smoothing: Any
    penalties: Penalties
    varied: tuple[int, ...] = dataclasses.field(default=(), metadata={"static": True})
    """Positions among this simulation's own leaves."""

    def __post_init__(self) -> None:
        super().__post_init__()
        smallest, hint = 1 / LARGEST_THRESHOLD, " to be smoothed"
        self.check(
            "threshold", lambda x: checks.number("threshold", x, smallest, 1 / smallest, hint)
        )
        self.check("smoothing", lambda x: checks.number("smoothing", x, 1e-4, 10))

    def varied_leaves(self) -> list[Any]:
        leaves = jax.tree.leaves(self)
        return [leaves[position] for position in self.varied]

    @property
    def fields(self) -> tuple[str, ...]:
        return ("gp",)

    @property
    def points(self) -> int:
        return 1 + sum(jnp.size(leaf) for leaf in self.varied_leaves())

    def workload(self) -> Workload:
        """Every number that a lane keeps has a derivative for each varied one."""
        workload = super().workload()
        return workload._replace(stored=workload.stored * self.points)

    def add_tile(self, tally: Tally, lanes: Lanes) -> Tally:
        fields, failed = map_each_lane(self._fields_and_slopes, lanes)
        return tally.plus(fields).failing(failed)

    def _fields_and_slopes(self, lanes: Lanes) -> tuple[Outcomes, jax.Array]:
        leaves, structure = jax.tree.flatten(self)
        vector, unravel = ravel_pytree(self.varied_leaves())

        def simulate(vector: jax.Array) -> tuple[Outcomes, tuple[Outcomes, jax.Array]]:
            changed = dict(enumerate(leaves)) | dict(zip(self.varied, unravel(vector), strict=True))
            fields, failed = _smoothed_fields(structure.unflatten(changed.values()), lanes)
            return fields, (fields, failed)

        if self.varied:
            slopes, (fields, failed) = jax.jacfwd(simulate, has_aux=True)(vector)
            fields = jax.tree.map(lambda value, slope: jnp.vstack([value, slope.T]), fields, slopes)
        else:
            fields, failed = simulate(vector)[1]
        return jax.tree.map(jnp.atleast_2d, fields), failed


def _smoothed_fields(of: SmoothedPassage, lanes: Lanes) -> tuple[Outcomes, jax.Array]:
    """Each lane's penalty and controls, and whether it failed."""
    bottom, top = of.threshold * jnp.exp(-of.smoothing), of.threshold * jnp.exp(of.smoothing)
    walk = Walk(of.detector, of.scenario, of.estimator, lanes, top)

    def gather(old: _Gathered, row: jax.Array, now: Paths) -> _Gathered:
        stop = now.time + row + 1
        inside = jnp.where((now.peak > bottom) & (now.peak < top), now.peak, bottom)
        place = fastmath.log(inside / bottom) / (2 * of.smoothing)
        ended = (now.peak >= top) | (stop >= walk.horizon)
        surviving = jnp.where(ended, 0, 1 - place * place * (3 - 2 * place))
        record = jax.tree.map(lambda values: values[None], now.record)
        stop = jnp.minimum(stop, walk.horizon)[None, None]
        new = walk.estimator.outcomes(record, stop, jnp.float32(1))
        new["gp"], share = of.penalties.total(new["dd"], new["dfa"]), old.surviving - surviving
        return _Gathered(surviving, {x: old.fields[x] + share * new[x][0] for x in old.fields})

    ones = jnp.ones(lanes.stratum.shape, jnp.float32)
    first = _Gathered(ones, dict.fromkeys(of.fields + of.controls, 0 * ones))
    paths, gathered = walk.finish(first, gather)
    return jax.tree.map(lambda x: x * walk.truth.weight, gathered.fields), jnp.isnan(paths.peak)


def smoothed_penalty(
    detector: Detector,
    scenario: Scenario,
    threshold: ArrayLike,
    *,
    smoothing: ArrayLike | None = None,
    realizations: int | float = 10_000,
    seed: int | jax.Array = 0,
    estimator: str = "auto",
    penalties: Penalties = DEFAULT_PENALTIES,
) -> jax.Array:
    """The global penalty as a JAX scalar that `jax.grad` and `jax.jit` accept.

    It is differentiable in the positive `threshold` and in every parameter of the detector, at a
    cost that grows with their number. The threshold is spread over a factor of exp(`smoothing`)
    either way. `seed` may be traced. The result is NaN if the detector's statistic is.
    """
    check_detector(detector)
    smoothing = FINE_SMOOTHING[detector.scale] if smoothing is None else smoothing
    simulation = SmoothedPassage(detector, scenario, estimator, threshold, smoothing, penalties)
    # A traced call cannot go back for the lanes that ran out of room.
    simulation = simulation.unchecked(
        detector=simulation.detector.enlarged() or simulation.detector
    )
    return _penalty(replicates_for(realizations), as_float32(simulation), seed_stream(seed))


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


@functools.partial(jax.custom_jvp, nondiff_argnums=(0,))
def _penalty(replicates: int, simulation: SmoothedPassage, root: Stream) -> jax.Array:
    return _means(replicates, simulation, root)[0]


@functools.partial(_penalty.defjvp, symbolic_zeros=True)
def _penalty_jvp(replicates: int, primals: Any, tangents: Any) -> tuple[jax.Array, jax.Array]:
    """Linear in the tangents and outside every loop, so that reverse mode can transpose it."""
    (simulation, root), changes = primals, tangents[0]
    if any(not isinstance(leaf, SymbolicZero) for leaf in jax.tree.leaves(changes.scenario)):
        raise checks.InputError(
            "smoothed_penalty has no gradient in the scenario, whose change times are whole "
            "numbers. Differentiate in the threshold or the detector."
        )
    leaves = enumerate(jax.tree.leaves(changes))
    moving = {position: leaf for position, leaf in leaves if not isinstance(leaf, SymbolicZero)}
    means = _means(replicates, simulation.unchecked(varied=tuple(moving)), root)
    return means[0], means[1:] @ ravel_pytree(list(moving.values()))[0]
