"""The frame timings and thresholds among which a joint search may choose."""

import dataclasses
import math
from typing import Any

import numpy as np

from ...detectors.contract import Detector
from ...detectors.support.checks import InputError, whole_number
from ...engine.frames.costs import check_frames, durations
from ...engine.frames.radio import Scheme
from ...engine.frames.scenario import Switching
from .lattice import Index, Window
from .thresholds import ThresholdAxis

_DURATION_STEP = 0.01
_SHORTEST_CAP = 4


@dataclasses.dataclass(frozen=True)
class FrameSpace:
    """Sorted values of Tse, Ttr and the two thresholds. An axis that follows another has one."""

    scheme: Scheme
    times: tuple[np.ndarray, np.ndarray]
    thresholds: tuple[ThresholdAxis, ThresholdAxis]
    is_given: tuple[bool, ...]
    frame: int | None
    resume_follows: bool

    @classmethod
    def of(
        cls, scheme: Scheme, t_se: Any, t_tr: Any, frame: Any, thresholds: Any, resumes: Any
    ) -> "FrameSpace":
        """An axis that is None takes every value that can make a difference."""
        scenario, guards = scheme.scenario, 2 * scheme.guard
        if frame is not None:
            if t_tr is not None:
                raise InputError("frame and t_tr are both set, but one fixes the other. Drop one.")
            frame = whole_number("frame", frame, guards + 2, scenario.horizon)
        longest = max((frame or scenario.horizon) - guards - 1, 1)
        sensing, sending = (
            _every_duration(longest)
            if given is None
            else np.unique(durations(name, given, scenario))
            for name, given in (("t_se", t_se), ("t_tr", t_tr))
        )
        if frame is not None and sensing[-1] > longest:
            raise InputError(
                f"A frame of {frame} samples has no time to transmit after t_se = {sensing[-1]} "
                f"and two guards of {scheme.guard}. Use t_se of at most {longest}."
            )
        is_given = t_se is not None, t_tr is not None or frame is not None
        if frame is None:
            check_frames(
                scheme,
                np.array([[sensing[-1 if is_given[0] else 0], sending[0 if t_tr is None else -1]]]),
            )
        follows = scheme.shares_threshold and resumes is None
        block = sensing[len(sensing) // 2] if is_given[0] else _usual_block(scenario)

        def axis(detector: Detector, given: Any) -> ThresholdAxis:
            if given is None:
                return ThresholdAxis.free(detector, scenario, block)
            return ThresholdAxis.listed(given, detector.scale)

        levels = (
            axis(scheme.switch.vacate, thresholds),
            axis(scheme.switch.resume, 1 if follows else resumes),
        )
        return cls(
            scheme,
            (sensing, sending if frame is None else np.zeros(1)),
            levels,
            (*is_given, thresholds is not None, follows or resumes is not None),
            frame,
            follows,
        )

    @property
    def axes(self) -> tuple[np.ndarray, ...]:
        """The coordinates in whose logarithms a search steps."""
        return *self.times, *(each.coordinates for each in self.thresholds)

    @property
    def allows_one_frame(self) -> bool:
        """Whether the sensing time can grow until a frame fills the horizon."""
        return not self.is_given[0] and self.frame is None

    def within_a_stay(self) -> "FrameSpace":
        """Without the sensing times that outlast the primary user's mean stay.

        Such a block says little of the channel at its end, and serves only to keep the radio quiet.
        """
        sensing, sending = self.times
        longest = max(_stay(self.scheme.scenario), _SHORTEST_CAP)
        return dataclasses.replace(self, times=(sensing[sensing <= longest], sending))

    @property
    def sizes(self) -> Index:
        return tuple(map(len, self.axes))

    def by_frames(self) -> "FrameSpace":
        return dataclasses.replace(self, scheme=self.scheme.replace(sample_by_sample=False))

    def points(self, indices: np.ndarray) -> np.ndarray:
        """Tse, Ttr and both thresholds at each row of indices."""
        values = *self.times, *(each.levels for each in self.thresholds)
        t_se, t_tr, vacate, resume = (axis[i] for axis, i in zip(values, indices.T, strict=True))
        if self.frame is not None:
            t_tr = self.frame - 2 * self.scheme.guard - t_se
        if self.resume_follows:
            resume = self.scheme.switch.vacate.mirror_threshold(vacate)
        return np.column_stack([t_se, t_tr, vacate, resume])

    def fits(self, indices: np.ndarray) -> np.ndarray:
        """Whether each row's frame is no longer than the horizon."""
        frames = self.points(indices)[:, :2].sum(1) + 2 * self.scheme.guard
        return frames <= self.scheme.scenario.horizon

    def counts(self, timings: int, thresholds: int) -> Index:
        """Points per axis of a grid with about this many timings and pairs of thresholds."""

        def share(total: int, first: int, second: int) -> tuple[int, int]:
            odd_root = (math.isqrt(total) - 1) | 1
            kept = min(first, max(odd_root, total // second))
            return kept, min(second, total // kept)

        return *share(timings, *self.sizes[:2]), *share(thresholds, *self.sizes[2:])

    def first_windows(self, counts: Index) -> list[Window]:
        """Each given axis whole, and the part of each other axis where the optimum usually is."""
        scenario = self.scheme.scenario
        absence = min(1 / scenario.p, scenario.horizon)
        usual = [(1, _stay(scenario) / 2), (2, absence), *(each.usual for each in self.thresholds)]
        return [
            Window.spanning(axis, axis[[0, -1]] if is_given else np.array(limits), count)
            for axis, is_given, limits, count in zip(
                self.axes, self.is_given, usual, counts, strict=True
            )
        ]

    def around(self, best: Index, counts: Index) -> list[np.ndarray]:
        """About `counts` indices on each axis, `best` among them, that show the cost's shape."""
        t_se, t_tr, vacate, resume = (axis[i] for axis, i in zip(self.axes, best, strict=True))
        limits = [(t_se / 4, max(3 * t_se, 15)), (t_tr / 4, 2.5 * t_tr + 2)]
        limits += [(level / 8, level * 8) for level in (vacate, resume)]
        lines = []
        for axis, is_given, limit, count, at in zip(
            self.axes, self.is_given, limits, counts, best, strict=True
        ):
            ends = (
                (0, len(axis) - 1)
                if is_given
                else np.minimum(axis.searchsorted(limit), len(axis) - 1)
            )
            lines.append(
                np.union1d(np.linspace(ends[0], ends[1], count - 1).round().astype(int), at)
            )
        return lines


def _every_duration(longest: int) -> np.ndarray:
    """Every whole number up to 100, and steps of 1% from there."""
    count = math.ceil(math.log(longest) / _DURATION_STEP) + 1
    return np.unique(np.geomspace(1, longest, count).round().astype(int))


def _usual_block(scenario: Switching) -> int:
    """The samples that hold about one nat of evidence, if the primary user stays that long."""
    snr = 10 ** (scenario.receiver_snr_db / 10)
    samples = 1 / (math.log1p(snr) - snr / (1 + snr)) / scenario.receivers
    return max(round(min(samples, _stay(scenario) / 2)), 1)


def _stay(scenario: Switching) -> float:
    return min(scenario.mean_stay, scenario.horizon)
