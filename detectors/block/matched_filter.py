"""Detectors that know the transmitted waveform."""

import math
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from ..support.checks import InputError
from ..support.small_matrices import power
from .contract import Block, BlockDetector, Law


class MatchedFilter(BlockDetector):
    """The correlation with a transmitted waveform that is known.

    For a block's samples y at unit noise power, and the waveform s at unit norm::

        c = sum of y[n] conj(s[n])
        statistic = sqrt(2) Re(c) if coherent, or else |c|^2

    On noise alone the first is standard normal and the second exponential.

    Args:
        coherent: Whether the carrier's phase is known, and so is part of s.

    References:
        Turin, "An introduction to matched filters", IRE Transactions on Information Theory 6, 1960.

    Example:
        >>> from quicksense import detectors, engine
        >>> band = engine.Band(snr_db=-15, samples=100, signal="bpsk")
        >>> print(engine.roc(detectors.matched_filter(), band, pfa=0.1).pd.round(3))
        [[0.891]]
    """

    coherent: bool = True

    def statistic(self, block: Block) -> jax.Array:
        if block.correlation is None:
            raise InputError(
                "matched_filter needs the transmitted waveform, which these samples do not come "
                "with. Use pilot_search with the waveform to look for."
            )
        return math.sqrt(2) * block.correlation.real if self.coherent else power(block.correlation)

    def tail(self, thresholds: np.ndarray, law: Law) -> np.ndarray | None:
        return law.correlation_tail(thresholds, self.coherent)


class PilotSearch(BlockDetector):
    """The matched filter for recordings, in which the waveform's time and phase are unknown.

    For a block's samples y at unit noise power, and the pilot s at unit norm::

        statistic = max over k of |sum of y[k + n] conj(s[n])|^2

    k takes every place at which the whole pilot lies in the block.

    Args:
        pilot: The waveform to look for, at any scale.

    References:
        Turin, "An introduction to matched filters", IRE Transactions on Information Theory 6, 1960.

    Example:
        >>> import jax.numpy as jnp
        >>> from quicksense import detectors
        >>> block = detectors.Block.of(jnp.array([0, 0, 1j, 1j, -1j, 0]))
        >>> print(f"{detectors.pilot_search([1, 1, -1]).statistic(block):.1f}")
        3.0
    """

    pilot: Any

    needs_iq = True

    def __post_init__(self) -> None:
        self.check("pilot", _unit_waveform)

    def statistic(self, block: Block) -> jax.Array:
        if len(self.pilot) > block.samples:
            raise InputError(
                f"The pilot has {len(self.pilot)} samples and a block only {block.samples}. Make "
                "blocks several times as long as the pilot."
            )
        assert block.iq is not None
        spectrum = jnp.fft.fft(block.iq) * jnp.fft.fft(self.pilot, block.samples).conj()
        return power(jnp.fft.ifft(spectrum))[: block.samples - len(self.pilot) + 1].max()


def _unit_waveform(values: Any) -> np.ndarray:
    pilot = np.squeeze(values)
    if pilot.dtype.kind not in "iufc" or pilot.ndim != 1 or not 0 < np.linalg.norm(pilot) < np.inf:
        raise InputError("pilot must be one row of finite samples that are not all 0.")
    return (pilot / np.linalg.norm(pilot)).astype(np.complex64)
