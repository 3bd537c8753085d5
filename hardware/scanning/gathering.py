"""Gathering the noise from the start of a stream."""

import numpy as np

from ...detectors.support.checks import InputError
from ..noise import FEWEST_SAMPLES, Noise, measure_noise
from ..recording import MOST_SAMPLES, Stretch, in_memory
from .search.survey import survey

_MOST_WINDOWS = 64
ENOUGH_QUIET = 1 / 16
"""Of a window. The few samples after a burst's end would fix the noise's power badly for good."""


class Gatherer:
    """Holds a stream's start until each channel has shown its noise.

    It judges whole windows, so the outcome does not depend on the chunks.
    """

    def __init__(self, channels: int, window: int) -> None:
        self.window, self.most = window, min(_MOST_WINDOWS, MOST_SAMPLES // window) * window
        self.windows: list[np.ndarray] = []
        self.quiet: list[list[Stretch]] = [[] for _ in range(channels)]
        self.length, self.is_done = 0, False

    def add(self, rows: np.ndarray) -> np.ndarray:
        """Return the samples that were not needed."""
        while rows.shape[1] and not self.is_done:
            if not (place := self.length % self.window):
                self.windows.append(np.empty((len(rows), self.window, 2), np.float32))
            part, rows = rows[:, : self.window - place], rows[:, self.window - place :]
            self.windows[-1][:, place : place + part.shape[1]] = part
            self.length += part.shape[1]
            if self.length % self.window == 0:
                self._judge()
                self.is_done = self.length == self.most or all(map(self._is_enough, self.quiet))
        return rows

    def close(self) -> None:
        if not self.is_done and (filled := self.length % self.window):
            self.windows[-1] = self.windows[-1][:, :filled]
            self._judge()
        self.is_done = True

    def noises(self, held: np.ndarray) -> list[Noise]:
        if self.length < FEWEST_SAMPLES:
            raise InputError(
                f"The stream ended after {self.length} samples, too few to measure its noise. "
                "Give samples of noise alone: LiveScan(noise=samples)."
            )
        for number, quiet in enumerate(self.quiet):
            if total(quiet) < FEWEST_SAMPLES:
                raise InputError(
                    f"Channel {number} shows no noise in its first {self.length:,} samples, only a "
                    "steady signal or silence. Start while it is idle, or give samples of its "
                    "noise, with any tone that is always there: LiveScan(noise=samples)."
                )
        return [
            measure_noise(in_memory(row), quiet, False, MOST_SAMPLES)
            for row, quiet in zip(held, self.quiet, strict=True)
        ]

    def _is_enough(self, quiet: list[Stretch]) -> bool:
        return total(quiet) >= max(ENOUGH_QUIET * self.window, FEWEST_SAMPLES)

    def _judge(self) -> None:
        for row, quiet in zip(self.windows[-1], self.quiet, strict=True):
            if not self._is_enough(quiet):
                quiet += quiet_parts(row, self.length - len(row))


def quiet_parts(pairs: np.ndarray, first: int) -> list[Stretch]:
    """Those that are noise, counted from `first`. A steady signal or silence has none."""
    if len(pairs) < FEWEST_SAMPLES or (pairs == pairs[0]).all():
        return []
    seen = survey(in_memory(pairs), [Stretch(0, 0, len(pairs))], [])
    if seen.reading in ("always_on", "squelched"):
        return []
    return [Stretch(0, first + start, first + stop) for _, start, stop in seen.quiet_stretches()]


def total(stretches: list[Stretch]) -> int:
    return sum(stop - start for _, start, stop in stretches)
