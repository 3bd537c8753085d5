"""A fusion centre that is a small neural network."""

import jax
import jax.numpy as jnp
import numpy as np

from .fusion import Fusion, per_receiver


class NeuralFusion(Fusion):
    """A fusion centre that is a small neural network. `optim.train_fusion` builds and trains it.

    With z the vector of local statistics::

        x = (z - centre) / spread
        statistic = output' tanh(input' x + hidden_bias) + output_bias

    That is a logit, so its own threshold is 0.

    Args:
        local: The block detector that each receiver runs.
        centre: The median of each receiver's statistic over the training examples.
        spread: Their standard deviations on noise alone.
        weights: A dict of the four arrays, by the names above.
        local_threshold: If it is set, x is +1 where z reaches it and -1 elsewhere.

    References:
        Azad, Das and Islam, "Signal detection of co-operative cognitive radio network under neural
        network", 2018, doi:10.4236/jcc.2018.69006. Training it on the channel's state is our own.

    Example:
        >>> import numpy as np
        >>> from quicksense import detectors, engine, optim
        >>> band = engine.Band(snr_db=-5, samples=100, gains_db=[0, -3])
        >>> rule = optim.train_fusion(band, detectors.energy(), examples=2000)
        >>> print(rule.fuse(np.array([130, 115]), 100) > 0)  # Two energies of 100 samples each.
        True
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
