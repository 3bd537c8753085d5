"""Tuned detectors as files.

A file is JSON, and so also a YAML config whose `_target_` rebuilds the detector.
"""

import dataclasses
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


def load_detector(path: str | os.PathLike[str]) -> Saved:
    """Read a saved detector, from its file or from the folder of the run that tuned it."""
    file = detector_file(path)
    try:
        content = json.loads(file.read_bytes())
        return restore_detector(content["format_version"], content["threshold"], content["saved"])
    except InputError as error:
        raise InputError(f"In {file}: {error}") from error
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise InputError(
            f"{file} is not a saved detector ({type(error).__name__}: {error}). "
            "Give the detector.json that task=tune or optim.save_detector wrote."
        ) from error


def restore_detector(format_version: int, threshold: float | None, saved: dict[str, Any]) -> Saved:
    """Rebuild a detector from the keys of its file."""
    check_format(format_version)
    return Saved(_decode(saved), threshold)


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
    raise InputError(
        f"A detector's fields can be saved if they hold real numbers or text, not {value!r}."
    )


def _decode(value: Any) -> Any:
    match value:
        case {"class": name, "parameters": parameters}:
            return _detector_class(name)(**{key: _decode(each) for key, each in parameters.items()})
        case {"array": numbers}:
            return np.array(numbers)
        case {"entries": entries}:
            return {key: _decode(each) for key, each in entries.items()}
        case list():
            return tuple(_decode(each) for each in value)
    return value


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
