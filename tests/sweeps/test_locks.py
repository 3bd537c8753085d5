import io
import sys

import filelock
import pytest

from quicksense import sweeps
from quicksense.sweeps.runs import job

EXACT = "detector=cusum estimator=exact thresholds=[1] precision=0.1 figures=false"


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.mark.parametrize(
    "mode", ["hydra.run.dir=out", pytest.param("-m hydra.sweep.dir=out", marks=pytest.mark.slow)]
)
def test_a_second_launch_into_a_folder_is_refused_and_writes_nothing(
    quicksense, python, tmp_path, monkeypatch, mode
):
    save, rivals = job._save, []

    def with_a_rival(*results):
        before = contents(tmp_path / "out")
        arguments = f"{mode} {EXACT} scenario.snr_db=5".split()
        rivals.append(python("-m", "quicksense.sweeps", *arguments))
        assert contents(tmp_path / "out") == before
        return save(*results)

    with monkeypatch.context() as patch:
        patch.setattr(job, "_save", with_a_rival)
        assert quicksense(f"{mode} {EXACT}").returncode == 0
    (rival,) = rivals
    assert rival.returncode == 1 and len(rival.stderr.splitlines()) == 1
    assert f"Another launch is at work in {tmp_path / 'out'}" in rival.stderr
    assert sweeps.load("out").jobs[0].summary["config"]["scenario"]["snr_db"] == 0
    assert filelock.FileLock(tmp_path / "out/.lock").acquire(blocking=False)


@pytest.mark.slow
def test_a_job_waits_for_one_that_has_outlived_its_launch(quicksense, tmp_path, monkeypatch):
    command = f"-m {EXACT} hydra.sweep.dir=all"
    assert quicksense(command).returncode == 0
    (status,) = tmp_path.glob("all/*/job.json")
    before, seen = status.read_bytes(), []
    (survivor := filelock.FileLock(status.with_name(".lock"))).acquire()

    class EndsTheSurvivor(io.StringIO):
        def write(self, text):
            if text.startswith("Waiting"):
                seen.append(status.read_bytes())
                survivor.release()
            return len(text)

    monkeypatch.setattr(sys, "stderr", EndsTheSurvivor())
    assert "up to date" in quicksense(command).stdout
    assert seen == [before] != [status.read_bytes()]
