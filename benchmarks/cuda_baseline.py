"""The GPU version to beat: CUSUM as one hand-written CUDA kernel, through Numba.

A thread follows one realization in its registers, and starts its next at once, so that no warp
waits for its slowest path. Each block keeps the totals at every threshold in shared memory, as
differences between neighbours, so an alarm costs the same however many thresholds it passes.
"""

import math
from typing import Any

import numpy as np
from numba import cuda, float32, int32, uint32, uint64
from workloads import INTERFERENCE, WASTE, Penalty, Workload, from_sums

THREADS, BLOCKS = 256, 132 * 8
_MOST_THRESHOLDS = 64
_ROOM = _MOST_THRESHOLDS + 1
# Knuth's 64-bit congruential generator, whose top bits are the cheapest sound ones to be had.
_MULTIPLIER, _INCREMENT = np.uint64(6364136223846793005), np.uint64(1442695040888963407)
# Keeps a block's float32 totals to about six digits.
_MOST_PER_LAUNCH = 64


@cuda.jit(device=True, fastmath=True)
def _exponential(state: Any) -> tuple[Any, Any]:
    state = uint64(state * _MULTIPLIER + _INCREMENT)
    uniform = (float32(uint32(state >> uint64(32))) + float32(0.5)) * float32(2.0**-32)
    return state, -math.log(uniform)


@cuda.jit(fastmath=True)
def _cusum(states: Any, each: Any, thresholds: Any, design: Any, horizon: Any, sums: Any) -> None:
    levels = cuda.shared.array(_ROOM, float32)
    steps = cuda.shared.array((2, _ROOM), float32)
    count = int32(len(thresholds))
    for place in range(cuda.threadIdx.x, _ROOM, cuda.blockDim.x):
        levels[place] = thresholds[place] if place < count else math.inf
        steps[0, place] = steps[1, place] = 0
    cuda.syncthreads()

    slope, offset, power, mean_wait = design[0], design[1], design[2], design[3]
    state, left, last = states[cuda.grid(1)], int32(each), float32(horizon)
    zero, one = float32(0), float32(1)
    state, wait = _exponential(state)
    change = min(float32(math.floor(wait * mean_wait)), last)
    time, statistic, crossed, level, earlier = zero, zero, int32(0), levels[0], zero
    while left > 0:
        time += one
        state, energy = _exponential(state)
        statistic = max(
            statistic + slope * energy * (power if time > change else one) - offset, zero
        )
        if statistic >= level or time == last:
            late = time - change
            penalty = max(float32(INTERFERENCE) * late, float32(-WASTE) * late)
            cuda.atomic.add(steps, (0, crossed), penalty - earlier)
            cuda.atomic.add(steps, (1, crossed), penalty * penalty - earlier * earlier)
            earlier = penalty
            while statistic >= level:
                crossed = int32(crossed + 1)
                level = levels[crossed]
            if crossed == count or time == last:
                state, wait = _exponential(state)
                change = min(float32(math.floor(wait * mean_wait)), last)
                time, statistic, crossed, level, earlier = zero, zero, int32(0), levels[0], zero
                left = int32(left - 1)

    states[cuda.grid(1)] = state
    cuda.syncthreads()
    for place in range(cuda.threadIdx.x, count, cuda.blockDim.x):
        cuda.atomic.add(sums, (0, place), steps[0, place])
        cuda.atomic.add(sums, (1, place), steps[1, place])


class CudaCusum:
    """Holds the generators on the card, so that a timing covers the kernel alone."""

    def __init__(self, blocks: int = BLOCKS, threads: int = THREADS) -> None:
        self.shape, self.threads = (blocks, threads), blocks * threads
        seeds = np.random.default_rng(0).integers(0, 2**64, self.threads, np.uint64)
        self.states = cuda.to_device(seeds)

    def penalty(self, job: Workload, each: int) -> Penalty:
        """From `each` realizations on every thread, at up to 64 ascending thresholds."""
        design = job.snr / (1 + job.snr), math.log1p(job.snr), 1 + job.snr, -1 / math.log1p(-job.p)
        inputs = [cuda.to_device(np.array(x, np.float32)) for x in (job.thresholds, design)]
        sums = cuda.to_device(np.zeros((2, len(job.thresholds))))
        for done in range(0, each, _MOST_PER_LAUNCH):
            now = np.int32(min(each - done, _MOST_PER_LAUNCH))
            _cusum[self.shape](self.states, now, *inputs, np.int32(job.horizon), sums)
        return from_sums(sums.copy_to_host().cumsum(1), each * self.threads)
