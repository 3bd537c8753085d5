"""Detectors that run another one on changed input, or change its statistic."""

from typing import Any, Literal, Self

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


class Wrapper(Detector):
    """Takes its traits and its room from `detector`."""

    detector: Detector

    @property
    def scale(self) -> Literal["log", "linear"]:  # pyright: ignore[reportIncompatibleVariableOverride]
        return self.detector.scale

    @property
    def bounded(self) -> bool:  # pyright: ignore[reportIncompatibleVariableOverride]
        return self.detector.bounded

    @property
    def needs_iq(self) -> bool:  # pyright: ignore[reportIncompatibleVariableOverride]
        return self.detector.needs_iq

    @property
    def per_receiver(self) -> bool:  # pyright: ignore[reportIncompatibleVariableOverride]
        return self.detector.per_receiver

    def init(self) -> Any:
        with report_user_error(f"{type(self.detector).__name__}.init"):
            return self.detector.init()

    def step_inner(self, state: Any, observation: Observation) -> tuple[Any, jax.Array, Extras]:
        if self.per_receiver:
            first = initial_state(self.detector, observation)
            state = jax.tree.map(lambda x, like: jnp.broadcast_to(x, like.shape), state, first)
        return advance(self.detector, state, observation)

    def for_horizon(self, horizon: int) -> Self:
        return self.unchecked(detector=self.detector.for_horizon(horizon))

    def enlarged(self) -> Self | None:
        larger = self.detector.enlarged()
        return None if larger is None else self.unchecked(detector=larger)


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
