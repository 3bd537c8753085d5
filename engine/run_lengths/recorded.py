"""What a recording can vouch for, of a run length that comes from a fit to it."""

import numpy as np
import scipy

from ..montecarlo.moments import student_widening
from .plain import PlainRuns

_LONGEST = 1e30
_REPLAYED_HORIZON = 2**14
_SURPRISE = 0.01


def shortness_error(mean: np.ndarray, parts: list[np.ndarray]) -> np.ndarray:
    """The relative error of `mean`, from the means that equal parts of the recording give."""
    logs = np.log(np.minimum(parts, _LONGEST) / np.minimum(mean, _LONGEST))
    # A shorter recording lacks more of the rarest samples, so the parts' mean shows a bias.
    return np.hypot(student_widening(len(parts) - 1) * scipy.stats.sem(logs), logs.mean(0))


def is_refuted(
    mean: np.ndarray, levels: np.ndarray, replays: PlainRuns, samples: int
) -> np.ndarray:
    """Whether the recording holds more alarms than even half of this mean would allow."""
    (replay,) = replays.pilots(levels, _REPLAYED_HORIZON)
    alarms = (1 - replay.censored) * replay.run.realizations
    # The replay meets each of them many times.
    distinct = np.round(np.minimum(alarms, samples / replay.uncapped))
    return scipy.stats.poisson.sf(distinct - 1, 2 * samples / mean) < _SURPRISE
