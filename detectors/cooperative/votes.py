"""Rules over one-bit reports, which every receiver makes at one local threshold."""

import itertools
from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from ..block.contract import Law
from ..support import checks
from .fusion import MOST_RECEIVERS, Fusion, per_receiver

_MOST_ENUMERATED = 14


class Vote(Fusion):
    """A subclass writes `decide`, and may restate `tail`, which lists every pattern of reports."""

    local_threshold: float

    own_threshold = 0.0
    needs_blocks = True

    def __post_init__(self) -> None:
        super().__post_init__()
        self.check("local_threshold", lambda x: checks.number("local_threshold", x, -1e30, 1e30))

    def decide(self, reports: Sequence[Any], /) -> Any:
        """Return the statistic from each receiver's +1 or -1, as JAX or NumPy arrays."""
        raise NotImplementedError

    def fuse(self, statistics: jax.Array, samples: int) -> jax.Array:
        return self.decide(list(jnp.where(statistics >= self.local_threshold, 1.0, -1.0)))

    def tail(self, thresholds: np.ndarray, law: Law) -> np.ndarray | None:
        tails = self.local_tails(np.array([self.local_threshold]), law)
        if tails is None or len(tails) > _MOST_ENUMERATED:
            return None
        patterns = np.array(list(itertools.product((1.0, -1.0), repeat=len(tails)))).T
        chances = np.where(patterns > 0, tails, 1 - tails).prod(0)
        return (self.decide(list(patterns)) >= thresholds[:, None]) @ chances


class ChairVarshney(Vote):
    """The log odds of the receivers' one-bit reports, which is the best hard rule.

    Receiver i reports an alarm if its statistic reaches `local_threshold`::

        w[i] = ln(pd[i] / pfa[i]) after an alarm, or else ln((1 - pd[i]) / (1 - pfa[i]))
        statistic = ln(prior / (1 - prior)) + sum of w[i]

    Its own threshold is 0. `optim.chair_varshney_for` builds it for a scenario.

    Args:
        local: The block detector that each receiver runs.
        local_threshold: The threshold of every receiver.
        pd: Each receiver's probability of detection.
        pfa: Each receiver's probability of a false alarm.
        prior: The probability that the primary user is there.

    References:
        Chair and Varshney, "Optimal data fusion in multiple sensor detection systems", IEEE
        Transactions on Aerospace and Electronic Systems 22, 1986.

    Example:
        >>> from quicksense import detectors
        >>> rule = detectors.chair_varshney(detectors.energy(), 113, pd=[0.9, 0.5], pfa=[0.1, 0.1])
        >>> print(f"{rule.decide([+1, -1]):.2f}")  # The better receiver prevails.
        1.61
    """

    pd: Sequence[float] | np.ndarray
    pfa: Sequence[float] | np.ndarray
    prior: float = 0.5

    tail = Vote.tail

    def __post_init__(self) -> None:
        super().__post_init__()
        for name in ("pd", "pfa"):
            # float32 must be able to tell each from 1.
            self.check(
                name,
                lambda x, name=name: checks.number_list(name, x, 1e-30, 1, MOST_RECEIVERS).clip(
                    max=1 - 1e-7
                ),
            )
        self.check("prior", lambda prior: checks.probability("prior", prior))

    def decide(self, reports: Sequence[Any]) -> Any:
        xp = jnp if isinstance(reports[0], jax.Array) else np
        pd, pfa = (per_receiver(name, getattr(self, name), reports) for name in ("pd", "pfa"))
        if_alarm, if_silent = xp.log(pd / pfa), xp.log((1 - pd) / (1 - pfa))
        terms = (
            xp.where(report > 0, if_alarm[i], if_silent[i]) for i, report in enumerate(reports)
        )
        return sum(terms) + xp.log(self.prior / (1 - self.prior))


class Hopfield(Vote):
    """The summed state of a Hopfield network that stores all +1 and all -1.

    Neuron s[i] starts at +1 if receiver i reaches `local_threshold`, and else at -1. Each in
    turn is then updated once::

        s[i] <- sign(sum of the other s[j]), or s[i] if that sum is 0
        statistic = sum of s[i]

    So it is a majority vote in which the first receiver loses a tie. Its own threshold is 0.
    `optim.hopfield_for` builds it for a scenario.

    Args:
        local: The block detector that each receiver runs.
        local_threshold: The threshold of every receiver.

    References:
        Azad, Das and Islam, "Signal detection of co-operative cognitive radio network under neural
        network", 2018, doi:10.4236/jcc.2018.69006. It gives no weights, so these are our own.

    Example:
        >>> from quicksense import detectors
        >>> print(detectors.hopfield(detectors.energy(), 113).decide([+1, +1, -1, -1]))
        -4
    """

    tail = Vote.tail

    def decide(self, reports: Sequence[Any]) -> Any:
        xp, level = jnp if isinstance(reports[0], jax.Array) else np, sum(reports)
        for report in reports:
            field = level - report
            level = field + xp.where(field == 0, report, xp.sign(field))
        return level
