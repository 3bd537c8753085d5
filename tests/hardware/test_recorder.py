import enum
import json
import os
import subprocess
import sys
import threading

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


@pytest.fixture
def exact_radio(radio, monkeypatch):
    monkeypatch.setattr(scripted_uhd.MultiUSRP, "_rate_error", 1)
    radio(100)


@pytest.mark.parametrize(
    ("rate", "channels", "has_room"),
    [
        *((rate, 0, rate <= 15.36e6) for rate in (1e6, 15.36e6, 15.4e6, 20e6, 40e6, 56e6)),
        *((rate, [0, 1], rate <= 7.68e6) for rate in (7.68e6, 8e6, 15.36e6, 30e6)),
    ],
)
def test_the_default_lo_offset_keeps_the_band(exact_radio, tmp_path, rate, channels, has_room):
    done = hardware.record(tmp_path / "a", 1e9, rate, 10 / rate, channels=channels, settle=0)
    usrp = scripted_uhd.MultiUSRP._last
    assert usrp._share_lost() == 0 and usrp._lo_offset == pytest.approx(done.lo_offset)
    assert done.lo_offset > rate / 2 if has_room else done.lo_offset == 0


def test_what_would_lose_the_band_is_refused(exact_radio, tmp_path):
    with pytest.raises(InputError, match=r"lo_offset is 1e\+07 Hz.*room for 0 Hz"):
        hardware.record(tmp_path / "a", 1e9, 20e6, 1, lo_offset=10e6)
    usrp = scripted_uhd.MultiUSRP._last
    usrp.set_rx_freq(scripted_uhd.TuneRequest(1e9, 10e6), 0)
    assert usrp._share_lost() == 0.5
    # UHD accepts 45 MHz, by a shift for which this rate leaves no room.
    for frequency in (868, 45e6, [1e9, 7e9, 2e9]):
        with pytest.raises(InputError, match="cannot reach"):
            hardware.record(tmp_path / "a", frequency, 20e6, 1e-6, settle=0)
    assert not list(tmp_path.iterdir())
    assert hardware.record(tmp_path / "a", 6e9, 1e6, 1e-5, settle=0).samples == 10


def test_a_slow_listener_gets_every_sample_and_holds_nothing_up(radio, tmp_path):
    radio(300, ("overflow", 5), 300, 900)
    chunks, is_received = [], threading.Event()

    def listen(chunk):
        assert is_received.wait(30)
        chunks.append(chunk)

    def report(progress):
        if progress.realizations == progress.planned:
            is_received.set()

    options = {"channels": [0, 1], "settle": 10, "on_samples": listen, "progress": report}
    done = hardware.record(tmp_path / "a", 1e9, 800, 1, **options)
    assert [(x.shape, x.dtype) for x in chunks] == [((2, n), "c8") for n in (290, 300, 410)]
    written = np.fromfile(done.path.with_suffix(".sigmf-data"), "<c8").reshape(-1, 2).T
    np.testing.assert_array_equal(np.concatenate(chunks, 1), written)


def test_a_failing_listener_loses_nothing(radio, tmp_path):
    radio(300, 300, 900)
    with pytest.raises(ZeroDivisionError, match="The recording went on"):
        hardware.record(tmp_path / "a", 1e9, 800, 1, settle=0, on_samples=lambda _: 1 / 0)
    assert kept(tmp_path / "a.sigmf-meta") == [(0, 999)]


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
