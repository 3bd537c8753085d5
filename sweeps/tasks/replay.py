"""task=replay: the delay curve on recorded samples, beside the simulated one."""

from typing import Any

from ... import engine, hardware, optim
from ..building import build, build_one_detector, call, listed
from ..captures import open_capture
from ..optima import describe, optima_answer, optima_headline, optimum_table
from ..outcome import Outcome, result_rows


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
    detector, model = build_one_detector(detector), call(engine.Appearance, scenario, "scenario.")
    recording, noise = open_capture(capture)
    options: dict[str, Any] = {"penalties": build(penalties, "penalties"), "seed": seed}
    if (thresholds := listed(thresholds)) is None:
        thresholds = optim.best_threshold(detector, model, **options).curve.thresholds
    options |= {"realizations": realizations, "precision": precision}
    timing: dict[str, Any] = {"snr_db": model.snr_db, "p": model.p, "horizon": model.horizon}
    replayed = hardware.replayed_curve(
        detector, recording, thresholds, noise=noise, signal=signal, **timing, **options
    )
    model = model.replace(snr_db=replayed.snr_db)
    curves = {
        "replayed": replayed,
        "simulated": engine.delay_curve(detector, model, thresholds, **options),
    }
    optima = {name: optim.Optimum(detector, x, int(x.gp.argmin())) for name, x in curves.items()}
    source = "an injected signal" if signal is None else f"{replayed.signal_samples:,} of signal"
    title = f"{detector.name}, {replayed.noise_samples:,} samples of noise and {source}\n"
    title += describe(model)

    def draw() -> dict[str, Any]:
        from ..curve_figures import delay_against_false_alarms, penalty_against_threshold

        return {
            "dd_against_dfa": delay_against_false_alarms(optima, f"{title}; 95% bands"),
            "gp_against_threshold": penalty_against_threshold(optima, f"{title}; 95% bands", None),
        }

    answers = optima_answer(optima)["detectors"]
    return Outcome(
        text=f"{title}\nThe best threshold:\n\n{optimum_table(optima, 'samples')}",
        rows=[
            row
            for name, curve in curves.items()
            for row in result_rows(curve, detector=detector.name, samples=name)
        ],
        answer=answers["replayed"] | {"snr_db": replayed.snr_db, "simulated": answers["simulated"]},
        headline=optima_headline(optima),
        draw=draw,
        interrupted=curves["simulated"].stopped == "interrupted",
    )
