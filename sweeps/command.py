"""The entry point. JAX is imported only to run a job, so help and typos come back quickly."""

import contextlib
import os
import sys
from collections.abc import Iterator

import hydra
from omegaconf import DictConfig

from .messages import explain

_INTERRUPTED_STATUS = 130


@contextlib.contextmanager
def _reporting_mistakes() -> Iterator[None]:
    """Exit with a sentence for a user's mistake, unless QUICKSENSE_TRACEBACK asks for the trace."""
    try:
        yield
    except Exception as error:
        if os.environ.get("QUICKSENSE_TRACEBACK") or (message := explain(error)) is None:
            raise
        sys.exit(f"quicksense: {message}")


@hydra.main(config_path="pkg://quicksense.conf", config_name="config", version_base="1.3")
def _launch(config: DictConfig) -> None:
    from .job import run_job

    with _reporting_mistakes():
        run_job(config)


def main() -> None:
    """Run the command line."""
    # Otherwise Hydra prints its own account of an error and exits.
    os.environ["HYDRA_FULL_ERROR"] = "1"
    try:
        with _reporting_mistakes():
            _launch()
    except KeyboardInterrupt:
        sys.stdout.flush()
        print("quicksense: interrupted.", file=sys.stderr, flush=True)
        # A normal exit would wait for batches that the user has just given up on.
        os._exit(_INTERRUPTED_STATUS)
