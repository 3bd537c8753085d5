import numpy as np
import pytest

from quicksense import detectors, engine


def curve(thresholds=(5,), detector=None, scenario=None, **options):
    detector, scenario = detector or detectors.cusum(snr_db=0), scenario or engine.Appearance()
    return engine.delay_curve(detector, scenario, thresholds, **options)


@pytest.mark.parametrize(
    ("attempt", "message"),
    [
        (lambda: engine.Appearance(p=1.5), "p must be .* but it is 1.5"),
        (lambda: engine.Appearance(p=0), "p must be"),
        (lambda: engine.Appearance(snr_db=np.nan), "snr_db must be .* nan"),
        (lambda: engine.Appearance(snr_db="3 dB"), "snr_db must be .* '3 dB'"),
        (lambda: engine.Appearance(snr_db=10**400), "snr_db must be"),
        (lambda: engine.Appearance(horizon=1e8), "horizon must be .* 10,000,000"),
        (lambda: engine.Appearance(horizon=10.5), "horizon must be a whole number"),
        (lambda: engine.Appearance(fading="raleigh"), "Did you mean rayleigh"),
        (lambda: engine.Penalties(waste=-1), "penalties.waste"),
        (lambda: detectors.m_shiryaev(snr_db=[], p=0.1), "snr_db must hold 1 to 256"),
        (lambda: detectors.shiryaev(snr_db=0, p=True), "p must be"),
        (lambda: curve([]), "thresholds must hold 1 to 4,096"),
        (lambda: curve(range(10**9)), "thresholds must hold 1 to 4,096"),
        (lambda: curve([1, np.nan]), r"thresholds\[1\] must be"),
        (lambda: curve(np.ones((2, 2))), r"thresholds\[0\] must be a number"),
        (lambda: curve({1: 2}), r"thresholds\[0\] must be a number"),
        (lambda: curve([-1], detectors.shiryaev(snr_db=0, p=0.1)), r"thresholds\[0\] must be"),
        (lambda: curve(realizations=0), "realizations must be"),
        (lambda: curve(realizations=1e12), "realizations must be"),
        (lambda: curve(precision=0), "precision must be"),
        (lambda: curve(seed=-1), "seed must be"),
        (lambda: curve(estimator="solved"), "estimator must be one of"),
        (lambda: curve(penalties=(0.5, 0.14)), "penalties must be an instance"),
        (lambda: curve(scenario="awgn"), "scenario must be an instance"),
        (
            lambda: curve([5], detectors.lc_glr_shiryaev(p=0.1), engine.Appearance(horizon=1e6)),
            "at most 32,768 samples",
        ),
    ],
)
def test_the_error_names_the_value(attempt, message):
    with pytest.raises(engine.InputError, match=message):
        attempt()


def test_numbers_may_come_in_any_type():
    usual = curve([5.0], realizations=1000, seed=3)
    scenario = engine.Appearance(snr_db=np.int64(0), horizon=1e3)
    other = curve(np.float32(5), scenario=scenario, realizations=1e3, seed=np.uint8(3))
    assert other.gp == usual.gp
