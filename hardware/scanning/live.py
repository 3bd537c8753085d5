"""A detector on samples as they arrive."""

from collections.abc import Callable
from typing import Any, Literal, NamedTuple

import jax
import numpy as np
from jax import lax

from ...detectors.change.cusum import Cusum
from ...detectors.contract import Detector, Observation, check_detector
from ...detectors.support import checks
from ...detectors.support.checks import InputError
from ...detectors.switch import Mode, Switch, first_mode
from ...engine.kernels.compiler import compiled
from ...engine.kernels.one_kernel import in_one_kernel
from ...engine.montecarlo.simulation import as_float32
from ...engine.montecarlo.streams import check_seed
from ..noise import FEWEST_SAMPLES, estimate_noise
from ..recording import MOST_SAMPLES, Segment, as_pairs, in_memory
from .edges import REACH, edges
from .watchers import BySamples, Setting, check_mtfa

_BUFFER = 2**16
"""Every chunk goes through one compiled loop of this length, so no cut changes any rounding."""


class Event(NamedTuple):
    """Indices count a channel's samples from the first that was pushed."""

    channel: int
    state: Literal["busy", "free"]
    sample: int
    """The one at which the detector decided."""
    edge: int
    """Where the burst most likely began or ended, up to 512 samples earlier."""


class LiveScan:
    """Follows one or more channels through chunks of any size, in bounded memory.

    An event is returned by the very `push` that brings its sample, and the events are the same
    however the stream is cut.

    Args:
        detector: A sequential one with a bounded state, by default CUSUM designed for 0 dB.
            `LiveScan(*optim.load_detector(path))` runs a saved one at its saved threshold.
        threshold: By default it is calibrated on the noise, for one false alarm in `mtfa` samples.
        noise: Samples of noise alone, shaped like a chunk. Or a number of samples at the start of
            the stream, whose quiet parts are taken. Events among those come once all are in.
        on_event: Called with each event, for a feeder that ignores what `push` returns.
    """

    def __init__(
        self,
        detector: Detector | None = None,
        threshold: float | None = None,
        *,
        noise: Any = 2**16,
        mtfa: float | None = None,
        resume: Detector | None = None,
        resume_threshold: float | None = None,
        seed: int = 0,
        on_event: Callable[[Event], object] | None = None,
    ) -> None:
        check_detector(detector := Cusum(0) if detector is None else detector)
        if on_event is not None and not callable(on_event):
            raise InputError(f"on_event must be a function, such as print, but it is {on_event!r}.")
        if mtfa is not None and threshold is not None and resume_threshold is not None:
            raise InputError(f"mtfa={mtfa} has no effect, as both thresholds are given. Drop it.")
        self._watcher = BySamples(detector, resume, threshold, resume_threshold)
        self._aim, self._on_event = (check_mtfa(mtfa), check_seed(seed)), on_event
        self._channels: list[_Channel] = []
        self._held: np.ndarray | None = None
        self._filled = self._wanted = 0
        if np.ndim(noise):
            self._begin(_rows(noise), is_all_noise=True)
        else:
            self._wanted = checks.whole_number("noise", noise, FEWEST_SAMPLES, MOST_SAMPLES)

    @property
    def settings(self) -> list[Setting]:
        """Each channel's noise and thresholds. It is empty until the noise is known."""
        return [channel.setting for channel in self._channels]

    @property
    def is_busy(self) -> list[bool]:
        """For each channel, after its latest sample."""
        return [channel.is_busy for channel in self._channels]

    def push(self, samples: Any) -> list[Event]:
        """Take complex samples of shape (N,) or (channels, N), or I and Q of shape (N, 2)."""
        rows = _rows(samples)
        expected = len(self._channels) or len(rows if self._held is None else self._held)
        if len(rows) != expected:
            raise InputError(
                f"The chunk has {len(rows)} channel(s), but the stream has {expected}. Give every "
                "chunk, and the noise, the shape (channels, samples)."
            )
        if not self._channels:
            rows = self._hold(rows)
        events = [
            x
            for channel, row in zip(self._channels, rows, strict=False)
            for x in channel.follow(row)
        ]
        events.sort(key=lambda event: (event.sample, event.channel))
        for event in events if self._on_event else ():
            self._on_event(event)  # pyright: ignore[reportOptionalCall]
        return events

    __call__ = push

    def _hold(self, rows: np.ndarray) -> np.ndarray:
        """Keep the stream's start until there is enough. Then return all that has come."""
        if self._held is None:
            self._held = np.empty((len(rows), self._wanted, 2), np.float32)
        held, taken = self._held, min(rows.shape[1], self._wanted - self._filled)
        held[:, self._filled : self._filled + taken] = rows[:, :taken]
        if self._filled + taken < self._wanted:
            self._filled += taken
            return rows[:, :0]
        self._begin(held, is_all_noise=False)
        self._held = None
        return np.concatenate([held, rows[:, taken:]], 1)

    def _begin(self, rows: np.ndarray, is_all_noise: bool) -> None:
        stretch = [0, rows.shape[1]] if is_all_noise else None
        noises = [estimate_noise(in_memory(row), stretch)[0] for row in rows]
        self._channels = [
            _Channel(number, self._watcher, self._watcher.setting(noise, *self._aim))
            for number, noise in enumerate(noises)
        ]


def _rows(samples: Any) -> np.ndarray:
    """As float32 of shape (channels, samples, 2)."""
    pairs = as_pairs(samples)
    with np.errstate(over="ignore"):
        rows = np.ascontiguousarray(pairs if pairs.ndim == 3 else pairs[None], np.float32)
    if rows.size and not -np.inf < rows.min() <= rows.max() < np.inf:
        place = int(np.isfinite(rows).all((0, 2)).argmin())
        raise InputError(
            f"Sample {place} of the chunk is NaN or infinite. Mend it and push the chunk again: "
            "none of it was taken."
        )
    return rows


class _Channel:
    def __init__(self, number: int, watcher: BySamples, setting: Setting) -> None:
        self.number, self.setting, self.design_snr = number, setting, watcher.design_snr
        self.device = jax.local_devices(backend="cpu")[0]
        self._start(watcher.switch, is_busy=False)
        self.levels = jax.device_put(np.array(setting[1:3], np.float32), self.device)
        self.history = np.zeros((REACH, 2), np.float32)
        self.iq, self.energy = np.zeros(_BUFFER, np.complex64), np.zeros(_BUFFER, np.float32)
        self.seen, self.last_flip = 0, -1

    def _start(self, switch: Switch, is_busy: bool) -> None:
        self.switch, self.is_busy = switch, is_busy
        mode = first_mode(as_float32(switch))
        if is_busy:
            firsts = first_mode(
                as_float32(switch.replace(vacate=switch.resume, resume=switch.vacate))
            )
            mode = Mode(1 - mode.busy, firsts.states[::-1])
        # One step after another is work for a CPU, even beside a GPU.
        self.placed, self.mode = jax.device_put((as_float32(switch), mode), self.device)

    def follow(self, pairs: np.ndarray) -> list[Event]:
        events = []
        while len(pairs):
            own = pairs[:_BUFFER]
            flips, count = self._flips(own)
            if len(flips):
                recent = np.concatenate([self.history, own[: flips[-1] + 1]])
                segment = Segment(lambda recent=recent: recent, len(recent), self.seen - REACH)
                events += self._events(segment, self.seen + flips)
            self.history = np.concatenate([self.history, own[:count][-REACH:]])[-REACH:]
            self.seen, pairs = self.seen + count, pairs[count:]
        return events

    def _flips(self, pairs: np.ndarray) -> tuple[np.ndarray, int]:
        """Where the decision changed, and how many of the samples were taken."""
        noise, size = self.setting.noise, len(pairs)
        self.iq[:size] = noise.normalised_pairs(pairs)
        squares = np.square(self.iq[:size].view(np.float32))
        np.add(squares[::2], squares[1::2], self.energy[:size])
        inputs = self.energy, self.iq if self.switch.needs_iq else None, np.int32(size)
        self.mode, busy = compiled(_follow, "cpu", "cpu")(
            self.placed, self.levels, self.mode, *inputs
        )
        busy = np.asarray(busy)[:size]
        count = int(np.isnan(busy).argmax()) if np.isnan(busy[-1]) else size
        states = np.append(self.is_busy, busy[:count] > 0)
        flips = np.flatnonzero(states[1:] != states[:-1])
        self.is_busy ^= len(flips) % 2 == 1
        if count < len(busy):
            # The past is gone, so a detector that ran out of room starts again here with more.
            self._start(self.switch.enlarged(), self.is_busy)
        return flips, count

    def _events(self, segment: Segment, flips: np.ndarray) -> list[Event]:
        earlier, self.last_flip = np.append(self.last_flip, flips[:-1]), int(flips[-1])
        rises = (np.arange(len(flips))[::-1] % 2 == 0) == self.is_busy
        noise, found = self.setting.noise, np.empty_like(flips)
        found[rises] = edges(
            segment, noise, flips[rises], earlier[rises] + 1, self.design_snr, True
        )
        ends = edges(segment, noise, flips[~rises], earlier[~rises], self.design_snr, False)
        found[~rises] = np.maximum(ends, earlier[~rises] + 1)
        return [
            Event(self.number, "busy" if is_rise else "free", flip, edge)
            for is_rise, flip, edge in zip(rises, flips.tolist(), found.tolist(), strict=True)
        ]


def _follow(
    switch: Switch,
    levels: jax.Array,
    mode: Mode,
    energy: jax.Array,
    iq: jax.Array | None,
    count: jax.Array,
) -> tuple[Mode, jax.Array]:
    """The mode after the first `count` samples, and `busy` after each."""

    def step(index: jax.Array, carry: tuple[Mode, jax.Array]) -> tuple[Mode, jax.Array]:
        def at(values: jax.Array) -> jax.Array:
            return lax.dynamic_index_in_dim(values, index, 0, False, allow_negative_indices=False)

        seen = Observation(at(energy), iq=None if iq is None else at(iq))
        mode, _ = switch.step(carry[0], (seen, seen), (levels[0], levels[1]))
        return mode, lax.dynamic_update_index_in_dim(
            carry[1], mode.busy, index, 0, allow_negative_indices=False
        )

    return in_one_kernel(lambda *carry: lax.fori_loop(0, count, step, carry), mode, 0 * energy)
