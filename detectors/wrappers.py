"""Detectors that run another one on changed input, or change its statistic."""

from typing import Any, ClassVar, Literal, Self

import jax
import jax.numpy as jnp

from .contract import (
    Chain,
    Detector,
    Extras,
    Observation,
    advance,
    initial_state,
    report_user_error,
)


class Forwarding(Detector):
    """Takes its traits, its first state and its room from the detector in the field `wraps`."""

    wraps: ClassVar[str]

    @property
    def inner(self) -> Detector:
        return getattr(self, self.wraps)

    @property
    def scale(self) -> Literal["log", "linear"]:  # pyright: ignore[reportIncompatibleVariableOverride]
        return self.inner.scale

    @property
    def bounded(self) -> bool:  # pyright: ignore[reportIncompatibleVariableOverride]
        return self.inner.bounded

    @property
    def needs_iq(self) -> bool:  # pyright: ignore[reportIncompatibleVariableOverride]
        return self.inner.needs_iq

    def init(self) -> Any:
        with report_user_error(f"{type(self.inner).__name__}.init"):
            return self.inner.init()

    def for_horizon(self, horizon: int) -> Self:
        return self.unchecked(**{self.wraps: self.inner.for_horizon(horizon)})

    def enlarged(self) -> Self | None:
        larger = self.inner.enlarged()
        return None if larger is None else self.unchecked(**{self.wraps: larger})


class Wrapper(Forwarding):
    """Runs one `detector` on all the receivers that it sees."""

    detector: Detector

    wraps = "detector"

    @property
    def per_receiver(self) -> bool:  # pyright: ignore[reportIncompatibleVariableOverride]
        return self.detector.per_receiver

    def step_inner(self, state: Any, observation: Observation) -> tuple[Any, jax.Array, Extras]:
        if self.per_receiver:
            first = initial_state(self.detector, observation)
            state = jax.tree.map(lambda x, like: jnp.broadcast_to(x, like.shape), state, first)
        return advance(self.detector, state, observation)


class Amplified(Wrapper):
    """`detector` on samples whose power is `gain` times what it assumes."""

    gain: float

    @property
    def name(self) -> str:
        return self.detector.name

    def step(self, state: Any, observation: Observation) -> tuple[Any, jax.Array, Extras]:
        iq = None if observation.iq is None else jnp.sqrt(self.gain) * observation.iq
        amplified = observation._replace(energy=self.gain * observation.energy, iq=iq)
        return self.step_inner(state, amplified)

    def chain(self) -> Chain | None:
        chain = self.detector.chain()
        return None if chain is None else chain._replace(gain=self.gain * chain.gain)


class Standardised(Wrapper):
    """The statistic of `detector` as its height over `origin`, in units of `unit`."""

    origin: float
    unit: float

    @property
    def name(self) -> str:
        return self.detector.name

    def step(self, state: Any, observation: Observation) -> tuple[Any, jax.Array, Extras]:
        state, statistic, extras = self.step_inner(state, observation)
        return state, (statistic - self.origin) / self.unit, extras

    def threshold(self, height: Any) -> Any:
        """The threshold of `detector` that goes with one of this detector's."""
        return self.origin + self.unit * height
