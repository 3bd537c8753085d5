"""The config files that a job was composed from, and what Hydra would silently get wrong."""

import importlib.resources
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from hydra.core.hydra_config import HydraConfig
from hydra.core.override_parser.overrides_parser import OverridesParser
from omegaconf import OmegaConf

from ...detectors.support.checks import InputError
from .option_lists import GROUPS


def packaged_config(group: str, name: str) -> Path:
    return Path(str(importlib.resources.files("quicksense.conf"))) / group / f"{name}.yaml"


def user_files() -> Iterator[tuple[str, Path]]:
    """The group and file of each chosen option that the user's own folders hold."""
    runtime = HydraConfig.get().runtime
    for source in runtime.config_sources:
        for choice, name in runtime.choices.items() if source.schema == "file" else ():
            group = choice.partition("@")[0]
            if (file := Path(runtime.cwd, source.path, group, f"{name}.yaml")).is_file():
                yield group, file


def refuse_hidden_configs() -> None:
    """Hydra prefers a packaged config to a user's of the same name."""
    for group, theirs in user_files():
        name = theirs.stem
        if (ours := packaged_config(group, name)).is_file() and not theirs.samefile(ours):
            raise InputError(
                f"{theirs} is hidden by the built-in {group}={name}. Rename it, for example to "
                f"my_{name}.yaml, and choose it with {group}=my_{name}."
            )


def refuse_merged_options() -> None:
    """Hydra merges a list of options that comes from a file, so that only the last is left."""
    typed = OverridesParser.create().parse_overrides(list(HydraConfig.get().overrides.task))
    choices: list[tuple[str, Any]] = [(each.key_or_group, each.value()) for each in typed]
    for _, file in user_files():
        content: Any = OmegaConf.to_container(OmegaConf.load(file))
        entries = [each for each in content.get("defaults", []) if isinstance(each, dict)]
        choices += [(key.rpartition("/")[2], x) for each in entries for key, x in each.items()]
    for group, names in choices:
        if group in GROUPS and isinstance(names, list) and len(names) > 1:
            raise InputError(
                f"A config file chooses {group}: {names}, of which only the last would run. Give "
                f"the list on the command line, or write an option like {group}=all."
            )
