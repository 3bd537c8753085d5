"""Theory that holds for one class, and not for a subclass that behaves differently."""

import dataclasses
import inspect
from typing import Any, ClassVar

from .pytree import Pytree

_LABELS = {
    *("name", "tuned", "positive", "bounds", "own_threshold", "in_lockstep"),
    *("mirror_threshold", "has_smooth_tails", "shortcuts"),
}
"""Attributes on which no shortcut depends."""


class Model(Pytree):
    """A detector or a scenario, which may state shortcuts such as a Markov chain or a tail law.

    A subclass that overrides anything but defaults, labels and shortcuts loses every shortcut that
    its own body does not restate.
    """

    shortcuts: ClassVar[dict[str, Any]] = {}
    """The name of each shortcut that a class introduces, and what stands in for it once lost."""

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        for name, fallback in _shortcuts(cls).items():
            inherited = inspect.getattr_static(cls, name)
            if name in vars(cls) or inherited is fallback:
                continue
            sources = [
                base
                for base in cls.__bases__
                if issubclass(base, Model) and inspect.getattr_static(base, name, None) is inherited
            ]
            if not all(_keeps_behaviour(cls, base) for base in sources):
                setattr(cls, name, fallback)


def unknown(*_: Any) -> None:
    """Stands in for a method that gives theory."""


def behaves_like(value: Any, kind: type[Pytree]) -> bool:
    """Whether what theory knows of the class `kind` holds for `value`."""
    return type(value) is kind or (isinstance(value, kind) and _keeps_behaviour(type(value), kind))


def _shortcuts(kind: type) -> dict[str, Any]:
    found: dict[str, Any] = {}
    for base in reversed(kind.__mro__):
        found |= vars(base).get("shortcuts", {})
    return found


def _keeps_behaviour(subclass: type, base: Any) -> bool:
    """New attributes do not count, as only an override can make the base's code reach them."""
    fields = {field.name for field in dataclasses.fields(base)}
    for name in (fields | set(dir(base))) - _LABELS - _shortcuts(base).keys():
        own = inspect.getattr_static(subclass, name, None)
        is_default = name in fields and not isinstance(own, property)
        is_generated = name.startswith("__") and name != "__post_init__"
        if not (is_default or is_generated or own is inspect.getattr_static(base, name, None)):
            return False
    return True
