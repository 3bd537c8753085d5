"""A panel on an Axes, beside whatever is on it already."""

import weakref
from typing import Any

import numpy as np
from matplotlib import cbook
from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from . import scales
from .panels import BAND, Guide, Line, Panel, is_text, spread
from .style import add_dashes, cycled, marker_for, plain, spare_from_tex, with_mathematics
from .titles import title_of

_FEWEST_FOR_BAND = 12
_MOST_BARS = 16
_MOST_LEVEL_LETTERS = 36
_GUIDE: dict[str, Any] = {"color": "0.45", "linestyle": ":", "zorder": 1.5}

_drawn: "weakref.WeakKeyDictionary[Line2D, Line | Guide]" = weakref.WeakKeyDictionary()
_panels: "weakref.WeakKeyDictionary[Axes, list[Panel]]" = weakref.WeakKeyDictionary()
"""The labels and the rate of each panel that is on an Axes."""


def draw(
    ax: Axes,
    panel: Panel,
    label: str | None,
    keywords: dict[str, Any],
    positions: dict[tuple[str, str], int] | None = None,
) -> None:
    """`positions` gives each line's place in the cycle of styles. Without it, the axes' goes on."""
    given = {key: value for key, value in keywords.items() if value is not None}
    keywords, label = cbook.normalize_kwargs(given, Line2D), None if label is None else str(label)
    earlier = _panels.get(ax, []) if ax.has_data() else []
    _panels[ax] = every = [*earlier, Panel(panel.x_label, panel.y_label, rate=panel.rate)]
    is_other_kind = bool(earlier) and earlier[0].y_label != panel.y_label
    if panel.paint is not None:
        panel.paint(ax, keywords | ({"label": with_mathematics(label)} if label else {}))
    has_several = len({line.name for line in panel.lines}) > 1
    for line in panel.lines:
        text = _legend_text(line, label, has_several)
        if is_other_kind and label is None:
            text = ", ".join(filter(None, [text, plain(panel.y_label)]))
        _draw_line(
            ax,
            line,
            text,
            keywords,
            None if positions is None else positions[line.name, line.detail],
        )
    for guide in panel.guides:
        # A guide that stands alone is the result itself.
        is_alone = not (panel.lines or panel.paint)
        _draw_guide(ax, guide, *((label, keywords) if is_alone else (None, {})))
    for axis, field in ((ax.xaxis, "x_label"), (ax.yaxis, "y_label")):
        # A label that the user has set stays.
        if axis.get_label_text() in ("", _joined(earlier, field)):
            axis.set_label_text(_joined(every, field))
    if panel.heading:
        ax.set_title(plain(panel.heading))
    others = [x for x in ax.lines if x not in _drawn and x.get_transform() is ax.transData]
    for name, shared in (("x", ax.get_shared_x_axes()), ("y", ax.get_shared_y_axes())):
        lines = [line for each in shared.get_siblings(ax) for line in _lines_on(each)]
        scales.fit(ax, name, panel, lines, others)
    if rates := {each.rate for each in every if each.rate}:
        scales.set_seconds(ax, panel, rates.pop() if len(rates) == 1 else None)
    spare_from_tex(ax.title, ax.xaxis.label, ax.yaxis.label)


def _joined(panels: list[Panel], field: str) -> str:
    labels = dict.fromkeys(getattr(panel, field) for panel in panels)
    return plain(",\n".join(filter(None, labels)))


def _lines_on(ax: Axes) -> list[Line]:
    return [line for artist in ax.lines if isinstance(line := _drawn.get(artist), Line)]


def _legend_text(line: Line, label: str | None, has_several: bool) -> str:
    name = title_of(line.name) if label is None or has_several else ""
    parts = with_mathematics(label or ""), plain(", ".join(filter(None, [name, line.detail])))
    # Matplotlib leaves a label that starts with an underscore out of the legend.
    return ", ".join(filter(None, parts)).lstrip("" if label else "_")


def _draw_line(
    ax: Axes, line: Line, text: str, keywords: dict[str, Any], position: int | None
) -> None:
    form = "points" if is_text(line.x) or len(line.x) == 1 else line.form
    x = _places(ax, line.x) if is_text(line.x) else line.x
    is_dotted = form == "points" or line.through is not None
    is_dotted |= form == "curve" and len(x) < _FEWEST_FOR_BAND
    (artist,) = ax.plot(*(line.through or (x, line.y)), label=text)
    artist.set(**{} if position is None else cycled(position))
    position = len(_lines_on(ax)) if position is None else position
    marker, _drawn[artist] = marker_for(artist, position), line
    if form == "trace":
        artist.set(marker="none", linewidth=0.6 * artist.get_linewidth())
    elif form == "points" and line.through is None:
        artist.set_linestyle("none")
    else:
        add_dashes(artist, position)
    if is_dotted and line.through is None:
        artist.set_marker(marker)
    artist.set(**keywords)
    if line.through is not None:
        _add_points(ax, artist, x, line.y, marker=keywords.get("marker", marker))
    _draw_errors(ax, artist, x, line, is_dotted)
    if line.best is not None:
        size, edge = 2.8 * artist.get_markersize(), ax.get_facecolor()
        star = {"marker": "*", "markersize": size, "markeredgecolor": edge, "markeredgewidth": 0.4}
        _add_points(ax, artist, *np.transpose([line.best]), zorder=artist.zorder + 1, **star)
    if line.wall is not None:
        ax.axvline(line.wall, color=artist.get_color(), linestyle=_GUIDE["linestyle"])


def _add_points(ax: Axes, like: Line2D, x: np.ndarray, y: np.ndarray, **keywords: Any) -> None:
    """`ax.plot` would move the colour cycle on."""
    own = {"color": like.get_color(), "markersize": like.get_markersize(), "linestyle": "none"}
    ax.add_line(Line2D(x, y, alpha=like.get_alpha(), **own | keywords))


def _draw_errors(ax: Axes, like: Line2D, x: np.ndarray, line: Line, is_dotted: bool) -> None:
    y, colour, alpha = line.y, like.get_color(), like.get_alpha()
    alpha = 1 if alpha is None else alpha
    bars: dict[str, Any] = {"colors": colour, "alpha": alpha, "linestyles": "-"}
    bars["linewidths"] = 0.7 * like.get_linewidth()
    if line.y_se is not None and np.nan_to_num(line.y_se).any():
        reach = BAND * np.nan_to_num(line.y_se, posinf=0)
        if is_dotted:
            ax.vlines(x, y - reach, y + reach, **bars)
        else:
            ax.fill_between(x, y - reach, y + reach, color=colour, alpha=alpha / 4, linewidth=0)
    if line.x_se is not None and np.nan_to_num(line.x_se).any():
        some = spread(len(x), _MOST_BARS)
        reach = BAND * line.x_se[some]
        ax.hlines(y[some], x[some] - reach, x[some] + reach, **bars)


def _draw_guide(ax: Axes, guide: Guide, label: str | None, keywords: dict[str, Any]) -> None:
    known = [each for artist in ax.lines if isinstance(each := _drawn.get(artist), Guide)]
    if guide not in known:
        text = "" if any(each.label == guide.label for each in known) else plain(guide.label)
        text = text if label is None else with_mathematics(label)
        across = ax.axvline if guide.axis == "x" else ax.axhline
        _drawn[across(guide.value, label=text, **_GUIDE | keywords)] = guide


def _places(ax: Axes, names: np.ndarray) -> np.ndarray:
    """Where each category stands, after those that the axes have already."""
    earlier = [line.x for line in _lines_on(ax) if is_text(line.x)]
    known = list(dict.fromkeys(np.concatenate([*earlier, names]).tolist()))
    texts = [title_of(str(name)) for name in known]
    is_long = len(texts) * max(map(len, texts)) > _MOST_LEVEL_LETTERS
    slant = {"rotation": 30, "ha": "right", "rotation_mode": "anchor"} if is_long else {}
    ax.set_xticks(range(len(known)), [plain(text) for text in texts], **slant)
    ax.set_xlim(-0.5, len(known) - 0.5)
    spare_from_tex(*ax.get_xticklabels())
    return np.array([known.index(name) for name in names.tolist()], float)
