"""Matrices, structs, HDF5, real samples, and tables with decimal commas."""

import h5py
import numpy as np
import pytest
import scipy
from recordings import BURSTS, bursty, joined, write_sigmf
from scipy.io import wavfile

from quicksense import hardware
from quicksense.engine import InputError
from quicksense.engine.tables import read_columns

SAMPLES = joined(bursty())
MATRIX = SAMPLES.reshape(-1, 20)


def save_v73(path, variables):
    """As MATLAB does: a text block first, axes reversed, and complex numbers in two fields."""

    def add(group, name, value):
        if isinstance(value, dict):
            inner = group.create_group(name)
            for field in value:
                add(inner, field, value[field])
            return inner
        if isinstance(value, list):
            pool = group.file.require_group("#refs#")
            return group.create_dataset(
                name, data=[[add(pool, str(len(pool)), x).ref] for x in value], dtype=h5py.ref_dtype
            )
        kind = "char" if isinstance(value, str) else "double"
        value = np.atleast_2d(np.frombuffer(value.encode(), "u1") if kind == "char" else value).T
        if np.iscomplexobj(value):
            value = np.rec.fromarrays([value.real, value.imag], names="real,imag")
        dataset = group.create_dataset(name, data=value, compression="gzip")
        dataset.attrs["MATLAB_class"] = np.bytes_(kind)
        return dataset

    with h5py.File(path, "w", userblock_size=512) as file:
        for name, value in variables.items():
            add(file, name, value)
    with path.open("r+b") as file:
        file.write(b"MATLAB 7.3 MAT-file".ljust(124) + b"\0\2IM")


def save_v7(path, variables):
    cells = {k: np.array([*x, 0], object)[:-1] for k, x in variables.items() if isinstance(x, list)}
    scipy.io.savemat(path, variables | cells, do_compression=True)


def streams(path, **options):
    recording = hardware.open_recording(path, **options)
    return np.array([recording.read(n) for n in range(len(recording.segments))])


@pytest.mark.parametrize("save", [save_v7, save_v73])
def test_matlab_keeps_a_signal_in_each_column(save, tmp_path):
    path, note = tmp_path / "a.mat", "a remark that is as long as a few samples"
    for value, expected in (
        (MATRIX, MATRIX.T),
        (MATRIX.T[:4], MATRIX.T[:4]),
        (bursty(), [SAMPLES]),
        ({"fs": 1e6, "rx": {"iq": SAMPLES[:, None]}, "note": note}, [SAMPLES]),
    ):
        save(path, {"x": value, "fs": 1e6, "note": note})
        np.testing.assert_array_equal(streams(path), expected)
    save(path, {"x": MATRIX.T, "runs": [SAMPLES[:99], SAMPLES]})
    np.testing.assert_array_equal(streams(path, variable="runs.2"), [SAMPLES])
    with pytest.raises(InputError, match=r"one of .*runs\.1, runs\.2"):
        streams(path)
    with pytest.raises(InputError, match=r"20 rows and 600 columns.*Set streams"):
        streams(path, variable="x")
    np.testing.assert_array_equal(streams(path, variable="x", streams="rows"), MATRIX.T)


@pytest.mark.parametrize("save", [np.savez, np.savez_compressed])
def test_npz(save, tmp_path):
    path = tmp_path / "a.npz"
    save(path, iq=np.asfortranarray(MATRIX.T), rate=1e6, about={"never": "unpickled"})
    np.testing.assert_array_equal(streams(path), MATRIX.T)
    save(path, a=SAMPLES, b=MATRIX)
    np.testing.assert_array_equal(streams(path, variable="b"), MATRIX.T)
    with pytest.raises(InputError, match=r"no array c.*one of a, b"):
        streams(path, variable="c")
    with pytest.raises(InputError, match="Drop streams"):
        streams(path, variable="a", streams="rows")


def test_plain_hdf5(tmp_path):
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file["link/rx"], file["link/name"] = MATRIX.T.astype("c8"), "roof"
    np.testing.assert_array_equal(streams(tmp_path / "a.h5"), MATRIX.T)


@pytest.mark.slow
def test_real_samples_keep_their_indices_in_any_file(tmp_path):
    values = bursty()[:, 0].astype("<i2")
    np.save(tmp_path / "a.npy", values)
    wavfile.write(tmp_path / "a.wav", 8000, values)
    values.tofile(tmp_path / "a.ri16")
    save_v73(tmp_path / "a.mat", {"x": values[:, None]})
    write_sigmf(tmp_path / "a", values.tobytes(), "ri16_le")
    (first,), *others = (
        streams(tmp_path / f"a.{suffix}") for suffix in ("npy", "wav", "ri16", "mat", "sigmf-meta")
    )
    assert all(np.array_equal(other, [first]) for other in others)
    np.testing.assert_array_equal(first.real, values)
    # The filter departs from the ideal transform only near 0 and half the rate.
    assert np.mean(np.abs(first - scipy.signal.hilbert(values)) ** 2) < 0.04 * values.var()
    recording = hardware.open_recording(tmp_path / "a.wav")
    np.testing.assert_allclose(recording.read(0, 5, 900), first[5:900], atol=1e-4)
    found = hardware.busy_intervals(recording, noise=[0, 2500], threshold=30)
    np.testing.assert_allclose(np.column_stack([found.start, found.stop]), BURSTS, atol=30)


def test_decimal_commas_between_semicolons(tmp_path):
    def read(text):
        (tmp_path / "a.csv").write_text(text)
        table = read_columns(tmp_path / "a.csv", {"x": (), "y": ()}, ["x"])
        return [column.tolist() for column in table.values()]

    assert read("x;y\n50,125;-1,5E3\n3,000;7") == [[50.125, 3], [-1500, 7]]
    assert read("x;y\n50.125;7") == [[50.125], [7]]
    for text, cell in (("x;y\n1.234;0,5", "1.234"), ("x;y\n3,000;4,000", "3,000")):
        with pytest.raises(InputError, match=f"Line 2 .* has '{cell}'"):
            read(text)
