"""Likelihood ratios for a Gaussian signal in Gaussian noise."""

import math

import jax
import jax.numpy as jnp
from jax.typing import ArrayLike

from .contract import Observation
from .support import fastmath

CEILING = 1e35
"""Linear-scale statistics stop growing here, above every threshold and below float32's limit."""


def linear_snr(snr_db: ArrayLike) -> jax.Array:
    """Convert dB to a power ratio."""
    return jnp.exp(jnp.asarray(snr_db, jnp.float32) * (math.log(10) / 10))


def log_likelihood_ratio(observation: Observation, snr: ArrayLike) -> jax.Array:
    """ln L = energy * r/(1+r) - samples * ln(1+r), for a signal at the linear SNR r."""
    snr = jnp.asarray(snr)
    return observation.energy * (snr / (1 + snr)) - observation.samples * jnp.log1p(snr)


def best_log_likelihood_ratio(snr_estimate: jax.Array, samples: jax.Array) -> jax.Array:
    """ln L of a segment at the SNR that fits it best: its mean energy less 1, at least 0."""
    return samples * (snr_estimate - fastmath.log(1 + snr_estimate))


def saturate(statistic: jax.Array) -> jax.Array:
    """Hold a linear-scale statistic at `CEILING`."""
    # Unlike jnp.minimum, a select keeps an infinite derivative out of the result.
    return jnp.where(statistic > CEILING, CEILING, statistic)
