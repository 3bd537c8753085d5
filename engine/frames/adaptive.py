"""Interference, waste and global cost of a schedule that follows its posterior."""

import dataclasses
import math
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple, Self

import jax
import jax.numpy as jnp
import numpy as np

from ...detectors.contract import example_observation
from ...detectors.schedule import NEVER, Schedule, Turn
from ...detectors.support import checks
from ...detectors.support.processor import is_gpu
from ..kernels.lanes_last import map_lanes
from ..montecarlo.simulation import Lanes
from . import figures
from .access import Access, Spent
from .measurement import Costs, simulate
from .scenario import Switching
from .simulation import ROWS, WIDE
from .totals import Totals

if TYPE_CHECKING:
    from matplotlib.axes import Axes


@dataclasses.dataclass(frozen=True)
class _Thresholds:
    threshold: np.ndarray
    resume_threshold: np.ndarray


@dataclasses.dataclass(frozen=True)
class ScheduleCosts(Costs, _Thresholds):
    """At each of a list of pairs of thresholds."""

    in_samples: ClassVar = ("t_int", "t_sow")

    def plot(
        self,
        ax: "Axes | None" = None,
        *,
        kind: str = "threshold",
        label: str | None = None,
        **line: Any,
    ) -> "Axes":
        """Draw the least GC at each value of a threshold.

        `kind` is "threshold", "resume_threshold", or "throughput" for the most at each share of
        interference.
        """
        return figures.schedule(self.to_table(), kind, "adaptive").plot(ax, label, line, self.rate)


def schedule_costs(
    schedule: Schedule,
    scenario: Switching,
    thresholds: Any = None,
    resume_thresholds: Any = None,
    **options: Any,
) -> ScheduleCosts:
    """Simulate a schedule on any scenario, which need not be the one that it was made for.

    Args:
        thresholds, resume_thresholds: Log odds to use in place of its own, in pairs. One number
            serves all the pairs.
        options: Those of `frame_costs`. The estimator is "auto" or "plain".
    """
    access = Adaptive.of(schedule, scenario)
    stops, resumes = (
        check_log_odds(name, own if given is None else given)
        for name, given, own in (
            ("thresholds", thresholds, schedule.threshold),
            ("resume_thresholds", resume_thresholds, schedule.resume_threshold),
        )
    )
    if len(stops) != len(resumes) and min(len(stops), len(resumes)) > 1:
        raise checks.InputError(
            f"thresholds holds {len(stops)} numbers and resume_thresholds {len(resumes)}. Give "
            "them in pairs, or one of them as a single number."
        )
    stops, resumes = np.broadcast_arrays(stops, resumes)
    # A missed appearance costs about one transmission.
    timing = 1, longest_transmission(schedule, float(np.median(stops)), scenario.horizon)
    points = np.column_stack([np.tile(timing, (len(stops), 1)), stops, resumes])
    fields, _ = simulate(access, points, **options)
    return ScheduleCosts(threshold=stops.copy(), resume_threshold=resumes.copy(), **fields)


def check_log_odds(name: str, values: Any) -> np.ndarray:
    return checks.number_list(name, values, -NEVER, NEVER, 100 * ROWS * WIDE)


def longest_transmission(schedule: Schedule, threshold: float, horizon: int) -> int:
    """About how long the odds take to drift from 0 up to `threshold`."""
    both, most = schedule.p + schedule.p_off, min(schedule.max_t_tr or horizon, horizon)
    share = both / schedule.p / (1 + math.exp(-threshold))
    return int(most if share >= 1 else min(1 - math.log1p(-share) / both, most))


class Adaptive(Access):
    """Its radio has no timing, and takes its thresholds from `levels`."""

    schedule: Schedule

    may_be_wide = False

    @classmethod
    def of(cls, schedule: Schedule, scenario: Switching) -> "Adaptive":
        checks.instance("The schedule", schedule, Schedule, "one from optim.adaptive_search")
        checks.instance("The scenario", scenario, Switching, "engine.Switching(snr_db=5)")
        return cls(scenario, 0, True, schedule)

    @property
    def name(self) -> str:
        return "adaptive"

    @property
    def by_receiver(self) -> bool:
        return self.scenario.receivers > 1

    @property
    def state_size(self) -> int:
        return len(Turn._fields)

    def draw(self, lanes: Lanes) -> Totals:
        """All thresholds share each sample's likelihood ratio."""
        channel = super().draw(lanes)
        energy = example_observation(False, self.scenario.receivers).energy
        of_lanes = map_lanes(self.schedule.likelihood_ratio, energy)

        def ratio(index: jax.Array) -> jax.Array:
            energies = channel.energy(index, index + 1, self.by_receiver)
            return jnp.broadcast_to(of_lanes(energies), channel.weight.shape)

        index = jnp.arange(self.scenario.horizon, dtype=jnp.int32)
        ratios = jax.vmap(ratio)(index) if is_gpu() else jax.lax.map(ratio, index)
        return channel._replace(sums_by_receiver=None, ratios=ratios)

    def radio(self, channel: Totals, timing: jax.Array, levels: jax.Array) -> "AdaptiveRadio":
        return AdaptiveRadio(self, channel, levels)

    def enlarged(self) -> Self:
        raise checks.InputError(
            f"The schedule's ratio, {type(self.schedule.ratio).__name__}, returned NaN. Check its "
            "parameters, and its code for 0/0, inf - inf or the log of a negative number."
        )


class _Progress(NamedTuple):
    turn: Turn
    interfered: jax.Array
    sent: jax.Array


class AdaptiveRadio:
    """A `Follower` whose step is a sample."""

    def __init__(self, access: Adaptive, channel: Totals, levels: jax.Array) -> None:
        self.schedule, self.channel = access.schedule, channel
        self.steps = jnp.int32(access.scenario.horizon)
        self.odds_levels = jnp.exp(levels[:, :1]), jnp.exp(levels[:, 1:])

    def start(self) -> _Progress:
        zeros = jnp.zeros((len(self.odds_levels[0]), len(self.channel.weight)), jnp.float32)
        return _Progress(jax.tree.map(lambda x: x + zeros, self.schedule.init()), zeros, zeros)

    def sense(self, step: jax.Array) -> tuple[jax.Array, jax.Array]:
        return self.channel.ratio(step), self.channel.busy(step, step + 1)

    def is_sending(self, now: _Progress) -> jax.Array:
        return now.turn.sends

    def advance(
        self, now: _Progress, step: jax.Array, sensed: tuple[jax.Array, jax.Array]
    ) -> _Progress:
        (ratio, busy), sends = sensed, now.turn.sends
        return _Progress(
            self.schedule.step(now.turn, ratio[None], self.odds_levels),
            now.interfered + jnp.where(sends, busy[None], 0),
            now.sent + jnp.where(sends, (step < self.steps).astype(jnp.float32), 0),
        )

    def spent(self, now: _Progress) -> Spent:
        # The control of weak blocks would cost more time here than it saves in variance.
        return Spent(now.interfered, now.sent, 0 * now.sent, jnp.isnan(now.turn.odds))
