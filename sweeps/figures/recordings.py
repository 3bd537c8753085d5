"""The figures of the tasks that scan a recording. A redraw does not need the recording."""

from ...hardware.scanning.figures import intervals
from ...hardware.spectrum.figures import spectrogram
from .stored import Sheets, Stored


def capture(stored: Stored) -> Sheets:
    if (picture := stored.figure_data.get("intervals")) is None:
        return {"intervals": None}
    panels = intervals(picture)
    if picture["edges"][-1] == picture["whole_edges"][-1]:
        del panels["occupancy"]
    return {"intervals": stored.sheet(panels.values())}


def occupancy(stored: Stored) -> Sheets:
    pictures = stored.figure_data.values()
    return {"spectrogram": stored.sheet(map(spectrogram, pictures)) if pictures else None}
