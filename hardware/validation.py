"""Delay curves on recorded samples, with errors that count the recording's shortness."""

import dataclasses
from typing import Any

import numpy as np

from ..detectors.contract import Detector
from ..detectors.support.checks import InputError
from ..engine.measures import measure_of
from ..engine.models.parts import Signal
from ..engine.models.source import Source, source_keywords
from ..engine.montecarlo import progress
from ..engine.montecarlo.moments import student_widening, unseen_error
from ..engine.penalties import DEFAULT_PENALTIES
from ..engine.sequential.curve import DelayCurve, delay_curve
from .recording import Recording
from .replay import Replay, noise_beside, recorded_parts

_PARTS = 8
_DEFAULT_REALIZATIONS = 50_000


@dataclasses.dataclass(frozen=True)
class ReplayedCurve(DelayCurve):
    """Each `_se` covers both the finite recording and the finite number of replays."""

    snr_db: float
    """The recorded signal's, from its power, or else that of the injected one."""
    noise_samples: int
    signal_samples: int


@progress.stage()
def replayed_curve(
    detector: Detector,
    recording: Recording,
    thresholds: Any,
    *,
    noise: Any = None,
    signal: Any = None,
    injected: str | Signal | None = None,
    snr_db: float = 0,
    p: float = 0.005,
    horizon: int = 1000,
    realizations: int | float | None = None,
    **options: Any,
) -> ReplayedCurve:
    """`engine.delay_curve` on random blocks of a recording, with random change times.

    `noise` and `signal` are stretches, as in `busy_intervals`. With no `signal`, one is `injected`
    at `snr_db`, by default a Gaussian one. The other keywords are those of `Appearance` and of
    `delay_curve`. Errors come from a jackknife: the curve is measured again with each eighth of the
    samples left out.
    """
    source = {name: options.pop(name) for name in source_keywords(Source()) if name in options}
    source["rate"] = source.get("rate") or recording.rate
    if injected is not None and signal is not None:
        raise InputError("signal and injected are both set, but only one can be on. Drop one.")
    if signal is not None:
        noise = noise_beside(recording, noise, signal)
    parts = recorded_parts(recording, noise, signal)
    if realizations is None and options.get("precision") is None:
        realizations = _DEFAULT_REALIZATIONS

    def replay(parts: list[np.ndarray]) -> Replay:
        noise, *recorded = parts
        on_air = recorded[0] if recorded else injected
        return Replay.of(noise, on_air, snr_db=snr_db, p=p, horizon=horizon, **source)

    whole = replay(parts)
    with progress.stage(0, 1 / (_PARTS + 1)):
        curve = delay_curve(detector, whole, thresholds, realizations=realizations, **options)
    curve.finished()
    options = options | {"realizations": curve.realizations, "precision": None}
    reduced = []
    for eighth in range(_PARTS):
        kept = [_without(part, eighth) for part in parts]
        with progress.stage((eighth + 1) / (_PARTS + 1), (eighth + 2) / (_PARTS + 1)):
            reduced.append(delay_curve(detector, replay(kept), thresholds, **options).finished())
    # Each reduced curve has its own Monte Carlo error, which only widens the result.
    errors = {
        name: np.maximum(error, _jackknife_error([getattr(x, name[:-3]) for x in reduced]))
        for name, error in vars(curve).items()
        if name.endswith("_se")
    }
    # The noise cannot show a kind of false alarm that is rarer than one in its whole length.
    unseen, wait = unseen_error(len(parts[0])), min(1 / p, horizon)
    wasted = unseen * np.maximum(wait - curve.dfa, 0) ** 2
    alarms = unseen * wait * (1 - curve.pfa) ** 2
    measure = measure_of(penalties := options.get("penalties", DEFAULT_PENALTIES))
    cost = penalties.waste * wasted if measure is None else measure.spreads(p, horizon)[0] * alarms
    floors = {"dfa_se": wasted, "gp_se": cost, "pfa_se": alarms}
    errors |= {name: np.maximum(errors[name], floor) for name, floor in floors.items()}
    counts = {"noise_samples": len(parts[0]), "signal_samples": sum(map(len, parts[1:]))}
    fields: dict[str, Any] = vars(curve) | errors | counts
    return ReplayedCurve(**fields, snr_db=whole.snr_db)


def _without(samples: np.ndarray, eighth: int) -> np.ndarray:
    return np.delete(samples, slice(*(len(samples) * n // _PARTS for n in (eighth, eighth + 1))))


def _jackknife_error(values: list[np.ndarray]) -> np.ndarray:
    return student_widening(_PARTS - 1) * np.sqrt((_PARTS - 1) * np.var(values, axis=0))
