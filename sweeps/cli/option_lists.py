"""`detector=[cusum,shiryaev]` as one option that holds both, in the way of `detector=all`.

Left to itself, Hydra would merge the two into one node, in which the last wins.
"""

import os
import re
from typing import Any

from hydra.core.config_store import ConfigStore
from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import QuotedString
from hydra.errors import HydraException

from .messages import quoted

COMPARED = ("detector", "fusion", "matrix", "solver")
GROUPS = (*COMPARED, "capture", "experiment", "penalties", "scenario", "task")


def expand(argument: str) -> str:
    """Replace each list of options in an argument by the name of an option that is made for it."""
    key, _, text = argument.partition("=")
    if (group := key.lstrip("+")) not in GROUPS or os.path.exists(text):
        return argument
    # In a sweep over names and saved detectors, each of the latter is a list of one.
    is_mixed = len({_is_saved(group, name) for name in text.split(",")}) > 1
    if "[" not in text and not is_mixed:
        return argument
    (override,) = OverridesParser.create().parse_overrides([argument])
    is_sweep = override.is_sweep_override()
    values: list[Any] = list(override.sweep_iterator()) if is_sweep else [override.value()]
    if not (is_mixed or any(isinstance(value, list) for value in values)):
        return argument
    names = (_option_for(group, x if isinstance(x, list) else [x]) for x in values)
    words = (name if re.fullmatch(r"[\w+/-]+", name, re.ASCII) else quoted(name) for name in names)
    return f"{key}={','.join(words)}"


def _option_for(group: str, values: list[Any]) -> str:
    names = [x.text if isinstance(x, QuotedString) else str(x) for x in values]
    typed = f"{group}=[{','.join(names)}]"
    if len(names) == 1 and not _is_saved(group, names[0]):
        return names[0]
    if group not in COMPARED:
        raise HydraException(
            f"A job takes one {group}, but it is given {typed}. To compare them, sweep: "
            f"-m {group}={','.join(names)}"
        )
    labels = [re.sub(r"\W+", "_", name.removesuffix(".json")).strip("_") for name in names]
    if not names or len(set(labels)) < len(labels):
        raise HydraException(f"{typed} must name each option once, and at least one.")
    node: dict[str, Any] = {"defaults": ["_self_"]}
    for label, name in zip(labels, names, strict=True):
        is_saved = _is_saved(group, name)
        node["defaults"].insert(-1, {f"/{group}@{label}": "saved" if is_saved else name})
        node |= {label: {"path": name}} if is_saved else {}
    # The store travels with each job to wherever a launcher runs it.
    option = "+".join(labels) if len(labels) > 1 else f"saved+{labels[0]}"
    ConfigStore.instance().store(option, node, group)
    return option


def _is_saved(group: str, name: str) -> bool:
    is_folder = os.sep in name and os.path.exists(os.path.expanduser(name))
    return group == "detector" and (name.endswith(".json") or is_folder)
