"""The answer to "which threshold?", whatever method found it."""

import dataclasses
from typing import Literal, NamedTuple

import numpy as np

from ...detectors.contract import Detector
from ...engine.sequential.curve import DelayCurve

Limit = Literal["lower", "upper"]


class TrainingStep(NamedTuple):
    """Where a step of gradient tuning began. Its penalty is smoothed, and is not a result."""

    step: int
    threshold: float
    smoothing: float
    smoothed_gp: float
    smoothed_gp_se: float


@dataclasses.dataclass(frozen=True)
class Optimum:
    """A chosen threshold, and its penalty on samples that had no part in choosing it."""

    detector: Detector
    curve: DelayCurve = dataclasses.field(repr=False)
    """The curve around the threshold, which is one of its points."""
    index: int
    limit: Limit | None = None
    """Set if the penalty is least at the statistic's least value, or when it never alarms."""
    history: tuple[TrainingStep, ...] = ()
    """The steps of gradient tuning, if that is how it was found."""

    @property
    def threshold(self) -> float:
        return float(self.curve.thresholds[self.index])

    @property
    def gp(self) -> float:
        return float(self.curve.gp[self.index])

    @property
    def gp_se(self) -> float:
        return float(self.curve.gp_se[self.index])

    def to_table(self) -> dict[str, np.ndarray]:
        """The curve's one row at the threshold."""
        return {name: column[[self.index]] for name, column in self.curve.to_table().items()}

    def __repr__(self) -> str:
        return (
            f"Optimum({self.detector.name}, threshold={self.threshold:.4g}, gp={self.gp:.5g}, "
            f"gp_se={self.gp_se:.2g}, limit={self.limit})"
        )
