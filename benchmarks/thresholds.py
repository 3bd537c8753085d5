"""Time the ways of choosing a threshold, each detector's cost per sample, and a sweep.

Prints the remaining tables of docs/performance.md. Needs Numba and the whole package.
"""

import functools
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable

from numba_baseline import numba_penalty
from timing import row
from workloads import DETECTORS, Workload

from quicksense import detectors, engine, optim
from quicksense.engine.montecarlo.workers import usable_cores

ACCURACY = 0.001


def warm_seconds(work: Callable[[], object]) -> float:
    work()
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def cold_seconds(*arguments: str) -> float:
    """A new process, with an empty cache of compiled code."""
    with tempfile.TemporaryDirectory() as folder:
        start, environment = time.perf_counter(), os.environ | {"XDG_CACHE_HOME": folder}
        subprocess.run(
            [sys.executable, *arguments],
            cwd=folder,
            env=environment,
            check=True,
            capture_output=True,
        )
        return time.perf_counter() - start


def least_penalty_table() -> None:
    print("\nWarm seconds to the least GP within 0.1%\n")
    row("Detector", "SNR (dB)", "Numba grid", "Exact", "Grid", "Gradient")
    row(*["---"] * 6)
    for job in (Workload(name, snr) for name in DETECTORS[:2] for snr in (-10, 0, 5)):
        # Numba needs as many realizations as bring the least GP's standard error to 0.1%.
        gp, error = numba_penalty(job, 10**5)
        count = int(10**5 * (error[gp.argmin()] / gp.min() / ACCURACY) ** 2)
        methods = [
            functools.partial(numba_penalty, job, count),
            functools.partial(optim.exact_threshold, job.built, job.scenario),
            *(
                functools.partial(search, job.built, job.scenario, precision=ACCURACY)
                for search in (optim.best_threshold, optim.tune)
            ),
        ]
        row(job.detector, job.snr_db, *(f"{warm_seconds(method):.2f}" for method in methods))


def cost_table() -> None:
    print("\nNanoseconds per sample on one core, averaged over a run of N samples with no alarm\n")
    horizons = (250, 500, 1000)
    row("Detector", *(f"N = {horizon}" for horizon in horizons))
    row(*["---"] * 4)
    built = [Workload(name, 0).built for name in DETECTORS]
    for detector in (
        *built,
        detectors.weighted_shiryaev(0.005),
        detectors.windowed_glr_shiryaev(0.005),
    ):
        count, costs = 51_200 if detector.bounded else 3200, []
        for horizon in horizons:
            silence = engine.FixedChange(change=horizon, horizon=horizon)
            run = functools.partial(
                engine.delay_curve, detector, silence, [1e30], realizations=count
            )
            costs.append(warm_seconds(run) * usable_cores() / count / horizon * 1e9)
        row(detector.name, *(f"{cost:.0f}" for cost in costs))


def window_table() -> None:
    print("\nThe least GP with a window\n")
    scenarios = {f"{snr} dB": engine.Appearance(snr_db=snr) for snr in (-10, -5, 0)}
    scenarios["Rayleigh, 0 dB"] = engine.Appearance(fading="rayleigh")
    row("Window", *scenarios)
    row(*["---"] * 5)
    windows = {size: detectors.windowed_glr_shiryaev(0.005, size) for size in (16, 64, 256)}
    for size, detector in (windows | {"none": detectors.lc_glr_shiryaev(0.005)}).items():
        optima = (
            optim.best_threshold(detector, each, realizations=20_000) for each in scenarios.values()
        )
        row(size, *(f"{best.gp:.2f} ± {best.gp_se:.2f}" for best in optima))


def command_table() -> None:
    print("\nCold seconds from the command\n")
    row("Command", "Seconds")
    row("---", "---")
    sweep = "-m detector=cusum scenario.snr_db=range(-10,11)"
    tunings = [
        f"task=tune detector=shiryaev method={name}" for name in ("exact", "grid", "gradient")
    ]
    for command in ("--help", "", *tunings, sweep, f"{sweep} realizations=1e5"):
        seconds = cold_seconds("-m", "quicksense.sweeps", *command.split())
        row(f"`quicksense {command}`".replace(" `", "`"), f"{seconds:.1f}")
    for count in (None, 1e5):
        loop = (
            "from quicksense import detectors as d, engine as e, optim\n"
            "for s in range(-10, 11):\n"
            f"    optim.best_threshold(d.cusum(s), e.Appearance(snr_db=s), realizations={count})"
        )
        row(
            f"That sweep as a Python loop, `realizations={count}`",
            f"{cold_seconds('-c', loop):.1f}",
        )


if __name__ == "__main__":
    for table in (least_penalty_table, cost_table, window_table, command_table):
        table()
