"""What a user should know about a scan. An ordinary recording earns no note."""

import numpy as np

from .reach import WITHSTAND_IMPULSES
from .search.search import Found
from .watchers import Setting

_READINGS = {
    "always_on": (
        "Even the quietest part has a steady envelope, which noise has not, so it was read as a "
        "signal that never stops. To treat it as background, set noise to a stretch of it."
    ),
    "spur": (
        "An unmodulated tone is always there, and was read as a spur of the receiver. If it is a "
        "user's, set noise_power to the power of the noise without it."
    ),
    "narrow_floor": (
        "The floor fills only part of the band, and was read as filtered noise. If it is a signal "
        "that never stops, set noise_power to the power of the noise without it."
    ),
    "hump": (
        "A narrow part of the band is always well above the rest, and was read as part of the "
        "floor. If it is a signal that never stops, set noise_power to the power of the noise "
        "without it."
    ),
    "squelched": (
        "Runs of exact zeros were read as the idle channel, and everything else as busy. If they "
        "are lost samples, set noise to a stretch of the real noise."
    ),
    "losses": (
        "Runs of exact zeros were read as lost samples, and count as free. If they are the idle "
        "channel, set noise to one of them."
    ),
    "dips": (
        "Under 2% of the samples are quieter than the rest, and were read as dips in the gain. If "
        "they are the only noise, set noise to one of them."
    ),
    "interference": (
        "A little power that looks like noise comes and goes, and was read as part of the floor. "
        "If it is a signal, set noise to a stretch without it."
    ),
    "lasting_rise": (
        "A raised level that looks like noise reaches an end of the recording, and was read as "
        "busy. If it is a change of gain, set noise to a stretch on each side of the step."
    ),
    "gain_step": (
        "A raised level that looks like noise, and has two or more bursts on it, reaches an end "
        "of the recording. It was read as a change of gain. If it is a signal, set noise to a "
        "stretch of the lower level."
    ),
}
_NOTED_IMPULSES, _NOTED_IMPULSE_RATE = 10, 1e-5
_NOTED_POWER_ERROR = 0.05
_NOTED_RISE = 0.3


def of_search(
    readings: set[str], settings: list[Setting], parts: list[Found], scanned: int
) -> list[str]:
    """The search allows for colour and DC, so only what costs the user something is named."""
    notes = [text for name, text in _READINGS.items() if name in readings]
    impulses = sum(part.impulses for part in parts)
    if impulses >= max(_NOTED_IMPULSES, _NOTED_IMPULSE_RATE * scanned):
        longest = max(part.longest_impulse for part in parts)
        notes.append(
            f"About {impulses:,} pulses of up to {longest} samples were read as impulsive noise. "
            "If they are the signal, name a detector, such as cusum."
        )
    notes += [note for each in dict.fromkeys(settings) for note in each.noise.gain_faults()]
    return list(dict.fromkeys(notes))


def of_detector(settings: list[Setting], scale: str) -> list[str]:
    notes = []
    for setting in dict.fromkeys(settings):
        noise = setting.noise
        notes += (departures := noise.departures())
        if departures and _is_raised(setting, scale):
            notes.append(
                f"This noise raises the threshold from {setting.ideal_threshold:.3g} to "
                f"{setting.threshold:.3g}, so bursts that white noise would show may be missed. "
                + WITHSTAND_IMPULSES
            )
        if noise.power_error > _NOTED_POWER_ERROR:
            notes.append(
                f"{len(noise.samples):,} samples give the noise's power to only "
                f"{noise.power_error:.0%}. Set noise to a longer stretch."
            )
    return list(dict.fromkeys(notes))


def _is_raised(setting: Setting, scale: str) -> bool:
    if setting.ideal_threshold is None or setting.ideal_threshold == -np.inf:
        return False
    levels = np.array([setting.ideal_threshold, setting.threshold])
    ideal, used = np.log(levels) if scale == "linear" else levels
    return used - ideal > _NOTED_RISE * abs(ideal)
