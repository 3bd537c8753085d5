"""One module per task, each with a function `run` whose keywords are its config keys."""

NAMES = (
    "curve",
    "tune",
    "false_alarms",
    "operating",
    "adaptive",
    "misjudged",
    "sprt",
    "joint",
    "capture",
    "replay",
    "record",
    "roc",
    "recovery",
    "scan",
    "occupancy",
    "traffic",
)
DECIDING_EXACTNESS = (
    "method",
    "estimator",
    "detector",
    "scenario.signal",
    "scenario.fading",
    "scenario.noise_uncertainty_db",
    "scenario.noise",
    "scenario.noise_db",
    "scenario.noise_correlation",
    "scenario.impulse_probability",
    "scenario.shadowing_db",
    "scenario.gains_db",
    "scenario.duration",
)
"""The keys that decide whether an answer is exact or simulated."""
