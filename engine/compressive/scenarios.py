"""Sparse spectra, to recover and to detect."""

import dataclasses
import functools
import math
from collections.abc import Sequence
from typing import Self

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from ...detectors.block.contract import Block, Law
from ...detectors.likelihood import linear_snr
from ...detectors.support import checks
from ...detectors.support.processor import total
from ...detectors.support.pytree import Pytree
from ..blocks.scenario import SensorBlocks
from ..models.source import keyword
from ..montecarlo.streams import Stream
from ..theory.laws import noncentral_tail
from .matrices import LONGEST

_PLACES, _VALUES, _NOISE = range(11, 14)


class Spikes(Pytree):
    """`spikes` standard normal values at random places among `length`, measured with noise.

    Each measurement's noise has the standard deviation `noise_std`.
    """

    length: int = keyword(500)
    spikes: int = keyword(50)
    noise_std: float = keyword(0.01)
    is_complex: bool = keyword(False)

    def __post_init__(self) -> None:
        self.check("length", lambda n: checks.whole_number("length", n, 2, LONGEST))
        self.check("spikes", lambda n: checks.whole_number("spikes", n, 1, self.length))
        self.check("noise_std", lambda x: checks.number("noise_std", x, 0, 1e6))

    def normal(self, stream: Stream, count: int) -> jax.Array:
        values = stream.complex_normal(jnp.arange(count))
        return values if self.is_complex else math.sqrt(2) * values.real

    def spectrum(self, stream: Stream) -> jax.Array:
        places = lax.top_k(stream.fork(_PLACES).uniform(jnp.arange(self.length)), self.spikes)[1]
        values = self.normal(stream.fork(_VALUES), self.spikes)
        return jnp.zeros(self.length, values.dtype).at[places].set(values)

    def noise(self, stream: Stream, count: int) -> jax.Array:
        """Of power 1."""
        return self.normal(stream.fork(_NOISE), count)


class SparseBand(SensorBlocks):
    """A real spectrum of `length` bins, of which the primary user takes `spikes`.

    With `noise="white"` every bin has noise of power 1, and the SNR is the signal's energy over the
    noise's. With "spikes_only", which is not physical, the spikes have variance 1 + SNR, the other
    bins are 0, and each measurement has noise of standard deviation `noise_std`.
    """

    snr_db: float = keyword(-5.0)
    length: int = keyword(500)
    spikes: int = keyword(50)
    noise: str = keyword("white")
    noise_std: float = keyword(0.01)

    def __post_init__(self) -> None:
        super().__post_init__()
        checked = Spikes(length=self.length, spikes=self.spikes, noise_std=self.noise_std)
        for name in ("length", "spikes", "noise_std"):
            self.check(name, lambda _, name=name: getattr(checked, name))
        checks.choice("noise", self.noise, ("white", "spikes_only"))

    @property
    def size(self) -> int:
        return self.length * self.receivers

    def absent(self) -> Self:
        return self.replace(is_occupied=False, snr_db=0)

    def law(self) -> Law | None:
        return _WhiteLaw(self, 0) if self.noise == "white" else None

    def draw(self, stream: Stream, stratum: jax.Array, needs_iq: bool) -> Block:
        snrs = linear_snr(
            self.snr_db + (0 if self.gains_db is None else jnp.asarray(self.gains_db))
        )
        return self.at_each(functools.partial(self._block, stream), stream, snrs)

    def _block(self, common: Stream, own: Stream, snr: jax.Array) -> Block:
        source, snr = Spikes(length=self.length, spikes=self.spikes), snr * self.is_occupied
        noise = source.noise(own, self.length)
        if self.noise == "spikes_only":
            return Block.of(
                jnp.sqrt(1 + snr) * source.spectrum(own), sensor_noise=self.noise_std * noise
            )
        if not self.is_occupied:
            return Block.of(noise)
        spectrum = source.spectrum(common)
        return Block.of(noise + spectrum * jnp.sqrt(snr * self.length / total(spectrum**2)))


@dataclasses.dataclass(frozen=True)
class _WhiteLaw:
    band: SparseBand
    gain_db: float

    is_real = True

    @property
    def samples(self) -> int:
        return self.band.length

    @property
    def is_white_noise(self) -> bool:
        return not self.band.is_occupied

    @property
    def receivers(self) -> Sequence[Law]:
        return [_WhiteLaw(self.band, gain) for gain in self.band.gains]

    def energy_tail(self, levels: np.ndarray) -> np.ndarray:
        snr = 10 ** ((self.band.snr_db + self.gain_db) / 10) * self.band.is_occupied
        return noncentral_tail(levels / 2, self.samples / 2, np.array(snr * self.samples / 2))

    def correlation_tail(self, levels: np.ndarray, is_coherent: bool) -> None:
        return None
