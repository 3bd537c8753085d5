"""Tuned detectors as files.

A file is JSON, and so also a YAML config whose `_target_` rebuilds the detector. Of a
neural network's module it holds only the numbers, which go back into one of the same form.
"""

import dataclasses
import itertools
import json
import os
import pkgutil
from pathlib import Path
from typing import Any, NamedTuple

import jax
import numpy as np

from .. import detectors
from ..detectors.contract import Detector, Named
from ..detectors.support.checks import InputError
from ..engine.files import FORMAT_VERSION, check_format, replacing

FILE_NAME = "detector.json"


class Saved(NamedTuple):
    """A loaded detector, and the threshold that was saved with it, if any."""

    detector: Detector
    threshold: float | None


def save_detector(
    path: str | os.PathLike[str], detector: Detector, threshold: float | None = None
) -> None:
    """Write the detector's class name, its parameters and its threshold."""
    content = {
        "_target_": "quicksense.optim.restore_detector",
        "format_version": FORMAT_VERSION,
        "threshold": None if threshold is None else float(threshold),
        "saved": _encode(detector),
    }
    with replacing(Path(path)) as file:
        file.write(json.dumps(content, indent=2).encode() + b"\n")


def detector_file(path: str | os.PathLike[str]) -> Path:
    file = Path(path).expanduser()
    return file / FILE_NAME if file.is_dir() else file


def load_detector(path: str | os.PathLike[str], like: Detector | None = None) -> Saved:
    """Read a saved detector, from its file or from the folder of the run that tuned it.

    A field that holds a module takes its form from the field's default, or else from `like`.
    """
    file = detector_file(path)
    try:
        content = json.loads(file.read_bytes())
        keys = content["format_version"], content["threshold"], content["saved"]
        return restore_detector(*keys, like)
    except InputError as error:
        raise InputError(f"In {file}: {error}") from error
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise InputError(
            f"{file} is not a saved detector ({type(error).__name__}: {error}). "
            "Give the detector.json that task=tune or optim.save_detector wrote."
        ) from error


def restore_detector(
    format_version: int,
    threshold: float | None,
    saved: dict[str, Any],
    like: Detector | None = None,
) -> Saved:
    """Rebuild a detector from the keys of its file."""
    check_format(format_version)
    return Saved(_decode(saved, like), threshold)


def _encode(value: Any) -> Any:
    if isinstance(value, Named):
        fields = dataclasses.fields(value)  # pyright: ignore[reportArgumentType]
        parameters = {field.name: _encode(getattr(value, field.name)) for field in fields}
        return {"class": _public_name(type(value)), "parameters": parameters}
    if isinstance(value, np.ndarray | np.generic | jax.Array) and value.dtype.kind != "c":
        return {"array": value.tolist()} if value.ndim else value.item()
    if isinstance(value, tuple | list):
        return [_encode(each) for each in value]
    if isinstance(value, dict):
        return {"entries": {key: _encode(each) for key, each in value.items()}}
    if value is None or isinstance(value, str | int | float):
        return value
    if not jax.tree_util.all_leaves([value]):
        numbers = [_encode(leaf) for leaf in jax.tree.leaves(value) if not callable(leaf)]
        return {"module": _form(value), "numbers": numbers}
    raise InputError(
        f"A detector's fields can be saved if they hold real numbers, text or pytrees of them, not "
        f" {value!r}."
    )


def _decode(value: Any, like: Any) -> Any:
    match value:
        case {"class": name, "parameters": parameters}:
            kind = _detector_class(name)
            return kind(
                **{x: _decode(each, _like(kind, like, x)) for x, each in parameters.items()}
            )
        case {"array": numbers}:
            return np.array(numbers)
        case {"module": form, "numbers": numbers}:
            return _refilled(like, form, [_decode(each, None) for each in numbers])
        case {"entries": entries}:
            others = like if isinstance(like, dict) else {}
            return {key: _decode(each, others.get(key)) for key, each in entries.items()}
        case list():
            is_alike = isinstance(like, tuple | list) and len(like) == len(value)
            return tuple(map(_decode, value, like if is_alike else [None] * len(value)))
    return value


def _like(kind: Any, like: Any, name: str) -> Any:
    """A field's value in `like`, or else its default."""
    if isinstance(like, kind):
        return getattr(like, name, None)
    for field in dataclasses.fields(kind):
        if field.name == name and field.default_factory is not dataclasses.MISSING:
            return field.default_factory()
    return getattr(kind, name, None)


def _form(module: Any) -> list[str]:
    """Its class, and the place of each leaf with its shape or its function's name."""
    return [type(module).__name__] + [
        f"{jax.tree_util.keystr(path)}: "
        f"{getattr(leaf, '__name__', 'function') if callable(leaf) else np.shape(leaf)}"
        for path, leaf in jax.tree.leaves_with_path(module)
    ]


def _refilled(like: Any, form: list[str], numbers: list[Any]) -> Any:
    for saved, own in itertools.zip_longest(form, _form(like)):
        if saved != own:
            found = "there is none" if like is None else f"it has {own} where the file has {saved}"
            raise InputError(
                f"The saved {form[0]} needs a module of the same form to go into, but {found}. "
                "Give its field such a default_factory, or call load_detector with like=detector."
            )
    saved_leaves = iter(numbers)

    def refill(leaf: Any) -> Any:
        if callable(leaf):
            return leaf
        saved = next(saved_leaves)
        return np.asarray(saved, leaf.dtype) if hasattr(leaf, "dtype") else saved

    return jax.tree.map(refill, like)


def _public_name(kind: type) -> str:
    """A built-in detector goes by its public name, which outlives any move of its file."""
    for name in detectors.__all__:
        if getattr(detectors, name) is kind:
            return f"quicksense.detectors:{name}"
    return f"{kind.__module__}:{kind.__qualname__}"


def _detector_class(name: str) -> type[Named]:
    try:
        kind = pkgutil.resolve_name(name)
    except (ImportError, AttributeError, ValueError) as error:
        raise InputError(
            f"The saved detector's class {name} cannot be imported: {error}. Install its module, "
            "or run from the folder that holds it."
        ) from error
    if not (isinstance(kind, type) and issubclass(kind, Named)):
        raise InputError(f"The saved class {name} is not a Detector.")
    return kind
