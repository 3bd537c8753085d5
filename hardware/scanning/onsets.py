"""Delays, misses and false alarms against a list of true bursts."""

import dataclasses
import os
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from ...detectors.support.checks import InputError
from ...engine.display.listing import Layout
from ...engine.display.tabular import Tabular
from ...engine.display.text import counted
from ...engine.tables import read_columns
from ..formats import sigmf_files
from ..recording import Recording, Stretch
from . import figures
from .intervals import BusyIntervals

if TYPE_CHECKING:
    from matplotlib.axes import Axes


_COVERED = 0.5
_COLUMNS = {"segment": ("row",), "start": ("onset", "onsets", "sample_start"), "stop": ("end",)}


@dataclasses.dataclass(frozen=True)
class Score(Tabular):
    """One value per true burst, in order, and the intervals that touch none."""

    _dimension: ClassVar = "burst"

    segment: np.ndarray
    onset: np.ndarray
    outcome: np.ndarray
    """"detected", "missed", "partial" if under half of it was found, or "already_busy" if the
    channel was held to be busy at the onset."""
    delay: np.ndarray
    """In samples, where an alarm on the burst's first sample is 1. NaN unless detected."""
    false_alarms: int
    coverage: np.ndarray
    """The share of its samples that lie in an interval. NaN for a burst with no end."""

    def to_table(self) -> dict[str, np.ndarray]:
        return {name: x.copy() for name, x in vars(self).items() if name != "false_alarms"}

    def plot(
        self,
        ax: "Axes | None" = None,
        *,
        kind: str = "delay",
        label: str | None = None,
        **line: Any,
    ) -> "Axes":
        """Draw each burst's delay against its onset, or with `kind` its "coverage"."""
        return figures.score(self.to_table(), kind).plot(ax, label, line)

    def _layout(self) -> Layout:
        detected, bursts = (self.outcome == "detected").sum(), counted(len(self.onset), "burst")
        alarms = counted(self.false_alarms, "false alarm")
        return Layout(facts=f"{detected:,} of {bursts} detected, with {alarms}")


def read_onsets(
    path: str | os.PathLike[str], recording: Recording, label: str | None = None
) -> list[Stretch]:
    """Read true bursts from CSV, or from the SigMF annotations that carry `label`.

    A CSV has the column `start`, and may have `segment` and `stop`. With no end, a burst is given
    a length of one sample.
    """
    file = Path(str(path)).expanduser()
    if (description := sigmf_files.description_of(file)) is not None:
        rows = _annotations(description, label)
    else:
        table = read_columns(file, _COLUMNS, ["start"])
        if recording.has_rows and len(recording.segments) > 1 and "segment" not in table:
            raise InputError(f"The recording has several rows, so {file} needs a column segment.")
        ends = table["start"], table.get("stop", table["start"] + 1)
        rows = np.column_stack([table["segment"], *ends] if "segment" in table else ends).tolist()
    if not rows:
        raise InputError(f"{file} lists no bursts. Add some, or leave it out.")
    return sorted(recording.stretches(f"a burst in {file}", rows))


def _annotations(file: Path, label: str | None) -> list[Any]:
    is_pair = file.suffix == sigmf_files.META
    metadata = sigmf_files.read_metadata(file) if is_pair else sigmf_files.open_sigmf(file).metadata
    assert metadata is not None
    labels = {each.get("core:label") for each in metadata["annotations"]}
    if labels and label not in labels and (label is not None or len(labels) > 1):
        raise InputError(
            f"The annotations of {file} have the labels {sorted(map(str, labels))}. Set label to "
            "the one that marks bursts."
        )
    offset = sigmf_files.index_offset(metadata)
    return [
        [
            start := each["core:sample_start"] - offset,
            start + max(each.get("core:sample_count", 1), 1),
        ]
        for each in metadata["annotations"]
        if label in (None, each.get("core:label"))
    ]


def score(found: BusyIntervals, bursts: list[Stretch]) -> Score:
    """A burst is detected by the first alarm within it, or before the next if it has no end.

    One with an end must also be covered by half, or it may have been an impulse that was found.
    """
    bursts, outcomes, delays, coverages = sorted(bursts), [], [], []
    is_explained = np.zeros(len(found.alarm), bool)
    for place, (segment, onset, stop) in enumerate(bursts):
        first, last = found.segment.searchsorted([segment, segment + 1])
        alarms, releases = found.alarm[first:last], found.release[first:last]
        ongoing, following = releases.searchsorted(onset), alarms.searchsorted(onset)
        if has_no_end := stop == onset + 1:
            later = bursts[place + 1 : place + 2]
            stop = later[0].start if later and later[0].segment == segment else np.inf
        has_alarm = ongoing == following < alarms.searchsorted(stop)
        if has_no_end:
            reached, coverage = ongoing + (has_alarm or ongoing < following), np.nan
        else:
            reached = found.start[first:last].searchsorted(stop)
            own = slice(first + ongoing, first + reached)
            shared = np.minimum(found.stop[own], stop) - np.maximum(found.start[own], onset)
            coverage = np.maximum(shared, 0).sum() / (stop - onset)
        is_explained[first + ongoing : first + reached] = True
        outcome = "detected" if has_alarm else "already_busy" if ongoing < following else "missed"
        outcomes.append("partial" if outcome != "missed" and coverage < _COVERED else outcome)
        delays.append(alarms[following] - onset + 1 if outcomes[-1] == "detected" else np.nan)
        coverages.append(coverage)
    segments, onsets, _ = np.array(bursts).T
    counted = np.array(outcomes), np.array(delays, float), int((~is_explained).sum())
    return Score(segments, onsets, *counted, np.array(coverages))
