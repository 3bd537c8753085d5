import json
import shlex

import numpy as np
import pytest
import sigmf
from recordings import BURSTS, bursty, joined, write_sigmf

from quicksense import detectors, engine


def test_capture_writes_intervals_annotations_and_scores(run, tmp_path):
    marks = [
        {"core:sample_start": 700 + start, "core:sample_count": stop - start, "core:label": label}
        for (start, stop), label in zip(
            [*BURSTS, (10_000, 11_000)], ["burst", "burst", "note"], strict=True
        )
    ]
    data, captures = bursty().astype("i1").tobytes(), [{"core:sample_start": 700}]
    meta = write_sigmf(tmp_path / "it's (a), b=c", data, "ci8", captures, marks, offset=700)
    paths = " ".join(shlex.quote(f"{key}.path={meta.name}") for key in ("capture", "onsets"))
    job = run(f"task=capture {paths} onsets.label=burst")
    np.testing.assert_allclose([[row["start"], row["stop"]] for row in job.rows], BURSTS, atol=8)
    assert (job.summary["detected"], job.summary["missed"], job.summary["false_alarms"]) == (
        2,
        0,
        0,
    )
    assert job.summary["coverage"] > 0.98 and job.summary["notes"] == []
    written = json.loads((job.folder / "intervals.sigmf-meta").read_text())
    sigmf.SigMFFile(written).validate()
    starts = [x["core:sample_start"] for x in written["annotations"] if x["core:label"] == "busy"]
    assert starts == [700 + row["start"] for row in job.rows] and len(written["annotations"]) == 5
    assert {"intervals.png", "segments.csv", "onsets.csv"} < set(job.summary["files"])

    # New samples under the same metadata make the folder out of date.
    meta.with_suffix(".sigmf-data").write_bytes(bursty(bursts=[]).astype("i1").tobytes())
    assert run(f"task=capture {paths} onsets.label=burst figures=false").summary["missed"] == 2
    assert (job.folder / "results.csv").read_text() == (
        "segment,start,stop,alarm,release,snr_db,centre,bandwidth\n"
    )


def test_replay_sets_the_recorded_curve_beside_the_simulated_one(run, tmp_path):
    bursty(40_000, [(20_000, 40_000)], snr=1).astype("<i2").tofile(tmp_path / "a.dat")
    job = run(
        "task=replay capture.path=a.dat capture.format=ci16_le capture.noise=[0,20000] "
        "signal=[20000,40000] thresholds=3..6 realizations=5000"
    )
    gp = {row["samples"]: row for row in job.rows if row["threshold"] == 5}
    assert job.summary["snr_db"] == pytest.approx(0, abs=0.3)
    assert abs(gp["replayed"]["gp"] - gp["simulated"]["gp"]) < 4 * gp["replayed"]["gp_se"]
    assert gp["replayed"]["gp_se"] > 5 * gp["simulated"]["gp_se"]


@pytest.mark.parametrize("snr", [10, pytest.param(0.15, marks=pytest.mark.slow)])
def test_replay_is_designed_for_the_snr_that_it_measures(run, snr):
    # The weaker signal is as quiet as the quietest parts, among which the noise is sought.
    np.save("a.npy", joined(bursty(40_000, [(20_000, 40_000)], snr=snr, size=6)))
    job = run(
        "task=replay capture.path=a.npy signal=[20000,40000] thresholds=[1,8] realizations=5000 "
        "figures=false"
    )
    snr_db = job.summary["snr_db"]
    assert abs(10 ** (snr_db / 10) - snr) < 4 * (1 + snr) * (2 / 20_000) ** 0.5
    assert job.summary["design_snr_db"] == snr_db
    exact = engine.exact_curve(detectors.cusum(snr_db), engine.Appearance(snr_db=snr_db), [1, 8])
    for row, gp in zip(job.rows, [*exact.gp, *exact.gp], strict=True):
        assert abs(row["gp"] - gp) < 4 * row["gp_se"]


@pytest.mark.parametrize(
    ("stretches", "message"),
    [
        ("signal=[5000,8000]", "not measurably louder"),
        ("signal=[3000,4000] capture.noise=[0,3500]", "overlap"),
    ],
)
def test_replay_refuses_a_signal_that_is_none(quicksense, stretches, message):
    np.save("a.npy", joined(bursty()))
    assert message in quicksense(f"task=replay capture.path=a.npy {stretches}").stderr


@pytest.mark.slow
def test_replay_finds_a_best_threshold_far_above_the_simulated_one(run):
    samples = joined(bursty(40_000, []))
    samples[np.random.default_rng(1).random(len(samples)) < 0.01] *= 3
    np.save("a.npy", samples)
    command = "task=replay capture.path=a.npy capture.noise=[0,40000] scenario.snr_db=5"
    found = run(f"{command} figures=false").summary
    wide = run(f"{command} thresholds=2..60 figures=false").summary
    assert found["threshold"] > 2 * found["simulated"]["threshold"]
    assert found["gp"] < wide["gp"] + 0.2 * wide["gp_se"]


def penalty_in_recorded_order(noise, threshold, runs=20_000):
    """The mean GP of CUSUM at 0 dB from random places in the noise, and its error."""
    rng, noise = np.random.default_rng(0), noise / np.mean(np.abs(noise) ** 2) ** 0.5
    start = rng.integers(0, len(noise) - 1000, runs)
    change = np.minimum(rng.geometric(0.005, runs) - 1, 1000)
    statistic, alarm = np.zeros(runs), np.full(runs, 1000)
    for time in range(1000):
        signal = (time >= change) * 0.5**0.5 * rng.standard_normal(2 * runs).view(complex)
        energy = np.abs(noise[start + time] + signal) ** 2
        statistic = np.maximum(statistic + energy / 2 - np.log(2), 0)
        alarm = np.where(statistic >= threshold, np.minimum(alarm, time + 1), alarm)
    penalty = 0.5 * np.maximum(alarm - change, 0) + 0.14 * np.maximum(change - alarm, 0)
    return penalty.mean(), penalty.std() / runs**0.5


@pytest.mark.slow
@pytest.mark.parametrize(("kind", "threshold"), [("drift", 8), ("bursts", 5)])
def test_replay_keeps_slow_changes_of_the_noise(run, kind, threshold):
    rng = np.random.default_rng(0)
    gains = {
        "drift": np.repeat(10 ** (rng.uniform(-1.5, 1.5, 400) / 20), 1000),
        "bursts": np.repeat(np.where(rng.random(2000) < 0.05, 2, 1), 200),
    }
    noise = gains[kind] * rng.standard_normal(800_000).view(complex)
    np.save("a.npy", noise)
    found = run(
        f"task=replay capture.path=a.npy capture.noise=[0,400000] thresholds={threshold} "
        "figures=false"
    ).summary
    gp, gp_se = penalty_in_recorded_order(noise, threshold)
    assert abs(found["gp"] - gp) < 3 * np.hypot(found["gp_se"], gp_se)


def test_scan(run):
    job = run("task=scan channels=8 length=128 pfa=0.05 scenario.occupied=[2]")
    assert job.summary["occupied"]["nyquist"] == [2] and job.rows[2]["compressed"] > 0.9
    assert "occupancy.png" in job.summary["files"]
