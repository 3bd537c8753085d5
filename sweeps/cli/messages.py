"""Short messages for mistakes in a command or a config."""

import difflib
import re
from collections.abc import Iterable, Iterator

from hydra.core.override_parser.types import Quote, QuotedString
from hydra.errors import HydraException, MissingConfigException, OverrideParseException
from omegaconf import DictConfig
from omegaconf.errors import MissingMandatoryValue, OmegaConfBaseException
from yaml import YAMLError


def explain(error: BaseException) -> str | None:
    """Say what the user should change, or return None for a fault that deserves its traceback."""
    if isinstance(error, MissingConfigException) and error.options and error.missing_cfg_file:
        group, _, name = error.missing_cfg_file.rpartition("/")
        if group == "hydra/launcher" and name.startswith(("joblib", "submitit")):
            extra = "joblib" if name == "joblib" else "slurm"
            if not any(option.startswith(name[:6]) for option in error.options):
                return (
                    f"The launcher {name} is an extra. In the clone, run: pip install '.[{extra}]'"
                )
        if (group, name) == ("hydra/sweeper", "optuna"):
            return "The sweeper optuna is an extra. In the clone, run: pip install '.[optuna]'"
        return f"There is no {group} named {name!r}. {suggestion(name, error.options)}"
    if isinstance(error, OverrideParseException):
        return f"Cannot read {error.override!r}. Write key=value, and quote lists: 'key=[1,2]'."
    if isinstance(error, HydraException) and (unknown := _unknown_key(error)):
        return unknown
    if isinstance(error, MissingMandatoryValue):
        return f"This task needs {error.full_key}. Add {error.full_key}=... to the command."
    if isinstance(error, ValueError) and "Config group override" in str(error):
        return f"{error}. Choose a group's option by name, as in detector=cusum."
    if isinstance(error, HydraException | OmegaConfBaseException | YAMLError | OSError):
        return str(error).partition("\n\nConfig search path")[0].strip()
    from ...detectors.support.checks import InputError

    return str(error) if isinstance(error, InputError) else None


def quoted(text: str) -> str:
    """Text as the value of an override, safe from Hydra's grammar and interpolation."""
    return QuotedString(text.replace("${", r"\${"), Quote.single).with_quotes()


def suggestion(name: str, options: Iterable[str]) -> str:
    """Name the option that was probably meant, or else all of them."""
    options = list(options)
    ending = [option for option in options if option.endswith("." + name.rpartition(".")[2])]
    nearest = difflib.get_close_matches(name, ending or options, n=1, cutoff=0 if ending else 0.6)
    return f"Did you mean {nearest[0]}?" if nearest else f"Choose from: {', '.join(options)}."


def _unknown_key(error: HydraException) -> str | None:
    """Hydra's own advice, to append the key with +, would hide a typo."""
    named = re.match(r"Could not override '([^']+)'", str(error))
    config = _config_being_composed(error)
    if named is None or config is None:
        return None
    return f"There is no key {named[1]!r}. {suggestion(named[1], _keys(config))}"


def _config_being_composed(error: BaseException) -> DictConfig | None:
    """Hydra's error names the key but not the config, which its innermost frame still holds."""
    frame, found = error.__traceback__, None
    while frame is not None:
        found, frame = frame.tb_frame.f_locals.get("cfg", found), frame.tb_next
    return found if isinstance(found, DictConfig) else None


def _keys(config: DictConfig, prefix: str = "") -> Iterator[str]:
    for key, value in config.items_ex(resolve=False):
        if key not in ("hydra", "_target_"):
            yield f"{prefix}{key}"
            if isinstance(value, DictConfig):
                yield from _keys(value, f"{prefix}{key}.")
