import numpy as np
import plain_schedule as plain
import pytest
from frame_reference import FLOORS

from quicksense import detectors, engine, optim
from quicksense.engine.frames.adaptive import schedule_costs
from quicksense.engine.frames.live import LiveSchedule
from quicksense.optim.designs.sequential import log_ratio_for
from quicksense.optim.frames.adaptive import adaptive_search
from quicksense.optim.frames.saved_schedules import load_schedule, save_schedule

slow = pytest.mark.slow


@pytest.mark.parametrize(("snr_db", "p", "least"), FLOORS[:2])
def test_the_schedule_is_within_a_hundredth_of_the_floor(snr_db, p, least):
    best = adaptive_search(engine.Switching(snr_db=snr_db, p=p))
    assert -4 * best.gc_se < best.gc - least < 0.01 * least


@slow
@pytest.mark.parametrize(
    ("keys", "options"),
    [
        ({}, {"guard": 6}),
        ({}, {"guard": 0, "max_t_tr": 3}),
        ({"p": 0.001, "p_off": 0.01, "snr_db": 0}, {}),
        ({"impulse_probability": 0.05, "noise_db": 2}, {}),
        ({"gains_db": [0, 0, 0], "snr_db": -3}, {}),
        # Holding one threshold makes the search simulate.
        ({"snr_db": 0}, {"resume_thresholds": -3.16}),
    ],
    ids=str,
)
def test_simulation_and_induction_agree(keys, options):
    best = adaptive_search(engine.Switching(**keys), **options)
    assert -4 * best.gc_se < best.gc - best.floor.gc < 0.01 * best.floor.gc


@slow
def test_a_user_who_seldom_comes_is_not_worth_sensing_for():
    best = adaptive_search(engine.Switching(p=1e-6))
    assert best.gc == pytest.approx(0.5 * 1e-6 * 2500**2 / 2, rel=0.01)


@slow
def test_a_ratio_that_ignores_the_impulses_costs_more():
    channel = engine.Switching(impulse_probability=0.05)
    best = adaptive_search(channel, ratio=log_ratio_for(engine.Switching()))
    assert best.design_snr_db is None and best.gc > 1.03 * best.floor.gc


@slow
def test_under_fading_no_nearby_thresholds_are_clearly_better():
    channel = engine.Switching(fading="rayleigh")
    best = adaptive_search(channel)
    stops, resumes = np.meshgrid(
        *(x + np.array([-0.2, 0, 0.2]) for x in (best.threshold, best.resume_threshold))
    )
    around = schedule_costs(
        best.schedule, channel, stops.ravel(), resumes.ravel(), realizations=2e4
    )
    assert best.floor is None and best.design_snr_db < 5 and around.gc[4] < 1.005 * around.gc.min()

    snrs, rng = [10 ** (best.design_snr_db / 10)], np.random.default_rng(0)
    busy, samples = plain.channel(rng, 2000, 2500, 0.003, 0.003, [10**0.5], fading=True)
    assert plain.agrees(best.costs, busy, plain.actions(samples, best.schedule, snrs))


@slow
def test_at_its_own_share_the_least_cost_has_the_most_throughput():
    free = adaptive_search(engine.Switching(), precision=0.001)
    best = adaptive_search(engine.Switching(), max_interfering=free.interfering)
    assert best.interfering < free.interfering + 2 * best.interfering_se
    assert best.throughput == pytest.approx(free.throughput, rel=0.01)


def test_a_saved_schedule_acts_the_same(tmp_path):
    held = {"thresholds": -2, "resume_thresholds": -4, "realizations": 1000}
    schedule = adaptive_search(engine.Switching(), guard=3, **held).schedule
    save_schedule(tmp_path / "schedule.json", schedule)
    samples = plain.channel(np.random.default_rng(0), 1, 2000, 0.003, 0.003, [10**0.5])[1]
    done = LiveSchedule(load_schedule(tmp_path)).push(samples[:, 0, 0])
    np.testing.assert_array_equal(done, plain.actions(samples, schedule, [10**0.5])[:, 0])

    optim.save_detector(tmp_path / "detector.json", detectors.cusum(0))
    with pytest.raises(engine.InputError, match="not a saved schedule"):
        load_schedule(tmp_path / "detector.json")


@slow
def test_the_task_saves_a_schedule_that_it_can_measure(quicksense, run, tmp_path):
    done = quicksense("task=joint scheme=adaptive hydra.run.dir=tuned")
    assert "No radio's GC is under 65.35" in done.stdout, done.stderr
    assert (tmp_path / "tuned/gc_against_threshold.pdf").exists()
    summary = run(
        "task=joint scheme=adaptive schedule=tuned scenario.snr_db=0 figures=false"
    ).summary
    assert summary["gc"] > 1.05 * summary["floor_gc"] > 97
