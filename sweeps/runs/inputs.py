"""The modules and data files that a job reads, each stamped as it was when it was read.

Python's audit events name every module that is run and every file that is opened, so nothing has
to be guessed from the name of a key.
"""

import contextlib
import functools
import json
import os
import site
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import jax

from ...optim.saving import load_detector, restore_detector
from .stamps import OWN_FOLDERS, Stamps, changed, short_name, stamp

_SYSTEM_FOLDERS = ("/etc", "/proc", "/sys", os.path.dirname(os.__file__))
# A saved detector may name any class.
_LOADERS = (load_detector.__name__, restore_detector.__name__)

_watchers: list["_Watcher"] = []
_read_before: dict[Path, Stamps] = {}
"""What this process has read for users' code, by starting folder. Modules and compiled code outlive
a job, so a later one uses them without reading anything."""


@contextlib.contextmanager
def watching(config: dict[str, Any], base: Path, journal: Path) -> Iterator[Stamps]:
    """Gather what the block reads. `journal` gets the same at once, as the job may be killed."""
    _install_hook()
    nodes = list(_user_nodes(config))
    watcher = _Watcher(base, journal, user_packages(config))
    earlier = _read_before.setdefault(base, {}) if nodes else {}
    for name, stamped in earlier.items():
        watcher.add(name, stamped)
    # Hydra imports a package that holds configs before any job starts.
    for path in _module_files() if nodes else ():
        if not watcher.is_library(path) and short_name(path, base) not in earlier:
            watcher.note(path)
    # A library written in C opens a file unseen, but the config usually names it.
    for name in _named_paths(nodes, base):
        watcher.add(name, stamp(base / name))
    _watchers.append(watcher)
    try:
        yield watcher.stamps
    finally:
        _watchers.remove(watcher)
        for name in watcher.stamps.keys() - _named_paths(config, base):
            earlier[name] = watcher.stamps[name]


def is_current(journal: Path, base: Path) -> bool:
    """Whether all that an unfinished job has read is unchanged."""
    try:
        lines = journal.read_bytes().splitlines() if journal.exists() else []
        return not changed(dict(map(json.loads, lines)), base)
    except (ValueError, TypeError):
        return False


def user_packages(config: dict[str, Any]) -> set[str]:
    """The top-level modules and packages of the config's targets, other than quicksense."""
    targets = (str(node["_target_"]).replace(":", ".") for node in _user_nodes(config))
    return {target.partition(".")[0] for target in targets} - {"quicksense"}


class _Watcher:
    def __init__(self, base: Path, journal: Path, packages: set[str]) -> None:
        self.base, self.journal, self.packages = base, journal, packages
        self.stamps: Stamps = {}
        self.seen: set[str] = set()
        self.sites = _prefixes(*site.getsitepackages(), site.getusersitepackages())
        self.ignored = _prefixes(*_SYSTEM_FOLDERS, *OWN_FOLDERS)
        self.cache = _prefixes(jax.config.values["jax_compilation_cache_dir"])

    def add(self, name: str, stamped: str) -> None:
        self.stamps[name] = stamped
        with self.journal.open("a", encoding="utf-8") as file:
            file.write(json.dumps([name, stamped]) + "\n")

    def note(self, path: str) -> None:
        # Stamping a file opens it again, which `seen` keeps from going round in circles.
        if (path := os.path.abspath(path)) in self.seen or path.endswith(".pyc"):
            return
        self.seen.add(path)
        if self._matters(path) and os.path.isfile(path):
            self.add(short_name(path, self.base), stamp(Path(path), self.is_library(path)))

    def is_library(self, path: str) -> bool:
        parts = self._installed_as(path)
        return bool(parts) and parts[0].removesuffix(".py") not in self.packages

    def _matters(self, path: str) -> bool:
        if path.startswith(self.cache) and path.endswith("-cache"):
            return False
        if not self.is_library(path):
            return bool(self._installed_as(path)) or not path.startswith(self.ignored)
        # Installing a library anew rewrites its top module, which so stands for all of it.
        is_top = path.endswith(".py") and self._installed_as(path)[1:] in ((), ("__init__.py",))
        return is_top and bool(self.packages)

    def _installed_as(self, path: str) -> tuple[str, ...]:
        folders = filter(path.startswith, self.sites)
        return Path(path.removeprefix(max(folders, key=len, default=path))).parts


@functools.cache
def _install_hook() -> None:
    """A hook cannot be removed, so one serves every job of the process."""
    sys.addaudithook(_on_event)


def _on_event(event: str, arguments: tuple[Any, ...]) -> None:
    if event == "open":
        path, _, flags = arguments
        if isinstance(path, int) or flags & (os.O_WRONLY | os.O_CREAT):
            return
    elif event == "exec":
        path = getattr(arguments[0], "co_filename", None)
    elif event == "import":
        # Only a compiled extension has its file here.
        path = arguments[1]
    else:
        return
    if path and _watchers:
        _watchers[-1].note(os.fsdecode(path))


def _prefixes(*folders: Any) -> tuple[str, ...]:
    return tuple(os.path.join(os.path.abspath(folder), "") for folder in folders if folder)


def _module_files() -> Iterator[str]:
    for name, module in list(sys.modules.items()):
        path = getattr(module, "__dict__", {}).get("__file__")
        if isinstance(path, str) and name not in ("__main__", "__mp_main__"):
            yield path


def _walk(node: Any) -> Iterator[Any]:
    yield node
    children = node.values() if isinstance(node, dict) else node if isinstance(node, list) else ()
    for child in children:
        yield from _walk(child)


def _user_nodes(config: dict[str, Any]) -> Iterator[dict[str, Any]]:
    """The parts of a config that may run code from outside quicksense."""
    for node in _walk(config):
        if isinstance(node, dict) and "_target_" in node:
            target = str(node["_target_"])
            if not target.startswith("quicksense.") or target.endswith(_LOADERS):
                yield node


def _named_paths(node: Any, base: Path) -> set[str]:
    paths = (os.path.expanduser(value) for value in _walk(node) if isinstance(value, str))
    return {short_name(path, base) for path in paths if os.path.exists(path)}
