"""Choosing thresholds and other parameters."""

from .designs import (
    chair_varshney_for,
    compressed_for,
    geolocation_for,
    hopfield_for,
    likelihood_fusion_for,
)
from .exact_search import exact_threshold
from .gradient import tune
from .grid import best_threshold
from .joint import JointOptimum, joint_search
from .neural_fusion import train_fusion
from .optimum import Optimum, TrainingStep
from .saving import Saved, load_detector, restore_detector, save_detector
from .sensing_times import SensingTimes, sensing_times
from .studies import (
    MisjudgedP,
    ThresholdTable,
    UnknownSnr,
    misjudged_p,
    threshold_table,
    unknown_snr,
)
from .target import threshold_for
from .target_search import TargetThreshold

__all__ = [
    "JointOptimum",
    "MisjudgedP",
    "Optimum",
    "Saved",
    "SensingTimes",
    "TargetThreshold",
    "ThresholdTable",
    "TrainingStep",
    "UnknownSnr",
    "best_threshold",
    "chair_varshney_for",
    "compressed_for",
    "exact_threshold",
    "geolocation_for",
    "hopfield_for",
    "joint_search",
    "likelihood_fusion_for",
    "load_detector",
    "misjudged_p",
    "restore_detector",
    "save_detector",
    "sensing_times",
    "threshold_for",
    "threshold_table",
    "train_fusion",
    "tune",
    "unknown_snr",
]
