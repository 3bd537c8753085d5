"""Thresholds around the wanted false-alarm rates, from the exact law or from pilot runs."""

import contextlib
import functools
import math
from collections.abc import Callable
from typing import Any

import numpy as np
import scipy

from ...detectors.block.contract import BlockDetector, Law
from ...detectors.support.checks import InputError, number_list
from ..montecarlo.streams import derived_seed
from .rare_rates import DEFAULT_MOST_BLOCKS, RareThresholds
from .scenario import BlockScenario
from .splitting import SplittingFailed
from .trials import GRID, Tails, simulate

MOST_RATES = 256
_FEWEST_EVENTS, _USUAL_EVENTS, _PILOT_EVENTS = 25, 100, 10
MAX_AUTO_REALIZATIONS = 10**7
_LEAST_COUNTED_RATE = 1e-4
_MOST_PILOTS = 3
_FLOAT32_MARGIN = 4e-6
_SMALLEST_UNIT, _REACH = 1e-30, 70.0


def check_rates(pfa: Any) -> np.ndarray:
    return number_list("pfa", pfa, 1e-15, 1 - 1e-6, MOST_RATES)


def exact_tails(
    detector: BlockDetector, scenario: BlockScenario, thresholds: np.ndarray
) -> Tails | None:
    laws = [extreme.law() for extreme in scenario.extremes()]
    return _tails_under(detector, laws, scenario.is_occupied, thresholds)


def _tails_under(
    detector: BlockDetector, laws: list[Law | None], is_occupied: bool, thresholds: np.ndarray
) -> Tails | None:
    found = []
    for law in laws:
        if law is None or (tail := detector.tail(thresholds, law)) is None:
            return None
        found.append(Tails(np.asarray(tail), np.zeros(len(tail))))
    return Tails.worst(found, is_occupied)


def exact_grid(
    detector: BlockDetector, scenario: BlockScenario, rates: np.ndarray
) -> np.ndarray | None:
    """A close pair of thresholds around each rate's, which for a discrete statistic is a jump."""
    # A law keeps its quadrature, so every step of the search takes the same one.
    laws = [extreme.law() for extreme in scenario.extremes()]
    tails_at = functools.partial(_tails_under, detector, laws, scenario.is_occupied)
    if tails_at(np.zeros(1)) is None:
        return None

    def tail(thresholds: np.ndarray) -> np.ndarray:
        tails = tails_at(thresholds)
        assert tails is not None
        return tails.value

    def side(place: np.ndarray, rates: np.ndarray) -> np.ndarray:
        """Only the sign counts, so that a rate on a flat step of the tail finds that step's end."""
        is_low = tail(unit * np.sinh(place).ravel()).reshape(np.shape(place)) >= rates
        return np.where((is_low | (place == -_REACH)) & (place < _REACH), 1.0, -1.0)

    from scipy.optimize.elementwise import find_root

    unit, limits = _unit(tail), {"xatol": _FLOAT32_MARGIN / 8, "xrtol": 0}
    low, high = find_root(side, (-_REACH, _REACH), args=(rates,), tolerances=limits).bracket
    return np.unique(unit * np.sinh([low - _FLOAT32_MARGIN, high + _FLOAT32_MARGIN]))


def _unit(tail: Callable[[np.ndarray], np.ndarray]) -> float:
    """1, or about the statistic's size if that is far smaller, as in watts."""
    unit = 1.0
    while unit > _SMALLEST_UNIT:
        below, above = tail(np.array([-unit, unit]) / 100)
        if below - above < 0.999:
            break
        unit /= 100
    return unit


def is_countable(rate: float, realizations: int | None = None) -> bool:
    """Whether plain simulation resolves the rate, within `realizations` or the usual limit."""
    if realizations is None:
        return MAX_AUTO_REALIZATIONS * rate >= _USUAL_EVENTS * (1 - 1e-9)
    return realizations * rate >= _FEWEST_EVENTS * (1 - 1e-9)


def is_too_rare(rate: float, realizations: int | None) -> bool:
    """Whether splitting is the better way to a threshold."""
    if realizations is None:
        return rate < _LEAST_COUNTED_RATE
    return rate < _LEAST_COUNTED_RATE and not is_countable(rate, realizations)


def needed_realizations(
    detector: BlockDetector, rates: np.ndarray, realizations: Any, name: str = "pfa"
) -> int:
    """How many plain runs should set the thresholds. Too extreme a rate is refused."""
    rarest = float(np.minimum(rates, 1 - rates).min())
    usual = math.ceil(_USUAL_EVENTS / rarest * (1 - 1e-12))
    if not is_countable(rarest, realizations):
        raise InputError(
            f"{detector.name} has no exact law here, so simulation must resolve a probability of "
            f"{rarest:g}. Set realizations={usual:.3g} to find it within 10%, or choose a less "
            f"extreme {name}."
        )
    return usual


def pilot_grid(
    detector: BlockDetector, scenario: BlockScenario, rates: np.ndarray, seed: int, progress: Any
) -> np.ndarray:
    """Thresholds whose rates of alarm lie closely around `rates`, on samples of their own."""

    def pilot(grid: np.ndarray, count: float) -> tuple[Tails, int]:
        options = {"seed": derived_seed(seed, 1), "progress": progress}
        tails, run = simulate(detector, scenario, grid, realizations=math.ceil(count), **options)
        run.finished()
        return tails, run.realizations

    first, _ = pilot(np.zeros(GRID), 1)
    spread = max(first.spread, 1e-6 * abs(first.mean), _SMALLEST_UNIT)
    grid = first.mean + spread * np.sinh(np.linspace(-3.5, 5.5, GRID))
    # Serial trials are too slow to be run often enough for a finer grid to matter.
    if not detector.in_lockstep:
        return grid
    odds = scipy.special.logit(rates)
    for _ in range(_MOST_PILOTS):
        tails, count = pilot(grid, _PILOT_EVENTS / np.minimum(rates, 1 - rates).min())
        seen = scipy.special.logit((tails.value * count + 0.5) / (count + 1))
        wanted = np.linspace(odds.min() - 1.5, odds.max() + 1.5, GRID - GRID // 4)
        after = (-seen).searchsorted(-odds).clip(1, len(seen) - 1)
        grid = np.union1d(
            np.interp(-wanted, -seen, grid),
            grid[np.linspace(0, len(grid) - 1, GRID // 4).astype(int)],
        )
        if (seen[after - 1] - seen[after]).max() < 1:
            break
    return grid


def threshold_at(detector: BlockDetector, absent: BlockScenario, pfa: float, seed: int) -> float:
    """Calibrate one threshold by simulation, to a rate within about 15%."""
    rates = np.array([pfa])
    # Recorded noise often defeats splitting, so it is tried only where counting is far dearer.
    if not is_countable(10 * pfa):
        with contextlib.suppress(SplittingFailed):
            rare = RareThresholds(detector, absent, rates, seed, True)
            rare.refine(0.1, DEFAULT_MOST_BLOCKS).finished()
            if rare.is_resolved:
                grid, alarms = rare.tails()
                return float(read_at_rates(grid, alarms, alarms, rates)["threshold"][0])
    grid = pilot_grid(detector, absent, rates, seed, True)
    alarms, run = simulate(
        detector, absent, grid, realizations=math.ceil(50 / pfa), seed=seed, progress=True
    )
    run.finished()
    return float(read_at_rates(grid, alarms, alarms, rates)["threshold"][0])


def read_at_rates(
    grid: np.ndarray, alarms: Tails, detections: Tails, rates: np.ndarray, ends: Any = (0, 1)
) -> dict[str, np.ndarray]:
    """The true rate at the chosen threshold is uncertain, which moves Pd by the `shift`."""
    slack = _at_rates(alarms.value, alarms.error, rates)

    def with_error(values: np.ndarray, *ends: Any) -> tuple[np.ndarray, np.ndarray]:
        low, middle, high = (
            _at_rates(alarms.value, values, rates + n * slack, *ends) for n in (-1, 0, 1)
        )
        return middle, np.abs(high - low) / 2

    (threshold, threshold_se), (pd, shift) = with_error(grid), with_error(detections.value, ends)
    pd_se = np.hypot(_at_rates(alarms.value, detections.error, rates), shift)
    columns = {"threshold": threshold, "threshold_se": threshold_se, "pd": pd, "pd_se": pd_se}
    return columns | {"shift": shift}


def _at_rates(
    pfa: np.ndarray, values: np.ndarray, rates: np.ndarray, ends: Any = (None, None)
) -> np.ndarray:
    """Read `values` where the falling `pfa` meets each rate.

    Between thresholds this is the test that picks one of the two at random, so it holds for a
    discrete statistic too. `ends` are the values when it never and always alarms.
    """
    never, always = (
        own if end is None else end for end, own in zip(ends, values[[-1, 0]], strict=True)
    )
    return np.interp(rates, [0, *pfa[::-1], 1], [never, *values[::-1], always])
