"""The frame timings and thresholds among which a joint search may choose."""

import dataclasses
import math
from typing import Any

import numpy as np

from ..detectors.checks import InputError, whole_number
from ..engine.curve import check_thresholds
from ..engine.frames.costs import check_frames, durations
from ..engine.frames.radio import Scheme
from .lattice import Index, Window

_THRESHOLD_STEP = 0.005
_DURATION_STEP = 0.01
_THRESHOLD_LIMITS = {"log": (1e-3, 1e4), "linear": (1e-3, 1e30)}
_FIRST_THRESHOLDS = {"log": (0.05, 20), "linear": (0.3, 1e5)}


@dataclasses.dataclass(frozen=True)
class FrameSpace:
    """Sorted values of Tse, Ttr and the two thresholds. An axis that follows another has one."""

    scheme: Scheme
    axes: tuple[np.ndarray, ...]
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
        axes = (
            sensing,
            sending if frame is None else np.zeros(1),
            _thresholds(thresholds, scheme.switch.vacate.scale),
            np.ones(1) if follows else _thresholds(resumes, scheme.switch.resume.scale),
        )
        return cls(
            scheme,
            axes,
            (*is_given, thresholds is not None, follows or resumes is not None),
            frame,
            follows,
        )

    @property
    def sizes(self) -> Index:
        return tuple(map(len, self.axes))

    def by_frames(self) -> "FrameSpace":
        return dataclasses.replace(self, scheme=self.scheme.replace(sample_by_sample=False))

    def points(self, indices: np.ndarray) -> np.ndarray:
        """Tse, Ttr and both thresholds at each row of indices."""
        t_se, t_tr, vacate, resume = (axis[i] for axis, i in zip(self.axes, indices.T, strict=True))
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
        switch, stay = (
            self.scheme.switch,
            min(1 / self.scheme.scenario.p, self.scheme.scenario.horizon),
        )
        usual = [(1, stay / 2), (2, stay)]
        usual += [_FIRST_THRESHOLDS[each.scale] for each in (switch.vacate, switch.resume)]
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


def _thresholds(given: Any, scale: str) -> np.ndarray:
    if given is not None:
        return np.unique(check_thresholds(given, scale))
    low, high = np.log(_THRESHOLD_LIMITS[scale])
    levels = np.exp(np.arange(low, high, _THRESHOLD_STEP))
    return np.array([float(f"{level:.4g}") for level in levels])
