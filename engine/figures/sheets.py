"""Whole figures: panels side by side or stacked, their legends, a title, and their files."""

import contextlib
import textwrap
import weakref
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import matplotlib
import numpy as np
from matplotlib import rcParams
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties

from ...detectors.support.checks import InputError
from ..files import replacing
from . import style
from .drawing import draw
from .legends import add_legend, lay_out
from .panels import Panel

_PANEL_INCHES = (3.5, 2.8)
_MOST_IN_ROW = 3
_MOST_STEPS_OF_X = 7
_NO_LAYOUT: dict[Any, bool] = {"figure.autolayout": False, "figure.constrained_layout.use": False}
_LETTER_WIDTH = 0.56
"""Of the font's size, on average."""

_own: "weakref.WeakSet[Any]" = weakref.WeakSet()


def plot(
    panels: Sequence[Panel],
    ax: Axes | None,
    label: str | None,
    keywords: dict[str, Any],
    title: str = "",
) -> Axes:
    """Draw on `ax`, or else in a new figure that pyplot can show, and return its first Axes."""
    if ax is None:
        from matplotlib import pyplot

        # The first figure sets up a notebook's display, which leaving `look` would undo.
        figure = pyplot.figure(dpi=style.settings().get("figure.dpi"))
        _own.add(figure)
        with style.look():
            return _fill(figure, panels, title, label, keywords)
    if not isinstance(ax, Axes):
        raise InputError(f"ax must be one Matplotlib Axes, but it is {ax!r}. Pass kind= by name.")
    is_own = ax.figure in _own
    # Axes that the user made have the user's look, which our small type would not match.
    with style.look() if is_own else contextlib.nullcontext():
        for panel in panels:
            draw(ax, panel, label, keywords)
        add_legend(ax)
        if is_own:
            lay_out(ax.figure, [ax], panels[0].is_wide)
    return ax


def save(panels: Sequence[Panel], title: str, stem: Path) -> list[str]:
    """Write `stem`.png and `stem`.pdf with no need of a display, and return their names."""
    with style.look(), matplotlib.rc_context(_NO_LAYOUT):
        figure = Figure()
        _fill(figure, panels, title, None, {})
        # It is laid out already, and doing so again would cost another drawing.
        figure.set_layout_engine(None)
        for kind in ("png", "pdf"):
            with replacing(stem.with_name(f"{stem.name}.{kind}")) as file:
                figure.savefig(file, format=kind)
    return [f"{stem.name}.png", f"{stem.name}.pdf"]


def _fill(
    figure: Figure, panels: Sequence[Panel], title: str, label: str | None, keywords: dict[str, Any]
) -> Axes:
    first, count = panels[0], len(panels)
    columns = 1 if first.is_wide else 2 if count == 4 else min(count, _MOST_IN_ROW)
    rows = -(-count // columns)
    if not style.is_set("figure.figsize"):
        size = (2, 0.25 + 0.5 * first.height * rows) if first.is_wide else (columns, rows)
        inches = np.multiply(_PANEL_INCHES, size) * max(rcParams["font.size"] / 10, 1)
        figure.set_size_inches(*inches)
    figure.set_layout_engine("constrained")
    if title:
        _add_title(figure, title, panels)
    positions: dict[tuple[str, str], int] = {}
    for line in (line for panel in panels for line in panel.lines):
        position = len(positions) if line.position is None else line.position
        positions.setdefault((line.name, line.detail), position)
    row: list[Axes] = []
    listed: set[str] = set()
    for place, panel in enumerate(panels):
        is_alike = panel.y_label == first.y_label and panel.y_scale == "linear"
        shared = row[0] if row and not first.is_wide and (is_alike or panel.shares_y) else None
        row.append(ax := figure.add_subplot(rows, columns, place + 1, sharey=shared))
        if first.is_wide and any(_have_one_x(panel, x) for x in panels[place + 1 : place + 2]):
            ax.tick_params(labelbottom=False)
            panel = panel.replace(x_label="")
        elif not first.is_wide:
            ax.locator_params(axis="x", nbins=_MOST_STEPS_OF_X, steps=[1, 2, 5, 10])
        if shared and is_alike and place % columns:
            ax.tick_params(labelleft=False)
            panel = panel.replace(y_label="")
        draw(ax, panel, label, keywords, positions)
        taken = [positions[line.name, line.detail] for line in panel.lines]
        ax.set_prop_cycle(style.cycle_from(max(taken, default=-1) + 1))
        if not (texts := set(ax.get_legend_handles_labels()[1])) <= listed:
            add_legend(ax)
        listed |= texts
    figure.align_ylabels(row)
    lay_out(figure, row, first.is_wide)
    return row[0]


def _have_one_x(one: Panel, other: Panel) -> bool:
    return (one.x_label, one.x_range) == (other.x_label, other.x_range) and None not in one.x_range


def _add_title(figure: Figure, title: str, panels: Sequence[Panel]) -> None:
    errors = (x for panel in panels for line in panel.lines for x in (line.y_se, line.x_se))
    if any(x is not None and np.nan_to_num(x).any() for x in errors):
        title += "; 95% intervals"
    size = FontProperties(size=rcParams["figure.titlesize"]).get_size_in_points()
    letters = max(int(figure.get_figwidth() * 72 / (_LETTER_WIDTH * size)), 10)
    # A name stays on one line with its value, and a number with its unit.
    glued = title.replace(" = ", "\0=\0").replace(" dB", "\0dB").replace("% ", "%\0")
    lines = [x for line in glued.splitlines() for x in textwrap.wrap(line, letters)]
    style.spare_from_tex(figure.suptitle(style.plain("\n".join(lines).replace("\0", " "))))
