import numpy as np
import plain_air
import pytest
from run_length_reference import Average, BlockEnergy, GaussianMean, MeanCusum, MeanRoberts

from quicksense import detectors, engine, optim

CUSUM = detectors.cusum(0)


def plain_delays(scenario, threshold, change, count=20_000, length=150):
    is_on = np.broadcast_to(np.arange(change + length) >= change, (count, change + length))
    samples = plain_air.received(np.random.default_rng(change), scenario, is_on)[:, 0]
    charts = plain_air.cusum(plain_air.log_ratios(samples, 0))
    charts[:, -1] = np.inf
    stops = (charts >= threshold).argmax(1) + 1
    return stops[stops > change] - change


def agrees(value, error, sample):
    return abs(value.item() - sample.mean()) < 4 * np.hypot(
        error, sample.std() / len(sample) ** 0.5
    )


@pytest.mark.slow
def test_delays_and_their_law_match_numpy():
    scenario = engine.Appearance(snr_db=1, rate=1e3)
    found = optim.operating_curves(CUSUM, scenario, 500, deadline=10)
    first, late = (plain_delays(scenario, found.threshold.item(), change) for change in (0, 100))
    assert found.mtfa == pytest.approx(500, rel=1e-3) and found.worst_case == found.zero_state
    assert agrees(found.zero_state, found.zero_state_se, first)
    assert agrees(found.steady_state, found.steady_state_se, late)
    assert agrees(found.pd, found.pd_se, late <= 10)
    quantiles = np.ravel([found.delay_50, found.delay_90, found.delay_99])
    np.testing.assert_allclose(quantiles, np.quantile(late, [0.5, 0.9, 0.99]), atol=1.5)
    assert found.to_xarray()["delay_90_s"].item() == found.delay_90.item() / 1e3


@pytest.mark.slow
@pytest.mark.parametrize(
    ("chart", "shift", "mtfa", "threshold", "delay"),
    [(MeanCusum(), 1.5, 117.59, 3, 3.75), (MeanRoberts(), 1, 1000.79, 560.37, 11.14)],
)
def test_gaussian_charts_have_their_published_delays(chart, shift, mtfa, threshold, delay):
    found = optim.operating_curves(chart, GaussianMean(0.005, 1000, shift), mtfa, precision=0.005)
    assert found.threshold == pytest.approx(threshold, rel=0.1)
    # A factor e in the run length costs 1 / (shift - 1/2) samples.
    shifted = delay + np.log(found.mtfa / mtfa) / (shift - 0.5)
    assert abs(found.zero_state - shifted) < 4 * np.hypot(found.zero_state_se, 0.01)


@pytest.mark.slow
def test_a_brief_user_and_deep_fades():
    brief = optim.operating_curves(CUSUM, engine.Appearance(duration=12), 500)
    late = plain_delays(engine.Appearance(), brief.threshold.item(), 100)
    assert agrees(brief.pd, brief.pd_se, late <= 12) and np.isnan(brief.delay_90)
    assert agrees(brief.steady_state, brief.steady_state_se, np.minimum(late, 12))
    faded = optim.operating_curves(CUSUM, engine.Appearance(fading="rayleigh"), 1e9, quantiles=0.5)
    assert np.isnan(faded.worst_case) and 60 < faded.delay_50 < 200


@pytest.mark.slow
def test_the_worst_change_for_a_head_start_is_a_late_one():
    found = optim.operating_curves(detectors.shiryaev(0, 0.001, 0.1), engine.Appearance(), 1000)
    assert found.worst_case >= found.steady_state > 1.2 * found.zero_state


@pytest.mark.slow
def test_a_late_change_comes_anywhere_within_a_block():
    """A signal this strong is found at the end of the block in which it comes."""
    found = optim.operating_curves(BlockEnergy(20), engine.Appearance(snr_db=50), 1000)
    assert abs(found.steady_state - 10.5) < 4 * found.steady_state_se
    assert found.worst_case == pytest.approx(20, rel=0.01) and abs(found.delay_90 - 18) <= 1


class LoudRun(detectors.Detector):
    def init(self):
        return 0.0

    def step(self, state, observation):
        count = (state + 1) * (observation.energy > 2)
        return count, count


@pytest.mark.slow
def test_a_count_takes_the_step_above_its_target():
    found = optim.operating_curves(LoudRun(), engine.Appearance(snr_db=10), 1000)
    assert 3 < found.threshold <= 4
    assert abs(found.mtfa - np.exp([2, 4, 6, 8]).sum()) < 4 * found.mtfa_se


SHORT = engine.Appearance(p=0.02, horizon=200)
RIVALS = {"cusum": CUSUM, "wide": detectors.cusum(1)}


def test_paired_differences_cover_the_exact_one():
    cusum, wide = (engine.exact_curve(each, SHORT, 3).gp[0] for each in RIVALS.values())
    runs = [optim.compare(RIVALS, SHORT, [3, 3], realizations=4000, seed=n) for n in range(60)]
    gaps, errors = np.array([run.difference("wide", "cusum") for run in runs]).T
    scores = (gaps - (wide - cusum)) / errors
    assert np.mean(np.abs(scores) < 1.96) > 0.85 and 0.7 < scores.std() < 1.3
    assert errors.mean() < 0.7 * np.hypot(*runs[0].gp_se)
    assert runs[0].excess[0] == 0 and runs[0].excess[1] == abs(gaps[0])


@pytest.mark.slow
def test_detectors_are_ranked_at_their_best_or_at_an_equal_rate():
    rivals = [detectors.cusum(6), Average(), detectors.shiryaev(0, 0.02)]
    best = optim.compare(rivals, SHORT, realizations=10_000)
    assert best.detectors[0] == "shiryaev" and np.all(best.excess[1:] > 3 * best.excess_se[1:])
    assert abs(best.gp[0] - optim.exact_threshold(rivals[2], SHORT).gp) < 4 * best.gp_se[0]
    equal = optim.compare(rivals, SHORT, pfa=0.05)
    assert equal.ranked_by == "conditional_delay" and equal.detectors[0] == "shiryaev"
    assert np.all(np.abs(equal.pfa - 0.05) < 4 * equal.pfa_se)


def test_a_list_labels_repeated_names_and_needs_a_threshold_for_each():
    found = optim.compare([CUSUM, CUSUM], SHORT, [3, 3], realizations=1000)
    assert found.detectors.tolist() == ["cusum 1", "cusum 2"] and found.excess[1] == 0
    with pytest.raises(engine.InputError, match="one value for each of the 2"):
        optim.compare([CUSUM, CUSUM], SHORT, 3)
