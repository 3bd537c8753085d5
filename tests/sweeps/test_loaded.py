"""A loaded run or sweep prints briefly, has each job's best rows, and converts to a grid."""

import itertools
from pathlib import Path

import numpy as np
import pytest

from quicksense import engine, sweeps
from quicksense.sweeps import tasks
from quicksense.sweeps.runs import overview, storage
from quicksense.sweeps.runs.loading import Job

OLD = Path(__file__).parent / "written_by_0_2_0"


def job(rows, swept=None, config=None, **summary):
    return Job(Path(), swept or {}, {"config": {"task": "curve"} | (config or {})} | summary, rows)


def curve(gps, detector="cusum", first=0, **labels):
    return [
        {"detector": detector, **labels, "threshold": first + n, "gp": gp, "gp_se": 0.25}
        for n, gp in enumerate(gps)
    ]


def results(*jobs):
    return sweeps.Results(list(jobs), [])


def test_every_task_has_its_main_columns():
    assert set(overview._MAIN_COLUMNS) == set(tasks.NAMES)


def test_folders_of_0_2_0_give_their_best_rows():
    sweep, run = sweeps.load(OLD / "sweep"), sweeps.load(OLD / "run")
    assert sweep.best[["seed", "threshold"]].to_numpy().tolist() == [[1, 5], [2, 5]]
    assert list(sweep.best.gp) == [each.summary["gp"] for each in sweep.jobs]
    assert list(run.best.threshold) == [run.jobs[0].summary["threshold"]]
    assert "2 jobs and 2 that failed, 2,000 realizations" in str(sweep) and "is 99" in str(sweep)
    assert "9.757 ± 0.024" in str(sweep) and r"$9.757 \pm 0.024$" in sweep.to_latex()
    assert dict(sweep.to_xarray().sizes) == {"scenario.snr_db": 1, "seed": 2, "threshold": 2}


def test_the_best_row_is_the_one_that_was_chosen_for_each_detector():
    chosen = {"cusum": {"threshold": 2}, "ewma": {"threshold": 0}}
    both = job(curve([9, 4, 5]) + curve([3, 7], "ewma"), detectors=chosen)
    assert results(both).best[["detector", "gp"]].to_numpy().tolist() == [["cusum", 5], ["ewma", 3]]


def test_a_replay_has_a_best_row_on_the_recording_and_one_in_simulation():
    rows = curve([9, 4], samples="replayed") + curve([2, 3], samples="simulated")
    replay = job(rows, config={"task": "replay"})
    assert list(results(replay).best.gp) == [4, 2]
    assert [x.split()[1] for x in str(replay).splitlines() if x.endswith("*")] == ["replayed"]


@pytest.mark.parametrize("limit, starred", [(None, "0"), (0.01, "1")])
def test_frames_keep_their_winners_and_are_judged_by_their_goal(limit, starred):
    def frames(n, key="guard"):
        rows = [{"rank": rank, "gc": 5.0 + n - rank, "throughput": 0.5 + n} for rank in range(2)]
        return job(rows, {key: n}, {"task": "joint", "max_interfering": limit})

    sweep = results(frames(0), frames(1))
    assert list(sweep.best.gc) == [5, 6]
    assert [x.split()[0] for x in str(sweep).splitlines() if x.endswith("*")] == [starred]
    assert "*" not in str(results(frames(0, "seed"), frames(1, "seed")))


def test_a_task_that_chooses_nothing_has_no_best_row():
    sweep = results(job([{"pfa": 0.1, "pd": 0.75}], config={"task": "roc"}))
    with pytest.raises(engine.InputError, match="Use `table`"):
        _ = sweep.best
    assert "0.75" in str(sweep) and sweep.best_rows() == []


def test_200_jobs_print_briefly_and_keep_the_best():
    sweep = results(
        *(job(curve(abs(n - 120) + np.arange(1.0, 65)), {"scenario.p": n}) for n in range(200))
    )
    sweep.failures.extend([{"overrides": ["seed=1"], "error": "x" * 10_000}] * 200)
    lines = str(sweep).splitlines()
    assert len(lines) <= 22 and len(str(sweep)) < 2000 and len(sweep.best) == 200
    assert [line.split()[0] for line in lines if line.endswith("*")] == ["120"]


def test_swept_keys_are_dimensions_and_a_missing_job_is_nan():
    grid = list(itertools.product([3, -5], ["none", None]))[:3]
    jobs = [job(curve([snr, snr + 1.0]), {"snr_db": snr, "fading": x}) for snr, x in grid]
    gp = results(*jobs).to_xarray().gp
    assert gp.dims == ("snr_db", "fading", "threshold") and list(gp.snr_db) == [-5, 3]
    np.testing.assert_array_equal(gp.sel(fading="null"), [[np.nan, np.nan], [3, 4]])


def test_thresholds_that_differ_between_jobs_are_not_a_dimension():
    jobs = (job(curve([1, 2], first=n) + curve([3], "ewma"), {"seed": n}) for n in (0, 7))
    dataset = results(*jobs).to_xarray()
    assert dataset.gp.dims == ("seed", "detector", "point")
    np.testing.assert_array_equal(dataset.threshold.sel(seed=7), [[7, 8], [0, np.nan]])


def test_the_jobs_of_a_search_lie_along_one_dimension():
    jobs = [job(curve([n] if n else []), {"a": n / 7, "b": -n}) for n in range(5)]
    gp = results(*jobs).to_xarray().gp
    assert gp.dims == ("job", "threshold") and list(gp.b) == [0, -1, -2, -3, -4]
    np.testing.assert_array_equal(gp[:, 0], [np.nan, 1, 2, 3, 4])


def test_a_sweep_in_which_every_job_failed_still_prints_and_converts():
    sweep = sweeps.Results([], [{"overrides": ["seed=1"], "error": "Too loud."}])
    assert str(sweep) == "Results: 0 jobs and 1 that failed\nFailed: seed=1: Too loud."
    assert sweep.best.empty and sweep.to_pandas().empty and not sweep.to_xarray().data_vars


@pytest.mark.slow
@pytest.mark.parametrize(
    "command, column",
    [
        ("detector=[cusum,shiryaev] estimator=exact", "gp"),
        ("task=tune method=exact", "gp"),
        ("task=joint t_se=[3,4] t_tr=[7,9] thresholds=[1,2] realizations=1000", "gc"),
        ("task=joint scheme=block scenario=band detector=energy frame=500", "throughput"),
    ],
)
def test_a_sweep_saves_and_prints_what_its_jobs_reported(command, column, quicksense, tmp_path):
    done = quicksense(f"-m {command} scenario.snr_db=-3,0 hydra.sweep.dir=all")
    assert done.returncode == 0 and "SNR (dB)  Detector" in done.stdout, done.stderr
    sweep, saved = sweeps.load(tmp_path / "all"), storage.read_rows(tmp_path / "all/best.csv")
    reported = [x for each in sweep.jobs for x, _ in each.summary["headline"]["values"].values()]
    assert [row[column] for row in saved] == reported and saved == sweep.best_rows()
