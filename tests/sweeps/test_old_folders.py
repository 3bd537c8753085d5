"""Folders as release 0.2.0 wrote them, less their figures and Hydra's records of the machine."""

import shutil
from pathlib import Path

import pytest

from quicksense import engine, optim, sweeps
from quicksense.sweeps.runs import storage

OLD = Path(__file__).parent / "written_by_0_2_0"


def test_a_run_opens_whole():
    results = sweeps.load(OLD / "run")
    (job,), (row,) = results.jobs, results.table.to_dict("records")
    assert job.summary["versions"]["quicksense"] == "0.2.0" and not results.failures
    assert len(row) == 15 and row == {column: job.summary[column] for column in row}


def test_a_sweep_opens_to_the_tables_that_it_was_merged_into():
    results = sweeps.load(OLD / "sweep")
    assert results.table.to_dict("records") == storage.read_rows(OLD / "sweep/results.csv")
    pooled = storage.read_rows(OLD / "sweep/pooled.csv")
    assert results.pooled.to_dict("records") == [pytest.approx(row) for row in pooled]
    failures = storage.read_rows(OLD / "sweep/failures.csv")
    assert [each["error"] for each in results.failures] == [row["error"] for row in failures]


def test_a_saved_detector_has_the_penalty_that_it_was_saved_with():
    detector, threshold = optim.load_detector(OLD / "run/detector.json")
    curve = engine.exact_curve(detector, engine.Appearance(snr_db=2, p=0.05), [threshold])
    (row,) = sweeps.load(OLD / "run").rows()
    assert threshold == row["threshold"]
    assert [curve.gp[0], curve.dd[0]] == pytest.approx([row["gp"], row["dd"]], rel=1e-3)


def test_the_command_runs_into_an_old_folder_afresh(run, tmp_path):
    shutil.copytree(OLD / "run", tmp_path / "out")
    (old,) = sweeps.load(OLD / "run").jobs
    new = run(" ".join(old.summary["overrides"]))
    assert new.summary["started"] != old.summary["started"]
    assert new.summary["gp"] == pytest.approx(old.summary["gp"], rel=1e-3)
