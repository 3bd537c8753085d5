"""Error rates and sample counts of Wald's sequential probability ratio test."""

import dataclasses
import math
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from ...detectors.change.sprt import Sprt
from ...detectors.contract import Detector, Observation
from ...detectors.support import checks
from ..kernels.one_kernel import WALKING_LANES
from ..kernels.threads import map_each_lane
from ..models.scenarios import LONGEST_HORIZON, FixedChange
from ..montecarlo import driver
from ..montecarlo.moments import Estimate
from ..montecarlo.progress import Report
from ..montecarlo.simulation import Lanes, Simulation, Tally, Workload
from ..result import Result
from . import figures
from .paths import Walk

if TYPE_CHECKING:
    from matplotlib.axes import Axes


_FIELDS = ("pmd", "samples_h0", "samples_h1")
_LONGEST_MEAN = 200_000
_WIDEST_BOUND = 40


@dataclasses.dataclass(frozen=True)
class SprtErrors(Result):
    """The test at one pair of bounds: each estimate has the shape (1, 1)."""

    axes: ClassVar = {"lower": "lower", "upper": "upper"}

    lower: np.ndarray
    upper: np.ndarray
    pfa: np.ndarray
    """The probability of deciding for the signal on noise alone. Wald's bound is exp(-upper)."""
    pfa_se: np.ndarray
    pmd: np.ndarray
    """The probability of missing the signal. Wald's bound is exp(lower)."""
    pmd_se: np.ndarray
    samples_h0: np.ndarray
    """The mean number of samples to a decision on noise alone."""
    samples_h0_se: np.ndarray
    samples_h1: np.ndarray
    samples_h1_se: np.ndarray

    def plot(
        self,
        ax: "Axes | None" = None,
        *,
        kind: str = "samples",
        label: str | None = None,
        **line: Any,
    ) -> "Axes":
        """Draw the mean number of samples under each hypothesis, or with "errors" their rates."""
        return figures.sprt(self.to_table(), kind).plot(ax, label, line, self.rate)


class _Test(NamedTuple):
    total: jax.Array
    samples: jax.Array


class Stopped(Detector):
    """Holds the sum once it has left the bounds. Its statistic is 1 from then on, and 0 before."""

    sum: Sprt
    lower: float
    upper: float

    def init(self) -> _Test:
        return _Test(jnp.float32(0), jnp.float32(0))

    def step(self, state: _Test, observation: Observation) -> tuple[_Test, jax.Array]:
        running = self._inside(state.total)
        total = jnp.where(running, self.sum.step(state.total, observation)[0], state.total)
        return _Test(total, state.samples + running), ~self._inside(total)

    def _inside(self, total: jax.Array) -> jax.Array:
        return (total > self.lower) & (total < self.upper)


class BothHypotheses(Simulation):
    """The miss rate comes from the runs on noise, weighted by their likelihood ratio.

    Those runs nearly all end on the side that is wanted, so a rate of 1e-12 costs no more than one
    of 0.1.
    """

    test: Stopped
    noise: FixedChange
    signal: FixedChange

    def workload(self) -> Workload:
        return Workload(state=2, steps=self.noise.horizon, stored=64, most_lanes=WALKING_LANES)

    @property
    def fields(self) -> tuple[str, ...]:
        return _FIELDS

    def add_tile(self, tally: Tally, lanes: Lanes) -> Tally:
        values, failed = map_each_lane(self._fields, lanes)
        return tally.plus(values).failing(failed)

    def _fields(self, lanes: Lanes) -> tuple[dict[str, jax.Array], jax.Array]:
        noise, signal = (
            Walk(self.test, each, "plain", lanes, jnp.float32(1)).finish(None, lambda *_: None)[0]
            for each in (self.noise, self.signal)
        )
        missed = jnp.where(noise.state.total < 0, jnp.exp(noise.state.total), 0)
        fields = {
            "pmd": missed,
            "samples_h0": noise.state.samples,
            "samples_h1": signal.state.samples,
        }
        return jax.tree.map(jnp.atleast_2d, fields), jnp.minimum(noise.peak, signal.peak) < 1


def sprt_errors(
    snr_db: float,
    lower: float,
    upper: float,
    *,
    realizations: int | float | None = None,
    precision: float | None = None,
    seed: int = 0,
    progress: bool | Report = True,
) -> SprtErrors:
    """Run the SPRT for a signal at `snr_db` until its sum of ln L leaves (`lower`, `upper`).

    For error rates of at most pfa and pmd, take lower = ln(pmd) and upper = -ln(pfa). `precision`
    applies to all four results.
    """
    detector = Sprt(snr_db)
    lower = checks.number("lower", lower, -_WIDEST_BOUND, -1e-6, " (the log of a miss rate)")
    upper = checks.number("upper", upper, 1e-6, _WIDEST_BOUND, " (on the log scale)")
    snr = 10 ** (detector.snr_db / 10)
    drift = math.log1p(snr) - snr / (1 + snr)
    if (mean := min(max(upper, -lower), upper * -lower) / drift) > _LONGEST_MEAN:
        raise checks.InputError(
            f"At {snr_db:g} dB the test would take about {mean:.0e} samples, and the limit is "
            f"{_LONGEST_MEAN:,}. Raise snr_db or narrow the bounds."
        )
    # Run lengths have exponential tails, so this is in effect no cap.
    horizon = min(1000 + math.ceil(100 * (upper - lower) / drift), LONGEST_HORIZON)
    noise, signal = (
        FixedChange(snr_db=snr_db, change=change, horizon=horizon) for change in (horizon, 0)
    )

    # The overshoot of the upper bound is exponential under both hypotheses, which ties the rates.
    pfa_per_detection = math.exp(-upper) / (1 + snr)

    def columns(estimate: Estimate, count: int) -> dict[str, np.ndarray]:
        unseen = {"pmd": math.exp(lower), "samples_h0": 1, "samples_h1": 1}
        found = estimate.with_unseen(unseen, count).columns(*_FIELDS)
        pfa, error = pfa_per_detection * (1 - found["pmd"]), pfa_per_detection * found["pmd_se"]
        return found | {"pfa": pfa, "pfa_se": error}

    def relative_error(estimate: Estimate, count: int) -> float:
        found = columns(estimate, count)
        return max(found[f"{x}_se"][0] / max(found[x][0], 1e-300) for x in (*_FIELDS, "pfa"))

    estimate, run = driver.run(
        BothHypotheses(Stopped(detector, lower, upper), noise, signal),
        relative_error,
        realizations=realizations,
        precision=precision,
        seed=seed,
        progress=progress,
        label="sprt",
    )
    found: dict[str, Any] = {x: row[None] for x, row in columns(estimate, run.realizations).items()}
    return SprtErrors(lower=np.array([lower]), upper=np.array([upper]), **found, **vars(run))
