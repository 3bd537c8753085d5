"""From config nodes to detectors, scenarios and calls."""

import inspect
import math
import pkgutil
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

from ...detectors.contract import Detector
from ...detectors.support.checks import InputError, instance
from ...engine.models.scenarios import Scenario
from ...engine.models.source import receivers_of
from ...optim.saving import Saved
from .messages import suggestion
from .requested import refuse_unused
from .scenario_keys import refuse_dormant

Built = TypeVar("Built")

_NUMBER = r"([-+]?\d+(?:\.\d+)?(?:e[-+]?\d+)?)"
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
    if where == "penalties" and not keywords and _takes_two_arguments(target):
        return target
    try:
        wanted = inspect.signature(target).parameters.keys() & offered.keys()
        built = call(target, {key: offered[key] for key in wanted} | keywords, f"{where}.")
    except InputError as error:
        raise InputError(str(error) if where in str(error) else f"In {where}: {error}") from error
    except Exception as error:
        raise InputError(f"In {where}: {type(error).__name__}: {error}") from error
    return built.detector if isinstance(built, Saved) else built


def _takes_two_arguments(target: Any) -> bool:
    """As a measure does, unlike what builds one."""
    if isinstance(target, type) or not callable(target):
        return False
    parameters = inspect.signature(target).parameters.values()
    return sum(each.default is each.empty for each in parameters) == 2


def locate(name: Any, where: str) -> Any:
    """Import `module.attribute`."""
    try:
        return pkgutil.resolve_name(str(name))
    except Exception as error:
        raise InputError(
            f"{where}._target_ is {name!r}, which cannot be imported: {error}. Name it as "
            "module.Class, with the module installed or in the current folder."
        ) from error


def with_ranges(node: Any) -> Any:
    """Expand each text such as "5..44" or "-20..0..2.5", whose ends are included, into a list."""
    if isinstance(node, dict):
        return {key: x if key == "path" else with_ranges(x) for key, x in node.items()}
    if not isinstance(node, str) or not (parts := _RANGE.fullmatch(node.strip())):
        return node
    first, last, step = (float(part) for part in parts.groups("1"))
    if not (step > 0 and 0 <= last - first <= step * _LONGEST_RANGE):
        raise InputError(
            f"The range {node} must rise, in at most {_LONGEST_RANGE:,} steps. "
            "Write first..last or first..last..step."
        )
    digits = 12 - math.floor(math.log10(max(abs(first), abs(last), step)))
    values = [round(first + step * n, digits) for n in range(int((last - first) / step + 1e-9) + 1)]
    return [int(value) if value.is_integer() else value for value in values]


def build_scenario(node: Any, kind: Any = Scenario, example: str = "appearance") -> Any:
    scenario = build(_with_recording(node), "scenario")
    instance("This task's scenario", scenario, kind, f"scenario={example}")
    refuse_dormant(scenario)
    return scenario


def build_source(kind: Callable[..., Built], keys: dict[str, Any]) -> Built:
    """For a task whose `scenario` holds the keys of one class, with no `_target_`."""
    parts = {key: build(x, f"scenario.{key}") for key, x in _with_recording(keys).items()}
    source = call(kind, parts, "scenario.")
    refuse_dormant(source)
    return source


def _with_recording(node: Any) -> Any:
    """Text in place of a `Source`'s noise names a recording."""
    if not (isinstance(node, dict) and "impulse_db" in node and isinstance(node.get("noise"), str)):
        return node
    if not Path(node["noise"]).expanduser().exists() and re.fullmatch(
        r"[\w.]+\.[A-Z]\w*", node["noise"]
    ):
        raise InputError(
            f"scenario.noise names a recording, and there is no file {node['noise']}. For a class, "
            f"write +scenario.noise._target_={node['noise']}."
        )
    recorded = {"_target_": "quicksense.hardware.recorded_noise", "recording": node["noise"]}
    return node | {"noise": recorded}


def build_each(node: Any, where: str, kind: Any, example: str, **offered: Any) -> dict[str, Any]:
    """Build one thing of this kind, or several under their own keys, and label each."""
    if not isinstance(node, dict) or not node:
        raise InputError(f"{where} must name a config, such as {example}, but it is {node!r}.")
    if node == {"snr_db": None}:
        raise InputError(f"The search serves task=capture, by itself. Set {where} to {example}.")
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


def build_fused(detectors: dict[str, Any], fusion: Any, scenario: Any, kind: Any) -> dict[str, Any]:
    """Each detector under each fusion rule."""
    found, is_used = {}, False
    for name, local in detectors.items():
        rules = build_each(fusion, "fusion", kind, "majority", scenario=scenario, local=local)
        for label, rule in rules.items():
            # A rule such as the likelihood's brings a local detector of its own.
            is_over_local = repr(getattr(rule, "local", local)) == repr(local)
            is_labelled = is_over_local and (len(detectors) > 1 or kind is Detector)
            found[f"{label.split(' over ')[0]} over {name}" if is_labelled else label] = rule
            is_used |= is_over_local
    if not is_used:
        reason = f"{', '.join(found)} has a local detector of its own"
        refuse_unused("detector", "detector.*", reason=reason, depends_on=["fusion"])
    return found


def build_detectors(
    node: Any, horizon: int = 1, fusion: Any = None, scenario: Any = None
) -> dict[str, Detector]:
    detectors = build_each(node, "detector", Detector, "cusum")
    if fusion is not None:
        if receivers_of(scenario) == 1:
            refuse_unused(
                "fusion",
                reason="there is one receiver",
                remedy="set scenario.gains_db, such as to [0,0,0,0]",
                depends_on=["scenario.gains_db"],
            )
        try:
            detectors = build_fused(detectors, fusion, scenario, Detector)
        except InputError as error:
            rules = "or, and, majority, k_out_of_n, soft and one_bit"
            raise InputError(f"{error} The rules for sequential detectors are {rules}.") from error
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
