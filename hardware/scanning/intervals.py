"""The intervals in which a recording's channel is busy."""

import dataclasses
import functools
import itertools
import time
from typing import Any

import numpy as np

from ...detectors.block.contract import BlockDetector
from ...detectors.change.cusum import Cusum
from ...detectors.contract import Detector
from ...detectors.support import checks
from ...engine.montecarlo.progress import Progress, Report, reporting
from ...engine.montecarlo.streams import check_seed
from ..noise import estimate_noise, whole_segments
from ..recording import Recording, Stretch
from .scan import OutOfRoom
from .watchers import ByBlocks, BySamples, Setting

DEFAULT_MTFA = 1e6


@dataclasses.dataclass(frozen=True)
class BusyIntervals:
    """One value per interval. Indices are 0-based, and an interval excludes its `stop`."""

    segment: np.ndarray
    start: np.ndarray
    """Where the burst most likely began, at or before `alarm`."""
    stop: np.ndarray
    alarm: np.ndarray
    """The sample at which the detector crossed its threshold."""
    release: np.ndarray
    """The sample at which the channel was declared free again, or else the end of the segment."""
    recording: Recording
    watcher: BySamples | ByBlocks = dataclasses.field(repr=False)
    settings: list[Setting] = dataclasses.field(repr=False)
    """One for each segment."""
    scanned: int
    """Samples. It is less than the recording's length only after Ctrl-C."""

    def stretches(self) -> list[Stretch]:
        rows = np.column_stack([self.segment, self.start, self.stop]).tolist()
        return [Stretch(*row) for row in rows]

    @property
    def occupancy(self) -> float:
        """The share of the scanned samples that are busy."""
        return int((self.stop - self.start).sum()) / self.scanned

    def statistic(self, segment: int, samples: int) -> np.ndarray:
        """The statistic at each of a segment's first samples. NaN while waiting for a release."""
        part = self.recording.segments[segment]
        stretch = Stretch(segment, part.first, min(part.first + samples, part.stop))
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


def busy_intervals(
    recording: Recording,
    detector: Detector | BlockDetector | None = None,
    *,
    noise: Any = None,
    mtfa: float = DEFAULT_MTFA,
    threshold: float | None = None,
    resume: Detector | None = None,
    resume_threshold: float | None = None,
    block: int = 256,
    seed: int = 0,
    progress: bool | Report = True,
) -> BusyIntervals:
    """Follow the channel through every segment, starting each afresh. Ctrl-C keeps what is done.

    Args:
        detector: A sequential one with a bounded state, or a block detector for one receiver. The
            default is CUSUM designed for 0 dB.
        noise: Stretches of noise alone: [start, stop], [segment, start, stop] or a list of those.
            By default the quietest parts are taken.
        mtfa: The mean number of samples between false alarms that the threshold aims at.
        resume: The sequential detector that ends an interval: by default the mirror, or else a
            reversed CUSUM for 0 dB.
        block: The samples that a block detector takes at a time.
        seed: That of the resampled noise on which the threshold is calibrated.
    """
    checks.instance("The recording", recording, Recording, "hardware.open_recording(path)")
    detector = Cusum(0) if detector is None else detector
    mtfa, seed = checks.number("mtfa", mtfa, 1e3, 1e15, " (samples)"), check_seed(seed)
    if isinstance(detector, BlockDetector):
        watcher = ByBlocks(detector, block, threshold)
    else:
        watcher = BySamples(detector, resume, threshold, resume_threshold)
    setting_for = functools.cache(lambda noise: watcher.setting(noise, mtfa, seed))
    settings = [setting_for(each) for each in estimate_noise(recording, noise)]
    while True:
        try:
            with reporting(progress, detector.name, "samples") as report:
                rows, scanned = _scan_segments(recording, watcher, settings, report)
            segment, start, stop, alarm, release = rows.T
            return BusyIntervals(
                segment, start, stop, alarm, release, recording, watcher, settings, scanned
            )
        except OutOfRoom:
            assert isinstance(watcher, BySamples)
            watcher.switch = watcher.switch.enlarged()


def _scan_segments(
    recording: Recording, watcher: BySamples | ByBlocks, settings: list[Setting], report: Report
) -> tuple[np.ndarray, int]:
    scan_for = functools.cache(watcher.scan)
    started, total = time.perf_counter(), recording.samples
    # The segment, where its scan has come to, the samples scanned in all, and the latest flips.
    done: list[tuple[int, int, int, np.ndarray]] = []
    try:
        for stretch in whole_segments(recording, range(len(settings))):
            for start, stop, flips, _ in scan_for(settings[stretch.segment]).chunks(
                recording, stretch
            ):
                scanned = (done[-1][2] if done else 0) + stop - start
                done.append((stretch.segment, stop, scanned, flips))
                report(Progress(scanned, total, time.perf_counter() - started))
    except KeyboardInterrupt:
        if not done:
            raise
    rows = []
    for segment, group in itertools.groupby(done, key=lambda each: each[0]):
        _, ends, _, flips = zip(*group, strict=True)
        columns = watcher.intervals(
            recording.segments[segment], settings[segment].noise, np.concatenate(flips), ends[-1]
        )
        rows.append(np.column_stack([np.full(len(columns[0]), segment), *columns]))
    return np.concatenate(rows), done[-1][2]
