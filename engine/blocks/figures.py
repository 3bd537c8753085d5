"""Figures of block detectors. Lines are theory wherever simulated points have one."""

import dataclasses
from collections.abc import Iterable

import numpy as np

from ...detectors.support import checks
from ..display.names import axis_label
from ..figures.panels import Panel, Table, against, overlay, split, spread

KINDS = ("roc", "complementary_roc", "pd_against_snr", "pe_against_snr", "pfa_against_snr")
_MOST_LINES = 4
_LEAST_SHOWN = 1e-12
_LEAST_ON_LINEAR_AXIS = 1e-3


def given_column(table: Table) -> str:
    """Which of Pfa, Pd and the threshold was set: the one with no error."""
    names = "pfa", "pd", "threshold"
    return next(x for x in names if np.isnan(table.get(f"{x}_se", np.nan)).all())


def given_phrase(name: str, value: float) -> str:
    """Such as "Pfa 0.01"."""
    return f"{name if name == 'threshold' else name.title()} {value:g}"


def natural_kinds(tables: Iterable[Table]) -> list[str]:
    """Against Pfa for many rates or one SNR, and against the SNR if there are several."""
    givens = [(table, given_column(table)) for table in tables]
    if all(np.ptp(table["snr_db"]) == 0 for table, _ in givens):
        return list(KINDS[:2])
    has_curves = any(len(set(table[given])) > _MOST_LINES for table, given in givens)
    measured = [x for x in KINDS[2:] if any(not x.startswith(f"{y}_") for _, y in givens)]
    return [*KINDS[: 2 * has_curves], *measured]


def roc(table: Table, kind: str | None, name: str) -> Panel:
    """A line for each of a few SNRs, or against the SNR for each of a few given values."""
    kind = checks.choice("kind", kind or natural_kinds([table])[0], KINDS)
    given, is_against_snr = given_column(table), kind.endswith("_snr")
    x, y = ("snr_db", kind.partition("_")[0]) if is_against_snr else ("pfa", "pd")
    parts = list(split(table, given if is_against_snr else "snr_db").items())
    is_named = len(parts) > 1 or (is_against_snr and given != "threshold")
    panels = []
    for value, part in (parts[n] for n in spread(len(parts), _MOST_LINES)):
        detail = given_phrase(given, value) if is_against_snr else f"{value:g} dB"
        panel = against(part, x, y, name, detail if is_named else "")
        if y == "pd" and np.nan_to_num(part.get("pd_se", 0)).any():
            (theory,) = against(part, x, "pd_theory", name).lines
            if np.isfinite(theory.y).all():
                panel = panel.with_lines(through=(theory.x, theory.y))
        panels.append(panel)
    panel = overlay(panels)
    if kind == "complementary_roc":
        return _misses(panel)
    if table["pfa"].min() < _LEAST_ON_LINEAR_AXIS and "pfa" in (x, y):
        return panel.replace(**{"x_scale" if x == "pfa" else "y_scale": "log"})
    return panel


def _misses(panel: Panel) -> Panel:
    def missed(pd: np.ndarray) -> np.ndarray:
        return np.where(1 - pd > _LEAST_SHOWN, 1 - pd, np.nan)

    lines = [
        dataclasses.replace(
            x, y=missed(x.y), through=x.through and (x.through[0], missed(x.through[1]))
        )
        for x in panel.lines
    ]
    label = "Miss probability 1 - Pd"
    return panel.replace(lines=lines, y_label=label, x_scale="log", y_scale="log", y_range=(0, 1))


def first_point_label(table: Table) -> str:
    """What the first row of each detector measures, such as "Pd, at Pfa 0.01"."""
    parts = split(table, "detector").values()
    givens = {(given := given_column(part), part[given][0]) for part in parts}
    measured = "pfa" if all(name == "pd" for name, _ in givens) else "pd"
    where = given_phrase(*givens.pop()) if len(givens) == 1 else "each detector's own threshold"
    snr = f" and {table['snr_db'][0]:g} dB" if np.ptp(table["snr_db"]) else ""
    return f"{axis_label(measured)},\nat {where}{snr}"
