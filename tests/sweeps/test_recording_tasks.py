import json
import shlex

import numpy as np
import pytest
import sigmf
from recordings import BURSTS, bursty, write_sigmf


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
    written = json.loads((job.folder / "intervals.sigmf-meta").read_text())
    sigmf.SigMFFile(written).validate()
    starts = [x["core:sample_start"] for x in written["annotations"] if x["core:label"] == "busy"]
    assert starts == [700 + row["start"] for row in job.rows] and len(written["annotations"]) == 5
    assert {"intervals.png", "segments.csv", "onsets.csv"} < set(job.summary["files"])

    # New samples under the same metadata make the folder out of date.
    meta.with_suffix(".sigmf-data").write_bytes(bursty(bursts=[]).astype("i1").tobytes())
    assert run(f"task=capture {paths} onsets.label=burst figures=false").summary["missed"] == 2
    assert (job.folder / "results.csv").read_text() == "segment,start,stop,alarm,release\n"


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


def test_scan(run):
    job = run("task=scan channels=8 length=128 pfa=0.05 scenario.occupied=[2]")
    assert job.summary["occupied"]["nyquist"] == [2] and job.rows[2]["compressed"] > 0.9
    assert "occupancy.png" in job.summary["files"]
