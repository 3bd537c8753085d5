"""The false-alarm rate of a block detector that is held at a required Pd."""

import time
from typing import Any

import numpy as np

from ...detectors.block.contract import BlockDetector
from ..montecarlo.runs import Run, joined
from ..montecarlo.streams import derived_seed
from ..sequential.exact import exact_run
from . import calibration
from .scenario import BlockScenario
from .trials import Tails, check_pair, simulate


def pfa_at_pd(
    detector: BlockDetector,
    scenario: BlockScenario,
    pd: float,
    *,
    may_be_exact: bool,
    realizations: int,
    seed: int,
    progress: Any,
) -> tuple[dict[str, float], Run]:
    """`threshold`, `pfa` and their errors. This is a ROC's calibration with the hypotheses swapped.

    The error of Pfa includes that of the threshold.
    """
    check_pair(detector, scenario)
    started, rates, runs = time.perf_counter(), np.array([pd]), []
    grid = calibration.exact_grid(detector, scenario, rates)
    if grid is None:
        grid = calibration.pilot_grid(detector, scenario, rates, seed, progress)

    def tails(hypothesis: BlockScenario, seed: int) -> Tails:
        if may_be_exact and (exact := calibration.exact_tails(detector, hypothesis, grid)):
            return exact
        found, run = simulate(
            detector, hypothesis, grid, realizations=realizations, seed=seed, progress=progress
        )
        runs.append(run.finished())
        return found

    read = calibration.read_at_rates(
        grid, tails(scenario, seed), tails(scenario.absent(), derived_seed(seed, 0)), rates
    )
    names = "threshold", "threshold_se", "pd", "pd_se"
    found = {name.replace("pd", "pfa"): float(read[name][0]) for name in names}
    return found, joined(runs or [exact_run(started)])
