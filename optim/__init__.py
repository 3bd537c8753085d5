"""Choosing thresholds and other parameters."""

from .designs.blocks import (
    chair_varshney_for,
    compressed_for,
    cyclostationary_for,
    geolocation_for,
    hopfield_for,
    likelihood_fusion_for,
)
from .designs.neural_fusion import train_fusion
from .frames.joint import JointOptimum, joint_search
from .frames.sensing_times import SensingTimes, sensing_times
from .saving import Saved, load_detector, restore_detector, save_detector
from .thresholds.exact_search import exact_threshold
from .thresholds.grid import best_threshold
from .thresholds.optimum import Optimum, TrainingStep
from .thresholds.studies import (
    MisjudgedP,
    ThresholdTable,
    UnknownSnr,
    misjudged_p,
    threshold_table,
    unknown_snr,
)
from .thresholds.target import threshold_for
from .thresholds.target_search import TargetThreshold
from .training.gradient import tune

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
    "cyclostationary_for",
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
