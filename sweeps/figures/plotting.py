"""`plot` of a loaded run or sweep."""

from collections.abc import Sequence
from typing import Any

from matplotlib.axes import Axes

from ...detectors.support import checks
from ...engine.figures import sheets
from ..runs.loading import Job
from .catalogue import not_stored, sheets_of
from .comparison import comparison, together
from .stored import Sheet, Stored

COMPARISON = "comparison"


def plot(
    jobs: Sequence[Job],
    ax: Axes | None,
    kind: str | None,
    panel: int | None,
    label: str | None,
    titles: bool,
    keywords: dict[str, Any],
) -> Axes:
    """See `Results.plot`."""
    if not jobs:
        raise checks.InputError("No job has finished, so there is nothing to draw. See `failures`.")
    panels, title = _sheet(jobs, kind)
    if panel is not None:
        panels = [panels[checks.whole_number("panel", panel, 0, len(panels) - 1)]]
    elif ax is not None:
        first = panels[0].x_label, panels[0].y_label, panels[0].heading
        panels = [x for x in panels if (x.x_label, x.y_label, x.heading) == first]
    return sheets.plot(panels, ax, label, keywords, title if titles else "")


def _sheet(jobs: Sequence[Job], kind: str | None) -> Sheet:
    if kind == COMPARISON or (kind is None and len(jobs) > 1):
        return comparison(jobs)
    found = [sheets_of(Stored(job)) for job in jobs]
    if kind is None:
        return next((sheet for sheet in found[0].values() if sheet), None) or comparison(jobs)
    checks.choice(
        "kind", kind, dict.fromkeys([*(name for each in found for name in each), COMPARISON])
    )
    owners, drawn = [], []
    for job, each in zip(jobs, found, strict=True):
        if kind in each:
            if (sheet := each[kind]) is None:
                raise checks.InputError(not_stored([kind], job))
            owners.append(job)
            drawn.append(sheet)
    return drawn[0] if len(jobs) == 1 else together(owners, drawn)
