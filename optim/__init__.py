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
from .designs.sequential import log_ratio_for, shiryaev_for
from .frames.adaptive import AdaptiveOptimum, adaptive_search, measure_schedule
from .frames.joint import JointOptimum, joint_search
from .frames.ranking import FrameRanking, rank_frames
from .frames.saved_schedules import load_schedule, save_schedule
from .frames.sensing_times import SensingTimes, sensing_times
from .frames.tradeoff import SensingTradeoff, sensing_tradeoff
from .saving import Saved, load_detector, restore_detector, save_detector
from .thresholds.comparison import compare
from .thresholds.exact_search import exact_threshold
from .thresholds.grid import best_threshold
from .thresholds.operating import OperatingCurves, operating_curves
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
    "AdaptiveOptimum",
    "FrameRanking",
    "JointOptimum",
    "MisjudgedP",
    "OperatingCurves",
    "Optimum",
    "Saved",
    "SensingTimes",
    "SensingTradeoff",
    "TargetThreshold",
    "ThresholdTable",
    "TrainingStep",
    "UnknownSnr",
    "adaptive_search",
    "best_threshold",
    "chair_varshney_for",
    "compare",
    "compressed_for",
    "cyclostationary_for",
    "exact_threshold",
    "geolocation_for",
    "hopfield_for",
    "joint_search",
    "likelihood_fusion_for",
    "load_detector",
    "load_schedule",
    "log_ratio_for",
    "measure_schedule",
    "misjudged_p",
    "operating_curves",
    "rank_frames",
    "restore_detector",
    "save_detector",
    "save_schedule",
    "sensing_times",
    "sensing_tradeoff",
    "shiryaev_for",
    "threshold_for",
    "threshold_table",
    "train_fusion",
    "tune",
    "unknown_snr",
]
