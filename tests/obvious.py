"""Slow, direct float64 versions of the statistics, written from their definitions."""

import numpy as np


def log_ratio(energies, snr_db):
    snr = 10 ** (snr_db / 10)
    return np.asarray(energies, float) * snr / (1 + snr) - np.log1p(snr)


def _segment_sums(values):
    """For each end m, the sums and lengths of all segments that end there."""
    for end in range(1, len(values) + 1):
        yield np.cumsum(values[:end][::-1], dtype=float), np.arange(1, end + 1)


def cusum(energies, snr_db):
    return np.array([max(0, sums.max()) for sums, _ in _segment_sums(log_ratio(energies, snr_db))])


def shiryaev(energies, snr_db, p):
    segments = _segment_sums(log_ratio(energies, snr_db))
    return np.array([np.sum(np.exp(sums) / (1 - p) ** n) for sums, n in segments])


def m_shiryaev(energies, snrs_db, p):
    return np.max([shiryaev(energies, snr_db, p) for snr_db in snrs_db], axis=0)


def glr_terms(energies):
    """For each end m, every segment's evidence, length and SNR estimate."""
    for sums, n in _segment_sums(energies):
        z = np.maximum(sums / n, 1)
        yield n * (z - 1 - np.log(z)), n, z - 1


def glr_cusum(energies):
    return np.array([evidence.max() for evidence, _, _ in glr_terms(energies)])


def lc_glr_shiryaev(energies, p, window=None):
    return np.array(
        [np.sum((np.exp(g) / (1 - p) ** n)[:window]) for g, n, _ in glr_terms(energies)]
    )
