"""The optax optimizers that tuning uses unless it is given one."""

import functools
import math
from typing import Any

import jax
import jax.numpy as jnp

from ...detectors.support import checks
from ...engine.sequential.smoothed_passage import MOST_FORWARD

_LEARNING_RATE = {"log": 0.2, "linear": 0.35}
_MOST_WHITENED = 256


def usual_optimizer(scale: str, numbers: int, learning_rate: float | None) -> Any:
    """Adam, in the form and with the step that suit this many parameters."""
    is_network = numbers >= MOST_FORWARD
    usual = min(0.05, 0.4 / math.sqrt(numbers + 1)) if is_network else _LEARNING_RATE[scale]
    rate = usual if learning_rate is None else learning_rate
    return _adam(checks.number("learning_rate", rate, 1e-9, 1e6), numbers)


@functools.lru_cache(maxsize=16)
def _adam(rate: float, numbers: int) -> Any:
    """The same object every time, so that a second tuning finds its update compiled."""
    import optax

    # Clipping and short memories, as the slope shrinks a hundredfold after a poor start.
    if numbers < MOST_FORWARD:
        return optax.chain(optax.clip(0.1), optax.adam(rate, b1=0.5, b2=0.85, eps=1e-20))
    adam = _whitened(0.8, 0.97) if numbers <= _MOST_WHITENED else optax.scale_by_adam(0.8, 0.95)
    return optax.chain(optax.clip_by_global_norm(1.0), adam, optax.scale(-rate))


def _whitened(b1: float, b2: float) -> Any:
    """Adam with the whole matrix of the gradient's second moments, in place of its diagonal.

    Nearly every weight shifts the statistic. Plain Adam swings to and fro in that one direction,
    which then dominates each weight's moment and leaves little of a step for the others.
    """
    import optax

    def init(params: Any) -> tuple[Any, ...]:
        return jnp.float32(0), jnp.zeros_like(params), jnp.zeros((len(params),) * 2, params.dtype)

    def update(updates: Any, state: Any, params: Any = None) -> tuple[Any, Any]:
        count, mean = state[0] + 1, b1 * state[1] + (1 - b1) * updates
        moments = b2 * state[2] + (1 - b2) * jnp.outer(updates, updates)
        powers, axes = jnp.linalg.eigh(moments / (1 - b2**count))
        # The floor is above float32's rounding of the eigenvalues.
        sizes = jnp.sqrt(jnp.abs(powers) + 1e-6 * powers.max() + 1e-30)
        with jax.default_matmul_precision("highest"):
            step = axes @ (mean @ axes / sizes) / (1 - b1**count)
        return step, (count, mean, moments)

    return optax.GradientTransformation(init, update)
