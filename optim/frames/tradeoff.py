"""The sensing time of most throughput, for a block detector that is held at a required Pd."""

import dataclasses
import math
import time
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from ...detectors.block.contract import BlockDetector
from ...detectors.support import checks
from ...engine.blocks import calibration
from ...engine.blocks.required_pd import pfa_at_pd
from ...engine.blocks.roc import Design
from ...engine.blocks.scenario import MOST_SAMPLES, Band
from ...engine.display.listing import Best, Layout
from ...engine.methods import ESTIMATORS
from ...engine.montecarlo.driver import MOST_REALIZATIONS
from ...engine.montecarlo.progress import parts
from ...engine.montecarlo.runs import Run, joined
from ...engine.montecarlo.streams import check_seed, derived_seed
from ...engine.result import Result
from . import figures

if TYPE_CHECKING:
    from matplotlib.axes import Axes


_USUAL_REALIZATIONS = 10_000
_MOST_TIMES = 1024
_EXACT_CURVE = 40
_SHORTEST, _GROWTH, _FINEST = 16, 4, 1.5
"""A simulated search: each sensing time compiles kernels of its own, so it tries few."""


@dataclasses.dataclass(frozen=True)
class SensingTradeoff(Result):
    """Every sensing time that was tried. `best` is the place of the one to use."""

    axes: ClassVar = {"t_se": "t_se"}
    in_samples: ClassVar = ("t_se",)

    detector: str
    frame: int
    pd: float
    best: int
    """If it was chosen by simulation, it was measured again on fresh samples."""
    t_se: np.ndarray
    threshold: np.ndarray
    threshold_se: np.ndarray
    pfa: np.ndarray
    pfa_se: np.ndarray
    throughput: np.ndarray
    """The share of a free channel's time that the radio uses."""
    throughput_se: np.ndarray
    interfering: np.ndarray
    """The share of a busy channel's time in which it sends, which follows from `pd`."""

    def plot(
        self,
        ax: "Axes | None" = None,
        *,
        kind: str = "throughput",
        label: str | None = None,
        **line: Any,
    ) -> "Axes":
        """Draw the throughput against the sensing time, or with `kind` "pfa" or "threshold"."""
        return figures.tradeoff(self.to_table(), kind, self.detector, self.best).plot(
            ax, label, line, self.rate
        )

    def _layout(self) -> Layout:
        columns = ("t_se", "threshold", "pfa", "throughput", "interfering")
        return Layout(columns, self.detector, self, best=Best(self.best, "The sensing time to use"))


def sensing_tradeoff(
    detector: BlockDetector | Design,
    scenario: Band,
    *,
    frame: int,
    pd: float = 0.9,
    t_se: Any = None,
    guard: int = 0,
    estimator: str = "auto",
    realizations: int | float | None = None,
    seed: int = 0,
    search_seed: int = 0,
    progress: bool = True,
) -> SensingTradeoff:
    """Find the Tse that makes (1 - (Tse + 2 guard) / frame) (1 - Pfa) greatest at this `pd`.

    That is the trade-off of Liang, Zeng, Peh and Hoang (2008), in which the primary user keeps its
    state through a frame. Tse takes the place of the scenario's `samples`.

    Args:
        detector: A block detector, or a function that designs one for the scenario at each Tse.
        t_se: The candidates. By default they are searched, to a sample where both rates are exact.
        estimator: "auto" uses exact laws where there are any, unless `realizations` is given.
        realizations: For each rate that is simulated, by default 10,000 or enough to resolve `pd`.
        seed: That of the samples that measure the best time, as `search_seed` chooses it.
    """
    checks.instance("The scenario", scenario, Band, "engine.Band(snr_db=-15)")
    guard = checks.whole_number("guard", guard, 0, 10**11)
    frame = checks.whole_number("frame", frame, 2 * guard + 2, 10**12)
    longest = min(frame - 2 * guard - 1, MOST_SAMPLES // scenario.receivers)
    if realizations is not None:
        realizations = checks.whole_number("realizations", realizations, 1, MOST_REALIZATIONS)
    trials = _Trials(
        detector if callable(detector) else lambda _: detector,
        scenario,
        checks.number("pd", pd, 1e-6, 1 - 1e-6, " (a probability)"),
        lambda t_se: 1 - (t_se + 2 * guard) / frame,
        checks.choice("estimator", estimator, ESTIMATORS),
        realizations,
        derived_seed(search_seed, 2),
        progress,
    )
    check_seed(seed)
    started, interrupted = time.perf_counter(), False
    try:
        if t_se is None:
            trials.search(longest)
        else:
            given = checks.number_list("t_se", t_se, -math.inf, math.inf, _MOST_TIMES)
            trials.try_all(sorted({checks.whole_number("t_se", n, 1, longest) for n in given}))
        best = trials.best
        if trials.runs[best].realizations:
            trials.measure(best, seed)
    except KeyboardInterrupt:
        if not trials.rows:
            raise
        best, interrupted = trials.best, True
    times = sorted(trials.rows)
    columns: dict[str, Any] = {
        name: np.array([trials.rows[n][name] for n in times]) for name in trials.rows[best]
    }
    run = vars(joined(list(trials.runs.values()), interrupted, started)) | {"seed": seed}
    details = {"detector": trials.name, "frame": frame, "pd": trials.pd, "rate": scenario.rate}
    return SensingTradeoff(
        **run, **details, **columns, t_se=np.array(times), best=times.index(best)
    )


def with_samples(scenario: Band, samples: int) -> Band:
    stay = scenario.duration
    return scenario.replace(samples=samples, duration=stay and min(stay, samples))


@dataclasses.dataclass
class _Trials:
    design: Design
    scenario: Band
    pd: float
    sending_share: Callable[[int], float]
    estimator: str
    realizations: int | None
    seed: int
    progress: bool
    rows: dict[int, dict[str, float]] = dataclasses.field(default_factory=dict)
    runs: dict[int, Run] = dataclasses.field(default_factory=dict)
    name: str = ""

    @property
    def best(self) -> int:
        return max(self.rows, key=lambda t_se: self.rows[t_se]["throughput"])

    @property
    def most(self) -> float:
        return self.rows[self.best]["throughput"]

    @property
    def is_exact(self) -> bool:
        return not any(run.realizations for run in self.runs.values())

    def measure(self, t_se: int, seed: int) -> None:
        band = with_samples(self.scenario, t_se)
        detector, rates = self.design(band), np.array([self.pd])
        may_be_exact = self.estimator == "exact" or (
            self.estimator == "auto" and self.realizations is None
        )
        has_laws = all(calibration.exact_tails(detector, x, rates) for x in (band, band.absent()))
        if self.estimator == "exact" and not has_laws:
            raise checks.InputError(f"{detector.name} has no exact law here. Use estimator=auto.")
        count = 0
        if not (may_be_exact and has_laws):
            count = calibration.needed_realizations(detector, rates, self.realizations, "pd")
        row, self.runs[t_se] = pfa_at_pd(
            detector,
            band,
            self.pd,
            may_be_exact=may_be_exact,
            realizations=self.realizations or max(count, _USUAL_REALIZATIONS),
            seed=seed,
            progress=self.progress,
        )
        share, self.name = self.sending_share(t_se), detector.name
        self.rows[t_se] = row | {
            "throughput": share * (1 - row["pfa"]),
            "throughput_se": share * row["pfa_se"],
            "interfering": share * (1 - self.pd),
        }

    def try_all(self, times: list[int]) -> None:
        for t_se in parts(times, self.progress):
            self.measure(t_se, self.seed)

    def search(self, longest: int) -> None:
        """Climb a coarse ladder, and then halve the gaps on either side of the best time."""
        rungs = math.ceil(math.log(max(longest / _SHORTEST, 1), _GROWTH))
        ladder = [*(_SHORTEST * _GROWTH**n for n in range(rungs)), longest]
        tried: set[int] = set()
        refusals: list[checks.InputError] = []

        def attempt(times: Any) -> None:
            for t_se in sorted(set(times) - tried):
                tried.add(t_se)
                if self.rows and not self.is_exact and self.sending_share(t_se) <= self.most:
                    continue
                try:
                    self.try_all([t_se])
                except checks.InputError as error:
                    # A block may be too short for the detector, such as for its lags.
                    if self.rows and t_se > min(self.rows):
                        raise
                    refusals.append(error)

        attempt(ladder)
        if not self.rows:
            raise refusals[-1]
        if self.is_exact:
            attempt(np.geomspace(1, longest, _EXACT_CURVE).round().astype(int).tolist())
        finest = 1 if self.is_exact else _FINEST
        while True:
            best = self.best
            below = max((n for n in tried if n < best), default=0.5)
            above = min((n for n in tried if n > best), default=best)
            sides = [n for n in (below, above) if max(n / best, best / n) > finest]
            if not (middles := {round(math.sqrt(n * best)) for n in sides} - tried):
                return
            attempt(middles)
