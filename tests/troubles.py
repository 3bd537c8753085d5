"""Noise as receivers give it, and bursts to put in it."""

import numpy as np
import scipy.signal

LENGTH = 300_000
SPANS = [(45_000, 57_000), (131_003, 137_500), (220_777, 238_000)]


def white(rng, count=LENGTH):
    """Of unit power."""
    return rng.standard_normal(2 * count, np.float32).view(np.complex64) * 0.5**0.5


def filtered(rng, count, width, centre=0.0):
    """Gaussian, of unit power, in a band that is given in cycles per sample."""
    taps = scipy.signal.firwin(int(8 / width) | 1, width)
    samples = scipy.signal.oaconvolve(white(rng, count + len(taps) - 1), taps, "valid")
    return samples / np.linalg.norm(taps) * np.exp(2j * np.pi * centre * np.arange(count))


def fsk(rng, count, centre=0.06, symbol=20):
    """A constant envelope of unit power."""
    turns = rng.choice([-0.25, 0.25], count // symbol + 1).repeat(symbol)[:count] / symbol
    return np.exp(2j * np.pi * np.cumsum(centre + turns))


def with_bursts(rng, snr_db=10, signal=fsk, noise=None, spans=SPANS):
    samples = (white(rng) if noise is None else noise).astype(complex)
    for start, stop in spans:
        samples[start:stop] += 10 ** (snr_db / 20) * signal(rng, stop - start)
    return samples


def in_bytes(samples):
    return np.clip(np.column_stack([samples.real, samples.imag]).round(), -128, 127).astype("i1")


def gain(decibels):
    return 10 ** (np.asarray(decibels) / 20)


def noise_of(kind, count, seed):
    rng = np.random.default_rng(seed)
    if kind == "oversampled":
        return filtered(rng, count, 1 / 64)
    samples = white(rng, count)
    if kind == "under one step":
        return in_bytes(0.32 * samples)
    if kind == "drifting":
        return samples * gain(np.linspace(0, 3, count, dtype=np.float32))
    return samples
