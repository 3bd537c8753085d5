"""Whether a calibrated threshold lies within the range of its statistic."""

import numpy as np

from ...detectors.support.checks import InputError
from ...engine.sequential.curve import LARGEST_THRESHOLD
from ..resampling import RecordedNoise

WITHSTAND_IMPULSES = "The default search and clipped_cusum withstand impulses."
_LOUD = 100


def loud_gain(replay: RecordedNoise) -> float:
    """The power of a burst that is far above even the highest sample of this noise."""
    return _LOUD * float(np.square(replay.table).sum(0).max())


def check_reach(name: str, threshold: float, quiet: np.ndarray, loud: np.ndarray) -> None:
    """Refuse a statistic that saturates or overflows, given its values in noise and in bursts.

    One that measures something other than power is not moved by the bursts, and passes.
    """
    is_moved = np.sort(quiet)[len(quiet) // 10] < loud.min() and quiet.max() <= loud.min()
    if not threshold <= LARGEST_THRESHOLD or (is_moved and loud.max() < threshold):
        raise InputError(
            f"On this noise alone, {name} comes so near its highest value that no threshold both "
            "keeps false alarms as rare as mtfa asks and lets a burst through. Set a threshold, "
            f"lower mtfa, or use another detector. {WITHSTAND_IMPULSES}"
        )
