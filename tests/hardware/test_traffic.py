"""The scenario that is estimated from a recording, against the chain that made the recording."""

import shlex

import hypothesis
import hypothesis.strategies as st
import numpy as np
import pytest
from air import white

from quicksense import engine, hardware

P, P_OFF, SNR = 2e-4, 5e-4, 10


def switching(seed, count=2**19):
    rng = np.random.default_rng(seed)
    lengths = rng.geometric([P, P_OFF], (500, 2)).ravel()
    return np.repeat(np.arange(len(lengths)) % 2, lengths)[:count]


def save(folder, is_busy, seed=0):
    noise = white(np.size(is_busy), seed).reshape(np.shape(is_busy))
    np.save(folder / "a.npy", noise * np.sqrt(1 + SNR * np.asarray(is_busy)))
    return folder / "a.npy"


def estimated(folder, is_busy, seed=0):
    recording = hardware.open_recording(save(folder, is_busy, seed))
    return hardware.estimate_traffic(hardware.busy_intervals(recording, threshold=20))


@pytest.mark.slow
def test_the_errors_cover_the_truth(tmp_path):
    scores = []
    for seed in range(20):
        found = estimated(tmp_path, switching(seed), seed)
        errors = np.array([found.p - P, found.p_off - P_OFF, found.snr_db - 10])
        scores.append(errors / [found.p_se, found.p_off_se, found.snr_db_se])
        assert not found.notes
    assert np.all(np.abs(np.mean(scores, 0)) < 0.8)
    assert np.all(np.abs(np.std(scores, 0) - 1) < 0.45)


@pytest.mark.slow
@hypothesis.settings(max_examples=8)
@hypothesis.given(st.lists(st.integers(1500, 3000), min_size=4, max_size=9), st.booleans())
def test_changes_are_counted_within_rows_alone(tmp_path_factory, lengths, starts_busy):
    row = np.repeat((np.arange(len(lengths)) + starts_busy) % 2, lengths)
    rows = np.array([row, row[::-1]])
    found = estimated(tmp_path_factory.getbasetemp(), rows)
    steps = np.diff(rows)
    assert (found.arrivals, found.departures) == ((steps > 0).sum(), (steps < 0).sum())
    assert found.p == pytest.approx(found.arrivals / (rows == 0).sum(), rel=0.02)
    assert found.p_off == pytest.approx(found.departures / rows.sum(), rel=0.02)


@pytest.mark.slow
def test_traffic_that_the_model_does_not_fit(tmp_path):
    periodic = estimated(tmp_path, np.tile(np.repeat([0, 1], [5000, 1000]), 10))
    assert "duration=" in periodic.notes[0] and "idle periods" in periodic.notes[1]
    assert periodic.scenario(p_off=None, duration=1000).mean_stay == 1000
    with pytest.raises(engine.InputError, match="leaves 0 time"):
        estimated(tmp_path, np.repeat([0, 1], 5000))
    with pytest.raises(engine.InputError, match="no busy interval"):
        estimated(tmp_path, np.zeros(5000))


@pytest.mark.slow
def test_the_printed_command_designs_frames(run, tmp_path):
    save(tmp_path, switching(0)[::3])
    traffic = run("task=traffic capture.path=a.npy capture.rate=2.4e6").summary
    assert abs(traffic["p_off"] - 3 * P_OFF) < 3 * traffic["p_off_se"]
    words = shlex.split(traffic["command"])[1:]
    job = run(shlex.join([*words, "t_se=2", "t_tr=50", "thresholds=2", "realizations=1000"]))
    used = job.summary["config"]["scenario"]
    assert {key: used[key] for key in traffic["scenario"]} == pytest.approx(
        traffic["scenario"], 1e-3
    )
