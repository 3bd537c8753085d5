"""Scenarios, the Monte Carlo driver and its estimators."""

from ..detectors.support.checks import InputError
from .blocks.relay import RelayNetwork
from .blocks.roc import Roc, roc
from .blocks.scenario import Band, BlockScenario
from .blocks.site import band_at
from .compressive.chaos import Chebyshev, Logistic, Quadratic
from .compressive.matrices import Gaussian, Matrix, Toeplitz, coherence, sensing_matrix
from .compressive.recovery import RecoveryErrors, recovery_errors, recovery_example
from .compressive.scanner import Scanner
from .compressive.scenarios import SparseBand, Spikes
from .compressive.snr import estimate_snr
from .compressive.wideband import Scan, wideband_scan
from .frames.costs import FrameCosts, FramePoints, frame_costs
from .frames.scenario import Switching
from .frames.timeline import Timeline, frame_timeline
from .measures import Measure
from .models.parts import Channel, Draws, GaussianNoise, Noise, Signal
from .models.scenarios import Appearance, FixedChange, Scenario, Truth, mobile_change_probability
from .models.source import Source
from .montecarlo.checkpoints import checkpointing
from .montecarlo.driver import Interrupted
from .montecarlo.progress import Progress
from .montecarlo.simulation import Lanes
from .penalties import Penalties
from .result import Result
from .sequential.curve import DelayCurve, delay_curve
from .sequential.exact import exact_curve, exact_penalty, least_penalty
from .sequential.false_alarms import FalseAlarmTimes, mean_time_to_false_alarm
from .sequential.smoothed import smoothed_penalty
from .sequential.snr_estimates import SnrError, snr_error
from .sequential.sprt import SprtErrors, sprt_errors

__all__ = [
    "Appearance",
    "Band",
    "BlockScenario",
    "Channel",
    "Chebyshev",
    "DelayCurve",
    "Draws",
    "FalseAlarmTimes",
    "FixedChange",
    "FrameCosts",
    "FramePoints",
    "Gaussian",
    "GaussianNoise",
    "InputError",
    "Interrupted",
    "Lanes",
    "Logistic",
    "Matrix",
    "Measure",
    "Noise",
    "Penalties",
    "Progress",
    "Quadratic",
    "RecoveryErrors",
    "RelayNetwork",
    "Result",
    "Roc",
    "Scan",
    "Scanner",
    "Scenario",
    "Signal",
    "SnrError",
    "Source",
    "SparseBand",
    "Spikes",
    "SprtErrors",
    "Switching",
    "Timeline",
    "Toeplitz",
    "Truth",
    "band_at",
    "checkpointing",
    "coherence",
    "delay_curve",
    "estimate_snr",
    "exact_curve",
    "exact_penalty",
    "frame_costs",
    "frame_timeline",
    "least_penalty",
    "mean_time_to_false_alarm",
    "mobile_change_probability",
    "recovery_errors",
    "recovery_example",
    "roc",
    "sensing_matrix",
    "smoothed_penalty",
    "snr_error",
    "sprt_errors",
    "wideband_scan",
]
