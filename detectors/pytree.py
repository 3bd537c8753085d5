"""The base class that makes detectors, scenarios and simulations JAX pytrees."""

import copy
import dataclasses
from collections.abc import Callable, Iterable
from typing import Any, Self, dataclass_transform

import jax
from jax.core import Tracer

_STATIC_ANNOTATIONS = (int, bool, str, "int", "bool", "str")


@dataclass_transform(frozen_default=True, field_specifiers=(dataclasses.field,))
class Pytree:
    """A frozen dataclass whose fields are JAX leaves.

    Fields annotated `int`, `bool` or `str`, or declared with
    `dataclasses.field(metadata={"static": True})`, are static instead: they may set shapes and
    choose branches, and a new value compiles again.
    """

    def __init_subclass__(cls) -> None:
        as_dataclass: Any = dataclasses.dataclass(frozen=True, eq=False)(cls)
        fields = dataclasses.fields(as_dataclass)
        static = [
            field.name
            for field in fields
            if field.metadata.get("static", field.type in _STATIC_ANNOTATIONS)
        ]
        leaves = [field.name for field in fields if field.name not in static]

        def flatten(tree: Self) -> tuple[list[tuple[Any, Any]], tuple[Any, ...]]:
            keyed = [(jax.tree_util.GetAttrKey(name), getattr(tree, name)) for name in leaves]
            return keyed, tuple(getattr(tree, name) for name in static)

        def unflatten(static_values: tuple[Any, ...], leaf_values: Iterable[Any]) -> Self:
            # JAX rebuilds trees from gradients and placeholders, which must skip the checks.
            tree = object.__new__(cls)
            vars(tree).update(zip(static + leaves, (*static_values, *leaf_values), strict=True))
            return tree

        jax.tree_util.register_pytree_with_keys(cls, flatten, unflatten)

    def replace(self, **changes: Any) -> Self:
        """Return a copy with some fields changed."""
        return dataclasses.replace(self, **changes)  # pyright: ignore[reportArgumentType]

    def unchecked(self, **changes: Any) -> Self:
        """Like `replace`, for values that were checked before or are being traced."""
        changed = copy.copy(self)
        vars(changed).update(changes)
        return changed

    def check(self, field: str, checked: Callable[[Any], Any]) -> None:
        """In `__post_init__`, pass a field through `checked`, unless JAX is tracing it."""
        value = getattr(self, field)
        if not is_traced(value):
            object.__setattr__(self, field, checked(value))


def is_traced(tree: Any) -> bool:
    """Whether any leaf stands for a value that is unknown until the compiled code runs."""
    return any(isinstance(leaf, Tracer) for leaf in jax.tree.leaves(tree))
