"""The base class that makes detectors, scenarios and simulations JAX pytrees."""

import copy
import dataclasses
import functools
import numbers
from collections.abc import Callable, Iterable
from typing import Any, ClassVar, Self, dataclass_transform

import jax
from jax.core import Tracer

_STATIC_ANNOTATIONS = (int, bool, str, "int", "bool", "str")


@dataclass_transform(frozen_default=True, field_specifiers=(dataclasses.field,))
class Pytree:
    """A frozen dataclass whose fields are JAX leaves.

    Fields annotated `int`, `bool` or `str`, or declared with
    `dataclasses.field(metadata={"static": True})`, are static instead: they may set shapes and
    choose branches, and a new value compiles again. What `__post_init__` sets is kept likewise.
    A field that is `{"static": "if text"}` may hold a name or a pytree. Functions inside a field,
    such as the activations of a neural network, are static too.
    """

    _derived: ClassVar[tuple[tuple[str, bool], ...]] = ()
    """Each attribute that `__post_init__` added, and whether it is static."""
    _fingerprint: ClassVar[str | None] = None

    def __init_subclass__(cls) -> None:
        as_dataclass: Any = dataclasses.dataclass(frozen=True, eq=False)(cls)
        fields = dataclasses.fields(as_dataclass)
        either = [field.name for field in fields if field.metadata.get("static") == "if text"]
        static = [
            field.name
            for field in fields
            if field.metadata.get("static", field.type in _STATIC_ANNOTATIONS)
            and field.name not in either
        ]
        leaves = [field.name for field in fields if field.name not in static + either]
        names = {field.name for field in fields} | {"_derived"}
        construct = as_dataclass.__init__

        @functools.wraps(construct)
        def init(self: Self, *arguments: Any, **keywords: Any) -> None:
            construct(self, *arguments, **keywords)
            added = [(name, _is_static(x)) for name, x in vars(self).items() if name not in names]
            if added:
                vars(self)["_derived"] = tuple(added)

        def split(
            derived: tuple[tuple[str, bool], ...], texts: tuple[str, ...]
        ) -> tuple[list[str], list[str]]:
            """The names of the static values, and those of the leaves."""
            kinds = [*((name, name in texts) for name in either), *derived]
            fixed = [name for name, is_static in kinds if is_static]
            return static + fixed, leaves + [name for name, _ in kinds if name not in fixed]

        def flatten(tree: Self) -> tuple[list[tuple[Any, Any]], tuple[Any, ...]]:
            texts = tuple(name for name in either if isinstance(getattr(tree, name), str))
            fixed, traced = split(tree._derived, texts)
            keyed = [(jax.tree_util.GetAttrKey(x), shielded(getattr(tree, x))) for x in traced]
            settings = tree._derived, texts, tree._fingerprint
            return keyed, (*settings, *(getattr(tree, x) for x in fixed))

        def unflatten(static_values: tuple[Any, ...], leaf_values: Iterable[Any]) -> Self:
            # JAX rebuilds trees from gradients and placeholders, which must skip the checks.
            derived, texts, *others = static_values
            tree, (fixed, traced) = object.__new__(cls), split(derived, texts)
            order = "_derived", "_fingerprint", *fixed, *traced
            values = derived, *others, *map(unshielded, leaf_values)
            vars(tree).update(zip(order, values, strict=True))
            return tree

        as_dataclass.__init__ = init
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


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True)
class _Shielded:
    """A pytree with functions among its leaves, as one whose leaves are only its numbers."""

    numbers: list[Any]
    functions: tuple[Any, ...] = dataclasses.field(metadata={"static": True})
    structure: Any = dataclasses.field(metadata={"static": True})


def shielded(value: Any) -> Any:
    """`value` in a form that has no function as a leaf, unless it is one itself."""
    if isinstance(value, float | Pytree) or hasattr(value, "dtype"):
        return value
    leaves, structure = jax.tree.flatten(value)
    if not any(callable(leaf) and leaf is not value for leaf in leaves):
        return value
    functions = tuple(leaf if callable(leaf) else None for leaf in leaves)
    return _Shielded([None if callable(leaf) else leaf for leaf in leaves], functions, structure)


def unshielded(value: Any) -> Any:
    if not isinstance(value, _Shielded):
        return value
    pairs = zip(value.numbers, value.functions, strict=True)
    return value.structure.unflatten(x if function is None else function for x, function in pairs)


def _is_static(value: Any) -> bool:
    leaves = jax.tree.leaves(value)
    are_numbers = all(isinstance(x, numbers.Number) or hasattr(x, "dtype") for x in leaves)
    return not are_numbers or all(isinstance(x, numbers.Integral) for x in leaves)


def derived_leaves(tree: Pytree) -> list[str]:
    """The numbers that `__post_init__` worked out, which do not follow a field inside a kernel."""
    return [name for name, is_static in tree._derived if not is_static]


def is_traced(tree: Any) -> bool:
    """Whether any leaf stands for a value that is unknown until the compiled code runs."""
    return any(isinstance(leaf, Tracer) for leaf in jax.tree.leaves(tree))
