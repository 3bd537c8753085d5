"""False-alarm rates that are too small to count, from independent populations of `Chains`.

Blocks are sorted into classes by how rare their rarest random number is, and each class has
populations of its own. An impulse in one block of a million, which no gradual climb would find,
is then common in some class. The spread between populations gives the error, and shows whether
the chains mix.
"""

import dataclasses
import itertools
import math
from collections.abc import Callable

import numpy as np

from ...detectors.block.contract import BlockDetector
from ...detectors.support.checks import InputError
from ..models.parts import doubt_about_tails
from ..models.source import source_of
from ..montecarlo import driver
from ..montecarlo.moments import unseen_error
from ..montecarlo.progress import Report, parts, stage
from ..montecarlo.runs import Run, joined
from ..montecarlo.simulation import REPLICATE
from ..montecarlo.streams import derived_seed
from .chains import SUMMARIES, Chains, directory_of
from .scenario import BlockScenario
from .trials import Tails

FINE_GRID = 8192
"""Reading a tail at a threshold costs the chains almost nothing."""
_FIRST_POPULATIONS = 10
_MOVES = (3, 12, 48)
_CLASS_RATIO, _ANY_RARITY = 100, 1e4
# A population that has come this close to the rate still has many chains beyond its threshold.
_OVERSHOOT = 4
# One population's standard deviation over its mean, for 1000 chains. It is near 0.2 if they mix.
_USUAL_SCATTER, _MOST_SCATTER = 0.5, 0.9
_MOST_ENTRIES, _ENTRIES_PER_POPULATION = 2**17 + 2**10, 2**23
_MARGIN, _MOST_GROWTH = 1.15, 16
_SEED_LABEL = 2
_LEAST_IN_UNKNOWN_TAILS = 1e-6

Watched = tuple[np.ndarray, np.ndarray]
"""Places on the grid, and the rate against which the error at each is measured."""


class SplittingFailed(InputError):
    """Splitting cannot be trusted for this statistic in this noise."""


@dataclasses.dataclass
class _Class:
    """The populations of one class of blocks, in one of the scenario's extremes."""

    chains: Chains
    extreme: int
    populations: int = 0
    sums: np.ndarray | float = 0.0
    variances: np.ndarray | float = 0.0

    @property
    def mean(self) -> np.ndarray:
        return np.asarray(self.sums) / self.populations

    @property
    def variance(self) -> np.ndarray:
        """Of one population."""
        return np.asarray(self.variances) / self.populations

    @property
    def cost(self) -> float:
        """About how many blocks one population evaluates."""
        chains = self.chains
        levels = math.log2(min(chains.rarities[1], 1) / self.mean[-1])
        return chains.population * (1 + max(levels, 0) * chains.moves)


class Splitting:
    """The tail of a statistic on noise, down to the rate `least`."""

    def __init__(
        self,
        detector: BlockDetector,
        absent: BlockScenario,
        least: float,
        seed: int,
        progress: bool | Report,
    ) -> None:
        self.detector, self.absent, self.least = detector, absent, least
        self.seed, self.progress = derived_seed(seed, _SEED_LABEL), progress
        for owner in (absent, source_of(absent).background):
            is_own = not type(owner).__module__.startswith("quicksense.")
            if is_own and not owner.has_smooth_tails and least < _LEAST_IN_UNKNOWN_TAILS:
                raise self.failure(doubt_about_tails(type(owner).__name__))
        is_long = absent.draws_iq(detector.needs_iq) and absent.size > _MOST_ENTRIES
        self._directories = (
            [] if is_long else [directory_of(detector, x) for x in absent.extremes()]
        )
        entries = max((x.entries for x in self._directories), default=absent.size)
        if entries > _MOST_ENTRIES:
            raise self.failure(f"a block has {entries:,} random numbers, and it takes 131,072")
        self.population = next(
            (n for n in (1000, 500) if n * entries < _ENTRIES_PER_POPULATION), 200
        )
        self._moves = _MOVES[0]
        self.grid = np.zeros(0)
        self._classes: list[_Class] = []
        self._runs: list[Run] = []

    def failure(self, reason: str) -> SplittingFailed:
        return SplittingFailed(
            f"Splitting cannot reach a false-alarm rate of {self.least:.3g} for "
            f"{self.detector.name} here, as {reason}. Choose a larger pfa, or count the alarms "
            f"with estimator=plain realizations={100 / self.least:.3g}."
        )

    def centre_and_spread(self) -> tuple[float, float]:
        """Of the statistic, from chains that do not climb."""
        self.grid = np.zeros(1)
        everything = _Class(self._chains(0, 0, _ANY_RARITY).replace(least_weight=2.0), 0)
        self._run(everything, _FIRST_POPULATIONS, 0).finished()
        return everything.mean[FINE_GRID], everything.mean[FINE_GRID + 1]

    def start(self, grid: np.ndarray) -> None:
        """Run the fewest populations of every class, and read them at these rising thresholds."""
        self.grid, self._runs = grid, []
        deepest = max(math.ceil(math.log(1 / self.least, _CLASS_RATIO) - 1e-9) - 1, 0)
        edges = [_ANY_RARITY, *(float(_CLASS_RATIO) ** -n for n in range(1, deepest + 1)), 0]
        self._classes = [
            _Class(self._chains(extreme, low, high), extreme)
            for extreme in range(len(self._directories))
            for high, low in itertools.pairwise(edges)
        ]
        for number, each in enumerate(parts(self._classes, self.progress)):
            self._runs.append(self._run(each, _FIRST_POPULATIONS, number).finished())

    def refine(
        self, watch: Callable[[Tails], Watched], precision: float | None, most: float
    ) -> Run:
        """Add populations until the relative `precision`, or until `most` blocks are evaluated.

        Populations that disagree too much start again with more moves, or else raise an error.
        """
        is_met = False
        for turn in itertools.count():
            places, rates = watch(self.tails(with_unseen=False))
            variances = np.array([x.variance[places] / rates**2 for x in self._classes])
            scatter = math.sqrt(variances.sum(0).max(initial=0) * self.population / 1000)
            counts = np.array([x.populations for x in self._classes])
            costs = np.array([x.cost for x in self._classes])
            is_met = precision is not None and ((1 / counts) @ variances <= precision**2).all()
            with stage(1 - 0.5**turn, 1 - 0.5 ** (turn + 1)):
                if scatter > _USUAL_SCATTER and self._moves != _MOVES[-1]:
                    self._moves = _MOVES[_MOVES.index(self._moves) + 1]
                    self.start(self.grid)
                    continue
                if scatter > _MOST_SCATTER:
                    raise self.failure("its chains stop mixing, so that independent runs disagree")
                more = _allocation(variances, counts, costs, precision, most)
                if is_met or not more.any() or not self._add(more):
                    break
        run = joined(self._runs)
        blocks = sum(x.populations * x.cost for x in self._classes)
        stopped = "precision" if is_met else "realizations"
        return dataclasses.replace(
            run, realizations=round(blocks), stopped="interrupted" if run.interrupted else stopped
        )

    def tails(self, with_unseen: bool = True) -> Tails:
        found, size = [], len(self.grid)
        for extreme in range(len(self._directories)):
            classes = [x for x in self._classes if x.extreme == extreme]
            value = np.minimum.accumulate(sum(x.mean[:size] for x in classes)).clip(0, 1)
            variance = sum(x.variance[:size] / x.populations for x in classes)
            capped = max(x.mean[FINE_GRID + SUMMARIES.index("capped")] for x in classes)
            error = np.sqrt(variance + with_unseen * self._unseen**2)
            found.append(Tails(value, error, capped=capped))
        return Tails.worst(found, is_occupied=False)

    @property
    def _unseen(self) -> float:
        """The error of a rate beyond the highest value that any chain reached."""
        return max(
            x.mean[-1] * unseen_error(x.populations * self.population) for x in self._classes
        )

    def _chains(self, extreme: int, low: float, high: float) -> Chains:
        return Chains(
            self.detector,
            self.absent.extremes()[extreme],
            self._directories[extreme],
            self.population,
            np.pad(self.grid, (0, FINE_GRID - len(self.grid)), "edge"),
            np.array([low, high], float),
            _OVERSHOOT * self.least,
            self._moves,
        )

    def _add(self, more: np.ndarray) -> bool:
        """Run more populations of each class, and say whether Ctrl-C let that finish."""
        try:
            for number in parts(np.flatnonzero(more).tolist(), self.progress):
                self._runs.append(self._run(self._classes[number], more[number], number))
                self._runs[-1].finished()
        except KeyboardInterrupt:
            self._runs.append(dataclasses.replace(self._runs[-1], stopped="interrupted"))
            return False
        return True

    def _run(self, of: _Class, populations: int, number: int) -> Run:
        estimate, run = driver.run(
            of.chains,
            realizations=int(populations) * REPLICATE,
            seed=derived_seed(derived_seed(self.seed, number), of.populations),
            progress=self.progress,
            label=f"{self.detector.name}, splitting",
        )
        count = run.realizations // REPLICATE
        of.sums += count * estimate["value"]
        of.variances += (count * estimate.error("value")) ** 2
        of.populations += count
        return run


def _allocation(
    variances: np.ndarray,
    counts: np.ndarray,
    costs: np.ndarray,
    precision: float | None,
    most: float,
) -> np.ndarray:
    """How many more populations each class needs, by Neyman's rule at the neediest threshold."""
    if not variances.any():
        return 0 * counts
    shares = np.sqrt(variances / costs[:, None])
    wanted = (shares * (costs @ shares)).max(1) * _MARGIN / (precision or 1e-9) ** 2
    wanted *= min(most / (costs @ wanted), 1)
    more = np.minimum(wanted, _MOST_GROWTH * counts) - counts
    more = np.where(more > 0, np.maximum(np.ceil(more), _FIRST_POPULATIONS), 0)
    affordable = max(most - costs @ counts, 0) / max(costs @ more, 1)
    more = np.floor(more * min(affordable, 1)).astype(int)
    return np.where(more >= _FIRST_POPULATIONS, more, 0)
