"""Warm times to a long mean run length, and a plain Numba loop's to the same error."""

import functools
from typing import Any

import numba
import numpy as np
from timing import fastest, figures, header, on_all_cores, row

from quicksense import detectors as d, engine as e, optim


class Average(d.Detector):
    def init(self) -> float:
        return 1.0

    def step(self, state: Any, observation: d.Observation) -> tuple[Any, Any]:
        level = 0.95 * state + 0.05 * observation.energy
        return level, level


CASES = {
    "Moving average": (Average(), 2.41, e.Appearance()),
    "GLR-CUSUM": (d.glr_cusum(), 19.7, e.Appearance()),
    "Moving average, 1% impulses": (Average(), 88, e.Appearance(impulse_probability=0.01)),
    "CUSUM, noise correlation 0.5": (d.cusum(0), 33.3, e.Appearance(noise_correlation=0.5)),
    "First of four CUSUMs": (d.k_out_of_n(d.cusum(0), 1), 19.5, e.Appearance(gains_db=[0] * 4)),
}
MILLION = 2.0
"""The moving average's threshold for a mean of about 10^6."""


@numba.njit(fastmath=True, nogil=True)
def plain_lengths(random: Any, count: int) -> np.ndarray:
    lengths = np.zeros(count)
    for run in range(count):
        level, steps = 1.0, 0
        while level < MILLION:
            level, steps = 0.95 * level + 0.05 * random.standard_exponential(), steps + 1
        lengths[run] = steps
    return lengths


if __name__ == "__main__":
    times = functools.partial(e.mean_time_to_false_alarm, progress=False)
    header("Detector and noise", "Mean", "Estimator", "Error", "Seconds")
    for name, (detector, threshold, air) in CASES.items():
        run = functools.partial(times, detector, threshold, scenario=air, precision=0.02)
        seconds, found = fastest({name: run})[name]
        error = f"{found.mtfa_se[0] / found.mtfa[0]:.1%}"
        row(name, f"{found.mtfa[0]:.2g}", found.estimator, error, *figures([seconds]))

    (seconds, found), (plain_seconds, parts), (search_seconds, _) = fastest(
        {
            "ours": lambda: times(Average(), MILLION),
            "numba": lambda: on_all_cores(plain_lengths, 1000),
            "target": lambda: optim.threshold_for(Average(), mtfa=1e9, progress=False),
        },
        3,
    ).values()
    lengths = np.concatenate(parts)
    plain_seconds *= lengths.var() / len(lengths) / found.mtfa_se[0] ** 2
    header("Seconds at 10^6", "Numba, to that error", "Ratio", "The threshold for 10^9")
    row(*figures([seconds, plain_seconds, plain_seconds / seconds, search_seconds]))
