"""Pd as the target, what a pair of rates needs, and block detectors compared in pairs."""

import jax.numpy as jnp
import numpy as np
import pytest
from hypothesis import given, settings, strategies as st
from scipy import stats

from quicksense import detectors, engine
from quicksense.engine.blocks.comparison import compare_roc
from quicksense.engine.blocks.requirement import required_samples, required_snr
from quicksense.engine.blocks.scenario import Band

slow = pytest.mark.slow
ENERGY = detectors.energy()
WALL_DB = 10 * np.log10(10**0.1 - 10**-0.1)


class OwnEnergy(detectors.BlockDetector):
    def statistic(self, block):
        return block.energy


class Weighted(detectors.BlockDetector):
    """The energy, with the last sample's weighed by `last`."""

    last: float

    needs_iq = True

    def statistic(self, block):
        powers = block.iq.real**2 + block.iq.imag**2
        return jnp.sum(powers[:-1]) + self.last * powers[-1]


def exact_snr_db(samples, pd, pfa):
    return 10 * np.log10(stats.gamma.isf(pfa, samples) / stats.gamma.isf(pd, samples) - 1)


@settings(max_examples=8)
@given(st.integers(2, 10**5), st.floats(0.3, 0.999), st.floats(-12, -1))
def test_exact_requirements_invert_each_other(samples, pd, log_pfa):
    pfa = 10**log_pfa
    snr_db = exact_snr_db(samples, pd, pfa)
    found = required_snr(ENERGY, Band(samples=samples), pd, pfa)
    assert found.snr_db.item() == pytest.approx(snr_db, abs=1e-3) and not found.snr_db_se.any()
    between = (snr_db + exact_snr_db(samples - 1, pd, pfa)) / 2
    assert required_samples(ENERGY, Band(snr_db=between), pd, pfa).samples.item() == samples
    roc = engine.roc(ENERGY, Band(samples=samples, snr_db=snr_db), pd=pd)
    assert roc.pfa.item() == pytest.approx(pfa, 1e-3) and roc.to_table()["pd"] == pd


def test_a_wall_is_reported():
    band = Band(noise_uncertainty_db=1)
    found = required_samples(ENERGY, band, 0.9, 0.1, snr_db=[-3.4, 0], worst_case=True)
    assert found.samples[0] == np.inf and "SNR wall" in found.notes[0] and not found.notes[1]
    assert found.wall_db[0] == pytest.approx(WALL_DB, abs=0.01)
    reached = [
        engine.roc(ENERGY, band.replace(snr_db=0, samples=n), 0.1, worst_case=True).pd.item()
        for n in found.samples[1] + [-1, 0]
    ]
    assert reached[0] < 0.9 <= reached[1]


def test_a_weak_signal_is_no_wall():
    found = required_samples(ENERGY, Band(snr_db=-40), 0.9, 0.1)
    assert np.isnan(found.samples).all() and "4,194,304 samples" in found.notes[0]


def test_an_exact_search_builds_its_law_once(monkeypatch):
    from quicksense.engine.blocks.calibration import exact_grid

    laws, law = [], Band.law
    monkeypatch.setattr(Band, "law", lambda self: laws.append(self) or law(self))
    exact_grid(ENERGY, Band(noise_uncertainty_db=1).absent(), np.array([0.1]))
    assert len(laws) == 1


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: required_snr(ENERGY, Band(), 0.1, 0.2), "a guess reaches"),
        (lambda: required_samples(ENERGY, engine.SparseBand(), 0.9, 0.1), "no field samples"),
        (lambda: compare_roc(ENERGY, Band(), 0.1), "a list or a dict"),
        (lambda: compare_roc([ENERGY] * 2, Band(), 0.1).difference("a", "b"), "energy 1"),
    ],
)
def test_impossible_requests(call, message):
    with pytest.raises(engine.InputError, match=message):
        call()


@slow
def test_simulated_requirements_cover():
    band, expected = Band(samples=50, snr_db=-5), exact_snr_db(50, 0.9, 0.01)
    runs = [required_snr(OwnEnergy(), band, 0.9, 0.01, seed=seed) for seed in range(12)]
    scores = [(x.snr_db - expected) / x.snr_db_se for x in runs]
    assert abs(np.mean(scores)) < 1 and 0.5 < np.std(scores) < 1.5
    exact, found = (required_samples(x, band, 0.9, 0.1) for x in (ENERGY, OwnEnergy()))
    assert abs(found.samples - exact.samples) <= 1 + 4 * found.samples_se < 10


@slow
def test_a_simulated_wall():
    band = Band(samples=4096, noise_uncertainty_db=1)
    found = required_samples(OwnEnergy(), band, 0.9, 0.1, worst_case=True)
    assert found.samples == np.inf and abs(found.wall_db - WALL_DB) < 3 * found.wall_db_se < 0.6
    assert found.trials[0][0].max() == 16_384


@slow
def test_paired_differences_cover_and_are_tighter():
    band, rates = Band(samples=8, snr_db=0), [0.1, 0.01]
    rivals = {"exact": ENERGY, "all": Weighted(1), "nearly": Weighted(0.8), "fewer": Weighted(0)}
    runs = [compare_roc(rivals, band, rates, realizations=20_000, seed=n) for n in range(24)]
    truth = (
        engine.roc(ENERGY, band, rates).pd - engine.roc(ENERGY, Band(samples=7, snr_db=0), rates).pd
    )
    for first in ("all", "exact"):
        gaps, errors = np.swapaxes([x.difference(first, "fewer") for x in runs], 0, 1)
        scores = (gaps - truth) / errors
        assert np.all(abs(scores.mean(0)) < 0.8) and np.all(abs(scores.std(0) - 1) < 0.5)
    gaps, errors = np.swapaxes([x.difference("all", "nearly") for x in runs], 0, 1)
    assert np.all(abs(gaps.std(0) / errors.mean(0) - 1) < 0.5)
    assert np.all(errors.mean(0) < 0.5 * np.hypot(*runs[0].pd_se[0, :, 1:3].T))
    table = runs[0].to_xarray()
    assert (table["rank"].sel(detector="fewer") == 4).all() and table.behind.min() == 0
    np.testing.assert_array_equal(runs[0].rocs["fewer"].pd, runs[0].pd[..., 3])


def test_the_command_ranks_several_detectors(run, tmp_path):
    run("task=roc detector=[energy,matched_filter] scenario.signal=bpsk pfa=0.01 figures=false")
    header, best, _ = (tmp_path / "out/comparison.csv").read_text().splitlines()
    assert header.endswith("rank,pd,pd_se,behind,behind_se") and ",matched_filter,1," in best


@slow
def test_the_command_draws_a_wall(run, tmp_path):
    keys = "snr_db=[-5,0] scenario.noise_uncertainty_db=1 worst_case=true"
    rows = run(f"task=roc pd=0.9 pfa=0.1 solve=samples {keys}").rows
    assert [row["samples"] for row in rows] == [np.inf, 53]
    assert {x.name for x in tmp_path.glob("out/*.png")} == {"search.png", "required_samples.png"}
