"""The keys that the user has set for a job. Each must act, or be refused.

A group's option and a built-in experiment hold defaults for many uses, so their keys do not count.
"""

import contextlib
import contextvars
import copy
import dataclasses
import fnmatch
import re
from collections.abc import Iterator, Sequence
from typing import Any

from hydra.core.hydra_config import HydraConfig
from hydra.core.override_parser.overrides_parser import OverridesParser
from omegaconf import DictConfig, OmegaConf

from ...detectors.support.checks import InputError
from ..runs import launch
from .config_files import user_files

_INTERPOLATION = re.compile(r"\$\{\.*([\w.]+)\}")


@dataclasses.dataclass(frozen=True)
class _Request:
    config: DictConfig
    values: dict[str, Any]
    """By dotted key, or by group for the choice of an option."""
    referenced: set[str]
    swept: Sequence[str]


_current: contextvars.ContextVar[_Request] = contextvars.ContextVar("request")


@contextlib.contextmanager
def answering(config: DictConfig) -> Iterator[None]:
    """Make this job's command the one that the functions below look at."""
    values: dict[str, Any] = {}
    for group, file in user_files():
        if group == "experiment":
            values |= _flattened(OmegaConf.to_container(OmegaConf.load(file)))
    for each in OverridesParser.create().parse_overrides(list(HydraConfig.get().overrides.task)):
        values |= _flattened({each.key_or_group: None if each.is_delete() else each.value()})
    referenced = set(_INTERPOLATION.findall(str(OmegaConf.to_container(config))))
    sweep = launch.current()
    token = _current.set(_Request(config, values, referenced, sweep.swept if sweep else ()))
    try:
        yield
    finally:
        _current.reset(token)


def given(*patterns: str) -> dict[str, Any]:
    """What the user has set of these keys, which may hold a `*`. A null sets nothing."""
    return {
        key: value
        for key, value in _current.get().values.items()
        if value is not None and any(fnmatch.fnmatchcase(key, each) for each in patterns)
    }


def refuse_unused(
    *patterns: str, reason: str, remedy: str | None = None, depends_on: Sequence[str] = ()
) -> None:
    """Refuse any of these keys that the user has set, unless another key takes its value.

    `depends_on` are the keys that decide whether they act. A sweep over one of those may set them
    for the sake of its other jobs.
    """
    request = _current.get()
    deciders = ("task", "experiment", *depends_on)
    if any(_is_within(key, swept) for key in deciders for swept in request.swept):
        return
    for key, value in given(*patterns).items():
        if not any(_is_within(key, x) or key.endswith(f".{x}") for x in request.referenced):
            advice = "Drop it" if remedy is None else f"Drop it, or {remedy}"
            raise InputError(f"{key}={value} has no effect, as {reason}. {advice}.")


def resolved_with(group: str, key: str, value: Any) -> Any:
    """A group's node as it would be if `key` had this value."""
    config = copy.deepcopy(_current.get().config)
    OmegaConf.update(config, key, value)
    return OmegaConf.to_container(config[group], resolve=True)


def _is_within(key: str, node: str) -> bool:
    return key == node or key.startswith(f"{node}.")


def _flattened(node: Any, prefix: str = "") -> dict[str, Any]:
    values: dict[str, Any] = {}
    for key, value in node.items():
        is_node = isinstance(value, dict)
        values |= _flattened(value, f"{prefix}{key}.") if is_node else {f"{prefix}{key}": value}
    return values
