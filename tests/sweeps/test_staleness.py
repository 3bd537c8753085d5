"""A folder is up to date only if nothing that its job read or wrote has changed."""

import json
import os
import site
import sys
from pathlib import Path

import numpy as np
import pytest
from recordings import bursty, write_sigmf

from quicksense import engine, sweeps
from quicksense.sweeps.runs import job, stamps, storage

# A scenario or a detector would be compiled anew for each edit, and penalties need no kernel.
EXACT = "detector=cusum estimator=exact thresholds=[1] precision=0.1 figures=false"
MINE = f"{EXACT} penalties._target_=lab.penalties"
PENALTIES = """
from quicksense.engine import Penalties
{header}

def penalties(interference, waste, **files):
    return Penalties({factor} * interference, {factor} * waste)
"""
DETECTOR = """
import pathlib
from quicksense.detectors import Detector

class Loud(Detector):
    def init(self): return 0.0
    def step(self, state, observation): return state, observation.energy * 1

# This stands for someone who saves the file while the sweep's first job runs.
source = pathlib.Path(__file__)
source.write_text(source.read_text().replace("energy * " + "1", "energy * " + "0.5"))
"""


@pytest.fixture
def launch(quicksense, tmp_path, monkeypatch):
    """Run the command as a new process would: with none of the folder's modules imported."""
    monkeypatch.setattr(sys, "dont_write_bytecode", True)

    def run(command):
        try:
            return quicksense(command)
        finally:
            forget_modules(tmp_path)

    return run


def forget_modules(folder):
    for name, module in list(sys.modules.items()):
        if str(vars(module).get("__file__")).startswith(str(folder)):
            del sys.modules[name]


def write(files):
    for name, text in files.items():
        Path(name).parent.mkdir(exist_ok=True)
        Path(name).write_text(text)


def lab(factor, header=""):
    return PENALTIES.format(factor=factor, header=header)


def gp(folder="out"):
    return sweeps.load(folder).rows()[0]["gp"]


READ = "float(open({}).read())"
# The files at first, what the command adds, and the edit that doubles the penalties.
EDITS = {
    "the module": ({"lab.py": lab(1)}, "", {"lab.py": lab(2)}),
    "a re-export": (
        {"lab/__init__.py": "from .inner import penalties", "lab/inner.py": lab(1)},
        "",
        {"lab/inner.py": lab(2)},
    ),
    "a late import": (
        {"lab.py": lab("__import__('helper').X"), "helper.py": "X = 1"},
        "",
        {"helper.py": "X = 2"},
    ),
    "a file in the code": (
        {"lab.py": lab("X", "X = " + READ.format("'x.txt'")), "x.txt": "1"},
        "",
        {"x.txt": "2"},
    ),
    "a file under any key": (
        {"lab.py": lab(READ.format("files['tables'][0]")), "x.txt": "1"},
        "+penalties.tables=[x.txt]",
        {"x.txt": "2"},
    ),
    "a file that Python does not open": (
        {"lab.py": lab("os.stat(files['table']).st_size", "import os"), "x.h5": "."},
        "+penalties.table=x.h5",
        {"x.h5": ".."},
    ),
    "a new file in a folder": (
        {"lab.py": lab("len(os.listdir(files['folder']))", "import os"), "data/a": ""},
        "+penalties.folder=data",
        {"data/b": ""},
    ),
    "a package that hides the module": ({"lab.py": lab(1)}, "", {"lab/__init__.py": lab(2)}),
}


@pytest.mark.parametrize(
    "name", [x if x == "a re-export" else pytest.param(x, marks=pytest.mark.slow) for x in EDITS]
)
def test_an_edit_runs_the_job_afresh(launch, name):
    files, keys, edit = EDITS[name]
    command = f"{MINE} {keys} hydra.run.dir=out"
    write(files)
    assert "Ran on" in launch(command).stdout
    assert "Nothing has changed" in launch(command).stdout
    before = gp()
    write(edit)
    assert "Ran on" in launch(command).stdout
    assert gp() == pytest.approx(2 * before)


@pytest.mark.slow
def test_a_library_that_is_installed_anew_counts_as_a_change(launch, tmp_path, monkeypatch):
    write({"lab.py": lab("X", "from library import X"), "site/library.py": "X = 1"})
    monkeypatch.syspath_prepend(tmp_path / "site")
    monkeypatch.setattr(site, "getusersitepackages", lambda: str(tmp_path / "site"))
    command = f"{MINE} hydra.run.dir=out"
    assert "Ran on" in launch(command).stdout
    assert "Nothing has changed" in launch(command).stdout
    before = gp()
    write({"site/library.py": "X = 2"})
    assert "Ran on" in launch(command).stdout and gp() == pytest.approx(2 * before)


@pytest.mark.slow
def test_an_edit_reruns_only_the_jobs_of_that_code_however_early_it_was_imported(launch):
    write({"lab.py": lab("X", "from helper import X"), "helper.py": "X = 1"})
    command = (
        f"-m {EXACT} penalties._target_=lab.penalties,quicksense.engine.Penalties "
        "scenario.snr_db=0,1 hydra.sweep.dir=all"
    )
    assert launch(command).returncode == 0
    before = sweeps.load("all").table.gp
    write({"helper.py": "X = 2"})
    assert launch(command).stdout.count("up to date") == 2
    np.testing.assert_allclose(sweeps.load("all").table.gp / before, [2, 2, 1, 1])


@pytest.mark.slow
def test_a_detector_that_is_edited_during_a_sweep_is_run_again(launch):
    write({"edited.py": DETECTOR})
    keys = "detector=glr_cusum detector._target_=edited.Loud thresholds=[2] realizations=2000"
    assert launch(f"-m {keys} seed=0,1,2 hydra.sweep.dir=all").returncode == 0
    old = sweeps.load("all").pooled
    assert "up to date" not in launch(f"-m {keys} seed=0,1,2 hydra.sweep.dir=all").stdout
    assert launch(f"{keys} seed=3 figures=false hydra.run.dir=new").returncode == 0
    pooled, (new,) = sweeps.load("all").pooled, sweeps.load("new").rows()
    assert abs(pooled.gp[0] - new["gp"]) < 4 * np.hypot(pooled.gp_se[0], new["gp_se"])
    assert abs(old.gp[0] - new["gp"]) > 20 * np.hypot(old.gp_se[0], new["gp_se"])


@pytest.mark.slow
def test_jobs_of_different_code_are_never_merged_or_pooled(launch, tmp_path, monkeypatch):
    write({"lab.py": lab(1)})
    assert launch(f"{MINE} seed=7 hydra.run.dir=out").returncode == 0
    save = job._save

    def save_and_edit(*arguments):
        """On a cluster, each job imports the module as it is when the job starts."""
        write({"lab.py": lab(2)})
        forget_modules(tmp_path)
        return save(*arguments)

    monkeypatch.setattr(job, "_save", save_and_edit)
    done = launch(f"-m {MINE} seed=0,1,2 hydra.sweep.dir=all")
    assert done.returncode == 1 and "lab.py changed during the sweep" in done.stderr
    (pooled,) = storage.read_rows(tmp_path / "all/pooled.csv")
    assert pooled["seeds"] == 2 and pooled["gp"] == pytest.approx(2 * gp())
    with pytest.raises(engine.InputError, match=r"different versions of lab\.py"):
        sweeps.load("out", "all").pooled_rows()


@pytest.mark.slow
@pytest.mark.parametrize("is_edited", [False, True])
def test_a_checkpoint_is_kept_only_while_the_code_is_the_same(launch, monkeypatch, is_edited):
    write({"lab.py": lab("X", "from helper import X"), "helper.py": "X = 1"})
    checkpoint, checkpointing, found = Path("out/checkpoint.npz"), job.checkpointing, []

    def fail(*_):
        checkpoint.touch()
        raise engine.InputError("The job stops before it has saved.")

    def resume(*arguments):
        found.append(checkpoint.exists())
        return checkpointing(*arguments)

    monkeypatch.setattr(job, "_save", fail)
    monkeypatch.setattr(job, "checkpointing", resume)
    launch(f"{MINE} hydra.run.dir=out")
    write({"helper.py": f"X = {1 + is_edited}"})
    launch(f"{MINE} hydra.run.dir=out")
    assert found == [False, not is_edited]


@pytest.mark.slow
def test_the_samples_that_sigmf_names_are_watched(run, tmp_path):
    def intervals(bursts):
        data = bursty(bursts=bursts).astype("i1").tobytes()
        write_sigmf(tmp_path / "a", data, "ci8", dataset="samples.bin")
        return run("task=capture capture.path=a.sigmf-meta threshold=20 figures=false").rows

    assert len(intervals([(3000, 4000)])) == 1
    assert len(intervals([(3000, 4000), (9000, 9700)])) == 2


def test_a_large_file_is_known_by_more_than_its_size_and_time(tmp_path):
    def stamp(byte):
        (tmp_path / "large").write_bytes(byte * 5_000_000)
        os.utime(tmp_path / "large", ns=(0, 0))
        return stamps.stamp(tmp_path / "large")

    assert stamp(b"a") == stamp(b"a") != stamp(b"b")


def without(key):
    return lambda data: json.dumps({k: x for k, x in json.loads(data).items() if k != key}).encode()


def test_damaged_results_count_as_unfinished(quicksense, tmp_path):
    command = f"{EXACT} hydra.run.dir=out"
    assert quicksense(command).returncode == 0
    rows = sweeps.load("out").rows()
    for name, damage in [
        ("results.csv", lambda data: data[:-2]),
        ("results.csv", lambda data: data.splitlines(keepends=True)[0]),
        ("summary.json", lambda data: b""),
        ("summary.json", lambda data: data[: len(data) // 2]),
        ("summary.json", lambda data: b"[]"),
        ("summary.json", without("files")),
        ("summary.json", without("gp")),
    ]:
        path = tmp_path / "out" / name
        path.write_bytes(damage(path.read_bytes()))
        assert storage.finished_summary(tmp_path / "out") is None
        assert "Ran on" in quicksense(command).stdout
        assert sweeps.load("out").rows() == rows
    table = tmp_path / "out/results.csv"
    table.write_bytes(table.read_bytes().replace(b"\n", b"\r\n"))
    assert sweeps.load("out").rows() == rows
    table.write_bytes(table.read_bytes()[:-3])
    assert not sweeps.load("out").jobs and "cut short" in sweeps.load("out").failures[0]["error"]


@pytest.mark.slow
def test_a_sweep_mends_its_damaged_files(quicksense, tmp_path):
    command = f"-m {EXACT} hydra.sweep.dir=all scenario.snr_db="
    assert quicksense(command + "0,1,2").returncode == 0
    for pattern in ("summary.json", "*_0_*/summary.json", "*_2_*/job.json"):
        next(tmp_path.glob(f"all/{pattern}")).write_text("")
    assert len(sweeps.load("all").jobs) == 2
    done = quicksense(command + "0,1")
    assert done.returncode == 0 and done.stdout.count("up to date") == 1
