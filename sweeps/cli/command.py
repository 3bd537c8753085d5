"""The entry point. JAX is imported only to run a job, so help and typos come back quickly."""

import contextlib
import os
import sys
import warnings
from collections.abc import Iterator

import hydra
from hydra.core.hydra_config import HydraConfig
from hydra.types import RunMode
from omegaconf import DictConfig

from ..runs import launch, locks, plugins
from ..runs.objective import Objective
from . import option_lists
from .messages import explain, quoted

_INTERRUPTED_STATUS = 130
_REDRAW = "--redraw"

# The user's own folder of configs is optional. Launchers' workers import this module too.
warnings.filterwarnings("ignore", "provider=hydra.searchpath in main, path=.*configs is not")


def main() -> None:
    """Run the command line."""
    # Otherwise Hydra prints its own account of an error and exits.
    os.environ["HYDRA_FULL_ERROR"] = "1"
    launch.forget()
    plugins.set_defaults()
    try:
        with _reporting_mistakes(), locks.releasing_claims(), _merging_sweep():
            if _REDRAW in sys.argv:
                from .redrawing import redraw_folders

                redraw_folders([word for word in sys.argv[1:] if word != _REDRAW])
                return
            sys.argv[1:] = [word for argument in sys.argv[1:] for word in _expand(argument)]
            hydra.main("pkg://quicksense.conf", "config", version_base="1.3")(_run_job)()
    except KeyboardInterrupt:
        sys.stdout.flush()
        print("quicksense: interrupted.", file=sys.stderr, flush=True)
        # A normal exit would wait for batches that the user has just given up on.
        os._exit(_INTERRUPTED_STATUS)


def _run_job(config: DictConfig) -> Objective | None:
    from ..runs.job import run_alone, run_in_sweep

    if HydraConfig.get().mode == RunMode.MULTIRUN:
        return run_in_sweep(config)
    with _reporting_mistakes():
        return run_alone(config)


@contextlib.contextmanager
def _reporting_mistakes() -> Iterator[None]:
    """Exit with a sentence for a user's mistake, unless QUICKSENSE_TRACEBACK asks for the trace."""
    try:
        yield
    except Exception as error:
        if os.environ.get("QUICKSENSE_TRACEBACK") or (message := explain(error)) is None:
            raise
        sys.exit(f"quicksense: {message}")


@contextlib.contextmanager
def _merging_sweep() -> Iterator[None]:
    """Gather whatever a sweep's jobs finished, however it ended."""
    is_complete = True
    try:
        yield
    finally:
        if (sweep := launch.current()) is not None:
            from ..runs.merging import merge_sweep

            is_complete = merge_sweep(sweep)
    if not is_complete:
        sys.exit(1)


def _expand(argument: str) -> list[str]:
    return _expand_saved_detector(option_lists.expand(_quote_file(argument)))


def _expand_saved_detector(argument: str) -> list[str]:
    """Let `detector=` take the path of a saved detector, where Hydra takes only a name."""
    key, _, value = argument.partition("=")
    paths = [value] if os.path.exists(value) else value.split(",")
    if key != "detector" or not all(os.sep in path or path.endswith(".json") for path in paths):
        return [argument]
    if not any(
        os.path.exists(os.path.expanduser(path)) or path.endswith(".json") for path in paths
    ):
        return [argument]
    return ["detector=saved", f"detector.path={','.join(map(quoted, paths))}"]


def _quote_file(argument: str) -> str:
    """Let a path with spaces, brackets or commas be typed as it is, if that file exists."""
    key, _, value = argument.partition("=")
    is_file = key.endswith(".path") and os.path.isfile(os.path.expanduser(value))
    return f"{key}={quoted(value)}" if is_file else argument
