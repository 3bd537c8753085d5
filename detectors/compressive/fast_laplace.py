"""Bayesian recovery with a Laplace prior, by the method of Babacan, Molina and Katsaggelos."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import lax

from ..support import checks
from ..support.processor import is_gpu, total
from ..support.small_matrices import power
from .solver import Measured, Sensing, Solver, product

_FIRST_SLOTS = (64, 96, 112)
# float32 cannot follow the updates when the noise is a smaller share of the measurements' power.
_LEAST_NOISE = 2e-5
_MOST_DRIFT = 0.2


class _Model(NamedTuple):
    """The columns in use each have a slot. A free slot's mean and covariance are 0."""

    variances: jax.Array
    """Each column's prior variance, which is 0 if it is not in use."""
    sparsity: jax.Array
    quality: jax.Array
    slot_of: jax.Array
    in_use: jax.Array
    mean: jax.Array
    covariance: jax.Array
    rows: jax.Array
    """What `_GramRows` keeps for each slot."""
    is_sound: jax.Array


class _Move(NamedTuple):
    column: jax.Array
    slot: jax.Array
    old_variance: jax.Array
    variance: jax.Array
    growth: jax.Array
    """1 + variance * sparsity."""
    gain: jax.Array


class _GramRows:
    """The Gram matrix's rows for the columns in use. A CPU keeps copies, which fit its cache."""

    def __init__(self, gram: jax.Array) -> None:
        self.gram = gram

    def none(self) -> jax.Array:
        return self.gram[:0]

    def of(self, column: jax.Array) -> jax.Array:
        return self.gram[column]

    def at(self, model: _Model, column: jax.Array) -> jax.Array:
        return model.rows[:, column]

    def combined(self, model: _Model, weights: jax.Array, *_: jax.Array) -> jax.Array:
        return product(weights, model.rows)


class _SharedGramRows(_GramRows):
    """A GPU keeps only their numbers, and multiplies by the whole matrix, which signals share."""

    def none(self) -> jax.Array:
        return jnp.zeros((0, 1), jnp.int32)

    def of(self, column: jax.Array) -> jax.Array:
        return column[None].astype(jnp.int32)

    def at(self, model: _Model, column: jax.Array) -> jax.Array:
        return self.gram[column, model.rows[:, 0]]

    def combined(self, model: _Model, weights: jax.Array, *planned: jax.Array) -> jax.Array:
        column, slot = planned
        by_column = jnp.where(model.variances > 0, weights[model.slot_of], 0)
        is_planned = jnp.arange(len(by_column)) == column
        return product(jnp.where(is_planned, weights[slot], by_column), self.gram)


class FastLaplace(Solver):
    """Sparse Bayesian recovery with a Laplace prior.

    For measurements y = A x + noise, each x[i] is Gaussian with a variance g[i] of its own::

        C = noise_variance I + A diag(g) A'
        evidence = -ln det C - y' C^-1 y - rate (sum of g)
        x = diag(g) A' C^-1 y

    Each step adds, re-estimates or deletes the one g[i] that most raises the evidence. With k
    columns in use the rate is (k - 1) / (sum of g), or twice that for real data. Where noise
    dominates and is known, the rate and the model chase each other without end, and the run is
    cut short at `steps`. So is one whose rounding errors have grown too large.

    Args:
        noise: "known", or "estimated" for 1% of the measurements' power, which suits a high SNR
            only.
        tolerance: It stops when no step gains this much evidence.
        steps: The most steps that it takes.
        capacity: The most columns in use at once. 0 allows as many as there are measurements.

    References:
        Babacan, Molina and Katsaggelos, "Bayesian compressive sensing using Laplace priors", IEEE
        Transactions on Image Processing 19, 2010.

    Example:
        >>> import numpy as np
        >>> from quicksense import detectors
        >>> solver = detectors.fast_laplace()
        >>> matrix = np.random.default_rng(0).standard_normal((20, 50), np.float32)
        >>> measured = detectors.Measured(3 * matrix[:, 7], noise_variance=1e-4, measurements=20)
        >>> x, _ = solver.recover(solver.prepare(matrix), measured)
        >>> print(f"x[{x.argmax()}] = {x.max():.1f}")
        x[7] = 3.0
    """

    noise: str = "known"
    tolerance: float = 0.01
    steps: int = 3000
    capacity: int = 0

    def __post_init__(self) -> None:
        checks.choice("noise", self.noise, ("known", "estimated"))
        self.check("tolerance", lambda x: checks.number("tolerance", x, 0, 1e6))
        self.check("steps", lambda n: checks.whole_number("steps", n, 1, 10**6))
        self.check("capacity", lambda n: checks.whole_number("capacity", n, 0, 2**13))

    def scratch(self, measurements: int, length: int) -> int:
        return 3 * (self.capacity or measurements) ** 2 + 32 * length

    def recover(self, sensing: Sensing, measured: Measured) -> tuple[jax.Array, jax.Array]:
        level, gram = power(measured.y).sum() / measured.measurements, sensing.gram
        rows = _SharedGramRows(gram) if is_gpu() else _GramRows(gram)
        noise = measured.noise_variance if self.noise == "known" else level / 100
        precision = 1 / jnp.maximum(noise, jnp.maximum(_LEAST_NOISE * level, 1e-30))
        model = _Model(
            jnp.zeros_like(gram[0]),
            precision * gram.diagonal(),
            precision * product(measured.y, sensing.matrix),
            jnp.zeros(len(gram), jnp.int32),
            jnp.zeros(0, bool),
            jnp.zeros(0, measured.y.dtype),
            jnp.zeros((0, 0), gram.dtype),
            rows.none(),
            jnp.bool_(True),
        )

        def goes_on(carry: tuple[_Model, _Move, jax.Array]) -> jax.Array:
            model, move, steps = carry
            # One slot stays free, for the row of the next move.
            has_room = (move.old_variance > 0) | (model.in_use.sum() < len(model.mean) - 1)
            return (move.gain >= self.tolerance) & (steps < self.steps) & has_room & model.is_sound

        def step(carry: tuple[_Model, _Move, jax.Array]) -> tuple[_Model, _Move, jax.Array]:
            return *_planned(_moved(carry[0], carry[1], precision, rows), rows), carry[2] + 1

        # A step costs in proportion to the slots, so they are added as they are needed.
        first, *later = _slot_counts((self.capacity or len(measured.y)) + 1)
        planned = _planned(_widened(model, first), rows)
        model, move, steps = lax.while_loop(goes_on, step, (*planned, jnp.int32(0)))
        for slots in later:
            model, move, steps = lax.while_loop(
                goes_on, step, (_widened(model, slots), move, steps)
            )
        recovered = jnp.where(model.variances > 0, model.mean[model.slot_of], 0)
        return recovered, move.gain >= self.tolerance


def _slot_counts(capacity: int) -> list[int]:
    scale = max(capacity // 256, 1)
    return [*(scale * slots for slots in _FIRST_SLOTS if scale * slots < 0.8 * capacity), capacity]


def _widened(model: _Model, slots: int) -> _Model:
    more = 0, slots - len(model.mean)
    return model._replace(
        in_use=jnp.pad(model.in_use, more),
        mean=jnp.pad(model.mean, more),
        covariance=jnp.pad(model.covariance, more),
        rows=jnp.pad(model.rows, (more, (0, 0))),
    )


def _best_move(model: _Model) -> _Move:
    old, is_active = model.variances, model.variances > 0
    parts = 1 if jnp.iscomplexobj(model.mean) else 2
    rate = parts * jnp.maximum(model.in_use.sum() - 1, 0) / jnp.maximum(total(old), 1e-30)
    # Each column's sparsity and squared quality, were it left out of the model.
    certainty = 1 / jnp.where(model.in_use, model.covariance.diagonal(), 1)
    own, strength = (
        x.at[model.slot_of].get(mode="promise_in_bounds")
        for x in (certainty, power(model.mean * certainty))
    )
    # There are two equal forms, and each loses its digits where the other keeps them.
    is_strong = is_active & (own * old > 2)
    left_out = 1 / (1 - old * model.sparsity)
    s = jnp.where(is_strong, own - 1 / old, model.sparsity * left_out)
    q2 = jnp.where(is_strong, strength, power(model.quality) * left_out**2)
    root = 2 * q2 / (s + jnp.sqrt(s * s + 4 * rate * q2))
    new = jnp.where(q2 - s > rate, jnp.maximum(root - 1, 0) / s, 0)
    before, after = 1 + old * s, 1 + new * s
    gains = (new - old) * (q2 / (before * after) - rate) - jnp.log(after / before)
    gains = jnp.where((s > 0) & (new != old), gains, -1)
    column = gains.argmax()
    slot = jnp.where(is_active[column], model.slot_of[column], model.in_use.argmin())
    return _Move(
        column, slot.astype(jnp.int32), old[column], new[column], after[column], gains[column]
    )


def _planned(model: _Model, rows: _GramRows) -> tuple[_Model, _Move]:
    """Choose the next move, and put its column's row in its slot.

    Doing that after the rows were last read lets XLA write in place.
    """
    move = _best_move(model)
    kept = lax.dynamic_update_index_in_dim(model.rows, rows.of(move.column), move.slot, 0)
    return model._replace(rows=kept), move


def _moved(model: _Model, move: _Move, precision: jax.Array, rows: _GramRows) -> _Model:
    """Every kind of move adds `size` times the square of one direction to the covariance."""
    column, slot, old = move.column, move.slot, move.old_variance
    is_slot, is_new = jnp.arange(len(model.mean)) == slot, old == 0
    probe = jnp.where(is_new, -precision * rows.at(model, column) * model.in_use, is_slot)
    direction = jnp.where(model.in_use, product(probe, model.covariance), is_slot)
    spread = precision * rows.combined(model, direction, column, slot)
    # The column's own entry is known beforehand, so it shows when rounding has piled up.
    drift = jnp.where(
        is_new, spread[column] / model.sparsity[column], spread[column] + direction[slot] / old
    )
    is_sound = jnp.abs(drift - 1) < _MOST_DRIFT
    variance = jnp.where(is_sound, move.variance, old)
    size = (variance - old) / (move.growth * jnp.where(is_new, 1, old * direction[slot]))
    shift = size * jnp.where(is_new, model.quality[column], model.mean[slot])
    in_use = jnp.where(is_slot, variance > 0, model.in_use)
    return _Model(
        model.variances.at[column].set(variance),
        model.sparsity - size * spread**2,
        model.quality - shift * spread,
        model.slot_of.at[column].set(slot),
        in_use,
        jnp.where(in_use, model.mean + shift * direction, 0),
        model.covariance + (size * direction)[:, None] * direction[None],
        model.rows,
        is_sound,
    )
