import sys
import tracemalloc

import numpy as np
import pytest
import scripted_uhd
from hypothesis import given, settings, strategies
from troubles import white, with_bursts

from quicksense import detectors, engine, hardware, optim

SPANS = [(6000, 9000), (9300, 9500), (70_000, 71_000)]


def stream(seed=0):
    rng = np.random.default_rng(seed)
    return (with_bursts(rng, 4, white, white(rng, 80_000), SPANS) + 2j).astype(np.complex64)


def events_of(scan, chunks):
    return [event for chunk in chunks for event in scan.push(chunk)]


@settings(max_examples=10, deadline=None, derandomize=True)
@given(
    strategies.lists(strategies.integers(0, 80_000) | strategies.integers(5990, 6030), max_size=30)
)
def test_the_events_are_the_same_however_the_stream_is_cut(cuts):
    samples = stream()
    whole = hardware.LiveScan(threshold=14, noise=5000).push(samples)
    assert (
        events_of(hardware.LiveScan(threshold=14, noise=5000), np.split(samples, sorted(cuts)))
        == whole
    )
    np.testing.assert_allclose([event.edge for event in whole], np.ravel(SPANS), atol=30)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("detector", "threshold"),
    [(detectors.cusum(2), 11), (detectors.shiryaev(0, 1e-4), None), (detectors.glr_cusum(), 13)],
)
def test_a_saved_detector_decides_as_it_does_on_a_file(detector, threshold, tmp_path):
    optim.save_detector(tmp_path / "a.json", detector, threshold)
    samples = stream()
    scan = hardware.LiveScan(*optim.load_detector(tmp_path / "a.json"), noise=samples[:5000])
    events = events_of(scan, np.array_split(samples, 7))
    found = hardware.busy_intervals(samples, detector, noise=[0, 5000], threshold=threshold)
    assert [event.state for event in events] == ["busy", "free"] * len(found.start) != []
    assert [x.sample for x in events] == np.column_stack(
        [found.alarm, found.release]
    ).ravel().tolist()
    assert [x.edge for x in events] == np.column_stack([found.start, found.stop]).ravel().tolist()


@pytest.mark.slow
def test_a_detector_that_runs_out_of_room_goes_on_whatever_the_cuts():
    one, other = (
        events_of(
            hardware.LiveScan(detectors.glr_cusum(slots=2), 14, noise=5000),
            np.array_split(stream(), count),
        )
        for count in (1, 13)
    )
    assert one == other
    np.testing.assert_allclose([event.edge for event in one], np.ravel(SPANS), atol=30)


def test_an_event_comes_with_its_own_sample_and_matches_a_plain_cusum():
    samples = stream()[5000:6100]
    scan = hardware.LiveScan(threshold=9, noise=samples[:900])
    noise, chart, alarm = scan.settings[0].noise, 0, -1
    while chart < 9:
        alarm += 1
        chart = max(chart + abs(samples[alarm] - noise.dc) ** 2 / noise.power / 2 - np.log(2), 0)
    assert scan.push(samples[:alarm]) == [] and scan.is_busy == [False]
    (event,) = scan.push(samples[alarm : alarm + 1])
    assert event[:3] == (0, "busy", alarm) and scan.is_busy == [True]


def fsk(rng, count):
    return 3 * np.exp(0.13j * rng.choice([-1, 1], count // 50).repeat(50).cumsum())


@pytest.mark.parametrize("silent", [False, True])
def test_a_stream_that_starts_in_a_steady_burst_or_silence_waits_for_noise(silent):
    rng = np.random.default_rng(0)
    samples = white(rng, 30_000)
    samples[:12_000] = 0 if silent else samples[:12_000] + fsk(rng, 12_000)
    samples[22_000:24_000] += fsk(rng, 2000)
    rows = np.array([stream()[10_000:40_000], samples])
    whole, cut = (
        events_of(hardware.LiveScan(threshold=14, noise=5000), np.array_split(rows, count, 1))
        for count in (1, 23)
    )
    assert whole == cut
    edges = [0, 12_000, 22_000, 24_000][2 * silent :]
    np.testing.assert_allclose([event.edge for event in whole], edges, atol=30)


def test_a_stream_that_never_shows_noise_is_refused():
    rng = np.random.default_rng(0)
    samples = white(rng, 64_000) + fsk(rng, 64_000)
    long, short = (hardware.LiveScan(threshold=14, noise=1000) for _ in range(2))
    assert long.push(samples[:-1]) == short.push(samples[:1500]) == []
    for _ in range(2):
        with pytest.raises(engine.InputError, match="no noise in its first 64,000"):
            long.push(samples[-1:])
    with pytest.raises(engine.InputError, match="no noise in its first 1,500"):
        short.finish()


def test_a_burst_that_passed_for_noise_is_owned_up_to_once_it_stops():
    rng = np.random.default_rng(0)
    samples = white(rng, 150_000)
    samples[:66_000] *= 10
    samples[140_000:142_000] *= 3
    with pytest.warns(UserWarning, match="from sample 131,072 on"):
        whole, cut = (
            events_of(hardware.LiveScan(threshold=14), np.array_split(samples, count))
            for count in (1, 7)
        )
    assert whole == cut
    np.testing.assert_allclose([event.edge for event in whole], [140_000, 142_000], atol=30)


def test_finish_gives_the_events_of_a_short_stream():
    heard = []
    scan = hardware.LiveScan(threshold=14, on_event=heard.append)
    assert scan.push(stream()[:20_000]) == []
    assert scan.finish() == heard and scan.finish() == hardware.LiveScan().finish() == []
    np.testing.assert_allclose([event.edge for event in heard], np.ravel(SPANS[:2]), atol=30)
    with pytest.raises(engine.InputError, match="finished"):
        scan.push(stream())


def test_memory_does_not_grow():
    samples, scan = stream(), hardware.LiveScan(threshold=14, noise=5000)
    scan.push(samples)
    tracemalloc.start()
    sizes = [(len(scan.push(samples)), tracemalloc.get_traced_memory()[0])[1] for _ in range(20)]
    tracemalloc.stop()
    assert sizes[-1] - sizes[2] < samples.nbytes / 4


def test_a_bad_chunk_is_refused_and_leaves_the_stream_whole():
    samples = np.array([stream(0), stream(1)])
    scan = hardware.LiveScan(threshold=14, noise=5000)
    events = scan.push(samples[:, :7000])
    with pytest.raises(engine.InputError, match="1 channel"):
        scan.push(samples[0])
    with pytest.raises(engine.InputError, match="Sample 1 of the chunk"):
        scan.push(np.array([[0j, 1], [1, np.nan]]))
    events += scan.push(samples[:, 7000:])
    alone = hardware.LiveScan(threshold=14, noise=5000).push(samples[1])
    assert [event._replace(channel=0) for event in events if event.channel == 1] == alone != []
    with pytest.raises(engine.InputError, match="detector"):
        hardware.LiveScan(detectors.energy())


@pytest.mark.slow
def test_the_recorder_feeds_it(monkeypatch, tmp_path):
    monkeypatch.setitem(sys.modules, "uhd", scripted_uhd.MODULE)
    monkeypatch.setitem(sys.modules, "uhd.usrp", scripted_uhd.MODULE.usrp)
    monkeypatch.setattr(scripted_uhd.MultiUSRP, "_events", (300, 1700, 41, 2000))
    events = []
    scan = hardware.LiveScan(
        threshold=14, noise=np.array([np.arange(500)] * 2) + 0j, on_event=events.append
    )
    done = hardware.record(tmp_path / "a", 1e9, 3200, 1, channels=[0, 1], settle=0, on_samples=scan)
    recording = hardware.open_recording(done.path, trust_format=True)
    again = hardware.LiveScan(threshold=14, noise=np.array([np.arange(500)] * 2) + 0j)
    assert events == again.push([recording.read(0), recording.read(1)])
    assert [event[:2] for event in events[-2:]] == [(0, "busy"), (1, "busy")]
