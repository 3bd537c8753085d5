"""WAV files as radio programs leave them, and SDRangel's .sdriq."""

import struct
import zlib

import hypothesis
import hypothesis.strategies as st
import numpy as np
import pytest
from recordings import bursty, joined
from scipy.io import wavfile

from quicksense import hardware
from quicksense.engine import InputError

PAIRS = bursty(2000, [])
DATA = PAIRS.astype("<i2").tobytes()
UNKNOWN = 2**32 - 1


def chunk(name, body=b"", size=None):
    return struct.pack("<4sI", name, len(body) if size is None else size) + body


def head(signature=b"RIFF", fields=(1, 2, 48000, 192000, 4, 16), before=b""):
    return signature + b"\0\0\0\0WAVE" + before + chunk(b"fmt ", struct.pack("<HHIIHH", *fields))


def rf64(size):
    sizes = chunk(b"ds64", struct.pack("<QQQI", 0, size, 0, 0))
    return head(b"RF64", before=sizes) + chunk(b"data", size=UNKNOWN)


def kiwi(samples):
    parts = (DATA[n : n + 4 * samples] for n in range(0, len(DATA), 4 * samples))
    return head() + b"".join(chunk(b"kiwi", bytes(10)) + chunk(b"data", part) for part in parts)


def opened(folder, content, name="a.wav", **options):
    (folder / name).write_bytes(content)
    return hardware.open_recording(folder / name, **options)


FORMS = {
    "killed": head() + chunk(b"data", DATA + b"\1", 0),
    "killed after an update": head() + chunk(b"data", DATA, 4000),
    "streamed": head() + chunk(b"data", DATA, UNKNOWN),
    "streamed by sox": head() + chunk(b"data", DATA, 0x7FFFF000),
    "airspy": head(fields=(1, 2, 48000, 96000, 4, 16)) + chunk(b"data", DATA),
    "tagged": head() + chunk(b"odd ", b"12", 1) + chunk(b"data", DATA) + chunk(b"LIST", b"INFO"),
    "rf64": rf64(len(DATA)) + DATA + chunk(b"LIST", b"INFO"),
    "killed rf64": rf64(0) + DATA,
    "kiwi": kiwi(512),
    "killed kiwi": kiwi(500) + chunk(b"kiwi", bytes(10)) + chunk(b"data", b"1", 2000),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_wav_is_read_whole(form, tmp_path):
    recording = opened(tmp_path, FORMS[form])
    np.testing.assert_array_equal(recording.read(), joined(PAIRS))
    assert recording.rate == 48000


@hypothesis.given(st.integers(1, 2500), st.integers(0, 2000), st.integers(0, 2000))
def test_any_slice_of_a_kiwi_wav(tmp_path_factory, samples, start, stop):
    recording = opened(tmp_path_factory.getbasetemp(), kiwi(samples))
    np.testing.assert_array_equal(recording.read(0, start, stop), joined(PAIRS)[start:stop])


@pytest.mark.parametrize("dtype", ["u1", "<i2", ">i2", "<i4", "<f4", "<f8"])
def test_scipy_writes_what_is_read(dtype, tmp_path):
    wavfile.write(tmp_path / "a.wav", 8000, (PAIRS + 128).astype(dtype))
    recording = hardware.open_recording(tmp_path / "a.wav")
    np.testing.assert_array_equal(recording.read(), joined(PAIRS + 128))


@pytest.mark.parametrize("form", ["wrapped", "saturated", "rf64"])
def test_a_wav_larger_than_4_gib_and_than_memory(form, tmp_path):
    size = 2**39 + len(DATA)
    stated = {"wrapped": size % 2**32, "saturated": UNKNOWN}
    with (tmp_path / "a.wav").open("wb") as file:
        file.write(rf64(size) if form == "rf64" else head() + chunk(b"data", size=stated[form]))
        file.seek(2**39, 1)
        file.write(DATA + chunk(b"LIST", b"INFO") * (form != "saturated"))
    recording = hardware.open_recording(tmp_path / "a.wav")
    assert recording.samples == size // 4
    np.testing.assert_array_equal(recording.read(0, 2**37), joined(PAIRS))
    (tmp_path / "a.wav").unlink()


def test_what_a_wav_leaves_open_is_asked_for(tmp_path):
    blank = head(fields=[0] * 6) + chunk(b"data", DATA, 0)
    with pytest.raises(InputError, match="stopped before it wrote the sample type"):
        opened(tmp_path, blank)
    recording = opened(tmp_path, blank, format="ci16_le")
    assert recording.rate is None and np.array_equal(recording.read(), joined(PAIRS))
    cut = head() + chunk(b"data", DATA, 9000)
    with pytest.raises(InputError, match="8,000 of its 9,000 bytes"):
        opened(tmp_path, cut)
    assert opened(tmp_path, cut, trust_format=True).samples == 2000


def test_the_centre_frequency_of_a_wav(tmp_path):
    for auxi, frequency in (
        (struct.pack("<H30xI", 2025, 433_920_000), 433.92e6),
        ('<?xml version="1.0"?>'.encode("utf-16-le"), None),
    ):
        recording = opened(tmp_path, head() + chunk(b"auxi", auxi) + chunk(b"data", DATA))
        assert recording.segments[0].frequency == frequency


@pytest.mark.parametrize(("bits", "dtype"), [(16, "<i2"), (24, "<i4")])
def test_sdriq(bits, dtype, tmp_path):
    header = struct.pack("<IQQII", 2_000_000, 5_800_000_000, 1_700_000_000, bits, 0)
    content = header + struct.pack("<I", zlib.crc32(header)) + PAIRS.astype(dtype).tobytes() + b"1"
    recording = opened(tmp_path, content, "a.sdriq")
    assert (recording.rate, recording.segments[0].frequency) == (2e6, 5.8e9)
    np.testing.assert_array_equal(recording.read(), joined(PAIRS))
    with pytest.raises(InputError, match="checksum"):
        opened(tmp_path, b"x" + content, "b.sdriq")
