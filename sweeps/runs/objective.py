"""A job's figure of merit, as a sweeper that optimises takes it."""

import logging
import math
import sys
from collections.abc import Sequence
from typing import Any

from omegaconf import DictConfig, ListConfig

MINIMIZE, MAXIMIZE = "minimize", "maximize"

Objective = float | list[float]


def usual_direction(_root_: DictConfig) -> str:
    """Pd, throughput and the time to a false alarm should be large. The others are costs."""
    gives_pd = _root_.task == "roc" and _root_.get("pd") is None
    gives_throughput = _root_.get("scheme") == "block" or _root_.get("max_interfering") is not None
    return MAXIMIZE if gives_pd or gives_throughput or _root_.task == "false_alarms" else MINIMIZE


def directions_of(sweeper: DictConfig) -> list[str]:
    """Which way Optuna takes each objective. Any other sweeper has none."""
    if (chosen := sweeper.get("direction")) is None:
        return []
    listed = chosen if isinstance(chosen, ListConfig) else [chosen]
    directions = [str(getattr(each, "name", each)) for each in listed]
    if not directions or not set(directions) <= {MINIMIZE, MAXIMIZE}:
        sys.exit(
            f"quicksense: hydra.sweeper.direction must be {MINIMIZE}, {MAXIMIZE} or a list of "
            f"those, but it is {chosen}."
        )
    if rate := sweeper.get("max_failure_rate"):
        sys.exit(
            f"quicksense: hydra.sweeper.max_failure_rate={rate} has no effect, as a job that "
            "fails never stops a sweep. Drop it."
        )
    # The plugin would print each error twice before it raises it.
    logging.getLogger("hydra_plugins.hydra_optuna_sweeper").setLevel(logging.CRITICAL)
    return directions


def objective(summary: dict[str, Any] | None, directions: Sequence[str]) -> Objective:
    """The headline's value, or a list if it has several. A failed job has no summary.

    A value that is missing or undefined is the worst there is, so that a search moves away from it.
    """
    series = {} if summary is None else summary["headline"]["values"]
    directions = directions or [MINIMIZE] * max(len(series), 1)
    if series and len(series) != len(directions):
        _refuse(list(series), directions)
    values = [-math.inf if each == MAXIMIZE else math.inf for each in directions]
    for position, (value, _) in enumerate(series.values()):
        if value is not None and not math.isnan(value):
            values[position] = value
    return values[0] if len(values) == 1 else values


def only_value(summary: dict[str, Any]) -> tuple[float, float] | None:
    """A saved headline's value and error, if it has just one and that is defined."""
    pairs = list(summary["headline"]["values"].values())
    if len(pairs) != 1 or pairs[0][0] is None:
        return None
    value, error = pairs[0]
    return value, math.nan if error is None else error


def _refuse(names: list[str], directions: Sequence[str]) -> None:
    # Importing it loads JAX, which the command's help does without.
    from ...detectors.support.checks import InputError

    remedy = f"'hydra.sweeper.direction=[{','.join([directions[0]] * len(names))}]'"
    if len(names) > 1:
        remedy += " to optimise them all, or choose one detector"
    raise InputError(
        f"hydra.sweeper.direction needs an entry for each figure of merit ({', '.join(names)}), "
        f"but it has {len(directions)}. Set {remedy}."
    )
