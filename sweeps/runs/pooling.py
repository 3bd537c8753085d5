"""One row from those that several seeds give for the same point."""

import math
from typing import Any

from .storage import Row


def labels(row: Row) -> Row:
    """The columns that say which point a row measures."""
    measured = {"seed", "realizations"}
    for name in _estimates(row):
        measured |= {name, f"{name}_se"}
    return {name: value for name, value in row.items() if name not in measured}


def rests_on_recording(config: dict[str, Any], row: Row) -> bool:
    """Whether every seed takes the row from the same recorded samples."""
    has_recording = (config.get("capture") or {}).get("path") is not None
    return has_recording and row.get("samples") != "simulated"


def pool(rows: list[Row], share_samples: bool) -> Row:
    """Weigh by realizations. Weights from the errors would favour runs that missed rare events."""
    counts = [row.get("realizations", 0) for row in rows]
    pooled = {name: value for name, value in rows[0].items() if name != "seed"}
    # An exact result has no realizations, and its value and error are the same for every seed.
    for name in _estimates(pooled) if any(counts) else ():
        parts = [(n, row[name], row[f"{name}_se"]) for n, row in zip(counts, rows, strict=True)]
        if parts := [part for part in parts if None not in part]:
            pooled[name], pooled[f"{name}_se"] = _weighted_mean(parts, share_samples)
    count = max(counts) if share_samples else sum(counts)
    return pooled | {"realizations": count, "seeds": len(rows)}


def _estimates(row: Row) -> list[str]:
    return [name for name in row if f"{name}_se" in row]


def _weighted_mean(
    parts: list[tuple[int, float, float]], share_samples: bool
) -> tuple[float, float]:
    total = sum(count for count, _, _ in parts)
    mean = sum(count * value for count, value, _ in parts) / total
    spreads = [count * error for count, _, error in parts]
    if share_samples:
        # Every seed errs the same way, so the errors add as they are.
        return mean, sum(spreads) / total
    # The error of an event that no run saw is a bound, which falls with the count, not its root.
    return mean, (math.hypot(*spreads) if mean else max(spreads)) / total
