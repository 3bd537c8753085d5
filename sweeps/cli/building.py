"""From config nodes to detectors, scenarios and calls."""

import inspect
import pkgutil
import re
from collections.abc import Callable
from typing import Any, TypeVar

from ...detectors.contract import Detector
from ...detectors.support.checks import InputError, instance
from ...engine.models.scenarios import Scenario
from ...optim.saving import Saved
from .messages import suggestion
from .scenario_keys import refuse_dormant

Built = TypeVar("Built")

_NUMBER = r"([-+]?\d+(?:\.\d+)?)"
_RANGE = re.compile(rf"{_NUMBER}\.\.{_NUMBER}(?:\.\.{_NUMBER})?")
_LONGEST_RANGE = 100_000


def call(function: Callable[..., Built], keywords: Any, where: str) -> Built:
    """Call `function` with a node's keys. `where` is the node's place in the config, with a dot."""
    if not isinstance(keywords, dict):
        raise InputError(f"{where.rstrip('.')} must hold keys and values, but it is {keywords!r}.")
    parameters = inspect.signature(function).parameters
    if all(parameter.kind != parameter.VAR_KEYWORD for parameter in parameters.values()):
        for key in keywords.keys() - parameters.keys():
            known = (where + name for name in parameters)
            raise InputError(f"There is no key '{where}{key}'. {suggestion(where + key, known)}")
    try:
        inspect.signature(function).bind(**keywords)
    except TypeError as error:
        raise InputError(f"{where.rstrip('.')} is {error}. Add it to the config.") from None
    return function(**keywords)


def build(node: Any, where: str, **offered: Any) -> Any:
    """Call the class or function that a node's `_target_` names, after building its children.

    It also gets each of `offered` that it has a parameter for, unless the node sets that.
    """
    if not isinstance(node, dict) or "_target_" not in node:
        return node
    keywords = {key: build(value, f"{where}.{key}") for key, value in node.items()}
    target = locate(keywords.pop("_target_"), where)
    try:
        wanted = inspect.signature(target).parameters.keys() & offered.keys()
        built = call(target, {key: offered[key] for key in wanted} | keywords, f"{where}.")
    except InputError as error:
        raise InputError(str(error) if where in str(error) else f"In {where}: {error}") from error
    except Exception as error:
        raise InputError(f"In {where}: {type(error).__name__}: {error}") from error
    return built.detector if isinstance(built, Saved) else built


def locate(name: Any, where: str) -> Any:
    """Import `module.attribute`."""
    try:
        return pkgutil.resolve_name(str(name))
    except Exception as error:
        raise InputError(
            f"{where}._target_ is {name!r}, which cannot be imported: {error}. Name it as "
            "module.Class, with the module installed or in the current folder."
        ) from error


def listed(value: Any) -> Any:
    """Expand the text "5..44" or "-20..0..2.5", whose ends are included, into a list."""
    if not isinstance(value, str) or not (parts := _RANGE.fullmatch(value.strip())):
        return value
    first, last, step = (float(part) for part in parts.groups("1"))
    if not (step > 0 and 0 <= last - first <= step * _LONGEST_RANGE):
        raise InputError(
            f"The range {value} must rise, in at most {_LONGEST_RANGE:,} steps. "
            "Write first..last or first..last..step."
        )
    return [round(first + step * n, 12) for n in range(int((last - first) / step + 1e-9) + 1)]


def build_scenario(node: Any, kind: Any = Scenario, example: str = "appearance") -> Any:
    scenario = build(node, "scenario")
    instance("This task's scenario", scenario, kind, f"scenario={example}")
    refuse_dormant(scenario)
    return scenario


def build_each(node: Any, where: str, kind: Any, example: str, **offered: Any) -> dict[str, Any]:
    """Build one thing of this kind, or several under their own keys, and label each."""
    if not isinstance(node, dict) or not node:
        raise InputError(f"{where} must name a config, such as {example}, but it is {node!r}.")
    if "_target_" in node:
        instance(
            where,
            built := build(node, where, **offered),
            kind,
            f"{where.partition('.')[0]}={example}",
        )
        return {built.name: built}
    found: dict[str, Any] = {}
    for key, child in node.items():
        inner = build_each(child, f"{where}.{key}", kind, example, **offered)
        for label, built in inner.items():
            if (label := key if "_target_" in child else label) in found:
                raise InputError(f"{where} holds {label} twice. Leave one out.")
            found[label] = built
    return found


def build_detectors(node: Any, horizon: int = 1) -> dict[str, Detector]:
    detectors = build_each(node, "detector", Detector, "cusum")
    # Refuse now what would otherwise fail after the first detectors have run.
    for detector in detectors.values():
        detector.for_horizon(horizon)
    return detectors


def build_one(node: Any, where: str, kind: Any, example: str, **offered: Any) -> Any:
    found = build_each(node, where, kind, example, **offered)
    if len(found) > 1:
        raise InputError(
            f"This task takes one {where}, but there are {len(found)}: {', '.join(found)}. To "
            f"compare them, sweep: -m {where}={','.join(found)}"
        )
    return next(iter(found.values()))
