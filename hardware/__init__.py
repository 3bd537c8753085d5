"""Real samples: files, noise, busy intervals, replay and the USRP recorder."""

from .intervals import BusyIntervals, busy_intervals
from .noise import Noise, estimate_noise
from .onsets import Score, read_onsets, score
from .readers import open_recording, read_waveform
from .recorder import Recorded, record
from .recording import Recording
from .replay import Replay
from .validation import ReplayedCurve, replayed_curve
from .wideband import scan_recording

__all__ = [
    "BusyIntervals",
    "Noise",
    "Recorded",
    "Recording",
    "Replay",
    "ReplayedCurve",
    "Score",
    "busy_intervals",
    "estimate_noise",
    "open_recording",
    "read_onsets",
    "read_waveform",
    "record",
    "replayed_curve",
    "scan_recording",
    "score",
]
