"""Named detectors on a recording with impulses either hold their rate or refuse."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from quicksense import detectors, engine, hardware
from quicksense.hardware.recording import Stretch

STARTS = [100_000, 200_000, 300_000]


def recorded(impulse_probability):
    """Impulses at 20 dB, and three bursts at 5 dB."""
    rng = np.random.default_rng(0)
    power = 1.0 + 100 * (rng.random(400_000) < impulse_probability)
    for start in STARTS:
        power[start : start + 5000] += 10**0.5
    return rng.standard_normal(800_000).view(complex) * np.sqrt(power)


def scanned(detector, impulse_probability):
    return hardware.busy_intervals(
        recorded(impulse_probability), detector, noise=[0, 90_000], mtfa=1e5
    )


class Probability(detectors.Detector):
    def init(self):
        return 0.0

    def step(self, state, observation):
        state = jnp.maximum(state + observation.energy / 2 - 0.7, 0)
        return state, jax.nn.sigmoid(state - 20)


class Overflowing(detectors.Detector):
    scale = "linear"

    def init(self):
        return 0.0

    def step(self, state, observation):
        state = (1 + state) * jnp.exp(observation.energy / 2) / 2
        return state, state


class BlockProbability(detectors.BlockDetector):
    def statistic(self, block):
        return jax.nn.sigmoid((block.energy - 300) / 10)


class BlockOdds(detectors.BlockDetector):
    def statistic(self, block):
        return jnp.exp((block.energy - 300) / 2)


USERS = [Probability(), Overflowing(), BlockProbability(), BlockOdds()]


@pytest.mark.parametrize(
    "detector",
    [
        detectors.shiryaev_roberts(0),
        *(pytest.param(x, marks=pytest.mark.slow) for x in (detectors.self_normalising(0), *USERS)),
    ],
    ids=lambda detector: detector.name,
)
def test_a_statistic_that_impulses_saturate_is_refused(detector):
    with pytest.raises(engine.InputError, match=r"highest value.*clipped_cusum"):
        scanned(detector, 0.01)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("detector", "impulse_probability"),
    [(detectors.clipped_cusum(0), 0.01), (detectors.cusum(0), 0.01), (BlockProbability(), 0)],
    ids=lambda value: getattr(value, "name", ""),
)
def test_one_with_room_finds_the_bursts(detector, impulse_probability):
    found = scanned(detector, impulse_probability)
    score = hardware.score(found, [Stretch(0, x, x + 5000) for x in STARTS])
    assert score.coverage.min() > 0.85 and score.false_alarms <= 4 + 4 * 2


@pytest.mark.slow
def test_a_threshold_that_hides_the_bursts_is_noted():
    found = scanned(detectors.ewma(), 0.01)
    # The bursts lift the average to (2 + 3.16) / 2, and an impulse adds a twentieth of its energy.
    assert found.settings[0].threshold > 2 * 2.58
    assert "raises the threshold from 1." in " ".join(found.notes)
