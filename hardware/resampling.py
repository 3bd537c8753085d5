"""Recorded samples as the noise of any scenario."""

import dataclasses
import math
import os
from typing import Any, Self, TypeVar

import jax
import jax.numpy as jnp
import numpy as np

from ..detectors.support import checks
from ..detectors.support.processor import kept
from ..engine.models.parts import Draws, Noise
from .formats.readers import open_recording
from .noise import Noise as MeasuredNoise, estimate_noise
from .recording import Recording

Tree = TypeVar("Tree")

BLOCK = 32
"""The fewest samples that are replayed in their recorded order, which keeps impulses and colour."""
LONG_BLOCK = 2**16
"""The same for a recording whose power drifts or comes in bursts, which short blocks would mix."""
_FEWEST_MEANS = 16
_LEAST_MEMORY_ERRORS = 4
_SMALLEST_TABLE = 2**18


class RecordedNoise(Noise):
    """Blocks from random places in a recording. Build it with `of` or `hardware.recorded_noise`."""

    table: tuple[np.ndarray, np.ndarray] = dataclasses.field(repr=False)
    """I and Q, repeated so that a block may run past their end and replays share their code."""
    length: float
    block: int
    power_error: float = 0.0
    """The standard deviation of the logarithm of each realization's power."""

    @classmethod
    def of(cls, samples: Any, block: int | None = None) -> Self:
        """Take complex samples, less their mean. Their mean power is the nominal one.

        By default a block is about as long as the root of their number, or 65,536 samples if their
        power drifts or comes in bursts.
        """
        if not np.iscomplexobj(samples):
            raise checks.InputError(
                "The noise to replay must be complex samples, but it is real. Join I and Q as "
                "i + 1j * q, or give the file to hardware.recorded_noise."
            )
        samples = checked_samples("noise", samples)
        if block is None:
            usual = max(2 ** (len(samples).bit_length() // 2), BLOCK)
            block = LONG_BLOCK if has_long_memory(samples) else usual
        block = checks.whole_number("block", block, 1, 2**24)
        samples = checked_samples("noise", samples - samples.mean(dtype=complex))
        return cls.scaled(samples, block, mean_power(samples))

    @classmethod
    def scaled(cls, samples: np.ndarray, block: int, power: float) -> Self:
        """The samples as they are, in units of `power`."""
        size = max(2 ** (len(samples) - 1).bit_length(), _SMALLEST_TABLE) + block
        scaled = samples / np.float32(math.sqrt(power))
        return cls(
            (np.resize(scaled.real, size), np.resize(scaled.imag, size)), len(samples), block
        )

    def split(self, held_out: float) -> tuple[Self, Self]:
        """The recording's first part and its last share, in the units of the whole."""
        length = round(self.length)
        samples, cut = (self.table[0] + 1j * self.table[1])[:length], round(length * (1 - held_out))
        if min(cut, length - cut) < 2 * BLOCK:
            raise checks.InputError(
                f"held_out = {held_out:g} leaves under {2 * BLOCK} of the {length:,} recorded "
                "samples on one side. Give a longer recording, or change held_out."
            )

        def part(samples: np.ndarray) -> Self:
            own = self.scaled(samples, self.block, 1)
            return self.replace(table=own.table, length=own.length)

        return part(samples[:cut]), part(samples[cut:])

    def sample(self, stream: Draws, index: jax.Array) -> jax.Array:
        number, offset = jnp.divmod(index.astype(jnp.uint32), np.uint32(self.block))
        start = jnp.minimum(stream.uniform(number) * self.length, self.length - 1)
        place = kept(start, stream.stream.one()).astype(jnp.uint32) + offset
        real, imag = (jnp.asarray(x).at[place].get(mode="promise_in_bounds") for x in self.table)
        return jnp.exp(self.power_error / 2 * stream.normal()) * jax.lax.complex(real, imag)

    def recording(self) -> np.ndarray | None:
        real, imag = (part[: int(self.length)] for part in self.table)
        return None if self.power_error else real + 1j * imag


def recorded_noise(
    recording: Recording | str | os.PathLike[str],
    noise: Any = None,
    block: int | None = None,
    **opening: Any,
) -> RecordedNoise:
    """The noise of a recording, or of the file that `open_recording` reads with `opening`.

    `noise` gives its stretches, as in `busy_intervals`. By default they are found.
    """
    if not isinstance(recording, Recording):
        recording = open_recording(recording, **opening)
    elif opening:
        raise checks.InputError(
            f"{', '.join(opening)} applies to a path, not to an open recording."
        )
    return RecordedNoise.of(noise_samples(estimate_noise(recording, noise)), block)


def split_recordings(scenario: Tree, held_out: float) -> tuple[Tree, Tree] | None:
    """The scenario on the first part of each of its recordings, and on the rest, if it has any."""
    leaves, structure = jax.tree.flatten(scenario, lambda x: isinstance(x, RecordedNoise))
    if not any(isinstance(leaf, RecordedNoise) for leaf in leaves):
        return None
    pairs = [x.split(held_out) if isinstance(x, RecordedNoise) else (x, x) for x in leaves]
    first, last = zip(*pairs, strict=True)
    return structure.unflatten(first), structure.unflatten(last)


def noise_samples(noises: list[MeasuredNoise]) -> np.ndarray:
    """Without DC, in units of the noise."""
    used = [each for each in noises if each.is_given] or noises
    return np.concatenate([each.samples for each in dict.fromkeys(used)])


def checked_samples(name: str, samples: Any) -> np.ndarray:
    samples = np.asarray(samples, np.complex64).ravel()
    if len(samples) < 2 * BLOCK:
        raise checks.InputError(
            f"The {name} to replay must be at least {2 * BLOCK} samples, and it has "
            f"{len(samples)}. Give a longer stretch."
        )
    if not np.isfinite(samples).all() or not samples.any():
        fault = "holds NaN or infinity" if samples.any() else "is constant"
        raise checks.InputError(f"The {name} to replay {fault}. Give another stretch.")
    return samples


def mean_power(samples: np.ndarray) -> float:
    return float(np.mean(np.square(np.abs(samples), dtype=np.float64)))


def has_long_memory(samples: np.ndarray) -> bool:
    """Whether the mean power of several blocks varies more than if they were independent."""
    power = np.square(np.abs(samples[: len(samples) // BLOCK * BLOCK]), dtype=np.float64)
    means = power.reshape(-1, BLOCK).mean(1)
    expected = means.var(ddof=1)
    while (count := len(means) // 4) >= _FEWEST_MEANS:
        means, expected = means[: 4 * count].reshape(count, 4).mean(1), expected / 4
        if means.var(ddof=1) > expected * (1 + _LEAST_MEMORY_ERRORS * math.sqrt(2 / count)):
            return True
    return False
