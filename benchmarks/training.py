"""Check gradient tuning against dense grids, and time it and the training of networks.

With no argument it takes about a minute. `networks` runs the whole trainings of docs/training.md,
which take several. Needs Equinox.
"""

import dataclasses
import itertools
import math
import sys
import time
from typing import Any

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from timing import row

from quicksense import detectors, engine, optim
from quicksense.detectors.change.recurrent import Recurrent

IMPULSES = engine.Appearance(impulse_probability=0.01)
DOPPLER = engine.Appearance(fading="rayleigh", doppler=0.01)
SAME_SAMPLES: dict[str, Any] = {"seed": 1, "progress": False, "rare_alarms": False}


class MovingAverage(detectors.Detector):
    memory: float

    tuned = ("memory",)

    def init(self) -> float:
        return 1.0

    def step(self, state: Any, observation: detectors.Observation) -> tuple[Any, Any]:
        state = self.memory * state + (1 - self.memory) * observation.energy
        return state, state


class LeakySum(detectors.Detector):
    drift: float
    clip: float
    keep: float = 1.0

    positive = ("drift", "clip")
    bounds = {"keep": (0, 1)}  # noqa: RUF012

    def init(self) -> float:
        return 0.0

    def step(self, state: Any, observation: detectors.Observation) -> tuple[Any, Any]:
        energy = jnp.minimum(observation.energy, self.clip)
        state = jnp.maximum(0, self.keep * state + energy - self.drift)
        return state, state


class Perceptron(detectors.Detector):
    """With 10,401 weights."""

    network: eqx.Module = dataclasses.field(
        default_factory=lambda: eqx.nn.MLP(1, "scalar", 100, 2, key=jax.random.key(0))
    )

    tuned = ("network",)

    def init(self) -> float:
        return 0.0

    def step(self, state: Any, observation: detectors.Observation) -> tuple[Any, Any]:
        x = jnp.log1p(observation.energy)
        state = jnp.maximum(0, state + x - 1 + self.network(x[None]))
        return state, state


def timed(detector: Any, scenario: Any, **options: Any) -> tuple[optim.Optimum, float]:
    start = time.perf_counter()
    return optim.tune(detector, scenario, progress=False, **options), time.perf_counter() - start


def grid_least(kind: Any, scenario: Any, axes: list[Any], thresholds: np.ndarray) -> float:
    """The best ten points of a rough run are measured again, on the samples that judge tuning."""

    def least(point: tuple[float, ...], count: int) -> float:
        options = SAME_SAMPLES | {"realizations": count}
        return engine.delay_curve(kind(*point), scenario, thresholds, **options).gp.min()

    points = sorted(itertools.product(*axes), key=lambda point: least(point, 10_000))
    return min(least(point, 200_000) for point in points[:10])


def grid_table() -> None:
    drifts, clips = np.arange(1.1, 1.41, 0.04), np.arange(4, 5.7, 0.4)
    problems = [
        (MovingAverage, engine.Appearance(snr_db=1), [np.arange(0.8, 0.98, 0.0025)], (1.5, 2.2)),
        (LeakySum, IMPULSES, [drifts, clips], (9, 13)),
        (LeakySum, IMPULSES, [drifts, clips, np.arange(0.96, 1.001, 0.01)], (9, 13)),
    ]
    starts = [[(0.1,), (0.7,), (0.999,)], [(0.3, 2), (4, 30)], [(0.5, 30, 0.5), (3, 8, 0.99)]]
    row("Detector", "Start", "Above the grid", "Converged", "Steps", "Seconds")
    row(*["---"] * 6)
    for (kind, scenario, axes, ends), own_starts in zip(problems, starts, strict=True):
        least = grid_least(kind, scenario, axes, np.linspace(*ends, 64))
        names = [field.name for field in dataclasses.fields(kind)][: len(axes)]
        for start in own_starts:
            best, seconds = timed(kind(*start), scenario, parameters=names)
            options = SAME_SAMPLES | {"realizations": 200_000}
            gp = engine.delay_curve(best.detector, scenario, best.threshold, **options).gp[0]
            above, steps = f"{gp / least - 1:+.2%}", len(best.history)
            row(kind.__name__, start, above, best.converged, steps, f"{seconds:.1f}")


def network_table(is_whole: bool) -> None:
    jobs = [(Recurrent(), "impulses", 60), (Perceptron(), "impulses", 12)]
    if is_whole:
        jobs = [(Recurrent(), "impulses", None), (Recurrent(), "doppler", None)]
        jobs += [(detectors.cusum(0), "doppler", None), (Perceptron(), "impulses at 3 dB", 400)]
    louder = IMPULSES.replace(snr_db=3, p=0.01, horizon=400)
    scenarios = {"impulses": IMPULSES, "doppler": DOPPLER, "impulses at 3 dB": louder}
    row("Detector", "Scenario", "GP", "Steps", "Seconds")
    row(*["---"] * 5)
    for detector, name, steps in jobs:
        options = {"steps": steps, "parameters": detector.tuned or ["snr_db"]}
        options["precision"] = 0.003 if is_whole else 0.03
        best, seconds = timed(detector, scenarios[name], **options)
        gp = f"{best.gp:.2f} ± {best.gp_se:.2f}"
        row(detector.name, name, gp, len(best.history), math.ceil(seconds))


if __name__ == "__main__":
    if not (is_whole := "networks" in sys.argv):
        grid_table()
        print()
    network_table(is_whole)
