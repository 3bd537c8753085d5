"""Legends that cover no line."""

import weakref
from typing import Any

from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.layout_engine import ConstrainedLayoutEngine
from matplotlib.legend import Legend
from matplotlib.lines import Line2D
from matplotlib.transforms import offset_copy

from . import style

_MOST_ENTRIES = 16
_INCHES_FOR_LEGEND_BESIDE = 5
_PLACES = ("best", "upper left", "upper right", "lower left", "lower right", "upper center")

_grown: "weakref.WeakKeyDictionary[Any, float]" = weakref.WeakKeyDictionary()
"""The inches by which each figure was made taller for its legends."""


def add_legend(ax: Axes, **place: Any) -> Legend | None:
    handles, texts = ax.get_legend_handles_labels()
    if not texts:
        return None
    if len(texts) > _MOST_ENTRIES:
        more = len(texts) - _MOST_ENTRIES + 1
        handles = [*handles[:-more], Line2D([], [], linestyle="none")]
        texts = [*texts[:-more], f"and {more} more"]
    legend = ax.legend(handles, texts, **place)
    style.spare_from_tex(*legend.get_texts())
    return legend


def lay_out(figure: Any, row: list[Axes], is_wide: bool) -> None:
    """Lay the figure out, with each legend that would cover a line moved off its axes."""
    legends = {ax: x for ax in row if (x := ax.get_legend()) and not style.is_set("legend.loc")}
    if is_wide and figure.get_figwidth() >= _INCHES_FOR_LEGEND_BESIDE:
        while legends:
            add_legend(legends.popitem()[0], loc="upper left", bbox_to_anchor=(1, 1))
    for legend in legends.values():
        legend.set_in_layout(False)
    engine = ConstrainedLayoutEngine()
    engine.execute(figure)
    if heights := [_move_below(ax, x) for ax, x in legends.items() if not _found_room(ax, x)]:
        if not style.is_set("figure.figsize"):
            figure.set_figheight(figure.get_figheight() + max(heights) - _grown.get(figure, 0))
            _grown[figure] = max(heights)
        engine.execute(figure)


def _found_room(ax: Axes, legend: Legend) -> bool:
    """Matplotlib's best place may lie across error bars, or just be the least bad."""
    for place in _PLACES:
        legend.set_loc(place)
        if not _covers_a_line(ax, legend):
            return True
    return False


def _covers_a_line(ax: Axes, legend: Legend) -> bool:
    box = legend.get_window_extent()
    if box.width > ax.bbox.width or box.height > ax.bbox.height:
        return True
    bars = (
        x for each in ax.collections if isinstance(each, LineCollection) for x in each.get_paths()
    )
    if any(ax.transData.transform_path(bar).intersects_bbox(box, filled=False) for bar in bars):
        return True
    return any(
        path.intersects_bbox(box, filled=False)
        if line.get_linestyle() != "None"
        else box.count_contains(path.vertices)
        for line in ax.lines
        if len(path := line.get_transform().transform_path(line.get_path()))
    )


def _move_below(ax: Axes, legend: Legend) -> float:
    """Return its height in inches."""
    figure: Any = ax.figure
    columns = max(int(1.05 * ax.bbox.width / legend.get_window_extent().width), 1)
    labels: Any = ax.xaxis.get_tightbbox()
    under = offset_copy(ax.transAxes, figure, y=(labels.y0 - ax.bbox.y0) / figure.dpi)
    anchor = {"bbox_to_anchor": (0.5, 0), "bbox_transform": under}
    moved = add_legend(ax, loc="upper center", ncols=columns, columnspacing=1, **anchor)
    return (moved or legend).get_window_extent().height / figure.dpi
