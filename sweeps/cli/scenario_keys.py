"""The keys of the built-in scenarios that act only with some others, or only in some tasks.

A subclass may use any key as it likes, so only these exact types are judged.
"""

from collections.abc import Sequence
from typing import Any

from ...engine import Appearance, Band, Source, SparseBand, Switching
from .requested import given, refuse_unused, resolved_with

# Each key, and the values that another must have for it to act.
_SOURCE = {
    "m": ("fading", ("nakagami",)),
    "k_factor": ("fading", ("rician",)),
    "samples_per_symbol": ("signal", ("bpsk", "qpsk")),
    "subcarriers": ("signal", ("ofdm",)),
    "prefix": ("signal", ("ofdm",)),
}
_CONDITIONS: dict[type, dict[str, tuple[str, tuple[str, ...]]]] = {
    **dict.fromkeys((Source, Appearance, Switching, Band), _SOURCE),
    SparseBand: {"noise_std": ("noise", ("spikes_only",))},
}
_BEYOND_NOISE = (
    *("snr_db", "p", "horizon", "signal", "shadowing_db", "channel", "duration"),
    "shared_waveform",
)


def refuse_dormant(scenario: Any) -> None:
    """Refuse the keys that the scenario itself does not use."""
    for key, (other, values) in _CONDITIONS.get(type(scenario), {}).items():
        if (value := getattr(scenario, other)) not in values:
            refuse_unused(
                f"scenario.{key}",
                reason=f"scenario.{other} is {value}",
                remedy=f"set that to {' or '.join(values)}",
                depends_on=[f"scenario.{other}"],
            )
    if _CONDITIONS.get(type(scenario)) is _SOURCE:
        if not scenario.impulse_probability:
            _refuse_without("impulse_db", "impulse_probability", "there are no impulses")
        if scenario.receivers == 1:
            _refuse_without("shared_waveform", "gains_db", "there is one receiver")
    if type(scenario) is Band and scenario.admissible_db is None:
        _refuse_without("weak_signal", "admissible_db", "no signal is admissible")


def _refuse_without(key: str, other: str, reason: str) -> None:
    other = f"scenario.{other}"
    refuse_unused(f"scenario.{key}", reason=reason, remedy=f"set {other}", depends_on=[other])


def refuse_fading(scenario: Any, reason: str, depends_on: Sequence[str] = ()) -> None:
    if type(scenario) is Appearance and scenario.fading != "none":
        # That option sets the fading and nothing else.
        option = ["scenario"] if given("scenario") == {"scenario": "rayleigh"} else []
        refuse_unused("scenario.fading", *option, reason=reason, depends_on=depends_on)


def refuse_beyond_noise(scenario: Any, depends_on: Sequence[str] = ()) -> None:
    """For the mean time to false alarm. The detector may still take its design from a key."""
    if type(scenario) is not Appearance:
        return
    if is_designed(resolved_with("detector", "scenario.rate", scenario.rate)):
        return
    reason = "the mean time to false alarm depends on the noise and the detector alone"
    depends_on = ["detector", *depends_on]
    refuse_fading(scenario, reason, depends_on)
    refuse_unused(*(f"scenario.{x}" for x in _BEYOND_NOISE), reason=reason, depends_on=depends_on)


def is_designed(node: Any) -> bool:
    """Whether a detector's config holds the rule that is built from the whole scenario."""
    if not isinstance(node, dict):
        return False
    return str(node.get("_target_")).endswith(".shiryaev_for") or any(
        map(is_designed, node.values())
    )
