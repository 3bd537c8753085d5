"""A receiver's samples with users at known times and frequencies."""

import numpy as np
import scipy

USERS = [
    # start, stop, low, high, SNR in dB within the band
    (100_000, 300_000, -0.20, -0.10, 45),
    (150_000, 700_000, -0.07, -0.03, 3),
    (400_000, 402_000, 0.05, 0.30, 10),
    (450_000, 900_000, 0.10, 0.20, -2),
    (800_000, 810_000, -0.35, -0.05, 20),
    (0, 2**20, 0.32, 0.34, 15),
]


def white(count, seed=0):
    return np.random.default_rng(seed).standard_normal(2 * count).view(complex) / 2**0.5


def on_air(users=USERS, count=2**20, seed=0):
    """Unit noise, and Gaussian users that switch on and off abruptly."""
    samples, frequencies = white(count, seed), np.fft.fftfreq(count)
    for number, (start, stop, low, high, snr_db) in enumerate(users):
        bins = white(count, [seed, number + 1]) * ((low <= frequencies) & (frequencies < high))
        samples[start:stop] += 10 ** (snr_db / 20) * np.fft.ifft(bins, norm="ortho")[start:stop]
    return samples


def received(samples, passband=0.8):
    """Through a filter with a tilt of 6 dB, with a converter's noise and a DC spur that wanders."""
    tilted = scipy.signal.lfilter([1, 0.35j], 1, samples)
    filtered = scipy.signal.lfilter(scipy.signal.firwin(41, passband), 1, tilted)
    spur = 20 + 2 * np.sin(np.arange(len(samples)) / 30_000)
    return filtered + 0.02 * white(len(samples), 99) + spur
