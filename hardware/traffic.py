"""A recording's busy intervals as a primary user who comes and goes."""

import dataclasses
import math
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from ..detectors.support import checks
from ..engine.display.listing import Layout
from ..engine.display.tabular import Tabular, fields_as_row
from ..engine.frames.scenario import LONGEST_HORIZON, Switching
from . import figures
from .scanning.intervals import BusyIntervals

if TYPE_CHECKING:
    from matplotlib.axes import Axes


_CYCLES = 4
"""How many idle and busy periods the default horizon holds."""
_MOST_MEASURED, _LONGEST_READ = 2000, 2**14
_FEWEST_PERIODS = 5
_STEADY, _ERRATIC = 0.3, 2.0
"""Limits on the lengths' standard deviation over their mean, which is 1 in a Markov chain."""
_WIDE_SPREAD_DB = 5
_MOST_MISSED = 0.1
_DB = 10 / math.log(10)


@dataclasses.dataclass(frozen=True)
class Traffic(Tabular):
    """Estimates, each with its standard error."""

    p: float
    """The chance per sample that the user comes."""
    p_se: float
    p_off: float
    """The chance per sample that it leaves."""
    p_off_se: float
    snr_db: float
    """The mean over its busy samples, in the whole band."""
    snr_db_se: float
    arrivals: int
    departures: int
    rate: float | None
    notes: list[str]
    """Where the recording departs from the model."""

    def settings(self) -> dict[str, Any]:
        """The fields of `scenario()`."""
        horizon = min(math.ceil(_CYCLES * (1 / self.p + 1 / self.p_off)), LONGEST_HORIZON)
        snr_db = float(np.clip(self.snr_db, *checks.SNR_LIMITS_DB))
        fields = {"snr_db": snr_db, "p": self.p, "p_off": self.p_off, "horizon": horizon}
        return fields | ({"rate": self.rate} if self.rate else {})

    def scenario(self, **changes: Any) -> Switching:
        """What `optim.joint_search` and `engine.frame_costs` take."""
        return Switching(**self.settings() | changes)

    def to_table(self) -> dict[str, np.ndarray]:
        estimates = ("p", "p_se", "p_off", "p_off_se", "snr_db", "snr_db_se")
        return fields_as_row(self, *estimates, "arrivals", "departures")

    def plot(self, ax: "Axes | None" = None, *, label: str | None = None, **line: Any) -> "Axes":
        """Draw the chance that an idle or a busy spell of this model outlasts each duration."""
        return figures.stays(self.to_table()).plot(ax, label, line, self.rate)

    def _layout(self) -> Layout:
        return Layout(facts="estimated from a recording", notes=self.notes)


class _Periods(NamedTuple):
    """Those of one state. The recording may begin or end within one."""

    lengths: np.ndarray
    has_ended: np.ndarray
    has_begun: np.ndarray

    def chance_to_end(self) -> tuple[float, float]:
        """By maximum likelihood. Lengths that vary more than a Markov chain's widen the error."""
        ends, samples = self.has_ended.sum(), self.lengths.sum()
        chance = ends / samples
        scatter = np.sum((self.has_ended - chance * self.lengths) ** 2)
        error = math.sqrt(max(scatter, ends * (1 - chance))) / samples
        return float(np.clip(chance, checks.SMALLEST_P, 0.999)), float(error)

    def notes(self, state: str) -> list[str]:
        whole = self.lengths[self.has_begun & self.has_ended]
        if len(whole) < _FEWEST_PERIODS or _STEADY < whole.std() / whole.mean() < _ERRATIC:
            return []
        is_fixed = state == "busy" and whole.std() < whole.mean()
        return [
            f"The {state} periods last {whole.mean():,.0f} +- {whole.std():,.0f} samples, where "
            "the model's spread as widely as their mean."
            + f" For packets of one length, use duration={whole.mean():.0f} in place of p_off."
            * bool(is_fixed)
        ]


def estimate_traffic(found: BusyIntervals) -> Traffic:
    """Fit a two-state Markov chain and an SNR to the result of `busy_intervals`.

    Segments and rows are pooled, and no change of state is counted across their ends.
    """
    checks.instance("found", found, BusyIntervals, "hardware.busy_intervals(recording)")
    recording = found.recording
    if len({(x.frequency, 0 if recording.has_rows else x.channel) for x in recording.segments}) > 1:
        raise checks.InputError(
            f"{recording.path} has several channels or centre frequencies, and a scenario has "
            "one. Set channel, or record one frequency."
        )
    if not len(found.start):
        raise checks.InputError(f"{recording.path} has no busy interval to learn from.")
    snr, snr_error, spread_db = _snr(found)
    # An edge is uncertain by about the samples that give a few nats of evidence.
    idle, busy = _periods(found, slack=4 / math.log1p(snr) ** 2 + 4)
    arrivals, departures = int(idle.has_ended.sum()), int(busy.has_ended.sum())
    if not arrivals or not departures:
        raise checks.InputError(
            f"In {recording.path} the user comes {arrivals} time(s) and leaves {departures} "
            "time(s), and both must be seen. Record for longer."
        )
    notes = [*busy.notes("busy"), *idle.notes("idle")]
    if spread_db > _WIDE_SPREAD_DB:
        notes.append(
            f"The bursts' SNRs spread by {spread_db:.0f} dB, so the mean flatters the weak ones. "
            "They may come from several users, or fade."
        )
    # A period that is shorter than the detector's delay goes unseen.
    delays = np.median(found.alarm - found.start), np.median(found.release - found.stop)
    if (missed := delays[0] / busy.lengths.mean() + delays[1] / idle.lengths.mean()) > _MOST_MISSED:
        notes.append(
            f"If the periods are as random as the model's, about {-math.expm1(-missed):.0%} were "
            "too short to detect, and p and p_off read low by as much."
        )
    return Traffic(
        *idle.chance_to_end(),
        *busy.chance_to_end(),
        _DB * math.log(snr),
        _DB * snr_error / snr,
        arrivals,
        departures,
        recording.rate,
        notes,
    )


def _periods(found: BusyIntervals, slack: float) -> tuple[_Periods, _Periods]:
    """Idle and busy. An edge within `slack` of a segment's end is taken to be that end."""
    idle, busy, left = [], [], found.scanned
    for number, segment in enumerate(found.recording.segments):
        if (length := min(segment.length, left)) <= 0:
            break
        left -= length
        own = slice(*found.segment.searchsorted([number, number + 1]))
        edges = np.column_stack([found.start[own], found.stop[own]]).ravel() - segment.first
        edges[:1] = np.where(edges[:1] < slack, 0, edges[:1])
        edges[-1:] = np.where(edges[-1:] > length - slack, length, edges[-1:])
        bounds = np.concatenate([[0], edges, [length]])
        periods = np.column_stack([np.diff(bounds), bounds[1:] < length, bounds[:-1] > 0])
        idle.append(periods[0::2])
        busy.append(periods[1::2])

    def joined(parts: list[np.ndarray]) -> _Periods:
        lengths, has_ended, has_begun = (rows := np.concatenate(parts))[rows[:, 0] > 0].T
        return _Periods(lengths, has_ended > 0, has_begun > 0)

    return joined(idle), joined(busy)


def _snr(found: BusyIntervals) -> tuple[float, float, float]:
    """The mean over the busy samples, its error, and the bursts' standard deviation in dB."""
    chosen = np.unique(np.linspace(0, len(found.start) - 1, _MOST_MEASURED).astype(int))
    lengths, powers = (found.stop - found.start)[chosen], []
    for segment, start, length in zip(
        found.segment[chosen], found.start[chosen], lengths, strict=True
    ):
        first = start + max(length - _LONGEST_READ, 0) // 2
        samples = found.recording.read(segment, first, first + min(length, _LONGEST_READ))
        powers.append(np.mean(np.abs(found.settings[segment].noise.normalised(samples)) ** 2))
    snrs, weights = np.array(powers, float) - 1, lengths / lengths.sum()
    if not (snr := float(weights @ snrs)) > 0:
        raise checks.InputError(
            f"The busy intervals of {found.recording.path} are no louder than its noise. Set noise "
            "to a stretch of noise alone."
        )
    # Bursts differ, each holds a finite number of samples, and so does the noise.
    of_bursts = np.sum((weights * (snrs - snr)) ** 2)
    of_samples = (1 + snr) ** 2 * np.sum(weights**2 / np.minimum(lengths, _LONGEST_READ))
    of_noise = ((1 + snr) * found.settings[found.segment[0]].noise.power_error) ** 2
    levels = _DB * np.log(np.maximum(snrs, snr / 1000))
    spread = math.sqrt(weights @ (levels - weights @ levels) ** 2)
    return snr, math.sqrt(max(of_bursts, of_samples) + of_noise), spread
