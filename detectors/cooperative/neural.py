"""A fusion centre that is a small neural network."""

import jax
import jax.numpy as jnp
import numpy as np

from .fusion import Fusion, per_receiver


class NeuralFusion(Fusion):
    """The logit of one layer of tanh units. `optim.train_fusion` builds and trains it.

    Its inputs are the standardised local statistics, or with `local_threshold` reports of +1 or -1.
    """

    centre: jax.Array | np.ndarray
    spread: jax.Array | np.ndarray
    weights: dict[str, jax.Array]
    local_threshold: float | None = None

    own_threshold = 0.0
    needs_blocks = True

    def fuse(self, statistics: jax.Array, samples: int) -> jax.Array:
        inputs = (statistics - per_receiver("The network", self.centre, statistics)) / self.spread
        if self.local_threshold is not None:
            inputs = jnp.where(statistics >= self.local_threshold, 1.0, -1.0)
        weights = self.weights
        hidden = jnp.tanh((weights["input"] * inputs[:, None]).sum(0) + weights["hidden_bias"])
        return (weights["output"] * hidden).sum() + weights["output_bias"]
