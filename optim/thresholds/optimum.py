"""The answer to "which threshold?", whatever method found it."""

import dataclasses
from collections.abc import Mapping
from types import MappingProxyType
from typing import TYPE_CHECKING, Any, ClassVar, Literal, NamedTuple

import numpy as np

from ...detectors.contract import Detector
from ...engine.display.listing import Layout
from ...engine.display.names import heading
from ...engine.display.tabular import Tabular
from ...engine.display.text import PLUS_MINUS, counted, with_error
from ...engine.sequential import figures
from ...engine.sequential.curve import DelayCurve
from ..training.figures import convergence

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from .target_search import TargetThreshold

Limit = Literal["lower", "upper"]
LIMIT_NOTES = {
    "lower": "no threshold beats the limit of falling to the statistic's least value",
    "upper": "no threshold beats never raising an alarm",
}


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
class Optimum(Tabular):
    """A chosen threshold, and its penalty on samples that had no part in choosing it."""

    _dimension: ClassVar = "threshold"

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

    def plot(
        self, ax: "Axes | None" = None, *, kind: str = "gp", label: str | None = None, **line: Any
    ) -> "Axes":
        """Draw the `curve`, with a star at the threshold.

        `kind` is as for `DelayCurve.plot`. After gradient tuning it may be "convergence", for the
        smoothed penalty at each step, "threshold", or the name of a tuned field.
        """
        curve = self.curve
        panel = convergence(self).get(kind) or figures.curve(
            curve.to_table(), kind, curve.detector, curve.measure, self.index
        )
        return panel.plot(ax, label, line, curve.rate)

    def _layout(self) -> Layout:
        layout, notes = self.curve._layout(), []
        if self.limit is not None:
            notes.append(f"{LIMIT_NOTES[self.limit].capitalize()}.")
        if not self.converged:
            notes.append(f"Not converged after {counted(len(self.history), 'step')}.")
        if self.parameters:
            tuned = ", ".join(f"{name} = {x:.5g}" for name, x in self.parameters.items())
            notes.append(f"Tuned: {tuned}.")
        if (met := self.constraint) is not None:
            layout = layout._replace(columns=("threshold", "conditional_delay", "pfa", "gp"))
            target = with_error(met.target, met.target_se, PLUS_MINUS)
            notes.append(f"The threshold gives {heading(met.measure)} = {target}.")
        return layout._replace(subject=self.detector.name, best=None, notes=notes)
