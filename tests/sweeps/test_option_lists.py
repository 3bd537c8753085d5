"""`group=[a,b]` compares both, or is refused."""

import numpy as np
import pytest

from quicksense import detectors, engine, optim, sweeps

EXACT = "estimator=exact thresholds=[2] precision=0.1"
SPIKES = "task=recovery scenario.length=32 scenario.spikes=3 measurements=16"
slow = pytest.mark.slow


@pytest.mark.parametrize(
    ("command", "group", "names"),
    [
        (EXACT, "detector", "cusum,shiryaev"),
        pytest.param("task=tune precision=0.1", "detector", "cusum,shiryaev", marks=slow),
        pytest.param("task=false_alarms thresholds=[2]", "detector", "cusum,shiryaev", marks=slow),
        pytest.param("task=roc pfa=0.1", "detector", "energy,matched_filter", marks=slow),
        pytest.param("task=roc pfa=0.1 scenario=cooperative", "fusion", "or,and", marks=slow),
        pytest.param(SPIKES, "solver", "omp,basis_pursuit", marks=slow),
        pytest.param(f"{SPIKES} solver=omp", "matrix", "gaussian,toeplitz", marks=slow),
    ],
)
def test_a_list_gives_the_rows_of_each_option(run, command, group, names):
    label = "detector" if group == "fusion" else group
    alone = [
        row | {label: name}
        for name in names.split(",")
        for row in run(f"{command} {group}={name} figures=false").rows
    ]
    assert run(f"{command} {group}=[{names}] figures=false").rows == alone


def test_a_list_takes_saved_detectors_and_keys_for_each(run, tmp_path):
    optim.save_detector(tmp_path / "tuned.json", detectors.cusum(3))
    keys = "detector=[tuned.json,cusum] detector.cusum.snr_db=3 figures=false"
    tuned, cusum = run(f"{EXACT} {keys}").rows
    assert tuned == cusum | {"detector": "tuned"}


@slow
def test_an_option_that_holds_several_keeps_them_all(run):
    rows = run("task=roc pfa=0.1 scenario=cooperative fusion=[all,hopfield] figures=false").rows
    names = ["or", "majority", "and", "chair_varshney", "soft", "hopfield"]
    assert [row["detector"] for row in rows] == names


@slow
@pytest.mark.parametrize("launcher", ["basic", "joblib", "submitit_local"])
def test_lists_can_be_swept(python, tmp_path, launcher):
    arguments = f"-m detector=[cusum,shiryaev],cusum {EXACT} hydra/launcher={launcher}"
    done = python("-m", "quicksense.sweeps", *arguments.split(), "hydra.sweep.dir=all")
    assert done.returncode == 0, done.stderr
    assert list(sweeps.load(tmp_path / "all").table.detector) == ["cusum", "shiryaev", "cusum"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("scenario=[appearance,rayleigh]", "sweep: -m scenario=appearance,rayleigh"),
        ("penalties=[thesis,bands]", "A job takes one penalties"),
        ("task=[curve,tune]", "A job takes one task"),
        ("detector=[cusum,cusum]", "each option once"),
        ("detector=[]", "at least one"),
        ("task=scan solver=[omp,basis_pursuit]", "sweep: -m solver=omp,basis_pursuit"),
        pytest.param("detector=[cusum,shiryev]", "Did you mean shiryaev?", marks=slow),
        pytest.param("detector=[all,cusum]", "holds cusum twice", marks=slow),
        pytest.param("task=scan matrix=all", "takes one matrix", marks=slow),
        pytest.param(
            "task=capture capture.path=a.npy detector=[cusum,energy]", "one det", marks=slow
        ),
        pytest.param(
            "task=replay capture.path=a.npy detector=[cusum,shiryaev]", "one det", marks=slow
        ),
        pytest.param("experiment=both", "only the last would run", marks=slow),
        pytest.param("detector=[shiryaev,energy]", "is hidden by the built-in", marks=slow),
    ],
)
def test_a_list_that_cannot_run_whole_is_refused(quicksense, tmp_path, arguments, message):
    np.save("a.npy", np.random.default_rng(0).standard_normal(4000).view(complex))
    for group in ("experiment", "detector"):
        (tmp_path / "configs" / group).mkdir(parents=True)
    (tmp_path / "configs/experiment/both.yaml").write_text(
        "# @package _global_\ndefaults:\n  - override /detector: [cusum, shiryaev]\n"
    )
    if "hidden" in message:
        (tmp_path / "configs/detector/energy.yaml").write_text("_target_: mine.Energy\n")
    done = quicksense(arguments)
    assert done.returncode == 1 and message in done.stderr and len(done.stderr.splitlines()) == 1


def test_a_sweep_mixes_names_and_saved_detectors(quicksense, tmp_path):
    optim.save_detector(tmp_path / "tuned.json", detectors.cusum(3))
    keys = "thresholds=[4] estimator=exact figures=false hydra.sweep.dir=out"
    done = quicksense(f"-m detector=cusum,tuned.json {keys}")
    assert done.returncode == 0, done.stderr
    exact = [engine.exact_curve(detectors.cusum(x), engine.Appearance(), 4).gp[0] for x in (0, 3)]
    assert list(sweeps.load(tmp_path / "out").table.gp) == pytest.approx(exact, 1e-3)
