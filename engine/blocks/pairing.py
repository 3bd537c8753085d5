"""The alarms of several calibrated detectors on the same blocks."""

from typing import Self

import jax.numpy as jnp
import numpy as np

from ...detectors.block.contract import BlockDetector
from ..montecarlo import driver
from ..montecarlo.simulation import Lanes, Simulation, Tally, Workload
from .operating_points import Calibration
from .scenario import BlockScenario
from .trials import blame_not_a_number, statistics, workload_of


class JointAlarms(Simulation):
    """A field for each detector, in its scenario, and a point for each false-alarm rate."""

    detectors: tuple[BlockDetector, ...]
    scenarios: tuple[BlockScenario, ...]
    tests: np.ndarray
    """Of shape (detectors, 3, points): two thresholds, and the chance of taking the second."""
    share_iq: bool
    """Whether a detector that needs no samples gets those of the others, and not its own draw."""

    def workload(self) -> Workload:
        any_iq = self.share_iq and any(x.needs_iq for x in self.detectors)
        each = [
            workload_of(detector, scenario, self.points, any_iq or detector.needs_iq)
            for detector, scenario in zip(self.detectors, self.scenarios, strict=True)
        ]
        steps, stored = sum(x.steps for x in each), sum(x.stored for x in each)
        is_serial = any(x.whole_replicate for x in each)
        return Workload(max(x.state for x in each), steps, stored, is_serial)

    @property
    def fields(self) -> tuple[str, ...]:
        return tuple(map(str, range(len(self.detectors))))

    @property
    def points(self) -> int:
        return self.tests.shape[-1]

    def add_tile(self, tally: Tally, lanes: Lanes) -> Tally:
        any_iq, values = self.share_iq and any(x.needs_iq for x in self.detectors), {}
        for n, (detector, scenario) in enumerate(zip(self.detectors, self.scenarios, strict=True)):
            found = statistics(detector, scenario, lanes, any_iq or detector.needs_iq)[:1]
            low, high, chance = jnp.asarray(self.tests)[n, :, :, None]
            values[str(n)] = jnp.where(found >= high, 1, jnp.where(found >= low, 1 - chance, 0))
            tally = tally.failing(jnp.isnan(found[0]))
        return tally.plus(values)

    def retry(self) -> Self:
        raise blame_not_a_number(" or ".join(x.name for x in self.detectors), self.scenarios[0])


def joint_rates(
    tests: list[tuple[Calibration, BlockScenario]], count: int, share_iq: bool
) -> tuple[np.ndarray, np.ndarray]:
    """The rates of alarm, of shape (rates, detectors), and their covariance at each rate."""
    study, scenario = tests[0][0].study, tests[0][1]
    entries = [(test, extreme) for test, each in tests for extreme in each.extremes()]
    simulation = JointAlarms(
        tuple(test.detector for test, _ in entries),
        tuple(extreme for _, extreme in entries),
        np.array([test.randomised_tests() for test, _ in entries]),
        share_iq,
    )
    estimate, run = driver.run(
        simulation,
        realizations=int(count),
        seed=study.seed_of(scenario),
        progress=study.progress,
        label=f"pairing, {'signal' if scenario.is_occupied else 'no signal'}",
    )
    run.finished()
    estimate = estimate.with_unseen(dict.fromkeys(simulation.fields, 1), run.realizations)
    rates = estimate.mean.reshape(simulation.points, len(tests), -1)
    worst = rates.argmin(-1) if scenario.is_occupied else rates.argmax(-1)
    chosen, points = worst + rates.shape[-1] * np.arange(len(tests)), np.arange(len(rates))[:, None]
    covariance = estimate.covariance[points[..., None], chosen[..., None], chosen[:, None]]
    return estimate.mean[points, chosen].clip(0, 1), covariance
