"""The figures of the tasks that judge change detectors."""

import numpy as np

from ...engine.display.names import axis_label
from ...engine.figures.panels import Guide, Panel, Table, by_units, overlay, rows, split
from ...engine.figures.titles import title_of
from ...engine.run_lengths.figures import false_alarm_times
from ...engine.sequential import figures
from ...optim.thresholds.figures import operating as operating_panel, points
from ...optim.training.figures import courses
from ..runs.overview import best_places
from .stored import Sheet, Sheets, Stored

_MOST_FIELD_PANELS = 4


def curve(stored: Stored) -> Sheets:
    """Of task=curve, and of task=replay, whose curves differ in their `samples`."""
    table = stored.table()
    curves = stored.by("samples" if "samples" in table else "detector")
    chosen = rows(table, best_places(stored.job))
    least = stored.figure_data.get("least")
    return {
        "gp_against_threshold": _penalties(
            stored, curves, chosen, float(least["gp"]) if least else None
        ),
        "dd_against_dfa": stored.sheet([overlay(_curves(curves, chosen, "dd_against_dfa"))]),
    }


def tune(stored: Stored) -> Sheets:
    if "target" in (chosen := stored.table()):
        return {}
    curves, floor = stored.by("detector", "curve"), stored.summary.get("least_gp_of_any_rule")
    sheets = {"gp_against_threshold": _penalties(stored, curves, chosen, floor) if curves else None}
    if steps := stored.by("detector", "convergence"):
        sheets["convergence"] = _convergence(stored, steps)
    return sheets


def false_alarms(stored: Stored) -> Sheets:
    panels = (false_alarm_times(table, name) for name, table in stored.by("detector").items())
    return {"mtfa_against_threshold": stored.sheet(by_units(panels))}


def operating(stored: Stored) -> Sheets:
    """Those of the mean delays, of the quantiles and of Pd that have any point to show."""
    table, sheets = stored.table(), {}
    quantiles = [x for x in table if x.startswith("delay_") and not x.endswith(("_se", "_s"))]
    groups = {"delay": ["steady_state", "worst_case"], "quantiles": quantiles, "pd": ["pd"]}
    for stem, names in groups.items():
        if shown := [x for x in names if x in table and np.isfinite(table[x]).any()]:
            panels = (operating_panel(table, x, stored.summary["deadline"]) for x in shown)
            sheets[f"{stem}_against_mtfa"] = stored.sheet(panels)
    return sheets


def adaptive(stored: Stored) -> Sheets:
    penalties = [
        points(table, "snr_db", "gp").replace(heading=title_of(name), y_range=(0, None))
        for name, table in stored.by("detector").items()
    ]
    sheets: Sheets = {"gp_against_snr": stored.sheet(penalties)}
    for number, (name, table) in enumerate(stored.by("detector", "estimate_error").items(), 1):
        panels = [
            overlay(
                figures.snr_error(part, estimate) for estimate, part in split(x, "estimate").items()
            ).replace(heading=f"SNR {snr_db:g} dB")
            for snr_db, x in split(table, "snr_db").items()
        ]
        change = stored.summary.get("change")
        title = title_of(name) + ("" if change is None else f", change after sample {change}")
        sheets[f"estimate_error_{number}"] = stored.sheet(panels)._replace(title=title)
    return sheets


def misjudged(stored: Stored) -> Sheets:
    panel = overlay(points(x, "assumed_p", "gp", name) for name, x in stored.by("detector").items())
    p = stored.summary.get("true_p", stored.config["scenario"].get("p"))
    guides = [Guide("x", p, "True p")] if isinstance(p, float) else []
    return {"gp_against_assumed_p": stored.sheet([panel.replace(guides=guides)])}


def _curves(curves: dict[str, Table], chosen: Table, kind: str) -> list[Panel]:
    """`chosen` has a row for each curve, in the same order."""
    return [
        figures.curve(table, kind, name, best=int(np.abs(table["threshold"] - level).argmin()))
        for (name, table), level in zip(curves.items(), chosen["threshold"], strict=True)
    ]


def _penalties(
    stored: Stored, curves: dict[str, Table], chosen: Table, floor: float | None
) -> Sheet:
    label = axis_label("gp") if _is_constrained(stored) else stored.summary["headline"]["label"]
    panels = by_units(_curves(curves, chosen, "gp"))
    return stored.sheet(figures.above(x, floor).replace(y_label=label) for x in panels)


def _is_constrained(stored: Stored) -> bool:
    return any(stored.config.get("target", {}).values())


def _convergence(stored: Stored, steps: dict[str, Table]) -> Sheet:
    objective = "conditional_delay" if _is_constrained(stored) else "gp"
    label, ended = stored.summary["headline"]["label"], stored.by("detector")
    kinds: dict[str, list[Panel]] = {}
    for name, table in steps.items():
        for kind, panel in courses(table, name, rows(ended[name], 0), objective, label).items():
            kinds.setdefault(kind, []).append(panel)
    first, threshold, *fields = (overlay(panels) for panels in kinds.values())
    if len(fields) > _MOST_FIELD_PANELS:
        fields = [overlay(x.with_lines(detail=x.y_label) for x in fields).replace(y_label="Value")]
    last = max(table["step"].max() + 1 for table in steps.values())
    panels = (x.replace(x_range=(-0.02 * last, 1.02 * last)) for x in (first, threshold, *fields))
    return stored.sheet(panels, "Lines are smoothed, and stars are the result on fresh samples")
