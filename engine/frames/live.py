"""A schedule on samples as they arrive."""

import enum
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from ...detectors.schedule import Schedule, Turn
from ...detectors.support import checks
from ..kernels.compiler import compiled
from ..kernels.one_kernel import in_one_kernel
from ..montecarlo.simulation import as_float32

_BUFFER = 1024
"""Every chunk goes through one compiled loop of this length, so no cut changes any rounding."""
_LARGEST_ENERGY = 1e20


class Action(enum.IntEnum):
    """What a radio does during one sample."""

    SEND = 0
    GUARD = 1
    SENSE = 2


class LiveSchedule:
    """Steps a schedule through a stream, with the same actions however the stream is cut.

    Give it one sample for every sample of time. It reads only those that it senses, so the others
    may hold anything.

    Args:
        noise_power: The mean |y|^2 of the noise in the samples' unit, or one for each receiver.
    """

    def __init__(self, schedule: Schedule, noise_power: Any = 1.0) -> None:
        checks.instance("The schedule", schedule, Schedule, "optim.load_schedule(path)")
        powers = checks.number_list("noise_power", noise_power, 1e-300, 1e300, 2**20)
        self._receivers = getattr(schedule.ratio, "receivers", len(powers))
        if len(powers) not in (1, self._receivers):
            raise checks.InputError(
                f"noise_power holds {len(powers)} numbers, but the schedule is for "
                f"{self._receivers} receiver(s). Give one, or one for each."
            )
        self._amplitudes, self._device = np.sqrt(powers), jax.local_devices(backend="cpu")[0]
        self._schedule = jax.device_put(as_float32(schedule), self._device)
        self._turn: Turn = jax.device_get(schedule.init())

    @property
    def action(self) -> Action:
        """What to do during the next sample."""
        return Action(int(_action(self._turn)))

    @property
    def busy_probability(self) -> float:
        """That the primary user is on at the next sample."""
        return float(self._turn.odds / (1 + self._turn.odds))

    def step(self, sample: Any = None) -> Action:
        """Pass one complex sample, or one for each receiver, and return the next `action`.

        None will do where the radio is not sensing.
        """
        self.push(
            np.full((self._receivers, 1), np.nan + 0j)
            if sample is None
            else np.reshape(sample, (-1, 1))
        )
        return self.action

    def push(self, samples: Any) -> np.ndarray:
        """Pass complex samples of shape (N,) or (receivers, N), and return the action at each."""
        rows = np.atleast_2d(samples)
        if rows.dtype.kind != "c" or rows.shape[:-1] != (self._receivers,):
            raise checks.InputError(
                f"The samples are {rows.dtype} of shape {np.shape(samples)}. Give complex ones, "
                f"with a row for each of the {self._receivers} receiver(s)."
            )
        turn, actions = self._turn, np.empty(rows.shape[1], np.int8)
        for first in range(0, len(actions), _BUFFER):
            sizes = np.abs(rows[:, first : first + _BUFFER]).T / self._amplitudes
            energies = np.zeros((_BUFFER, self._receivers), np.float32)
            energies[: len(sizes)] = np.minimum(sizes, _LARGEST_ENERGY**0.5) ** 2
            follow = compiled(_follow, "cpu", "cpu")
            turn, done = jax.device_get(
                follow(self._schedule, turn, energies, np.int32(len(sizes)))
            )
            actions[first : first + len(sizes)] = done[: len(sizes)]
            if np.isnan(turn.odds):
                raise checks.InputError(
                    "A sample that the radio senses is NaN or None, or has a ratio of NaN. "
                    "Mend it and give the samples again: none of them was taken."
                )
        self._turn = turn
        return actions


def _action(turn: Turn) -> Any:
    return Action.GUARD + 1 * turn.senses - 1 * turn.sends


def _follow(
    schedule: Schedule, turn: Turn, energies: jax.Array, count: jax.Array
) -> tuple[Turn, jax.Array]:
    levels = jnp.exp(schedule.threshold), jnp.exp(schedule.resume_threshold)
    ratios = jax.vmap(schedule.likelihood_ratio)(
        energies if energies.shape[1] > 1 else energies[:, 0]
    )
    ratios = jnp.where(jnp.isnan(energies).any(1), jnp.nan, ratios)

    def step(index: jax.Array, carry: tuple[Turn, jax.Array]) -> tuple[Turn, jax.Array]:
        turn, actions = carry
        action = _action(turn).astype(jnp.int32)
        actions = lax.dynamic_update_index_in_dim(actions, action, index, 0)
        return schedule.step(turn, ratios[index], levels), actions

    first = turn, jnp.zeros(_BUFFER, jnp.int32)
    return in_one_kernel(lambda: lax.fori_loop(jnp.int32(0), count, step, first))
