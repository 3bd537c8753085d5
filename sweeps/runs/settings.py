"""A job's resolved config, and the fingerprint that tells whether its results are up to date."""

import dataclasses
import importlib.util
import json
import sys
from pathlib import Path
from typing import Any, cast

from hydra.core.hydra_config import HydraConfig
from omegaconf import DictConfig, OmegaConf

from ...detectors.support.checks import InputError
from ..cli import config_files, requested
from ..cli.building import call
from . import inputs, stamps
from .launch import REPORTING_KEYS
from .tracking import Tracking


@dataclasses.dataclass(frozen=True)
class Settings:
    config: dict[str, Any]
    tracking: Tracking
    figures: bool | None
    titles: bool

    @property
    def task_keys(self) -> dict[str, Any]:
        """All that can change a number."""
        return {key: value for key, value in self.config.items() if key not in REPORTING_KEYS}

    def fingerprint(self) -> str:
        """Changes with the config, quicksense, and where the config's modules are found."""
        locations = [_location(name) for name in sorted(inputs.user_packages(self.task_keys))]
        described = json.dumps([self.task_keys, stamps.own_source(), locations], sort_keys=True)
        return stamps.digest(described.encode())


def starting_folder() -> Path:
    return Path(HydraConfig.get().runtime.cwd)


def resolve(config: DictConfig) -> Settings:
    # A user's detector may live beside the command, as it would for `python script.py`.
    if (started_in := str(starting_folder())) not in sys.path:
        sys.path.append(started_in)
    config_files.refuse_hidden_configs()
    config_files.refuse_merged_options()
    resolved = cast(
        dict[str, Any], OmegaConf.to_container(config, resolve=True, throw_on_missing=True)
    )
    if not isinstance(resolved["figures"], bool | None):
        raise InputError(f"figures must be true, false or null, but it is {resolved['figures']!r}.")
    if not isinstance(resolved["titles"], bool):
        raise InputError(f"titles must be true or false, but it is {resolved['titles']!r}.")
    tracking = call(Tracking, resolved["wandb"], "wandb.")
    # A mode of disabled that is typed switches the other keys off on purpose.
    if not tracking.is_on and not requested.given("wandb.mode"):
        requested.refuse_unused("wandb.*", reason="nothing is tracked", remedy="set wandb.mode")
    return Settings(resolved, tracking, resolved["figures"], resolved["titles"])


def _location(package: str) -> list[str]:
    """Where an import would find it. A mistake in the name is reported when it is built."""
    try:
        found = importlib.util.find_spec(package)
    except (ImportError, ValueError):
        return []
    if found is None:
        return []
    places = [found.origin] if found.origin else found.submodule_search_locations or []
    return [stamps.short_name(place, starting_folder()) for place in places]
