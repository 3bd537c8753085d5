"""Change detectors as pure JAX functions, and the contract for writing your own."""

from . import fastmath
from .checks import InputError
from .contract import Detector, Observation
from .cusum import Cusum as cusum
from .glr_cusum import GlrCusum as glr_cusum
from .lc_glr_shiryaev import LcGlrShiryaev as lc_glr_shiryaev
from .likelihood import linear_snr, log_likelihood_ratio, saturate
from .m_shiryaev import MShiryaev as m_shiryaev
from .shiryaev import Shiryaev as shiryaev
from .trajectory import trajectory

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
