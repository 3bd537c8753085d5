"""A job's resolved config, and the fingerprint that tells whether its results are up to date."""

import contextlib
import dataclasses
import functools
import hashlib
import importlib.resources
import importlib.util
import json
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any, cast

from hydra.core.hydra_config import HydraConfig
from omegaconf import DictConfig, OmegaConf

from .. import detectors, engine, hardware, optim
from ..detectors.checks import InputError
from ..hardware.sigmf_files import DATA, META
from ..optim.saving import detector_file
from .building import call
from .launch import REPORTING_KEYS
from .tracking import Tracking

# Hashing a recording would take as long as scanning it, so its size and time stand in.
_LARGEST_HASHED = 2**22


@dataclasses.dataclass(frozen=True)
class Settings:
    config: dict[str, Any]
    tracking: Tracking
    figures: bool | None

    @property
    def task_keys(self) -> dict[str, Any]:
        """All that can change a number."""
        return {key: value for key, value in self.config.items() if key not in REPORTING_KEYS}

    def fingerprint(self) -> str:
        """Changes with the config, the files and modules that it names, and quicksense."""
        digest = hashlib.sha256(json.dumps(self.task_keys, sort_keys=True).encode() + _own_source())
        for path in _named_files(self.task_keys):
            status = path.stat()
            is_small = status.st_size <= _LARGEST_HASHED
            digest.update(
                path.read_bytes() if is_small else f"{status.st_size} {status.st_mtime_ns}".encode()
            )
        return digest.hexdigest()


def resolve(config: DictConfig) -> Settings:
    # A user's detector may live beside the command, as it would for `python script.py`.
    if (started_in := HydraConfig.get().runtime.cwd) not in sys.path:
        sys.path.append(started_in)
    _refuse_hidden_configs()
    resolved = cast(
        dict[str, Any], OmegaConf.to_container(config, resolve=True, throw_on_missing=True)
    )
    if not isinstance(resolved["figures"], bool | None):
        raise InputError(f"figures must be true, false or null, but it is {resolved['figures']!r}.")
    return Settings(resolved, call(Tracking, resolved["wandb"], "wandb."), resolved["figures"])


def packaged_config(group: str, name: str) -> Path:
    return Path(str(importlib.resources.files("quicksense.conf"))) / group / f"{name}.yaml"


def _refuse_hidden_configs() -> None:
    """Hydra silently prefers a packaged config to a user's of the same name."""
    runtime = HydraConfig.get().runtime
    for source in runtime.config_sources:
        for group, name in runtime.choices.items():
            group = group.partition("@")[0]
            theirs, ours = Path(source.path, group, f"{name}.yaml"), packaged_config(group, name)
            if (
                source.schema == "file"
                and theirs.is_file()
                and ours.is_file()
                and not theirs.samefile(ours)
            ):
                raise InputError(
                    f"{theirs} is hidden by the built-in {group}={name}. Rename it, for example to "
                    f"my_{name}.yaml, and choose it with {group}=my_{name}."
                )


@functools.cache
def _own_source() -> bytes:
    """Installs from git share a version number, so the code itself is what counts."""
    folders = [
        Path(str(package.__file__)).parent for package in (detectors, engine, hardware, optim)
    ]
    files = [
        file
        for folder in (*folders, Path(__file__).parent)
        for file in sorted(folder.rglob("*.py"))
    ]
    return hashlib.sha256(b"".join(file.read_bytes() for file in files)).digest()


def _named_files(node: Any) -> Iterator[Path]:
    """The user's modules and files. One that is missing is reported when it is built."""
    for key, value in node.items() if isinstance(node, dict) else ():
        yield from _named_files(value)
        if key in ("_target_", "class") and not str(value).startswith("quicksense."):
            yield from _module_files(str(value))
        if key == "path" and (file := detector_file(str(value))).is_file():
            yield file
            with contextlib.suppress(ValueError):
                yield from _named_files(
                    json.loads(file.read_bytes()) if file.suffix == ".json" else None
                )
        if key == "path" and value is not None:
            stem = str(Path(str(value)).expanduser()).removesuffix(META).removesuffix(DATA)
            yield from filter(Path.is_file, (Path(stem + META), Path(stem + DATA)))


def _module_files(name: str) -> Iterator[Path]:
    """The file of each module on the way to a dotted name."""
    parts = name.replace(":", ".").split(".")
    for length in range(1, len(parts)):
        try:
            found = importlib.util.find_spec(".".join(parts[:length]))
        except Exception:
            return
        if found is not None and found.has_location:
            yield Path(str(found.origin))
