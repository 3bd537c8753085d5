"""The scales, limits and ticks that suit the lines on an Axes."""

from typing import Any

import numpy as np
from matplotlib import ticker
from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from .panels import BAND, Line, Panel, Scale, finite, is_geometric, is_text

_MARGIN = 0.05
_LEAST_LOG_SPAN, _MOST_PLAIN_SPAN = 8, 300
_MOST_DECADES = 20
_TIMES_THE_LEAST = 3
_FEWEST_SHOWN = 5


def fit(ax: Axes, name: str, panel: Panel, lines: list[Line], others: list[Line2D]) -> None:
    """Fit the axis "x" or "y" to our lines and to the others. Limits that the user has set stay."""
    scale, values = getattr(panel, f"{name}_scale"), [getattr(line, name) for line in lines]
    if any(map(is_text, values)):
        return
    top = _ceiling(lines) if panel.shows_minimum else None
    if top is not None and name == "x":
        values = [line.x[_near_minimum(line, top)] for line in lines]
    elif top is not None:
        values = [np.minimum(y, top) for y in values]
    elif panel.shows_minimum and name == "y":
        scale = "log"
    marks = [guide.value for guide in panel.guides if guide.axis == name]
    marks += [line.wall for line in lines if line.wall is not None and name == "x"]
    theirs = [np.asarray(each.get_xydata())[:, "xy".index(name)] for each in others]
    spanned = finite(np.concatenate([marks, *values, *theirs]))
    _choose_scale(ax, name, scale, values, spanned)
    locator = getattr(ax, f"{name}axis").get_major_locator()
    if values and isinstance(locator, ticker.MaxNLocator):
        locator.set_params(integer=all(x.dtype.kind == "i" for x in values))
    if getattr(ax, f"get_autoscale{name}_on")():
        wanted = getattr(panel, f"{name}_range")
        _set_limits(ax, name, spanned, wanted, None if top is None else lines)


def _ceiling(lines: list[Line]) -> float | None:
    """A few times the highest minimum, if some values lie above it and enough lie below."""
    values = [y for line in lines if len(y := finite(line.y))]
    if not values:
        return None
    least = max(y.min() for y in values)
    top = least + (_TIMES_THE_LEAST - 1) * abs(least)
    has_enough = all((y <= top).sum() >= min(_FEWEST_SHOWN, len(y)) for y in values)
    return top if has_enough and any(y.max() > top for y in values) else None


def _near_minimum(line: Line, top: float) -> np.ndarray:
    """The points under the ceiling, and their neighbours."""
    return np.convolve(line.y <= top, [1, 1, 1])[1:-1] > 0


def _choose_scale(
    ax: Axes, name: str, scale: Scale, values: list[np.ndarray], spanned: np.ndarray
) -> None:
    positive, axis = spanned[spanned > 0], getattr(ax, f"{name}axis")
    if scale == "linear" or not len(positive):
        return
    span = positive.max() / positive.min()
    if scale == "auto":
        if len(positive) < len(spanned):
            if axis.get_scale() == "log":
                ax.set(**{f"{name}scale": "linear"})
            return
        # A line that lies far below another would be flat.
        tops = np.array([x.max() for each in values if len(x := finite(each))])
        is_log = any(map(is_geometric, [spanned, tops, *values]))
    else:
        is_log = span >= _LEAST_LOG_SPAN and spanned.min() >= 0
    if not is_log:
        return
    ax.set(**{f"{name}scale": "log"})
    if span < _MOST_PLAIN_SPAN and 1e-4 < positive.min() < positive.max() < 1e5:
        axis.set_major_locator(ticker.LogLocator(subs=(1, 2, 5) if span < 60 else (1, 3)))
        axis.set_major_formatter(ticker.FormatStrFormatter("%g"))
    axis.set_minor_formatter(ticker.NullFormatter())


def _set_limits(
    ax: Axes,
    name: str,
    spanned: np.ndarray,
    wanted: tuple[float | None, float | None],
    cropped: list[Line] | None,
) -> None:
    """They stay automatic, so that what is drawn later can widen them."""
    ax.autoscale_view(scalex=name == "x", scaley=name == "y")
    low, high = getattr(ax, f"get_{name}lim")()
    if getattr(ax, f"get_{name}scale")() == "log":
        if len(positive := spanned[spanned > 0]) > 1 and np.ptp(positive):
            # A band that reaches 0 would stretch the axis over empty decades.
            most = positive.max()
            least = max(positive.min(), most / 10**_MOST_DECADES)
            margin = max((most / least) ** _MARGIN, 1.2)
            low, high = least / margin, most * margin
    else:
        if cropped is not None:
            margin = _MARGIN * np.ptp(spanned)
            low, high = spanned.min() - margin, spanned.max() + margin * (name == "x")
            if name == "y":
                low -= max(_reach_at_minimum(line) for line in cropped)
        if wanted[0] is not None and len(spanned):
            high = max(high, spanned.max() + _MARGIN * (spanned.max() - wanted[0]))
        low, high = (x if y is None else y for x, y in zip((low, high), wanted, strict=True))
    getattr(ax, f"set_{name}lim")(low, high, auto=None)


def _reach_at_minimum(line: Line) -> float:
    if line.y_se is None or not len(finite(line.y)):
        return 0
    return BAND * np.nan_to_num(line.y_se[np.nanargmin(line.y)], posinf=0)


def set_seconds(ax: Axes, panel: Panel, rate: float | None) -> None:
    """Give each axis that counts samples a second scale on its far side, if one `rate` holds."""
    for earlier in [each for each in ax.child_axes if each.get_gid() in ("top", "right")]:
        earlier.remove()
    if rate is None:
        return
    functions = (lambda samples: samples / rate), (lambda seconds: seconds * rate)
    for name, label, side in (("x", panel.x_label, "top"), ("y", panel.y_label, "right")):
        if label != "Sample" and not label.endswith("(samples)"):
            continue
        far: Any = getattr(ax, f"secondary_{name}axis")(side, functions=functions, gid=side)
        far.grid(False)
        axis = getattr(far, f"{name}axis")
        if getattr(ax, f"get_{name}scale")() == "linear":
            axis.set_major_locator(ticker.MaxNLocator(4))
        axis.set_major_formatter(ticker.EngFormatter("s"))
        axis.set_minor_formatter(ticker.NullFormatter())
