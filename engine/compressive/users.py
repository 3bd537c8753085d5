"""A wide band's samples, with a primary user in each of some channels."""

import dataclasses
import functools

import jax
import jax.numpy as jnp
import numpy as np

from ...detectors.support import checks
from ...detectors.support.pytree import Pytree
from ...detectors.support.real_arithmetic import in_real_arithmetic
from ..models.source import Link, Source
from ..montecarlo.streams import Stream


class Users(Pytree):
    """Each user has its own waveform, sampled at its channel's width, and its own fading."""

    source: Source
    snrs: np.ndarray
    """Linear, within each channel."""
    members: np.ndarray
    """Of shape (bins, channels): 1 where a bin of the DFT lies in a channel."""
    bins: tuple[tuple[int, tuple[int, ...]], ...] | None = dataclasses.field(
        metadata={"static": True}
    )
    """Each occupied channel and its bins in the order of its own DFT. None if all is white."""

    @classmethod
    def of(cls, members: np.ndarray, snrs: np.ndarray, source: Source | None = None) -> "Users":
        source = source or Source()
        source.check_source()
        if source.gains_db is not None or source.shared_waveform is not None:
            raise checks.InputError("The scan has one receiver. Drop gains_db and shared_waveform.")
        is_steady = source.has_steady_gain and not source.depths and source.duration is None
        if source.is_gaussian and source.has_nominal_noise and is_steady:
            return cls(Source(), snrs, members, None)
        ascending = np.fft.fftshift(np.arange(len(members)))
        bins = tuple(
            (
                int(channel),
                tuple(np.fft.ifftshift(ascending[members[ascending, channel] > 0]).tolist()),
            )
            for channel in np.flatnonzero(snrs)
        )
        return cls(source, snrs, members, bins)

    def block(self, stream: Stream) -> jax.Array:
        index = jnp.arange(len(self.members), dtype=jnp.int32)
        if self.bins is None:
            sizes = jnp.sqrt(1 + (self.members * self.snrs[None]).sum(1))
            return jnp.fft.ifft(stream.complex_normal(index) * sizes, norm="ortho")
        samples = self.source.receive(stream, Link(jnp.float32(0), None), index, False).iq
        for width in sorted({len(bins) for _, bins in self.bins}):
            channels, bins = zip(
                *(each for each in self.bins if len(each[1]) == width), strict=True
            )
            numbers = jnp.array(channels)
            user = jax.vmap(functools.partial(in_real_arithmetic, self._user))
            samples += user(stream.fork(numbers), self.snrs[numbers], jnp.array(bins)).sum(0)
        return samples

    def _user(self, own: Stream, snr: jax.Array, bins: jax.Array) -> jax.Array:
        index = jnp.arange(len(self.members), dtype=jnp.int32)
        narrow = jnp.fft.fft(self.source.waveform(own, index[: len(bins)]), norm="ortho")
        wide = jnp.fft.ifft(jnp.zeros(len(index), narrow.dtype).at[bins].set(narrow), norm="ortho")
        amplitude = self.source.receive(
            own, self.source.links(own, snr, None), index, True
        ).amplitude
        return jnp.where(index < (self.source.duration or len(index)), amplitude * wide, 0)
