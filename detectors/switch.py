"""Two detectors that take turns: one waits for the primary user, the other for it to leave."""

from collections.abc import Callable
from typing import Any, NamedTuple, Self

import jax
import jax.numpy as jnp
from jax.typing import ArrayLike

from .change.cusum import Cusum
from .contract import (
    Detector,
    advance,
    check_detector,
    check_receivers,
    example_observation,
    initial_state,
    not_a_number,
)
from .support.checks import InputError
from .support.pytree import Pytree


class Mode(NamedTuple):
    busy: jax.Array
    """1 while the channel is held to be busy and 0 while free. NaN once a statistic was NaN."""
    states: tuple[Any, ...]
    """Each detector's state, or one that they use in turn if theirs have the same form."""


class Switch(Pytree):
    """`vacate` watches a free channel and `resume` a busy one. An alarm restarts the other."""

    vacate: Detector
    resume: Detector
    receivers: int = 1

    @classmethod
    def of(
        cls, detector: Detector, resume: Detector | None, snr_db: float, receivers: int = 1
    ) -> Self:
        """Pair a detector with `resume`, its mirror, or else a reversed CUSUM at `snr_db`."""
        check_detector(detector)
        resume = resume or detector.mirror() or Cusum(snr_db, disappearance=True)
        check_detector(resume)
        for each in (detector, resume):
            check_receivers(each, receivers)
            if not each.bounded:
                raise InputError(
                    f"The state of {each.name} grows without bound, so it cannot follow a channel "
                    "through many changes. Use a bounded detector, such as windowed_glr_shiryaev."
                )
        return cls(detector, resume, receivers)

    @property
    def needs_iq(self) -> bool:
        return self.vacate.needs_iq or self.resume.needs_iq

    @property
    def per_receiver(self) -> bool:
        return self.vacate.per_receiver or self.resume.per_receiver

    def init(self) -> Mode:
        firsts = self._first_states()
        forms = [jax.tree.map(lambda x: (x.shape, x.dtype), first) for first in firsts]
        return Mode(jnp.float32(0), firsts[:1] if forms[0] == forms[1] else firsts)

    def step(
        self,
        mode: Mode,
        observations: tuple[Any, Any],
        thresholds: tuple[ArrayLike, ArrayLike],
        advance: Callable[[Detector, Any, Any], tuple[Any, ...]] = advance,
    ) -> tuple[Mode, jax.Array]:
        """Step whichever detector has the turn; return the new mode and that one's statistic.

        Another `advance` may take something other than an `Observation` for each.
        """
        is_busy, firsts = mode.busy > 0, self._first_states()
        free_state, free_statistic, *_ = advance(self.vacate, mode.states[0], observations[0])
        busy_state, busy_statistic, *_ = advance(self.resume, mode.states[-1], observations[1])
        statistic = jnp.where(is_busy, busy_statistic, free_statistic)
        alarm = statistic >= jnp.where(is_busy, thresholds[1], thresholds[0])
        states = (
            choose(is_busy | alarm, firsts[0], free_state),
            choose(is_busy & ~alarm, busy_state, firsts[1]),
        )
        if len(mode.states) == 1:
            restarted = choose(is_busy, *firsts)
            states = (choose(alarm, restarted, choose(is_busy, busy_state, free_state)),)
        busy = jnp.where(alarm, 1 - mode.busy, mode.busy)
        return Mode(jnp.where(jnp.isnan(statistic), jnp.nan, busy), states), statistic

    def enlarged(self) -> Self:
        """Return the switch that should redo streams that gave NaN, or raise the reason."""
        vacate, resume = self.vacate.enlarged(), self.resume.enlarged()
        if vacate is None and resume is None:
            raise not_a_number(" or ".join(sorted({self.vacate.name, self.resume.name})))
        return self.replace(vacate=vacate or self.vacate, resume=resume or self.resume)

    def _first_states(self) -> tuple[Any, Any]:
        example = example_observation(self.needs_iq, self.receivers)
        return initial_state(self.vacate, example), initial_state(self.resume, example)


first_mode = jax.jit(Switch.init)


def choose(condition: jax.Array, chosen: Any, otherwise: Any) -> Any:
    """`jnp.where` over two pytrees, in the types of the first."""
    return jax.tree.map(
        lambda one, other: jnp.where(condition, one, other).astype(jnp.result_type(one)),
        chosen,
        otherwise,
    )
