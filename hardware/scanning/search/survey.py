"""A first look at one channel's segments, which decides how the whole of them is read."""

from typing import Literal, NamedTuple

import numpy as np

from ...formats.views import stored_type
from ...recording import Recording, Stretch, thinned
from .arrays import CELL, FRAME, block_means, cumulative, runs, spans, widened
from .cells import Cells, read_cells
from .floor import Floor, trace_floor
from .likeness import is_steady, is_tone, steady_share, whole_frames

_NARROW_SHARE, _NARROW_RISE = 0.5, 10
_HUMP_RISE, _HUMP_SHARE = 3, 0.2
_FEWEST_SILENCES = 8
_LONGEST_IMPULSE = 4
"""In cells."""


class Track(NamedTuple):
    """The noise's power, in the file's units, in each frame of some stretches."""

    stretches: np.ndarray
    offsets: np.ndarray
    level: np.ndarray

    def power(
        self, segment: np.ndarray, sample: np.ndarray, choose: np.ufunc = np.minimum
    ) -> np.ndarray:
        """At each of these samples. Between two stretches, `choose` picks from their ends."""
        owners, starts, stops = self.stretches.T
        span = int(max(stops.max(), sample.max(initial=0))) + 1
        piece = (owners * span + starts).searchsorted(segment * span + sample, "right") - 1
        piece = np.maximum(piece, 0)
        place = np.clip(sample - starts[piece], 0, stops[piece] - starts[piece])
        own = self.level[(self.offsets[piece] + place) // FRAME]
        following = np.append(self.level[self.offsets[1:] // FRAME], self.level[-1])[piece]
        is_past = (owners[piece] < segment) | (sample >= stops[piece])
        return np.where(is_past, choose(own, following), own)


class Survey(NamedTuple):
    """Of all the samples, or of evenly spread pieces if there are many."""

    cells: Cells
    floor: Floor | None
    track: Track
    reading: Literal["floor", "given", "fixed", "always_on", "squelched"]
    """The floor is traced, held to given stretches or fixed at a given power. For the last two,
    every sample that is not silent is busy."""
    readings: set[str]
    """The ambiguities that were met, by their names in `notes`."""

    def quiet_stretches(self) -> list[Stretch]:
        """With short impulses, which are part of the noise, but not those as long as a burst."""
        cells, is_quiet = self.cells, self.cells.is_valid.copy()
        if self.floor is not None:
            is_quiet &= self.floor.is_quiet | _short_gaps(cells, self.floor)
        first, last = runs(np.isin(np.arange(len(is_quiet)), cells.blanked))
        is_long = last - first > _LONGEST_IMPULSE
        starts, stops = runs(
            is_quiet & ~widened(spans(first[is_long], last[is_long], len(is_quiet)))
        )
        return [Stretch(*row) for row in self.cells.located(starts * CELL, stops * CELL).tolist()]


def survey(
    recording: Recording,
    stretches: list[Stretch],
    given: list[Stretch],
    noise_power: float | None = None,
) -> Survey:
    """With `given` stretches of noise, only those are looked at."""
    pieces = thinned(sorted(given) or stretches)
    cells = read_cells(recording, pieces)
    floor = trace_floor(cells, bool(given))
    silent = int((cells.silences[1] - cells.silences[0]).sum())
    level, readings = np.zeros(len(cells.spectra)), set()
    if noise_power is not None:
        reading, level = "fixed", level + noise_power
    elif floor is None or 2 * silent > sum(stop - start for _, start, stop in pieces):
        reading = "squelched"
    else:
        reading, readings = ("given", floor.readings) if given else _interpret(cells, floor)
        if stored_type(recording.segments[0])[1]:
            # Real samples fill half of the band by their nature.
            readings = readings - {"narrow_floor"}
        if reading != "squelched":
            level = floor.level.astype(float) * cells.scale**2
        if given:
            level = _by_stretch(cells, level)
        if reading == "always_on":
            level *= max(1 - steady_share(cells, floor.is_quiet), 1e-12)
    if reading in ("always_on", "squelched") and not given and cells.is_valid.any():
        readings = {reading}
    return Survey(cells, floor, Track(np.array(pieces), cells.offsets, level), reading, readings)


def _by_stretch(cells: Cells, level: np.ndarray) -> np.ndarray:
    """Give each stretch its own mean where that is far from `level`, as across a step in gain."""
    totals, counts = (
        np.add.reduceat(x, cells.offsets // CELL, dtype=float)
        for x in (cells.power * cells.is_valid, cells.is_valid)
    )
    frames = np.diff(cells.offsets // FRAME, append=len(level))
    own = (
        np.where(counts >= FRAME // CELL, totals / np.maximum(counts, 1), np.nan).repeat(frames)
        * cells.scale**2
    )
    return np.where((own > 1.5 * level) | (own < level / 1.5), own, level)


def _interpret(
    cells: Cells, floor: Floor
) -> tuple[Literal["floor", "always_on", "squelched"], set[str]]:
    """Whether the lowest level is noise at all."""
    # One that goes on from the piece before is not another.
    silences = (
        len(cells.silences[0]) and 1 + np.isin(cells.silences[0], cells.offsets, invert=True).sum()
    )
    has_bursts = _has_bursts(cells, floor)
    readings = floor.readings | ({"losses"} if silences else set())
    if is_steady(cells, floor.is_quiet):
        if is_tone(cells, floor.is_quiet) and (has_bursts or _has_bursts_beside(cells, floor)):
            return "floor", readings | {"spur"}
        return "squelched" if silences else "always_on", set()
    if silences > _FEWEST_SILENCES and not has_bursts:
        return "squelched", set()
    return "floor", readings | _shape_readings(cells, floor)


def busy_unless_silent(cells: Cells) -> np.ndarray:
    """Rows of start, stop and alarm, for a recording with no noise to compare with."""
    ends = cells.offsets + [stop - start for _, start, stop in cells.stretches]
    is_busy = spans(cells.offsets, ends, len(cells.samples))
    starts, stops = runs(is_busy & ~spans(*cells.silences, len(is_busy)))
    # A stretch's last, partial cell is never tested for silence.
    is_real = (stops - starts >= CELL) | ~np.isin(starts, cells.silences[1])
    return np.column_stack([starts, stops, starts])[is_real]


def _short_gaps(cells: Cells, floor: Floor) -> np.ndarray:
    """Those between strong bursts that are too short for the floor's blocks, less their ends."""
    ratio = cells.power / floor.level.repeat(FRAME // CELL)
    starts, stops = runs(~widened(widened(ratio > 30)))
    sums, length = cumulative(ratio), stops - starts
    is_gap = (length < 3 * floor.blocks.size) & (sums[stops] - sums[starts] < 1.5 * length)
    return spans(starts[is_gap], stops[is_gap], len(ratio))


def _has_bursts(cells: Cells, floor: Floor) -> bool:
    frames = block_means(cells.power, FRAME // CELL)
    return bool((frames > floor.level * (1.3 + 6 * floor.blocks.deviation)).any())


def _has_bursts_beside(cells: Cells, floor: Floor) -> bool:
    """A tone hides weak bursts in the total power, but not where all sub-bands weigh alike."""
    usual = cells.spectra[whole_frames(floor.is_quiet)].mean(0)
    frames = whole_frames(cells.is_valid)
    gain = floor.level[frames] / np.median(floor.level)
    means = block_means((cells.spectra[frames] / np.maximum(usual, 1e-30)).mean(1) / gain, 8)
    return len(means) > 0 and bool(means.max() > 1.3 * np.quantile(means, 0.1))


def _shape_readings(cells: Cells, floor: Floor) -> set[str]:
    """Whether the floor's spectrum could be that of a signal that never stops."""
    if not len(frames := whole_frames(floor.is_quiet)):
        return set()
    spectrum = cells.spectra[frames].mean(0)
    if spectrum.mean() > _NARROW_RISE * np.quantile(spectrum, _NARROW_SHARE / 4):
        return {"narrow_floor"}
    # A filter's skirts and ripple leave most of the band at one level, with nothing far above it.
    usual = np.median(spectrum)
    is_hump = spectrum > usual * (_HUMP_RISE + 3 / np.sqrt(len(frames)))
    return {"hump"} if (spectrum - usual) @ is_hump > _HUMP_SHARE * spectrum.sum() else set()
