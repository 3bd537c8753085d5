"""One module per task, each with a function `run` whose keywords are its config keys."""

NAMES = (
    "curve",
    "tune",
    "false_alarms",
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
)
