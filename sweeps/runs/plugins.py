"""The defaults of Hydra's plugins that do not suit quicksense's jobs."""

from typing import Any

from hydra.core.config_store import ConfigStore
from hydra.core.object_type import ObjectType
from hydra.core.plugins import Plugins
from omegaconf import OmegaConf

from .objective import usual_direction

_DEFAULTS: dict[str, dict[str, Any]] = {
    "hydra/launcher/submitit_slurm": {"max_num_timeout": 10},
    # submitit needs a time limit, and one's own machine has none.
    "hydra/launcher/submitit_local": {"timeout_min": 365 * 24 * 60},
    "hydra/sweeper/optuna": {"direction": "${quicksense.direction:}"},
}


def set_defaults() -> None:
    """Replace the plugins' own options, so that the command and config files come first."""
    # Finding the plugins is what stores their options.
    Plugins.instance()
    store = ConfigStore.instance()
    for option, values in _DEFAULTS.items():
        if store.get_type(f"{option}.yaml") == ObjectType.CONFIG:
            found = store.load(f"{option}.yaml")
            node = OmegaConf.merge(found.node, values)
            store.store(found.name, node, found.group, found.package, found.provider)


OmegaConf.register_new_resolver("quicksense.direction", usual_direction, replace=True)
