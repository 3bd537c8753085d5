"""What the jobs of one sweep know about it, in whichever process or machine they run."""

import contextlib
import hashlib
import json
import math
import os
import re
import sys
import uuid
from collections.abc import Iterable
from pathlib import Path
from typing import Any, NamedTuple

from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.experimental.callback import Callback
from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import OmegaConfBaseException

from .launchers import limit_local_jobs
from .locks import claim
from .objective import directions_of

# Every launcher hands the environment on to its jobs.
_VARIABLE = "QUICKSENSE_LAUNCH"
_LONGEST_NAME = 100
REPORTING_KEYS = ("wandb", "figures", "titles")
"""The config's keys that change no number."""


class Launch(NamedTuple):
    id: str
    folder: str
    jobs: int | None
    """How many there are. It is not known for a glob, nor for a search, which may repeat a job."""
    side_by_side: int
    """How many jobs the launcher may start at once on this machine."""
    swept: list[str]
    """The keys that take several values."""
    gpus: list[str]
    """The cards that local jobs divide among them."""
    directions: list[str]
    """Whether the sweeper minimises or maximises each figure of merit."""
    titles: bool = True


class Announcer(Callback):
    """Hydra calls this before it writes anything, which is the time to claim the folder."""

    def on_run_start(self, config: DictConfig, **kwargs: Any) -> None:
        # A name that resolves only inside the job is claimed there.
        with contextlib.suppress(OmegaConfBaseException):
            claim(Path(str(config.hydra.run.dir)))

    def on_multirun_start(self, config: DictConfig, **kwargs: Any) -> None:
        params = [f"{key}={x}" for key, x in (config.hydra.sweeper.get("params") or {}).items()]
        parsed = OverridesParser.create().parse_overrides([*params, *config.hydra.overrides.task])
        overrides = {override.get_key_element(): override for override in parsed}.values()
        swept = [each.key_or_group for each in overrides if each.is_sweep_override()]
        is_grid = config.hydra.sweeper._target_.endswith("BasicSweeper")
        jobs = _grid_size(overrides) if is_grid else None
        directions = directions_of(config.hydra.sweeper)
        side_by_side, gpus = limit_local_jobs(config.hydra, jobs)
        folder = os.path.abspath(config.hydra.sweep.dir)
        claim(Path(folder))
        titles = config.titles is not False
        launch = Launch(
            uuid.uuid4().hex, folder, jobs, side_by_side, swept, gpus, directions, titles
        )
        os.environ[_VARIABLE] = json.dumps(launch)


def _grid_size(overrides: Iterable[Any]) -> int | None:
    sweeps = [each for each in overrides if each.is_sweep_override()]
    for each in sweeps:
        if each.is_interval_sweep():
            sys.exit(
                f"quicksense: A grid cannot list {each.input_line}. Give values or a range, or "
                "search the interval with hydra/sweeper=optuna."
            )
    if any("GLOB" in each.value_type.name for each in sweeps):
        return None
    return math.prod(len(list(each.sweep_iterator())) for each in sweeps)


def current() -> Launch | None:
    return Launch(*json.loads(os.environ[_VARIABLE])) if _VARIABLE in os.environ else None


def forget() -> None:
    os.environ.pop(_VARIABLE, None)


def settings_of(overrides: Iterable[str]) -> dict[str, str]:
    """A job's overrides by key, without those that change no number."""
    pairs = (override.lstrip("+").partition("=")[::2] for override in overrides)
    return {key: value for key, value in pairs if key.partition(".")[0] not in REPORTING_KEYS}


def _job_name(overrides: Any) -> str:
    """A folder name that is readable, safe on any file system, and the job's alone."""
    settings = sorted(settings_of(OmegaConf.to_container(overrides)).items())  # pyright: ignore[reportArgumentType]
    words = "_".join(f"{key.rpartition('.')[2]}_{value}" for key, value in settings)
    digest = hashlib.sha256(repr(settings).encode()).hexdigest()[:8]
    return f"{re.sub(r'[^A-Za-z0-9._-]+', '_', words)[:_LONGEST_NAME]}_{digest}".lstrip("._-")


OmegaConf.register_new_resolver("quicksense.job_name", _job_name, replace=True)
