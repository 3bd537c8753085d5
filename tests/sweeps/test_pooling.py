"""Errors that more seeds cannot shrink."""

import numpy as np
import pytest
from recordings import bursty, joined

from quicksense import sweeps


def sweep(quicksense, command):
    done = quicksense(f"-m {command} seed=0,1,2,3 hydra.sweep.dir=all")
    assert done.returncode == 0, done.stderr
    results = sweeps.load("all")
    return results.table, results.pooled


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


def test_an_exact_result_keeps_its_error(quicksense):
    table, pooled = sweep(quicksense, "detector=cusum estimator=exact thresholds=[5]")
    assert (pooled.gp[0], pooled.gp_se[0], pooled.seeds[0]) == (table.gp[0], table.gp_se[0], 4)
