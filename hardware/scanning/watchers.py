"""What differs between watching a recording sample by sample and block by block."""

import math
from typing import NamedTuple

import numpy as np

from ...detectors.block.contract import BlockDetector
from ...detectors.contract import Detector, design_snr_db
from ...detectors.support import checks
from ...detectors.switch import Switch
from ...engine.blocks.scenario import MOST_SAMPLES
from ...engine.montecarlo.workers import Threads, available_workers
from ...engine.sequential.curve import check_thresholds
from ..noise import Noise
from ..recording import Segment
from .block_scan import BlockScan, calibrate_blocks
from .calibration import calibrate
from .edges import edges
from .scan import Scan

DEFAULT_MTFA = 1e6


class Setting(NamedTuple):
    """The noise of some segments, and the thresholds that were used on them."""

    noise: Noise
    threshold: float
    resume_threshold: float | None
    ideal_threshold: float | None
    """What white Gaussian noise would need. None unless the threshold was calibrated."""


def check_mtfa(mtfa: float | None) -> float:
    return checks.number("mtfa", DEFAULT_MTFA if mtfa is None else mtfa, 1e3, 1e15, " (samples)")


def _given(threshold: float | None, scale: str) -> float | None:
    return None if threshold is None else float(check_thresholds([threshold], scale)[0])


class BySamples:
    def __init__(
        self,
        detector: Detector,
        resume: Detector | None,
        threshold: float | None,
        resume_threshold: float | None,
    ) -> None:
        self.switch = Switch.of(detector, resume, 0)
        self.scale, self.is_mirrored = (
            detector.scale,
            resume is None and detector.mirror() is not None,
        )
        self.design_snr = 10 ** ((design_snr_db(detector) or 0) / 10)
        self.threshold = _given(threshold, self.scale)
        self.resume_threshold = _given(resume_threshold, self.switch.resume.scale)

    def setting(self, noise: Noise, mtfa: float, seed: int) -> Setting:
        ideal, level, release = None, self.threshold, self.resume_threshold
        if level is None:
            ideal, recorded = calibrate(self.switch.vacate, noise, mtfa, seed)
            level = max(ideal, recorded)
        if release is None:
            # Impulses do not end a busy period, so the threshold to resume is not raised for them.
            release = mtfa if self.switch.resume.scale == "linear" else math.log(mtfa)
            if self.is_mirrored:
                release = min(release, float(self.switch.vacate.mirror_threshold(np.array(level))))
        return Setting(noise, level, release, ideal)

    def scan(self, setting: Setting, keeps_statistic: bool = False) -> Scan:
        return Scan(self.switch, setting[1:3], setting.noise, keeps_statistic)

    def intervals(
        self, segment: Segment, noise: Noise, flips: np.ndarray, end: int
    ) -> list[np.ndarray]:
        """Starts, stops, alarms and releases."""
        snr, alarms, releases = self.design_snr, flips[::2], flips[1::2]
        earliest, ended = (
            np.append(segment.first, releases + 1)[: len(alarms)],
            alarms[: len(releases)],
        )
        with Threads(available_workers()) as threads:
            rises = threads.submit(edges, segment, noise, alarms, earliest, snr, True)
            stops = np.maximum(edges(segment, noise, releases, ended, snr, rising=False), ended + 1)
            starts = rises.result()
        unfinished = np.full(len(flips) % 2, end)
        return [starts, np.append(stops, unfinished), alarms, np.append(releases, unfinished)]


class ByBlocks:
    scale = "log"

    def __init__(self, detector: BlockDetector, samples: int, threshold: float | None) -> None:
        if detector.observes != "block":
            raise checks.InputError(
                f"{detector.name} joins several receivers. Use a detector such as energy."
            )
        self.detector, self.threshold = detector, _given(threshold, self.scale)
        self.samples = checks.whole_number("block", samples, 1, MOST_SAMPLES)

    def setting(self, noise: Noise, mtfa: float, seed: int) -> Setting:
        if self.threshold is not None:
            return Setting(noise, self.threshold, None, None)
        ideal, recorded = calibrate_blocks(self.detector, noise, self.samples, mtfa, seed)
        return Setting(noise, max(ideal, recorded), None, ideal)

    def scan(self, setting: Setting, keeps_statistic: bool = True) -> BlockScan:
        return BlockScan(self.detector, self.samples, setting.threshold, setting.noise)

    def intervals(
        self, segment: Segment, noise: Noise, flips: np.ndarray, end: int
    ) -> list[np.ndarray]:
        """A block is judged at its last sample."""
        starts, stops = np.append(flips, np.full(len(flips) % 2, end)).reshape(-1, 2).T
        return [starts, stops, starts + self.samples - 1, np.minimum(stops + self.samples - 1, end)]
