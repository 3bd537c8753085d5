"""Scenarios, the Monte Carlo driver and its estimators."""

from ..detectors.checks import InputError
from .curve import DelayCurve, delay_curve
from .driver import Interrupted
from .penalties import Penalties
from .progress import Progress
from .result import Result
from .scenarios import Appearance, Scenario
from .smoothed import smoothed_penalty

__all__ = [
    "Appearance",
    "DelayCurve",
    "InputError",
    "Interrupted",
    "Penalties",
    "Progress",
    "Result",
    "Scenario",
    "delay_curve",
    "smoothed_penalty",
]
