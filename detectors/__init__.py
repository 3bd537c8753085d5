"""Detectors as pure JAX functions, and the contracts for writing your own."""

from .block.contract import Block, BlockDetector
from .block.covariance import Covariance as covariance, Eigenvalue as eigenvalue
from .block.cyclostationary import Cyclostationary as cyclostationary
from .block.energy import Energy as energy
from .block.geolocation import (
    Geolocation as geolocation,
    TaylorGeolocation as taylor_geolocation,
    log_bayes_factor,
)
from .block.matched_filter import MatchedFilter as matched_filter, PilotSearch as pilot_search
from .change.adaptive import Adaptive as adaptive
from .change.clipped_cusum import ClippedCusum as clipped_cusum
from .change.cusum import Cusum as cusum
from .change.ewma import Ewma as ewma
from .change.frame_energy import FrameEnergy as frame_energy
from .change.glr_cusum import GlrCusum as glr_cusum
from .change.lc_glr_shiryaev import LcGlrShiryaev as lc_glr_shiryaev
from .change.log_ratio import LogRatio, SampleLaw
from .change.m_shiryaev import MShiryaev as m_shiryaev
from .change.matched import Matched as matched
from .change.recurrent import Recurrent as recurrent
from .change.self_normalising import SelfNormalising as self_normalising
from .change.shiryaev import Shiryaev as shiryaev
from .change.shiryaev_roberts import ShiryaevRoberts as shiryaev_roberts
from .change.sprt import Sprt as sprt
from .change.weighted_shiryaev import WeightedShiryaev as weighted_shiryaev
from .change.windowed_glr_shiryaev import WindowedGlrShiryaev as windowed_glr_shiryaev
from .compressive.basis_pursuit import BasisPursuit as basis_pursuit
from .compressive.detection import Compressed
from .compressive.fast_laplace import FastLaplace as fast_laplace
from .compressive.omp import Omp as omp
from .compressive.solver import Measured, Solver
from .contract import Chain, Detector, Observation
from .cooperative.fusion import (
    Fusion,
    KOutOfN as k_out_of_n,
    LikelihoodFusion as likelihood_fusion,
    SoftFusion as soft_fusion,
)
from .cooperative.relay import (
    KnownChannel as known_channel,
    Laplace as laplace,
    Mismatched as mismatched,
    MomentMatched as moment_matched,
    RelayEnergy as relay_energy,
)
from .cooperative.sequential import Fused, OneBitFusion as one_bit_fusion
from .cooperative.votes import ChairVarshney as chair_varshney, Hopfield as hopfield
from .likelihood import linear_snr, log_likelihood_ratio, saturate
from .schedule import Schedule
from .serial import trajectory
from .support import fastmath
from .support.checks import InputError

__all__ = [
    "Block",
    "BlockDetector",
    "Chain",
    "Compressed",
    "Detector",
    "Fused",
    "Fusion",
    "InputError",
    "LogRatio",
    "Measured",
    "Observation",
    "SampleLaw",
    "Schedule",
    "Solver",
    "adaptive",
    "basis_pursuit",
    "chair_varshney",
    "clipped_cusum",
    "covariance",
    "cusum",
    "cyclostationary",
    "eigenvalue",
    "energy",
    "ewma",
    "fast_laplace",
    "fastmath",
    "frame_energy",
    "geolocation",
    "glr_cusum",
    "hopfield",
    "k_out_of_n",
    "known_channel",
    "laplace",
    "lc_glr_shiryaev",
    "likelihood_fusion",
    "linear_snr",
    "log_bayes_factor",
    "log_likelihood_ratio",
    "m_shiryaev",
    "matched",
    "matched_filter",
    "mismatched",
    "moment_matched",
    "omp",
    "one_bit_fusion",
    "pilot_search",
    "recurrent",
    "relay_energy",
    "saturate",
    "self_normalising",
    "shiryaev",
    "shiryaev_roberts",
    "soft_fusion",
    "sprt",
    "taylor_geolocation",
    "trajectory",
    "weighted_shiryaev",
    "windowed_glr_shiryaev",
]
