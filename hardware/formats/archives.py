"""The members of tar and zip files. Nothing is extracted."""

import functools
import struct
import tarfile
import zipfile
from collections.abc import Callable
from pathlib import Path, PurePosixPath

import numpy as np

from ...detectors.support.checks import InputError

Bytes = Callable[[], np.ndarray]
"""Each call maps the file anew, so that pages that have been read do not pile up in memory."""

_LARGEST_UNPACKED = 2**31
_ZIP_HEADER = struct.Struct("<26xHH")
"""A member's own header, which ends in the lengths of its name and of its extra field."""


def mapped(file: Path, start: int = 0, size: int | None = None) -> Bytes:
    size = file.stat().st_size - start if size is None else size
    return lambda: np.memmap(file, np.uint8, "r", start, size) if size else np.empty(0, np.uint8)


def members(file: Path) -> dict[PurePosixPath, Bytes]:
    """A plain member is mapped, and a compressed one unpacked in memory when it is first needed."""
    found = _of_zip(file) if _is_zip(file) else _of_tar(file)
    paths = {PurePosixPath(name): load for name, load in found.items()}
    # macOS stores each file's attributes in a twin of this name.
    return {path: load for path, load in paths.items() if not path.name.startswith("._")}


def _is_zip(file: Path) -> bool:
    return mapped(file)()[:4].tobytes() == b"PK\3\4"


def _of_zip(file: Path) -> dict[str, Bytes]:
    def member(info: zipfile.ZipInfo) -> Bytes:
        def read() -> bytes:
            with zipfile.ZipFile(file) as archive:
                return archive.read(info)

        if info.compress_type != zipfile.ZIP_STORED or info.flag_bits & 1:
            return _unpacked(file, info.file_size, read)
        lengths = _ZIP_HEADER.unpack(mapped(file, info.header_offset, _ZIP_HEADER.size)().data)
        return mapped(file, info.header_offset + _ZIP_HEADER.size + sum(lengths), info.file_size)

    with zipfile.ZipFile(file) as archive:
        return {info.filename: member(info) for info in archive.infolist() if not info.is_dir()}


def _of_tar(file: Path) -> dict[str, Bytes]:
    def member(info: tarfile.TarInfo) -> Bytes:
        def read() -> bytes:
            with tarfile.open(file) as archive:
                stream = archive.extractfile(info)
                assert stream is not None
                return stream.read()

        if is_plain and not info.issparse():
            return mapped(file, info.offset_data, info.size)
        return _unpacked(file, info.size, read)

    is_plain = mapped(file)()[257:262].tobytes() == b"ustar"
    with tarfile.open(file) as archive:
        return {info.name: member(info) for info in archive if info.isfile()}


def _unpacked(file: Path, size: int, read: Callable[[], bytes]) -> Bytes:
    @functools.cache
    def load() -> np.ndarray:
        if size > _LARGEST_UNPACKED:
            raise InputError(f"{file} unpacks to more than 2 GiB. Extract it, and open that.")
        return np.frombuffer(read(), np.uint8)

    return load
