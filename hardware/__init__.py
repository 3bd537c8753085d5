"""Real samples: files, noise, busy intervals, replay and the USRP recorder."""

from .formats.readers import open_recording, read_waveform
from .noise import Noise, estimate_noise
from .recording import Recording
from .replay import Replay
from .resampling import RecordedNoise, recorded_noise
from .scanning.intervals import BusyIntervals, busy_intervals
from .scanning.live import Event, LiveScan
from .scanning.onsets import Score, read_onsets, score
from .scanning.wideband import scan_recording
from .spectrum.bands import busy_bands
from .spectrum.results import BusyBands
from .traffic import Traffic, estimate_traffic
from .usrp.recorder import Recorded, record
from .validation import ReplayedCurve, replayed_curve

__all__ = [
    "BusyBands",
    "BusyIntervals",
    "Event",
    "LiveScan",
    "Noise",
    "Recorded",
    "RecordedNoise",
    "Recording",
    "Replay",
    "ReplayedCurve",
    "Score",
    "Traffic",
    "busy_bands",
    "busy_intervals",
    "estimate_noise",
    "estimate_traffic",
    "open_recording",
    "read_onsets",
    "read_waveform",
    "record",
    "recorded_noise",
    "replayed_curve",
    "scan_recording",
    "score",
]
