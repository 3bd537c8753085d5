"""Change detectors as pure JAX functions, and the contract for writing your own."""

from . import fastmath
from .change.adaptive import Adaptive as adaptive
from .change.cusum import Cusum as cusum
from .change.frame_energy import FrameEnergy as frame_energy
from .change.glr_cusum import GlrCusum as glr_cusum
from .change.lc_glr_shiryaev import LcGlrShiryaev as lc_glr_shiryaev
from .change.m_shiryaev import MShiryaev as m_shiryaev
from .change.shiryaev import Shiryaev as shiryaev
from .change.sprt import Sprt as sprt
from .change.weighted_shiryaev import WeightedShiryaev as weighted_shiryaev
from .change.windowed_glr_shiryaev import WindowedGlrShiryaev as windowed_glr_shiryaev
from .checks import InputError
from .contract import Chain, Detector, Observation
from .likelihood import linear_snr, log_likelihood_ratio, saturate
from .serial import trajectory

__all__ = [
    "Chain",
    "Detector",
    "InputError",
    "Observation",
    "adaptive",
    "cusum",
    "fastmath",
    "frame_energy",
    "glr_cusum",
    "lc_glr_shiryaev",
    "linear_snr",
    "log_likelihood_ratio",
    "m_shiryaev",
    "saturate",
    "shiryaev",
    "sprt",
    "trajectory",
    "weighted_shiryaev",
    "windowed_glr_shiryaev",
]
