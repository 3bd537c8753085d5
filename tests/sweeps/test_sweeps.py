import errno
import json
import os
import shutil
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, strategies as st

from quicksense import detectors, engine, sweeps
from quicksense.sweeps.runs import machine, storage

SMALL = "thresholds=[2,5] realizations=2000"
DETECTOR = """
from quicksense.detectors import Detector

class Loud(Detector):
    def init(self): return 0.0
    def step(self, state, observation): return state, observation.energy * {gain}
"""


def modified(folder):
    return {path.parent.name: path.stat().st_mtime_ns for path in folder.glob("*/results.csv")}


def test_a_sweep_merges_its_jobs_and_outlives_a_bad_one(quicksense, tmp_path):
    done = quicksense(
        f"-m detector=cusum,shiryaev scenario.snr_db=-5,99,0 {SMALL} hydra.sweep.dir=all"
    )
    assert done.returncode == 1 and "4 of 6 jobs finished" in done.stdout
    rows = storage.read_rows(tmp_path / "all/results.csv")
    assert [(row["detector"], row["scenario.snr_db"]) for row in rows[::2]] == [
        ("cusum", -5),
        ("cusum", 0),
        ("shiryaev", -5),
        ("shiryaev", 0),
    ]
    alone = engine.delay_curve(detectors.cusum(0), engine.Appearance(), [2, 5], realizations=2000)
    assert [row["gp"] for row in rows[2:4]] == list(alone.gp)
    failures = storage.read_rows(tmp_path / "all/failures.csv")
    assert len(failures) == 2 and all("it is 99" in row["error"] for row in failures)
    assert (tmp_path / "all/comparison.png").is_file()
    loaded = sweeps.load(shutil.move(tmp_path / "all", tmp_path / "moved"))
    assert loaded.table.to_dict("records") == rows and len(loaded.failures) == 2


def test_launching_again_runs_only_what_is_missing_or_changed(quicksense, tmp_path):
    command, folder = (
        f"-m detector=cusum {SMALL} hydra.sweep.dir=all scenario.snr_db=",
        tmp_path / "all",
    )
    assert quicksense(command + "0,1,2").returncode == 0
    first = modified(folder)
    (damaged,) = folder.glob("*snr_db_2_*")
    (damaged / "results.csv").unlink()
    done = quicksense(command + "-1,0,1,2")
    assert done.returncode == 0 and done.stdout.count("up to date") == 2
    assert {name for name, time in modified(folder).items() if first.get(name) != time} == {
        damaged.name,
        next(folder.glob("*snr_db_-1_*")).name,
    }
    assert list(sweeps.load(folder).table["scenario.snr_db"][::2]) == [-1, 0, 1, 2]


def test_editing_a_users_detector_counts_as_a_change(quicksense, tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    command = (
        f"detector=glr_cusum detector._target_=edited.Loud {SMALL} figures=false hydra.run.dir=out"
    )
    (tmp_path / "edited.py").write_text(DETECTOR.format(gain=1))
    assert "Ran on" in quicksense(command).stdout
    assert "Nothing has changed" in quicksense(command).stdout
    (tmp_path / "edited.py").write_text(DETECTOR.format(gain=2))
    assert "Ran on" in quicksense(command).stdout


def test_seeds_pool_across_folders_and_count_once(quicksense, tmp_path):
    assert (
        quicksense("-m detector=cusum realizations=5000 seed=1,2,3 hydra.sweep.dir=a").returncode
        == 0
    )
    assert (
        quicksense(
            "detector=cusum realizations=5000 seed=4 figures=false hydra.run.dir=b"
        ).returncode
        == 0
    )
    assert len(storage.read_rows(tmp_path / "a/pooled.csv")) == 64
    loaded = sweeps.load("a", "b", shutil.copytree("b", "copy"))
    pooled, parts = loaded.pooled, loaded.table[: 4 * 64].groupby("threshold")
    assert set(pooled.realizations) == {20_000} and set(pooled.seeds) == {4}
    np.testing.assert_allclose(pooled.gp, parts.gp.mean())
    np.testing.assert_allclose(pooled.gp_se, parts.gp_se.agg(np.linalg.norm) / 4)
    exact = engine.exact_curve(detectors.cusum(0), engine.Appearance(), pooled.threshold[:32:4])
    assert np.all(np.abs(pooled.gp[:32:4] - exact.gp) < 4 * pooled.gp_se[:32:4] + exact.gp_se)


@pytest.mark.slow
def test_a_killed_run_resumes_to_the_same_numbers(quicksense, tmp_path):
    arguments = [
        "detector=cusum",
        "thresholds=[5]",
        "realizations=8e5",
        "figures=false",
        "hydra.run.dir=out",
    ]
    script = (
        "import functools; from quicksense.sweeps.cli import command\n"
        "from quicksense.sweeps.runs import job\n"
        "job.checkpointing = functools.partial(job.checkpointing, seconds=0); command.main()"
    )
    checkpoint = tmp_path / "out/checkpoint.npz"
    with subprocess.Popen([sys.executable, "-c", script, *arguments], cwd=tmp_path) as process:
        while not checkpoint.exists() and process.poll() is None:
            time.sleep(0.01)
        process.kill()
    assert not (tmp_path / "out/summary.json").exists()
    reports = []
    token = engine.montecarlo.progress.listener.set(lambda _, now: reports.append(now.realizations))
    assert quicksense(" ".join(arguments)).returncode == 0
    engine.montecarlo.progress.listener.reset(token)
    whole = []
    curve = engine.delay_curve(
        detectors.cusum(0), engine.Appearance(), [5], realizations=8e5, progress=whole.append
    )
    (row,) = sweeps.load("out").rows()
    assert (row["gp"], row["gp_se"]) == (curve.gp[0], curve.gp_se[0])
    assert len(reports) < len(whole) and not checkpoint.exists()


@pytest.mark.slow
def test_a_killed_sweep_keeps_its_finished_jobs(quicksense, tmp_path):
    arguments = f"-m detector=cusum {SMALL} scenario.snr_db=range(8) hydra.sweep.dir=all"
    command = [sys.executable, "-m", "quicksense.sweeps", *arguments.split()]
    with subprocess.Popen(command, cwd=tmp_path, stdout=subprocess.PIPE) as process:
        assert process.stdout.readline().startswith(b"#0")
        process.kill()
    kept = len(sweeps.load("all").jobs)
    assert 1 <= kept < 8 and not (tmp_path / "all/summary.json").exists()
    done = quicksense(arguments)
    assert done.returncode == 0 and done.stdout.count("up to date") >= kept
    assert len(sweeps.load("all").table) == 16


@pytest.mark.parametrize("writes_that_fit", range(3))
def test_a_full_disk_leaves_nothing_falsely_complete(
    quicksense, tmp_path, monkeypatch, writes_that_fit
):
    command = f"detector=cusum {SMALL} figures=false hydra.run.dir=out"
    assert quicksense(command).returncode == 0
    before, room = sweeps.load("out").rows(), iter(range(writes_that_fit))

    def fsync(_):
        if next(room, None) is None:
            raise OSError(errno.ENOSPC, "No space left on device")

    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", fsync)
        done = quicksense(f"{command} seed=1")
    assert done.returncode == 1 and "No space left" in done.stderr
    assert not list(tmp_path.glob("out/*.partial"))
    summary = storage.finished_summary(tmp_path / "out")
    assert summary is None or (summary["seed"] == 0 and sweeps.load("out").rows() == before)
    assert quicksense(f"{command} seed=1").returncode == 0


@pytest.mark.parametrize("launcher", ["joblib", "submitit_local"])
@pytest.mark.slow
def test_launchers_give_each_job_its_own_cores(python, tmp_path, launcher):
    arguments = f"-m detector=cusum scenario.snr_db=0,99 {SMALL} hydra/launcher={launcher}"
    done = python("-m", "quicksense.sweeps", *arguments.split(), "hydra.sweep.dir=all")
    assert done.returncode == 1 and "1 of 2 jobs finished" in done.stdout, done.stderr
    (job,) = sweeps.load(tmp_path / "all").jobs
    alone = engine.delay_curve(detectors.cusum(0), engine.Appearance(), [2, 5], realizations=2000)
    assert [row["gp"] for row in job.rows] == pytest.approx(alone.gp, rel=1e-6)
    if alone.device.startswith("CPU") and hasattr(os, "sched_getaffinity"):
        assert job.summary["device"].startswith(
            f"CPU, {-(-len(os.sched_getaffinity(0)) // 2)} core"
        )


def test_a_hidden_user_config_is_an_error(quicksense, tmp_path):
    (tmp_path / "configs/detector").mkdir(parents=True)
    (tmp_path / "configs/detector/cusum.yaml").write_text("snr_db: 7\n")
    assert "is hidden by the built-in detector=cusum" in quicksense("detector=cusum").stderr


def test_the_wheel_runs_a_users_detector_and_config_elsewhere(python, tmp_path):
    ignored = shutil.ignore_patterns(
        ".*", "build", "*.egg-info", "outputs", "multirun", "tests", "docs"
    )
    source = shutil.copytree(Path(__file__).parents[2], tmp_path / "source", ignore=ignored)
    options = "--quiet --no-deps --no-build-isolation --no-index --no-compile --target site"
    installed = python("-m", "pip", "install", *options.split(), str(source))
    assert installed.returncode == 0, installed.stderr
    shutil.rmtree(source)
    (tmp_path / "mine.py").write_text(
        DETECTOR.format(gain=1) + "import quicksense.engine as e; print(e.__file__)"
    )
    (tmp_path / "my configs/detector").mkdir(parents=True)
    (tmp_path / "my configs/detector/loud.yaml").write_text("_target_: mine.Loud\r\n", "utf-8-sig")
    arguments = ["--config-dir", "my configs", "detector=loud", "figures=false", *SMALL.split()]
    done = python(
        "site/bin/quicksense", *arguments, "hydra.run.dir=out", PYTHONPATH=str(tmp_path / "site")
    )
    assert done.returncode == 0 and str(tmp_path / "site") in done.stdout, done.stderr
    assert sweeps.load(tmp_path / "out").rows()[0]["detector"] == "loud"


def test_the_cache_folder_is_private(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    assert machine.private_folder("jax").stat().st_mode & 0o777 == 0o700
    (tmp_path / "quicksense").chmod(0o777)
    assert machine.private_folder("jax") is None


@given(st.text("=+-@'\",\n\tab é", min_size=1))
def test_text_stays_text_in_a_csv(tmp_path_factory, text):
    path = tmp_path_factory.getbasetemp() / "cells.csv"
    storage.write_rows(path, [{"name": text, "value": -1.5}])
    assert path.read_text("utf-8").partition("\n")[2].lstrip('"')[0] not in "=+-@\t"
    assert storage.read_rows(path) == [{"name": text, "value": -1.5}]


def test_a_folder_of_format_1_still_opens(tmp_path):
    summary = {
        "format_version": 1,
        "seed": 0,
        "config": {"seed": 0},
        "overrides": [],
        "files": ["results.csv"],
    }
    (tmp_path / "summary.json").write_text(json.dumps(summary))
    (tmp_path / "results.csv").write_text(
        "detector,threshold,gp,gp_se,realizations\ncusum,5.0,9.7,0.1,1000\n"
    )
    assert sweeps.load(tmp_path).pooled.gp[0] == 9.7
    (tmp_path / "summary.json").write_text(json.dumps(summary | {"format_version": 2}))
    with pytest.raises(engine.InputError, match="Upgrade quicksense"):
        sweeps.load(tmp_path)
