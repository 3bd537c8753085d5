"""Hydra's real launchers, with stand-ins for Slurm's commands and for GPUs."""

import os
import signal
import sys
from unittest import mock

import hydra
import pytest
from submitit.core.job_environment import SignalHandler

from quicksense import detectors, engine, sweeps
from quicksense.sweeps.runs import job, launchers, plugins

SLURM = {
    "sbatch": """
export SLURM_JOB_ID=7 SLURM_NTASKS=1 SLURM_JOB_NUM_NODES=1 SLURM_NODEID=0 SLURM_PROCID=0
export SLURM_LOCALID=0 SLURM_JOB_NODELIST=node
touch queued
(while rm queued; do bash "$1"; done; touch ended) > slurm.log 2>&1 &
echo Submitted batch job 7""",
    "srun": 'while [ "$1" != "$PYTHON" ]; do shift; done; exec "$@"',
    "scontrol": "touch queued",
    "sacct": 'echo "JobID|State"; [ -e ended ] && echo "7|FAILED" || echo "7|RUNNING"',
}
STOPPED_ONCE = """
import os, signal
from quicksense.detectors import cusum
from quicksense.engine.montecarlo import progress

def note(label, now):
    is_first = not os.path.exists("progress")
    with open("progress", "a") as file:
        print(os.getpid(), now.realizations, file=file)
    if is_first:
        signal.raise_signal(signal.SIGUSR2)

progress.listener.set(note)
"""
NOTING_CARDS = """
import glob, os, time
from quicksense.detectors import cusum

open("card " + os.environ["CUDA_VISIBLE_DEVICES"], "w").close()
for _ in range(600):
    time.sleep(0.1 * (len(glob.glob("card *")) < 2))
"""


def composed(overrides):
    plugins.set_defaults()
    with hydra.initialize_config_module("quicksense.conf", version_base="1.3"):
        return hydra.compose("config", overrides.split(), return_hydra_config=True).hydra


@pytest.mark.slow
def test_a_slurm_job_that_is_out_of_time_carries_on_from_its_checkpoint(python, tmp_path):
    (commands := tmp_path / "bin").mkdir()
    for name, script in SLURM.items():
        (commands / name).write_text(f"#!/bin/sh\n{script}\n")
        (commands / name).chmod(0o755)
    (tmp_path / "stopped.py").write_text(STOPPED_ONCE)
    # submitit takes any signal in the last ten minutes for the end of the job's time.
    arguments = (
        "-m detector=cusum detector._target_=stopped.cusum thresholds=[5] realizations=8e5 "
        "hydra/launcher=submitit_slurm hydra.launcher.timeout_min=5 hydra.sweep.dir=all"
    )
    path = f"{commands}{os.pathsep}{os.environ['PATH']}"
    done = python("-m", "quicksense.sweeps", *arguments.split(), PATH=path, PYTHON=sys.executable)
    assert done.returncode == 0, done.stderr + (tmp_path / "slurm.log").read_text()

    whole = []
    curve = engine.delay_curve(
        detectors.cusum(0), engine.Appearance(), [5], realizations=8e5, progress=whole.append
    )
    (row,) = sweeps.load(tmp_path / "all").rows()
    assert (row["gp"], row["gp_se"]) == (curve.gp[0], curve.gp_se[0])
    processes, counts = zip(
        *map(str.split, (tmp_path / "progress").read_text().splitlines()), strict=True
    )
    assert len(set(processes)) == 2
    assert list(map(int, counts)) == [now.realizations for now in whole]


@pytest.mark.parametrize(
    ("minutes", "timeouts_left", "status", "fate"),
    [(60, 0, -1, "did not finish"), (5, 1, -1, "did not finish"), (5, 0, 1, "ran out of time")],
)
def test_submitits_signal_ends_the_process_only_to_requeue(
    quicksense, monkeypatch, minutes, timeouts_left, status, fate
):
    submission = mock.Mock(_timeout_min=minutes, _timeout_countdown=timeouts_left)
    handler = SignalHandler(mock.Mock(global_rank=0), mock.Mock(), submission)
    monkeypatch.setattr("submitit.core.job_environment._checkpoint", lambda *_: "")
    monkeypatch.setattr(
        job, "_run_task", lambda _: handler.checkpoint_and_try_requeue(signal.SIGTERM)
    )
    assert quicksense("-m hydra.sweep.dir=all").returncode == status
    assert fate in sweeps.load("all").failures[0]["error"]


def test_an_exit_in_a_users_code_fails_only_its_job(quicksense, monkeypatch):
    monkeypatch.setattr(job, "_run_task", lambda _: sys.exit(-1))
    assert quicksense("-m seed=1,2 hydra.sweep.dir=all").returncode == 1
    assert [each["error"][:10] for each in sweeps.load("all").failures] == ["SystemExit"] * 2


@pytest.mark.parametrize(
    ("overrides", "gpus", "expected"),
    [
        ("submitit_local", 0, (8, [])),
        ("submitit_local", 2, (2, ["0", "1"])),
        ("submitit_local hydra.launcher.gpus_per_node=1", 2, (1, ["0"])),
        ("submitit_local hydra.launcher.gpus_per_node=0", 2, (8, [])),
        ("submitit_local hydra.sweeper.max_batch_size=3", 0, (3, [])),
        ("submitit_local hydra/sweeper=optuna hydra.sweeper.n_jobs=5", 1, (1, ["0"])),
        ("joblib", 2, (2, ["0", "1"])),
        ("joblib hydra.launcher.n_jobs=-2", 0, (7, [])),
    ],
)
def test_200_local_jobs_start_only_as_the_machine_has_room(monkeypatch, overrides, gpus, expected):
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    monkeypatch.setattr(launchers, "_gpu_count", lambda: gpus)
    monkeypatch.setattr(launchers, "_core_count", lambda: 8)
    config = composed(f"hydra/launcher={overrides}")
    assert launchers.limit_local_jobs(config, 200) == expected
    started = config.launcher.get("n_jobs") or config.sweeper.get("n_jobs")
    assert (started or config.sweeper.max_batch_size) == expected[0]


def test_gpus_that_are_not_there_are_refused(quicksense):
    done = quicksense("-m hydra/launcher=submitit_local hydra.launcher.gpus_per_node=99")
    assert done.returncode == 1 and "gpus_per_node is 99" in done.stderr


@pytest.mark.slow
def test_local_jobs_each_see_one_of_the_chosen_gpus(quicksense, tmp_path, monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "3,5")
    monkeypatch.setenv("JAX_PLATFORMS", "cpu")
    monkeypatch.setattr(launchers, "_gpu_count", lambda: 2)
    (tmp_path / "noting.py").write_text(NOTING_CARDS)
    done = quicksense(
        "-m task=tune method=exact detector._target_=noting.cusum scenario.p=0.05,0.1 "
        "hydra/launcher=submitit_local"
    )
    assert done.returncode == 0, done.stderr
    assert sorted(path.name for path in tmp_path.glob("card *")) == ["card 3", "card 5"]
