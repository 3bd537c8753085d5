"""The names of detectors and rules as a paper writes them."""

import re

_TITLES = {
    "cusum": "CUSUM",
    "shiryaev": "Shiryaev",
    "m_shiryaev": "M-Shiryaev",
    "glr_cusum": "GLR-CUSUM",
    "lc_glr_shiryaev": "LC GLR-Shiryaev",
    "weighted_shiryaev": "Weighted Shiryaev",
    "windowed_glr_shiryaev": "Windowed GLR-Shiryaev",
    "shiryaev_roberts": "Shiryaev-Roberts",
    "ewma": "EWMA",
    "clipped_cusum": "Clipped CUSUM",
    "self_normalising": "Self-normalising",
    "matched": "Matched",
    "recurrent": "Recurrent",
    "frame_energy": "Energy per frame",
    "omp": "OMP",
    "known": "Known SNR",
    "fixed": "Fixed for fading",
    "largest_term": "1: largest term",
    "mean_largest_term": "2: its running mean",
    "last_sample": "3: last sample",
    "mean_sample": "4: its running mean",
    "energy": "Energy",
    "matched_filter": "Matched filter",
    "pilot_search": "Pilot search",
    "cyclostationary": "Cyclostationary",
    "covariance": "Covariance",
    "eigenvalue": "Eigenvalue",
    "fast_laplace": "Fast Laplace",
    "basis_pursuit": "Basis pursuit",
    "gaussian": "Gaussian",
    "toeplitz": "Toeplitz",
    "chebyshev": "Chebyshev",
    "logistic": "Logistic",
    "quadratic": "Quadratic",
    "replayed": "Replayed",
    "simulated": "Simulated",
    "adaptive": "Adaptive",
    "or": "OR",
    "and": "AND",
    "majority": "Majority",
    "chair_varshney": "Chair-Varshney",
    "hopfield": "Hopfield",
}


def title_of(label: str) -> str:
    """A user's own names stay as they are."""
    return "".join(_TITLES.get(part, part) for part in re.split("( over |, )", label))
