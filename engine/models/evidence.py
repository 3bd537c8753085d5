"""What each sample says of the change, given the gains and the noise powers that were drawn."""

from typing import NamedTuple

import jax
import jax.numpy as jnp

from ...detectors.support import fastmath
from ...detectors.support.processor import short_total
from ...detectors.support.small_matrices import power
from .source import Received


class Evidence(NamedTuple):
    log_ratio: jax.Array
    """ln L of the samples at all the receivers."""
    excess: jax.Array
    """That less its mean under the signal."""


def evidence_of(received: Received, shares_waveform: bool) -> Evidence:
    """For a Gaussian signal, in noise that is white and Gaussian given its power."""
    assert received.noise_power is not None
    noise = received.noise_power
    # A second quotient would make XLA draw the energy again.
    snr, share = received.signal_power / noise, 1 / (noise + received.signal_power)
    energy = received.energy * share
    if shares_waveform:
        # Maximal-ratio combining loses nothing, and leaves one sample at the summed SNR.
        combined = short_total(received.amplitude.conj() * received.iq / noise)
        snr = jnp.maximum(short_total(snr), 1e-18)
        energy = power(combined) / snr / (1 + snr)
    terms = snr * energy - fastmath.log1p(snr), snr * (energy - 1)
    return Evidence(*(short_total(jnp.atleast_2d(term)) for term in terms))
