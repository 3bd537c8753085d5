"""Samples of each part of a source, from which a detector's design is fitted."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from ...engine.models.parts import Part, check_finite, samples_of
from ...engine.models.source import Source
from ...engine.montecarlo.simulation import as_float32
from ...engine.montecarlo.streams import Stream, derived_seed, seed_stream
from ...engine.montecarlo.workers import available_workers

ROWS, LENGTH = 512, 512
GAINS = 16_384
_DESIGN = 11


def part_samples(part: Part) -> np.ndarray:
    """A row for each realization, as in all that follow."""
    return _checked(part, _rows(_part, part, 0))


def waveforms(source: Source) -> np.ndarray:
    return _checked(source.signal, _rows(_waveform, source, 1))


def amplitudes(source: Source) -> np.ndarray:
    """The complex gain at each sample, for a source of one receiver."""
    return _checked(source.channel, _rows(_amplitude, source, 2))


def steady_gains(source: Source) -> np.ndarray:
    """Power gains at evenly spaced quantiles, which reach into the deep fades."""
    if not source.depths:
        return np.ones(1)
    depths = -np.log1p(-(np.arange(GAINS) + 0.5) / GAINS)
    return _rows(_steady_gain, source, 3, depths.astype(np.float32))


def _part(part: Part, stream: Stream, index: jax.Array) -> jax.Array:
    return samples_of(part, stream, index)


def _waveform(source: Source, stream: Stream, index: jax.Array) -> jax.Array:
    return source.waveform(stream, index)


def _amplitude(source: Source, stream: Stream, index: jax.Array) -> jax.Array:
    links = source.links(stream, jnp.float32(1), None)
    return source.receive(stream, links, index, True).amplitude


def _steady_gain(source: Source, stream: Stream, depth: jax.Array) -> jax.Array:
    return source.links(stream, jnp.float32(1), depth).snr


def _rows(draw: Callable[..., Any], model: Any, purpose: int, inputs: Any = None) -> np.ndarray:
    """The streams are apart from those of any evaluation."""
    if inputs is None:
        inputs = np.tile(np.arange(LENGTH, dtype=np.int32), (ROWS, 1))
    root = seed_stream(derived_seed(purpose, _DESIGN))
    kernel = available_workers()._replace(platform="cpu").kernel(_mapped, "draw")
    return np.asarray(kernel(as_float32(model), root, inputs, draw=draw))


def _mapped(model: Any, root: Stream, inputs: jax.Array, draw: Callable[..., Any]) -> jax.Array:
    return jax.vmap(draw, (None, 0, 0))(model, root.fork(jnp.arange(len(inputs))), inputs)


def _checked(part: Any, samples: np.ndarray) -> np.ndarray:
    if isinstance(part, Part) and not np.isfinite(samples).all():
        check_finite(part)
    return samples
