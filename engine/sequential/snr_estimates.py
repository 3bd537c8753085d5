"""How well a detector's running estimate of the SNR tracks the truth."""

import dataclasses
from typing import TYPE_CHECKING, Any, ClassVar

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from ...detectors.contract import Detector
from ...detectors.support import checks
from ..kernels.one_kernel import in_one_kernel
from ..models.scenarios import Scenario
from ..montecarlo import driver
from ..montecarlo.progress import Report
from ..montecarlo.simulation import Lanes, Tally, Workload
from ..result import Result
from . import figures
from .paths import BLOCK, Paths, Walk, row_of
from .watch import Watch

if TYPE_CHECKING:
    from matplotlib.axes import Axes


_LONGEST_HORIZON = 100_000
_DEFAULT_REALIZATIONS = 4000


@dataclasses.dataclass(frozen=True)
class SnrError(Result):
    """One value per sample, from the first to the horizon."""

    axes: ClassVar = {"time": "times"}

    times: np.ndarray
    mse: np.ndarray
    """The mean squared difference between the estimate and the linear SNR after the change."""
    mse_se: np.ndarray

    def plot(self, ax: "Axes | None" = None, *, label: str | None = None, **line: Any) -> "Axes":
        """Draw the mean squared error against the sample."""
        return figures.snr_error(self.to_table(), "").plot(ax, label, line, self.rate)


class SquaredErrors(Watch):
    """One point per sample. `rows` is the horizon, rounded up to whole blocks."""

    rows: int

    def workload(self) -> Workload:
        workload = super().workload()
        return workload._replace(stored=workload.stored + 4 * self.rows)

    @property
    def fields(self) -> tuple[str, ...]:
        return ("mse",)

    @property
    def points(self) -> int:
        return self.rows

    def add_tile(self, tally: Tally, lanes: Lanes) -> Tally:
        never = jnp.float32(jnp.inf)
        walk = Walk(self.detector, self.scenario, self.estimator, lanes, never, ("snr",))

        def add(sums: jax.Array, row: jax.Array, now: Paths) -> jax.Array:
            squares = walk.truth.weight * (now.extras["snr"] - walk.truth.snr) ** 2
            total = row_of(sums, now.time + row) + tally.by_column(squares)
            return lax.dynamic_update_index_in_dim(sums, total, now.time + row, 0)

        def finish(sums: jax.Array) -> tuple[jax.Array, jax.Array]:
            paths, sums = walk.finish(sums, add)
            return jnp.isnan(paths.peak), sums

        failed, sums = in_one_kernel(finish, tally.sums["mse"])
        return tally._replace(sums={"mse": sums}).failing(failed)


def snr_error(
    detector: Detector,
    scenario: Scenario,
    *,
    realizations: int | float | None = None,
    seed: int = 0,
    progress: bool | Report = True,
) -> SnrError:
    """The mean squared error of the detector's extra `snr` at each sample, with no alarms.

    The scenario is usually a `FixedChange`. By default there are 4000 realizations.
    """
    horizon = checks.whole_number("horizon", scenario.horizon, 1, _LONGEST_HORIZON)
    estimate, run = driver.run(
        SquaredErrors(detector, scenario, "plain", rows=horizon + -horizon % BLOCK),
        realizations=_DEFAULT_REALIZATIONS if realizations is None else realizations,
        seed=seed,
        progress=progress,
        label=detector.name,
    )
    found = estimate.at(slice(horizon)).columns("mse")
    return SnrError(**vars(run), times=np.arange(1, horizon + 1), **found)
