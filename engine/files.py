"""Writing files so that none is ever seen half-finished, and the version of their format."""

import contextlib
import os
import uuid
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

from ..detectors.support.checks import InputError

FORMAT_VERSION = 1


@contextlib.contextmanager
def replacing(path: Path, is_durable: bool = True) -> Iterator[BinaryIO]:
    """Yield a file that takes the place of `path` only once all of it is written.

    If it `is_durable`, that waits for the disk.
    """
    partial = path.with_name(f".{uuid.uuid4().hex}.partial")
    try:
        with partial.open("wb") as file:
            yield file
            file.flush()
            if is_durable:
                os.fsync(file.fileno())
        partial.replace(path)
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(path)) from error
    finally:
        partial.unlink(missing_ok=True)


def check_format(version: object) -> None:
    if version != FORMAT_VERSION:
        raise InputError(
            f"The file has format version {version!r}, and this quicksense reads version "
            f"{FORMAT_VERSION}. Upgrade quicksense."
        )
