"""The jobs of `benchmarks/gpu_jobs.py`, at sizes that suit a comparison on the same samples."""

import functools
from unittest import mock

import gpu_jobs
import numpy as np
from gpu_jobs import AIR, JOBS

from quicksense import detectors, engine

REALIZATIONS = 1300


def recovery(solver):
    problem = solver, engine.Gaussian(), engine.Spikes(length=160, spikes=12), 80
    return lambda n: engine.recovery_errors(*problem, realizations=n)


SMALLER = {
    "window": gpu_jobs.curve(
        detectors.windowed_glr_shiryaev(0.005, window=8), AIR, np.geomspace(10, 1e4, 8)
    ),
    "snr_error": lambda n: engine.snr_error(
        detectors.glr_cusum(slots=16), engine.FixedChange(change=20, horizon=50), realizations=n
    ),
    "surface": gpu_jobs.frames(detectors.cusum(5), 9, 40, range(1, 20)),
    "omp": recovery(detectors.omp(spikes=12)),
    "fast_laplace": recovery(detectors.fast_laplace()),
    "basis_pursuit": recovery(detectors.basis_pursuit()),
}


def run(name):
    with mock.patch.object(gpu_jobs, "CHANNEL", engine.Switching(p=0.01, horizon=300)):
        return SMALLER.get(name, JOBS[name].run)(REALIZATIONS)


usual = functools.cache(run)
"""The result on the CPU in 32 bits."""
