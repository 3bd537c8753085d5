"""One realization of a radio on a switching channel, sample by sample."""

import copy
import dataclasses
from typing import TYPE_CHECKING, Any, ClassVar

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from ...detectors.contract import Detector
from ...detectors.schedule import Schedule
from ...detectors.support import checks
from ...detectors.support.processor import on_host
from ..display.listing import Layout
from ..display.tabular import Tabular
from ..display.text import counted
from ..montecarlo.simulation import REPLICATE, Lanes, as_float32
from ..montecarlo.streams import Stream, seed_stream
from ..montecarlo.workers import available_workers
from . import figures
from .access import Access
from .adaptive import Adaptive
from .costs import check_frames, durations
from .radio import Scheme
from .scenario import Switching

if TYPE_CHECKING:
    from matplotlib.axes import Axes


@dataclasses.dataclass(frozen=True)
class Timeline(Tabular):
    """One value per sample."""

    _dimension: ClassVar = "sample"

    energy: np.ndarray
    busy: np.ndarray
    """Whether the primary user is on."""
    sending: np.ndarray

    @property
    def interference(self) -> np.ndarray:
        return self.busy & self.sending

    @property
    def waste(self) -> np.ndarray:
        return ~self.busy & ~self.sending

    def to_table(self) -> dict[str, np.ndarray]:
        return {"sample": np.arange(len(self.busy))} | copy.deepcopy(vars(self))

    def plot(
        self,
        ax: "Axes | None" = None,
        *,
        kind: str = "access",
        label: str | None = None,
        **line: Any,
    ) -> "Axes":
        """Draw when the user is on and the radio sends, or with "energy" what it would sense.

        The first 5000 samples are shown. Of the line keywords, the tracks take `color`, `alpha` and
        `zorder`.
        """
        if checks.choice("kind", kind, ("access", "energy")) == "energy":
            return figures.energies(self.energy).plot(ax, label, line)
        return figures.timeline(self.busy, self.sending).plot(ax, label, line)

    def _layout(self) -> Layout:
        times = f"{self.interference.sum():,} of interference and {self.waste.sum():,} wasted"
        return Layout(facts=f"one realization of {counted(len(self.busy), 'sample')}, {times}")


def frame_timeline(
    detector: Detector,
    scenario: Switching,
    t_se: int,
    t_tr: int,
    threshold: float,
    resume_threshold: float,
    *,
    resume: Detector | None = None,
    sample_by_sample: bool = False,
    guard: int = 1,
    seed: int = 0,
    realization: int = 0,
) -> Timeline:
    """What happens in one of the realizations that `frame_costs` averages with this seed."""
    scheme = Scheme.of(detector, scenario, guard, sample_by_sample, resume)
    timing = np.array([durations("t_se", t_se, scenario)[0], durations("t_tr", t_tr, scenario)[0]])
    check_frames(scheme, timing[None])
    return _timeline(scheme, timing, (threshold, resume_threshold), seed, realization)


def schedule_timeline(
    schedule: Schedule, scenario: Switching, *, seed: int = 0, realization: int = 0
) -> Timeline:
    """What happens in one of the realizations that `schedule_costs` averages with this seed."""
    scheme = Adaptive.of(schedule, scenario)
    levels = schedule.threshold, schedule.resume_threshold
    return _timeline(scheme, np.ones(2, int), levels, seed, realization)


@on_host()
def _timeline(
    scheme: Access, timing: np.ndarray, thresholds: tuple[float, float], seed: int, realization: int
) -> Timeline:
    number = checks.whole_number("realization", realization, 0, 2**32 - 1)
    labels = np.array(divmod(number, REPLICATE), np.uint32)
    levels = np.array([thresholds], np.float32)
    while True:
        inputs = as_float32(scheme), seed_stream(seed), labels, timing.astype(np.int32), levels
        energy, busy, sends, failed = jax.device_get(available_workers().kernel(_follow)(*inputs))
        if not failed:
            break
        scheme = scheme.enlarged()
    step, phase = np.divmod(
        np.arange(len(busy)), 1 if scheme.sample_by_sample else sum(timing) + 2 * scheme.guard
    )
    return Timeline(energy, busy > 0, sends[step] & (phase < timing[1]))


def _follow(
    scheme: Access, root: Stream, labels: jax.Array, timing: jax.Array, levels: jax.Array
) -> tuple[jax.Array, ...]:
    channel = scheme.draw(Lanes(root.fork(labels[:1], labels[1:]), labels[1:].astype(jnp.int32)))
    radio = scheme.radio(channel, timing, levels)

    def advance(now: Any, step: jax.Array) -> tuple[Any, tuple[jax.Array, ...]]:
        sample = channel.energy(step, step + 1)[0], channel.busy(step, step + 1)[0]
        failed = radio.spent(now).failed[0, 0] & (step < radio.steps)
        later = radio.advance(now, step, radio.sense(step))
        return later, (*sample, radio.is_sending(now)[0, 0], failed)

    steps = jnp.arange(scheme.scenario.horizon, dtype=jnp.int32)
    *samples, failed = lax.scan(advance, radio.start(), steps)[1]
    return *samples, failed.any()
