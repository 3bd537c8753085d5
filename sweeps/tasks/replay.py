"""task=replay: the delay curve on recorded samples, beside the simulated one."""

from typing import Any

import numpy as np

from ... import engine, hardware, optim
from ...detectors import Detector
from ...detectors.contract import design_snr_db
from ...engine.figures.titles import title_of
from ...engine.models.source import source_keywords
from ...hardware.replay import noise_beside, recorded_parts, signal_snr_db
from ..cli.building import build, build_one, build_source, note_approximations
from ..cli.captures import open_capture
from ..cli.requested import given, refuse_unused, resolved_with
from ..cli.scenario_keys import is_designed
from ..runs.outcome import Outcome, result_rows
from .descriptions import describe
from .optima import optima_answer, optima_headline, optimum_table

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
    refuse_unused("scenario.noise", "scenario.noise_correlation", reason="the noise is recorded")
    rate = scenario["rate"] or recording.rate
    snr_db = (scenario["snr_db"] or 0) if signal is None else signal_snr_db(*parts)
    model = build_source(engine.Appearance, scenario | {"snr_db": snr_db, "rate": rate})
    setting = source_keywords(model) | {
        "snr_db": model.snr_db,
        "p": model.p,
        "horizon": model.horizon,
    }
    injected = setting.pop("signal")
    del setting["noise"]
    replay = hardware.Replay.of(parts[0], [*parts, injected][1], **setting)
    if scenario["snr_db"] is None:
        detector = resolved_with("detector", "scenario.snr_db", model.snr_db)
    node, detector = detector, build_one(detector, "detector", Detector, "cusum", scenario=replay)
    # The model promises what its own rule achieves, and knows nothing of the recording's.
    modelled = detector
    if is_designed(node):
        modelled = build_one(node, "detector", Detector, "cusum", scenario=model)
    _refuse_unused(detector, model, signal)
    note_approximations(detector.name, detector)

    options: dict[str, Any] = {"penalties": build(penalties, "penalties"), "seed": seed}
    if thresholds is None:
        thresholds = _around_both([(modelled, model), (detector, replay)], options)
    setting["injected"] = injected if signal is None else None
    options |= {"realizations": realizations, "precision": precision}
    replayed = hardware.replayed_curve(
        detector, recording, thresholds, noise=noise, signal=signal, **setting, **options
    )
    curves = {
        "replayed": replayed,
        "simulated": engine.delay_curve(modelled, model, thresholds, **options),
    }
    optima = {name: optim.Optimum(detector, x, int(x.gp.argmin())) for name, x in curves.items()}
    source = "an injected signal" if signal is None else f"{replayed.signal_samples:,} of signal"
    design_db = design_snr_db(detector)
    name = detector.name if design_db is None else f"{detector.name} for {design_db:.3g} dB"
    title = f"{name}, {replayed.noise_samples:,} samples of noise and {source}\n"
    title += describe(model)

    answers = optima_answer(optima)["detectors"]
    snrs = {"snr_db": replayed.snr_db, "design_snr_db": design_db}
    return Outcome(
        text=f"{title}\nThe best threshold:\n\n{optimum_table(optima, model, 'samples')}",
        rows=[
            row
            for name, curve in curves.items()
            for row in result_rows(curve, detector=detector.name, samples=name)
        ],
        answer=answers["replayed"] | snrs | {"simulated": answers["simulated"]},
        headline=optima_headline(optima),
        title=title.replace(detector.name, title_of(detector.name), 1),
        interrupted=curves["simulated"].interrupted,
        rate=rate,
    )


def _refuse_unused(detector: Detector, model: engine.Appearance, signal: Any) -> None:
    if given("scenario.rate"):
        refuse_unused("capture.rate", reason="scenario.rate takes its place")
    if signal is not None:
        refuse_unused("scenario.signal", reason="the signal is recorded", depends_on=["signal"])
        reason = f"the signal's SNR is measured, and {detector.name} does not take this one"
        refuse_unused("scenario.snr_db", reason=reason, depends_on=["detector", "signal"])


def _around_both(cases: list[tuple[Detector, Any]], options: dict[str, Any]) -> np.ndarray:
    """Impulses can put the recording's best threshold far above the model's."""
    halves = []
    for detector, scenario in cases:
        best = optim.best_threshold(
            detector, scenario, realizations=_SEARCH_REALIZATIONS, **options
        )
        best.curve.finished()
        halves.append(best.curve.thresholds[best.index % 2 :: 2])
    return np.union1d(*halves)
