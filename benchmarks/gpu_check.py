"""Check every evaluation on this machine's GPU against exact values and its CPU, and time both.

It needs JAX, NumPy and SciPy. With optax it also tunes, and with Numba's CUDA target it races a
hand-written kernel. The exit status is 1 if a number is wrong. A slow timing fails nothing.
"""

import argparse
import functools
import importlib.util
import sys
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import jax
import numpy as np
from gpu_jobs import AIR, CHANNEL, JOBS, QUIET, SMALL, burst_recording, largest_gap, recording_jobs
from timing import figures, header, row
from workloads import DETECTORS, Workload

from quicksense import detectors as d, engine as e, optim
from quicksense.engine.montecarlo.workers import available_workers, usable_cores

LONG_ENOUGH = 0.3
# Both processors draw the same samples, so only an alarm that rounding moves can part them.
MOST_GAP_FROM_CPU, MOST_GAP_FROM_EXACT = 1, 4.5


def on_cpu(work: Callable[..., Any], *arguments: Any) -> Any:
    with jax.default_device(jax.devices("cpu")[0]):
        return work(*arguments)


def timed(work: Callable[..., Any], *arguments: Any) -> tuple[float, Any]:
    started, answer = time.perf_counter(), work(*arguments)
    return time.perf_counter() - started, answer


def least_seconds(work: Callable[[], Any]) -> float:
    """The best of up to three calls, of which only quick ones are repeated."""
    seconds = [timed(work)[0]]
    while len(seconds) < 3 and sum(seconds) < LONG_ENOUGH:
        seconds.append(timed(work)[0])
    return min(seconds)


def cpu_rate(name: str, small_seconds: float) -> float:
    count, seconds = SMALL, small_seconds
    while seconds < LONG_ENOUGH:
        count *= min(int(2 * LONG_ENOUGH / seconds), 30)
        seconds, _ = timed(on_cpu, JOBS[name].run, count)
    # The first run of a size may compile.
    return count / min(seconds, timed(on_cpu, JOBS[name].run, count)[0])


def exact_gaps() -> dict[str, float]:
    """How many standard errors the GPU's estimates are from theory, at the worst point."""
    gaps = {}
    for name in ("cusum", "shiryaev", "plain"):
        job, found = Workload(name.replace("plain", "cusum"), 0), JOBS[name].run(10**6)
        exact = e.exact_curve(job.built, AIR, job.thresholds[4:40:7])
        errors = np.hypot(found.gp_se[4:40:7], exact.gp_se)
        gaps[name] = np.abs((found.gp[4:40:7] - exact.gp) / errors).max()
    times = JOBS["false_alarms"].run(10**5)
    exact = e.mean_time_to_false_alarm(d.cusum(0), times.thresholds)
    gaps["false_alarms"] = np.abs((times.mtfa - exact.mtfa) / times.mtfa_se).max()
    costs = functools.partial(e.frame_costs, d.cusum(5), CHANNEL, 3, 18, np.geomspace(0.3, 3, 16))
    found, exact = costs(realizations=SMALL, **QUIET), costs(estimator="exact")
    gaps["surface"] = np.abs((found.gc - exact.gc) / found.gc_se).max()
    for name in ("energy", "geolocation", "fusion"):
        found, exact = JOBS[name].run(10**6), JOBS[name].run(None)
        gaps[name] = np.abs((found.pd - exact.pd) / found.pd_se).max()
    return gaps


def compare_jobs(names: list[str]) -> bool:
    exact, is_right = exact_gaps(), True
    columns = "Job", "From CPU (SE)", "From exact (SE)", "Repeats"
    header(*columns, "2000: GPU, CPU (ms)", "GPU (per s)", "CPU (per s)", "Ratio")
    for name in names:
        small = functools.partial(JOBS[name].run, SMALL)
        ours, again = small(), small()
        gap, repeats = largest_gap(ours, on_cpu(small)), largest_gap(ours, again) == 0
        is_right &= repeats and gap < MOST_GAP_FROM_CPU and exact.get(name, 0) < MOST_GAP_FROM_EXACT
        seconds = least_seconds(small), on_cpu(least_seconds, small)
        large = JOBS[name].large
        rates = large / timed(JOBS[name].run, large)[0], cpu_rate(name, seconds[1])
        row(
            name,
            f"{gap:.3f}",
            f"{exact[name]:.1f}" if name in exact else "",
            "yes" if repeats else "NO",
            ", ".join(figures(1000 * each for each in seconds)),
            *(f"{rate:.2g}" for rate in rates),
            *figures([rates[0] / rates[1]]),
        )
    return is_right


def default_calls() -> dict[str, Callable[[], Any]]:
    """What the tasks that search do with their default settings."""
    five = [Workload(name, 0).built for name in DETECTORS]
    calls = {
        "five best thresholds": lambda: [optim.best_threshold(x, AIR, **QUIET) for x in five],
        "joint search": lambda: optim.joint_search(d.cusum(5), CHANNEL, **QUIET),
        "adaptive schedule": lambda: optim.adaptive_search(CHANNEL, **QUIET),
        "run length of 10^9": lambda: e.mean_time_to_false_alarm(
            d.glr_cusum(), 19.7, precision=0.02, **QUIET
        ),
        "ROC at Pfa 10^-7": lambda: e.roc(
            d.covariance(), e.Band(samples=200, signal="qpsk"), 1e-7, **QUIET
        ),
        "gradient tuning": lambda: optim.tune(d.shiryaev(0, 0.005), AIR, **QUIET),
    }
    if not importlib.util.find_spec("optax"):
        del calls["gradient tuning"]
    return calls


def compare_calls(calls: dict[str, Callable[[], Any]]) -> bool:
    is_right = True
    header("Call", "From CPU (SE)", "GPU (s)", "CPU (s)")
    for name, call in calls.items():
        (ours, answer), (its, reference) = timed(call), timed(on_cpu, call)
        # A search may part ways at a near tie, so its kernels are compared above and not here.
        gap = None if name in default_calls() else largest_gap(answer, reference)
        is_right &= gap is None or gap < MOST_GAP_FROM_CPU
        row(name, "" if gap is None else f"{gap:.3f}", *figures([ours, its]))
    return is_right


def race_cuda() -> None:
    try:
        from cuda_baseline import CudaCusum

        kernel = CudaCusum()
    # Numba fails in many ways where its CUDA target is absent or does not suit this NumPy.
    except Exception as error:
        print(f"\nNo hand-written kernel: {type(error).__name__}: {error}")
        return
    header("CUSUM", "CUDA (per s)", "Ours (per s)", "To equal error")
    for job in (Workload("cusum", 0), Workload("cusum", -6, 0.002, 1500), Workload("cusum", 4)):
        count, each = JOBS["cusum"].large, 512
        kernel.penalty(job, 1)
        its_seconds, (gp, its_error) = timed(kernel.penalty, job, each)
        curve = functools.partial(e.delay_curve, job.built, job.scenario, job.thresholds, **QUIET)
        seconds, ours = timed(functools.partial(curve, realizations=count))
        best = ours.gp.argmin()
        if abs(gp[best] - ours.gp[best]) > MOST_GAP_FROM_EXACT * its_error[best]:
            sys.exit(f"The hand-written kernel gives {gp[best]} on {job}, not {ours.gp[best]}.")
        gain = its_seconds * its_error[best] ** 2 / (seconds * ours.gp_se[best] ** 2)
        rates = each * kernel.threads / its_seconds, count / seconds
        setting = f"{job.snr_db} dB, p = {job.p}, N = {job.horizon}"
        row(setting, *(f"{rate:.2g}" for rate in rates), *figures([gain]))


def compile_all(names: list[str], calls: dict[str, Callable[[], Any]]) -> None:
    """XLA compiles without Python's lock, so most of it can be done side by side."""
    work = [*calls.values(), *(functools.partial(JOBS[name].run, SMALL) for name in names)]
    work += [functools.partial(on_cpu, each) for each in work]
    work += [functools.partial(JOBS[name].run, JOBS[name].large // 2) for name in names]
    with ThreadPoolExecutor(max(usable_cores() // 2, 1)) as pool:
        list(pool.map(lambda each: each(), work))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--jobs", nargs="+", choices=JOBS, default=list(JOBS))
    names, started = parser.parse_args().jobs, time.perf_counter()
    if available_workers().platform == "cpu":
        sys.exit("JAX finds no GPU. Check nvidia-smi, and install with pip install '.[cuda]'.")
    if not importlib.util.find_spec("optax"):
        names = [name for name in names if name != "gradient"]
    processors = (x.description for x in (available_workers(), on_cpu(available_workers)))
    print(f"{' against '.join(processors)}; JAX {jax.__version__}", flush=True)
    with tempfile.TemporaryDirectory() as folder:
        calls = default_calls() | recording_jobs(burst_recording(Path(folder), 10**8))
        compile_all(names, calls)
        print(f"Compiled in {time.perf_counter() - started:.0f} s. All timings are warm.")
        is_right = compare_jobs(names) & compare_calls(calls)
    race_cuda()
    print(f"\n{'All agree' if is_right else 'FAILED'}, in {time.perf_counter() - started:.0f} s.")
    sys.exit(not is_right)


if __name__ == "__main__":
    main()
