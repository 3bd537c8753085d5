"""Laws for a sample given those before it, fitted to rows of samples."""

import math
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

MOST_COMPONENTS, MOST_TAPS = 4, 16
NO_BLANKING = 1e12
_LEAST_POWER, _LEAST_WEIGHT = 1e-9, 1e-12
_BINS_PER_NEPER, _EM_STEPS = 8, 200
_ROWS_FOR_ORDER = 128
_OUTLIER = 10
"""A Gaussian sample has this many times its mean energy once in 22,000."""
_WORTHWHILE_NATS = 25
"""What a further component must add to the log-likelihood of all the samples."""


class Mixture(NamedTuple):
    """Of complex Gaussians, whose energies are exponential."""

    weights: np.ndarray
    powers: np.ndarray

    def plus(self, other: "Mixture") -> "Mixture":
        """The law of the sum of a sample of each."""
        weights = np.outer(self.weights, other.weights).ravel()
        return Mixture(weights, np.add.outer(self.powers, other.powers).ravel())


def energy(samples: np.ndarray) -> np.ndarray:
    return np.square(np.abs(samples), dtype=float)


def least_power(energies: np.ndarray) -> float:
    """Exact zeros, as from a coarse converter, must not get a component of no power."""
    return max(typical_power(energies) / 100, _LEAST_POWER)


def binned(energies: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each energy's bin on a logarithmic scale, and each bin's count and mean."""
    ratios = np.maximum(energies.ravel() / least_power(energies), 1)
    bins = (_BINS_PER_NEPER * np.log(ratios)).astype(int)
    bins = np.cumsum(np.bincount(bins) > 0)[bins] - 1
    counts = np.bincount(bins)
    return bins, counts, np.bincount(bins, energies.ravel()) / counts


def fit_mixture(energies: np.ndarray, components: int) -> tuple[Mixture, float]:
    """The most likely mixture, by expectation-maximisation on bins, and its ln likelihood."""
    least, (_, counts, means) = least_power(energies), binned(energies)
    powers = np.geomspace(50 * least, max(means[-1] / 4, 200 * least), components)
    weights = 0.2 ** np.arange(components)
    likelihood = -math.inf
    for _ in range(_EM_STEPS if components > 1 else 2):
        terms = np.log(weights / powers)[:, None] - means / powers[:, None]
        totals = np.logaddexp.reduce(terms)
        shares = counts * np.exp(terms - totals) + _LEAST_WEIGHT
        weights = shares.sum(1) / shares.sum()
        powers = np.maximum(shares @ means / shares.sum(1), least)
        likelihood = counts @ totals
    return Mixture(weights, powers), likelihood


def components_for(energies: np.ndarray) -> int:
    """The fewest that explain the energies about as well as any number does."""
    fits = np.array([fit_mixture(energies, n + 1)[1] for n in range(MOST_COMPONENTS)])
    return int(np.argmax(fits >= fits.max() - _WORTHWHILE_NATS)) + 1


def typical_power(energies: np.ndarray) -> float:
    """The mean energy, as the median gives it for a Gaussian. Impulses do not move it."""
    return float(np.median(energies.ravel()[::7]) / math.log(2) or energies.mean())


def blanking_for(samples: np.ndarray) -> float:
    """The energy past which a sample is an impulse, if there are any."""
    energies = energy(samples)
    limit = _OUTLIER * typical_power(energies)
    return limit if np.mean(energies > limit) > 10 * math.exp(-_OUTLIER) else NO_BLANKING


def fit_taps(
    samples: np.ndarray, seen: np.ndarray, order: int, blanking: float
) -> tuple[np.ndarray, np.ndarray]:
    """Predict `samples` from the `order` before each in `seen`. Return taps and errors' energies.

    The fit is by least squares over the samples that are no impulses.
    """
    if not order:
        return np.zeros(0, complex), energy(samples)
    seen = np.where(energy(seen) > blanking, 0, seen).astype(complex)
    now, pasts = samples[:, order:], sliding_window_view(seen[:, :-1], order, 1)[:, :, ::-1]
    are_usual = energy(now) <= _OUTLIER * typical_power(energy(now))
    products = np.zeros((order + 1, order + 1), complex)
    for past, sample, is_usual in zip(pasts, now, are_usual, strict=True):
        both = np.column_stack([past, sample])[is_usual]
        # A matrix product would start threads, which stall when the cores are shared.
        products += np.einsum("nj,nk->jk", both.conj(), both)
    taps = np.linalg.lstsq(products[:-1, :-1], products[:-1, -1], rcond=1e-9)[0]
    return taps, energy(now - np.einsum("rnk,k->rn", pasts, taps))


def order_for(cases: list[np.ndarray], blanking: float, most: int, tolerance: float) -> int:
    """The fewest taps, of 0, 1, 2, 4, ..., that predict each case within `tolerance` nats."""
    orders = [0, *(2**n for n in range(most.bit_length()))]
    cases = [rows[:_ROWS_FOR_ORDER] for rows in cases]

    def loss(samples: np.ndarray, order: int) -> float:
        # Every order is judged on the same samples, and with no impulse among them.
        rows = samples[:, most - order :]
        errors = fit_taps(rows, rows, order, blanking)[1]
        energies = energy(samples[:, most:])
        return math.log(errors[energies <= _OUTLIER * typical_power(energies)].mean() + 1e-30)

    losses = np.array([[loss(samples, order) for samples in cases] for order in orders])
    by_chance = 3 * most / cases[0].size
    return orders[np.argmax((losses - losses.min(0) <= tolerance + by_chance).all(1))]
