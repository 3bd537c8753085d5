"""The look that all figures share: one or two columns of a paper, readable in grey."""

from pathlib import Path
from typing import Any

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter, MaxNLocator, NullFormatter

from ...engine.files import replacing

BAND = 1.96
"""Bands reach this many standard errors either way, which is a 95% interval."""
_PANEL_INCHES = (3.5, 2.8)
# Okabe and Ito's colours, which colour-blind readers can tell apart.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000")
_DASHES = ("-", "--", "-.", ":", (0, (5, 1, 1, 1, 1, 1)))
_TITLES = {
    "cusum": "CUSUM",
    "shiryaev": "Shiryaev",
    "m_shiryaev": "M-Shiryaev",
    "glr_cusum": "GLR-CUSUM",
    "lc_glr_shiryaev": "LC GLR-Shiryaev",
    "weighted_shiryaev": "Weighted Shiryaev",
    "windowed_glr_shiryaev": "Windowed GLR-Shiryaev",
    "shiryaev_roberts": "Shiryaev-Roberts",
    "ewma": "EWMA",
    "clipped_cusum": "Clipped CUSUM",
    "self_normalising": "Self-normalising",
    "matched": "Matched",
    "recurrent": "Recurrent",
    "frame_energy": "Energy per frame",
    "omp": "OMP",
    "known": "Known SNR",
    "fixed": "Fixed for fading",
    "largest_term": "1: largest term",
    "mean_largest_term": "2: its running mean",
    "last_sample": "3: last sample",
    "mean_sample": "4: its running mean",
}


def panels(
    count: int, title: str, stacked: bool = False, **options: Any
) -> tuple[Figure, list[Axes]]:
    """A row of empty panels, or a stack of wide ones."""
    width, height = _PANEL_INCHES
    size = (2 * width, height / 2 * count + 0.4) if stacked else (width * count, height)
    figure = Figure(size, layout="constrained")
    figure.suptitle(
        plain(title).replace(" = ", "\N{NO-BREAK SPACE}=\N{NO-BREAK SPACE}"), fontsize=8, wrap=True
    )
    row = list(
        figure.subplots(*((count, 1) if stacked else (1, count)), squeeze=False, **options).flat
    )
    for axes in row:
        axes.grid(color="0.9", linewidth=0.5)
        axes.set_axisbelow(True)
        axes.tick_params(which="both", labelsize=7)
        for axis in (axes.xaxis, axes.yaxis):
            axis.label.set_fontsize(8)
            axis.get_offset_text().set_fontsize(7)
    return figure, row


def line_style(position: int, label: str) -> dict[str, Any]:
    """Keywords of `plot` for the series at this position."""
    return {
        "color": COLOURS[position % len(COLOURS)],
        "linestyle": _DASHES[position % len(_DASHES)],
        "linewidth": 1.1,
        # Matplotlib leaves labels that start with an underscore out of the legend.
        "label": plain(title_of(label)).lstrip("_"),
    }


def title_of(label: str) -> str:
    return " over ".join(_TITLES.get(part, part) for part in label.split(" over "))


def draw_series(axes: Axes, x: Any, y: Any, y_se: Any, style: dict[str, Any]) -> None:
    """A line with its 95% band, or points with bars where there are too few for a line."""
    y, reach = np.asarray(y, float), BAND * np.asarray(y_se, float)
    if len(y) < 12:
        axes.errorbar(x, y, reach, marker="o", markersize=2.5, capsize=2, **style)
    else:
        axes.plot(x, y, **style)
        axes.fill_between(x, y - reach, y + reach, color=style["color"], alpha=0.25, linewidth=0)


def draw_ascending(
    axes: Axes, x: np.ndarray, y: np.ndarray, y_se: np.ndarray, style: dict[str, Any]
) -> None:
    """`draw_series` for points that are in the order in which the user gave them."""
    order = x.argsort()
    draw_series(axes, x[order], y[order], y_se[order], style)


def add_legend(axes: Axes, outside: bool = False) -> None:
    place: dict[str, Any] = {"loc": "upper left", "bbox_to_anchor": (1, 1)} if outside else {}
    axes.legend(fontsize=7, frameon=False, handlelength=2.8, **place)


def add_seconds(figure: Figure, rate: float) -> None:
    """Give each axis that counts samples a second scale, on its far side."""
    scales = (lambda samples: samples / rate), (lambda seconds: seconds * rate)
    for axes in list(figure.axes):
        far: list[tuple[Any, bool]] = []
        if _counts_samples(axes.get_xlabel()):
            top = axes.secondary_xaxis("top", functions=scales)
            far.append((top.xaxis, axes.get_xscale() == "linear"))
        if _counts_samples(axes.get_ylabel()):
            right = axes.secondary_yaxis("right", functions=scales)
            far.append((right.yaxis, axes.get_yscale() == "linear"))
        for axis, is_linear in far:
            axis.set_tick_params(which="both", labelsize=7)
            if is_linear:
                axis.set_major_locator(MaxNLocator(4))
            axis.set_major_formatter(EngFormatter("s"))
            axis.set_minor_formatter(NullFormatter())


def _counts_samples(label: str) -> bool:
    return label == "Sample" or label.endswith("(samples)")


def plain(text: str) -> str:
    """Keep a user's dollar signs from being read as mathematics."""
    return text.replace("$", r"\$")


def save_figure(figure: Figure, stem: Path) -> list[str]:
    """Write `stem`.png and `stem`.pdf, and return their names."""
    # Publishers refuse the Type 3 fonts that are the default.
    with matplotlib.rc_context({"pdf.fonttype": 42}):
        for kind in ("png", "pdf"):
            with replacing(stem.with_suffix(f".{kind}")) as file:
                figure.savefig(file, format=kind, dpi=300)
            # Laying it out again would cost another drawing.
            figure.set_layout_engine(None)
    return [f"{stem.name}.png", f"{stem.name}.pdf"]
