"""Hydra's Optuna sweeper, with the real plugin."""

import math

import pytest
import yaml
from omegaconf import OmegaConf

from quicksense import sweeps
from quicksense.sweeps.runs import objective, storage

OPTUNA = "-m hydra/sweeper=optuna hydra.sweeper.sampler.seed=0 hydra.sweep.dir=all"
EXACT = "task=tune method=exact detector=cusum scenario.p=0.05"


def optunas_answer(tmp_path):
    return yaml.safe_load((tmp_path / "all/optimization_results.yaml").read_text())


@pytest.mark.slow
def test_a_search_is_merged_as_a_grid_is_and_can_be_extended(quicksense, tmp_path):
    command = f"{OPTUNA} {EXACT} detector.snr_db=interval(-6.0,6.0) hydra.sweeper.n_trials="
    assert quicksense(f"{command}2").returncode == 0
    done = quicksense(f"{command}3")
    assert done.returncode == 0 and done.stdout.count("up to date") == 2, done.stderr
    results, found = sweeps.load("all"), optunas_answer(tmp_path)
    best = min(results.jobs, key=lambda job: job.summary["gp"])
    assert (found["best_value"], found["best_params"]) == (best.summary["gp"], best.swept)
    assert storage.read_json(tmp_path / "all/summary.json")["best"]["folder"] == best.folder.name
    assert storage.read_rows(tmp_path / "all/results.csv") == results.rows()
    assert len(results.jobs) == 3 and (tmp_path / "all/comparison.pdf").is_file()


@pytest.mark.slow
def test_pd_is_maximised_past_failed_and_repeated_jobs(quicksense, tmp_path):
    search = "task=roc pfa=0.1 scenario.snr_db=-20,-15,999 hydra.sweeper.n_trials=8"
    done = quicksense(f"{OPTUNA} {search}")
    assert done.returncode == 1 and "2 of 3 jobs finished" in done.stdout, done.stderr
    found = optunas_answer(tmp_path)
    assert float(found["best_params"]["scenario.snr_db"]) == -15
    assert found["best_value"] == sweeps.load("all").table.pd.max()


@pytest.mark.slow
def test_several_figures_of_merit_need_a_direction_each(quicksense, tmp_path):
    command = f"{OPTUNA} task=tune method=exact detector=[cusum,shiryaev] scenario.p=0.05,0.1"
    done = quicksense(command)
    remedy = "hydra.sweeper.direction=[minimize,minimize]"
    assert done.returncode == 1 and done.stderr.count(remedy) == 1
    assert quicksense(f"{command} {remedy} hydra.sweeper.n_trials=1").returncode == 0
    (solution,), (job,) = optunas_answer(tmp_path)["solutions"], sweeps.load("all").jobs
    assert solution["values"] == [value for value, _ in job.summary["headline"]["values"].values()]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("-m scenario.snr_db=interval(0,1)", "with hydra/sweeper=optuna"),
        (f"{OPTUNA} hydra.sweeper.direction=up", "must be minimize, maximize"),
        (f"{OPTUNA} hydra.sweeper.max_failure_rate=0.5", "has no effect"),
    ],
)
def test_a_mistake_gets_one_line(quicksense, arguments, message):
    done = quicksense(arguments)
    assert done.returncode == 1 and message in done.stderr and len(done.stderr.splitlines()) == 1


@pytest.mark.parametrize("undefined", [None, math.nan])
def test_an_undefined_value_is_the_worst(undefined):
    summary = {"headline": {"values": {"a": [undefined, 0], "b": [2, 0], "c": [undefined, 0]}}}
    directions = objective.directions_of(
        OmegaConf.create({"direction": ["minimize", "minimize", "maximize"]})
    )
    assert objective.objective(summary, directions) == [math.inf, 2, -math.inf]
