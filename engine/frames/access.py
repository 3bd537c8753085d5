"""What the simulation needs of any way of sharing a channel between sending and sensing."""

from typing import Any, ClassVar, NamedTuple, Protocol, Self

import jax
import jax.numpy as jnp

from ...detectors.support.pytree import Pytree
from ..montecarlo.simulation import Lanes
from .scenario import Switching
from .totals import Totals


class Spent(NamedTuple):
    """A radio's totals so far, of shape (thresholds, lanes)."""

    interfered: jax.Array
    sent: jax.Array
    weak_blocks: jax.Array
    """The summed control of the blocks that could have stopped it. It explains most misses."""
    failed: jax.Array


class Follower(Protocol):
    """A radio's way through each lane's channel, at several pairs of thresholds at once."""

    @property
    def steps(self) -> jax.Array: ...

    def start(self) -> Any: ...

    def sense(self, step: jax.Array) -> Any:
        """What a step holds in each lane, whatever the radio does in it."""

    def advance(self, now: Any, step: jax.Array, sensed: Any) -> Any:
        """Steps past the horizon change nothing."""

    def is_sending(self, now: Any) -> jax.Array:
        """Whether the next step begins with transmission."""
        ...

    def spent(self, now: Any) -> Spent: ...


class Access(Pytree):
    """All that stays the same across the timings and thresholds that are compared."""

    scenario: Switching
    guard: int
    sample_by_sample: bool
    """Whether a step is one sample. Otherwise it is a frame."""

    may_be_wide: ClassVar[bool] = True
    """Whether many thresholds gain enough from sharing a row to be worth a second kernel."""

    @property
    def name(self) -> str:
        raise NotImplementedError

    @property
    def by_receiver(self) -> bool:
        raise NotImplementedError

    @property
    def needs_iq(self) -> bool:
        return False

    @property
    def state_size(self) -> int:
        """The numbers that a step touches for each pair of thresholds."""
        raise NotImplementedError

    def radio(self, channel: Totals, timing: jax.Array, levels: jax.Array) -> Follower:
        """`timing` is Tse and Ttr, and `levels` has a row for each pair of thresholds."""
        raise NotImplementedError

    def enlarged(self) -> Self:
        """Return what should redo lanes that gave NaN, or raise the reason."""
        raise NotImplementedError

    def draw(self, lanes: Lanes) -> Totals:
        """The scenario's channels, less the tables that this radio never reads."""
        totals = self.scenario.draw(lanes)
        return totals._replace(
            sums_by_receiver=totals.sums_by_receiver if self.by_receiver else None,
            iq=totals.iq if self.needs_iq else None,
        )

    def stride(self, frame: jax.Array) -> jax.Array:
        """The samples in one of the radio's steps."""
        return jnp.int32(1) if self.sample_by_sample else frame
