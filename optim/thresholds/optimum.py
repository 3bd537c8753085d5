"""The answer to "which threshold?", whatever method found it."""

import dataclasses
from collections.abc import Mapping
from types import MappingProxyType
from typing import TYPE_CHECKING, Literal, NamedTuple

import numpy as np

from ...detectors.contract import Detector
from ...engine.sequential.curve import DelayCurve

if TYPE_CHECKING:
    from .target_search import TargetThreshold

Limit = Literal["lower", "upper"]


class TrainingStep(NamedTuple):
    """Where a step of gradient tuning began. Its penalty is smoothed, and is not a result.

    Under a constraint, the conditional delay stands in the penalty's place.
    """

    step: int
    threshold: float
    smoothing: float
    smoothed_gp: float
    smoothed_gp_se: float
    parameters: Mapping[str, float] = MappingProxyType({})
    """Each tuned number, or for a large field how far its numbers have moved."""

    def row(self) -> dict[str, float]:
        own = self._asdict()
        parameters = own.pop("parameters")
        return own | {f"detector.{name}": value for name, value in parameters.items()}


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
    parameters: Mapping[str, float] = dataclasses.field(default_factory=dict)
    """What gradient tuning ended at, as in a `TrainingStep`."""
    converged: bool = True
    """False if gradient tuning ran out of steps before it passed its own test."""
    constraint: "TargetThreshold | None" = None
    """The limit on false alarms that set the threshold, if there was one."""
    curves: tuple[DelayCurve, ...] = dataclasses.field(default=(), repr=False)
    """One for each of several scenarios. `curve` is then their mean, or the worst of them."""
    training_curve: DelayCurve | None = dataclasses.field(default=None, repr=False)
    """On the part of a recording that tuning saw. `curve` is then on the part that it did not."""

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
        notes = "" if self.converged else ", converged=False"
        if self.constraint is not None:
            delay = self.curve.conditional_delay[self.index]
            notes += f", {self.constraint.measure}={self.constraint.target:g}"
            notes += f", conditional_delay={delay:.5g}"
        return (
            f"Optimum({self.detector.name}, threshold={self.threshold:.4g}, gp={self.gp:.5g}, "
            f"gp_se={self.gp_se:.2g}, limit={self.limit}{notes})"
        )
