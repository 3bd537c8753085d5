"""A detector's statistic along one given stream."""

import jax
import jax.numpy as jnp
from jax import lax
from jax.typing import ArrayLike

from .contract import Detector, Extras, Observation, advance, initial_state
from .support.checks import InputError
from .support.fingerprint import stamped
from .support.processor import on_host


@on_host()
def trajectory(detector: Detector, energies: ArrayLike) -> tuple[jax.Array, Extras]:
    """Return the statistic and the extras after each of `energies`, |y|^2 over the noise power."""
    energies = jnp.asarray(energies, jnp.float32)
    if energies.ndim != 1 or not energies.size:
        raise InputError(f"energies must be one stream of numbers, not of shape {energies.shape}.")
    if not jnp.isfinite(energies).all():
        raise InputError("energies must be finite, but they hold NaN or infinity.")
    sized = detector.for_horizon(len(energies))
    while True:
        statistics, extras = _scan(stamped(sized), energies)
        if not jnp.isnan(statistics).any() or (sized := sized.enlarged()) is None:
            return statistics, extras


@jax.jit
def _scan(detector: Detector, energies: jax.Array) -> tuple[jax.Array, Extras]:
    def step(state: object, energy: jax.Array) -> tuple[object, tuple[jax.Array, Extras]]:
        state, statistic, extras = advance(detector, state, Observation(energy))
        return state, (statistic, extras)

    return lax.scan(step, initial_state(detector, Observation(energies[0])), energies)[1]
