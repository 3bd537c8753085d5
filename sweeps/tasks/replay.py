"""task=replay: the delay curve on recorded samples, beside the simulated one."""

from typing import Any

import numpy as np

from ... import engine, hardware, optim
from ...detectors import Detector
from ...detectors.contract import design_snr_db
from ...hardware.replay import noise_beside, recorded_parts, signal_snr_db
from ..cli.building import build, build_one, call, listed
from ..cli.captures import open_capture
from ..cli.requested import refuse_unused, resolved_with
from ..cli.scenario_keys import refuse_dormant
from ..runs.outcome import Outcome, result_rows
from .optima import describe, optima_answer, optima_headline, optimum_table

_SEARCH_REALIZATIONS = 20_000


def run(
    detector: Any,
    capture: Any,
    scenario: Any,
    penalties: Any,
    signal: Any,
    thresholds: Any,
    realizations: int | None,
    precision: float | None,
    seed: int,
) -> Outcome:
    recording, noise = open_capture(capture)
    if signal is not None:
        noise = noise_beside(recording, noise, signal)
    parts = recorded_parts(recording, noise, signal)
    snr_db = (scenario["snr_db"] or 0) if signal is None else signal_snr_db(*parts)
    model = call(engine.Appearance, scenario | {"snr_db": snr_db}, "scenario.")
    if scenario["snr_db"] is None:
        detector = resolved_with("detector", "scenario.snr_db", model.snr_db)
    detector = build_one(detector, "detector", Detector, "cusum")
    _refuse_unused(detector, model, signal)

    options: dict[str, Any] = {"penalties": build(penalties, "penalties"), "seed": seed}
    timing: dict[str, Any] = {"snr_db": model.snr_db, "p": model.p, "horizon": model.horizon}
    if (thresholds := listed(thresholds)) is None:
        thresholds = _around_both(detector, model, hardware.Replay.of(*parts, **timing), options)
    options |= {"realizations": realizations, "precision": precision}
    replayed = hardware.replayed_curve(
        detector, recording, thresholds, noise=noise, signal=signal, **timing, **options
    )
    curves = {
        "replayed": replayed,
        "simulated": engine.delay_curve(detector, model, thresholds, **options),
    }
    optima = {name: optim.Optimum(detector, x, int(x.gp.argmin())) for name, x in curves.items()}
    source = "an injected signal" if signal is None else f"{replayed.signal_samples:,} of signal"
    design_db = design_snr_db(detector)
    name = detector.name if design_db is None else f"{detector.name} for {design_db:.3g} dB"
    title = f"{name}, {replayed.noise_samples:,} samples of noise and {source}\n"
    title += describe(model)

    def draw() -> dict[str, Any]:
        from ..figures.curve_figures import delay_against_false_alarms, penalty_against_threshold

        return {
            "dd_against_dfa": delay_against_false_alarms(optima, f"{title}; 95% bands"),
            "gp_against_threshold": penalty_against_threshold(optima, f"{title}; 95% bands", None),
        }

    answers = optima_answer(optima)["detectors"]
    snrs = {"snr_db": replayed.snr_db, "design_snr_db": design_db}
    return Outcome(
        text=f"{title}\nThe best threshold:\n\n{optimum_table(optima, 'samples')}",
        rows=[
            row
            for name, curve in curves.items()
            for row in result_rows(curve, detector=detector.name, samples=name)
        ],
        answer=answers["replayed"] | snrs | {"simulated": answers["simulated"]},
        headline=optima_headline(optima),
        draw=draw,
        interrupted=curves["simulated"].stopped == "interrupted",
    )


def _refuse_unused(detector: Detector, model: engine.Appearance, signal: Any) -> None:
    refuse_dormant(model)
    refuse_unused("capture.rate", reason="times are given in samples")
    if signal is None:
        keys = [f"scenario.{key}" for key in ("signal", "fading", "noise_uncertainty_db")]
        reason = "a steady Gaussian signal is injected into the recorded noise"
        refuse_unused(*keys, reason=reason, depends_on=["signal"])
    else:
        reason = f"the signal's SNR is measured, and {detector.name} does not take this one"
        refuse_unused("scenario.snr_db", reason=reason, depends_on=["detector", "signal"])


def _around_both(
    detector: Detector, model: engine.Appearance, replay: hardware.Replay, options: dict[str, Any]
) -> np.ndarray:
    """Impulses can put the recording's best threshold far above the model's."""
    halves = []
    for scenario in (model, replay):
        best = optim.best_threshold(
            detector, scenario, realizations=_SEARCH_REALIZATIONS, **options
        )
        if best.curve.stopped == "interrupted":
            raise KeyboardInterrupt
        halves.append(best.curve.thresholds[best.index % 2 :: 2])
    return np.union1d(*halves)
