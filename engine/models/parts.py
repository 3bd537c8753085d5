"""What a signal, a channel and a noise are, built in or written by a user."""

import math
import zlib
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax.typing import ArrayLike

from ...detectors.contract import Named, report_user_error
from ...detectors.support.checks import InputError
from ..montecarlo.streams import Stream

_LEAST_POWER = 1e-12


class Draws(NamedTuple):
    """The random numbers of one part in one realization.

    A method gives the same number whenever it gets the same index, and one that is independent of
    those at other indices, of other methods and of other forks. With no index it gives a number
    that stays fixed in the realization. An array of indices gives an array.
    """

    stream: Stream

    def fork(self, name: str) -> "Draws":
        """Independent draws, for a second number of the same kind."""
        return Draws(self._stream(f"fork {name}"))

    def uniform(self, index: ArrayLike | None = None) -> jax.Array:
        """In (0, 1]."""
        return self._draw("uniform", index)

    def exponential(self, index: ArrayLike | None = None) -> jax.Array:
        """Of mean 1."""
        return self._draw("exponential", index)

    def normal(self, index: ArrayLike | None = None) -> jax.Array:
        """Real, of variance 1."""
        return math.sqrt(2) * self.fork("normal").complex_normal(index).real

    def complex_normal(self, index: ArrayLike | None = None) -> jax.Array:
        """Circular, of power 1."""
        return self._draw("complex_normal", index)

    def phasor(self, index: ArrayLike | None = None) -> jax.Array:
        """Complex, of size 1 and uniform phase."""
        return self._draw("phasor", index)

    def bits(self, index: ArrayLike | None = None) -> jax.Array:
        """32 of them, as an unsigned integer."""
        return self._draw("bits", index)

    def key(self, index: ArrayLike | None = None) -> jax.Array:
        """A key for any function of `jax.random`, which costs more than the other methods."""
        words = [self.fork(f"key {half}").bits(index) for half in (1, 2)]
        return jax.random.wrap_key_data(jnp.stack(words, -1), impl="threefry2x32")

    def _stream(self, name: str) -> Stream:
        return self.stream.derive(zlib.crc32(name.encode()) >> 3)

    def _draw(self, method: str, index: ArrayLike | None) -> jax.Array:
        if index is None:
            return getattr(self._stream(f"fixed {method}"), method)(0)
        return getattr(self._stream(method), method)(index)


class Part(Named):
    """One complex number for each sample of a realization, as one pure function.

    Declare parameters as dataclass fields and write `sample`. The engine maps it over samples,
    receivers and realizations, and works out only once whatever does not depend on the index.
    """

    def sample(self, stream: Draws, index: jax.Array) -> Any:
        """Return the value at one `index`, which counts samples from 0."""
        raise InputError(f"{type(self).__name__} needs a method sample(self, stream, index).")


class Signal(Part):
    """The primary user's waveform, of mean power 1."""


class Channel(Part):
    """The complex gain from the primary user to one receiver, of mean power 1."""


class Noise(Part):
    """One receiver's noise, in units in which its nominal power is 1."""


class GaussianNoise(Noise):
    """Noise that is white and Gaussian once its power is known. A subclass writes `power`.

    Energies are then drawn directly, and delay curves keep their posterior estimator.
    """

    def power(self, stream: Draws, index: jax.Array) -> Any:
        """Return the power at one `index`, over the nominal one."""
        return 1.0

    def sample(self, stream: Draws, index: jax.Array) -> jax.Array:
        return jnp.sqrt(self.power(stream, index)) * stream.fork("white").complex_normal(index)


def states_power(noise: Noise) -> bool:
    return type(noise).sample is GaussianNoise.sample


def samples_of(part: Part, stream: Stream, index: jax.Array) -> jax.Array:
    """A part's values at a vector of indices."""
    return _mapped(part, "sample", stream, index).astype(jnp.complex64)


def powers_of(noise: Noise, stream: Stream, index: jax.Array) -> jax.Array:
    powers = _mapped(noise, "power", stream, index)
    if jnp.iscomplexobj(powers):
        raise InputError(f"{type(noise).__name__}.power must return a real number, not a complex.")
    # A negative power stays so, and ends the run with NaN.
    return jnp.where(powers == 0, _LEAST_POWER, powers).astype(jnp.float32)


def _mapped(part: Part, method: str, stream: Stream, index: jax.Array) -> jax.Array:
    where = f"{type(part).__name__}.{method}"

    def at(index: jax.Array) -> jax.Array:
        with report_user_error(where), jax.numpy_rank_promotion("allow"):
            value = jnp.asarray(getattr(part, method)(Draws(stream), index))
        if value.ndim:
            raise InputError(
                f"{where} must return one number for one index, but it returned an array of "
                f"shape {value.shape}. Reduce it, for example with jnp.sum."
            )
        return value

    return jax.vmap(at)(index)
