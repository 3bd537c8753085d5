"""Some stretches of a recording, reduced to their power in time and in frequency."""

import dataclasses
import math

import numpy as np
import scipy

from ...recording import Recording, Stretch
from .arrays import CELL, CELLS_PER_FRAME, FRAME, mean_power, power_of, runs, spaced, spans
from .dc import offsets_in_gaps, track_dc
from .impulses import blank

BANDS = 64
"""How many sub-bands of equal width a spectrum is reduced to."""
TOGGLE_POWER = 0.55
"""A little over the power, in squared steps, of I and Q that each flip between two levels."""
_SHORTEST_SILENCE = 16
_TILE = 2**17
"""Samples that stay in the cache from one operation to the next."""
_LOUDEST = 1e8
"""Over the usual size. The fourth power of a larger value could overflow."""


@dataclasses.dataclass(frozen=True)
class Cells:
    """The stretches lie end to end. Each begins a frame, and padding follows it."""

    stretches: list[Stretch]
    offsets: np.ndarray
    """Where each stretch begins in `samples`."""
    samples: np.ndarray
    """Over `scale`, less the DC offset, and with impulses turned down."""
    scale: float
    dc: np.ndarray
    """In each frame, in the file's units."""
    power: np.ndarray
    """The mean of each cell."""
    spectra: np.ndarray
    """The power in each sub-band of each frame, from 0 Hz upwards, without the bin at 0 Hz."""
    is_valid: np.ndarray
    """Whether each cell is free of silence and of padding."""
    silences: tuple[np.ndarray, np.ndarray]
    """The samples at which each run of exact zeros starts and stops."""
    step: float
    """The quantisation step if the noise is under it, and otherwise 0."""
    toggles: bool
    """Whether such noise lies between two levels, where its power says little of the input's."""
    impulses: int
    longest_impulse: int
    blanked: np.ndarray
    """The cells that were turned far down."""

    def located(self, starts: np.ndarray, stops: np.ndarray) -> np.ndarray:
        """Rows of segment, start and stop for spans of `samples` that cross no padding."""
        owner = self.offsets.searchsorted(starts, "right") - 1
        segment, first, last = np.array(self.stretches)[owner].T
        shift = first - self.offsets[owner]
        return np.column_stack([segment, starts + shift, np.minimum(stops + shift, last)])


def read_cells(recording: Recording, stretches: list[Stretch]) -> Cells:
    lengths = np.array([stop - start for _, start, stop in stretches])
    ends = np.cumsum((lengths // FRAME + 1) * FRAME)
    offsets = np.append(0, ends[:-1])
    samples, scale, centre = _load(recording, stretches, offsets, int(ends[-1]))
    is_inside = spans(offsets // CELL, (offsets + lengths) // CELL, len(samples) // CELL)
    step, toggles = _quantisation(samples, is_inside)
    silences = _silences(samples, is_inside & (step == 0), 1.5 / scale if centre else 0)
    is_valid = is_inside.copy()
    is_valid[spans(silences[0] // CELL, -(-silences[1] // CELL), len(is_valid))] = False

    frames, is_whole = (
        samples.reshape(-1, FRAME),
        np.asarray(is_valid.reshape(-1, CELLS_PER_FRAME).all(1)),
    )
    dc, noise = track_dc(samples, is_whole, step**2 / 4)
    tiles = [slice(n, n + _TILE // FRAME) for n in range(0, len(frames), _TILE // FRAME)]
    power = np.concatenate(
        [mean_power(np.subtract(frames[x], dc[x, None], frames[x]), CELL) for x in tiles]
    )
    invalid = np.flatnonzero(~is_valid)
    samples.reshape(-1, CELL)[invalid], power[invalid] = 0, 0
    gaps, offsets_left = offsets_in_gaps(samples, power, 0 if step else noise)
    frames[gaps] -= offsets_left[:, None] * (frames[gaps] != 0)
    dc[gaps] += offsets_left
    power.reshape(-1, CELLS_PER_FRAME)[gaps] = mean_power(frames[gaps], CELL).reshape(
        -1, CELLS_PER_FRAME
    )
    impulses = blank(samples, power, step**2 / 2)
    # Noise far under one step leaves long runs with no power at all, and a ratio needs some.
    power += np.float32(step**2 / 200)
    spectra = np.concatenate([_spectra(frames[x]) for x in tiles])
    measured = power, spectra, is_valid, silences, step, toggles
    dc = dc.astype(complex) * scale + complex(centre, centre)
    return Cells(stretches, offsets, samples, scale, dc, *measured, *impulses)


def _load(
    recording: Recording, stretches: list[Stretch], offsets: np.ndarray, length: int
) -> tuple[np.ndarray, float, int]:
    """The samples as complex64 of a size near 1, and the scale and the centre that undo that."""

    def stored(stretch: Stretch) -> np.ndarray:
        return recording.segments[stretch.segment].pairs(stretch.start, stretch.stop)

    glimpses = [np.array(stored(each)) for each in _glimpses(stretches)]
    kind = glimpses[0].dtype
    centre = 2 ** (8 * kind.itemsize - 1) if kind.kind == "u" else 0
    some = np.concatenate(glimpses).astype(float)
    sizes = np.abs(some[np.isfinite(some) & (some != centre)] - centre)
    if not len(sizes) and kind.kind == "f":
        # The glimpses all fell in silence.
        sizes = np.array([np.abs(recording.read(*each)).max() for each in stretches])
    scale = 2.0 ** round(math.log2(np.median(sizes[sizes > 0]))) if sizes.any() else 1.0
    pairs, exact = np.empty((length, 2), np.float32), np.result_type(kind, np.float32)
    for stretch, offset, end in zip(stretches, offsets, [*offsets[1:], length], strict=True):
        part = stored(stretch)
        pairs[offset + len(part) : end] = 0
        for first in range(0, len(part), _TILE):
            tile = part[first : first + _TILE]
            own = pairs[offset + first :][: len(tile)]
            with np.errstate(over="ignore"):
                np.multiply(tile, exact.type(1 / scale), own, dtype=exact, casting="same_kind")
            if centre:
                own -= np.float32(centre / scale)
            if kind.kind == "f" and not -_LOUDEST < own.min() <= own.max() < _LOUDEST:
                start = stretch.start + first
                recording.read(stretch.segment, start, start + len(tile))  # It refuses NaN.
                np.clip(own, -_LOUDEST, _LOUDEST, own)
    return pairs.view(np.complex64)[:, 0], scale, centre


def _glimpses(stretches: list[Stretch]) -> list[Stretch]:
    """A few short spans from all over."""
    chosen = stretches[:: -(-len(stretches) // 8)]
    return [
        Stretch(segment, first, min(first + 256, stop))
        for segment, start, stop in chosen
        for first in range(start, stop, -(-(stop - start) * len(chosen) // 8))
    ]


def _quantisation(samples: np.ndarray, is_inside: np.ndarray) -> tuple[float, bool]:
    """The step, if many short blocks flicker between neighbouring levels, and if the DC does."""
    size = 4 * CELL
    blocks = samples.reshape(-1, size)[spaced(np.flatnonzero(is_inside[3::4]), 2**11)]
    levels = np.unique(spaced(blocks, 2**9).view(np.float32))
    if len(levels) < 2:
        return 0.0, False
    step = float(np.diff(levels).min())
    is_faint = blocks.var(1) < TOGGLE_POWER * step**2
    # One change in a block is the edge of a pulse in a file with no noise.
    is_flickering = is_faint & (np.count_nonzero(np.diff(blocks), 1) > 1)
    if is_flickering.mean() < 0.005:
        return 0.0, False
    places = (blocks[is_faint].mean(1).view(np.float32) - levels[0]) / step
    return step, bool(np.mean(np.abs(places - places.round()) > 0.3) > 0.01)


def _silences(
    samples: np.ndarray, is_candidate: np.ndarray, zero: float
) -> tuple[np.ndarray, np.ndarray]:
    """Runs of one value that is 0, or for unsigned types within `zero` of the range's middle.

    If there are none, a constant that fills much of the time is silence on an offset.
    """
    cells = samples.reshape(-1, CELL)
    found = np.flatnonzero(cells[:, 0] == cells[:, -1])
    found = found[is_candidate[found]]
    is_zero = np.abs(cells[found, 0]) <= zero
    if not is_zero.any() and len(found) > len(cells) / 4:
        values, counts = np.unique(spaced(cells[found, 0], 2**10), return_counts=True)
        is_zero = cells[found, 0] == values[counts.argmax()]
    found = found[is_zero]
    is_silent = np.zeros(len(cells), bool)
    is_silent[found] = (cells[found] == cells[found, :1]).all(1)
    first, last = runs(is_silent)
    value = cells[first, :1]
    before = (cells[first - 1, ::-1] == value).cumprod(1).sum(1) * is_candidate[first - 1]
    after = (cells[last] == value).cumprod(1).sum(1) * is_candidate[last]
    starts, stops = first * CELL - before, last * CELL + after
    # Two that share a cell would overlap once they are rounded to cells.
    is_apart = np.append(True, starts[1:] // CELL >= -(-stops[:-1] // CELL))[: len(starts)]
    starts, stops = starts[is_apart], stops[np.roll(is_apart, -1)]
    is_long = stops - starts >= _SHORTEST_SILENCE
    return starts[is_long], stops[is_long]


def _spectra(frames: np.ndarray) -> np.ndarray:
    bins = np.asarray(scipy.fft.fft(frames))
    bins[:, 0] = 0
    return mean_power(bins, FRAME // BANDS).reshape(-1, BANDS) / np.float32(FRAME)


def power_variance(cells: Cells, is_chosen: np.ndarray) -> float:
    """The variance of the chosen samples' power over its squared mean, which is 1 for noise.

    It is near 0 for a strong signal of constant envelope. Cells are compared only with others
    that are chosen near them in time, so that a level that drifts does not add to it.
    """
    chosen = np.flatnonzero(is_chosen)
    size = min(len(chosen), 2**9)
    groups = spaced(chosen[: len(chosen) // size * size].reshape(-1, size), 16)
    power = power_of(cells.samples.reshape(-1, CELL)[groups]).reshape(len(groups), -1)
    power = power[power.any(1)].astype(float)
    return float(np.median(power.var(1) / power.mean(1) ** 2)) if len(power) else 1.0
