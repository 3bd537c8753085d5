"""Pd at Pfa = 0.1 for each family of block detectors, beside NumPy and Numba."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np
from block_baselines import numba_statistics, numpy_statistics, relay_statistics
from threadpoolctl import threadpool_limits
from timing import fastest, figures, header, on_all_cores, row

from quicksense import detectors, engine

FAMILIES = {
    "energy": (detectors.energy(), {}),
    "geolocation": (detectors.geolocation(-10), {"fading": "rayleigh"}),
    "fusion": (
        detectors.k_out_of_n(detectors.matched_filter(), 2),
        {"signal": "bpsk", "fading": "rayleigh", "gains_db": [-10, -6, -3, 0]},
    ),
    "covariance": (detectors.covariance(), {"signal": "bpsk"}),
    "eigenvalue": (detectors.eigenvalue(), {"signal": "bpsk"}),
    "cyclostationary": (detectors.cyclostationary(4, 8), {"signal": "bpsk"}),
}


def baseline_pd(draw: Callable[..., np.ndarray], count: int, absent: Any, present: Any) -> float:
    noise, signal = (
        np.concatenate(on_all_cores(lambda rng, n, x=x: draw(rng, n, *x), count, seed))
        for seed, x in enumerate((absent, present))
    )
    return np.mean(signal >= np.quantile(noise, 0.9))


def compare(
    name: str, size: int, baselines: dict[str, Callable[[], float]], *problem: Any, count: int
) -> None:
    """All take the same count under each hypothesis, which gives about the same standard error."""
    roc = functools.partial(engine.roc, *problem, 0.1, progress=False)
    ours = {"simulated": lambda: roc(realizations=count).pd.item()}
    if not np.isnan(roc(realizations=1000).pd_theory).any():
        ours["exact"] = lambda: roc().pd.item()
    found = fastest(baselines | ours)
    seconds = {name: each[0] for name, each in found.items()}
    assert np.ptp([each[1] for each in found.values()]) < 6 / count**0.5 + 0.01, found
    cells = [
        figures([seconds[x]])[0] if x in seconds else ""
        for x in ("NumPy", "Numba", "simulated", "exact")
    ]
    ratio = min(seconds[x] for x in baselines) / min(seconds[x] for x in ours)
    row(name, f"{size:,}", f"{count:,}", *cells, *figures([ratio]))


def main() -> None:
    threadpool_limits(1)
    header(
        "Family",
        "Samples",
        "Trials",
        "NumPy (s)",
        "Numba (s)",
        "Simulated (s)",
        "Exact (s)",
        "Ratio",
    )
    for family, (detector, link) in FAMILIES.items():
        for samples, snr_db in ((100, -10), (10_000, -30 if family == "fusion" else -18)):
            count = 5 * 10**7 // samples // 2 * 2 if detector.needs_iq else 4 * 10**6
            hypotheses = (family, samples, 0.0), (family, samples, 10 ** (snr_db / 10))
            baselines = {
                name: functools.partial(baseline_pd, draw, count, *hypotheses)
                for name, draw in (("NumPy", numpy_statistics), ("Numba", numba_statistics))
            }
            band = engine.Band(samples=samples, snr_db=snr_db, **link)
            compare(family, samples, baselines, detector, band, count=count)
    hypotheses = ((4, 0.8 * 10**0.5, is_present) for is_present in (False, True))
    baseline = functools.partial(baseline_pd, relay_statistics, 20_000, *hypotheses)
    compare(
        "relay, Laplace",
        4,
        {"Numba": baseline},
        detectors.laplace(),
        engine.RelayNetwork(),
        count=20_000,
    )


if __name__ == "__main__":
    main()
