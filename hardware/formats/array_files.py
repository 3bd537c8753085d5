"""The files that hold arrays: NumPy's, MATLAB's and HDF5. Nothing is unpickled."""

import io
import math
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import scipy

from ..recording import Recording
from .archives import Bytes, mapped, members
from .arrays import Array, chosen, recording_of
from .options import Options

_LONGEST_NPY_HEADER = 2**16


def open_npy(file: Path, options: Options) -> Recording:
    options.allow(file, "streams")
    return recording_of(file, _npy_array(mapped(file)), options)


def open_npz(file: Path, options: Options) -> Recording:
    options.allow(file, "variable", "streams")
    arrays = {
        str(path.with_suffix("")): _npy_array(load)
        for path, load in members(file).items()
        if path.suffix == ".npy"
    }
    return recording_of(file, chosen(file, arrays, options.variable), options)


def _npy_array(load: Bytes) -> Array:
    """`numpy.load` cannot map a member of an archive."""
    head, npy = io.BytesIO(load()[:_LONGEST_NPY_HEADER].tobytes()), np.lib.format
    read = npy.read_array_header_1_0 if npy.read_magic(head)[0] == 1 else npy.read_array_header_2_0
    shape, is_fortran, dtype = read(head)
    order, start, count = "F" if is_fortran else "C", head.tell(), math.prod(shape)

    def at(index: tuple[Any, ...]) -> np.ndarray:
        return np.frombuffer(load(), dtype, count, start).reshape(shape, order=order)[index]

    return Array(shape, dtype, at)


def open_mat(file: Path, options: Options) -> Recording:
    options.allow(file, "variable", "streams")
    if scipy.io.matlab.matfile_version(file)[0] > 1:
        return open_hdf5(file, options, is_matlab=True)
    listed = [name for name, _, kind in scipy.io.whosmat(file) if kind not in ("char", "logical")]
    root = (options.variable or "").partition(".")[0]
    wanted = [root] if root in listed else listed
    loaded = scipy.io.loadmat(file, variable_names=wanted, simplify_cells=True)
    arrays = dict(pair for name in wanted for pair in _arrays_within(name, loaded[name]))
    return recording_of(file, chosen(file, arrays, options.variable), options, is_matlab=True)


def _arrays_within(name: str, value: Any) -> Iterator[tuple[str, Array]]:
    """A struct's field is `name.field`, and an element of a cell or struct array `name.1`."""
    if isinstance(value, list) or (isinstance(value, np.ndarray) and value.dtype == object):
        value = dict(enumerate(value if isinstance(value, list) else value.ravel("F"), 1))
    if isinstance(value, dict):
        for field, inner in value.items():
            yield from _arrays_within(f"{name}.{field}", inner)
    elif isinstance(value, np.ndarray):
        yield name, Array.of(lambda: value)


def open_hdf5(file: Path, options: Options, is_matlab: bool = False) -> Recording:
    import h5py

    options.allow(file, "variable", "streams")
    # MATLAB stores its axes in reverse.
    order = slice(None, None, -1 if is_matlab else 1)
    arrays: dict[str, Array] = {}

    def add(name: str, node: Any) -> None:
        def at(index: tuple[Any, ...]) -> np.ndarray:
            with h5py.File(file, "r", locking=False) as root:
                dataset: Any = root[path]
                return dataset[index[order]].T if is_matlab else dataset[index]

        path = node.name
        if isinstance(node, h5py.Dataset):
            if node.attrs.get("MATLAB_class") in (b"char", b"logical") or node.shape is None:
                return
            if h5py.check_ref_dtype(node.dtype) is None:
                arrays[name] = Array(node.shape[order], node.dtype, at, is_mapped=False)
            elif is_matlab:
                for number, reference in enumerate(node[...].ravel(), 1):
                    add(f"{name}.{number}", node.file[reference])
        elif isinstance(node, h5py.Group):
            for field in map(str, node):
                # MATLAB keeps the elements of its cells in a group of this name.
                if not field.startswith("#") and isinstance(
                    node.get(field, getlink=True), h5py.HardLink
                ):
                    add(f"{name}.{field}" if name else field, node[field])

    with h5py.File(file, "r", locking=False) as opened:
        add("", opened)
    return recording_of(file, chosen(file, arrays, options.variable), options, is_matlab)
