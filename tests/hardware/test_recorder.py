import enum
import json
import os
import subprocess
import sys

import numpy as np
import pytest
import scripted_uhd
import sigmf

from quicksense import hardware
from quicksense.engine import InputError


@pytest.fixture
def radio(monkeypatch):
    """Install the stand-in, and return a function that sets its script."""
    monkeypatch.setitem(sys.modules, "uhd", scripted_uhd.MODULE)
    monkeypatch.setitem(sys.modules, "uhd.usrp", scripted_uhd.MODULE.usrp)
    yield lambda *events: monkeypatch.setattr(scripted_uhd.MultiUSRP, "_events", events)
    streamer = getattr(scripted_uhd.MultiUSRP, "_streamer", None)
    assert streamer is None or not (streamer._is_on or streamer._left_over)


def kept(path):
    """The first and last value of each segment, once each is known to be unbroken."""
    sigmf.fromfile(path).validate()
    recording = hardware.open_recording(path)
    runs = [recording.read(number) for number in range(len(recording.segments))]
    assert all(np.all(np.diff(run) == 1) for run in runs)
    return [(run[0], run[-1]) for run in runs]


def test_overflows_become_gaps_and_settings_are_read_back(radio, tmp_path):
    radio(30, "timeout", 400, ("overflow", 1000), 7, 2000)
    done = hardware.record(tmp_path / "a", 1e9, 800, 1, gain=99, settle=50)
    assert (done.rate, done.gain, done.samples, done.gaps, done.lost) == (1000, 76, 1000, 1, 1000)
    assert kept(done.path) == [(50, 429), (1430, 2049)]
    assert [(x["core:frequency"], x["core:global_index"]) for x in done.captures] == [
        (1e9 + 0.5, 50),
        (1e9 + 0.5, 1430),
    ]
    with pytest.raises(InputError, match="exists already"):
        hardware.record(done.path, 1e9, 800, 1)


def test_stepping_through_frequencies_on_two_channels(radio, tmp_path):
    radio(500, 500)
    done = hardware.record(tmp_path / "a", [1e9, 2e9], 80, 1, channels=[0, 1], settle=10)
    assert kept(done.path) == [(10, 109), (10 + 1j, 109 + 1j), (513, 612), (513 + 1j, 612 + 1j)]
    assert done.gaps == 0 and done.captures[1]["core:frequency"] == 2e9 + 0.5


def test_ctrl_c_keeps_the_samples(radio, quicksense, tmp_path):
    radio(300, ("overflow", 5), 100, KeyboardInterrupt())
    done = hardware.record(tmp_path / "a", 1e9, 1e6, 1, settle=0)
    assert done.interrupted and kept(done.path) == [(0, 299), (305, 404)]

    radio(2000)
    said = quicksense(
        "task=record usrp.frequency=1e9 usrp.seconds=1e-3 usrp.settle=0 hydra.run.dir=o"
    )
    assert "1,250 samples" in said.stdout and kept(tmp_path / "o/recording.sigmf-meta") == [
        (0, 1249)
    ]


@pytest.mark.parametrize(
    "ending", [(), (RuntimeError("usb rx6 transfer status: 5"),), ("late",) * 99]
)
def test_a_radio_that_fails_keeps_the_samples(ending, radio, tmp_path):
    radio(300, *ending)
    with pytest.raises(OSError, match="The 300 samples so far are in"):
        hardware.record(tmp_path / "a", 1e9, 1e6, 1, settle=0)
    assert kept(tmp_path / "a.sigmf-meta") == [(0, 299)]


def test_mistakes_leave_no_file(radio, tmp_path, monkeypatch):
    radio()
    for options, message in (({"antenna": "X"}, "antenna option: X"), ({}, "gives no samples")):
        with pytest.raises(OSError, match=message):
            hardware.record(tmp_path / "a", 1e9, 1e6, 1, **options)
    monkeypatch.setitem(sys.modules, "uhd.usrp", None)
    with pytest.raises(InputError, match=r"conda env create -f environment\.yml"):
        hardware.record(tmp_path / "a", 1e9, 1e6, 1)
    assert not list(tmp_path.iterdir())


CHECK = """
import json, sys, uhd.usrp
for part, kind, name, value in json.load(sys.stdin):
    found = getattr(getattr(getattr(uhd, part), kind), name)
    assert value is None or int(found) == value, (kind, name)
start = uhd.types.StreamCMD(uhd.types.StreamMode.start_cont)
start.stream_now, start.time_spec = False, uhd.types.TimeSpec(0.25)
assert start.time_spec.to_ticks(1000) == 250 and uhd.types.TuneRequest(1e9, 1e6).target_freq == 1e9
stream_args = uhd.usrp.StreamArgs("fc32", "sc16")
stream_args.channels = [0, 1]
assert stream_args.channels == [0, 1]
assert uhd.types.RXMetadata().error_code == uhd.types.RXMetadataErrorCode.none
"""


@pytest.mark.skipif("UHD_PYTHON" not in os.environ, reason="UHD_PYTHON names no Python with uhd")
def test_the_stand_in_has_the_real_names_and_values():
    names = [
        (part, kind.__name__, name, member.value if isinstance(member, enum.Enum) else None)
        for part, kinds in scripted_uhd.CLASSES.items()
        for kind in kinds
        for name, member in getattr(kind, "__members__", vars(kind)).items()
        if not name.startswith("_")
    ]
    command = [os.environ["UHD_PYTHON"], "-c", CHECK]
    done = subprocess.run(command, input=json.dumps(names), capture_output=True, text=True)
    assert len(names) > 30 and done.returncode == 0, done.stderr
