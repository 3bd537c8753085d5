"""A half-duplex radio that decides from its posterior when to send and when to sense."""

import reprlib
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax.typing import ArrayLike

from .contract import Named, Observation, checked_statistic, report_user_error
from .support import checks, fastmath

NEVER = 50.0
"""Log odds that no posterior reaches."""
LONGEST_TURN = 10**7
"""A float32 clock counts exactly up to here."""
_MOST_EVIDENCE = 28.0
"""It overturns any prior, and keeps the log odds within `NEVER`."""


class Turn(NamedTuple):
    """Where a radio stands before a sample."""

    odds: jax.Array
    """That the primary user is on at that sample."""
    mode: jax.Array
    """1 to send and 0 to sense."""
    clock: jax.Array
    """The samples spent in that mode. It is negative during the guard that leads to it."""

    @property
    def sends(self) -> jax.Array:
        return (self.mode > 0) & (self.clock >= 0)

    @property
    def senses(self) -> jax.Array:
        return (self.mode == 0) & (self.clock >= 0)


class Schedule(Named):
    """A half-duplex radio that decides from its posterior when to send and when to sense.

    The odds o that the primary user is on start at 0. With L a sample's likelihood ratio::

        o <- o L, if the sample was sensed
        o <- (o (1 - p_off) + p) / (o p_off + 1 - p), after every sample

    `optim.adaptive_search` tunes one for a scenario.

    Args:
        ratio: What gives ln L of an `Observation`, such as `optim.log_ratio_for(scenario)`.
        p: The probability per sample that the primary user comes.
        p_off: The probability per sample that it leaves.
        threshold: The radio sends until ln o rises to this.
        resume_threshold: It then senses until ln o falls to this.
        guard: The samples that each turn between sending and sensing takes.
        max_t_tr: The longest transmission in samples, if there is a limit.

    References:
        The rule is our own. The odds are the forward filter of a hidden Markov model.

    Example:
        >>> import numpy as np
        >>> from quicksense import detectors, engine, optim
        >>> ratio = optim.log_ratio_for(engine.Switching(snr_db=5))
        >>> rule = detectors.Schedule(ratio, 0.003, 0.003, threshold=-2.5, resume_threshold=-3.8)
        >>> actions = engine.LiveSchedule(rule, noise_power=1).push(np.ones(100, complex))
        >>> print((actions == engine.Action.SEND).sum(), "of 100 quiet samples are sent")
        85 of 100 quiet samples are sent
    """

    ratio: Any
    p: float
    p_off: float
    threshold: float
    resume_threshold: float
    guard: float = 1
    max_t_tr: float | None = None

    def __post_init__(self) -> None:
        if not (isinstance(self.ratio, Named) and callable(self.ratio)):
            raise checks.InputError(
                f"ratio must be a LogRatio, such as optim.log_ratio_for(scenario), or a subclass "
                f"with a __call__ of your own, but it is {reprlib.repr(self.ratio)}."
            )
        self.check("p", checks.change_probability)
        self.check("p_off", lambda p: checks.change_probability(p, "p_off"))
        for name in ("threshold", "resume_threshold"):
            self.check(
                name, lambda x, name=name: checks.number(name, x, -NEVER, NEVER, " (log odds)")
            )
        self.check("guard", lambda n: checks.whole_number("guard", n, 0, LONGEST_TURN))
        self.check("max_t_tr", check_limit)

    def init(self) -> Turn:
        return Turn(jnp.float32(0), jnp.float32(1), jnp.float32(0))

    def likelihood_ratio(self, energy: jax.Array) -> jax.Array:
        """Of one sample, from each receiver's |y|^2 over its noise power."""
        where = f"{type(self.ratio).__name__}.__call__"
        with report_user_error(where):
            evidence = self.ratio(Observation(energy))
        evidence = checked_statistic(where, evidence)
        ratio = fastmath.exp(jnp.clip(evidence, -_MOST_EVIDENCE, _MOST_EVIDENCE))
        return jnp.where(jnp.isnan(evidence), jnp.nan, ratio)

    def step(self, turn: Turn, ratio: ArrayLike, odds_levels: tuple[Any, Any]) -> Turn:
        """Pass one sample of this likelihood ratio. `odds_levels` are e to the two thresholds."""
        odds = jnp.where(turn.senses, turn.odds * ratio, turn.odds)
        clock, stops = turn.clock + 1, odds >= odds_levels[0]
        if self.max_t_tr is not None:
            stops |= clock >= self.max_t_tr
        turns = (clock > 0) & jnp.where(turn.mode > 0, stops, odds <= odds_levels[1])
        return Turn(
            (odds * (1 - self.p_off) + self.p) / (odds * self.p_off + (1 - self.p)),
            jnp.where(turns, 1 - turn.mode, turn.mode),
            jnp.where(turns, -self.guard, clock),
        )


def check_limit(max_t_tr: Any) -> int | None:
    return None if max_t_tr is None else checks.whole_number("max_t_tr", max_t_tr, 1, LONGEST_TURN)
