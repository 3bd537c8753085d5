"""A small recurrent network, made to be trained by gradient."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from ..contract import Detector, Observation
from ..support import checks, fastmath

_LOUDEST_CENTRE = 4.0
"""The hidden units start spread over energies up to exp(4) times the noise's."""
_STATE_SCALE = 0.25
_MOST_WRITTEN_OUT = 128


class Recurrent(Detector):
    """A small recurrent network that learns what evidence a sample holds, and for how long.

    A sample of energy e, in noise powers, updates the hidden values h and the state s from 0::

        x = ln(1 + e)
        h = f(input x + bias + feedback' s / 4), where f(z) = z / (1 + |z|)
        s <- ln(1 + exp(sigmoid(keep) s + direct x + drift + output' h))
        statistic = readout' s

    Thresholds are on the log scale. With a large keep, a memory is ln(1 + R) of a Shiryaev chart
    whose ln L is learned. For an observation of several samples, e is their mean.

    Args:
        units: The length of h.
        memories: The length of s.
        weights: A dict of the arrays, by the names above. By default they make plain sums of x
            that know neither the SNR nor the noise, so train them with `optim.tune`.

    References:
        The network is our own.

    Example:
        >>> from quicksense import detectors
        >>> path, _ = detectors.trajectory(detectors.recurrent(), [1, 4, 4])  # Still untrained.
        >>> print(f"{path[-1]:.2f}")
        2.16
    """

    units: int = 8
    memories: int = 2
    weights: Any = None

    tuned = ("weights",)

    def __post_init__(self) -> None:
        self.check("units", lambda n: checks.whole_number("units", n, 1, 1024))
        self.check("memories", lambda n: checks.whole_number("memories", n, 1, 256))
        self.check("weights", self._checked_weights)

    def _checked_weights(self, weights: Any) -> dict[str, np.ndarray]:
        units, memories = self.units, self.memories
        first = {
            "input": np.full(units, 2.0),
            "bias": -2 * _LOUDEST_CENTRE * ((np.arange(units) + 1) / units) ** 1.5,
            "feedback": np.zeros((memories, units)),
            "keep": np.linspace(5, 3, memories),
            "direct": np.ones(memories),
            "drift": -np.linspace(0.75, 1.25, memories),
            "output": np.zeros((units, memories)),
            "readout": np.full(memories, 1 / memories),
        }
        if weights is None:
            return first
        shapes = {name: x.shape for name, x in first.items()}
        try:
            given = {name: np.asarray(x, float) for name, x in weights.items()}
        except (AttributeError, TypeError, ValueError):
            given = {}
        if {name: x.shape for name, x in given.items() if np.isfinite(x).all()} != shapes:
            raise checks.InputError(
                f"weights must hold finite arrays of the shapes {shapes}. Leave it out to start "
                "untrained."
            )
        return given

    def init(self) -> jax.Array:
        return jnp.zeros(self.memories)

    def step(self, state: jax.Array, observation: Observation) -> tuple[jax.Array, jax.Array]:
        w, x = self.weights, fastmath.log(1 + observation.energy / observation.samples)
        drive = w["input"] * x + w["bias"] + _weighted(w["feedback"], _STATE_SCALE * state)
        hidden = drive / (1 + jnp.abs(drive))
        evidence = w["direct"] * x + w["drift"] + _weighted(w["output"], hidden)
        total = jax.nn.sigmoid(w["keep"]) * state + evidence
        state = jnp.maximum(total, 0) + fastmath.log(1 + fastmath.exp(-jnp.abs(total)))
        return state, (w["readout"] * state).sum()


def _weighted(rows: jax.Array, factors: jax.Array) -> jax.Array:
    """The weighted sum of the rows. A small one fuses with the step if it is written out."""
    if rows.size > _MOST_WRITTEN_OUT:
        return jnp.matmul(factors, rows, precision="highest")
    return (rows * factors[:, None]).sum(0)
