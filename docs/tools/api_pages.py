"""A Sphinx extension that fills each page of docs/api/ with its package's public names."""

import importlib
import inspect
import re
from typing import Any

from sphinx.application import Sphinx

from quicksense.detectors.support.shortcuts import unknown

SECTIONS = {
    "detectors": {
        "change": "Sequential detectors",
        "block": "Block detectors",
        "cooperative": "Fusion rules and relay detectors",
        "compressive": "Compressive sensing",
        "schedule": "Adaptive schedules",
        "": "The sequential contract, and helpers",
    },
    "engine": {
        "models": "Scenarios, signals, channels and noise",
        "sequential": "Delay curves",
        "run_lengths": "Run lengths",
        "frames": "Frames and schedules",
        "blocks": "Blocks",
        "compressive": "Compressive sensing",
        "": "Penalties, results and runs",
    },
    "optim": {
        "thresholds": "Thresholds",
        "training": "Tuning by gradient",
        "frames": "Frames and schedules",
        "designs": "Detectors that are designed for a scenario",
        "": "Saved detectors",
    },
    "hardware": {
        "scanning": "Busy intervals",
        "spectrum": "Occupancy of sub-bands",
        "usrp": "Recording from a USRP",
        "": "Files, noise, replay and traffic",
    },
    "sweeps": {"": "Loading results"},
}
"""The title for the names from each part of a package. "" takes the rest."""

UNEXPORTED = {
    "detectors": ["cooperative.neural.NeuralFusion"],
    "engine": ["display.tabular.Tabular"],
    "sweeps": ["runs.loading.Job"],
}
"""Classes that users meet in what a function returns, and never build themselves."""


def add_names(_: Sphinx, page: str, source: list[str]) -> None:
    folder, _slash, package = page.rpartition("/")
    if folder != "docs/api":
        return
    module, titles = importlib.import_module(f"quicksense.{package}"), SECTIONS[package]
    entries: dict[str, list[str]] = {part: [] for part in titles}
    # Functions and detectors come before the capitalised classes that they use and return.
    for name in sorted(module.__all__, key=lambda name: (name[0].isupper(), name)):
        value = getattr(module, name)
        _root, home, part, *_file = inspect.getmodule(value).__name__.split(".")
        if home == package:
            entries.get(part, entries[""]).append(_entry(module.__name__, name, value))
    for path in UNEXPORTED.get(package, []):
        entry = f".. autoclass:: {module.__name__}.{path}\n   :members:"
        entries.get(path.split(".")[0], entries[""]).append(entry)
    for part, title in titles.items():
        directives = "\n\n".join([f".. currentmodule:: {module.__name__}", *entries[part]])
        source[0] += f"\n## {title}\n\n```{{eval-rst}}\n{directives}\n```\n"


def _entry(package: str, name: str, value: Any) -> str:
    if inspect.ismodule(value):
        return f".. automodule:: {value.__name__}\n   :members:\n\n.. currentmodule:: {package}"
    if not inspect.isclass(value):
        return f".. autofunction:: {name}"
    # Autodoc says no more than "alias of" for a class such as Cusum that is exported as cusum.
    value.__name__ = name
    if "__new__" in vars(value) and package.endswith("detectors") and not issubclass(value, tuple):
        # Fusion.__new__ takes any arguments, and would hide the fields in every rule's signature.
        del value.__new__
    return f".. autoclass:: {name}\n   :members:\n   :show-inheritance:"


def escape_formulas(*arguments: Any) -> None:
    """Keep the | and * of formulas such as |y|^2 from being read as markup."""
    lines, literal_indent = arguments[-1], None
    for number, line in enumerate(lines):
        indent = len(line) - len(line.lstrip())
        if line.strip() and literal_indent is not None and indent <= literal_indent:
            literal_indent = None
        if literal_indent is not None or line.lstrip().startswith((">>>", "...")):
            continue
        lines[number] = re.sub(r"(`[^`]*`)|([|*])", lambda x: x[1] or "\\" + x[2], line)
        if line.endswith("::"):
            literal_indent = indent


def is_filler(_: Sphinx, _kind: str, _name: str, member: Any, *_rest: Any) -> bool | None:
    """Leave out the stand-ins for theory that a class does not have."""
    return True if member is unknown else None


def drop_stock_text(*arguments: Any) -> None:
    """Python gives every field of a NamedTuple a docstring that says nothing."""
    lines = arguments[-1]
    lines[:] = [line for line in lines if not line.startswith("Alias for field number")]


def setup(app: Sphinx) -> dict[str, bool]:
    app.connect("source-read", add_names)
    app.connect("autodoc-skip-member", is_filler)
    app.connect("autodoc-process-docstring", drop_stock_text)
    # Before Napoleon, which adds markup of its own.
    app.connect("autodoc-process-docstring", escape_formulas, priority=400)
    return {"parallel_read_safe": True}
