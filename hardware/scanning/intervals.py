"""The intervals in which a recording's channel is busy."""

import dataclasses
import functools
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from ...detectors.block.contract import BlockDetector
from ...detectors.change.cusum import Cusum
from ...detectors.contract import Detector
from ...detectors.support import checks
from ...detectors.support.processor import on_host
from ...engine.display.listing import Layout
from ...engine.display.tabular import Tabular
from ...engine.display.text import counted
from ...engine.montecarlo.progress import Report, reporting
from ...engine.montecarlo.streams import check_seed
from ..recording import Recording, Stretch, in_memory
from . import figures
from .measures import Measures, measure
from .passes import searched, watched
from .watchers import ByBlocks, BySamples, Setting, check_mtfa

if TYPE_CHECKING:
    from matplotlib.axes import Axes


SEARCH_MTFA = 1e8
_LONGEST = 2**62


@dataclasses.dataclass(frozen=True)
class BusyIntervals(Tabular):
    """One value per interval. Indices are 0-based, and an interval excludes its `stop`."""

    _dimension: ClassVar = "interval"

    segment: np.ndarray
    start: np.ndarray
    """Where the burst most likely began, at or before `alarm`."""
    stop: np.ndarray
    alarm: np.ndarray
    """The sample at which the detector, or the search's evidence, crossed the threshold."""
    release: np.ndarray
    """The sample at which the channel was declared free again, or else the end of the segment.
    For the search it is `stop`."""
    recording: Recording
    watcher: BySamples | ByBlocks | None = dataclasses.field(repr=False)
    """None for the search."""
    settings: list[Setting] = dataclasses.field(repr=False)
    """One for each segment."""
    scanned: int
    """Samples. It is less than the recording's length only after Ctrl-C."""
    notes: list[str]
    """How anything ambiguous was read, and what else a user should know."""
    noise_power: np.ndarray = dataclasses.field(repr=False)
    dc: np.ndarray = dataclasses.field(repr=False)
    """Both at each interval, in the file's units."""
    floor: Callable[[int, np.ndarray], np.ndarray] = dataclasses.field(repr=False)
    """The noise's power at some samples of a segment."""
    has_impulses: bool = dataclasses.field(default=False, repr=False)
    """Whether the search read any as noise. They are then left out of the measures too."""

    def stretches(self) -> list[Stretch]:
        rows = np.column_stack([self.segment, self.start, self.stop]).tolist()
        return [Stretch(*row) for row in rows]

    @property
    def occupancy(self) -> float:
        """The share of the scanned samples that are busy."""
        return int((self.stop - self.start).sum()) / self.scanned

    @functools.cached_property
    def _measures(self) -> Measures:
        rows = np.column_stack([self.segment, self.start, self.stop])
        noises = [each.noise for each in self.settings]
        return measure(self.recording, rows, self.noise_power, self.dc, noises, self.has_impulses)

    @property
    def snr_db(self) -> np.ndarray:
        """Over the noise of the whole band. NaN if the interval is no louder than that."""
        return self._measures.snr_db

    @property
    def centre(self) -> np.ndarray:
        """The middle of the occupied band, in cycles per sample from the tuned frequency."""
        return self._measures.centre

    @property
    def bandwidth(self) -> np.ndarray:
        """The width that holds 99% of the signal's power, in cycles per sample."""
        return self._measures.bandwidth

    def to_table(self) -> dict[str, np.ndarray]:
        """Columns as `pandas.DataFrame` takes them, with seconds and hertz if the rate is known."""
        names = ("segment", "start", "stop", "alarm", "release", *Measures._fields)
        table = {name: getattr(self, name).copy() for name in names}
        if rate := self.recording.rate:
            tuned = np.array([each.frequency or 0 for each in self.recording.segments], float)
            table |= {
                "start_s": self.start / rate,
                "stop_s": self.stop / rate,
                "centre_hz": tuned[self.segment] + self.centre * rate,
                "bandwidth_hz": self.bandwidth * rate,
            }
        return table

    @on_host()
    def statistic(self, segment: int, samples: int) -> np.ndarray:
        """The statistic at each of a segment's first samples. NaN while waiting for a release.

        The search has many, so this gives what they are made of: the power over the floor.
        """
        part = self.recording.segments[segment]
        stretch = Stretch(segment, part.first, min(part.first + samples, part.stop))
        if self.watcher is None:
            power = np.abs(self.recording.read(*stretch) - self.settings[segment].noise.dc) ** 2
            with np.errstate(divide="ignore", invalid="ignore"):
                return power / self.floor(segment, np.arange(*stretch[1:]))
        scan = self.watcher.scan(self.settings[segment], keeps_statistic=True)
        chunks = scan.chunks(self.recording, stretch)
        values = np.concatenate([x.statistic.ravel() for x in chunks if x.statistic is not None])
        if isinstance(self.watcher, BySamples):
            is_shown = (self.segment == segment) & (self.alarm < stretch.stop)
            for alarm, release in (
                np.column_stack([self.alarm, self.release])[is_shown] - part.first
            ):
                values[alarm + 1 : release + 1] = np.nan
        return values[: stretch.stop - part.first]

    def plot(
        self,
        ax: "Axes | None" = None,
        *,
        kind: str = "power",
        label: str | None = None,
        **line: Any,
    ) -> "Axes":
        """Draw the power and the noise floor from the start, with the intervals shaded.

        `kind` is "power"; "statistic" for a named detector, or "bands" for the search; or
        "occupancy" for the busy share along the whole recording.
        """
        panels = figures.intervals(figures.picture(self))
        return panels[checks.choice("kind", kind, panels)].plot(
            ax, label, line, self.recording.rate
        )

    def _layout(self) -> Layout:
        # The other columns are measured by reading the recording again, which printing must not do.
        table = {name: getattr(self, name) for name in ("segment", "start", "stop", "alarm")}
        if rate := self.recording.rate:
            table |= {"start_s": self.start / rate, "stop_s": self.stop / rate}
        facts = f"{counted(len(self.start), 'interval')} in {self.scanned:,} samples"
        facts += f", {self.occupancy:.2%} busy" if self.scanned else ""
        facts += ", stopped by Ctrl-C" if self.scanned < self.recording.samples else ""
        name = self.recording.path.name
        return Layout(list(table), name, facts=facts, notes=self.notes, table=table)


@on_host()
def busy_intervals(
    recording: Recording | np.ndarray,
    detector: Detector | BlockDetector | None = None,
    *,
    noise: Any = None,
    noise_power: float | None = None,
    mtfa: float | None = None,
    threshold: float | None = None,
    resume: Detector | None = None,
    resume_threshold: float | None = None,
    block: int = 256,
    min_gap: int = 0,
    min_length: int = 0,
    rate: float | None = None,
    seed: int = 0,
    progress: bool | Report = True,
) -> BusyIntervals:
    """Find the bursts in every segment. Ctrl-C keeps what is done.

    Args:
        recording: From `open_recording`, or complex samples of shape (N,) or (rows, N).
        detector: A sequential one with a bounded state, or a block detector for one receiver. It
            runs exactly as written, on a fixed noise power. The default is a search over
            strengths, lengths and sub-bands, above a floor that may move. With a threshold or
            `resume` and no detector, it is CUSUM designed for 0 dB.
        noise: Stretches of noise alone: [start, stop], [segment, start, stop] or a list of those.
            By default they are found.
        noise_power: The search's floor in the file's units, for a recording that is never idle.
        mtfa: The mean number of samples between false alarms to aim at: by default 1e8 for the
            search and 1e6 for a detector.
        resume: The sequential detector that ends an interval: by default the mirror, or else a
            reversed CUSUM for 0 dB.
        block: The samples that a block detector takes at a time.
        min_gap: Intervals that are fewer samples apart are joined.
        min_length: Intervals that are then shorter are dropped.
        rate: Samples per second, in place of the recording's.
        seed: That of the resampled noise on which a detector's threshold is calibrated.
    """
    if not isinstance(recording, np.ndarray) and not hasattr(recording, "__array__"):
        checks.instance("The recording", recording, Recording, "hardware.open_recording(path)")
    opened = recording if isinstance(recording, Recording) else in_memory(recording)
    if rate is not None:
        opened = dataclasses.replace(opened, rate=checks.number("rate", rate, 1e-6, 1e15))
    min_gap = checks.whole_number("min_gap", min_gap, 0, _LONGEST)
    min_length = checks.whole_number("min_length", min_length, 0, _LONGEST)
    if detector is None and any(x is not None for x in (threshold, resume, resume_threshold)):
        detector = Cusum(0)
    if noise_power is not None:
        noise_power = checks.number("noise_power", noise_power, 1e-100, 1e100)
        if detector is not None or noise is not None:
            raise checks.InputError(
                f"noise_power={noise_power:g} is the search's floor, and goes with neither noise "
                "nor a named detector. Drop it, or those."
            )
    seed, watcher = check_seed(seed), None
    if isinstance(detector, BlockDetector):
        watcher = ByBlocks(detector, block, threshold)
    elif detector is not None:
        watcher = BySamples(detector, resume, threshold, resume_threshold)
    with reporting(progress, "search" if detector is None else detector.name, "samples") as report:
        if watcher is None:
            mtfa = check_mtfa(SEARCH_MTFA if mtfa is None else mtfa)
            # The search cuts a burst that crosses from one part to the next.
            done, min_gap = searched(opened, noise, noise_power, mtfa, report), max(min_gap, 1)
        else:
            done = watched(opened, watcher, noise, check_mtfa(mtfa), seed, report)
    first, last = _packets(done.rows, min_gap, min_length)
    segment, start, stop, alarm, release = done.rows.T
    return BusyIntervals(
        segment=segment[first],
        start=start[first],
        stop=stop[last],
        alarm=alarm[first],
        release=release[last],
        recording=opened,
        watcher=watcher,
        settings=done.settings,
        scanned=done.scanned,
        notes=done.notes,
        noise_power=done.noise_power[first],
        dc=done.dc[first],
        floor=done.floor,
        has_impulses=done.has_impulses,
    )


def _packets(rows: np.ndarray, min_gap: int, min_length: int) -> tuple[np.ndarray, np.ndarray]:
    """The first and the last row of each packet that is long enough."""
    segment, start, stop = rows.T[:3]
    is_first = np.ones(len(rows), bool)
    is_first[1:] = (np.diff(segment) > 0) | (np.maximum(start[1:] - stop[:-1], 0) >= min_gap)
    first, last = np.flatnonzero(is_first), np.flatnonzero(np.roll(is_first, -1))
    is_long = stop[last] - start[first] >= min_length
    return first[is_long], last[is_long]
