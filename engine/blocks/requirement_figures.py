"""Figures of the SNR or the number of samples that a pair of Pd and Pfa needs."""

import numpy as np
import scipy

from ...detectors.support import checks
from ..display.names import axis_label
from ..figures.panels import Guide, Line, Panel, Table, against, overlay, rows, split
from .figures import given_phrase

REQUIRED = {"snr_db": "Required SNR (dB)", "samples": "Required length (samples)"}
_NEAREST_TO_CERTAIN = 1e-6


def solved_column(table: Table) -> str:
    return "samples" if "samples_se" in table else "snr_db"


def varying(table: Table) -> list[str]:
    """The given columns that take several values."""
    return [x for x in ("snr_db", "pfa", "pd") if x != solved_column(table) and np.ptp(table[x])]


def requirement(table: Table, trials: tuple[np.ndarray, ...], kind: str | None, name: str) -> Panel:
    kind = kind or ("required" if varying(table) else "search")
    if checks.choice("kind", kind, ("required", "search")) == "required":
        return answers(table, name)
    return searches(table, trial_table(trials, solved_column(table)), name)


def answers(table: Table, name: str) -> Panel:
    """What is required, against the first of the given values that varies."""
    (along, *others), solved = varying(table) or ["pfa"], solved_column(table)
    details = np.array([_detail(table, n, others) for n in range(len(table["pd"]))])
    panels = []
    for detail, part in split({**table, "detail": details}, "detail").items():
        walls = part.get("wall_db", np.array([np.nan]))
        wall = np.nanmax(walls) if along == "snr_db" and np.isfinite(walls).any() else None
        if wall is not None:
            detail = ", ".join(filter(None, [detail, f"SNR wall at {wall:.1f} dB"]))
        found = rows(part, np.isfinite(part[solved]))
        panels.append(against(found, along, solved, name, detail).with_lines(wall=wall))
    return overlay(panels).replace(
        y_label=REQUIRED[solved],
        x_scale="log" if along == "pfa" else "linear",
        y_range=(0 if solved == "samples" else None, None),
        y_scale="log" if solved == "samples" else "linear",
    )


def searches(table: Table, trials: Table, name: str) -> Panel:
    """Pd at each value that was tried, for each point. The answer is marked."""
    solved, lines = solved_column(table), []
    for point, tried in split(trials, "point").items():
        answer, detail = table[solved][point], _detail(table, point, varying(table))
        x, pd = tried[solved], tried["pd"]
        lines.append(
            Line(
                name,
                x,
                pd,
                tried["pd_se"],
                detail=", ".join(filter(None, [detail, "SNR wall" * bool(np.isinf(answer))])),
                through=_smooth(x, pd, solved == "samples"),
                best=(answer, table["pd"][point]) if np.isfinite(answer) else None,
            )
        )
    targets = [Guide("y", pd) for pd in np.unique(table["pd"])]
    scale = "log" if solved == "samples" else "linear"
    return Panel(axis_label(solved), axis_label("pd"), lines, targets, x_scale=scale)


def trial_table(trials: tuple[np.ndarray, ...], solved: str) -> Table:
    """A requirement's `trials`, with the place of the point that each belongs to."""
    points = np.repeat(np.arange(len(trials)), [each.shape[1] for each in trials])
    return {"point": points} | dict(zip((solved, "pd", "pd_se"), np.hstack(trials), strict=True))


def _detail(table: Table, point: int, names: list[str]) -> str:
    values = {name: table[name][point] for name in names}
    return ", ".join(
        f"{x:g} dB" if k == "snr_db" else given_phrase(k, x) for k, x in values.items()
    )


def _smooth(x: np.ndarray, pd: np.ndarray, is_log: bool) -> tuple[np.ndarray, np.ndarray]:
    """A search leaves few points, unevenly spaced. Their normal deviates lie nearly on a line."""
    if len(x) < 2:
        return x, pd
    places = np.log(x) if is_log else x
    fine = np.linspace(places[0], places[-1], 200)
    deviates = scipy.special.ndtri(pd.clip(_NEAREST_TO_CERTAIN, 1 - _NEAREST_TO_CERTAIN))
    between = scipy.interpolate.pchip_interpolate(places, deviates, fine)
    return np.exp(fine) if is_log else fine, scipy.special.ndtr(between)
