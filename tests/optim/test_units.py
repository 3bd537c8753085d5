"""No search depends on the statistic's unit, offset or sign."""

import jax.numpy as jnp
import numpy as np
import pytest
from reference import find

from quicksense import detectors, engine, optim

SCENARIO = engine.Appearance()


class Scaled(detectors.Detector):
    """CUSUM in another unit, so that the exact curves know its optimum."""

    unit: float
    offset: float
    snr_db: float = 0

    def init(self):
        return 0.0

    def step(self, state, observation):
        state, total = detectors.cusum(self.snr_db).step(state, observation)
        return state, self.unit * total + self.offset

    def nats(self, threshold):
        return (threshold - self.offset) / self.unit


UNITS = [Scaled(0.4, -105), Scaled(3e-14, 0), Scaled(1e-4, 0), Scaled(1e5, 3e7)]


@pytest.mark.parametrize("detector", UNITS, ids=repr)
def test_the_best_threshold(detector):
    best, least = optim.best_threshold(detector, SCENARIO), find("cusum", 0).best_gp
    exact = engine.exact_curve(detectors.cusum(0), SCENARIO, detector.nats(best.threshold))
    assert exact.gp < 1.002 * least and abs(best.gp - exact.gp) < 4 * best.gp_se
    assert best.limit is None and -1 < detector.nats(best.curve.thresholds[0]) < 2


def test_a_limit_at_the_statistics_floor():
    row, detector = find("cusum", -10, p=0.05), Scaled(1, -105, snr_db=-10)
    best = optim.best_threshold(detector, row.scenario)
    assert best.limit == "lower" and abs(best.gp - row.best_gp) < 4 * best.gp_se + 1e-3


@pytest.mark.parametrize("detector", UNITS, ids=repr)
@pytest.mark.parametrize(
    "target", [{"pfa": 0.05}, pytest.param({"mtfa": 500}, marks=pytest.mark.slow)], ids=str
)
def test_the_threshold_for_a_target(detector, target):
    found = optim.threshold_for(detector, SCENARIO, **target)
    exact = optim.threshold_for(detectors.cusum(0), SCENARIO, **target).threshold
    assert (
        abs(detector.nats(found.threshold) - exact) < 4 * found.threshold_se / detector.unit < 0.1
    )


def test_a_jump_is_found_at_any_offset():
    with pytest.raises(engine.InputError, match=r"jumps from 0.995 .* threshold -105"):
        optim.threshold_for(UNITS[0], SCENARIO, pfa=0.99)


def test_the_usual_units_need_one_pilot():
    counts = []
    optim.best_threshold(Scaled(1, 0), SCENARIO, progress=lambda now: counts.append(now[:2]))
    assert counts.count((2000, 2000)) == 1


class OffsetChain(Scaled):
    def chain(self):
        return detectors.Chain(0, self.offset, 0, lambda x: x - self.offset, floor=self.offset)


def test_exact_searches():
    detector = OffsetChain(1, -105)
    assert optim.exact_threshold(detector, SCENARIO).gp == pytest.approx(9.7541, rel=3e-4)
    assert optim.threshold_for(detector, mtfa=14_249).threshold == pytest.approx(-98, abs=2e-3)


@pytest.mark.slow
@pytest.mark.parametrize("detector", UNITS, ids=repr)
def test_gradient_tuning(detector):
    tuned = optim.tune(detector, SCENARIO)
    exact = engine.exact_curve(detectors.cusum(0), SCENARIO, detector.nats(tuned.threshold))
    assert exact.gp < 1.002 * find("cusum", 0).best_gp
    assert 4 < detector.nats(tuned.history[-1].threshold) < 6.5


class MovingAverage(detectors.Detector):
    """In dBm, for a noise floor of -105 dBm."""

    def init(self):
        return 1.0

    def step(self, state, observation):
        state = 0.95 * state + 0.05 * observation.energy
        return state, 10 * jnp.log10(state) - 105


@pytest.mark.slow
def test_the_manuals_moving_average_in_dbm():
    best = optim.best_threshold(MovingAverage(), SCENARIO)
    assert abs(best.gp - 9.86) < 4 * np.hypot(best.gp_se, 0.005)


@pytest.mark.slow
def test_a_negative_statistic_on_the_linear_scale_is_refused():
    detector = type("Linear", (Scaled,), {"scale": "linear"})(1, -105)
    with pytest.raises(engine.InputError, match='Set scale = "log"'):
        optim.best_threshold(detector, SCENARIO)
    with pytest.raises(engine.InputError, match='Set scale = "log"'):
        optim.joint_search(detector, engine.Switching())


@pytest.mark.slow
@pytest.mark.parametrize(("unit", "offset"), [(0.4, -105), (3e-14, 0)])
@pytest.mark.parametrize("is_listed", [False, True])
def test_the_joint_search(unit, offset, is_listed):
    detector, scenario = Scaled(unit, offset, snr_db=5), engine.Switching()
    listed = offset + unit * np.linspace(0.1, 30, 300) if is_listed else None
    best = optim.joint_search(detector, scenario, thresholds=listed, precision=0.005)
    point = best.t_se, best.t_tr, detector.nats(best.threshold)
    exact = engine.frame_costs(
        detectors.cusum(5),
        scenario,
        *point,
        resume_thresholds=best.resume_threshold,
        estimator="exact",
    )
    assert exact.gc < 78.60 * 1.01


class Watts(detectors.BlockDetector):
    def statistic(self, block):
        return 1e-16 * block.energy

    def tail(self, thresholds, law):
        return law.energy_tail(1e16 * thresholds)


def test_a_block_detectors_exact_threshold():
    mine, built_in = (engine.roc(x, engine.Band(), 1e-3) for x in (Watts(), detectors.energy()))
    assert 1e16 * mine.threshold == pytest.approx(built_in.threshold, rel=1e-5)
    assert mine.pd == pytest.approx(built_in.pd, rel=1e-4)
