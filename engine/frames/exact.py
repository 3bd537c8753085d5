"""The frame scheme with CUSUM, without Monte Carlo.

Within a mode, the primary user and the statistic form a Markov chain. Each alarm restarts the
statistic, so the modes form a renewal process, and power series in the time of each alarm join
them. Series are multiplied and inverted through their values on a circle.
"""

import functools
import math
from typing import Any, NamedTuple

import numpy as np
import scipy

from ...detectors.change.cusum import Cusum
from ...detectors.support.checks import InputError
from ...detectors.support.shortcuts import behaves_like
from ..theory import markov
from .radio import Scheme
from .scenario import Switching

# Terms past the last one wanted wrap round with this weight. A smaller one amplifies rounding.
_ALIASING = 1e-11
_EXHAUSTED = 1e-14
_MOST_SINGLE_SAMPLES = 50_000


def has_known_occupancy(scenario: Switching) -> bool:
    return behaves_like(scenario, Switching) and scenario.duration is None


def is_solvable(scheme: Scheme) -> bool:
    scenario, vacate, resume = scheme.scenario, scheme.switch.vacate, scheme.switch.resume
    if scheme.sample_by_sample and scheme.scenario.horizon > _MOST_SINGLE_SAMPLES:
        return False
    return (
        has_known_occupancy(scenario)
        and scenario.has_exponential_energies
        and scenario.has_nominal_noise
        and not scenario.depths
        and behaves_like(vacate, Cusum)
        and behaves_like(resume, Cusum)
        and vacate.chain() is not None
        and vars(resume)["disappearance"]
    )


def durations(scheme: Scheme, point: np.ndarray, precision: float | None) -> markov.Solution:
    """Tint and Tsow at (Tse, Ttr, both thresholds). With no precision, from two coarse grids."""
    if not is_solvable(scheme):
        raise InputError(
            f"{scheme.switch.vacate.name} has no exact cost here. Only CUSUM on Switching has one, "
            "with no change to the behaviour of either: at one receiver, in ideal noise, with a "
            "Gaussian signal that does not fade and has no duration, and sample by sample only up "
            f"to a horizon of {_MOST_SINGLE_SAMPLES:,}. Use estimator=auto."
        )
    if point[0] + point[1] + 2 * scheme.guard >= scheme.scenario.horizon:
        return markov.Solution(single_frame(scheme.scenario, point[1]), np.zeros(2), 0)
    if min(point[2:]) <= 0:
        raise InputError(f"An exact cost needs thresholds above 0, but one is {min(point[2:]):g}.")
    chain, top = markov.chain_of(scheme.switch.vacate), max(point[2:])

    def solve(grid: markov.Grid) -> np.ndarray:
        return _durations(scheme, round(point[0]), round(point[1]), point[2:], len(grid.nodes) - 1)

    if precision is None:
        cells = 2 * markov.Grid(chain, top, 1).fewest_cells()
        return markov.Solution(markov.on_cells(solve, chain, top, cells), np.zeros(2), cells)
    return markov.extrapolate(solve, chain, top, precision)


def single_frame(scenario: Switching, t_tr: np.ndarray) -> np.ndarray:
    """Tint and Tsow of a radio that transmits for the first `t_tr` samples and never again."""
    interfered = scenario.mean_busy(t_tr)
    free = scenario.horizon - scenario.mean_busy(scenario.horizon)
    return np.maximum([interfered, free - (t_tr - interfered)], 0)


class _Turn(NamedTuple):
    """A mode's steps: `lead` samples, then `samples` that are sensed, then `trail` more."""

    lead: int
    samples: int
    trail: int
    design_snr_db: float
    threshold: float
    is_reversed: bool


def _durations(scheme: Scheme, t_se: int, t_tr: int, levels: np.ndarray, cells: int) -> np.ndarray:
    scenario, guard = scheme.scenario, scheme.guard
    vacate, resume = (vars(each)["snr_db"] for each in (scheme.switch.vacate, scheme.switch.resume))
    frame = t_se + t_tr + 2 * guard
    tick = 1 if scheme.sample_by_sample else frame
    ticks, channel = -(-scenario.horizon // tick), (scenario.snr_db, scenario.p, scenario.leaving)
    sending = _Turn(t_tr + guard, t_se, guard, vacate, levels[0], is_reversed=False)
    sensing = _Turn(0, tick, 0, resume, levels[1], is_reversed=True)
    lasts, vacates = _turn_series(*channel, sending, frame // tick, ticks, cells)
    _, resumes = _turn_series(*channel, sensing, 1, ticks, cells)

    # The first row of the inverse of (1 - cycle): the times at which transmission mode begins.
    loop = np.eye(2)[..., None] - _product(vacates, resumes)
    begins = np.array([[loop[1, 1], -loop[0, 1]]]) / (
        loop[0, 0] * loop[1, 1] - loop[0, 1] * loop[1, 0]
    )
    from_free, from_busy = _Circle(ticks).coefficients(_product(begins, lasts)[0])
    sent = np.minimum(t_tr, scenario.horizon - tick * np.arange(ticks))
    interfered = from_free @ scenario.mean_busy(sent) + from_busy @ scenario.mean_busy(sent, True)
    used = (from_free + from_busy) @ sent - interfered
    return np.maximum(
        [interfered, scenario.horizon - scenario.mean_busy(scenario.horizon) - used], 0
    )


@functools.lru_cache(64)
def _turn_series(
    snr_db: float, p: float, p_off: float, turn: _Turn, stride: int, ticks: int, cells: int
) -> tuple[np.ndarray, np.ndarray]:
    """The series of a step beginning and of the alarm, by the primary user at first and then."""
    moves, alarms = _step(snr_db, p, p_off, turn, cells)
    nodes, steps = cells + 1, -(-ticks // stride)
    mass = np.eye(2 * nodes)[::nodes]
    while len(mass) < 2 * steps and mass[-2:].sum() > _EXHAUSTED:
        mass = np.concatenate([mass, mass[: 2 * steps - len(mass)] @ moves])
        moves = moves @ moves
        moves[moves < 1e-150] = 0
    lasts, ends = np.zeros((2, 2, 2, ticks + stride))
    span = stride * (len(mass) // 2)
    lasts[..., :span:stride] = mass.reshape(-1, 2, 2, nodes).sum(-1).transpose(1, 2, 0)
    ends[..., stride : span + 1 : stride] = (mass @ alarms).reshape(-1, 2, 2).transpose(1, 2, 0)
    circle = _Circle(ticks)
    return circle.values(lasts[..., :ticks]), circle.values(ends[..., :ticks])


def _step(snr_db: float, p: float, p_off: float, turn: _Turn, cells: int) -> markov.Step:
    """Moves among (primary user, node), and alarms by the primary user's next state."""
    design = 10 ** (turn.design_snr_db / 10)
    sign = -1 if turn.is_reversed else 1
    # The energy that moves the statistic by exactly -cells, ..., cells nodes.
    rise = np.linspace(-turn.threshold, turn.threshold, 2 * cells + 1)
    energy = (turn.samples * math.log1p(design) + sign * rise) * (1 + design) / design
    terms = 2 ** math.ceil(math.log2(energy.max() + 10 * math.sqrt(energy.max()) + 30))
    mass, cumulative = _energy_law(snr_db, p, p_off, turn.lead, turn.samples, turn.trail, terms)
    count, level = np.arange(terms)[:, None], np.maximum(energy, 0)
    poisson = np.exp(scipy.special.xlogy(count, level) - level - scipy.special.gammaln(count + 1))
    below = cumulative @ poisson
    shortfall = (cumulative.cumsum(-1) - cumulative) @ poisson
    mean_below = np.diff(shortfall) / np.diff(energy)
    beyond, mean_beyond = (
        part if turn.is_reversed else mass[..., None] - part for part in (below, mean_below)
    )
    node = np.arange(cells + 1)
    alarms = beyond[..., 2 * cells - node]
    cell_mean = mean_beyond[..., cells + node[:-1] - node[:, None]]
    moves = markov.node_shares(mass[..., None], cell_mean, alarms).transpose(0, 2, 1, 3)
    return markov.Step(moves.reshape(2 * len(node), -1), alarms.transpose(0, 2, 1).reshape(-1, 2))


@functools.lru_cache(256)
def _energy_law(
    snr_db: float, p: float, p_off: float, lead: int, samples: int, trail: int, terms: int
) -> tuple[np.ndarray, np.ndarray]:
    """The primary user's moves over a step, and their parts with at most 0, 1, ... exponentials.

    A free sample's energy is one unit exponential, and a busy one's is a geometric number of them.
    """
    circle, busy_share = _Circle(terms), 1 / (1 + 10 ** (snr_db / 10))
    switch, z = np.array([[1 - p, p], [p_off, 1 - p_off]]), circle.values(np.eye(1, terms, 1)[0])
    one_sample = (
        np.column_stack([z, busy_share * z / (1 - (1 - busy_share) * z)])[..., None] * switch
    )
    before, after = (np.linalg.matrix_power(switch, count) for count in (lead, trail))
    series = before @ np.linalg.matrix_power(one_sample, samples) @ after
    weights = circle.coefficients(series.transpose(1, 2, 0))
    weights[..., :samples] = 0
    return np.linalg.matrix_power(switch, lead + samples + trail), weights.cumsum(-1)


class _Circle:
    """Between the first `terms` coefficients of a power series and its values inside |z| = 1."""

    def __init__(self, terms: int) -> None:
        self.size: Any = scipy.fft.next_fast_len(4 * terms, real=True)
        self.damping = np.exp(math.log(_ALIASING) / self.size * np.arange(terms))

    def values(self, coefficients: np.ndarray) -> np.ndarray:
        return np.fft.rfft(coefficients * self.damping, self.size)

    def coefficients(self, values: np.ndarray) -> np.ndarray:
        return np.fft.irfft(values, self.size)[..., : len(self.damping)] / self.damping


def _product(left: np.ndarray, right: np.ndarray) -> np.ndarray:
    """Of matrices whose entries are arrays."""
    return left[:, :1] * right[0] + left[:, 1:] * right[1]
