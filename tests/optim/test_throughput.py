import jax.numpy as jnp
import numpy as np
import pytest
import scipy

from quicksense import detectors, engine, optim
from quicksense.optim.frames.ranking import rank_frames
from quicksense.optim.frames.tradeoff import sensing_tradeoff

slow = pytest.mark.slow
CHANNEL, CUSUM = engine.Switching(), detectors.cusum(5)
BAND = engine.Band(snr_db=-8)


class InDbm(detectors.BlockDetector):
    """The energy detector in another unit, with no exact law."""

    def statistic(self, block):
        return 10 * jnp.log10(block.energy / block.samples) - 95


def by_gamma_laws(t_se, frame, pd, guard=0):
    threshold = scipy.stats.gamma.isf(pd, t_se) * (1 + 10**-0.8)
    return (1 - (t_se + 2 * guard) / frame) * scipy.stats.gamma.cdf(threshold, t_se)


def test_the_best_sensing_time_is_that_of_the_gamma_laws():
    found = sensing_tradeoff(detectors.energy(), BAND, frame=3000, pd=0.95, guard=4)
    every = by_gamma_laws(np.arange(1, 2992), 3000, 0.95, 4)
    assert found.t_se[found.best] == every.argmax() + 1 and found.realizations == 0
    np.testing.assert_allclose(found.throughput, every[found.t_se - 1], atol=1e-5)


@slow
def test_a_detector_without_a_law_is_simulated():
    found = sensing_tradeoff(InDbm(), BAND, frame=3000)
    exact = by_gamma_laws(found.t_se, 3000, 0.9)
    assert np.all(abs(found.throughput - exact) < 4 * found.throughput_se)
    assert exact[found.best] > 0.985 * by_gamma_laws(np.arange(1, 3000), 3000, 0.9).max()


def test_the_task_finds_the_trade_off(run):
    keys = "scenario=band scenario.snr_db=-8 detector=energy frame=900 pd=0.8 t_se=[50,200,500]"
    (row,) = run(f"task=joint scheme=block {keys} figures=false").rows
    assert row["t_se"] == 200
    assert row["throughput"] == pytest.approx(by_gamma_laws(200, 900, 0.8), abs=1e-5)


@pytest.mark.parametrize("estimator", ["auto", pytest.param("plain", marks=slow)])
def test_throughput_and_interference_agree_with_the_exact_chain(estimator):
    point = CUSUM, CHANNEL, 3, 17, 0.82
    exact = engine.frame_costs(*point, estimator="exact")
    costs = engine.frame_costs(*point, realizations=5000, estimator=estimator)
    free = np.sum(0.5 + 0.5 * 0.994 ** np.arange(2500))
    assert exact.throughput.item() * 2500 + exact.t_sow.item() == pytest.approx(free)
    for name in ("throughput", "interfering"):
        assert abs(getattr(costs, name) - getattr(exact, name)) < 4 * getattr(costs, f"{name}_se")


@slow
@pytest.mark.parametrize(("two_thresholds", "most"), [(False, 0.3074), (True, 0.3203)])
def test_the_most_throughput_under_a_limit(two_thresholds, most):
    """`most` is from solving for the threshold at the limit, at every timing nearby."""
    best = optim.joint_search(CUSUM, CHANNEL, max_interfering=0.01, two_thresholds=two_thresholds)
    point = best.t_se, best.t_tr, best.threshold
    exact = engine.frame_costs(
        CUSUM, CHANNEL, *point, resume_thresholds=best.resume_threshold, estimator="exact"
    )
    assert exact.interfering.item() < 0.01 * (1 + 1e-4) and exact.throughput.item() > 0.995 * most


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"max_interfering": 0.5}, "limits nothing"),
        ({"max_interfering": 0.001, "t_se": 3, "t_tr": 17, "thresholds": 1}, "Raise the limit"),
    ],
)
def test_a_limit_that_cannot_act_or_be_met_is_refused(options, message):
    with pytest.raises(engine.InputError, match=message):
        optim.joint_search(CUSUM, CHANNEL, estimator="exact", **options)


@slow
def test_paired_differences_cover_the_exact_one():
    held = {"t_se": 3, "t_tr": 17, "estimator": "exact"}
    optima = {str(x): optim.joint_search(CUSUM, CHANNEL, thresholds=x, **held) for x in (2, 1)}
    exact = rank_frames(optima, estimator="exact")
    assert exact.behind[1] == pytest.approx(optima["2"].gc - optima["1"].gc)
    runs = [rank_frames(optima, realizations=16_000, seed=seed) for seed in range(10)]
    assert all(run.detector.tolist() == ["1", "2"] for run in runs)
    scores = np.array([(run.behind[1] - exact.behind[1]) / run.behind_se[1] for run in runs])
    assert abs(scores.mean()) < 4 / 10**0.5 and 0.4 < scores.std() < 1.8
    assert np.mean([run.behind_se[1] / np.hypot(*run.gc_se) for run in runs]) < 0.8


@slow
def test_unequal_terms_are_refused():
    held = {"t_se": 3, "t_tr": 17, "thresholds": 1, "estimator": "exact"}
    one = optim.joint_search(CUSUM, CHANNEL, **held)
    two = optim.joint_search(CUSUM, CHANNEL, resume_thresholds=3, **held)
    with pytest.raises(engine.InputError, match="two_thresholds=True"):
        rank_frames({"one": one, "two": two})
    with pytest.raises(engine.InputError, match="differ in their scenario, guard"):
        rank_frames({"one": one, "wide": optim.joint_search(CUSUM, CHANNEL, guard=2, **held)})


@slow
def test_a_moving_average_does_not_beat_cusum_on_equal_terms(run, tmp_path):
    (tmp_path / "average.py").write_text(
        "from quicksense import detectors\n"
        "class Average(detectors.Detector):\n"
        "    def init(self): return 1.0\n"
        "    def step(self, state, seen):\n"
        "        level = 0.5 * state + 0.5 * seen.energy / seen.samples\n"
        "        return level, level\n"
    )
    both = (
        "+detector={a:{_target_:average.Average},c:{_target_:quicksense.detectors.cusum,snr_db:0}}"
    )
    summary = run(f"task=joint scenario.snr_db=0 precision=0.005 ~detector {both}").summary
    assert summary["detector"] == "c" and summary["exact_gc"] == pytest.approx(114.98, abs=0.02)
    assert summary["two_thresholds"]["exact_gc"] < 108.5 < summary["detectors"]["a"]["gc"]
