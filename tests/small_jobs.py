"""The jobs of `benchmarks/gpu_jobs.py`, at sizes that suit a comparison on the same samples."""

import functools
from unittest import mock

import gpu_jobs
import numpy as np
from gpu_jobs import JOBS

from quicksense import detectors, engine, optim

REALIZATIONS = 1100
AIR = engine.Appearance(p=0.03, horizon=150)
CHANNEL = engine.Switching(p=0.02, horizon=150)


def recovery(solver):
    problem = solver, engine.Gaussian(), engine.Spikes(length=160, spikes=12), 80
    return lambda n: engine.recovery_errors(*problem, realizations=n)


def tuned(count):
    options = {"start": 3, "parameters": ["snr_db"], "steps": 8, "learning_rate": 0.01}
    counts = {"step_realizations": count, "realizations": count}
    return optim.tune(detectors.cusum(-1), AIR, **options, **counts).curve


def scheduled(count):
    channel = CHANNEL.replace(impulse_probability=0.01)
    rule = detectors.Schedule(optim.log_ratio_for(channel), 0.02, 0.02, -1.5, -2.5, max_t_tr=20)
    return engine.schedule_costs(rule, channel, [-1.5, -1], realizations=count)


SMALLER = {
    "schedule": scheduled,
    "gradient": tuned,
    "recurrent": gpu_jobs.slopes(2, 2, AIR),
    "network": gpu_jobs.slopes(40, 4, AIR),
    "rare_alarms": gpu_jobs.curve(
        detectors.cusum(0), AIR.replace(fading="rayleigh"), [12, 20], rare_alarms=True
    ),
    "window": gpu_jobs.curve(
        detectors.windowed_glr_shiryaev(0.03, window=8), AIR, np.geomspace(10, 1e4, 8)
    ),
    "snr_error": lambda n: engine.snr_error(
        detectors.glr_cusum(slots=16), engine.FixedChange(change=20, horizon=50), realizations=n
    ),
    "surface": gpu_jobs.frames(detectors.cusum(5), 9, 25, range(1, 20)),
    "omp": recovery(detectors.omp(spikes=12)),
    "fast_laplace": recovery(detectors.fast_laplace()),
    "basis_pursuit": recovery(detectors.basis_pursuit()),
}


def run(name):
    with mock.patch.object(gpu_jobs, "CHANNEL", CHANNEL):
        return SMALLER.get(name, JOBS[name].run)(REALIZATIONS)


usual = functools.cache(run)
"""The result on the CPU in 32 bits."""
