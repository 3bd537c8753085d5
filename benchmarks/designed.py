"""What a sample costs in the matched rule and the other detectors, against CUSUM."""

import functools
import time
from typing import Any

from timing import fastest, figures, header, row

from quicksense import detectors as d, engine as e
from quicksense.optim.designs.sequential import shiryaev_for

REALIZATIONS, HORIZON = 20_000, 1000
UNREACHED = 1e25
MODELS: dict[str, dict[str, Any]] = {
    "1% impulses": {"impulse_probability": 0.01},
    "Noise within 2 dB": {"noise_uncertainty_db": 2},
    "Rayleigh, Doppler 0.01": {"fading": "rayleigh", "doppler": 0.01},
    "Noise correlation 0.9": {"noise_correlation": 0.9},
}
OTHERS = d.shiryaev_roberts(0), d.ewma(), d.clipped_cusum(0), d.self_normalising(0)


def rates(detector: d.Detector, model: dict[str, Any]) -> list[float]:
    """Millions of samples a second for the detector and for CUSUM, drawing included."""
    run = functools.partial(
        e.delay_curve,
        scenario=e.FixedChange(change=HORIZON, horizon=HORIZON, **model),
        thresholds=UNREACHED,
        realizations=REALIZATIONS,
        rare_alarms=False,
        progress=False,
    )
    found = fastest({x.name: functools.partial(run, x) for x in (detector, d.cusum(0))}, 3)
    return [REALIZATIONS * HORIZON / seconds / 1e6 for seconds, _ in found.values()]


if __name__ == "__main__":
    header("Matched to", "Seconds to design", "Million samples per second", "The same for CUSUM")
    for name, model in MODELS.items():
        started, matched = time.perf_counter(), shiryaev_for(e.Appearance(**model))
        row(name, *figures([time.perf_counter() - started, *rates(matched, model)]))
    header("In ideal noise", "Million samples per second", "The same for CUSUM")
    for detector in OTHERS:
        row(detector.name, *figures(rates(detector, {})))
