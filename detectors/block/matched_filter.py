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
    """The correlation with the known waveform, which is standard normal on noise alone.

    If the carrier's phase is unknown, set `coherent` to False for the correlation's squared size.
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
    """The matched filter for recordings: a block's largest squared correlation with `pilot`."""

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
