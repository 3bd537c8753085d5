"""The radio's way through one channel, at one frame timing and several thresholds at once."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp

from ...detectors.contract import Detector, Observation
from ...detectors.support import checks
from ...detectors.support.pytree import Pytree
from ...detectors.switch import Mode, Switch, choose
from ..kernels.lanes_last import map_lanes, spread_like
from .scenario import Channel, Switching


class Scheme(Pytree):
    """All that stays the same across the frame timings and thresholds that are compared."""

    switch: Switch
    scenario: Switching
    guard: int
    sample_by_sample: bool
    shares_threshold: bool
    """Whether the threshold to resume follows from the one to vacate, unless it is given."""

    @classmethod
    def of(
        cls,
        detector: Detector,
        scenario: Switching,
        guard: int = 1,
        sample_by_sample: bool = False,
        resume: Detector | None = None,
    ) -> "Scheme":
        checks.instance("The scenario", scenario, Switching, "engine.Switching(snr_db=5)")
        checks.instance("sample_by_sample", sample_by_sample, bool, "True")
        switch = Switch.of(detector, resume, scenario.snr_db)
        if switch.needs_iq:
            raise checks.InputError(
                f"The frame scheme gives each sensing block's energy, but {detector.name} needs "
                "I/Q samples. Use a detector that reads observation.energy alone."
            )
        guard = checks.whole_number("guard", guard, 0, scenario.horizon)
        is_mirrored = resume is None and detector.mirror() is not None
        return cls(switch, scenario, guard, sample_by_sample, is_mirrored and not sample_by_sample)

    def stride(self, frame: jax.Array) -> jax.Array:
        """The samples in one of the radio's steps."""
        return jnp.int32(1) if self.sample_by_sample else frame


class Sensed(NamedTuple):
    """What one step holds in each lane, whichever mode the radio is in."""

    block_energy: jax.Array
    whole_energy: jax.Array
    busy: jax.Array
    """Busy samples in the part that transmission would take."""
    fade: jax.Array


class Progress(NamedTuple):
    """Arrays whose first axis is the threshold and whose last is the lane."""

    mode: Mode
    phase: jax.Array | None
    """Samples since the frame began, where frames do not all begin together."""
    interfered: jax.Array
    sent: jax.Array
    fade: jax.Array
    """The summed `Channel.fade` of the blocks sensed while sending. It explains most misses."""


class Radio:
    """A step is a frame, or a sample if the scheme senses sample by sample."""

    def __init__(
        self, scheme: Scheme, channel: Channel, t_se: jax.Array, t_tr: jax.Array, levels: jax.Array
    ) -> None:
        """`levels` has a row for each pair of thresholds, to vacate and to resume."""
        self.scheme, self.channel, self.levels = scheme, channel, levels
        self.t_se, self.t_tr, self.frame = t_se, t_tr, t_se + t_tr + 2 * scheme.guard
        self.stride = scheme.stride(self.frame)
        self.steps = -(-scheme.scenario.horizon // self.stride)
        self.tilt = 1.5 / jnp.sqrt(t_se.astype(jnp.float32))
        one = jnp.float32(1)
        self.first_mode = scheme.switch.init()
        examples = self.first_mode, one, one, jnp.bool_(True), levels[0]
        self.step_lanes = jax.vmap(map_lanes(self._decide, *examples), (0, None, None, 0, 0))

    def start(self) -> Progress:
        zeros = jnp.zeros((len(self.levels), len(self.channel.switches)), jnp.float32)

        def spread(leaf: jax.Array) -> jax.Array:
            return jnp.broadcast_to(leaf[None, ..., None], (len(zeros), *leaf.shape, len(zeros[0])))

        phase = zeros.astype(jnp.int32) if self.scheme.sample_by_sample else None
        return Progress(jax.tree.map(spread, self.first_mode), phase, zeros, zeros, zeros)

    def sense(self, step: jax.Array) -> Sensed:
        start = jnp.minimum(step, self.steps) * self.stride
        stop = start + self.stride
        block_end = jnp.maximum(stop - self.scheme.guard, 0)
        block_start = jnp.maximum(block_end - self.t_se, 0)
        return Sensed(
            self.channel.energy(block_start, block_end),
            self.channel.energy(start, stop),
            self.channel.busy(start, start + jnp.minimum(self.t_tr, self.stride)),
            self.channel.fade(block_start, block_end, self.tilt),
        )

    def is_sending(self, now: Progress) -> jax.Array:
        """Whether the next step begins with transmission."""
        is_free = now.mode.busy == 0
        return is_free if now.phase is None else is_free & (now.phase < self.t_tr)

    def advance(self, now: Progress, step: jax.Array, sensed: Sensed) -> Progress:
        """Steps past the horizon change nothing."""
        is_sending, phase = self.is_sending(now), None
        is_due = jnp.broadcast_to(step < self.steps, is_sending.shape)
        if now.phase is not None:
            is_due &= (now.mode.busy != 0) | (now.phase == self.frame - 1)
            phase = jnp.where(is_due, 0, now.phase + 1)
        energies = sensed.block_energy, sensed.whole_energy
        mode = self.step_lanes(now.mode, *energies, is_due, self.levels)
        left = self.scheme.scenario.horizon - jnp.minimum(step, self.steps) * self.stride
        sent = jnp.clip(left, 0, jnp.minimum(self.t_tr, self.stride)).astype(jnp.float32)
        return Progress(
            spread_like(mode, now.mode),
            phase,
            now.interfered + jnp.where(is_sending, sensed.busy[None], 0),
            now.sent + jnp.where(is_sending, sent, 0),
            now.fade + jnp.where(is_due & (now.mode.busy == 0), sensed.fade[None], 0),
        )

    def _decide(
        self, mode: Mode, block: jax.Array, whole: jax.Array, is_due: jax.Array, levels: jax.Array
    ) -> Any:
        t_se, frame, stride = (n.astype(jnp.float32) for n in (self.t_se, self.frame, self.stride))
        seen = Observation(block, t_se, elapsed=frame), Observation(whole, stride, elapsed=stride)
        return choose(is_due, self.scheme.switch.step(mode, seen, (levels[0], levels[1]))[0], mode)
