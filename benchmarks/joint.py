"""The joint search and the whole cost surface, beside a Numba grid on shared running sums."""

import numba
import numpy as np
from timing import fastest, figures, header, on_all_cores, row

from quicksense import detectors, engine, optim

GRID = np.arange(1, 16), np.arange(5, 45), np.geomspace(0.1, 6, 32)
COUNT = 10_000


@numba.njit(fastmath=True, nogil=True, error_model="numpy")
def cost_sums(
    rng: np.random.Generator, count: int, snr: float, p: float, horizon: int, grid: tuple
) -> np.ndarray:
    sensing, sending, levels = grid[0], grid[1], grid[2].astype(np.float32)
    sums = np.zeros((2, len(sensing), len(sending), len(levels)))
    heard, taken = np.zeros((2, horizon + 1))
    chart, is_free, cost = np.zeros((3, len(levels)), np.float32)
    weight, price, none, one = snr / (1 + snr), np.log1p(snr), np.float32(0), np.float32(1)
    for _ in range(count):
        state, flip_at = 0, rng.geometric(p)
        for n in range(horizon):
            if n == flip_at:
                state, flip_at = 1 - state, n + rng.geometric(p)
            heard[n + 1] = heard[n] + (1 + state * snr) * rng.standard_exponential()
            taken[n + 1] = taken[n] + state
        for i in range(len(sensing)):
            for j in range(len(sending)):
                frame = sensing[i] + sending[j] + 2
                chart[:], is_free[:], cost[:] = 0, 1, 0
                for first in range(0, horizon, frame):
                    pause, last = min(first + sending[j], horizon), min(first + frame, horizon)
                    silent = np.float32(0.14 * (last - first - taken[last] + taken[first]))
                    clash = taken[pause] - taken[first]
                    active = np.float32(silent + 0.5 * clash - 0.14 * (pause - first - clash))
                    block = heard[last - 1] - heard[min(pause + 1, last - 1)]
                    rise = np.float32(weight * block - price * sensing[i])
                    fall = np.float32(price * frame - weight * (heard[last] - heard[first]))
                    for k in range(len(levels)):
                        sends = is_free[k] > none
                        cost[k] += active if sends else silent
                        level = max(none, chart[k] + (rise if sends else fall))
                        flips = level >= levels[k]
                        is_free[k] = one - is_free[k] if flips else is_free[k]
                        chart[k] = none if flips else level
                for k in range(len(levels)):
                    sums[0, i, j, k] += cost[k]
                    sums[1, i, j, k] += cost[k] ** 2
    return sums


def compare(snr_db: float, p: float, horizon: int) -> None:
    cusum, scenario = detectors.cusum(snr_db), engine.Switching(snr_db=snr_db, p=p, horizon=horizon)

    def baseline(count: int) -> np.ndarray:
        parts = on_all_cores(
            lambda rng, n: cost_sums(rng, n, 10 ** (snr_db / 10), p, horizon, GRID), count
        )
        mean, square = sum(parts) / count
        return np.sqrt(abs(square - mean**2) / count)

    baseline(2)
    search = fastest({"": lambda: optim.joint_search(cusum, scenario, progress=False)}, 4)[""][0]
    contenders = {
        "numba": lambda: baseline(COUNT),
        "ours": lambda: engine.frame_costs(
            cusum, scenario, *GRID, realizations=COUNT, progress=False
        ),
    }
    (theirs, errors), (ours, costs) = fastest(contenders, 3).values()
    gain = theirs / ours * (errors / costs.gc_se) ** 2
    near = costs.gc < 1.02 * costs.gc.min()
    ratios = theirs / search, np.median(gain[near]), np.median(gain)
    row(f"{snr_db} dB, p = {p}, N = {horizon}", *figures([theirs, search, ours, *ratios]))


def main() -> None:
    header(
        "Scenario",
        "Numba grid (s)",
        "Search (s)",
        "Surface (s)",
        "Search",
        "Surface, near its least",
        "Surface, median",
    )
    compare(5, 0.003, 2500)
    compare(8, 0.002, 1500)


if __name__ == "__main__":
    main()
