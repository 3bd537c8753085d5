"""The Bayesian change detector for a scenario's own noise, signal, fading and receivers."""

from typing import Any

import numpy as np

from ...detectors.change.log_ratio import LogRatio, SampleLaw
from ...detectors.change.matched import Matched
from ...detectors.change.shiryaev import Shiryaev
from ...detectors.support import checks
from ...detectors.support.shortcuts import behaves_like
from ...engine.frames.scenario import Switching
from ...engine.models.scenarios import Appearance, FixedChange
from ...hardware.replay import Replay
from .background import Background
from .fitting import MOST_TAPS
from .sample_laws import SampleLaws
from .unknowns import Unknowns, unknowns_of

_MOST_TAPS_IN_FRAMES = 2
"""Prediction starts anew in each sensing period, which may be a few samples long."""


def shiryaev_for(scenario: Appearance | Switching) -> Matched | Shiryaev:
    """The rule that alarms on the posterior odds of the change, under the scenario's own model.

    It is plain `shiryaev` where that is exact. Otherwise it is a `matched`, whose `approximations`
    say where it departs from the model. A part with no known law, such as recorded noise or your
    own, is fitted to samples of it that no evaluation uses.
    """
    _check(scenario)
    if _is_ideal(scenario):
        return Shiryaev(_bounded_db(scenario.snr_db + scenario.gains[0]), scenario.p)
    snrs, combining = _snrs(scenario), None
    # Fading and a user's channel give each receiver a phase that the rule is not told.
    if scenario.shares_waveform and scenario.fading == "none" and scenario.channel is None:
        combining, snrs = np.sqrt(snrs / snrs.sum()), snrs.sum(keepdims=True)
    laws, unknowns, charts = _model(scenario, snrs, combining)
    levels = unknowns.noise.values
    most = _MOST_TAPS_IN_FRAMES if isinstance(scenario, Switching) else MOST_TAPS
    order, blanking = laws.predictor(float(np.median(levels)), snrs.max(), most)
    return Matched(
        laws.ratio(levels, charts),
        scenario.p,
        leaving=min(_leaving(scenario), 0.999),
        noise_prior=unknowns.levels.prior,
        drift_prior=unknowns.drift.prior,
        noise_memory=laws.background.drift.memory,
        slow_prior=unknowns.slow.prior,
        fast_prior=unknowns.fast.prior,
        gain_memory=unknowns.gain_memory,
        predicted=laws.ratio(levels, charts, order, blanking) if order else None,
        blanking=blanking,
        combining=combining,
        approximations=" ".join(_approximations(scenario, unknowns, order, combining is not None)),
    )


def log_ratio_for(scenario: Appearance | Switching) -> LogRatio:
    """ln L of one sample's energy at each receiver, taken by itself.

    It is the whole likelihood ratio where samples are independent, as with impulses. An unknown
    noise power or gain counts as drawn anew for each sample, and correlation goes unused.
    """
    _check(scenario)
    laws, unknowns, charts = _model(scenario, _snrs(scenario), None)
    ratio = laws.ratio(unknowns.noise.values, charts)

    def merged(law: SampleLaw, prior: np.ndarray) -> SampleLaw:
        shape = -1, 1, ratio.receivers
        return SampleLaw((law.weights * prior[:, None]).reshape(shape), law.powers.reshape(shape))

    levels, gains = unknowns.noise.prior, unknowns.gains.prior
    return LogRatio(merged(ratio.idle, levels), merged(ratio.busy, np.kron(levels, gains)))


def _check(scenario: Any) -> None:
    if not any(behaves_like(scenario, x) for x in (Appearance, FixedChange, Switching, Replay)):
        raise checks.InputError(
            "A matched rule is designed for an Appearance, a Switching or a Replay that makes its "
            f"samples in the usual way, but the scenario is a {type(scenario).__name__}. Design it "
            "for one of those, with your own or recorded noise, and save it for use here."
        )


def _is_ideal(scenario: Any) -> bool:
    is_steady = scenario.has_nominal_noise and scenario.has_steady_gain and not scenario.depths
    are_alike = not (np.ptp(scenario.gains) or scenario.shares_waveform)
    stays = scenario.duration is None and getattr(scenario, "p_off", None) is None
    return scenario.is_gaussian and is_steady and are_alike and stays


def _bounded_db(snr_db: Any) -> Any:
    return np.clip(snr_db, *checks.SNR_LIMITS_DB)


def _snrs(scenario: Any) -> np.ndarray:
    return 10 ** (_bounded_db(scenario.snr_db + scenario.gains) / 10)


def _leaving(scenario: Any) -> float:
    if isinstance(scenario, Switching):
        return 1 / scenario.mean_stay
    return 1 / scenario.duration if scenario.duration else 0.0


def _model(scenario: Any, snrs: np.ndarray, combining: Any) -> tuple[SampleLaws, Unknowns, Any]:
    """The laws, what is unknown, and the SNR for each gain at each receiver."""
    background = Background(scenario, combining)
    unknowns = unknowns_of(background, snrs.max(), max(scenario.p, 1 / scenario.horizon))
    return SampleLaws(background, unknowns.turning), unknowns, np.outer(unknowns.gains.values, snrs)


def _approximations(scenario: Any, unknowns: Unknowns, order: int, is_combined: bool) -> list[str]:
    levels, drift, slow, fast = (len(grid.values) for grid in unknowns[:4])
    parts = {
        "the noise": scenario.noise is not None or scenario.noise_correlation,
        "the signal": scenario.signal != "gaussian" or getattr(scenario, "occupied", None),
    }
    fitted = " and ".join(name for name, is_fitted in parts.items() if is_fitted)
    taps = f"a linear prediction from {order} before it" if order else "independent of the others"
    has_unknowns = levels * drift * slow * fast > 1
    has_equal_noise = scenario.has_steady_noise and not has_unknowns
    sentences = [
        (levels > 1, f"The uncertain noise power is taken from a grid of {levels}."),
        (drift > 1, f"The noise power jumps at random within a fitted grid of {drift}."),
        (
            scenario.shadowing_db or (scenario.fading != "none" and not scenario.doppler),
            f"The fixed gain is taken from a grid of {slow}.",
        ),
        (
            not scenario.has_steady_gain,
            f"The channel's gain jumps at random within a grid of {fast}.",
        ),
        (
            fitted,
            f"To fit {fitted}, each sample is {taps}{', plus' if order else ', and'} a mixture "
            "of Gaussians. Any other structure goes unused.",
        ),
        (
            has_unknowns and scenario.receivers > 1 and not is_combined,
            "Given the change, the receivers' unknown powers count as independent.",
        ),
        (
            is_combined and not has_equal_noise,
            "The receivers are summed with fixed weights, which suit their mean SNRs.",
        ),
        (
            scenario.shares_waveform and not is_combined,
            "The receivers' phases are unknown, so their common waveform goes unused.",
        ),
        (scenario.duration, "The user's stay counts as geometric, with the duration as its mean."),
        (
            has_unknowns and isinstance(scenario, Switching),
            "What it has learned of the noise power and the gain is lost at each alarm.",
        ),
    ]
    return [sentence for applies, sentence in sentences if applies]
