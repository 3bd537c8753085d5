"""The figures of task=joint."""

from collections.abc import Iterable

import numpy as np

from ...engine.figures.panels import Guide, Panel, Table, against, by_units, overlay, rows
from ...engine.figures.titles import title_of
from ...engine.frames import figures
from ...engine.frames.costs import COORDINATES
from ...optim.frames.figures import sensing_times, tradeoff
from .stored import Sheet, Sheets, Stored

TWO_THRESHOLDS = "{}, two thresholds"
_DRAWN = (*COORDINATES, "gc", "gc_se", "interfering", "throughput", "throughput_se")


def joint(stored: Stored) -> Sheets:
    schemes = {"frames": _frames, "adaptive": _adaptive, "block": _block}
    return schemes[stored.config.get("scheme", "frames")](stored)


def _frames(stored: Stored) -> Sheets:
    winner, floor = stored.summary["detector"], stored.summary.get("floor_gc")
    found = stored.by("detector")
    bests = {name: rows(table, 0) for name, table in found.items()}
    surfaces, sheets = stored.by("detector", "surface", _DRAWN), {}
    if winner in surfaces:
        # A single frame lies far outside the map of the timings that sense.
        if bests[winner]["t_se"] <= surfaces[winner]["t_se"].max():
            panel = figures.frames(surfaces[winner], "surface", winner, bests[winner], floor)
            subject = f"{title_of(winner)} at each timing's best threshold"
            sheets["gc_surface"] = _costs(stored, [panel], subject)
        panels = by_units(_by_threshold(x, name, found, floor) for name, x in surfaces.items())
        sheets["gc_against_threshold"] = _costs(stored, panels, "Each threshold at its best timing")
        if stored.config.get("max_interfering") is not None:
            panels = [figures.frames(x, "throughput", k, bests[k]) for k, x in surfaces.items()]
            sheets["throughput"] = _throughput(stored, overlay(panels))
    if (times := stored.by("detector", "sensing_times").get(winner)) is not None:
        panel = sensing_times(times, np.array(stored.summary["robust_t_se"]))
        tolerance = stored.config["robust"]["tolerance"]
        title = f"{title_of(winner)}; shaded: within {tolerance:g} bits of the best at every SNR"
        sheets["sensing_times"] = stored.sheet([panel])._replace(title=title)
    return sheets | _timeline(stored, winner)


def _by_threshold(surface: Table, name: str, found: dict[str, Table], floor: float | None) -> Panel:
    """With a point for the same detector's optimum with two thresholds, if there is one."""
    panel = figures.frames(surface, "threshold", name, floor=floor)
    if (doubled := TWO_THRESHOLDS.format(name)) not in found:
        return panel
    return overlay([panel, against(rows(found[doubled], [0]), "threshold", "gc", doubled)])


def _adaptive(stored: Stored) -> Sheets:
    ((name, table),), sheets = stored.by("detector").items(), {}
    best, floor = rows(table, 0), stored.summary["floor_gc"]
    if surface := stored.table("surface", _DRAWN):
        kinds = "threshold", "resume_threshold"
        panels = (figures.schedule(surface, kind, name, best, floor) for kind in kinds)
        subject = "Adaptive schedule, each threshold at the other's best"
        sheets["gc_against_threshold"] = _costs(stored, panels, subject)
        if stored.config["max_interfering"] is not None:
            panel = figures.schedule(surface, "throughput", name, best)
            sheets["throughput"] = _throughput(stored, panel)
    return sheets | _timeline(stored, name)


def _block(stored: Stored) -> Sheets:
    tables, chosen = stored.by("detector", "tradeoff"), stored.summary["detectors"]
    panels = (
        overlay(
            tradeoff(table, kind, name, table["t_se"].tolist().index(chosen[name]["t_se"]))
            for name, table in tables.items()
        )
        for kind in ("throughput", "pfa")
    )
    return {"tradeoff": stored.sheet(panels)}


def _costs(stored: Stored, panels: Iterable[Panel], subject: str) -> Sheet:
    """The least GC takes no account of a limit, so an optimum under one may lie above it."""
    is_limited = stored.config.get("max_interfering") is not None
    return stored.sheet(panels, subject + (", with no limit" if is_limited else ""))


def _throughput(stored: Stored, panel: Panel) -> Sheet:
    limit = Guide("x", stored.config["max_interfering"], "Limit")
    return stored.sheet([panel.replace(guides=[limit])])


def _timeline(stored: Stored, name: str) -> Sheets:
    if (run := stored.figure_data.get("timeline")) is None:
        return {"timeline": None}
    subject = f"{title_of(name)}, one realization at the optimum"
    return {"timeline": stored.sheet([figures.timeline(run["busy"], run["sending"])], subject)}
