import jax.numpy as jnp
import numpy as np
import plain_schedule as plain
import pytest
from frame_reference import FLOORS, least_blind_cost
from hypothesis import given, strategies as st

from quicksense import engine
from quicksense.detectors.contract import Named
from quicksense.detectors.schedule import Schedule
from quicksense.engine.frames.adaptive import schedule_costs
from quicksense.engine.frames.floor import cost_floor
from quicksense.engine.frames.live import Action, LiveSchedule
from quicksense.engine.frames.timeline import schedule_timeline
from quicksense.optim.designs.sequential import log_ratio_for

slow = pytest.mark.slow
CHANNEL = engine.Switching(snr_db=3, p=0.01, p_off=0.03, horizon=301, impulse_probability=0.02)
SCHEDULE = Schedule(log_ratio_for(CHANNEL), 0.01, 0.03, -2, -3, guard=2, max_t_tr=11)
SNRS = [10**0.3]
STREAM = plain.channel(np.random.default_rng(1), 1, 3000, 0.01, 0.03, SNRS, 0.02)[1]
ACTIONS = plain.actions(STREAM, SCHEDULE, SNRS, 0.02)[:, 0]


@pytest.mark.parametrize(
    ("snr_db", "p", "least"), [FLOORS[0], *(pytest.param(*x, marks=slow) for x in FLOORS[1:])]
)
def test_the_floor(snr_db, p, least):
    assert cost_floor(engine.Switching(snr_db=snr_db, p=p)).gc == pytest.approx(least, rel=1e-3)


def test_where_sensing_cannot_pay_the_floor_is_the_blind_radios_cost():
    assert cost_floor(engine.Switching(p=0.2)).gc == pytest.approx(least_blind_cost(0.2), rel=1e-5)


@slow
def test_a_long_horizon_adds_a_settled_cost_per_sample():
    floors = [cost_floor(engine.Switching(p=0.02, horizon=n)).gc for n in (200, 250, 10**6)]
    assert floors[2] == pytest.approx((floors[1] - floors[0]) / 50 * 10**6, rel=1e-3)


@slow
def test_the_costs_are_those_of_plain_numpy():
    busy, samples = plain.channel(np.random.default_rng(0), 3000, 301, 0.01, 0.03, SNRS, 0.02)
    costs = schedule_costs(SCHEDULE, CHANNEL, [-2, -1], realizations=10_000)
    assert plain.agrees(costs, busy, plain.actions(samples, SCHEDULE, SNRS, 0.02))
    assert costs.interfering[1] > costs.interfering[0]


@slow
def test_fading_receivers_against_plain_numpy():
    steady = engine.Switching(snr_db=0, p=0.01, horizon=300, gains_db=[0, -3])
    schedule, snrs = Schedule(log_ratio_for(steady), 0.01, 0.01, -1.5, -2.5, guard=0), [1, 10**-0.3]
    busy, samples = plain.channel(np.random.default_rng(0), 10_000, 300, 0.01, 0.01, snrs, 0, True)
    done = plain.actions(samples, schedule, snrs)
    faded = steady.replace(fading="rayleigh")
    assert plain.agrees(
        schedule_costs(schedule, faded, realizations=3e4, estimator="plain"), busy, done
    )
    live = LiveSchedule(schedule, noise_power=[1, 4])
    np.testing.assert_array_equal(live.push(samples[..., 0].T * [[1], [2]]), done[:, 0])


@slow
def test_a_timeline_is_what_the_live_radio_does():
    run = schedule_timeline(SCHEDULE, CHANNEL, realization=7)
    done = LiveSchedule(SCHEDULE).push(np.sqrt(run.energy) + 0j)
    np.testing.assert_array_equal(run.sending, done == Action.SEND)


@given(st.lists(st.integers(0, 3000), max_size=6), st.sampled_from([1e-30, 1.0, 1e12]))
def test_live_actions_depend_on_neither_the_cuts_nor_the_unit(cuts, power):
    samples = np.where(ACTIONS == Action.SENSE, STREAM[:, 0, 0] * power**0.5, np.nan)
    live = LiveSchedule(SCHEDULE, noise_power=power)
    done = [live.push(chunk) for chunk in np.split(samples, sorted(cuts))]
    np.testing.assert_array_equal(np.concatenate(done), ACTIONS)


def test_one_sample_at_a_time():
    live, done = LiveSchedule(SCHEDULE), []
    for sample in STREAM[:200, 0, 0]:
        done.append(live.action)
        if live.action == Action.SENSE:
            with pytest.raises(engine.InputError, match="none of them was taken"):
                live.step()
        live.step(sample if live.action == Action.SENSE else None)
    assert done == ACTIONS[:200].tolist() and set(done) == set(Action)


@slow
def test_a_ratio_that_gives_nan_is_named():
    class Broken(Named):
        def __call__(self, observation):
            return jnp.log(observation.energy - 1)

    with pytest.raises(engine.InputError, match="Broken, returned NaN"):
        schedule_costs(SCHEDULE.replace(ratio=Broken()), CHANNEL, realizations=1000)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: cost_floor(engine.Switching(fading="rayleigh")), "not known here"),
        (lambda: cost_floor(CHANNEL, max_t_tr=0), "max_t_tr must be a whole number"),
        (lambda: SCHEDULE.replace(ratio=np.log), "ratio must be a LogRatio"),
        (lambda: schedule_costs(SCHEDULE, CHANNEL, [1, 2], [1, 2, 3]), "in pairs"),
        (lambda: schedule_costs(SCHEDULE, CHANNEL, estimator="exact"), "no exact cost"),
        (lambda: LiveSchedule(SCHEDULE).push(np.ones(5)), "Give complex ones"),
        (lambda: LiveSchedule(SCHEDULE, [1, 2]), "for 1 receiver"),
    ],
)
def test_bad_input_is_refused(call, message):
    with pytest.raises(engine.InputError, match=message):
        call()
