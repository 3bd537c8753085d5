import json

import pytest
from reference import find

from quicksense import optim


@pytest.mark.parametrize("method", ["grid", "gradient", "exact"])
def test_tune(run, method):
    job = run(f"task=tune method={method} detector=shiryaev scenario.snr_db=0")
    summary = job.summary
    assert abs(summary["gp"] - find("shiryaev", 0).best_gp) < 4 * summary["gp_se"] + 0.01
    assert summary["least_gp_of_any_rule"] == pytest.approx(9.627, abs=0.002)
    assert (
        optim.load_detector(job.folder).threshold
        == summary["threshold"]
        == job.rows[0]["threshold"]
    )
    assert ("convergence.png" in summary["files"]) == (method == "gradient")


def test_a_tuned_detector_is_found_by_name_and_by_path(run, quicksense, tmp_path):
    folder = "it's a, b=c"
    run("task=tune detector.snr_db=3 save_as=mine figures=false").folder.rename(tmp_path / folder)
    common = "task=false_alarms thresholds=[4] figures=false"
    expected = run(f"{common} detector.snr_db=3").rows
    assert run(f"{common} detector=mine").rows == expected
    assert run(f'{common} "detector={folder}/detector.json"').rows == expected
    assert "already a detector named mine" in quicksense("task=tune save_as=mine").stderr


def test_a_target(run):
    assert run("task=tune target.mtfa=14249").summary["threshold"] == pytest.approx(7, abs=0.002)


def test_false_alarms(run):
    assert run("task=false_alarms thresholds=[3,7]").rows[1]["mtfa"] == pytest.approx(
        14_249, rel=3e-4
    )


@pytest.mark.slow
@pytest.mark.parametrize(
    ("signal", "lag", "period"),
    [
        ("qpsk", 4, 8),
        ("bpsk scenario.samples_per_symbol=6", 3, 6),
        ("ofdm scenario.subcarriers=16 scenario.prefix=8", 16, 24),
    ],
)
def test_the_cyclostationary_detector_follows_the_signal(run, signal, lag, period):
    command = (
        f"task=roc detector=cyclostationary scenario.signal={signal} scenario.samples=400 "
        "scenario.snr_db=0 thresholds=9 realizations=1000 figures=false"
    )
    (row,) = run(command).rows
    assert row["pd"] > 0.9 and row["pfa"] < 0.05
    assert run(f"{command} detector.lag={lag} detector.period={period}").rows == [row]


def test_sprt(run):
    assert 0.3e-4 < run("task=sprt pfa=1e-4 precision=0.01").summary["pfa"] < 1e-4


def test_misjudged_p_with_mobility_and_bands(run):
    rows = run("task=misjudged scenario=mobile penalties=bands assumed_p=[0.005,0.02]").rows
    assert rows[0]["gp"] == pytest.approx(0.5 * rows[0]["dd"] + 0.1425 * rows[0]["dfa"], rel=1e-3)
    assert rows[0]["gp"] < 10 < rows[1]["gp"]


@pytest.mark.slow
def test_adaptive(run):
    job = run(
        "task=adaptive detector=glr_cusum realizations=1000 "
        "true_snr_db=[-10,5] table_snr_db=[-10,0,5]"
    )
    gp = {(row["rule"], row["snr_db"]): row["gp"] for row in job.rows}
    assert len(gp) == 12 and gp["known", 5] == pytest.approx(find("glr_cusum", 5).best_gp, rel=0.1)
    # As in the thesis, the first method is the best at high SNR and the worst at low.
    assert gp["largest_term", 5] < min(gp["fixed", 5], gp["mean_sample", 5], gp["last_sample", 5])
    assert gp["largest_term", -10] == max(
        value for (_, snr_db), value in gp.items() if snr_db == -10
    )
    assert {"thresholds.csv", "estimate_error.csv", "gp_against_snr.pdf"} < set(
        job.summary["files"]
    )
    json.dumps(job.summary, allow_nan=False)
