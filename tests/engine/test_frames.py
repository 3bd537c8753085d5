import jax.numpy as jnp
import numpy as np
import pytest
from frame_reference import ROWS
from hypothesis import given, strategies as st

from quicksense import detectors, engine
from quicksense.engine.frames.measurement import _pack
from quicksense.engine.montecarlo.streams import seed_stream

SHORT = engine.Switching(snr_db=3, p=0.02, horizon=333)


class Smoothed(detectors.Detector):
    """Its state differs in form from that of the CUSUM that ends its busy periods."""

    def init(self):
        return {"level": jnp.ones(2)}

    def step(self, state, observation):
        memory = jnp.array([0.0, 0.5])
        level = memory * state["level"] + (1 - memory) * observation.energy / observation.samples
        return {"level": level}, level.mean()


def obvious(energy, busy, t_se, t_tr, levels, guard, by_sample, vacate):
    """One sample at a time, with a CUSUM at 3 dB for sensing-only mode."""
    snr, frame = 10**0.3, t_se + t_tr + 2 * guard
    sending, phase, total, statistic, state, sent = True, 0, 0.0, 0.0, None, []
    for sample in energy:
        sent.append(sending and phase < t_tr)
        if not sending or t_tr + guard <= phase < t_tr + guard + t_se:
            total += sample
        phase += 1
        if phase == frame or (by_sample and not sending):
            if sending:
                state, statistic = vacate(state, total, t_se, frame)
            else:
                statistic = max(0, statistic + phase * np.log1p(snr) - total * snr / (1 + snr))
            if statistic >= levels[not sending]:
                sending, statistic, state = not sending, 0.0, None
            phase, total = 0, 0.0
    return np.array([(busy & sent).sum(), (~busy & ~np.array(sent)).sum()])


def cusum_step(state, energy, samples, frame):
    total = max(0, (state or 0) + energy * 10**0.3 / (1 + 10**0.3) - samples * np.log1p(10**0.3))
    return total, total


def shiryaev_step(state, energy, samples, frame):
    ratio = np.exp(energy * 10**0.3 / (1 + 10**0.3) - samples * np.log1p(10**0.3))
    chart = (1 + (state or 0)) * ratio / (1 - 0.02) ** frame
    return chart, chart


def smoothed_step(state, energy, samples, frame):
    level = 0.5 * (state or 1) + 0.5 * energy / samples
    return level, (level + energy / samples) / 2


@pytest.mark.parametrize(
    ("detector", "step", "levels", "guard", "by_sample"),
    [
        (detectors.cusum(3), cusum_step, (0.8, 0.8), 1, False),
        (detectors.shiryaev(3, 0.02), shiryaev_step, (6.0, 4.0), 0, False),
        (Smoothed(), smoothed_step, (1.7, 4.0), 2, True),
    ],
)
def test_the_costs_are_those_of_a_sample_by_sample_loop(detector, step, levels, guard, by_sample):
    scheme = {"guard": guard, "sample_by_sample": by_sample, "seed": 4}
    scheme["resume"] = detectors.cusum(3, disappearance=True)
    streams = seed_stream(4).fork(*np.divmod(np.arange(1000), 100))
    index = np.arange(SHORT.horizon)[:, None]
    flips = np.array(streams.uniform(2**29 + index)) < SHORT.p
    # The user's first appearance is drawn from the realization's stratum.
    stratum, uniform = np.arange(1000) % 100, np.array(streams.uniform(2**29), float)
    share = np.where(stratum < 50, stratum + uniform, stratum + 1 - uniform) / 100
    first = 1 + np.floor(np.log1p(-share) / np.log1p(-SHORT.p))
    busy = np.cumsum((flips & (index > first)) | (index == first), 0).T % 2 == 1
    energy = np.array(streams.exponential(index + 1), float).T * (1 + 10**0.3 * busy)
    times = [
        obvious(*run, 3, 7, levels, guard, by_sample, step)
        for run in zip(energy, busy, strict=True)
    ]
    options = {"resume_thresholds": levels[1], "realizations": 1000, "estimator": "plain"}
    costs = engine.frame_costs(detector, SHORT, 3, 7, levels[0], **options, **scheme)
    np.testing.assert_allclose([costs.t_int.item(), costs.t_sow.item()], np.mean(times, 0), 1e-5)

    run = engine.frame_timeline(detector, SHORT, 3, 7, *levels, realization=217, **scheme)
    assert [run.interference.sum(), run.waste.sum()] == times[217].tolist()
    np.testing.assert_allclose(run.energy, energy[217], atol=1e-4)


@pytest.mark.parametrize("row", ROWS, ids=str)
def test_the_published_points(row):
    scenario = engine.Switching(snr_db=row.snr_db, p=row.p)
    point = detectors.cusum(row.snr_db), scenario, row.t_se, row.t_tr, row.threshold
    exact = engine.frame_costs(*point, estimator="exact")
    costs = engine.frame_costs(*point, realizations=10_000, seed=ROWS.index(row))
    assert exact.gc.item() == pytest.approx(row.gc, abs=0.006)
    for name in ("gc", "t_int", "t_sow"):
        assert abs(getattr(costs, name) - getattr(exact, name)) < 4 * getattr(costs, f"{name}_se")


def test_exact_costs_hold_sample_by_sample_and_off_the_design_snr():
    point = detectors.cusum(1), SHORT, [2, 5], 9, [0.3, 2]
    options = {"resume_thresholds": [5, 3], "sample_by_sample": True, "guard": 2}
    exact = engine.frame_costs(*point, estimator="exact", **options)
    costs = engine.frame_costs(*point, realizations=100_000, **options)
    assert np.all(abs(costs.gc - exact.gc) < 4 * costs.gc_se)
    assert costs.to_xarray().gc.dims == ("t_se", "t_tr", "threshold")


def test_errors_cover_the_exact_cost():
    point = detectors.cusum(5), engine.Switching(), 3, 18, 0.8
    exact = engine.frame_costs(*point, estimator="exact").gc.item()
    runs = [engine.frame_costs(*point, realizations=1200, seed=seed) for seed in range(60)]
    scores = np.array([(run.gc.item() - exact) / run.gc_se.item() for run in runs])
    assert abs(scores.mean()) < 4 / 60**0.5 and 0.7 < scores.std() < 1.3


def test_energy_detection_over_blocks_of_frames():
    for frames, threshold, published in ((1, 2.09, 79.5), (2, 1.78, 102.3)):
        detector = detectors.frame_energy(frames)
        costs = engine.frame_costs(
            detector, engine.Switching(), 3, 17, threshold, realizations=5000
        )
        assert abs(costs.gc.item() - published) < 4 * np.hypot(costs.gc_se.item(), 0.2)


@given(
    st.lists(st.tuples(*[st.integers(1, 3)] * 2, *[st.floats(0, 9)] * 2), min_size=1, max_size=400)
)
def test_every_point_finds_its_place(points):
    points = np.array(points)
    timings, levels, slots = _pack(points)
    row, column = np.divmod(slots, levels.shape[1])
    assert slots[0] == 0 and len(set(slots)) == len(points)
    np.testing.assert_array_equal(np.column_stack([timings[row], levels[row, column]]), points)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((detectors.cusum(0), SHORT, 0, 5, 1), "t_se must be a whole number from 1"),
        ((detectors.cusum(0), SHORT, 2, 2.5, 1), "t_tr must be a whole number"),
        ((detectors.cusum(0), SHORT, 300, 32, 1), "takes 334 samples, more than the horizon"),
        ((detectors.cusum(0), engine.Appearance(), 1, 1, 1), "engine.Switching"),
        ((detectors.lc_glr_shiryaev(0.1), SHORT, 1, 1, 1), "windowed_glr_shiryaev"),
        ((detectors.glr_cusum(), SHORT, 1, 1, 1), "Set resume_thresholds"),
    ],
)
def test_impossible_frames_are_refused(arguments, message):
    with pytest.raises(engine.InputError, match=message):
        engine.frame_costs(*arguments)
