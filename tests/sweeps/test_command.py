import csv
import json
import signal
import subprocess
import sys

import pytest
from reference import NAMES, find

from quicksense import detectors, engine


def read(folder):
    with (folder / "results.csv").open() as file:
        return list(csv.DictReader(file)), json.loads((folder / "summary.json").read_text())


def test_the_main_job_compares_five_detectors(quicksense, tmp_path):
    done = quicksense()
    assert done.returncode == 0, done.stderr
    (folder,) = tmp_path.glob("outputs/*/*")
    rows, summary = read(folder)
    assert str(folder) in done.stdout and summary["device"] in done.stdout
    assert {row["detector"] for row in rows} == set(summary["detectors"]) == set(NAMES)
    for name, best in summary["detectors"].items():
        row = find(name, 0)
        assert abs(best["gp"] - row.best_gp) < 4 * (best["gp_se"] + row.gp_se) + 0.02
        assert f"{best['threshold']:.5g}" in done.stdout
    assert summary["detector"] == "shiryaev" and summary["config"]["scenario"]["p"] == 0.005
    for figure in ("dd_against_dfa", "gp_against_threshold"):
        assert (folder / f"{figure}.png").read_bytes().startswith(b"\x89PNG")
        assert (folder / f"{figure}.pdf").read_bytes().startswith(b"%PDF")


def test_the_command_gives_the_numbers_of_the_api(quicksense, tmp_path):
    arguments = (
        "task=curve detector=shiryaev scenario.snr_db=-2 scenario.p=0.01 thresholds=[20,500]"
    )
    done = quicksense(f"{arguments} realizations=1e4 seed=5 hydra.run.dir=out")
    assert done.returncode == 0, done.stderr
    detector, scenario = detectors.shiryaev(snr_db=-2, p=0.01), engine.Appearance(snr_db=-2, p=0.01)
    curve = engine.delay_curve(detector, scenario, [20, 500], realizations=10_000, seed=5)
    rows, _ = read(tmp_path / "out")
    for name, column in curve.to_table().items():
        assert [float(row[name]) for row in rows] == pytest.approx(column, rel=1e-6)


def test_a_users_mistake_leaves_no_traceback_in_a_real_process(python):
    done = python("-m", "quicksense.sweeps", "scenario.p=1.5")
    assert done.returncode == 1 and len(done.stderr.splitlines()) == 1


def test_help_is_given_without_loading_jax(python):
    done = python("-X", "importtime", "-m", "quicksense.sweeps", "--help")
    assert done.returncode == 0 and "quicksense task=curve" in done.stdout
    assert " jax" not in done.stderr


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("scenario.p=1.5", "p must be a number from 1e-09 to 0.999"),
        ("thresholds=[]", "thresholds must hold"),
        ("scenario.snr=3", "Did you mean scenario.snr_db?"),
        ("detector=cusm", "Did you mean cusum?"),
        ("+realisations=5", "Did you mean realizations?"),
        ("task=false_alarms", "This task needs thresholds"),
        ("task=tune method=exact detector=glr_cusum", "no exact solution"),
        ("task=tune method=grid start=3", "only to method=gradient"),
        ("task=tune save_as=cusum", "already a detector named cusum"),
        ("task=tune save_as=../up", "a name of letters"),
        ("detector=missing.json", "is not a saved detector"),
        ("wandb.mode=ofline", "Did you mean offline?"),
        ("wandb.mod=offline", "Did you mean wandb.mode?"),
        ("thresholds=[1,", "Cannot read"),
        ("detector=glr_cusum detector._target_=faulty.Faulty", "faulty returned NaN"),
    ],
)
def test_a_mistake_gets_one_line(quicksense, tmp_path, arguments, message):
    (tmp_path / "faulty.py").write_text(
        "from quicksense.detectors import Detector\n"
        "class Faulty(Detector):\n"
        "    def init(self): return 0.0\n"
        "    def step(self, state, observation): return state, state / state\n"
    )
    done = quicksense(arguments)
    assert done.returncode == 1
    assert message in done.stderr and len(done.stderr.splitlines()) == 1


def test_ctrl_c_keeps_the_results(tmp_path, run):
    # This caches the compiled code, whose loading must print nothing ahead of the progress.
    run("detector=cusum thresholds=[4.8819] realizations=100 figures=false")
    script = (
        # A test runner in the background ignores Ctrl-C, and so would its children.
        "import signal; signal.signal(signal.SIGINT, signal.default_int_handler)\n"
        "from quicksense.engine.montecarlo import progress; progress._LOG_SECONDS = 0, 1\n"
        "from quicksense.sweeps.cli.command import main; main()"
    )
    arguments = ["detector=cusum", "thresholds=[4.8819]", "realizations=1e10", "hydra.run.dir=out"]
    with subprocess.Popen(
        [sys.executable, "-c", script, *arguments],
        cwd=tmp_path,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
    ) as process:
        assert process.stderr.readline().startswith(b"0% done, about ")
        process.send_signal(signal.SIGINT)
        printed, _ = process.communicate(timeout=120)
    _, summary = read(tmp_path / "out")
    assert process.returncode == 130 and b"Stopped by Ctrl-C" in printed and b"carry on" in printed
    assert summary["stopped"] == "interrupted" and summary["realizations"] < 1e8
    assert abs(summary["gp"] - find("cusum", 0).gp) < 4 * summary["gp_se"] + 0.002
