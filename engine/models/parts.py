"""What a signal, a channel and a noise are, built in or written by a user."""

import math
import zlib
from collections.abc import Callable
from typing import Any, ClassVar, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax.extend import core
from jax.typing import ArrayLike

from ...detectors.contract import Named, report_user_error
from ...detectors.support.checks import InputError
from ...detectors.support.pytree import is_traced
from ...detectors.support.shortcuts import unknown
from ..montecarlo.simulation import as_float32
from ..montecarlo.streams import Stream, seed_stream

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
        """31 of them, as a signed integer, so that `2 * (bits & 1) - 1` can be negative."""
        return (self._draw("bits", index) & 2**31 - 1).astype(jnp.int32)

    def key(self, index: ArrayLike | None = None) -> jax.Array:
        """A key for any function of `jax.random`, which costs more than the other methods."""
        words = [self.fork(f"key {half}")._draw("bits", index) for half in (1, 2)]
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

    has_smooth_tails: ClassVar[bool] = False
    """Whether it holds no kind of event, such as an impulse, rarer than once in 10^5 samples."""

    shortcuts: ClassVar = {"recording": unknown, "has_smooth_tails": False}

    def recording(self) -> np.ndarray | None:
        """The complex samples that it replays, if it replays any."""
        return None


class GaussianNoise(Noise):
    """Noise that is white and Gaussian once its power is known. A subclass writes `power`.

    Energies are then drawn directly, and delay curves keep their posterior estimator.
    """

    def power(self, stream: Draws, index: jax.Array) -> Any:
        """Return the power at one `index`, over the nominal one."""
        return 1.0

    def sample(self, stream: Draws, index: jax.Array) -> jax.Array:
        return jnp.sqrt(self.power(stream, index)) * stream.fork("white").complex_normal(index)


def doubt_about_tails(owner: str) -> str:
    return (
        f"no run can rule out a very rare event in {owner}. If it has none that is rarer than once "
        "in 10^5 samples, set has_smooth_tails = True in that class"
    )


def states_power(noise: Noise) -> bool:
    return type(noise).sample is GaussianNoise.sample


def samples_of(part: Part, stream: Stream, index: jax.Array) -> jax.Array:
    """A part's values at a vector of indices."""
    return _mapped(part, "sample", stream, index).astype(jnp.complex64)


def powers_of(noise: Noise, stream: Stream, index: jax.Array) -> jax.Array:
    powers = _mapped(noise, "power", stream, index)
    if jnp.iscomplexobj(powers):
        raise InputError(f"{type(noise).__name__}.power must return a real number, not a complex.")
    return jnp.where(powers < 0, jnp.nan, jnp.maximum(powers, _LEAST_POWER)).astype(jnp.float32)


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

    if not type(part).__module__.startswith("quicksense.") and not _is_repeatable(at):
        raise InputError(
            f"{where} gives another answer at each call, as with np.random, whose first number "
            "would serve for every sample. Draw from `stream` instead."
        )
    return jax.vmap(at)(index)


def _is_repeatable(function: Callable[[jax.Array], jax.Array]) -> bool:
    def constants() -> list[Any]:
        traced = jax.make_jaxpr(lambda index: function(index))(jnp.int32(0))
        atoms = [*(x for each in traced.eqns for x in each.invars), *traced.jaxpr.outvars]
        literals = [atom.val for atom in atoms if isinstance(atom, core.Literal)]
        return [x for x in (*literals, *traced.consts) if not is_traced(x) and _is_number(x)]

    first, second = constants(), constants()
    return len(first) == len(second) and all(
        np.array_equal(x, y, equal_nan=True) for x, y in zip(first, second, strict=True)
    )


def _is_number(value: Any) -> bool:
    return not jnp.issubdtype(jnp.result_type(value), jax.dtypes.extended)


def check_finite(part: Part) -> None:
    """After a run has failed: name the part if its own values are the reason."""
    is_power = isinstance(part, Noise) and states_power(part)
    streams, index = seed_stream(0).fork(jnp.arange(256)), jnp.arange(1024)
    values_of: Any = powers_of if is_power else samples_of
    values = jax.vmap(values_of, (None, 0, None))
    if not jnp.isfinite(values(as_float32(part), streams, index)).all():
        fault = (
            "power gives NaN, infinity or under 0" if is_power else "sample gives NaN or infinity"
        )
        raise InputError(f"{type(part).__name__}.{fault}. Check its parameters and its code.")
