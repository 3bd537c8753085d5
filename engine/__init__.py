"""Scenarios, the Monte Carlo driver and its estimators."""

from ..detectors.checks import InputError
from .checkpoints import checkpointing
from .curve import DelayCurve, delay_curve
from .driver import Interrupted
from .exact import exact_curve, exact_penalty, least_penalty
from .false_alarms import FalseAlarmTimes, mean_time_to_false_alarm
from .frames.costs import FrameCosts, FramePoints, frame_costs
from .frames.scenario import Switching
from .frames.timeline import Timeline, frame_timeline
from .penalties import Penalties
from .progress import Progress
from .result import Result
from .scenarios import Appearance, FixedChange, Scenario, mobile_change_probability
from .smoothed import smoothed_penalty
from .snr_estimates import SnrError, snr_error
from .sprt import SprtErrors, sprt_errors

__all__ = [
    "Appearance",
    "DelayCurve",
    "FalseAlarmTimes",
    "FixedChange",
    "FrameCosts",
    "FramePoints",
    "InputError",
    "Interrupted",
    "Penalties",
    "Progress",
    "Result",
    "Scenario",
    "SnrError",
    "SprtErrors",
    "Switching",
    "Timeline",
    "checkpointing",
    "delay_curve",
    "exact_curve",
    "exact_penalty",
    "frame_costs",
    "frame_timeline",
    "least_penalty",
    "mean_time_to_false_alarm",
    "mobile_change_probability",
    "smoothed_penalty",
    "snr_error",
    "sprt_errors",
]
