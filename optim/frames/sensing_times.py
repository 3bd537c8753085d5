"""The sensing times that stay near the best over a range of SNRs."""

import dataclasses
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from ...detectors.contract import Detector, design_snr_db
from ...detectors.support import checks
from ...engine.display.listing import Layout
from ...engine.frames.costs import measure
from ...engine.frames.radio import Scheme
from ...engine.frames.scenario import Switching
from ...engine.montecarlo.progress import parts
from ...engine.montecarlo.runs import joined
from ...engine.result import Result
from . import figures, lattice
from .space import FrameSpace

if TYPE_CHECKING:
    from matplotlib.axes import Axes


_MOST_SNRS = 256


@dataclasses.dataclass(frozen=True)
class SensingTimes(Result):
    """The global cost at one frame size and threshold, by SNR and sensing time."""

    axes: ClassVar = {"snr_db": "snr_db", "t_se": "t_se"}
    in_samples: ClassVar = ("t_se",)

    tolerance: float
    snr_db: np.ndarray
    t_se: np.ndarray
    gc: np.ndarray
    gc_se: np.ndarray

    @property
    def robust(self) -> np.ndarray:
        """The sensing times whose cost is within `tolerance` bits of the least at every SNR."""
        return self.t_se[(self.gc <= self.gc.min(1, keepdims=True) + self.tolerance).all(0)]

    def plot(self, ax: "Axes | None" = None, *, label: str | None = None, **line: Any) -> "Axes":
        """Draw GC against the sensing time at a few of the SNRs, with the `robust` times shaded."""
        return figures.sensing_times(self.to_table(), self.robust).plot(ax, label, line, self.rate)

    def _layout(self) -> Layout:
        robust = ", ".join(map(str, self.robust.tolist())) or "none"
        note = f"Tse within {self.tolerance:g} bits of the best at every SNR: {robust}."
        return Layout(("snr_db", "t_se", "gc"), run=self, notes=[note])


def sensing_times(
    detector: Detector,
    scenario: Switching,
    *,
    snr_db: Any,
    frame: int,
    threshold: float,
    tolerance: float,
    t_se: Any = None,
    resume_threshold: float | None = None,
    sample_by_sample: bool = False,
    guard: int = 1,
    **options: Any,
) -> SensingTimes:
    """Measure every sensing time at each of `snr_db`. A detector with one design SNR follows it.

    The other keywords are those of `engine.frame_costs`.
    """
    snrs = checks.number_list("snr_db", snr_db, *checks.SNR_LIMITS_DB, _MOST_SNRS)
    tolerance = checks.number("tolerance", tolerance, 0, 1e18, " (bits)")
    knows_snr, found = design_snr_db(detector) is not None, []
    for snr in parts(snrs, options.get("progress", True)):
        designed = detector.replace(snr_db=snr) if knows_snr else detector
        scheme = Scheme.of(designed, scenario.replace(snr_db=snr), guard, sample_by_sample)
        space = FrameSpace.of(scheme, t_se, None, frame, threshold, resume_threshold)
        if frame is None or space.sizes[2:] != (1, 1):
            raise checks.InputError(
                "The range of sensing times needs one frame size and one threshold, and one "
                "resume_threshold too if the modes do not share theirs. Set each to a number."
            )
        grid = lattice.product([np.arange(size) for size in space.sizes])
        found.append(measure(scheme, space.points(grid), **options)[0].finished())
    return SensingTimes(
        **vars(joined(found)),
        rate=scenario.rate,
        tolerance=tolerance,
        snr_db=snrs,
        t_se=found[0].t_se,
        gc=np.array([each.gc for each in found]),
        gc_se=np.array([each.gc_se for each in found]),
    )
