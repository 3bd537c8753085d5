from pathlib import Path

import jax
import numpy as np
import pytest
import scipy
import troubles
from recordings import bursty

from quicksense import detectors, engine, hardware
from quicksense.hardware.recording import Recording, Segment, Stretch
from quicksense.hardware.scanning import scan
from quicksense.hardware.scanning.scan import PIECE

CUSUM = detectors.cusum(0)


def in_memory(*rows, first=0):
    segments = [Segment(lambda row=row: row, len(row), first, n) for n, row in enumerate(rows)]
    return Recording(Path("memory"), segments, has_rows=True)


def serial_flips(found, recording):
    """One plain pass, with no lanes and no seams."""
    switch, (noise, *levels, _) = found.watcher.switch, found.settings[0]
    centre = np.float32([noise.dc.real, noise.dc.imag])
    pairs = (recording.segments[0].view() - centre) * np.float32(noise.power**-0.5)

    def step(mode, energy):
        seen = detectors.Observation(energy)
        mode, _ = switch.step(mode, (seen, seen), levels)
        return mode, mode.busy

    first = switch.init()
    busy = jax.lax.scan(step, first, (pairs**2).sum(1))[1]
    return np.flatnonzero(np.diff(busy, prepend=0))


@pytest.mark.parametrize(
    ("detector", "levels"),
    [
        # High thresholds leave many seams in the middle of a slow rise or fall.
        (detectors.cusum(0), (150, 90)),
        (detectors.glr_cusum(slots=8), (9, 9)),
        (detectors.frame_energy(101), (1.3, 1 / 1.3)),
    ],
    ids=lambda value: getattr(value, "name", ""),
)
def test_lanes_give_the_serial_answer(detector, levels, monkeypatch):
    monkeypatch.setattr(scan, "_LANES", 16)
    edges = np.sort(np.random.default_rng(1).integers(5000, 50 * PIECE, 80)).reshape(-1, 2)
    recording = in_memory(bursty(50 * PIECE + 77, edges, snr=1).astype(np.float32))
    found = hardware.busy_intervals(
        recording, detector, noise=[0, 5000], threshold=levels[0], resume_threshold=levels[1]
    )
    flips = np.column_stack([found.alarm, found.release]).ravel()
    assert len(found.start) > 20
    np.testing.assert_array_equal(flips[flips < recording.samples], serial_flips(found, recording))
    assert np.all(
        (found.start <= found.alarm) & (found.alarm < found.stop) & (found.stop <= found.release)
    )


def test_long_pieces_give_the_serial_answer():
    pairs = bursty(100_003, [(5000, 30_000), (60_000, 60_400)], snr=1).astype(np.int16)
    recording = in_memory(np.resize(pairs, (scan._LONG_STRETCH + 77, 2)))
    found = hardware.busy_intervals(recording, noise=[0, 5000], threshold=40)
    flips = np.column_stack([found.alarm, found.release]).ravel()
    assert len(found.start) > 300
    np.testing.assert_array_equal(flips[flips < recording.samples], serial_flips(found, recording))


def test_indices_stay_exact_past_32_bits_and_rows_start_afresh():
    first, pairs = 2**33 + 1, bursty(bursts=[(3000, 4000), (11_000, 12_000)]).astype(np.int16)
    near = hardware.busy_intervals(in_memory(pairs), noise=[0, 2500], threshold=12)
    far = hardware.busy_intervals(
        in_memory(pairs, pairs, first=first), noise=[first, first + 2500], threshold=12
    )
    assert far.segment.tolist() == [0, 0, 1, 1] and far.stop[1] == first + 12_000
    np.testing.assert_array_equal(far.start - first, np.tile(near.start, 2))


def noise_of(kind, length, seed):
    rng = np.random.default_rng(seed)
    pairs = rng.standard_normal((length, 2), np.float32)
    if kind == "impulsive":
        pairs *= np.where(rng.random((length, 1)) < 0.01, 5, 1)
    if kind == "coloured":
        pairs += np.roll(pairs, 1, 0) + np.roll(pairs, 2, 0)
    if kind == "quantisation":
        pairs = (pairs * 0.35).round()
    return (pairs + 30 * (kind == "DC")).astype(np.float32)


@pytest.mark.parametrize("kind", ["ideal", "impulsive", "coloured", "quantisation", "DC"])
def test_the_default_threshold_holds_its_rate_on_real_kinds_of_noise(kind):
    recording = in_memory(noise_of(kind, 4_000_000, 3))
    found = hardware.busy_intervals(recording, CUSUM, noise=[0, 100_000], mtfa=1e5)
    setting = found.settings[0]
    assert 40 / 2.5 < len(found.start) < 40 * 2
    notes = " ".join(found.notes)
    assert not notes if kind == "ideal" else kind in notes
    assert (setting.threshold > 1.3 * setting.ideal_threshold) == (kind not in ("ideal", "DC"))
    assert ("raises the threshold" in notes) == (kind not in ("ideal", "DC"))


@pytest.mark.slow
def test_the_calibration_keeps_the_memory_of_oversampled_noise():
    found = hardware.busy_intervals(
        troubles.noise_of("oversampled", 4_000_000, 0), CUSUM, noise=[0, 1_000_000], mtfa=1e5
    )
    assert found.settings[0].noise.memory == 64 and 40 / 3 < len(found.start) < 40 * 3


def test_a_short_noise_stretch_raises_the_threshold():
    recording = in_memory(noise_of("ideal", 300_000, 0))
    short, long = (
        hardware.busy_intervals(recording, CUSUM, noise=[0, n]).settings[0] for n in (200, 300_000)
    )
    exact = engine.mean_time_to_false_alarm(detectors.cusum(0), [long.ideal_threshold]).mtfa
    assert 0.5e6 < exact < 2e6 and short.threshold > long.threshold + 3


class BlockMeans(detectors.Detector):
    """Says nothing until its first 5000 samples are in."""

    def init(self):
        return 0.0, 0

    def step(self, state, observation):
        total, count = state[0] + observation.energy, (state[1] + 1) % 5000
        return (total * (count > 0), count), total / 5000 * (count == 0)


class SlowAverage(detectors.Detector):
    """Starts at the noise's power, so it spreads without rising."""

    def init(self):
        return 1.0

    def step(self, state, observation):
        state += 1e-4 * (observation.energy - state)
        return state, state


@pytest.mark.slow
def test_the_threshold_of_a_slow_average_holds_its_rate():
    recording = in_memory(noise_of("ideal", 4_000_000, 0))
    found = hardware.busy_intervals(recording, SlowAverage(), noise=[0, 4_000_000])
    times = engine.delay_curve(
        SlowAverage(),
        engine.FixedChange(change=10**6, horizon=10**6),
        found.settings[0].threshold,
        realizations=1000,
    )
    assert 0.5 < -1 / np.log(times.censored[0]) < 2


@pytest.mark.slow
def test_the_threshold_of_a_slow_detector_holds_its_rate():
    recording = in_memory(noise_of("ideal", 4_000_000, 0))
    weak, blocks = (
        hardware.busy_intervals(recording, detector, noise=[0, 4_000_000]).settings[0].threshold
        for detector in (detectors.cusum(-20), BlockMeans())
    )
    assert 0.5e6 < engine.mean_time_to_false_alarm(detectors.cusum(-20), weak).mtfa < 2e6
    assert 0.5e6 < 5000 / scipy.stats.gamma.sf(5000 * blocks, 5000) < 2e6
    with pytest.raises(engine.InputError, match="keeps rising"):
        hardware.busy_intervals(recording, detectors.shiryaev(-20, 1e-3), noise=[0, 4_000_000])


def test_noise_is_found_among_bursts_carriers_and_silence():
    pairs = bursty(60_000, [(0, 20_000)], snr=1)
    pairs[30_000:45_000, 0] += 60
    pairs[45_000:50_000] = 0
    (noise,) = hardware.estimate_noise(in_memory(pairs))
    assert noise.power == pytest.approx(2 * 12**2, rel=0.03) and abs(noise.dc) < 0.5
    assert len(noise.samples) > 15_000


def test_bursts_are_scored():
    pairs = bursty(bursts=[(3000, 4000), (6000, 6500), (9000, 9700)])
    found = hardware.busy_intervals(in_memory(pairs), noise=[0, 2500], threshold=12)
    bursts = [
        Stretch(0, *span) for span in [(3000, 3500), (3600, 4000), (5000, 5500), (9000, 9001)]
    ]
    score = hardware.score(found, bursts)
    assert score.outcome.tolist() == ["detected", "already_busy", "missed", "detected"]
    assert score.delay[0] == found.alarm[0] - 2999 and score.false_alarms == 1
    np.testing.assert_allclose(score.coverage, [1, 1, 0, np.nan], atol=0.02)
    # An impulse within a long packet is not that packet.
    grazed = hardware.score(found, [Stretch(0, 4500, 8500)])
    assert grazed.outcome.tolist() == ["partial"] and np.isnan(grazed.delay[0])
    assert grazed.coverage[0] == pytest.approx(500 / 4000, abs=0.005)


@pytest.mark.parametrize(
    "text",
    [
        "start\n3000\n",
        "\ufeffMy bursts\r\n\r\n Onset ;note\r\n3e3;a,b\r\n;\r\n",
        "row\tstart\n# one\n0\t3000.0\nTotal\t3000",
    ],
)
def test_onsets_as_people_save_them(text, tmp_path):
    (tmp_path / "a.csv").write_text(text, newline="")
    assert hardware.read_onsets(tmp_path / "a.csv", in_memory(bursty())) == [(0, 3000, 3001)]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("start\n3,000", "Drop commas"),
        ("start\n0.25", "whole number"),
        ("3000", "header line"),
        ("start\n#N/A", "Line 2 .* has '#N/A'"),
    ],
)
def test_ambiguous_onsets_are_refused(text, message, tmp_path):
    (tmp_path / "a.csv").write_text(text)
    with pytest.raises(engine.InputError, match=message):
        hardware.read_onsets(tmp_path / "a.csv", in_memory(bursty()))


@pytest.mark.slow
def test_a_replayed_curve_has_the_recordings_rate(tmp_path):
    np.save(tmp_path / "a.npy", bursty(40_000, [(20_000, 40_000)], snr=1))
    recording = hardware.open_recording(tmp_path / "a.npy", rate=1e6)
    keys = {"noise": [0, 20_000], "p": 0.02, "horizon": 200, "realizations": 1000}
    curve = hardware.replayed_curve(detectors.cusum(0), recording, [3], **keys)
    assert curve.dd_s == pytest.approx(curve.dd / 1e6)


@pytest.mark.slow
@pytest.mark.parametrize("signal", [None, [20_000, 40_000]])
def test_replay_errors_cover_the_truth_from_short_recordings(signal):
    cusum, scores = detectors.cusum(0), []
    exact = engine.exact_curve(cusum, engine.Appearance(p=0.02, horizon=200), [3])
    for seed in range(12):
        recording = in_memory(bursty(40_000, [(20_000, 40_000)], snr=1, seed=seed))
        curve = hardware.replayed_curve(
            cusum,
            recording,
            [3],
            noise=[0, 20_000],
            signal=signal,
            p=0.02,
            horizon=200,
            realizations=10_000,
        )
        scores.append(
            [
                (getattr(curve, x) - getattr(exact, x)) / getattr(curve, f"{x}_se")
                for x in ("dd", "dfa")
            ]
        )
    assert np.abs(scores).max() < 4 and 0.3 < np.sqrt(np.mean(np.square(scores))) < 1.4


def test_a_block_detector_finds_the_same_bursts():
    recording = in_memory(bursty(12_050, [(3000, 4000), (11_000, 12_050)]))
    found = hardware.busy_intervals(
        recording, detectors.energy(), noise=[0, 2500], block=100, mtfa=1e5
    )
    assert found.stretches() == [(0, 3000, 4000), (0, 11_000, 12_000)]
    assert found.alarm.tolist() == [3099, 11_099] and len(found.statistic(0, 12_050)) == 12_050
    # 100 samples of known noise exceed 133.8 with probability 0.001.
    assert 133 < found.settings[0].ideal_threshold < 138
