"""Thresholds for Pfa = 1e-8 by splitting: the time that they take, or their true rates."""

import argparse
import time
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from scipy import stats
from timing import figures, header, row

from quicksense import detectors, engine

RATE, SAMPLES = 1e-8, 16


class Chosen(detectors.BlockDetector):
    """One of the statistics of TAILS, whose law the engine is not told."""

    which: float

    needs_iq = True

    def statistic(self, block: detectors.Block) -> jax.Array:
        assert block.iq is not None
        projection = block.iq.real.sum() * (2 / SAMPLES) ** 0.5
        peaks = [(x.real**2 + x.imag**2).max() for x in (block.iq, jnp.fft.fft(block.iq))]
        each = [block.energy, peaks[0], projection, peaks[1] / SAMPLES]
        return jnp.stack(each)[jnp.int32(self.which)]


def largest(level: np.ndarray) -> np.ndarray:
    return -np.expm1(SAMPLES * np.log1p(-np.exp(-level)))


TAILS: dict[str, Any] = {
    "The sum of the energies": stats.gamma(SAMPLES).sf,
    "The largest energy": largest,
    "A real projection": stats.norm.sf,
    "The largest FFT bin": largest,
}


def accuracy(seeds: int) -> None:
    header("Statistic", "True rate over 10^-8", "Its mean", "95% intervals that cover")
    band = engine.Band(samples=SAMPLES, snr_db=5)
    for which, (name, tail) in enumerate(TAILS.items()):
        runs = [engine.roc(Chosen(which), band, RATE, seed=n, progress=False) for n in range(seeds)]
        level, error = np.transpose([(x.threshold.item(), x.threshold_se.item()) for x in runs])
        ratios = tail(level) / RATE
        covered = (tail(level + 1.96 * error) < RATE) & (tail(level - 1.96 * error) > RATE)
        spread = f"{ratios.min():.2f} to {ratios.max():.2f}"
        row(name, spread, f"{ratios.mean():.3f}", f"{covered.sum()} of {seeds}")


def speed() -> None:
    header("Detector", "Samples", "First call (s)", "Warm (s)", "Pd", "Plain simulation (s)")
    detector, band = detectors.covariance(), engine.Band(samples=1000, signal="bpsk", snr_db=-8)

    def timed(pfa: float, **options: Any) -> tuple[float, engine.Roc]:
        started, roc = time.perf_counter(), engine.roc(detector, band, pfa, **options)
        return time.perf_counter() - started, roc

    (first, _), (warm, roc) = (timed(RATE, seed=seed, progress=False) for seed in (0, 1))
    counted = [timed(0.1, realizations=10**5, progress=False)[0] for _ in range(2)][-1]
    # An error of 5% takes 400 alarms, and the run that was timed drew 2e5 blocks.
    plain = counted / 2e5 * 400 / RATE
    pd = f"{roc.pd.item():.4f} +- {roc.pd_se.item():.4f}"
    row("covariance", "1,000", *figures([first, warm]), pd, f"about {plain:.0e}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, help="measure the true rates over this many seeds")
    if seeds := parser.parse_args().seeds:
        accuracy(seeds)
    else:
        speed()


if __name__ == "__main__":
    main()
