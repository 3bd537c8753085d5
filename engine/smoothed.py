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

from ..detectors import checks, fastmath
from ..detectors.contract import Detector, check_detector
from .batch import Layout, replicate_sums
from .curve import LARGEST_THRESHOLD
from .driver import replicates_for
from .paths import Paths, Walk
from .penalties import DEFAULT_PENALTIES, Penalties
from .scenarios import Scenario
from .simulation import REPLICATE, Lanes, Tally, as_float32
from .streams import Stream, seed_stream
from .watch import Watch
from .workers import available_workers, choose_layout

FINE_SMOOTHING = {"log": 0.04, "linear": 0.2}
"""Half-widths of the band in ln(threshold) that change a penalty by about 0.01%."""


class _Gathered(NamedTuple):
    surviving: jax.Array
    """The share of the band that the running maximum has not reached."""
    fields: list[jax.Array]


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

    def blank_tally(self, lanes: int) -> Tally:
        points = 1 + sum(jnp.size(leaf) for leaf in self.varied_leaves())
        sums = [jnp.zeros((points, lanes), jnp.float32)] * (1 + self.controls)
        return Tally(sums, jnp.zeros(lanes, bool))

    def add_tile(self, tally: Tally, lanes: Lanes, platform: str) -> Tally:
        leaves, structure = jax.tree.flatten(self)
        vector, unravel = ravel_pytree(self.varied_leaves())

        def simulate(
            vector: jax.Array,
        ) -> tuple[list[jax.Array], tuple[list[jax.Array], jax.Array]]:
            changed = dict(enumerate(leaves)) | dict(zip(self.varied, unravel(vector), strict=True))
            fields, failed = _smoothed_fields(
                structure.unflatten(changed.values()), lanes, platform
            )
            return fields, (fields, failed)

        if self.varied:
            slopes, (fields, failed) = jax.jacfwd(simulate, has_aux=True)(vector)
            fields = [
                jnp.vstack([value, slope.T]) for value, slope in zip(fields, slopes, strict=True)
            ]
        else:
            fields, failed = simulate(vector)[1]
        sums = [old + new.reshape(old.shape) for old, new in zip(tally.sums, fields, strict=True)]
        return Tally(sums, tally.failed | failed)


def _smoothed_fields(
    of: SmoothedPassage, lanes: Lanes, platform: str
) -> tuple[list[jax.Array], jax.Array]:
    """Each lane's penalty and controls, and whether it failed."""
    bottom, top = of.threshold * jnp.exp(-of.smoothing), of.threshold * jnp.exp(of.smoothing)
    walk = Walk(of.detector, of.scenario, of.estimator, lanes, top, platform)

    def gather(old: _Gathered, row: jax.Array, now: Paths) -> _Gathered:
        stop = now.time + row + 1
        inside = jnp.where((now.peak > bottom) & (now.peak < top), now.peak, bottom)
        place = fastmath.log(inside / bottom) / (2 * of.smoothing)
        ended = (now.peak >= top) | (stop >= walk.horizon)
        surviving = jnp.where(ended, 0, 1 - place * place * (3 - 2 * place))
        record = jax.tree.map(lambda values: values[None], now.record)
        stop = jnp.minimum(stop, walk.horizon)[None, None]
        dd, dfa, *others = walk.estimator.outcomes(record, stop, jnp.float32(1))
        fields = [of.penalties.total(dd, dfa), *others[len(others) - of.controls :]]
        pairs = zip(old.fields, fields, strict=True)
        return _Gathered(
            surviving, [total + (old.surviving - surviving) * new[0] for total, new in pairs]
        )

    ones = jnp.ones(lanes.stratum.shape, jnp.float32)
    paths, gathered = walk.finish(_Gathered(ones, [0 * ones] * (1 + of.controls)), gather)
    return [field * walk.truth.weight for field in gathered.fields], jnp.isnan(paths.peak)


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
    layout = choose_layout(simulation.workload(), available_workers().devices[0])
    # A traced call cannot go back for the lanes that ran out of room.
    simulation = simulation.unchecked(
        detector=simulation.detector.enlarged() or simulation.detector
    )
    return _penalty(replicates_for(realizations), layout, as_float32(simulation), seed_stream(seed))


@functools.partial(jax.jit, static_argnums=(0, 1))
def _means(replicates: int, layout: Layout, simulation: SmoothedPassage, root: Stream) -> jax.Array:
    """The penalty and its derivatives, from the driver's batches run one after another."""
    lane = jnp.arange(layout.lanes, dtype=jnp.int32)

    def batch_sum(first: jax.Array) -> jax.Array:
        count = jnp.minimum(replicates - first, layout.lanes)
        sums, failed = replicate_sums(simulation, root, first + lane, count, layout)
        return jnp.where(failed.any(), jnp.nan, sums[:, :, 0].sum(0))

    firsts = jnp.arange(0, replicates, layout.lanes, dtype=jnp.int32)
    return lax.map(batch_sum, firsts).sum(0) / float(replicates * REPLICATE)


@functools.partial(jax.custom_jvp, nondiff_argnums=(0, 1))
def _penalty(
    replicates: int, layout: Layout, simulation: SmoothedPassage, root: Stream
) -> jax.Array:
    return _means(replicates, layout, simulation, root)[0]


@functools.partial(_penalty.defjvp, symbolic_zeros=True)
def _penalty_jvp(
    replicates: int, layout: Layout, primals: Any, tangents: Any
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
    means = _means(replicates, layout, simulation.unchecked(varied=tuple(moving)), root)
    return means[0], means[1:] @ ravel_pytree(list(moving.values()))[0]
