"""The job that every contender does: GP and its error at 64 thresholds."""

from typing import NamedTuple

import numpy as np

from quicksense import detectors, engine

DETECTORS = ("cusum", "shiryaev", "m_shiryaev", "glr_cusum", "lc_glr_shiryaev")
CANDIDATE_SNRS = 10 ** (np.arange(-10, 11) / 10)
INTERFERENCE, WASTE = 0.5, 0.14

Penalty = tuple[np.ndarray, np.ndarray]
"""GP and its standard error at each threshold."""


class Workload(NamedTuple):
    detector: str
    snr_db: float
    p: float = 0.005
    horizon: int = 1000

    @property
    def snr(self) -> float:
        return 10 ** (self.snr_db / 10)

    @property
    def built(self) -> detectors.Detector:
        design = {"cusum": [self.snr_db], "shiryaev": [self.snr_db, self.p], "glr_cusum": []}
        return getattr(detectors, self.detector)(*design.get(self.detector, [self.p]))

    @property
    def scenario(self) -> engine.Appearance:
        return engine.Appearance(snr_db=self.snr_db, p=self.p, horizon=self.horizon)

    @property
    def thresholds(self) -> np.ndarray:
        return np.linspace(0.1, 12, 64) if "cusum" in self.detector else np.geomspace(2, 1e6, 64)


def from_sums(sums: np.ndarray, count: int) -> Penalty:
    """From the sums of the penalty and of its square over independent realizations."""
    mean, square = sums / count
    return mean, np.sqrt(np.maximum(square - mean**2, 0) / count)
