import io
import pickle
import tarfile
import wave

import numpy as np
import pytest
import scipy.io
import sigmf
from recordings import BURSTS, bursty, joined, write_sigmf
from scipy.io import wavfile

from quicksense import hardware
from quicksense.engine import InputError
from quicksense.hardware.formats.sample_types import TYPES, likelier_type

PAIRS = bursty()
SAMPLES = joined(PAIRS)


def raw(name, values, **options):
    def write(folder):
        values.tofile(folder / name)
        return folder / name, options

    return write


def saved(name, save):
    def write(folder):
        with (folder / name).open("wb") as file:
            save(file)
        return folder / name, {}

    return write


def archived(suffix):
    def write(folder):
        described = sigmf.fromfile(
            write_sigmf(folder / "a", PAIRS.astype("<i2").tobytes(), "ci16_le")
        )
        described.tofile(folder / f"b{suffix}")
        return folder / f"b{suffix}", {}

    return write


def wav_of_24_bits(file):
    with wave.open(file, "wb") as out:
        out.setparams((2, 3, 48000, 0, "NONE", ""))
        out.writeframes((PAIRS * 999).astype("<i4").view("u1").reshape(-1, 4)[:, :3].tobytes())


def with_header(folder):
    captures = [{"core:sample_start": 500, "core:header_bytes": 10}]
    data = b"h" * 10 + PAIRS.astype(">f4").tobytes() + b"end"
    overall = {"offset": 500, "dataset": "x.bin", "trailing_bytes": 3}
    return write_sigmf(folder / "a", data, "cf32_be", captures, **overall), {}


FORMS = {
    "uhd short": raw("a.dat", (PAIRS * 200).astype("<i2"), format="short"),
    "big-endian": raw("a.dat", (PAIRS * 3).astype(">i2"), format="ci16_be"),
    "gnu radio": raw("a.cfile", (SAMPLES * 1e-25).astype("c8")),
    "uhd double": raw("a.dat", SAMPLES * 1e60 + 1e63, format="cf64_le"),
    "rtl-sdr": raw("a.cu8", (PAIRS + 127).astype("u1")),
    "urh": raw("a.complex16s", PAIRS.astype("i1")),
    "planar": raw("a.fc32", np.array([SAMPLES[::-1], SAMPLES], "c8"), channels=2, channel=1),
    "npy by another name": saved("a.dat", lambda f: np.save(f, SAMPLES[None].astype(">c8"))),
    "npy pairs": saved("a.npy", lambda f: np.save(f, np.asfortranarray(PAIRS.astype("i4")))),
    "mat column": saved("a.mat", lambda f: scipy.io.savemat(f, {"x": SAMPLES[:, None], "fs": 1})),
    "wav": saved("a.wav", lambda f: wavfile.write(f, 48000, (PAIRS + 128).astype("u1"))),
    "wav of 24 bits": saved("a.wav", wav_of_24_bits),
    "sigmf with a header and an offset": with_header,
    **{suffix: archived(suffix) for suffix in (".sigmf", ".sigmf.gz", ".sigmf.zip")},
}


@pytest.fixture(scope="module")
def expected(tmp_path_factory):
    np.save(path := tmp_path_factory.mktemp("clean") / "a.npy", SAMPLES)
    found = hardware.busy_intervals(hardware.open_recording(path), noise=[0, 2500], threshold=12)
    np.testing.assert_allclose(np.column_stack([found.start, found.stop]), BURSTS, atol=8)
    return found


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_same_decisions(form, tmp_path, expected):
    path, options = FORMS[form](tmp_path)
    before = {file: file.read_bytes() for file in tmp_path.iterdir()}
    recording = hardware.open_recording(path, **options)
    found = hardware.busy_intervals(recording, noise=[0, 2500], threshold=12)
    for name in ("start", "stop", "alarm", "release"):
        np.testing.assert_array_equal(getattr(found, name), getattr(expected, name))
    assert {file: file.read_bytes() for file in tmp_path.iterdir()} == before


@pytest.mark.parametrize("size", [2, 4, 12])
@pytest.mark.parametrize("true", ["ci16_le", "ci16_be", "cf32_le", "cf64_le", "ci8", "cu8"])
def test_bytes_give_their_type_away(true, size):
    pairs = bursty(size=size, snr=2)
    scale = {"f": 1 / 32767, "i": 1, "u": 1}[TYPES[true].kind]
    data = (pairs * scale + 127 * (true == "cu8")).astype(TYPES[true]).ravel().view("u1")
    assert likelier_type(data, true) is None
    for wrong in {"ci16_le", "cf32_le", "cf64_le", "ci8", "cu8"} - {true}:
        assert likelier_type(data, wrong) == true, wrong


@pytest.mark.parametrize("size", [0.4, 3, 40])
@pytest.mark.parametrize(("centre", "scale"), [(0, 1), (0, 256), (0.6, 256), (0, 32767 / 128)])
def test_bytes_stored_in_16_bits_are_taken_as_declared(centre, scale, size):
    values = ((bursty(size=size) + centre) * scale).ravel()
    for name in ("ci16_le", "ci16_be"):
        assert likelier_type(values.astype(TYPES[name]).view("u1"), name) is None
    assert likelier_type(values.astype("<i2").view("u1"), None) == "ci16_le"


def test_captures_and_channels_become_segments(tmp_path):
    captures = [{"core:sample_start": n, "core:frequency": n} for n in (0, 5000)]
    data = np.stack([PAIRS, -PAIRS], 1).astype("i1").tobytes()
    recording = hardware.open_recording(
        write_sigmf(tmp_path / "a", data, "ci8", captures, num_channels=2)
    )
    layout = [(x.first, x.stop, x.channel, x.frequency) for x in recording.segments]
    assert layout == [
        (0, 5000, 0, 0),
        (0, 5000, 1, 0),
        (5000, 12000, 0, 5000),
        (5000, 12000, 1, 5000),
    ]
    np.testing.assert_array_equal(recording.read(3, 6000, 6010), -SAMPLES[6000:6010])


class Trap:
    def __reduce__(self):
        return pytest.fail, ("unpickled",)


def cut(form, count):
    def write(folder):
        path, options = FORMS[form](folder)
        target = folder / "x.bin" if path.suffix == ".sigmf-meta" else path
        target.write_bytes(target.read_bytes()[:-count])
        return path, options

    return write


def two_recordings(file):
    with tarfile.open(fileobj=file, mode="w") as archive:
        for name in ("../a.sigmf-meta", "b.sigmf-meta"):
            archive.addfile(tarfile.TarInfo(name), io.BytesIO())


WITH_NAN = np.where(np.arange(len(SAMPLES)) == 7777, np.nan, SAMPLES).astype("c8")


@pytest.mark.parametrize(
    ("write", "message"),
    [
        (raw("a.dat", PAIRS.astype("<i2")), "does not tell its sample type.*most like ci16_le"),
        (raw("a.dat", PAIRS.astype("<i2"), format="cf32_le"), "Set format to ci16_le"),
        (raw("a.dat", PAIRS, format="ci16le"), "Did you mean ci16_le"),
        (raw("a.cu8", PAIRS[:0]), "is empty"),
        (raw("a.cf32", WITH_NAN), "NaN or infinity at sample 7777"),
        (cut("uhd short", 1), "drop its last 3 byte"),
        (cut("npy pairs", 800), "cut short"),
        (cut("wav", 800), "cut short"),
        (cut("mat column", 800), "cut short"),
        (cut("sigmf with a header and an offset", 5), "cut short"),
        (saved("a.dat", lambda f: f.write(b"\t\x07\x02\x00\x07rx_rate" * 99)), "File Meta Sink"),
        (saved("a.npy", lambda f: np.save(f, np.array([Trap()]))), "holds object"),
        (saved("a.npy", lambda f: pickle.dump(Trap(), f)), "not a recording"),
        (saved("a.npy", lambda f: np.save(f, np.ones((3, 4, 99)))), "not samples"),
        (saved("a.wav", lambda f: wavfile.write(f, 8000, np.ones((99, 3), "i2"))), "3 channels"),
        (saved("a.mat", lambda f: scipy.io.savemat(f, {"x": PAIRS, "y": PAIRS})), "one of x, y"),
        (saved("a.sigmf", two_recordings), "holds 2 recordings"),
        (saved("a.sigmf-meta", lambda f: f.write(b"{")), "not valid SigMF"),
        (saved("a.sigmf-data", lambda f: f.write(b"1234")), "Cannot read the SigMF metadata"),
    ],
)
def test_a_bad_file_gets_its_cause(write, message, tmp_path):
    path, options = write(tmp_path)
    with pytest.raises(InputError, match=message):
        hardware.busy_intervals(
            hardware.open_recording(path, **options), noise=[0, 2500], threshold=12
        )
