"""Figures of the choice of a sensing time."""

from typing import TYPE_CHECKING, Any

import numpy as np

from ...detectors.support import checks
from ...engine.figures.panels import (
    Panel,
    Table,
    against,
    estimates,
    overlay,
    split,
    spread,
)

if TYPE_CHECKING:
    from matplotlib.axes import Axes

FREE_THROUGHPUT = "Throughput on a free channel"
_MOST_SNR_LINES = 5


def tradeoff(table: Table, kind: str, name: str, best: int) -> Panel:
    panel = against(
        table, "t_se", checks.choice("kind", kind, estimates(table)), name, x_scale="log"
    )
    panel = panel.with_lines(best=(table["t_se"][best], table[kind][best]))
    return panel.replace(y_label=FREE_THROUGHPUT) if kind == "throughput" else panel


def sensing_times(table: Table, robust: np.ndarray) -> Panel:
    """A line for each of a few SNRs, over a shade at the sensing times that suit them all."""

    def paint(ax: "Axes", _: dict[str, Any]) -> None:
        for t_se in robust:
            ax.axvspan(t_se - 0.5, t_se + 0.5, color="0.5", alpha=0.25, linewidth=0, zorder=0)

    parts = list(split(table, "snr_db").items())
    shown = (parts[n] for n in spread(len(parts), _MOST_SNR_LINES))
    panels = (against(part, "t_se", "gc", "", f"{snr_db:g} dB") for snr_db, part in shown)
    return overlay(panels).replace(paint=paint)
