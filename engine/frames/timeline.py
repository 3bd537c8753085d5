"""One realization of the frame scheme, sample by sample."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from ...detectors.contract import Detector
from ...detectors.support import checks
from ..montecarlo.simulation import REPLICATE, Lanes, as_float32
from ..montecarlo.streams import Stream, seed_stream
from ..montecarlo.workers import available_workers
from .costs import check_frames, durations
from .radio import Progress, Radio, Scheme
from .scenario import Switching


class Timeline(NamedTuple):
    """One value per sample."""

    energy: np.ndarray
    busy: np.ndarray
    """Whether the primary user is on."""
    sending: np.ndarray

    @property
    def interference(self) -> np.ndarray:
        return self.busy & self.sending

    @property
    def waste(self) -> np.ndarray:
        return ~self.busy & ~self.sending

    def to_table(self) -> dict[str, np.ndarray]:
        return {"sample": np.arange(len(self.busy))} | self._asdict()


def frame_timeline(
    detector: Detector,
    scenario: Switching,
    t_se: int,
    t_tr: int,
    threshold: float,
    resume_threshold: float,
    *,
    resume: Detector | None = None,
    sample_by_sample: bool = False,
    guard: int = 1,
    seed: int = 0,
    realization: int = 0,
) -> Timeline:
    """What happens in one of the realizations that `frame_costs` averages with this seed."""
    scheme = Scheme.of(detector, scenario, guard, sample_by_sample, resume)
    timing = np.array([durations("t_se", t_se, scenario)[0], durations("t_tr", t_tr, scenario)[0]])
    check_frames(scheme, timing[None])
    number = checks.whole_number("realization", realization, 0, 2**32 - 1)
    labels = np.array(divmod(number, REPLICATE), np.uint32)
    levels = np.array([[threshold, resume_threshold]], np.float32)
    while True:
        inputs = as_float32(scheme), seed_stream(seed), labels, timing.astype(np.int32), levels
        energy, busy, sends, failed = jax.device_get(available_workers().kernel(_follow)(*inputs))
        if not failed:
            break
        scheme = scheme.replace(switch=scheme.switch.enlarged())
    step, phase = np.divmod(
        np.arange(len(busy)), 1 if sample_by_sample else sum(timing) + 2 * guard
    )
    return Timeline(energy, busy > 0, sends[step] & (phase < timing[1]))


def _follow(
    scheme: Scheme, root: Stream, labels: jax.Array, timing: jax.Array, levels: jax.Array
) -> tuple[jax.Array, ...]:
    channel = scheme.draw(Lanes(root.fork(labels[:1], labels[1:]), labels[1:].astype(jnp.int32)))
    radio = Radio(scheme, channel, timing[0], timing[1], levels)

    def advance(now: Progress, step: jax.Array) -> tuple[Progress, tuple[jax.Array, ...]]:
        sample = channel.energy(step, step + 1)[0], channel.busy(step, step + 1)[0]
        failed = jnp.isnan(now.mode.busy[0, 0]) & (step < radio.steps)
        later = radio.advance(now, step, radio.sense(step))
        return later, (*sample, radio.is_sending(now)[0, 0], failed)

    steps = jnp.arange(scheme.scenario.horizon, dtype=jnp.int32)
    *samples, failed = lax.scan(advance, radio.start(), steps)[1]
    return *samples, failed.any()
