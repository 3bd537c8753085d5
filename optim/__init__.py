"""Choosing thresholds and other parameters."""

from .grid import best_threshold
from .optimum import Optimum

__all__ = ["Optimum", "best_threshold"]
