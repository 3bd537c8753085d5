"""The intervals in which a recording's channel is busy."""

import dataclasses
import functools
import itertools
import math
import time
from typing import Any, NamedTuple

import numpy as np

from ..detectors import checks
from ..detectors.change.cusum import Cusum
from ..detectors.contract import Detector, check_detector, design_snr_db
from ..detectors.switch import Switch
from ..engine.curve import check_thresholds
from ..engine.progress import Progress, Report, reporting
from .calibration import calibrate
from .edges import edges
from .noise import Noise, estimate_noise, whole_segments
from .recording import Recording, Stretch
from .scan import OutOfRoom, Scan

DEFAULT_MTFA = 1e6
# No alarm in n samples puts the mean time between alarms above n/3, with 95% confidence.
_SAMPLES_PER_MTFA = 3


class Setting(NamedTuple):
    """The noise of some segments, and the thresholds that were used on them."""

    noise: Noise
    threshold: float
    resume_threshold: float
    ideal_threshold: float | None
    """What white Gaussian noise would need. None if the threshold was given."""

    def notes(self, mtfa: float) -> list[str]:
        """What a user should know before trusting the rate of false alarms."""
        notes, count = self.noise.departures(), len(self.noise.samples)
        if self.ideal_threshold is not None and count < _SAMPLES_PER_MTFA * mtfa:
            notes.append(
                f"{count:,} samples are too few to support one false alarm in {mtfa:,.0f}. The "
                "threshold assumes that the rest of the noise is like them."
            )
        return notes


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
    switch: Switch = dataclasses.field(repr=False)
    settings: list[Setting] = dataclasses.field(repr=False)
    """One for each segment."""
    scanned: int
    """Samples. It is less than the recording's length only after Ctrl-C."""

    def stretches(self) -> list[Stretch]:
        return [
            Stretch(*row) for row in np.column_stack([self.segment, self.start, self.stop]).tolist()
        ]

    @property
    def occupancy(self) -> float:
        """The share of the scanned samples that are busy."""
        return int((self.stop - self.start).sum()) / self.scanned

    def statistic(self, segment: int, samples: int) -> np.ndarray:
        """The statistic of whichever detector has the turn, over a segment's first samples."""
        setting, part = self.settings[segment], self.recording.segments[segment]
        scan = Scan(self.switch, setting[1:3], setting.noise, keeps_statistic=True)
        stretch = Stretch(segment, part.first, min(part.first + samples, part.stop))
        chunks = scan.chunks(self.recording, stretch)
        return np.concatenate([chunk.statistic for chunk in chunks if chunk.statistic is not None])


def busy_intervals(
    recording: Recording,
    detector: Detector | None = None,
    *,
    noise: Any = None,
    mtfa: float = DEFAULT_MTFA,
    threshold: float | None = None,
    resume: Detector | None = None,
    resume_threshold: float | None = None,
    seed: int = 0,
    progress: bool | Report = True,
) -> BusyIntervals:
    """Follow the channel through every segment, starting each afresh. Ctrl-C keeps what is done.

    Args:
        detector: Any with a bounded state. The default is CUSUM designed for 0 dB.
        noise: Stretches of noise alone: [start, stop], [segment, start, stop] or a list of those.
            By default the quietest parts are taken.
        mtfa: The mean number of samples between false alarms that the threshold aims at.
        resume: The detector that ends an interval: by default the mirror, or else a reversed CUSUM
            for 0 dB.
        seed: That of the resampled noise on which the threshold is calibrated.
    """
    checks.instance("The recording", recording, Recording, "hardware.open_recording(path)")
    detector = Cusum(0) if detector is None else detector
    check_detector(detector)
    switch = Switch.of(detector, resume, 0)
    mtfa = checks.number("mtfa", mtfa, 1e3, 1e15, " (samples)")
    given = [
        None if level is None else float(check_thresholds([level], each.scale)[0])
        for level, each in ((threshold, switch.vacate), (resume_threshold, switch.resume))
    ]

    @functools.cache
    def setting_for(noise: Noise) -> Setting:
        ideal, level = None, given[0]
        if level is None:
            ideal, recorded = calibrate(detector, noise, mtfa, seed)
            level = max(ideal, recorded)
        # Impulses do not end a busy period, so the threshold to resume is not raised for them.
        release = mtfa if switch.resume.scale == "linear" else math.log(mtfa)
        if resume is None and detector.mirror() is not None:
            release = min(release, float(detector.mirror_threshold(np.array(level))))
        return Setting(noise, level, release if given[1] is None else given[1], ideal)

    settings = [setting_for(each) for each in estimate_noise(recording, noise)]
    while True:
        try:
            with reporting(progress, detector.name, "samples") as report:
                rows, scanned = _scan_segments(recording, switch, settings, report)
            return BusyIntervals(*rows.T, recording, switch, settings, scanned)
        except OutOfRoom:
            switch = switch.enlarged()


def _scan_segments(
    recording: Recording, switch: Switch, settings: list[Setting], report: Report
) -> tuple[np.ndarray, int]:
    scan_for = functools.cache(lambda setting: Scan(switch, setting[1:3], setting.noise))
    started, total = time.perf_counter(), recording.samples
    done: list[tuple[int, Any]] = []
    scanned = 0
    try:
        for stretch in whole_segments(recording, range(len(settings))):
            for chunk in scan_for(settings[stretch.segment]).chunks(recording, stretch):
                done.append((stretch.segment, chunk))
                scanned += chunk.stop - chunk.start
                report(Progress(scanned, total, time.perf_counter() - started))
    except KeyboardInterrupt:
        if not done:
            raise
    rows, snr = [], 10 ** ((design_snr_db(switch.vacate) or 0) / 10)
    for segment, group in itertools.groupby(done, key=lambda each: each[0]):
        chunks = [chunk for _, chunk in group]
        flips, part = np.concatenate([chunk.flips for chunk in chunks]), recording.segments[segment]
        alarms, releases, noise = flips[::2], flips[1::2], settings[segment].noise
        starts = edges(
            part, noise, alarms, np.append(part.first, releases + 1)[: len(alarms)], snr, True
        )
        stops = edges(part, noise, releases, alarms[: len(releases)], snr, False)
        stops = np.maximum(stops, alarms[: len(releases)] + 1)
        unfinished = np.full(len(flips) % 2, chunks[-1].stop)
        stops, releases = np.append(stops, unfinished), np.append(releases, unfinished)
        rows.append(
            np.column_stack([np.full(len(alarms), segment), starts, stops, alarms, releases])
        )
    return np.concatenate(rows), sum(chunk.stop - chunk.start for _, chunk in done)
