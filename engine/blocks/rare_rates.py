"""Thresholds for false-alarm rates that only splitting reaches, and such rates at thresholds."""

import numpy as np
import scipy

from ...detectors.block.contract import BlockDetector
from ..montecarlo.progress import Report, stage
from ..montecarlo.runs import Run
from .scenario import BlockScenario
from .splitting import FINE_GRID, Splitting, Watched
from .trials import GRID, Tails

LEAST_RATE = 1e-12
"""The smallest that can be asked of splitting."""
LEAST_MEASURED = 1e-10
"""At a given threshold, a smaller rate is not followed to any precision."""
DEFAULT_MOST_BLOCKS = 3 * 10**7
_WIDEST_CELL = 1.25
_MOST_ZOOMS = 4
_LARGEST = 2e30


class RareThresholds:
    """Finds where a statistic's tail meets `rates`, as precisely as is asked."""

    def __init__(
        self,
        detector: BlockDetector,
        absent: BlockScenario,
        rates: np.ndarray,
        seed: int,
        progress: bool | Report,
    ) -> None:
        self.rates = rates
        self._steep_tops = np.zeros(0)
        """The tail at the start of each cell that was divided. At a jump it stays as it was."""
        self.splitting = Splitting(detector, absent, rates.min(), seed, progress)
        with stage(0, 0.05):
            centre, spread = self.splitting.centre_and_spread()
        # Steps of 0.003 spreads near the centre, and of 0.3% from there out to any heavy tail.
        places = np.append(np.linspace(-8, 13, FINE_GRID - 512), np.linspace(13.1, 140, 512))
        with stage(0.05, 1):
            self._start(centre + max(spread, 1e-4 * abs(centre), 1e-30) * np.sinh(places))

    def refine(self, precision: float | None, most: float) -> Run:
        run = self.splitting.refine(self._watched, precision, most)
        for _ in range(0 if run.interrupted else _MOST_ZOOMS):
            if not self._zoom():
                break
            run = self.splitting.refine(self._watched, precision, most)
        return run

    def tails(self) -> tuple[np.ndarray, Tails]:
        """The few thresholds that matter for the rates, and the tail at them."""
        tails = self.splitting.tails()
        odds = scipy.special.logit([self.rates.min(), self.rates.max()])
        around = scipy.special.expit(np.linspace(odds[0] - 1.5, odds[1] + 1.5, GRID * 5 // 8))
        below = _cells(tails, self.rates)
        places = np.unique([*_cells(tails, around), *below, *below + 1])
        return self.splitting.grid[places], tails.at(places)

    @property
    def is_resolved(self) -> bool:
        """False if the chains ended short of the rates, at the highest value that they found."""
        tails = self.splitting.tails()
        return bool(tails.value[_cells(tails, self.rates) + 1].all())

    def check_resolved(self, alarms: Tails, detections: list[Tails]) -> None:
        """That value may be the statistic's largest, unless the signal takes it further."""
        goes_beyond = any(found.value[alarms.value == 0].any() for found in detections)
        if goes_beyond and not self.is_resolved:
            rate = alarms.value[alarms.value > 0].min(initial=1)
            raise self.splitting.failure(
                f"its chains find nothing rarer than {rate:.2g}. A recording of the noise may be "
                "too short, or the statistic may rise in steps that are too steep"
            )

    def _start(self, grid: np.ndarray) -> None:
        grid = np.unique(grid.clip(-_LARGEST, _LARGEST).astype(np.float32))
        self.splitting.start(grid.astype(float))

    def _watched(self, tails: Tails) -> Watched:
        below = _cells(tails, self.rates)
        scales = np.maximum(tails.value[below], self.rates), self.rates
        return np.append(below, below + 1), np.concatenate(scales)

    def _zoom(self) -> bool:
        """Read the same populations more finely where the tail is steep, unless that is a jump."""
        grid, tails = self.splitting.grid, self.splitting.tails()
        below = _cells(tails, self.rates)
        high, low = tails.value[below], tails.value[below + 1]
        is_steep = high > _WIDEST_CELL * low
        # Kernels may round one value differently, so a jump stays well inside its cell.
        is_steep &= grid[below + 1] - grid[below] > 1e-4 * np.abs(grid[below])
        is_steep &= ~np.isclose(high[:, None], self._steep_tops, 0.3, 0).any(1)
        if not is_steep.any():
            return False
        self._steep_tops = np.append(self._steep_tops, high[is_steep])
        cells = np.unique(below[is_steep])
        ends = grid[np.clip([cells - 1, cells + 2], 0, len(grid) - 1)]
        kept = np.union1d(self.tails()[0], np.append(grid[:: len(grid) // 2048 + 1], grid[-1]))
        finest = (ends[1] - ends[0]) / (1e-5 * np.abs(ends).max(0))
        counts = np.minimum(finest, (FINE_GRID - len(kept)) // len(cells)).astype(int)
        self._start(np.concatenate([kept, *map(np.linspace, *ends, counts)]))
        return True


def _cells(tails: Tails, rates: np.ndarray) -> np.ndarray:
    """The last threshold at which the tail still reaches each rate."""
    return ((-tails.value).searchsorted(-rates, "right") - 1).clip(0, len(tails.value) - 2)


def rare_tails(
    detector: BlockDetector,
    absent: BlockScenario,
    thresholds: np.ndarray,
    watched: np.ndarray,
    precision: float | None,
    most: float,
    seed: int,
    progress: bool | Report,
) -> tuple[Tails, Run]:
    """The tail at any thresholds, to a relative `precision` at the places `watched`."""
    grid, order = np.unique(thresholds, return_inverse=True)

    def watch(tails: Tails) -> Watched:
        places = order[watched][tails.value[order[watched]] >= LEAST_MEASURED]
        return places, tails.value[places]

    splitting = Splitting(detector, absent, LEAST_MEASURED, seed, progress)
    with stage(0, 0.6):
        splitting.start(grid)
    with stage(0.6, 1):
        run = splitting.refine(watch, precision, most)
    return splitting.tails().at(order), run
