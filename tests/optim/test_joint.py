import numpy as np
import pytest
from frame_reference import ROWS, least_blind_cost

from quicksense import detectors, engine, optim

SCENARIO, CUSUM = engine.Switching(), detectors.cusum(5)
QUICK = {"realizations": 1000}


@pytest.mark.parametrize("row", ROWS[::4], ids=str)
def test_the_default_search_finds_the_exact_optimum(row):
    held = 3.5 if row.threshold == 3.5 else None
    scenario = engine.Switching(snr_db=row.snr_db, p=row.p)
    best = optim.joint_search(detectors.cusum(row.snr_db), scenario, thresholds=held, **QUICK)
    assert best.exact_gc == pytest.approx(row.best_gc, rel=1e-3)
    assert abs(best.gc - best.exact_gc) < 4 * best.gc_se
    assert (best.ties.t_se[0], best.ties.t_tr[0]) == (best.t_se, best.t_tr)


@pytest.mark.parametrize(("snr_db", "goal"), [(5, 72.5), (0, 105.3)])
def test_sensing_sample_by_sample_costs_less(snr_db, goal):
    scenario = engine.Switching(snr_db=snr_db)
    best = optim.joint_search(
        detectors.cusum(snr_db), scenario, sample_by_sample=True, estimator="exact"
    )
    assert best.gc < goal and best.resume_threshold > 10 * best.threshold


def test_a_search_by_simulation_alone_comes_close():
    class Own(detectors.cusum):
        """Not known to have an exact cost."""

        mirror = detectors.cusum.mirror

        def init(self):
            return 0.0

    best = optim.joint_search(Own(5), SCENARIO, precision=0.004)
    point = best.t_se, best.t_tr, best.threshold
    assert best.exact_gc is None and best.gc_se < 0.005 * best.gc
    assert engine.frame_costs(CUSUM, SCENARIO, *point, estimator="exact").gc < 78.60 * 1.01


def test_the_winner_is_measured_to_the_precision():
    best = optim.joint_search(CUSUM, engine.Switching(p=0.001), thresholds=3.5)
    assert best.gc_se < 0.0035 * best.gc


def test_exhaustive_and_alternating_searches_agree_on_a_grid():
    grid = {"t_se": range(1, 7), "t_tr": range(14, 21), "thresholds": 3.5, "estimator": "exact"}
    whole = optim.joint_search(CUSUM, SCENARIO, method="exhaustive", **grid)
    assert (whole.t_se, whole.t_tr, len(whole.surface.gc)) == (4, 17, 42)
    assert whole.gc == pytest.approx(whole.surface.gc.min())
    assert optim.joint_search(CUSUM, SCENARIO, method="alternating", **grid).gc < whole.gc * 1.002


def test_the_range_of_sensing_times_at_a_fixed_frame():
    held = {"frame": 50, "t_se": range(4, 13), "estimator": "exact"}
    times = optim.sensing_times(
        CUSUM, SCENARIO, snr_db=[3, 5, 15], threshold=3.5, tolerance=10, **held
    )
    best = optim.joint_search(CUSUM, SCENARIO, thresholds=3.5, **held)
    assert times.robust.tolist() == [7, 8, 9]
    assert (best.t_se, best.t_tr) == (times.t_se[np.argmin(times.gc[1])], 40)


@pytest.mark.parametrize(
    ("held", "message"),
    [
        ({"frame": 3}, "frame must be a whole number from 4"),
        ({"frame": 10, "t_se": 8}, "no time to transmit"),
        ({"frame": 10, "t_tr": 3}, "Drop one"),
        ({"t_tr": 2498}, "more than the horizon"),
    ],
)
def test_impossible_frames_are_refused(held, message):
    with pytest.raises(engine.InputError, match=message):
        optim.joint_search(CUSUM, SCENARIO, **held)


@pytest.mark.parametrize(
    ("snr_db", "p", "method"),
    [
        (-10, 0.003, "zoom"),
        pytest.param(5, 0.2, "zoom", marks=pytest.mark.slow),
        pytest.param(-10, 0.003, "exhaustive", marks=pytest.mark.slow),
        pytest.param(-10, 0.003, "alternating", marks=pytest.mark.slow),
    ],
)
def test_where_sensing_does_not_pay_one_frame_wins(snr_db, p, method):
    scenario = engine.Switching(snr_db=snr_db, p=p)
    best = optim.joint_search(detectors.cusum(snr_db), scenario, method=method, **QUICK)
    assert not best.sensing_pays and best.t_se + best.t_tr + 2 == 2500
    assert best.exact_gc == best.blind_gc == pytest.approx(least_blind_cost(p))
    assert abs(best.gc - best.exact_gc) < 4 * best.gc_se


@pytest.mark.slow
def test_sensing_that_barely_pays_is_found():
    best = optim.joint_search(detectors.cusum(-5), engine.Switching(snr_db=-5), **QUICK)
    assert best.sensing_pays and best.exact_gc < 178.5 < best.blind_gc


def test_held_times_are_kept_though_sensing_does_not_pay():
    held = {"t_se": 3, "t_tr": 18, "thresholds": 1, "estimator": "exact"}
    best = optim.joint_search(detectors.cusum(-10), engine.Switching(snr_db=-10), **held)
    assert (best.t_se, best.t_tr, best.sensing_pays, best.blind_t_tr) == (3, 18, False, 96)


@pytest.mark.slow
def test_a_changed_scenarios_blind_radio_is_simulated():
    class Restless(engine.Switching):
        def draw(self, stream):
            return engine.Switching.draw(self.unchecked(p=4 * self.p), stream)

    best = optim.joint_search(detectors.cusum(-10), Restless(snr_db=-10), realizations=4000)
    assert not best.sensing_pays and best.exact_gc is None and 15 < best.t_tr < 35
    assert abs(best.gc - least_blind_cost(0.012)) < 4 * best.gc_se


@pytest.mark.slow
def test_the_task_says_when_sensing_does_not_pay(quicksense):
    done = quicksense("task=joint scenario.p=0.2")
    assert done.returncode == 0 and "sensing does not pay" in done.stdout, done.stderr
