"""Sequential detectors over several receivers, with one alarm for them all."""

from typing import Any

import jax
import jax.numpy as jnp
from jax.scipy.special import gammaincc

from ..change.cusum import Cusum
from ..contract import Detector, Observation, advance, initial_state
from ..likelihood import linear_snr, log_likelihood_ratio
from ..support import checks
from ..support.shortcuts import behaves_like
from ..wrappers import Forwarding

_LEAST_CHANCE = 1e-7


class Fused(Forwarding):
    """A sequential detector at each receiver, and a rule that joins them after every step.

    With z[i] the statistic that `local` has reached at receiver i::

        statistic = rule.fuse(z)

    A fusion rule gives this when its `local` is sequential.

    Args:
        local: The sequential detector that each receiver runs.
        rule: The fusion rule.

    References:
        For the sum of CUSUMs: Mei, "Efficient scalable schemes for monitoring a large number of
        data streams", Biometrika 97, 2010.

    Example:
        >>> import numpy as np
        >>> from quicksense import detectors
        >>> rule = detectors.soft_fusion(detectors.cusum(snr_db=0))
        >>> _, statistic = rule.step(rule.init(), detectors.Observation(np.array([1.0, 4.0, 4.0])))
        >>> print(f"{statistic:.2f}")
        2.61
    """

    local: Detector
    rule: Any

    wraps = "local"
    per_receiver = True

    def __post_init__(self) -> None:
        if self.local.per_receiver:
            raise checks.InputError(
                f"local must be a single-receiver detector, not {self.local.name}."
            )

    @property
    def name(self) -> str:
        return f"{self.rule.name} over {self.local.name}"

    @property
    def tuned(self) -> tuple[str, ...]:  # pyright: ignore[reportIncompatibleVariableOverride]
        return tuple(f"local.{name}" for name in self.local.tuned)

    def step(self, state: Any, observation: Observation) -> tuple[Any, jax.Array]:
        def at_receiver(energy: jax.Array, iq: jax.Array | None) -> Observation:
            return observation._replace(energy=energy, iq=iq)

        received, count = (observation.energy, observation.iq), len(observation.energy)
        first = initial_state(self.local, at_receiver(*jax.tree.map(lambda x: x[0], received)))
        states = jax.tree.map(
            lambda x, one: jnp.broadcast_to(x, (count, *one.shape)).astype(one.dtype), state, first
        )
        states, statistics = jax.vmap(
            lambda own, seen: advance(self.local, own, at_receiver(*seen))[:2]
        )(states, received)
        return states, self.rule.joined(statistics, observation.samples)


class OneBitFusion(Detector):
    """CUSUM at the fusion centre, on one bit from each receiver at every step.

    Receiver i reports whether its own ln L reaches `level`, which has the probability pd with the
    signal and pfa without. The reports update the statistic C from 0::

        w[i] = ln(pd / pfa) if it does, or else ln((1 - pd) / (1 - pfa))
        C <- max(0, C + sum of w[i])

    Thresholds are on the log scale.

    Args:
        local: A `cusum`, whose design SNR gives ln L, pd and pfa.
        level: The value of ln L from which a receiver reports a 1.

    References:
        Tartakovsky and Veeravalli, "Asymptotically optimal quickest change detection in distributed
        sensor systems", Sequential Analysis 27, 2008.

    Example:
        >>> import numpy as np
        >>> from quicksense import detectors
        >>> rule = detectors.one_bit_fusion(detectors.cusum(snr_db=0))
        >>> _, statistic = rule.step(rule.init(), detectors.Observation(np.array([1.0, 4.0, 4.0])))
        >>> print(f"{statistic:.2f}")
        0.98
    """

    local: Cusum
    level: float = 0.0

    per_receiver = True

    def __post_init__(self) -> None:
        if not behaves_like(self.local, Cusum) or self.local.disappearance:
            raise checks.InputError(
                "One-bit reports feed a CUSUM at the centre, so local must be cusum, but it is "
                f"{getattr(self.local, 'name', self.local)}. Use detector=cusum."
            )
        self.check("level", lambda x: checks.number("level", x, 0, 100, " (of ln L)"))

    def init(self) -> float:
        return 0.0

    def step(self, state: jax.Array, observation: Observation) -> tuple[jax.Array, jax.Array]:
        snr, samples = linear_snr(self.local.snr_db), jnp.asarray(observation.samples, jnp.float32)
        energy = (self.level + samples * jnp.log1p(snr)) * (1 + snr) / snr
        chances = gammaincc(samples, energy / jnp.stack([jnp.ones_like(snr), 1 + snr]))
        pfa, pd = jnp.clip(chances, _LEAST_CHANCE, 1 - _LEAST_CHANCE)
        reports = log_likelihood_ratio(observation, snr) >= self.level
        evidence = jnp.where(reports, jnp.log(pd / pfa), jnp.log((1 - pd) / (1 - pfa)))
        total = jnp.maximum(state + evidence.sum(0), 0)
        return total, total
