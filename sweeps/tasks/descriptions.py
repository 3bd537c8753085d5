"""Scenarios in words, for titles."""

from ...engine.frames.scenario import Switching
from ...engine.models.scenarios import Scenario
from ...engine.models.source import Source


def describe(scenario: Scenario | Switching) -> str:
    """The scenario in one line."""
    phrases = [describe_air(scenario), f"p = {scenario.p:g}"]
    if isinstance(scenario, Switching) and scenario.p_off is not None:
        phrases.append(f"p_off = {scenario.p_off:g}")
    return ", ".join([*phrases, f"N = {scenario.horizon}"])


def describe_air(scenario: Scenario | Switching) -> str:
    """The scenario without its timing."""
    if not isinstance(scenario, Source):
        return type(scenario).__name__
    return ", ".join(source_phrases(scenario, getattr(scenario, "snr_db", None)))


def source_phrases(source: Source, snr_db: float | None) -> list[str]:
    """The SNR, and what differs from a steady Gaussian signal in ideal noise at one receiver."""
    signal = source.signal.upper() if isinstance(source.signal, str) else source.signal.name
    kind = "median SNR" if source.shadowing_db else "mean SNR" if source.depths else "SNR"
    before = {
        signal: source.signal != "gaussian",
        f"{source.fading.title()} fading": source.fading != "none",
        f"Doppler {source.doppler:g}": source.doppler,
        f"{source.shadowing_db:g} dB shadowing": source.shadowing_db,
        getattr(source.channel, "name", ""): source.channel is not None,
        f"{kind} {snr_db or 0:.3g} dB": snr_db is not None,
        f"on for {source.duration} samples": source.duration,
    }
    return [phrase for phrase, applies in before.items() if applies] + noise_phrases(source)


def noise_phrases(source: Source) -> list[str]:
    impulses = f"{100 * source.impulse_probability:g}% impulses at {source.impulse_db:g} dB"
    phrases = {
        getattr(source.noise, "name", "").replace("_", " "): source.noise is not None,
        f"noise correlation {source.noise_correlation:g}": source.noise_correlation,
        f"noise at {source.noise_db:+g} dB": source.noise_db,
        f"noise within {source.noise_uncertainty_db:g} dB": source.noise_uncertainty_db,
        impulses: source.impulse_probability,
        f"{source.receivers} receivers": source.receivers > 1,
    }
    return [phrase for phrase, applies in phrases.items() if applies]
