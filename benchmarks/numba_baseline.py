"""The version to beat: a compiled scalar loop per detector, with one thread per core.

It draws energies directly, reads every threshold off one path, ends each path at its last
crossing, and prunes GLR-CUSUM to the convex hull.
"""

import functools
import math
import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numba
import numpy as np
from workloads import CANDIDATE_SNRS, INTERFERENCE, WASTE, Penalty, Workload, from_sums

_inline = numba.njit(fastmath=True, error_model="numpy", inline="always")
_CHART_SLOPES, _CHART_SCALES = CANDIDATE_SNRS / (1 + CANDIDATE_SNRS), 1 / (1 + CANDIDATE_SNRS)

# A step takes (statistic, depth, energy, time, design, work) and returns (statistic, depth).
# `design` is (r / (1 + r), ln(1 + r), -ln(1 - p), 1 / (1 - p)), and `work` is two scratch rows.
Step = tuple[float, int]


@_inline
def _cusum(last: float, _: int, energy: float, time: int, design: Any, work: Any) -> Step:
    return max(last + energy * design[0] - design[1], 0.0), 0


@_inline
def _shiryaev(last: float, _: int, energy: float, time: int, design: Any, work: Any) -> Step:
    return (last + 1) * math.exp(energy * design[0] + (design[2] - design[1])), 0


@_inline
def _m_shiryaev(last: float, _: int, energy: float, time: int, design: Any, work: Any) -> Step:
    largest = 0.0
    for chart in range(21):
        ratio = work[1, chart] * math.exp(energy * _CHART_SLOPES[chart])
        work[0, chart] = ratio * (work[0, chart] + 1)
        largest = max(largest, work[0, chart])
    return largest, 0


@_inline
def _glr_cusum(last: float, depth: int, energy: float, time: int, design: Any, work: Any) -> Step:
    work[0, depth], work[1, depth] = 0.0, 0.0
    best, steepest, kept = 0.0, 1.0, 0
    while kept <= depth:
        total, length = work[0, kept] + energy, work[1, kept] + 1
        if total <= steepest * length:
            break
        work[0, kept], work[1, kept], steepest = total, length, total / length
        best = max(best, total - length - length * math.log(steepest))
        kept += 1
    return best, kept


@_inline
def _lc_glr_shiryaev(last: float, _: int, energy: float, time: int, design: Any, work: Any) -> Step:
    work[0, time] = now = work[0, time - 1] + energy
    total, prior = 0.0, 1.0
    for length in range(1, time + 1):
        prior *= design[3]
        summed = now - work[0, time - length]
        if summed > length:
            total += prior * math.exp(summed - length - length * math.log(summed / length))
        else:
            total += prior
    return total, 0


@functools.cache
def _kernel(detector: str) -> Callable[..., np.ndarray]:
    step = globals()[f"_{detector}"]

    @numba.njit(fastmath=True, error_model="numpy", nogil=True)
    def simulate(random: Any, count: int, levels: Any, snr: float, p: float, horizon: int) -> Any:
        design = snr / (1 + snr), math.log1p(snr), -math.log1p(-p), 1 / (1 - p)
        work, sums = np.zeros((2, horizon + 32)), np.zeros((4, len(levels) - 1))
        work[1, :21] = _CHART_SCALES / (1 - p)
        for _ in range(count):
            change = min(random.geometric(p) - 1, horizon)
            work[0, :21] = 0
            statistic, depth, crossed, level = 0.0, 0, 0, levels[0]
            for time in range(1, horizon + 1):
                energy = random.standard_exponential() * (1 + snr if time > change else 1.0)
                statistic, depth = step(statistic, depth, energy, time, design, work)
                if statistic < level and time < horizon:
                    continue
                dd, dfa = max(time - change, 0), max(change - time, 0)
                gp = INTERFERENCE * dd + WASTE * dfa
                while crossed < sums.shape[1] and (statistic >= level or time == horizon):
                    sums[0, crossed] += gp
                    sums[1, crossed] += gp * gp
                    sums[2, crossed] += dd
                    sums[3, crossed] += dfa
                    crossed += 1
                    level = levels[crossed]
                if crossed == sums.shape[1]:
                    break
        return sums

    return simulate


def numba_penalty(job: Workload, count: int, seed: int = 0) -> Penalty:
    threads = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    share, simulate = math.ceil(count / threads), _kernel(job.detector)
    levels = np.append(job.thresholds, 1e300)

    def run(thread: int) -> np.ndarray:
        random = np.random.Generator(np.random.SFC64([seed, thread]))
        return simulate(random, share, levels, job.snr, job.p, job.horizon)[:2]

    with ThreadPoolExecutor(threads) as pool:
        return from_sums(sum(pool.map(run, range(threads))), share * threads)
