"""The radio that does without sensing: it transmits once, and is then silent to the horizon.

The primary user is off at first, so that can cost less than any radio that listens to a weak or
fast-changing signal. In the frame scheme it is a single frame, whose decision comes too late.
"""

from collections.abc import Callable

import numpy as np

from ...engine.frames.exact import has_known_occupancy, single_frame
from ...engine.frames.radio import Scheme
from ...engine.frames.simulation import ROWS
from .goal import Goal


def blind_points(scheme: Scheme, t_tr: np.ndarray, levels: np.ndarray) -> np.ndarray:
    """Single frames as rows of Tse, Ttr and both thresholds."""
    t_se = scheme.scenario.horizon - 2 * scheme.guard - t_tr
    return np.column_stack([t_se, t_tr, np.tile(levels, (len(t_tr), 1))])


def best_blind(
    scheme: Scheme,
    times: np.ndarray,
    goal: Goal,
    simulate: Callable[[np.ndarray], np.ndarray],
) -> tuple[int, float]:
    """The best of some ascending transmission times, and its score. `simulate` gives theirs."""
    if has_known_occupancy(scheme.scenario):
        costs = goal.score(*single_frame(scheme.scenario, times))
        return int(times[costs.argmin()]), float(costs.min())
    while True:
        tried = np.unique(np.geomspace(1, len(times), ROWS).round().astype(int) - 1)
        if len(times) <= ROWS:
            tried = np.arange(len(times))
        costs = simulate(times[tried])
        best = int(costs.argmin())
        if len(times) <= ROWS:
            return int(times[best]), float(costs[best])
        times = times[tried[max(best - 1, 0)] : tried[min(best + 1, len(tried) - 1)] + 1]
