"""The figures of the tasks that judge block detectors and compressive sensing."""

import numpy as np

from ...engine.blocks import figures, requirement_figures
from ...engine.compressive import figures as compressive
from ...engine.figures.panels import Table, overlay, split
from ...engine.figures.titles import title_of
from .stored import Sheets, Stored

_MOST_SEARCHES = 6
_RECOVERY = {
    "errors": ("error", "mse"),
    "spikes_and_coherence": ("spike_errors", "coherence"),
    "time": ("time",),
}


def roc(stored: Stored) -> Sheets:
    tables = stored.by("detector")
    if stored.config.get("solve") is not None:
        return _requirement(stored, tables)
    return {
        kind: stored.sheet([overlay(figures.roc(x, kind, name) for name, x in tables.items())])
        for kind in figures.natural_kinds(tables.values())
    }


def _requirement(stored: Stored, tables: dict[str, Table]) -> Sheets:
    """The answers against the SNR or Pfa, and the searches themselves if they are few."""
    first, sheets = next(iter(tables.values())), {}
    varying = requirement_figures.varying(first)
    targets = ", ".join(f"{x.title()} = {first[x][0]:g}" for x in ("pd", "pfa") if x not in varying)
    if varying:
        panel = overlay(requirement_figures.answers(x, name) for name, x in tables.items())
        name = f"required_{requirement_figures.solved_column(first)}"
        sheets[name] = stored.sheet([panel], targets)
    if not varying or len(stored.job.rows) <= _MOST_SEARCHES:
        trials = stored.by("detector", "search")
        panels = [requirement_figures.searches(tables[k], x, k) for k, x in trials.items()]
        sheets["search"] = stored.sheet([overlay(panels)], targets) if panels else None
    return sheets


def recovery(stored: Stored) -> Sheets:
    table = {**stored.table(), "seconds": stored.table("timing")["seconds"]}
    varied = [table[x] for x in ("solver", "matrix") if len(set(table[x])) > 1] or [table["solver"]]
    table["pair"] = np.array([", ".join(map(str, names)) for names in zip(*varied, strict=True)])
    pairs = split(table, "pair")
    sheets: Sheets = {
        stem: stored.sheet(
            overlay(compressive.recovery(part, kind, name) for name, part in pairs.items())
            for kind in kinds
        )
        for stem, kinds in _RECOVERY.items()
    }
    if (example := stored.figure_data.get("example")) is None:
        return sheets | {"spectrum": None}
    name, first = next(iter(pairs.items()))
    subject = f"{title_of(name)}, M = {first['measurements'].max()}"
    return sheets | {"spectrum": stored.sheet([compressive.spikes(**example)], subject)}


def scan(stored: Stored) -> Sheets:
    example = stored.table("example")
    spectra = [compressive.block_spectrum(example)] if example else []
    return {"occupancy": stored.sheet([*spectra, compressive.alarms(stored.table())])}
