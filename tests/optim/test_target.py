import numpy as np
import pytest

from quicksense import detectors, engine, optim

SCENARIO, CUSUM = engine.Appearance(), detectors.cusum(0)


@pytest.mark.parametrize(
    ("target", "threshold"), [({"mtfa": 14_249}, 7), ({"dfa": 19.6058}, 4.8819)]
)
def test_exact_thresholds(target, threshold):
    found = optim.threshold_for(CUSUM, SCENARIO, **target)
    assert found.estimator == "exact" and found.threshold == pytest.approx(threshold, abs=2e-3)


@pytest.mark.parametrize("detector", [CUSUM, detectors.shiryaev(0, p=0.005)], ids=lambda d: d.name)
@pytest.mark.parametrize("target", [{"dfa": 1}, {"pfa": 1e-3}, {"mtfa": 200}], ids=str)
def test_simulation_agrees_with_the_exact_threshold(detector, target):
    exact = optim.threshold_for(detector, SCENARIO, **target)
    found = optim.threshold_for(detector, SCENARIO, method="simulation", **target)
    assert abs(found.threshold - exact.threshold) < 4 * found.threshold_se < 0.05 * exact.threshold


@pytest.mark.slow
def test_the_thresholds_error_is_its_spread():
    found = [
        optim.threshold_for(
            CUSUM, SCENARIO, dfa=5, method="simulation", realizations=3000, seed=seed
        )
        for seed in range(40)
    ]
    spread = np.std([each.threshold for each in found], ddof=1)
    assert 0.6 < spread / np.mean([each.threshold_se for each in found]) < 1.4


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"dfa": 500}, "even the lowest gives 193.8"),
        ({"dfa": 500, "method": "simulation"}, "even the lowest"),
        ({"pfa": 0.99, "method": "simulation"}, "jumps from 0.995"),
        ({"mtfa": 2, "method": "simulation"}, "jumps from 1 to"),
        ({"mtfa": 1e9, "estimator": "plain"}, "too long to simulate"),
        (
            {"pfa": 1e-7, "method": "simulation", "estimator": "plain", "realizations": 5000},
            "too rare",
        ),
        ({"pfa": 0.1, "dfa": 1}, "exactly one target"),
        ({"pfa": 2}, "pfa must be"),
    ],
    ids=str,
)
def test_an_unreachable_target_is_an_error(options, message):
    with pytest.raises(engine.InputError, match=message):
        optim.threshold_for(CUSUM, SCENARIO, **options)
