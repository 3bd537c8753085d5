"""Recoveries per second, beside scikit-learn, fastrvm, spgl1 and Numba."""

import multiprocessing
import time
from collections.abc import Callable

import numba
import numpy as np
from threadpoolctl import threadpool_limits
from timing import figures, header, row

from quicksense import detectors, engine
from quicksense.engine.montecarlo.workers import usable_cores

NOISE = 0.01
Recover = Callable[[np.ndarray, np.ndarray, np.ndarray, int], np.ndarray]
"""From the matrix, its Gram matrix, the measurements in rows, and the number of spikes."""


def scikit_learn(matrix: np.ndarray, gram: np.ndarray, ys: np.ndarray, spikes: int) -> np.ndarray:
    from sklearn.linear_model import orthogonal_mp_gram

    # It copies the Gram matrix for every signal, which is quickest in this type and order.
    single, matched = (np.asfortranarray(x, np.float32) for x in (gram, matrix.T @ ys.T))
    return orthogonal_mp_gram(single, matched, n_nonzero_coefs=spikes).T


def spgl1(matrix: np.ndarray, gram: np.ndarray, ys: np.ndarray, spikes: int) -> np.ndarray:
    from spgl1 import spg_bpdn

    return np.array([spg_bpdn(matrix, y, NOISE * len(y) ** 0.5)[0] for y in ys])


def fastrvm(matrix: np.ndarray, gram: np.ndarray, ys: np.ndarray, spikes: int) -> np.ndarray:
    # Its public estimator takes only kernels, so this calls the binding beneath it.
    from fastrvm._sparsebayes_bindings import Likelihood, SparseBayes

    found = np.zeros((len(ys), len(gram)))
    for x, y in zip(found, ys, strict=True):
        fit = SparseBayes(
            Likelihood.Gaussian, 3000, False, False, False, True, True, NOISE
        ).inference(matrix, y)
        x[fit["relevant_idx"].ravel()] = fit["mean"].ravel()
    return found


def numba_laplace(matrix: np.ndarray, gram: np.ndarray, ys: np.ndarray, spikes: int) -> np.ndarray:
    single = gram.astype(np.float32)
    return np.array([_laplace(single, x, NOISE**-2, len(matrix)) for x in ys @ matrix])


@numba.njit(fastmath=True, error_model="numpy")
def _laplace(gram: np.ndarray, matched: np.ndarray, beta: float, room: int) -> np.ndarray:
    length, used = len(gram), 0
    big_s, big_q, gamma = beta * np.diag(gram).astype(np.float64), beta * matched, np.zeros(length)
    columns, slots = np.zeros(room, np.int64), np.zeros(length, np.int64)
    sigma, (mu, v), z = np.zeros((room, room)), np.zeros((2, room)), np.zeros(length, np.float32)
    for _ in range(3000):
        rate, best, column, chosen = 2 * (used - 1) / gamma.sum() if used else 0.0, 0.01, -1, 0.0
        for i in range(length):
            s, q, old = big_s[i], big_q[i], gamma[i]
            if old > 0:
                s, q = (
                    1 / sigma[slots[i], slots[i]] - 1 / old,
                    mu[slots[i]] / sigma[slots[i], slots[i]],
                )
            is_worth = q * q - s > rate
            if s > 0 and (is_worth or old > 0):
                new = (
                    (2 * q * q / (s + np.sqrt(s * s + 4 * rate * q * q)) - 1) / s
                    if is_worth
                    else 0.0
                )
                gain = (new - old) * (q * q / ((1 + new * s) * (1 + old * s)) - rate)
                gain -= np.log((1 + new * s) / (1 + old * s))
                if gain > best:
                    best, column, chosen = gain, i, new
        if column < 0 or used == room:
            break
        if gamma[column] > 0:
            slot, old = slots[column], gamma[column]
            size = -1 / (sigma[slot, slot] + chosen * old / (old - chosen))
            v[:used], shift = sigma[slot, :used], size * mu[slot]
        else:
            v[:used] = 0
            for a in range(used):
                weight = -beta * gram[column, columns[a]]
                for b in range(used):
                    v[b] += weight * sigma[a, b]
            slot, size = used, 1 / (1 / chosen + big_s[column])
            columns[slot], slots[column], v[slot], mu[slot], used = column, slot, 1, 0, used + 1
            sigma[slot, :used], sigma[:used, slot], shift = 0, 0, size * big_q[column]
        z[:] = 0
        for a in range(used):
            weight, line = np.float32(beta * v[a]), gram[columns[a]]
            for i in range(length):
                z[i] += weight * line[i]
            mu[a] += shift * v[a]
            for b in range(used):
                sigma[a, b] += size * v[a] * v[b]
        for i in range(length):
            big_s[i] -= size * z[i] * z[i]
            big_q[i] -= shift * z[i]
        gamma[column] = chosen
        if chosen == 0:
            used -= 1
            sigma[slot, : used + 1] = sigma[used, : used + 1]
            sigma[:used, slot] = sigma[:used, used]
            mu[slot], columns[slot], slots[columns[used]] = mu[used], columns[used], slot
    found = np.zeros(length)
    found[columns[:used]] = mu[:used]
    return found


def one_core(recover: Recover, length: int, count: int, barrier: object) -> tuple[float, float]:
    """Seconds per recovery, with the Gram matrix at hand, and the mean error."""
    threadpool_limits(1)
    rng, spikes = np.random.default_rng(), length // 10
    matrix = rng.standard_normal((length // 2, length))
    matrix /= np.linalg.norm(matrix, axis=0)
    truths = rng.permuted(
        rng.standard_normal((count, length)) * (np.arange(length) < spikes), axis=1
    )
    gram, ys = (
        matrix.T @ matrix,
        truths @ matrix.T + NOISE * rng.standard_normal((count, length // 2)),
    )
    recover(matrix, gram, ys[:1], spikes)
    barrier.wait()
    started, found = time.perf_counter(), recover(matrix, gram, ys, spikes)
    errors = np.linalg.norm(found - truths, axis=1) / np.linalg.norm(truths, axis=1)
    return (time.perf_counter() - started) / count, errors.mean()


def main() -> None:
    header("N", "Solver", "Ours", "Error", "Baseline", "Its rate", "Its error", "Ratio")
    cores, context = usable_cores(), multiprocessing.get_context("spawn")
    with context.Manager() as manager, context.Pool(cores) as pool:
        for length, count in ((500, 128), (2048, 4)):
            scenario = engine.Spikes(length=length, spikes=length // 10, noise_std=NOISE)
            rivals = {
                detectors.omp(scenario.spikes): [scikit_learn],
                detectors.fast_laplace(): [numba_laplace, fastrvm],
                detectors.basis_pursuit(): [spgl1],
            }
            for solver, baselines in rivals.items():
                ours = engine.recovery_errors(
                    solver, engine.Gaussian(), scenario, length // 2, progress=False
                )
                for baseline in baselines:
                    jobs = [
                        (
                            baseline,
                            length,
                            count // 2 if baseline is fastrvm else count,
                            manager.Barrier(cores),
                        )
                    ] * cores
                    seconds, error = np.mean(pool.starmap(one_core, jobs, 1), 0)
                    rates = 1 / ours.seconds_each[0], cores / seconds
                    own, theirs, ratio = figures([*rates, rates[0] / rates[1]])
                    row(
                        length,
                        solver.name,
                        own,
                        f"{ours.error[0]:.4f}",
                        baseline.__name__,
                        theirs,
                        f"{error:.4f}",
                        ratio,
                    )


if __name__ == "__main__":
    main()
