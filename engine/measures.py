"""A user's own cost of stopping, which takes the place of the global penalty."""

import dataclasses
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from ..detectors.contract import Named, report_user_error
from ..detectors.support import checks
from .montecarlo.simulation import as_float32
from .penalties import Penalties

_PROBES = 24


class Measure(Named):
    """What one realization costs, as a pure JAX function of when it stops and when the user comes.

    A plain function `f(stop, change)` serves as well. Subclass this to give it parameters.
    """

    def __call__(self, stop: jax.Array, change: jax.Array) -> Any:
        """`stop` is the alarm's sample, from 1, and `change` counts the samples of noise alone.

        Both are float32 numbers, and at most the horizon. An alarm is false if `stop <= change`.
        """
        raise checks.InputError(f"{self.name} needs a method __call__(self, stop, change).")

    def costs(self, stop: Any, change: Any) -> jax.Array:
        """The measure at each pair of two arrays that broadcast."""
        stop, change = jnp.broadcast_arrays(*(jnp.asarray(x, jnp.float32) for x in (stop, change)))

        def cost(stop: jax.Array, change: jax.Array) -> jax.Array:
            with report_user_error(f"The measure {self.name}"):
                value = jnp.asarray(self(stop, change))
            if value.ndim or jnp.iscomplexobj(value):
                raise checks.InputError(
                    f"The measure {self.name} must return one real number for one stop and one "
                    f"change, but it returned {value.dtype} of shape {value.shape}."
                )
            return value.astype(jnp.float32)

        return jnp.vectorize(cost)(stop, change)

    def spreads(self, p: float, horizon: int) -> tuple[float, float]:
        """Roughly the most that a false alarm, and that any stop, can change the cost by."""
        steps = np.geomspace(1, horizon, _PROBES).round()
        change = np.append(0, np.minimum(steps, round(5 / p)))[:, None]
        stop = np.hstack([change + 1, change + steps, change + 1 - steps]).clip(1, horizon)
        costs = np.asarray(_costs(as_float32(self), stop, change), float)
        for row, column in np.argwhere(~np.isfinite(costs)):
            raise checks.InputError(
                f"The measure {self.name} gives {costs[row, column]} for stop = "
                f"{stop[row, column]:g} and change = {change[row, 0]:g}. It must be finite for "
                "every stop from 1 and every change from 0, up to the horizon."
            )
        gaps = np.abs(costs - costs[:, :1])
        return float(gaps[stop <= change].max(initial=0)), float(gaps.max())


_costs = jax.jit(Measure.costs)


class _Function(Measure):
    function: Callable[..., Any] = dataclasses.field(metadata={"static": True})

    @property
    def name(self) -> str:
        return getattr(self.function, "__name__", "measure").strip("<>")

    def __call__(self, stop: jax.Array, change: jax.Array) -> Any:
        return self.function(stop, change)


Cost = Penalties | Measure | Callable[[Any, Any], Any]
"""What the `penalties` of a delay curve may be."""


def measure_of(penalties: Any) -> Measure | None:
    """None for the weights of the global penalty."""
    if isinstance(penalties, Measure):
        return penalties
    if callable(penalties) and not isinstance(penalties, type):
        return _Function(penalties)
    example = "engine.Penalties(0.5, 0.14), or a function of (stop, change)"
    checks.instance("penalties", penalties, Penalties | Measure, example)
    return None


def weights_only(penalties: Any, needing: str) -> Penalties:
    """For what only holds if the cost is a weighted sum of DD and DFA."""
    if (measure := measure_of(penalties)) is not None:
        raise checks.InputError(
            f"{needing} needs the two weights of engine.Penalties, but penalties is the measure "
            f"{measure.name}. Simulate it with delay_curve or best_threshold (method=grid)."
        )
    return penalties
