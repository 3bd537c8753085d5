"""Time quicksense beside NumPy, plain JAX and Numba, and print the tables of docs/performance.md.

Needs only JAX, NumPy and SciPy. Without Numba, the ratios are against plain JAX.
"""

import argparse
import functools
import importlib.util
import resource
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from typing import NamedTuple

from array_baselines import jax_penalty, numpy_penalty
from timing import row
from workloads import DETECTORS, Penalty, Workload

from quicksense import engine
from quicksense.engine.montecarlo.workers import available_workers

Contender = Callable[[Workload, int], Penalty]


class Timing(NamedTuple):
    count: int
    seconds: float
    least_gp: float
    error: float

    @property
    def rate(self) -> float:
        return self.count / self.seconds

    @property
    def cost(self) -> float:
        """Proportional to the time that a given standard error of the least GP takes."""
        return self.seconds * self.error**2


def product_penalty(job: Workload, count: int, estimator: str = "auto") -> Penalty:
    curve = engine.delay_curve(
        job.built,
        job.scenario,
        job.thresholds,
        realizations=count,
        estimator=estimator,
        progress=False,
    )
    return curve.gp, curve.gp_se


CONTENDERS: dict[str, Contender] = {
    "NumPy": numpy_penalty,
    "plain JAX": jax_penalty,
    "ours, plain": functools.partial(product_penalty, estimator="plain"),
    "ours": product_penalty,
}
if importlib.util.find_spec("numba"):
    from numba_baseline import numba_penalty

    CONTENDERS = {"Numba": numba_penalty} | CONTENDERS


def timed(name: str, job: Workload, count: int) -> Timing:
    start = time.perf_counter()
    gp, error = CONTENDERS[name](job, count)
    return Timing(count, time.perf_counter() - start, gp.min(), error[gp.argmin()])


def warm_count(name: str, job: Workload, seconds: float) -> int:
    """Compile, and find the count that takes about this long."""
    count = 3200 if name.startswith("ours") else 64
    while True:
        timed(name, job, count)
        if (spent := timed(name, job, count).seconds) > seconds / 2:
            return count
        count *= 2 ** min(max(int(seconds / spent).bit_length() - 1, 1), 10)


def compare(jobs: list[Workload], names: list[str], seconds: float, repeats: int) -> None:
    base = "Numba" if "Numba" in names else "plain JAX"
    print(f"\nWarm realizations per second, and how many times faster than {base} quicksense is\n")
    row("Detector", "SNR (dB)", *names, "Per realization", "To equal error")
    row(*["---"] * (len(names) + 4))
    gains = []
    for job in jobs:
        counts = {name: warm_count(name, job, seconds) for name in names}
        # Taking turns spreads any drift in the machine's speed over all contenders.
        rounds = [{name: timed(name, job, counts[name]) for name in names} for _ in range(repeats)]
        best = {name: min(each[name] for each in rounds) for name in names}
        for name, timing in best.items():
            if abs(timing.least_gp - best["ours"].least_gp) > 6 * (
                timing.error + best["ours"].error
            ):
                sys.exit(f"{name} and quicksense disagree on {job}: {timing}, {best['ours']}")
        gains.append(best[base].cost / best["ours"].cost)
        rates = (f"{best[name].rate:,.0f}" for name in names)
        plain_gain = best["ours, plain"].rate / best[base].rate
        row(job.detector, f"{job.snr_db:g}", *rates, f"{plain_gain:.1f}", f"{gains[-1]:,.0f}")
    print(
        f"\nTo equal error: median {statistics.median(gains):.0f},",
        f"least {min(gains):.1f}",
    )


def fresh_process(detector: str, count: float) -> list[float]:
    """The seconds of a whole new process and of its first call, and its peak memory in MB."""
    start = time.perf_counter()
    report = subprocess.check_output([sys.executable, __file__, "--child", detector, str(count)])
    return [time.perf_counter() - start, *map(float, report.split())]


def child(detector: str, count: str) -> None:
    seconds = timed("ours", Workload(detector, 0), int(float(count))).seconds
    unit = 2**20 if sys.platform == "darwin" else 2**10
    print(seconds, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / unit)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--detectors", nargs="+", choices=DETECTORS, default=DETECTORS)
    parser.add_argument("--snr-db", nargs="+", type=float, default=[-10, 0, 5])
    parser.add_argument("--p", type=float, default=0.005)
    parser.add_argument("--horizon", type=int, default=1000)
    parser.add_argument("--seconds", type=float, default=1.5, help="the length of one timing")
    parser.add_argument("--repeats", type=int, default=3, help="the fastest one counts")
    parser.add_argument("--quick", action="store_true", help="one baseline, and no cold starts")
    parser.add_argument("--large", action="store_true", help="also 10^6 and 10^8 realizations")
    parser.add_argument("--child", nargs=2, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.child:
        return child(*options.child)

    # These come first, as a process that has used a GPU keeps most of its memory.
    cold = [] if options.quick else [(detector, 10**4) for detector in options.detectors]
    if cold := cold + [("cusum", 10**6), ("cusum", 10**8)] * options.large:
        print("Cold, at 0 dB\n")
        row("Detector", "Realizations", "Process (s)", "First call (s)", "Peak memory (MB)")
        row(*["---"] * 5)
    for detector, count in cold:
        process, call, memory = fresh_process(detector, count)
        row(detector, f"{count:,}", f"{process:.1f}", f"{call:.1f}", f"{memory:.0f}")

    print(f"\n{available_workers().description}; p = {options.p}, horizon {options.horizon}")
    names = list(CONTENDERS)
    if options.quick:
        names = ["Numba" if "Numba" in names else "plain JAX", "ours, plain", "ours"]
    jobs = [
        Workload(detector, snr_db, options.p, options.horizon)
        for detector in options.detectors
        for snr_db in options.snr_db
    ]
    compare(jobs, names, options.seconds, options.repeats)


if __name__ == "__main__":
    main()
