"""Block statistics in NumPy and in Numba: `count` trials with the signal, or without."""

import numba
import numpy as np

LAGS, SYMBOL = 10, 8
GAINS = 10 ** (np.array([-10, -6, -3, 0]) / 10)
compiled = numba.njit(fastmath=True, nogil=True, error_model="numpy")


def numpy_statistics(
    rng: np.random.Generator, count: int, family: str, samples: int, snr: float
) -> np.ndarray:
    if family in ("energy", "geolocation"):
        # The geolocation statistic rises with the energy, so an expert would use that.
        return rng.standard_gamma(samples, count) * (
            1 + snr * (rng.standard_exponential(count) if family == "geolocation" else 1)
        )
    if family == "fusion":
        sizes = np.sqrt(2 * samples * snr * GAINS * rng.standard_exponential((count, 4)))
        return np.sort(sizes + rng.standard_normal((count, 4)))[:, -2]
    rows = max(2**16 // samples, 1)
    parts = [_numpy_blocks(rng, rows, family, samples, snr) for _ in range(-(-count // rows))]
    return np.concatenate(parts)[:count]


def _numpy_blocks(
    rng: np.random.Generator, rows: int, family: str, samples: int, snr: float
) -> np.ndarray:
    y = rng.standard_normal((rows, 2 * samples), np.float32).view(np.complex64)
    if snr:
        symbols = rng.choice(np.float32([-1, 1]) * (2 * snr) ** 0.5, (rows, samples // SYMBOL + 1))
        y += symbols.repeat(SYMBOL, 1)[:, :samples]
    if family == "cyclostationary":
        turns = np.outer(np.arange(samples - SYMBOL // 2), [-1, 0, 1]) / SYMBOL
        cycles = (y[:, SYMBOL // 2 :] * y[:, : -SYMBOL // 2].conj()) @ np.exp(
            2j * np.pi * turns
        ).astype("c8")
        return (abs(cycles) ** 2).sum(1) / np.vecdot(y, y).real ** 2
    r = np.column_stack([np.vecdot(y[:, : samples - lag], y[:, lag:]) for lag in range(LAGS)])
    if family == "covariance":
        return abs(r[:, 1:]) @ np.arange(LAGS - 1, 0, -1) / r[:, 0].real
    values = np.linalg.eigvalsh(r[:, abs(np.subtract.outer(range(LAGS), range(LAGS)))])
    return values[:, -1] / values[:, 0]


@compiled
def numba_statistics(
    rng: np.random.Generator, count: int, family: str, samples: int, snr: float
) -> np.ndarray:
    found = np.empty(count)
    if family == "energy" or family == "geolocation":
        fades = family == "geolocation"
        for trial in range(count):
            found[trial] = rng.standard_gamma(samples) * (
                1 + snr * (rng.standard_exponential() if fades else 1.0)
            )
    elif family == "fusion":
        for trial in range(count):
            best = second = -np.inf
            for gain in GAINS:
                z = rng.standard_normal() + (
                    np.sqrt(2 * samples * snr * gain * rng.standard_exponential()) if snr else 0.0
                )
                best, second = max(best, z), max(second, min(best, z))
            found[trial] = second
    else:
        i, q = np.empty((2, samples), np.float32)
        turns = 2 * np.pi * np.arange(samples) / SYMBOL
        waves = np.cos(turns).astype(np.float32), np.sin(turns).astype(np.float32)
        for trial in range(count):
            symbol = 0.0
            for n in range(samples):
                if snr and n % SYMBOL == 0:
                    symbol = np.sqrt(2 * snr) * (1 if rng.random() < 0.5 else -1)
                i[n], q[n] = symbol + rng.standard_normal(), rng.standard_normal()
            found[trial] = (
                _cyclic(i, q, waves)
                if family == "cyclostationary"
                else _spread(i, q, family == "eigenvalue")
            )
    return found


@compiled
def _correlation(i: np.ndarray, q: np.ndarray, lag: int) -> complex:
    later_i, later_q = i[lag:], q[lag:]
    real = imaginary = np.float32(0)
    for n in range(len(later_i)):
        real += later_i[n] * i[n] + later_q[n] * q[n]
        imaginary += later_q[n] * i[n] - later_i[n] * q[n]
    return complex(real, imaginary)


@compiled
def _spread(i: np.ndarray, q: np.ndarray, by_eigenvalues: bool) -> float:
    r = np.array([_correlation(i, q, lag) for lag in range(LAGS)])
    if not by_eigenvalues:
        return (np.abs(r[1:]) * np.arange(LAGS - 1, 0, -1)).sum() / r[0].real
    matrix = np.empty((LAGS, LAGS), np.complex64)
    for a in range(LAGS):
        for b in range(LAGS):
            matrix[a, b] = r[a - b] if a >= b else np.conj(r[b - a])
    values = np.linalg.eigvalsh(matrix)
    return values[-1] / values[0]


@compiled
def _cyclic(i: np.ndarray, q: np.ndarray, waves: tuple) -> float:
    later_i, later_q, (cosine, sine) = i[SYMBOL // 2 :], q[SYMBOL // 2 :], waves
    a = b = c = d = e = f = np.float32(0)
    for n in range(len(later_i)):
        x, y = later_i[n] * i[n] + later_q[n] * q[n], later_q[n] * i[n] - later_i[n] * q[n]
        a, b, c, d = a + x, b + y, c + x * cosine[n], d + y * cosine[n]
        e, f = e + x * sine[n], f + y * sine[n]
    return (a * a + b * b + 2 * (c * c + d * d + e * e + f * f)) / _correlation(i, q, 0).real ** 2


@compiled
def relay_statistics(
    rng: np.random.Generator, count: int, pilots: int, noise: float, is_present: bool
) -> np.ndarray:
    """Laplace's log ratio for four relays and antennas, with errors of variance 0.2."""
    found = np.zeros(count)
    for trial in range(count):
        for _ in range(pilots):
            z = rng.standard_normal((12, 8)).view(np.complex128) * np.sqrt(0.5)
            g, f = z[:4] * np.sqrt(0.8), z[4] * np.sqrt(0.8)
            sent = z[9] * np.sqrt(noise) + (f + z[10] * np.sqrt(0.2)) * is_present
            y = ((g + z[5:9] * np.sqrt(0.2)) * sent).sum(1) + z[11] * np.sqrt(noise)
            found[trial] += _log_density(y, g, f, noise + 0.2, noise) - _log_density(
                y, g, 0 * f, noise, noise
            )
    return found


@compiled
def _log_density(
    y: np.ndarray, g: np.ndarray, mean: np.ndarray, variance: float, noise: float
) -> float:
    q, miss, pull = mean.copy(), np.empty(4, np.complex128), noise / variance
    fitted, system = np.empty((4, 4), np.complex128), np.empty((4, 5), np.complex128)
    for step in range(51):
        size = noise / 0.2
        for a in range(4):
            size += q[a].real ** 2 + q[a].imag ** 2
            miss[a] = y[a] - (g[a, 0] * q[0] + g[a, 1] * q[1] + g[a, 2] * q[2] + g[a, 3] * q[3])
        if step == 50:
            break
        for a in range(4):
            for b in range(4):
                fitted[a, b] = g[a, b] + miss[a] * np.conj(q[b]) * (1 / size)
        for a in range(4):
            system[a, 4] = pull * mean[a]
            for n in range(4):
                system[a, 4] += np.conj(fitted[n, a]) * y[n]
            for b in range(a, 4):
                system[a, b] = (0.8 + pull) * (a == b) - q[a] * np.conj(q[b]) * (0.8 / size)
                for n in range(4):
                    system[a, b] += np.conj(fitted[n, a]) * fitted[n, b]
        for a in range(4):
            for b in range(a + 1, 4):
                factor = np.conj(system[a, b]) * (1 / system[a, a].real)
                for c in range(b, 5):
                    system[b, c] -= factor * system[a, c]
        for a in range(3, -1, -1):
            for b in range(a + 1, 4):
                system[a, 4] -= system[a, b] * q[b]
            q[a] = system[a, 4] * (1 / system[a, a].real)
    spread, distance = 0.2 * size, (np.abs(miss) ** 2).sum() / (0.2 * size)
    real_g = np.vstack((np.hstack((g.real, -g.imag)), np.hstack((g.imag, g.real))))
    x = np.concatenate((q.real, q.imag))
    cross = np.outer(
        x, real_g.T @ np.concatenate((miss.real, miss.imag)) + 0.2 * (distance - 2) * x
    )
    hessian = (real_g.T @ real_g + 0.4 / spread * (cross + cross.T)) / spread
    hessian += np.eye(8) * (0.2 * (4 - distance) / spread + 1 / variance)
    objective = 4 * np.log(spread * variance) + distance + (np.abs(q - mean) ** 2).sum() / variance
    return -objective - np.log(abs(np.linalg.det(hessian))) / 2
