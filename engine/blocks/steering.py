"""A stream whose random numbers are read from a table, so that a Markov chain can move them.

Every number that a realization reads, at one index of one stream, is an entry of the table: a
circular Gaussian number g of power 1. The exponential number there is |g|^2. The uniform one lies
exp(-|g|^2) / 2 from 0 or from 1, by the sign of g's real part, so a large g reaches both its tails.
Neither ends where 32 bits would.
"""

from collections import defaultdict
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jax.typing import ArrayLike

from ...detectors.support.split import Split
from ..montecarlo.streams import Stream, seed_stream

_SURVEYED_DRAWS = 32
_MOST_RANGES = 16
_NO_INDEX = 2**32 - 1

Reader = Callable[[Stream, jax.Array], Split]
"""From a stream and indices to their entries."""


def reading_stream(root: Stream, read: Reader) -> Stream:
    """A stream that, with all that are forked from it, takes its numbers from `read`."""

    # Scenarios map over a stream's fields, so the reader cannot be one of them.
    class Steered(Stream):
        def fork(self, label: ArrayLike, sublabel: ArrayLike = 0) -> Stream:
            return Steered(*Stream(*self).fork(label, sublabel))

        def derive(self, label: ArrayLike) -> Stream:
            return Steered(*Stream(*self).derive(label))

        def one(self) -> jax.Array:
            return Stream(*self).one()

        def entry(self, index: ArrayLike) -> Split:
            with jax.numpy_rank_promotion("allow"):
                return read(Stream(*self), jnp.asarray(index).astype(jnp.uint32))

        def bits(self, index: ArrayLike) -> jax.Array:
            return _as_key(self.entry(index)).bits(0)

        def exponential(self, index: ArrayLike) -> jax.Array:
            return squared_size(self.entry(index))

        def uniform(self, index: ArrayLike) -> jax.Array:
            entry = self.entry(index)
            tail = jnp.exp(-squared_size(entry)) / 2
            return jnp.where(entry.real > 0, tail, 1 - tail)

        def complex_normal(self, index: ArrayLike) -> jax.Array:
            return self.entry(index).joined()

        def phasor(self, index: ArrayLike) -> jax.Array:
            entry = self.entry(index)
            scale = lax.rsqrt(jnp.maximum(squared_size(entry), 1e-30))
            return lax.complex(entry.real * scale, entry.imag * scale)

    return Steered(*root)


def squared_size(entries: Split) -> jax.Array:
    return entries.real**2 + entries.imag**2


def _as_key(entry: Split) -> Stream:
    return Stream(*(lax.bitcast_convert_type(part, jnp.uint32) for part in entry))


def _hashed(stream: Stream, index: jax.Array, salt: Stream) -> Split:
    salted = Stream(stream.first ^ salt.first, stream.second ^ salt.second)
    return Split.of(salted.complex_normal(index))


class Directory(NamedTuple):
    """Where in the table each stream's indices are. A stream has a row, and each range a column.

    The table's last entry seeds any number that is not listed, such as a rare second attempt of a
    rejection sampler. So a directory that misses some costs efficiency, and adds no bias.
    """

    root: np.ndarray
    keys: np.ndarray
    """Of shape (2, streams), sorted by the first row."""
    starts: np.ndarray
    lengths: np.ndarray
    places: np.ndarray
    shares: np.ndarray
    """For each entry. They add up to 1, and to the same for every stream."""

    @property
    def entries(self) -> int:
        return len(self.shares)

    def stream(self, table: Split) -> Stream:
        """The stream of the realization that this table holds."""
        keys, starts, lengths, places = map(jnp.asarray, self[1:5])
        salt = _as_key(Split(table.real[-1], table.imag[-1]))

        def read(stream: Stream, index: jax.Array) -> Split:
            method = "compare_all" if keys.shape[1] <= 256 else "scan_unrolled"
            row = jnp.minimum(
                jnp.searchsorted(keys[0], stream.first, method=method), len(starts) - 1
            )
            is_known = (keys[0][row] == stream.first) & (keys[1][row] == stream.second)
            place = jnp.int32(-1)
            for column in range(starts.shape[1]):
                offset = index - starts[row, column]
                is_within = is_known & (offset < lengths[row, column])
                place = jnp.where(is_within, places[row, column] + offset.astype(jnp.int32), place)

            def listed() -> Split:
                at = jnp.maximum(place, 0)
                return Split(*(x.at[at].get(mode="promise_in_bounds") for x in table))

            def mixed() -> Split:
                pairs = zip(listed(), _hashed(stream, index, salt), strict=True)
                return Split(*(jnp.where(place >= 0, own, other) for own, other in pairs))

            return lax.cond((place >= 0).all(), listed, mixed)

        return reading_stream(Stream(*jnp.asarray(self.root)), read)


def survey(function: Callable[..., Any], *arguments: Any) -> Directory:
    """List the random numbers on which `function(stream, *arguments)` depends, from a few calls."""
    seen: dict[tuple[int, int], np.ndarray] = defaultdict(lambda: np.zeros(0, np.uint32))

    def note(first: Any, second: Any, index: Any) -> np.ndarray:
        keys = np.stack([np.ravel(first), np.ravel(second)])
        order = np.lexsort(keys)
        cuts = np.flatnonzero((keys[:, order[1:]] != keys[:, order[:-1]]).any(0)) + 1
        for group in np.split(order, cuts) if order.size else ():
            key = tuple(keys[:, group[0]].tolist())
            seen[key] = np.union1d(seen[key], np.ravel(index)[group])
        return np.asarray(index)

    @jax.jit
    def call(root: Stream, number: jax.Array, arguments: tuple[Any, ...]) -> Any:
        def read(stream: Stream, index: jax.Array) -> Split:
            # The compiler drops a pure callback whose answer goes unused, and so its numbers.
            words = jnp.broadcast_arrays(*stream, index)
            shape = jax.ShapeDtypeStruct(words[2].shape, jnp.uint32)
            index = jax.pure_callback(note, shape, *words, vmap_method="broadcast_all")
            return _hashed(stream, index, root.fork(number))

        return function(reading_stream(root, read), *arguments)

    root = seed_stream(0)
    for number in range(_SURVEYED_DRAWS):
        jax.block_until_ready(call(root, np.uint32(number), arguments))
    return _directory(root, seen or {(0, 0): np.zeros(1, np.uint32)})


def _directory(root: Stream, seen: dict[tuple[int, int], np.ndarray]) -> Directory:
    keys = sorted(seen)
    ranges = [_ranges(seen[key].astype(np.int64)) for key in keys]
    shape = len(keys), max(len(starts) for starts, _ in ranges)
    starts, lengths = np.full(shape, _NO_INDEX, np.uint32), np.zeros(shape, np.uint32)
    for row, (own_starts, own_lengths) in enumerate(ranges):
        starts[row, : len(own_starts)], lengths[row, : len(own_starts)] = own_starts, own_lengths
    places = (lengths.cumsum().reshape(shape) - lengths).astype(np.int32)
    sizes = np.append(lengths.sum(1), 1).astype(int)
    shares = np.repeat(1 / (sizes * len(sizes)), sizes)
    return Directory(np.array(root), np.array(keys, np.uint32).T, starts, lengths, places, shares)


def _ranges(indices: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The starts and lengths of the longest few runs of nearby indices."""
    cuts = np.flatnonzero(np.diff(indices) > _MOST_RANGES)
    starts, ends = indices[np.append(0, cuts + 1)], indices[np.append(cuts, -1)]
    longest = np.sort(np.argsort(starts - ends, kind="stable")[:_MOST_RANGES])
    return starts[longest], (ends - starts + 1)[longest]
