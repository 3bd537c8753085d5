"""The radio's way through one channel, at one frame timing and several thresholds at once."""

from typing import Any, NamedTuple, Self

import jax
import jax.numpy as jnp
from jax import lax

from ...detectors.contract import Detector, Observation, advance
from ...detectors.support import checks
from ...detectors.support.processor import repeat
from ...detectors.switch import Mode, Switch, choose, first_mode
from ..kernels.lanes_last import map_lanes, spread_like
from ..montecarlo.simulation import as_float32
from .access import Access, Spent
from .scenario import Switching
from .totals import Totals


class Scheme(Access):
    """The thesis's frames, in which two detectors take turns."""

    switch: Switch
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
        switch = Switch.of(detector, resume, scenario.receiver_snr_db, scenario.receivers)
        guard = checks.whole_number("guard", guard, 0, scenario.horizon)
        is_mirrored = resume is None and detector.mirror() is not None
        return cls(scenario, guard, sample_by_sample, switch, is_mirrored and not sample_by_sample)

    @property
    def name(self) -> str:
        return self.switch.vacate.name

    @property
    def by_receiver(self) -> bool:
        return self.switch.per_receiver and self.switch.receivers > 1

    @property
    def needs_iq(self) -> bool:
        return self.switch.needs_iq

    @property
    def state_size(self) -> int:
        mode = first_mode.eval_shape(as_float32(self.switch))
        return sum(leaf.size for leaf in jax.tree.leaves(mode))

    def radio(self, channel: Totals, timing: jax.Array, levels: jax.Array) -> "Radio":
        return Radio(self, channel, timing[0], timing[1], levels)

    def enlarged(self) -> Self:
        return self.replace(switch=self.switch.enlarged())


class Sensed(NamedTuple):
    """What one step holds in each lane, whichever mode the radio is in."""

    block_energy: jax.Array
    whole_energy: jax.Array
    busy: jax.Array
    """Busy samples in the part that transmission would take."""
    weak_block: jax.Array


class Progress(NamedTuple):
    """Arrays whose first axis is the threshold and whose last is the lane."""

    mode: Mode
    phase: jax.Array | None
    """Samples since the frame began, where frames do not all begin together."""
    interfered: jax.Array
    sent: jax.Array
    weak_blocks: jax.Array


class _Stretch(NamedTuple):
    """The samples that one of the two detectors gets in a step."""

    energy: jax.Array
    start: jax.Array
    samples: jax.Array
    elapsed: jax.Array


class Radio:
    """A `Follower` whose step is a frame, or a sample if the scheme senses sample by sample."""

    def __init__(
        self, scheme: Scheme, channel: Totals, t_se: jax.Array, t_tr: jax.Array, levels: jax.Array
    ) -> None:
        """`levels` has a row for each pair of thresholds, to vacate and to resume."""
        self.scheme, self.channel, self.levels = scheme, channel, levels
        self.t_se, self.t_tr, self.frame = t_se, t_tr, t_se + t_tr + 2 * scheme.guard
        self.stride = scheme.stride(self.frame)
        self.steps = -(-scheme.scenario.horizon // self.stride)
        self.tilt = 1.5 / jnp.sqrt(t_se.astype(jnp.float32))
        energy = jnp.ones(scheme.switch.receivers if scheme.by_receiver else (), jnp.float32)
        self.first_mode, iq = scheme.switch.init(), jax.tree.map(lambda x: x[..., 0], channel.iq)
        examples = self.first_mode, jnp.bool_(True), levels[0], (energy, energy), jnp.int32(0), iq
        self.step_lanes = jax.vmap(map_lanes(self._decide, *examples), (0, 0, 0, None, None, None))

    def start(self) -> Progress:
        zeros = jnp.zeros((len(self.levels), len(self.channel.weight)), jnp.float32)

        def spread(leaf: jax.Array) -> jax.Array:
            return jnp.broadcast_to(leaf[None, ..., None], (len(zeros), *leaf.shape, len(zeros[0])))

        phase = zeros.astype(jnp.int32) if self.scheme.sample_by_sample else None
        return Progress(jax.tree.map(spread, self.first_mode), phase, zeros, zeros, zeros)

    def sense(self, step: jax.Array) -> Sensed:
        start, block_start, block_end = self._bounds(step)
        return Sensed(
            self.channel.energy(block_start, block_end, self.scheme.by_receiver),
            self.channel.energy(start, start + self.stride, self.scheme.by_receiver),
            self.channel.busy(start, start + jnp.minimum(self.t_tr, self.stride)),
            self.channel.weak_block_control(block_start, block_end, self.tilt),
        )

    def _bounds(self, step: jax.Array) -> tuple[jax.Array, jax.Array, jax.Array]:
        """Where the step starts, and where the block that ends with it starts and ends."""
        start = jnp.minimum(step, self.steps) * self.stride
        block_end = jnp.maximum(start + self.stride - self.scheme.guard, 0)
        return start, jnp.maximum(block_end - self.t_se, 0), block_end

    def is_sending(self, now: Progress) -> jax.Array:
        is_free = now.mode.busy == 0
        return is_free if now.phase is None else is_free & (now.phase < self.t_tr)

    def advance(self, now: Progress, step: jax.Array, sensed: Sensed) -> Progress:
        is_sending, phase = self.is_sending(now), None
        is_due = jnp.broadcast_to(step < self.steps, is_sending.shape)
        if now.phase is not None:
            is_due &= (now.mode.busy != 0) | (now.phase == self.frame - 1)
            phase = jnp.where(is_due, 0, now.phase + 1)
        energies = sensed.block_energy, sensed.whole_energy
        mode = self.step_lanes(now.mode, is_due, self.levels, energies, step, self.channel.iq)
        left = self.scheme.scenario.horizon - jnp.minimum(step, self.steps) * self.stride
        sent = jnp.clip(left, 0, jnp.minimum(self.t_tr, self.stride)).astype(jnp.float32)
        return Progress(
            spread_like(mode, now.mode),
            phase,
            now.interfered + jnp.where(is_sending, sensed.busy[None], 0),
            now.sent + jnp.where(is_sending, sent, 0),
            now.weak_blocks + jnp.where(is_due & (now.mode.busy == 0), sensed.weak_block[None], 0),
        )

    def spent(self, now: Progress) -> Spent:
        return Spent(now.interfered, now.sent, now.weak_blocks, jnp.isnan(now.mode.busy))

    def _decide(
        self,
        mode: Mode,
        is_due: jax.Array,
        levels: jax.Array,
        energies: Any,
        step: jax.Array,
        iq: Any,
    ) -> Any:
        start, block_start, _ = self._bounds(step)
        stretches = (
            _Stretch(energies[0], block_start, self.t_se, self.frame),
            _Stretch(energies[1], start, self.stride, self.stride),
        )
        pooled = 1 if self.scheme.by_receiver else self.scheme.switch.receivers

        def take(detector: Detector, state: Any, stretch: _Stretch) -> tuple[Any, ...]:
            if detector.needs_iq:
                return _through_samples(detector, state, stretch, iq)
            samples, elapsed = (n.astype(jnp.float32) for n in (stretch.samples, stretch.elapsed))
            return advance(
                detector, state, Observation(stretch.energy, samples * pooled, None, elapsed)
            )

        later, _ = self.scheme.switch.step(mode, stretches, (levels[0], levels[1]), take)
        return choose(is_due, later, mode)


def _through_samples(
    detector: Detector, state: Any, stretch: _Stretch, iq: Any
) -> tuple[Any, jax.Array]:
    """Step a detector of I/Q samples through a stretch. Its last statistic decides."""

    def step(number: jax.Array, carry: tuple[Any, jax.Array]) -> tuple[Any, jax.Array]:
        real, imag = (lax.dynamic_index_in_dim(x, stretch.start + number + 1, 0, False) for x in iq)
        elapsed = jnp.where(number == 0, stretch.elapsed - stretch.samples + 1, 1).astype(
            jnp.float32
        )
        seen = Observation(real**2 + imag**2, jnp.float32(1), lax.complex(real, imag), elapsed)
        later, statistic, _ = advance(detector, carry[0], seen)
        return jax.tree.map(
            lambda new, old: jnp.asarray(new, old.dtype), later, carry[0]
        ), statistic

    return repeat(stretch.samples, step, (state, jnp.float32(0)))
