"""A digest of the code in a pytree, and of the values that this code reads from outside it.

JAX reuses compiled code for as long as a class is the same object, so it would miss a changed
global or class attribute. A checkpoint knows a class by its name, so it would miss a new body.
"""

import collections
import functools
import hashlib
import os
import sys
import types
from collections.abc import Iterator
from typing import Any, TypeVar

import jax
import jax.numpy as jnp
import numpy as np
from jax.core import Tracer

from .pytree import Pytree

Tree = TypeVar("Tree")

_PACKAGE = __name__.partition(".")[0]
_PLAIN = (str, int, float, complex, np.generic, np.dtype, range, slice, type(None))
_WRAPPED = ("fget", "func", "args", "keywords", "__func__", "__self__", "__wrapped__")


def stamped(tree: Tree) -> Tree:
    """Mark the outermost `Pytree`s with their digests, which JAX then counts as their structure."""

    def stamp(node: Any) -> Any:
        if not isinstance(node, Pytree):
            return node
        return node.unchecked(_fingerprint=fingerprint(node.unchecked(_fingerprint=None)))

    return jax.tree.map(stamp, tree, is_leaf=lambda node: isinstance(node, Pytree))


def fingerprint(tree: Any) -> str:
    """The same in every process that has the same code and values."""
    nodes = list(_nodes(jax.tree.structure(tree)))
    own = {_package(kind) for kind, _ in nodes if issubclass(kind, Pytree)} - {_PACKAGE}
    digest = _Digest(own)
    digest.add(nodes)
    return digest.hash.hexdigest()[:16]


def _nodes(structure: Any) -> Iterator[tuple[type, Any]]:
    if (node := structure.node_data()) is not None:
        yield node
    for child in structure.children():
        yield from _nodes(child)


class _Digest:
    def __init__(self, own_packages: set[str]) -> None:
        self.own_packages, self.hash = own_packages, hashlib.sha256()
        self.seen: dict[int, Any] = {}

    def add(self, value: Any, names: tuple[str, ...] = ()) -> None:
        """`names` are those that the code in hand uses, and so may look up in a module."""
        self.hash.update(type(value).__name__.encode())
        if isinstance(value, bytes):
            self.hash.update(value)
        elif isinstance(value, str | os.PathLike):
            self.hash.update(repr((value, _last_written(value))).encode())
        elif isinstance(value, _PLAIN):
            self.hash.update(repr(value).encode())
        elif isinstance(value, np.ndarray | jax.Array) and not isinstance(value, Tracer):
            is_key = jnp.issubdtype(value.dtype, jax.dtypes.prng_key)
            array = np.asarray(jax.random.key_data(value) if is_key else value)
            self.add((array.shape, array.dtype))
            self.add(array.tolist() if array.dtype.hasobject else array.tobytes())
        elif isinstance(value, tuple):
            for item in value:
                self.add(item, names)
        elif isinstance(value, types.ModuleType):
            key = id(value), names
            if not self._is_library(value) and self.seen.setdefault(hash(key), key) is key:
                self.add(tuple(vars(value).get(name) for name in names), names)
        elif id(value) not in self.seen:
            # Holding the value keeps its id from going to another.
            self.seen[id(value)] = value
            self.add(*self._contents(value, names))

    def _contents(self, value: Any, names: tuple[str, ...]) -> tuple[Any, tuple[str, ...]]:
        if isinstance(value, list | dict | collections.deque):
            return tuple(value.items() if isinstance(value, dict) else value), names
        if isinstance(value, set | frozenset):
            return tuple(sorted(repr(item) for item in value if isinstance(item, _PLAIN))), names
        if isinstance(value, types.CodeType):
            return (value.co_code, value.co_consts, value.co_names), names
        if isinstance(value, type | types.FunctionType) and self._is_library(value):
            return f"{value.__module__}.{value.__qualname__}".encode(), names
        if isinstance(value, type):
            members = {k: v for k, v in vars(value).items() if k == "__call__" or k[:2] != "__"}
            return (members, value.__bases__), names
        if isinstance(value, types.FunctionType):
            used = _names(value.__code__)
            # A name that is not a global may be a module that the function imports.
            read = tuple(value.__globals__.get(name, self._own_module(name)) for name in used)
            cells = tuple(map(_held, value.__closure__ or ()))
            defaults = value.__defaults__, value.__kwdefaults__
            return (value.__code__, defaults, cells, read, dict(vars(value))), used
        if hasattr(type(value), "__array__") and not isinstance(value, Tracer):
            return np.asarray(value), names
        slots = (name for kind in type(value).__mro__ for name in _slots(kind))
        state = {name: getattr(value, name, None) for name in slots} | getattr(
            value, "__dict__", {}
        )
        # A library's object may hold caches, so its private attributes are left out.
        if self._is_library(type(value)) and not isinstance(value, Pytree):
            state = {name: x for name, x in state.items() if name in names or _is_setting(name, x)}
        wrapped = tuple(getattr(value, name, None) for name in _WRAPPED) if _wraps(value) else ()
        return (type(value), dict(state), wrapped), names

    def _own_module(self, name: str) -> types.ModuleType | None:
        module = sys.modules.get(name)
        return None if module is None or self._is_library(module) else module

    def _is_library(self, value: Any) -> bool:
        package = _package(value)
        return package not in self.own_packages and _is_installed(package)


def _package(value: Any) -> str:
    module = value.__name__ if isinstance(value, types.ModuleType) else value.__module__
    return str(module).partition(".")[0]


@functools.cache
def _is_installed(package: str) -> bool:
    if package == _PACKAGE or package in sys.stdlib_module_names:
        return True
    path = getattr(sys.modules.get(package), "__file__", None) or ""
    return package != "__main__" and ("site-packages" in path or "dist-packages" in path)


def _names(code: types.CodeType) -> tuple[str, ...]:
    inner = (_names(each) for each in code.co_consts if isinstance(each, types.CodeType))
    return sum(inner, code.co_names)


def _slots(kind: type) -> list[str]:
    members = vars(kind).items() if "__slots__" in vars(kind) else ()
    return [name for name, x in members if isinstance(x, types.MemberDescriptorType)]


def _last_written(path: str | os.PathLike) -> int | None:
    """Text that names a file also stands for what the file holds."""
    return os.stat(path).st_mtime_ns if os.path.isfile(path) else None


def _held(cell: types.CellType) -> Any:
    try:
        return cell.cell_contents
    except ValueError:
        return None


def _is_setting(name: str, value: Any) -> bool:
    return not name.startswith("_") and isinstance(value, (*_PLAIN, np.ndarray, jax.Array))


def _wraps(value: Any) -> bool:
    return callable(value) or isinstance(value, property | classmethod | functools.cached_property)
