"""Shiryaev's rule for any noise, signal, fading and receivers."""

from typing import Any, ClassVar, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from ..contract import Detector, Observation
from ..likelihood import saturate
from ..support import checks, fastmath
from ..support.processor import short_total
from .log_ratio import LogRatio

_LEAST_CHANCE = 1e-18
"""No chart falls below this, so that the one that explains a sample best keeps the sum above 0."""


class Belief(NamedTuple):
    odds: jax.Array
    idle: jax.Array | None
    """The chance of each chart at each receiver, given that the user is off. None for one chart."""
    busy: jax.Array | None
    past: jax.Array | None
    """The latest samples, on the axes (real and imaginary, lag, receiver)."""
    held: jax.Array | None
    """How many samples have come since the start or a gap."""


class Matched(Detector):
    """Shiryaev's rule under a scenario's own model. Build it with `optim.shiryaev_for`.

    A sample y updates R, the posterior odds of the change over p, from 0::

        L = f(y | the samples before it, a change) / f(y | the samples before it, no change)
        R <- (1 + (1 - leaving) R) L / (1 - p)

    Each density f is a mean over charts under their posterior, which is kept for each receiver.
    An idle chart is a fixed noise power with a drifting factor, and a busy one adds a slow and a
    fast gain. Thresholds are on the linear scale.

    Args:
        ratio: The laws of a sample in each chart, without and with the primary user.
        p: The probability of a change per sample.
        leaving: The probability per sample that the primary user leaves again.
        noise_prior: The probability of each fixed noise power.
        drift_prior: The probability of each drifting factor.
        noise_memory: The probability that the factor lasts to the next sample. Otherwise it is
            drawn anew.
        slow_prior: The probability of each slow gain.
        fast_prior: The probability of each fast gain.
        gain_memory: The probability that the fast gain lasts to the next sample.
        predicted: The laws that replace `ratio` once there are enough samples for their taps.
        blanking: A sample of more energy than this counts as 0 in a prediction.
        combining: Weights for the receivers. The rule then sees only their weighted sum.
        approximations: Text that says where the rule departs from the scenario's model.
        disappearance: Whether to detect the signal's end instead.

    References:
        Shiryaev, "On optimum methods in quickest detection problems", Theory of Probability and Its
        Applications 8, 1963. The charts and the predictions are our own.

    Example:
        >>> from quicksense import detectors, engine, optim
        >>> rule = optim.shiryaev_for(engine.Appearance(snr_db=0, impulse_probability=0.01))
        >>> path, _ = detectors.trajectory(rule, [1, 1, 100])  # An impulse is little evidence.
        >>> print(f"{path[-1]:.1f}")
        2.5
    """

    ratio: LogRatio
    p: float
    leaving: float = 0.0
    noise_prior: Any = (1.0,)
    drift_prior: Any = (1.0,)
    noise_memory: float = 1.0
    slow_prior: Any = (1.0,)
    fast_prior: Any = (1.0,)
    gain_memory: float = 1.0
    predicted: LogRatio | None = None
    blanking: float = 1e12
    combining: Any = None
    approximations: str = ""
    disappearance: bool = False

    scale = "linear"
    positive = ("p",)
    bounds: ClassVar = dict.fromkeys(("leaving", "noise_memory", "gain_memory"), (0, 1))

    def __post_init__(self) -> None:
        checks.instance("ratio", self.ratio, LogRatio, "optim.log_ratio_for(scenario)")
        self.check("p", checks.change_probability)
        self.check("leaving", lambda x: checks.number("leaving", x, 0, 0.999))
        for name in ("noise_memory", "gain_memory"):
            self.check(name, lambda x, name=name: checks.number(name, x, 1e-9, 1))
        for name in ("noise_prior", "drift_prior", "slow_prior", "fast_prior"):
            self.check(name, lambda x, name=name: checks.number_list(name, x, 0, 1, 256))

    @property
    def needs_iq(self) -> bool:  # pyright: ignore[reportIncompatibleVariableOverride]
        # Frames then hand over the samples one by one, so that an impulse spoils only its own.
        reads_iq = self.predicted is not None or self.combining is not None
        return reads_iq or not self.ratio.pools_exactly

    @property
    def per_receiver(self) -> bool:  # pyright: ignore[reportIncompatibleVariableOverride]
        return self.combining is not None or self.ratio.receivers > 1

    def init(self) -> Belief:
        levels = jnp.outer(self.noise_prior, self.drift_prior).reshape(-1, 1)
        levels = jnp.tile(levels, (1, self.ratio.receivers))
        idle, busy = (x if len(x) > 1 else None for x in (levels, self._with_gains(levels)))
        if self.predicted is None:
            return Belief(jnp.float32(0), idle, busy, None, None)
        past = jnp.zeros((2, np.shape(self.predicted.idle.taps)[1], self.ratio.receivers))
        return Belief(jnp.float32(0), idle, busy, past, jnp.float32(0))

    def step(self, state: Belief, observation: Observation) -> tuple[Belief, jax.Array]:
        observation, elapsed = self._combined(observation), observation.elapsed
        # Where elapsed is over 1, the change may have come at any of those samples.
        waiting = elapsed * jnp.log1p(-self.p)
        arrived = -jnp.expm1(waiting) / self.p
        prior_odds = arrived + state.odds * jnp.exp(elapsed * jnp.log1p(-self.leaving))
        idle, busy = self._before_sample(state, arrived / prior_odds, elapsed)

        laws = [law.densities(observation) for law in (self.ratio.idle, self.ratio.busy)]
        past, held = state.past, state.held
        if self.predicted is not None and past is not None and held is not None:
            held = jnp.where(elapsed > 1, 0, held)
            predicted = [
                law.densities(observation, past)
                for law in (self.predicted.idle, self.predicted.busy)
            ]
            is_full = held >= past.shape[1]
            laws = jax.tree.map(lambda x, y: jnp.where(is_full, x, y), predicted, laws)
            past, held = self._shifted(past, observation), jnp.where(is_full, held, held + 1)

        (idle_densities, idle_scale), (busy_densities, busy_scale) = laws
        idle, idle_density = _posterior(idle, idle_densities)
        busy, busy_density = _posterior(busy, busy_densities)
        evidence = short_total(busy_scale - idle_scale + fastmath.log(busy_density / idle_density))
        evidence = -evidence if self.disappearance else evidence
        odds = saturate(prior_odds * fastmath.exp(evidence - waiting))
        return Belief(odds, idle, busy, past, held), odds

    def mirror(self) -> "Matched":
        p, leaving = (self.leaving, self.p) if self.leaving else (self.p, 0.0)
        return self.replace(p=p, leaving=leaving, disappearance=not self.disappearance)

    def _combined(self, observation: Observation) -> Observation:
        if observation.iq is None and (self.predicted is not None or self.combining is not None):
            raise checks.InputError("This matched rule reads I/Q samples, but it got energies.")
        if self.combining is None:
            self.ratio.check_receivers(observation)
            return observation
        self.ratio.check_receivers(observation, len(self.combining))
        iq: Any = observation.iq
        real, imag = (short_total(self.combining * part) for part in (iq.real, iq.imag))
        return observation._replace(energy=real**2 + imag**2, iq=jax.lax.complex(real, imag))

    def _with_gains(self, levels: jax.Array) -> jax.Array:
        """Share each noise power's chance among the gains, by their priors."""
        gains = jnp.outer(self.slow_prior, self.fast_prior).reshape(1, -1, 1)
        return (levels[:, None] * gains).reshape(-1, levels.shape[1])

    def _before_sample(self, state: Belief, newcomers: jax.Array, elapsed: Any) -> tuple[Any, Any]:
        """The charts' chances. `newcomers` is the share of the changes that have only just come."""
        idle, busy, receivers = state.idle, state.busy, self.ratio.receivers
        if busy is None:
            return None, None
        groups, lasting = len(busy) // len(self.fast_prior), self.gain_memory**elapsed
        busy = _redrawn(busy, groups, self.fast_prior, lasting)
        if idle is not None:
            groups, lasting = len(self.noise_prior), self.noise_memory**elapsed
            idle, busy = (_redrawn(x, groups, self.drift_prior, lasting) for x in (idle, busy))
        if not self.disappearance:
            entering = self._with_gains(jnp.ones((1, receivers)) if idle is None else idle)
            return idle, (1 - newcomers) * busy + newcomers * entering
        if idle is not None:
            entering = busy.reshape(len(idle), -1, receivers).sum(1)
            idle = (1 - newcomers) * idle + newcomers * entering
        return idle, busy

    def _shifted(self, past: jax.Array, observation: Observation) -> jax.Array:
        iq = jnp.reshape(observation.iq, -1)  # pyright: ignore[reportArgumentType]
        is_blanked = jnp.reshape(observation.energy, (1, -1)) > self.blanking
        latest = jnp.where(is_blanked, 0, jnp.stack([iq.real, iq.imag]))
        return jnp.concatenate([latest[:, None], past[:, :-1]], 1)


def _redrawn(chances: jax.Array, groups: int, prior: Any, lasting: jax.Array) -> jax.Array:
    """Move the chances towards `prior`, along the axis that follows the first `groups`."""
    if len(prior) == 1:
        return chances
    totals = chances.reshape(groups, len(prior), -1).sum(1, keepdims=True)
    anew = (totals * jnp.reshape(prior, (1, -1, 1))).reshape(chances.shape)
    return lasting * chances + (1 - lasting) * anew


def _posterior(chances: jax.Array | None, densities: jax.Array) -> tuple[Any, jax.Array]:
    """The charts' chances after a sample, and that sample's density at each receiver."""
    if chances is None:
        return None, densities[0]
    joint = (chances + _LEAST_CHANCE) * densities
    density = short_total(joint)
    return joint / density[None], density
