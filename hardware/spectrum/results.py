"""What `busy_bands` returns."""

import dataclasses
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple, Self

import numpy as np

from ...detectors.support import checks
from ...engine.display.listing import Layout
from ...engine.display.tabular import Tabular
from ...engine.display.text import counted
from ..formats.sigmf_output import annotated
from ..recording import Recording, Stretch
from . import figures
from .background import Background

if TYPE_CHECKING:
    from matplotlib.axes import Axes


class Columns(NamedTuple):
    """What a piece adds to some columns of a picture."""

    places: np.ndarray
    power: np.ndarray
    frames: np.ndarray


@dataclasses.dataclass
class Tuning:
    """The segments of one channel and centre frequency, which share their noise."""

    segments: list[int]
    noise_power: np.ndarray
    """In each bin, in the file's own units. Its mean over the band is the noise's power."""
    notes: list[str]
    shown: set[int]
    span: tuple[int, int]
    """The segments and the samples that the picture covers."""
    busy_frames: np.ndarray
    frames: int
    column_power: np.ndarray
    column_frames: np.ndarray
    unit: float

    @classmethod
    def empty(
        cls,
        segments: list[int],
        shown: list[int],
        span: tuple[int, int],
        columns: int,
        noise: Background,
        bins: np.ndarray,
    ) -> Self:
        unit = noise.scale**-2
        described = segments, noise.floor.power[bins] * unit, noise.floor.notes(), set(shown), span
        picture = np.zeros((columns, len(bins)), np.float32), np.zeros(columns)
        return cls(*described, np.zeros(len(bins)), 0, *picture, unit)

    @property
    def occupancy(self) -> np.ndarray:
        """The share of the time for which each bin is busy."""
        return self.busy_frames / max(self.frames, 1)

    @property
    def spectrogram(self) -> np.ndarray:
        """Mean power of shape (columns, bins) over `span`, and NaN where nothing was read."""
        frames = np.where(self.column_frames > 0, self.column_frames, np.nan)
        return self.column_power * (self.unit / frames[:, None])

    def columns_of(self, power: np.ndarray, stretch: Stretch, hop: int) -> Columns | None:
        if stretch.segment not in self.shown or not len(self.column_frames):
            return None
        # Each frame's place among those that the span could hold.
        frames = (stretch.start - self.span[0]) // hop + np.arange(len(power))
        places = frames * len(self.column_frames) // ((self.span[1] - self.span[0]) // hop - 1)
        places, starts, counts = np.unique(places, return_index=True, return_counts=True)
        sums = [part.sum(0) for part in np.split(power, starts[1:])]
        return Columns(places, np.array(sums), counts)

    def add(self, frames: int, busy: np.ndarray, columns: Columns | None) -> None:
        self.frames += frames
        self.busy_frames += busy
        if columns is not None:
            self.column_power[columns.places] += columns.power
            self.column_frames[columns.places] += columns.frames


@dataclasses.dataclass(frozen=True)
class BusyBands(Tabular):
    """One entry per rectangle, in order of segment and start."""

    _dimension: ClassVar = "band"

    recording: Recording
    segment: np.ndarray
    start: np.ndarray
    stop: np.ndarray
    low: np.ndarray
    high: np.ndarray
    """The frequency edges, from the centre and as shares of the rate."""
    snr_db: np.ndarray
    """Within the rectangle."""
    frequencies: np.ndarray = dataclasses.field(repr=False)
    """Of the bins, as shares of the rate."""
    tunings: list[Tuning] = dataclasses.field(repr=False)
    scanned: int
    impulses: int
    """About how many short rises of the whole band were taken for noise."""
    interrupted: bool

    @property
    def occupancy(self) -> float:
        """The share of the time and band that is busy."""
        frames = sum(tuning.frames for tuning in self.tunings)
        return float(sum(tuning.busy_frames.mean() for tuning in self.tunings) / frames)

    @property
    def notes(self) -> list[str]:
        """How the noise was read, where that is ambiguous."""
        notes = list(dict.fromkeys(note for tuning in self.tunings for note in tuning.notes))
        if self.impulses:
            notes.append(
                f"About {self.impulses:,} rise(s) of the whole band, each about a frame long or "
                "less, were taken for impulsive noise. If they are bursts, lower length."
            )
        return notes

    def hertz(self, shares: np.ndarray, segment: np.ndarray | int) -> np.ndarray:
        """On the air where the centre frequency is known, and else from the centre."""
        centres = np.array([each.frequency or 0 for each in self.recording.segments])
        return centres[segment] + shares * (self.recording.rate or np.nan)

    def to_table(self) -> dict[str, np.ndarray]:
        """Equal columns, with seconds and hertz too where the rate is known."""
        names = ("segment", "start", "stop", "low", "high", "snr_db")
        table = {name: getattr(self, name).copy() for name in names}
        if rate := self.recording.rate:
            table |= {f"{name}_s": table[name] / rate for name in ("start", "stop")}
            table |= {f"{x}_hz": self.hertz(table[x], self.segment) for x in ("low", "high")}
        return table

    def to_sigmf(self) -> str:
        """The text of a `.sigmf-meta` file. Frequency edges need the rate."""
        table = {name: column.tolist() for name, column in self.to_table().items()}
        stretches = map(Stretch, table["segment"], table["start"], table["stop"])
        bands = zip(table["low_hz"], table["high_hz"], strict=True) if "low_hz" in table else None
        return annotated(self.recording, stretches, "quicksense", bands)

    def plot(
        self,
        ax: "Axes | None" = None,
        *,
        kind: str = "spectrogram",
        tuning: int = 0,
        label: str | None = None,
        **line: Any,
    ) -> "Axes":
        """Draw the spectrogram of one of the `tunings`, with the busy sub-bands outlined.

        `kind` is "spectrogram", or "occupancy" or "noise" for that of each bin.
        """
        chosen = self.tunings[checks.whole_number("tuning", tuning, 0, len(self.tunings) - 1)]
        return figures.bands(self, chosen, kind).plot(ax, label, line)

    def _layout(self) -> Layout:
        in_units = ("start_s", "stop_s", "low_hz", "high_hz")
        edges = in_units if self.recording.rate else ("start", "stop", "low", "high")
        facts = f"{counted(len(self.start), 'band')} in {self.scanned:,} samples"
        facts += ", stopped by Ctrl-C" if self.interrupted else f", {self.occupancy:.2%} busy"
        name = self.recording.path.name
        return Layout(("segment", *edges, "snr_db"), name, facts=facts, notes=self.notes)
