"""Whole figures: panels side by side or stacked, their legends, a title, and their files."""

import contextlib
import textwrap
import weakref
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib import rcParams
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties
from matplotlib.layout_engine import ConstrainedLayoutEngine
from matplotlib.transforms import offset_copy

from ...detectors.support.checks import InputError
from ..files import replacing
from . import style
from .drawing import draw
from .panels import Panel

_PANEL_INCHES = (3.5, 2.8)
_MOST_IN_ROW = 3
_MOST_LEGEND_ENTRIES = 16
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
        _add_legend(ax)
        if is_own:
            _lay_out(ax.figure, [ax], panels[0].is_wide)
    return ax


def save(panels: Sequence[Panel], title: str, stem: Path) -> list[str]:
    """Write `stem`.png and `stem`.pdf with no need of a display, and return their names."""
    with style.look():
        figure = Figure()
        _fill(figure, panels, title, None, {})
        # It is laid out already, and doing so again would cost another drawing.
        figure.set_layout_engine("none")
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
        width, height = np.multiply(_PANEL_INCHES, max(rcParams["font.size"] / 10, 1))
        tall = height * (0.5 * rows + 0.2 + 0.3 * (count == 1)) if first.is_wide else height * rows
        figure.set_size_inches(width * (2 if first.is_wide else columns), tall)
    figure.set_layout_engine("constrained")
    if title:
        _add_title(figure, title, panels)
    styles: dict[str, dict[str, Any]] = {}
    row: list[Axes] = []
    listed: set[str] = set()
    for place, panel in enumerate(panels):
        shares_y = row and not first.is_wide and panel.y_label == first.y_label
        shares_y = shares_y and panel.y_scale == "linear"
        row.append(
            figure.add_subplot(rows, columns, place + 1, sharey=row[0] if shares_y else None)
        )
        following = panels[place + 1 : place + 2]
        if first.is_wide and any(_have_one_x(panel, each) for each in following):
            row[-1].tick_params(labelbottom=False)
            panel = panel.replace(x_label="")
        if shares_y and place % columns:
            row[-1].tick_params(labelleft=False)
            panel = panel.replace(y_label="")
        draw(row[-1], panel, label, keywords, styles)
        if not (texts := set(row[-1].get_legend_handles_labels()[1])) <= listed:
            _add_legend(row[-1])
        listed |= texts
    figure.align_ylabels(row)
    _lay_out(figure, row, first.is_wide)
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


def _add_legend(ax: Axes, **place: Any) -> None:
    handles, texts = ax.get_legend_handles_labels()
    if len(texts) > _MOST_LEGEND_ENTRIES:
        more = len(texts) - _MOST_LEGEND_ENTRIES + 1
        blank = ax.add_line(type(ax.lines[0])([], [], linestyle="none"))
        handles, texts = [*handles[:-more], blank], [*texts[:-more], f"and {more} more"]
    if texts:
        style.spare_from_tex(*ax.legend(handles, texts, **place).get_texts())


def _lay_out(figure: Any, row: list[Axes], is_wide: bool) -> None:
    """Lay the figure out, with each legend that would cover a line moved off its axes."""
    movable = [ax for ax in row if ax.get_legend() and not style.is_set("legend.loc")]
    if is_wide and figure.get_figwidth() >= 1.5 * _PANEL_INCHES[0]:
        for ax in movable:
            _add_legend(ax, loc="upper left", bbox_to_anchor=(1, 1))
        movable = []
    for ax in movable:
        _legend(ax).set_in_layout(False)
    engine = ConstrainedLayoutEngine()
    engine.execute(figure)
    if crossed := [ax for ax in movable if _covers_a_line(ax)]:
        added = max(_move_legend_below(figure, ax) for ax in crossed)
        if not style.is_set("figure.figsize"):
            figure.set_figheight(figure.get_figheight() + added - _grown.get(figure, 0))
            _grown[figure] = added
        engine.execute(figure)


_grown: "weakref.WeakKeyDictionary[Figure, float]" = weakref.WeakKeyDictionary()
"""The inches by which each figure was made taller for its legends."""


def _legend(ax: Axes) -> Any:
    return ax.get_legend()


def _covers_a_line(ax: Axes) -> bool:
    box = _legend(ax).get_window_extent().padded(-0.03 * ax.figure.dpi)
    if box.width > ax.bbox.width or box.height > ax.bbox.height:
        return True
    return any(
        path.intersects_bbox(box, filled=False)
        if line.get_linestyle() != "None"
        else box.count_contains(path.vertices)
        for line in ax.lines
        if len(path := line.get_transform().transform_path(line.get_path()))
    )


def _move_legend_below(figure: Figure, ax: Axes) -> float:
    """Return its height in inches."""
    columns = max(int(1.05 * ax.bbox.width / _legend(ax).get_window_extent().width), 1)
    extent: Any = ax.xaxis.get_tightbbox()
    under = offset_copy(ax.transAxes, figure, y=(extent.y0 - ax.bbox.y0) / figure.dpi)
    anchor = {"bbox_to_anchor": (0.5, 0), "bbox_transform": under}
    _add_legend(ax, loc="upper center", ncols=columns, columnspacing=1, **anchor)
    return _legend(ax).get_window_extent().height / figure.dpi
