"""The least cost of any half-duplex radio, by backward induction over its posterior.

The cost to go is concave in the probability that the primary user was on at the last sample. It is
held on nodes and joined by straight lines, whose mean over a sensed sample is integrated exactly.
So every grid gives a cost under the true one, and two grids give the gap.
"""

import collections
import dataclasses
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import scipy

from ...detectors.schedule import NEVER, check_limit
from ...detectors.support import checks
from ..display.listing import Layout
from ..display.tabular import Tabular, fields_as_row
from ..penalties import DEFAULT_PENALTIES, Penalties
from . import figures
from .exact import has_known_occupancy
from .scenario import Switching

if TYPE_CHECKING:
    from matplotlib.axes import Axes


_NODES = 500
_ENERGY_CELLS = 20_000
_MOST_STEPS, _MOST_AGES, _LONGEST_GUARD = 50_000, 200, 5000
_STEPS_PER_CHECK, _SETTLED = 128, 1e-5


@dataclasses.dataclass(frozen=True)
class CostFloor(Tabular):
    """No radio that pays a guard at every turn between sending and sensing costs less."""

    gc: float
    gc_se: float
    """The error of the grid, which is not random."""
    threshold: float
    """The log odds at which the best radio stops sending, while the horizon is far."""
    resume_threshold: float

    def to_table(self) -> dict[str, np.ndarray]:
        return fields_as_row(self, "gc", "gc_se", "threshold", "resume_threshold")

    def plot(self, ax: "Axes | None" = None, *, label: str | None = None, **line: Any) -> "Axes":
        """Draw the floor across the axes, such as those of `FrameCosts.plot`."""
        return figures.floor_line(self.gc).plot(ax, label, line)

    def _layout(self) -> Layout:
        return Layout(facts="exact, the least cost of any radio")


def has_floor(scenario: Switching, guard: int = 1) -> bool:
    """Whether samples are independent given the user's state, with an energy of known law."""
    is_one_law = scenario.receivers == 1 or not (
        scenario.impulse_probability or scenario.shares_waveform or np.ptp(scenario.gains)
    )
    memory = 10 / (scenario.p + scenario.leaving)
    return (
        has_known_occupancy(scenario)
        and scenario.is_gaussian
        and scenario.has_steady_gain
        and scenario.noise is None
        and not (scenario.depths or scenario.noise_uncertainty_db)
        and is_one_law
        and guard <= _LONGEST_GUARD
        and min(scenario.horizon, memory) <= _MOST_STEPS
    )


def cost_floor(
    scenario: Switching,
    *,
    guard: int = 1,
    max_t_tr: int | None = None,
    penalties: Penalties = DEFAULT_PENALTIES,
) -> CostFloor:
    """The least GC of a radio that knows the scenario, and may send or sense at every sample.

    It sends the first sample, and sends or senses at least one between two guards. A `max_t_tr` of
    up to 200 limits each transmission. A longer one is left out, which can only lower the floor.
    """
    checks.instance("The scenario", scenario, Switching, "engine.Switching(snr_db=5)")
    checks.instance("penalties", penalties, Penalties, "engine.Penalties(0.5, 0.14)")
    guard, limit = checks.whole_number("guard", guard, 0, scenario.horizon), check_limit(max_t_tr)
    if not has_floor(scenario, guard):
        raise checks.InputError(
            "The least cost is not known here. It needs a Gaussian signal that does not fade and "
            "has no duration, in white Gaussian noise of known power, with impulses or with equal "
            f"receivers. The guard is at most {_LONGEST_GUARD:,}, and the horizon or 10 / (p + "
            f"p_off) at most {_MOST_STEPS:,}. Simulate the adaptive scheme instead."
        )
    ages = limit if limit is not None and limit <= _MOST_AGES else None
    ratios = _ratio_law(scenario)
    coarse, fine = (
        _Induction(scenario, ratios, nodes, guard, ages, penalties).solve()
        for nodes in (_NODES // 2, _NODES)
    )
    # The gap falls as the square of the spacing, or at worst as the spacing.
    rise = fine.gc - coarse.gc
    return dataclasses.replace(fine, gc=fine.gc + rise / 3, gc_se=fine.gc_se + abs(rise) * 2 / 3)


class _RatioLaw(NamedTuple):
    log_ratio: np.ndarray
    """Ascending values of one sample's ln L."""
    below: np.ndarray
    """The probability of at most each, on a free and on a busy channel."""


def _ratio_law(scenario: Switching) -> _RatioLaw:
    """From narrow cells of the summed energy, in the order of their likelihood ratios."""
    count, share = scenario.receivers, scenario.impulse_probability
    noise = 10 ** (scenario.noise_db / 10) + np.array([0, 10 ** (scenario.impulse_db / 10)])
    powers = noise + np.array([[0], [10 ** (scenario.receiver_snr_db / 10)]])
    least, most = scipy.special.gammaincinv(count, [1e-9, 1 - 1e-12])
    energy = np.geomspace(least * powers.min(), most * powers.max(), _ENERGY_CELLS)
    above = scipy.special.gammaincc(count, energy / powers[..., None])
    cells = -np.diff(np.einsum("i,hie->he", [1 - share, share], above), prepend=1, append=0)
    cells = cells[:, cells.max(0) > 1e-14].clip(1e-300)
    log_ratio = np.log(cells[1] / cells[0])
    order = log_ratio.argsort()
    return _RatioLaw(log_ratio[order], cells[:, order].cumsum(1))


class _Induction:
    """Every array holds a cost to go at each node of the last sample's posterior."""

    def __init__(
        self,
        scenario: Switching,
        ratios: _RatioLaw,
        nodes: int,
        guard: int,
        ages: int | None,
        penalties: Penalties,
    ) -> None:
        self.scenario, self.guard, self.ages, self.penalties = scenario, guard, ages, penalties
        # A posterior far under p, or within p_off of 1, is forgotten at the next sample.
        low, high = min(scenario.p, 0.25), 1 - min(scenario.leaving, 0.25)
        # The cost bends most at the low odds where the radio turns, so nodes are closest there.
        ends, steps = scipy.special.logit([low, high]), np.linspace(0, 1, nodes)
        places = scipy.special.expit(ends[0] + np.ptp(ends) * (0.4 * steps + 0.6 * steps**6))
        self.nodes = (places - places[0]) / (places[-1] - places[0])
        self.busy = self._drifted(1)
        self.sensing = self._sensing(ratios)
        self.sending, self.guarding = self._shares(self.busy), self._shares(self._drifted(guard))

    def solve(self) -> CostFloor:
        """`gc_se` is what may be lost by carrying a settled cost per sample to the horizon."""
        horizon, guard, ended = self.scenario.horizon, self.guard, np.zeros(len(self.nodes))
        interfering = self.penalties.interference * self.busy
        idle, whole_guard = self._idle(1), self._idle(guard)
        # While sending there is a column for each count of samples sent, less 1.
        sending, sensing = np.zeros((len(ended), self.ages or 1)), ended
        past_guard = collections.deque([(ended, ended)], guard + 1)
        earlier, rest, doubt = np.zeros(sending.size + sensing.size), 0.0, 0.0
        stopping, resuming, checked = sending, sensing, 0
        for left in range(1, horizon):
            send = interfering[:, None] + self.sending @ sending
            sense = idle + self.sensing @ sensing
            past_guard.append((send[:, 0].copy(), sense))
            turn = whole_guard if left >= guard else self._idle(left)
            to_send, to_sense = (turn + self.guarding @ cost for cost in past_guard[0])
            if self.ages is not None:
                send = np.column_stack([send[:, 1:], to_sense + np.inf])
            stopping, resuming = send - to_sense[:, None], sense - to_send
            sending, sensing = np.minimum(send, to_sense[:, None]), np.minimum(sense, to_send)
            if left % _STEPS_PER_CHECK == 0 and left > guard:
                now = np.append(sending, sensing)
                growth = (now - earlier) / (left - checked)
                low, high = (horizon - 1 - left) * np.array([growth.min(), growth.max()])
                if high - low <= _SETTLED * (now[0] + low) or left > _MOST_STEPS:
                    rest, doubt = low, high - low
                    break
                earlier, checked = now, left
        # The level to stop at is that of a transmission that is about to reach its limit.
        stop = self._crossing(stopping[:, max((self.ages or 1) - 2, 0)])
        return CostFloor(float(sending[0, 0] + rest), float(doubt), stop, self._crossing(-resuming))

    def _crossing(self, gain: np.ndarray) -> float:
        """The log odds at which `gain` first rises over 0."""
        if not (above := np.flatnonzero(gain > 1e-9 * self.penalties.total(1.0, 1.0))).size:
            return NEVER
        if above[0] == 0:
            return -NEVER
        pair = slice(above[0] - 1, above[0] + 1)
        level = scipy.special.logit(np.interp(0, gain[pair], self.nodes[pair]))
        return float(np.clip(level, -NEVER, NEVER))

    def _drifted(self, samples: int) -> np.ndarray:
        both = self.scenario.p + self.scenario.leaving
        share = self.scenario.p / both
        return (share + (self.nodes - share) * (1 - both) ** samples).clip(0, 1)

    def _idle(self, samples: int) -> np.ndarray:
        """The cost of sending none of the next samples."""
        from_free, from_busy = (self.scenario.mean_busy(samples, x) for x in (False, True))
        return self.penalties.waste * (samples - from_free - (from_busy - from_free) * self.busy)

    def _shares(self, posteriors: np.ndarray) -> Any:
        """The matrix that reads a cost at each of these."""
        nodes, rows = self.nodes, np.arange(len(self.nodes))
        cell = (nodes.searchsorted(posteriors) - 1).clip(0, len(nodes) - 2)
        upper = (posteriors - nodes[cell]) / np.diff(nodes)[cell]
        places = np.tile(rows, 2), np.append(cell, cell + 1)
        return scipy.sparse.csr_array((np.append(1 - upper, upper), places), (len(rows),) * 2)

    def _sensing(self, ratios: _RatioLaw) -> np.ndarray:
        """The matrix that takes a cost's mean over the next sample, once it is sensed."""
        edges = scipy.special.logit(self.nodes[1:-1]) - scipy.special.logit(self.busy)[:, None]
        place = ratios.log_ratio.searchsorted(edges)
        below = np.insert(ratios.below, 0, 0, 1)[:, place]
        free, busy = np.diff(below, prepend=0, append=1)
        busy = busy * self.busy[:, None]
        whole = busy + free * (1 - self.busy[:, None])
        upper = (busy - whole * self.nodes[:-1]) / np.diff(self.nodes)
        none = np.zeros(len(self.nodes))
        return np.column_stack([whole - upper, none]) + np.column_stack([none, upper])
