"""The SNR, or the number of samples, that a pair of Pd and Pfa needs."""

import contextlib
import dataclasses
import functools
import itertools
import math
import time
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple

import numpy as np

from ...detectors.block.contract import BlockDetector
from ...detectors.support import checks
from ..display.listing import Layout
from ..models.source import receivers_of, source_of
from ..montecarlo.progress import Report, stage
from ..montecarlo.runs import joined, until_interrupted
from ..result import Result
from ..sequential.exact import exact_run
from . import requirement_figures
from .calibration import check_rates
from .crossing import Crossing
from .operating_points import Calibration
from .roc import Design, case_at, check_detections, check_snrs, noise_key
from .scenario import MOST_SAMPLES, BlockScenario
from .splitting import SplittingFailed
from .study import Study

if TYPE_CHECKING:
    from matplotlib.axes import Axes


_MOST_DRAWN_SAMPLES = 2**16
_SHORTEST_AT_WALL = 256
_MOST_POINTS = 1024
_NEPERS_PER_DB = math.log(10) / 10


@dataclasses.dataclass(frozen=True)
class Requirement(Result):
    """A list of points, one for each combination of the given values."""

    axes: ClassVar = {}

    detector: str
    solved: str
    """"snr_db" or "samples". It is NaN out of reach, and infinite behind an SNR wall."""
    pfa: np.ndarray
    pd: np.ndarray
    snr_db: np.ndarray
    snr_db_se: np.ndarray
    samples: np.ndarray
    samples_se: np.ndarray
    wall_db: np.ndarray
    """The SNR below which no number of samples is enough, where the point was found below it."""
    wall_db_se: np.ndarray
    notes: tuple[str, ...]
    """For each point, why it has no answer. It is empty if there is one."""
    trials: tuple[np.ndarray, ...] = dataclasses.field(repr=False)
    """For each point, three rows: the SNRs or lengths that were tried, their Pd and its error."""

    def plot(
        self,
        ax: "Axes | None" = None,
        *,
        kind: str | None = None,
        label: str | None = None,
        **line: Any,
    ) -> "Axes":
        """Draw what is required against the given value that varies, or else the search.

        `kind` is "required", or "search" for Pd at each SNR or length that was tried.
        """
        panel = requirement_figures.requirement(self.to_table(), self.trials, kind, self.detector)
        return panel.plot(ax, label, line, self.rate)

    def _fields(self) -> dict[str, Any]:
        unused = ["snr_db_se"]
        if self.solved == "snr_db":
            unused = ["samples", "samples_se", "wall_db", "wall_db_se"]
        return {
            x: value for x, value in vars(self).items() if x not in (*unused, "trials", "notes")
        }

    def _layout(self) -> Layout:
        walls = ["wall_db"] if np.isfinite(self.wall_db).any() else []
        columns = ("pfa", "pd", "snr_db", "samples", *walls)
        return Layout(columns, self.detector, self, notes=list(dict.fromkeys(self.notes)))


class _Found(NamedTuple):
    value: float
    error: float
    trials: np.ndarray
    note: str = ""
    wall: tuple[float, float] = (math.nan, math.nan)


def required_snr(
    detector: BlockDetector | Design, scenario: BlockScenario, pd: Any, pfa: Any, **options: Any
) -> Requirement:
    """The least SNR at which the detector reaches each `pd` at each `pfa`.

    The options are `roc`'s `worst_case`, `method`, `estimator`, `realizations`, `precision`,
    `max_se`, `seed` and `progress`. They apply to each Pd that the search evaluates.
    """
    return _required("snr_db", detector, scenario, pd, pfa, None, **options)


def required_samples(
    detector: BlockDetector | Design,
    scenario: BlockScenario,
    pd: Any,
    pfa: Any,
    *,
    snr_db: Any = None,
    **options: Any,
) -> Requirement:
    """The fewest samples with which it does so, at the scenario's SNR or at each of `snr_db`.

    The search starts at the scenario's `samples`. The options are those of `required_snr`.
    """
    return _required("samples", detector, scenario, pd, pfa, snr_db, **options)


def _required(
    solved: str,
    detector: BlockDetector | Design,
    scenario: Any,
    pd: Any,
    pfa: Any,
    snr_db: Any,
    *,
    worst_case: bool = False,
    method: str = "auto",
    estimator: str = "auto",
    realizations: int | float | None = None,
    precision: float | None = None,
    max_se: float | None = None,
    seed: int = 0,
    progress: bool | Report = True,
) -> Requirement:
    started, snrs = time.perf_counter(), check_snrs(scenario, snr_db, worst_case)
    targets, rates = check_detections(pd), check_rates(pfa)
    if targets.min() <= rates.max():
        raise checks.InputError(
            f"pd is {targets.min():g}, which a guess reaches at pfa = {rates.max():g}. Raise pd."
        )
    if (count := len(rates) * len(targets) * len(snrs)) > _MOST_POINTS:
        raise checks.InputError(f"That is {count:,} searches. Ask for at most {_MOST_POINTS:,}.")
    if solved == "samples" and "samples" not in vars(scenario):
        raise checks.InputError(
            f"{type(scenario).__name__} has no field samples to solve for. Solve for the SNR."
        )
    study = Study.of(method, estimator, realizations, precision, max_se, seed, progress)
    if not study.is_limited:
        study.finest_tail = np.minimum(targets, 1 - targets).min()
    name = case_at(0, detector, scenario, worst_case).detector.name
    calibrations: dict[tuple[str, float], Calibration] = {}

    def pd_at(rate: float, present: BlockScenario) -> tuple[float, float]:
        case = case_at(0, detector, present, worst_case)
        calibration = Calibration(study, case.detector, case.present.absent(), np.array([rate]))
        # How many trials a search will take is not known, so each gets a share of what is left.
        done = next(trials)
        with stage(1 - 0.8**done, 1 - 0.8 ** (done + 1)):
            row = calibrations.setdefault((noise_key(case), rate), calibration).at_rates([case])[0]
        if study.interrupted:
            raise KeyboardInterrupt
        return row["pd"].item(), row["pd_se"].item()

    def solve(point: tuple[float, float, float]) -> _Found:
        nonlocal trials
        (rate, target, snr), trials = point, itertools.count()
        search = _Search(functools.partial(pd_at, rate), target, rate)
        present = scenario.replace(snr_db=snr)
        if solved == "snr_db":
            return search.snr(present)
        needs_iq = case_at(0, detector, present, worst_case).detector.needs_iq
        return search.samples(present, present.draws_iq(needs_iq))

    trials, points = itertools.count(), list(itertools.product(rates, targets, snrs))
    found, interrupted = until_interrupted(points, solve, lambda _: study, progress)
    columns: dict[str, Any] = dict(
        zip(("pfa", "pd", "snr_db"), np.transpose(points[: len(found)]), strict=True)
    )
    zeros = np.zeros(len(found))
    columns |= {"snr_db_se": zeros, "samples_se": zeros}
    columns["samples"] = zeros + getattr(scenario, "samples", np.nan)
    columns[solved], columns[f"{solved}_se"] = np.transpose([x[:2] for x in found])
    columns["wall_db"], columns["wall_db_se"] = np.transpose([x.wall for x in found])
    columns |= vars(joined(study.runs or [exact_run(started)], interrupted, started))
    columns["seed"] = study.seed
    return Requirement(
        **columns,
        detector=name,
        solved=solved,
        notes=tuple(x.note for x in found),
        trials=tuple(x.trials for x in found),
        rate=source_of(scenario).rate,
    )


class _Search(NamedTuple):
    pd_at: Callable[[Any], tuple[float, float]]
    pd: float
    pfa: float

    def snr(self, scenario: BlockScenario) -> _Found:
        allowed = [scenario.snr_db]
        for snr_db in np.linspace(*checks.SNR_LIMITS_DB, 13):
            with contextlib.suppress(checks.InputError):
                allowed.append(scenario.replace(snr_db=snr_db).snr_db)
        crossing = Crossing(
            lambda snr_db: self.pd_at(scenario.replace(snr_db=snr_db)),
            self.pd,
            self.pfa,
            lambda snr_db: min(max(snr_db, min(allowed)), max(allowed)),
        )
        low, high = crossing.bracket(scenario.snr_db)
        if low and high:
            return _Found(*crossing.solve(low, high), _table(crossing))
        end = low or high
        assert end is not None
        note = f"Pd is {'only' if low else 'still'} {end.pd:.3g} at {end.place:g} dB."
        return _Found(math.nan, math.nan, _table(crossing), note)

    def samples(self, scenario: Any, draws_iq: bool) -> _Found:
        start, most = scenario.samples, MOST_SAMPLES // receivers_of(scenario)
        most = min(most, max(_MOST_DRAWN_SAMPLES, 16 * start)) if draws_iq else most

        def length(place: float) -> int:
            return min(max(round(10 ** (place / 10)), 1), most)

        def evaluate(place: float) -> tuple[float, float]:
            try:
                return self.pd_at(scenario.replace(samples=length(place)))
            except checks.InputError as error:
                # A block may be too short for the detector, as for one with more lags.
                if length(place) >= start or isinstance(error, SplittingFailed):
                    raise
                return 0.0, 0.0

        snr_at = functools.cache(lambda samples: self.snr(scenario.replace(samples=samples)))

        def wall(samples: int) -> tuple[float, float] | None:
            """Under uncertain noise, the wall that these lengths show the SNR to be below."""
            if samples < _SHORTEST_AT_WALL or not source_of(scenario).noise_uncertainty_db:
                return None
            found = _wall(snr_at(samples // 4), snr_at(samples))
            return found if found and scenario.snr_db < found[0] - 2 * found[1] else None

        def is_hopeless(place: float) -> bool:
            # An exact Pd is cheap, and the longest blocks show a wall best.
            is_simulated = crossing.trials[place].pd_se > 0
            return is_simulated and length(place) > start and wall(length(place)) is not None

        crossing = Crossing(evaluate, self.pd, self.pfa, lambda x: 10 * math.log10(length(x)))
        low, high = crossing.bracket(10 * math.log10(start), is_hopeless)
        place, error = crossing.solve(low, high) if low and high else (0, 0)
        trials = _table(crossing)
        trials[0] = np.round(10 ** (trials[0] / 10))
        if high:
            samples = math.ceil(10 ** (place / 10) * (1 - 1e-12))
            return _Found(samples, samples * error * _NEPERS_PER_DB, trials)
        assert low is not None
        if found := wall(length(low.place)):
            note = f"No number of samples is enough below the SNR wall at {found[0]:.2f} dB."
            return _Found(math.inf, 0, trials, note, found)
        note = f"Pd is only {low.pd:.3g} with {most:,} samples, where the search ends."
        return _Found(math.nan, math.nan, trials, note)


def _wall(shorter: _Found, longer: _Found) -> tuple[float, float] | None:
    """The limit of the required SNR, from blocks of one length and of four times that.

    What it exceeds a wall by falls as the root of the length, or faster. So the limit lies between
    the longer block's SNR and one step further, unless that step shows no levelling off.
    """
    step = 10 ** ((shorter.value - longer.value) / 10) - 1
    if not step < 0.2:
        return None
    drop = 10 * math.log10(1 - max(step, 0))
    return longer.value + drop, math.hypot(2 * longer.error, shorter.error, drop / 2)


def _table(crossing: Crossing) -> np.ndarray:
    return np.transpose(sorted(crossing.trials.values()))
