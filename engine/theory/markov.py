"""A one-number statistic as a finite Markov chain, in float64.

The statistic lives on evenly spaced nodes from its lowest value up to the threshold. A step that
lands between two nodes is shared between them in proportion, and those shares are integrated
exactly. The error falls as the square of the spacing, which `extrapolate` removes and measures.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ...detectors.contract import Chain, Detector
from ...detectors.support.checks import InputError

MOST_CELLS = 1024
_FIRST_CELLS = (8, 64)
_NEGLIGIBLE = 1e-30
_PANEL = 32
"""States that are eliminated together, so that most of the work is one matrix product."""
_WORST_ERROR = 0.1
"""A larger error comes from cells that are wider than a step, and is itself far too low."""


class Step(NamedTuple):
    """One sample. State 0 is the start, and the nodes follow."""

    moves: np.ndarray
    """moves[i, j] is the probability of going from state i to state j with no alarm."""
    alarms: np.ndarray


class Grid:
    """The states of `chain` below `top`, a threshold on the log scale."""

    def __init__(self, chain: Chain, top: float, cells: int) -> None:
        snr = 10 ** (chain.snr_db / 10)
        self.slope = chain.gain * snr / (1 + snr)
        bottom = least_value(chain)
        self.alarms_at_once = top <= bottom
        self.nodes = np.linspace(bottom, bottom + 1 if self.alarms_at_once else top, cells + 1)
        self.carried = np.append(chain.start, chain.carry(self.nodes))
        # Where a sample of no energy would leave each state.
        self.lowest_landing = self.carried + _shift(chain)

    def step(self, power: float) -> Step:
        """The step on a sample whose energy is exponential with mean `power`."""
        states, scale = len(self.carried), self.slope * power
        moves = np.zeros((states, states))
        if self.alarms_at_once:
            return Step(moves, np.ones(states))
        spacing = self.nodes[1] - self.nodes[0]
        gaps = self.nodes - self.lowest_landing[:, None]
        beyond = np.exp(-np.maximum(gaps, 0) / scale)
        # The mean over each cell of the probability of landing beyond a point.
        certain = np.clip(-gaps[:, :-1], 0, spacing)
        cell_mean = (
            certain - scale * beyond[:, :-1] * np.expm1((certain - spacing) / scale)
        ) / spacing
        moves[:, 1:] = node_shares(1, cell_mean, beyond[:, -1])
        return Step(moves, beyond[:, -1])

    def fewest_cells(self) -> int:
        """Cells much wider than a step blur the chain, so that coarser grids tell nothing."""
        needed = 0.5 * (self.nodes[-1] - self.nodes[0]) / self.slope
        return 2 ** math.ceil(math.log2(np.clip(needed, *_FIRST_CELLS)))


def least_value(chain: Chain) -> float:
    return chain.floor if chain.floor > -math.inf else _shift(chain)


def _shift(chain: Chain) -> float:
    return chain.drift - math.log1p(10 ** (chain.snr_db / 10))


def node_shares(mass: np.ndarray | float, cell_mean: np.ndarray, alarms: np.ndarray) -> np.ndarray:
    """Share `mass` among the nodes, given the mean over each cell of the part that lands beyond."""
    first = np.broadcast_to(mass, alarms.shape)
    shares = -np.diff(np.concatenate([first[..., None], cell_mean, alarms[..., None]], -1))
    return np.where(shares > _NEGLIGIBLE, shares, 0)


def chain_of(detector: Detector) -> Chain:
    chain = detector.chain()
    if chain is None:
        raise InputError(
            f"{detector.name} has no exact solution, as only CUSUM, Shiryaev and other detectors "
            "that define chain() do. A subclass that changes behaviour does not inherit it. Use "
            "simulation, such as method=grid."
        )
    return chain


def log_threshold(detector: Detector, threshold: float) -> float:
    return math.log(threshold) if detector.scale == "linear" else threshold


class Solution(NamedTuple):
    values: np.ndarray
    errors: np.ndarray
    cells: int
    is_precise: bool = True
    """False if the limit on cells came before the precision."""


def largest_error(values: np.ndarray, errors: np.ndarray) -> float:
    return errors.max() / max(values.max(), 1e-300)


def extrapolate(
    solve: Callable[[Grid], np.ndarray],
    chain: Chain,
    top: float,
    precision: float,
    relative_error: Callable[[np.ndarray, np.ndarray], float] = largest_error,
) -> Solution:
    """Halve the spacing until `relative_error` of the non-negative values and errors is small.

    Each pair of grids is extrapolated to no spacing. The error is the last change in that limit.
    """
    cells = 2 * Grid(chain, top, 1).fewest_cells()
    coarse, fine = (solve(Grid(chain, top, count)) for count in (cells // 2, cells))
    while True:
        cells *= 2
        earlier, coarse, fine = _limit(coarse, fine), fine, solve(Grid(chain, top, cells))
        values = _limit(coarse, fine)
        # Two limits can agree by chance, so a part of the correction itself also counts.
        errors = np.abs(values - earlier) + 0.03 * np.abs(values - fine) + 1e-12 * values
        error = relative_error(values, errors)
        if error <= _WORST_ERROR and (error <= precision or cells == MOST_CELLS):
            return Solution(values, errors, cells, bool(error <= precision))
        if cells == MOST_CELLS:
            raise InputError(
                f"A chain of {MOST_CELLS} cells cannot resolve a log threshold of {top:.4g} for a "
                f"detector designed for {chain.snr_db:g} dB within {_WORST_ERROR:.0%}. Lower the "
                "threshold, or use simulation, such as method=grid."
            )


def on_cells(
    solve: Callable[[Grid], np.ndarray], chain: Chain, top: float, cells: int
) -> np.ndarray:
    """The values that `extrapolate` gives when it stops at `cells`."""
    return _limit(solve(Grid(chain, top, cells // 2)), solve(Grid(chain, top, cells)))


def _limit(coarse: np.ndarray, fine: np.ndarray) -> np.ndarray:
    """Richardson's extrapolation of the logarithms, as a rare event's error is in its exponent."""
    return fine * np.cbrt(np.divide(fine, coarse, out=np.ones_like(fine), where=coarse > 0))


def propagate(start: np.ndarray, matrix: np.ndarray, steps: int) -> np.ndarray:
    """start @ matrix^steps, squaring the matrix for as long as that is cheaper than stepping."""
    while steps > len(start) / 4:
        if steps % 2:
            start = start @ matrix
        matrix, steps = matrix @ matrix, steps // 2
        # Subnormal numbers would slow the next product down a hundredfold.
        matrix[matrix < 1e-150] = 0
    for _ in range(steps):
        start = start @ matrix
    return start


def mean_steps_to_alarm(step: Step) -> float:
    """The mean run length from the start, by eliminating states one at a time.

    Unlike a linear solve this never subtracts, so it stays accurate however rare alarms are.
    """
    # A state's row holds its mean stay and its chance to alarm, and then its moves.
    rows = np.column_stack([np.ones(len(step.alarms)), step.alarms, step.moves])
    moves = rows[:, 2:]
    for stop in range(len(rows), 1, -_PANEL):
        start = max(stop - _PANEL, 1)
        for state in reversed(range(start, stop)):
            # The column of an eliminated state holds how often each earlier one visits it.
            gone = slice(state + 1, stop)
            rows[state, : state + 2] += moves[state, gone] @ rows[gone, : state + 2]
            moves[:state, state] += moves[:state, gone] @ moves[gone, state]
            moves[:state, state] /= rows[state, 1 : state + 2].sum()
        rows[:start, : start + 2] += moves[:start, start:stop] @ rows[start:stop, : start + 2]
    return rows[0, 0] / rows[0, 1]
