"""What the frame scheme and the adaptive one both report."""

from typing import Any

from ...engine.display.text import with_error
from ...engine.frames.figures import LONGEST_TIMELINE
from ...engine.frames.floor import CostFloor
from ...engine.frames.measurement import Costs
from ...engine.frames.timeline import Timeline
from ..runs.outcome import GC_LABEL, headline

THROUGHPUT_LABEL = "Throughput (share of the time)"
COST_HEADER = ["GC (bits)", "Tint (samples)", "Tsow (samples)", "throughput", "interfering"]


def cost_cells(costs: Costs, point: int = 0) -> list[str]:
    """A row under `COST_HEADER`."""
    names = "gc", "t_int", "t_sow", "throughput", "interfering"
    return [with_error(getattr(costs, x)[point], getattr(costs, f"{x}_se")[point]) for x in names]


def cost_headline(winners: dict[str, Costs], max_interfering: float | None) -> dict[str, Any]:
    name, label = ("gc", GC_LABEL) if max_interfering is None else ("throughput", THROUGHPUT_LABEL)
    summaries = {series: costs.summary() for series, costs in winners.items()}
    return headline(label, {series: (x[name], x[f"{name}_se"]) for series, x in summaries.items()})


def floor_answer(floor: CostFloor | None) -> dict[str, float | None]:
    return {"floor_gc": floor and floor.gc, "floor_gc_se": floor and floor.gc_se}


def timeline_data(run: Timeline) -> dict[str, Any]:
    return {"timeline": {x: getattr(run, x)[:LONGEST_TIMELINE] for x in ("busy", "sending")}}


def goal_line(floor: CostFloor | None, gc: float, max_interfering: float | None) -> list[str]:
    """What was sought, if that is not the least GC, or else how near the floor the best GC is."""
    if max_interfering is not None:
        return [f"The most throughput with at most {max_interfering:g} of the time interfering."]
    if floor is None or floor.gc <= 0:
        return []
    least = with_error(floor.gc, floor.gc_se)
    return [
        f"No radio's GC is under {least} bits. The best here is {gc / floor.gc:.3f} times that."
    ]
