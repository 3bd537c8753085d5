"""Detectors as users write them, and their run lengths from chains that the product lacks."""

import jax.numpy as jnp
import numpy as np
from scipy import stats

from quicksense import detectors, engine


class Average(detectors.Detector):
    memory: float = 0.95
    unit: float = 1.0
    offset: float = 0.0

    def init(self):
        return 1.0

    def step(self, state, observation):
        level = self.memory * state + (1 - self.memory) * observation.energy
        return level, self.unit * level + self.offset


class BlockEnergy(detectors.Detector):
    """Sums each block of samples, and says nothing in between."""

    block: int

    def init(self):
        return jnp.zeros(2)

    def step(self, state, observation):
        total, count = state + jnp.array([observation.energy, 1])
        is_full = count == self.block
        return jnp.where(is_full, 0, jnp.array([total, count])), jnp.where(is_full, total, 0)


class GaussianMean(engine.Scenario):
    """Real normal data, whose mean moves by `shift`. They stand in the place of the energy."""

    shift: float = 1.0

    has_smooth_tails = True

    def draw(self, lanes):
        change, weight = self.draw_change(lanes, lanes.stratum, 100)
        return engine.Truth(change, jnp.zeros_like(weight), weight)

    def observe(self, lanes, truth, index, iq):
        noise = np.sqrt(2) * lanes.stream.complex_normal(index).real
        return detectors.Observation(noise + self.shift * (index > truth.change[None]))


class MeanCusum(detectors.Detector):
    def init(self):
        return 0.0

    def step(self, state, observation):
        total = jnp.maximum(state + observation.energy - 0.5, 0)
        return total, total


class MeanRoberts(detectors.Detector):
    scale = "linear"

    def init(self):
        return 0.0

    def step(self, state, observation):
        chart = jnp.minimum((1 + state) * jnp.exp(observation.energy - 0.5), 1e30)
        return chart, chart


def _mean_steps(beyond, start):
    """`beyond[i, j]` is the chance of passing the j-th edge from cell i. The last is the alarm."""
    moves, alarms = -np.diff(beyond), beyond[:, -1]
    # The share of the runs under way that alarm at each step, once it is steady.
    mass, steps = np.eye(len(alarms))[start], 0.0
    for _ in range(1500):
        steps, mass = steps + mass.sum(), mass @ moves
    return steps + mass.sum() ** 2 / (mass @ alarms)


def _extrapolated(solve):
    coarse, fine = solve(500), solve(1000)
    return fine * np.cbrt(fine / coarse)


def average_run_length(threshold, memory=0.95, powers=(1,), shares=(1,)):
    """In Gaussian noise that has each of `powers` for its share of the samples."""

    def solve(cells):
        edges = np.linspace(0, threshold, cells + 1)
        levels = (edges[:-1, None] + (np.arange(4) + 0.5) / 4 * edges[1]).ravel()
        needed = np.maximum(edges - memory * levels[:, None], 0) / (1 - memory)
        beyond = sum(q * np.exp(-needed / power) for q, power in zip(shares, powers, strict=True))
        return _mean_steps(beyond.reshape(cells, 4, -1).mean(1), int(cells / threshold))

    return _extrapolated(solve)


def mean_cusum_run_length(threshold):
    width = threshold / 999.5
    edges = np.append(-np.inf, (np.arange(1000) + 0.5) * width)
    return _mean_steps(stats.norm.sf(edges - np.arange(1000)[:, None] * width + 0.5), 0)
