"""The look of a paper's column, for whatever the user's Matplotlib settings leave open."""

import contextlib
import functools
import re
from typing import Any

import matplotlib
from matplotlib import rcParams, rcParamsDefault
from matplotlib.lines import Line2D
from matplotlib.rcsetup import cycler
from matplotlib.text import Text

from ..display.latex import SPECIALS

_DASHES = ("-", "--", "-.", ":", (0, (5, 1, 1, 1, 1, 1)))
_MARKERS = "os^Dv"
# Okabe and Ito's colours, which colour-blind readers can tell apart.
_COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000")
_LOOK = {
    "axes.prop_cycle": cycler(color=_COLOURS),
    "axes.formatter.useoffset": False,
    "axes.grid": True,
    "axes.axisbelow": True,
    "axes.titlesize": "medium",
    "figure.titlesize": "medium",
    "figure.dpi": 150,
    "grid.alpha": 0.3,
    "grid.linewidth": 0.5,
    "legend.frameon": False,
    "legend.handlelength": 2.8,
    "lines.linewidth": 1.1,
    "lines.markersize": 3,
    "savefig.dpi": 300,
    # Publishers refuse the Type 3 fonts that are the default.
    "pdf.fonttype": 42,
}
_SIZES = {"font.size": 8, "legend.fontsize": 7, "xtick.labelsize": 7, "ytick.labelsize": 7}
_MATHEMATICS = re.compile(r"(\$[^$]+\$)")


def settings() -> dict[str, Any]:
    """The parts of the look that the user has not set."""
    wanted = _LOOK | ({} if is_set("font.size") else _SIZES)
    return {key: value for key, value in wanted.items() if not is_set(key)}


def look() -> contextlib.AbstractContextManager[None]:
    return matplotlib.rc_context(settings())  # pyright: ignore[reportArgumentType]


def is_set(key: Any) -> bool:
    """Whether the user has chosen this setting, in a matplotlibrc, a style or `rcParams`."""
    now, default = rcParams[key], rcParamsDefault[key]
    if now != default or _in_file().get(key) == now:
        return True
    # A number that is set to its default, as font.size often is to 10, is a new object.
    pairs = zip(now, default, strict=True) if isinstance(now, list) else [(now, default)]
    return any(isinstance(x, float) and x is not y for x, y in pairs)


@functools.cache
def _in_file() -> dict[Any, Any]:
    path = matplotlib.matplotlib_fname()
    if path.startswith(matplotlib.get_data_path()):
        return {}
    return dict(matplotlib.rc_params_from_file(path, use_default_template=False))


def cycled(position: int) -> dict[str, Any]:
    """The keywords at this place in the cycle of styles."""
    cycle = list(rcParams["axes.prop_cycle"])
    return cycle[position % len(cycle)]


def cycle_from(position: int) -> Any:
    cycle = rcParams["axes.prop_cycle"]
    first = position % len(cycle)
    return cycle[first:].concat(cycle[:first]) if first else cycle


def colour(position: int) -> Any:
    return cycled(position).get("color", rcParams["lines.color"])


def add_dashes(line: Line2D, position: int) -> None:
    """They tell a line from the others in grey, unless the user's cycle sees to that."""
    if line.get_linestyle() == "-" and rcParams["axes.prop_cycle"].keys == {"color"}:
        line.set_linestyle(_DASHES[position % len(_DASHES)])


def marker_for(line: Line2D, position: int) -> Any:
    return _MARKERS[position % len(_MARKERS)] if line.get_marker() == "None" else line.get_marker()


def colour_map(name: str) -> str | None:
    """None stands for the user's."""
    return None if is_set("image.cmap") else name


def plain(text: str) -> str:
    """The text in a form that shows as it is, with TeX or without."""
    if rcParams["text.usetex"] and text.isascii():
        return "".join(SPECIALS.get(symbol, symbol) for symbol in text)
    return text.replace("$", r"\$")


def with_mathematics(text: str) -> str:
    """A label that the user typed, where $...$ is mathematics and TeX's commands are meant."""
    if "\\" in text or not text.isascii():
        return text
    return "".join(x if n % 2 else plain(x) for n, x in enumerate(_MATHEMATICS.split(text)))


def spare_from_tex(*texts: Text) -> None:
    """TeX stops at most letters beyond ASCII, so Matplotlib sets the texts that have any."""
    for text in texts:
        if not text.get_text().isascii():
            text.set_usetex(False)
