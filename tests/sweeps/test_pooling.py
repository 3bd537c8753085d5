"""Errors that more seeds cannot shrink."""

import json

import numpy as np
import pytest
from recordings import bursty, joined

from quicksense import sweeps


def test_stored_replays_keep_the_recordings_error(tmp_path):
    for seed in range(4):
        config = {"seed": seed, "task": "replay", "capture": {"path": "a.npy"}}
        summary = {"format_version": 1, "seed": seed, "config": config, "files": ["results.csv"]}
        (folder := tmp_path / str(seed)).mkdir()
        (folder / "summary.json").write_text(json.dumps(summary))
        (folder / "results.csv").write_text(
            "samples,gp,gp_se,dfa,dfa_se,realizations\n"
            f"replayed,{9 + seed / 10},0.8,0.0,6.0,1000\nsimulated,9.7,0.8,0.0,6.0,1000\n"
        )
    pooled = sweeps.load(*tmp_path.iterdir()).pooled[["gp", "gp_se", "dfa_se", "seeds"]]
    np.testing.assert_allclose(pooled, [[9.15, 0.8, 6, 4], [9.7, 0.4, 1.5, 4]])


def sweep(quicksense, command):
    done = quicksense(f"-m {command} seed=0,1,2,3 hydra.sweep.dir=all")
    assert done.returncode == 0, done.stderr
    results = sweeps.load("all")
    return results.table, results.pooled


@pytest.mark.slow
def test_seeds_shrink_the_simulated_error_but_not_the_recordings(quicksense):
    np.save("a.npy", joined(bursty(20_000, [])))
    table, pooled = sweep(
        quicksense, "task=replay capture.path=a.npy thresholds=[5,20] realizations=1000"
    )
    errors = table.groupby(["samples", "threshold"])[["gp_se", "dfa_se"]].mean()
    ratios = pooled.set_index(["samples", "threshold"])[errors.columns] / errors
    np.testing.assert_allclose(ratios.loc["replayed"], 1)
    np.testing.assert_allclose(ratios.loc["simulated", 5].gp_se, 0.5, rtol=0.1)


@pytest.mark.slow
def test_the_blocks_of_a_scanned_recording_count_once(quicksense):
    np.save("a.npy", joined(bursty(snr=1)))
    table, pooled = sweep(quicksense, "task=scan capture.path=a.npy channels=2 length=64 pfa=0.1")
    columns = ["nyquist", "nyquist_se", "compressed_se", "realizations"]
    np.testing.assert_allclose(pooled[columns], table.groupby("channel")[columns].mean())


@pytest.mark.slow
def test_an_exact_result_keeps_its_error(quicksense):
    table, pooled = sweep(quicksense, "detector=cusum estimator=exact thresholds=[5]")
    assert (pooled.gp[0], pooled.gp_se[0], pooled.seeds[0]) == (table.gp[0], table.gp_se[0], 4)
