"""SigMF's types, offsets, collections and archives, and the metadata that is written."""

import json
import tarfile
import zipfile

import numpy as np
import pytest
import sigmf
from recordings import bursty, joined, write_sigmf

from quicksense import hardware
from quicksense.engine import InputError
from quicksense.hardware.formats.sigmf_output import annotated

PAIRS = bursty(4000, [(1000, 2000)], snr=3)
SAMPLES = joined(PAIRS)
DATA = PAIRS.astype("<i2").tobytes()
TYPES = [
    (kind + letter + bits + order, f"{sign}{letter}{int(bits) // 8}")
    for kind in "cr"
    for letter, bits in zip("ffiuiuiu", ("64", "32", "32", "32", "16", "16", "8", "8"), strict=True)
    for order, sign in ([("", "")] if bits == "8" else [("_le", "<"), ("_be", ">")])
]


def packed(folder, suffix):
    """Everything in the folder, as macOS archives it."""
    for file in list(folder.iterdir()):
        file.with_name(f"._{file.name}").write_bytes(b"\0\5\26\7Mac OS X")
    files, path = sorted(folder.iterdir(), reverse=True), folder / f"all{suffix}"
    if suffix.endswith("zip"):
        with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
            for file in files:
                archive.write(file, f"all/{file.name}")
    else:
        with tarfile.open(path, "w:" + suffix[7:]) as archive:
            for file in files:
                archive.add(file, f"all/{file.name}")
    return path


@pytest.mark.parametrize(("name", "dtype"), TYPES)
def test_every_type(name, dtype, tmp_path):
    centre = 2 ** (8 * np.dtype(dtype).itemsize - 1) if "u" in dtype else 0
    values = (PAIRS + centre)[:, : 2 if name.startswith("c") else 1]
    path = write_sigmf(tmp_path / "a", values.astype(dtype).tobytes(), name)
    read = hardware.open_recording(path).read().view(float).reshape(-1, 2)
    np.testing.assert_array_equal(read[:, : values.shape[1]], values)


def test_a_wrong_type_is_caught(tmp_path):
    path = write_sigmf(tmp_path / "a", DATA, "cf32_le")
    with pytest.raises(InputError, match="core:datatype to ci16_le"):
        hardware.open_recording(path)
    assert hardware.open_recording(path, trust_format=True).samples == 2000


@pytest.mark.parametrize("gain", [0, 1, 100])
def test_unequal_channels_pass_the_type_check(gain, tmp_path):
    data = np.stack([PAIRS, gain * (PAIRS[::-1] + 20)], 1).astype("<i2").tobytes()
    path = write_sigmf(tmp_path / "a", data, "ci16_le", num_channels=2)
    np.testing.assert_array_equal(hardware.open_recording(path).read(), SAMPLES)


@pytest.mark.parametrize("of_captures", [0, 5000])
@pytest.mark.parametrize("of_annotations", [0, 5000])
def test_indices_may_count_from_the_offset_or_from_0(of_captures, of_annotations, tmp_path):
    burst = {"core:sample_start": of_annotations + 1000, "core:sample_count": 1000}
    captures = [{"core:sample_start": of_captures}]
    path = write_sigmf(tmp_path / "a", DATA, "ci16_le", captures, [burst], offset=5000)
    recording = hardware.open_recording(path)
    np.testing.assert_array_equal(recording.read(), SAMPLES)
    bursts = hardware.read_onsets(path, recording)
    assert bursts == [(0, 1000, 2000)]
    given, added = json.loads(annotated(recording, bursts, "test"))["annotations"]
    assert given["core:sample_start"] == added["core:sample_start"]


@pytest.mark.parametrize("suffix", [".sigmf", ".sigmf.gz", ".sigmf.xz", ".sigmf.zip"])
def test_an_archived_dataset_with_a_header(suffix, tmp_path):
    captures = [{"core:sample_start": 0, "core:header_bytes": 44}]
    overall = {"dataset": "x.wav", "trailing_bytes": 3}
    write_sigmf(tmp_path / "a", bytes(44) + DATA + b"end", "ci16_le", captures, **overall)
    recording = hardware.open_recording(packed(tmp_path, suffix))
    np.testing.assert_array_equal(recording.read(), SAMPLES)

    written = tmp_path / "intervals.sigmf-meta"
    written.write_text(annotated(recording, [(0, 5, 9)], "test", [(-1e3, 2e3)]))
    (described := sigmf.fromfile(written)).validate()
    assert described.get_global_field("core:metadata_only")
    assert described.get_annotations()[0]["core:freq_upper_edge"] == 2e3
    with pytest.raises(InputError, match="metadata only"):
        hardware.open_recording(written)


def test_the_recordings_of_a_collection_are_channels(tmp_path):
    write_sigmf(tmp_path / "a", DATA, "ci16_le", sample_rate=1e6)
    write_sigmf(tmp_path / "b", (-PAIRS).astype("<f4").tobytes(), "cf32_le", sample_rate=1e6)
    both = sigmf.SigMFCollection(["a.sigmf-meta", "b.sigmf-meta"], base_path=tmp_path)
    both.tofile(tmp_path / "both")
    archive = packed(tmp_path, ".sigmf")
    for path in (tmp_path / "both.sigmf-collection", archive):
        recording = hardware.open_recording(path)
        assert [x.channel for x in recording.segments] == [0, 1] and recording.rate == 1e6
        np.testing.assert_array_equal([recording.read(0), recording.read(1)], [SAMPLES, -SAMPLES])
    np.testing.assert_array_equal(hardware.open_recording(archive, variable="b").read(), -SAMPLES)
