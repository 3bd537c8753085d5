"""Warm rates in each kind of model, and what the default estimator gains over plain averages."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np
from timing import fastest, figures, header, row

from quicksense import detectors as d, engine as e

REALIZATIONS = 100_000
THRESHOLDS = np.arange(1, 65) / 4
FOUR = e.Appearance(snr_db=-5, gains_db=[0] * 4)
CURVES = {
    "1% impulses": (d.cusum(0), e.Appearance(impulse_probability=0.01)),
    "Noise within 2 dB": (d.cusum(0), e.Appearance(noise_uncertainty_db=2)),
    "Noise correlation 0.9": (d.cusum(0), e.Appearance(noise_correlation=0.9)),
    "Rayleigh, Doppler 0.01": (d.cusum(0), e.Appearance(fading="rayleigh", doppler=0.01)),
    "Rayleigh, Doppler 0.001": (d.cusum(0), e.Appearance(fading="rayleigh", doppler=0.001)),
    "Four receivers at -5 dB, summed energy": (d.cusum(-5), FOUR),
    "The same, sum of CUSUMs": (d.soft_fusion(d.cusum(-5)), FOUR),
    "The same, first CUSUM to alarm": (d.k_out_of_n(d.cusum(-5), 1), FOUR),
}
FRAMES = {
    "Frames, Rayleigh": e.Switching(fading="rayleigh"),
    "Frames, p = 0.001, p_off = 0.01": e.Switching(p=0.001, p_off=0.01),
}


def compare(name: str, run: Callable[..., Any], cost: str) -> None:
    run = functools.partial(run, realizations=REALIZATIONS, progress=False)
    found = fastest({x: functools.partial(run, estimator=x) for x in ("plain", "auto")}, 3)
    (plain_seconds, _), (seconds, result) = found.values()
    costs, errors = (getattr(result, column).ravel() for column in (cost, f"{cost}_se"))
    to_precision = seconds * (errors[costs.argmin()] / costs.min() / 0.001) ** 2
    row(name, *figures([REALIZATIONS / plain_seconds, REALIZATIONS / seconds, to_precision]))


if __name__ == "__main__":
    header("Model", "Plain, per second", "Default, per second", "Seconds to 0.1%")
    for name, (detector, scenario) in CURVES.items():
        curve = functools.partial(e.delay_curve, detector, scenario, THRESHOLDS, rare_alarms=False)
        compare(name, curve, "gp")
    for name, channel in FRAMES.items():
        compare(name, functools.partial(e.frame_costs, d.cusum(5), channel, 3, 18, 0.82), "gc")
