"""The keys of the built-in scenarios that act only with some others, or only in some tasks.

A subclass may use any key as it likes, so only these exact types are judged.
"""

from collections.abc import Sequence
from typing import Any

from ...engine import Appearance, Band, SparseBand
from .requested import given, refuse_unused

# Each key, and the values that another must have for it to act.
_LINK = {
    "k_factor": ("fading", ("rician",)),
    "samples_per_symbol": ("signal", ("bpsk", "qpsk")),
    "subcarriers": ("signal", ("ofdm",)),
    "prefix": ("signal", ("ofdm",)),
}
_CONDITIONS: dict[type, dict[str, tuple[str, tuple[str, ...]]]] = {
    Appearance: _LINK,
    Band: _LINK,
    SparseBand: {"noise_std": ("noise", ("spikes_only",))},
}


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
    if type(scenario) is Band and scenario.admissible_db is None:
        refuse_unused(
            "scenario.weak_signal",
            reason="no signal is admissible",
            remedy="set scenario.admissible_db",
            depends_on=["scenario.admissible_db"],
        )


def refuse_fading(scenario: Any, reason: str, depends_on: Sequence[str] = ()) -> None:
    if type(scenario) is Appearance and scenario.fading != "none":
        # That option sets the fading and nothing else.
        option = ["scenario"] if given("scenario") == {"scenario": "rayleigh"} else []
        refuse_unused("scenario.fading", *option, reason=reason, depends_on=depends_on)


def refuse_beyond_noise(scenario: Any, depends_on: Sequence[str] = ()) -> None:
    """For the mean time to false alarm. The detector may still take its design from a key."""
    reason = "the mean time to false alarm depends on the noise and the detector alone"
    refuse_fading(scenario, reason, depends_on)
    if type(scenario) is Appearance:
        keys = [f"scenario.{key}" for key in ("snr_db", "p", "horizon", "signal")]
        refuse_unused(*keys, reason=reason, depends_on=["detector", *depends_on])
