"""Change detectors as pure JAX functions, and the contract for writing your own."""

from . import fastmath
from .change.cusum import Cusum as cusum
from .change.glr_cusum import GlrCusum as glr_cusum
from .change.lc_glr_shiryaev import LcGlrShiryaev as lc_glr_shiryaev
from .change.m_shiryaev import MShiryaev as m_shiryaev
from .change.shiryaev import Shiryaev as shiryaev
from .checks import InputError
from .contract import Detector, Observation
from .likelihood import linear_snr, log_likelihood_ratio, saturate
from .serial import trajectory

__all__ = [
    "Detector",
    "InputError",
    "Observation",
    "cusum",
    "fastmath",
    "glr_cusum",
    "lc_glr_shiryaev",
    "linear_snr",
    "log_likelihood_ratio",
    "m_shiryaev",
    "saturate",
    "shiryaev",
    "trajectory",
]
