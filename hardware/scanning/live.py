"""A detector on samples as they arrive."""

import warnings
from collections.abc import Callable
from typing import Any, Literal, NamedTuple

import jax
import numpy as np
from jax import lax

from ...detectors.change.cusum import Cusum
from ...detectors.contract import Detector, Observation, check_detector
from ...detectors.support import checks
from ...detectors.support.checks import InputError
from ...detectors.support.processor import on_host
from ...detectors.switch import Mode, Switch, first_mode
from ...engine.kernels.compiler import compiled
from ...engine.kernels.one_kernel import in_one_kernel
from ...engine.montecarlo.simulation import as_float32
from ...engine.montecarlo.streams import check_seed
from ..noise import FEWEST_SAMPLES, Noise, estimate_noise, measure_noise
from ..recording import MOST_SAMPLES, Segment, as_pairs, in_memory
from .edges import REACH, edges
from .gathering import ENOUGH_QUIET, Gatherer, quiet_parts, total
from .watchers import BySamples, Setting, check_mtfa

_BUFFER = 2**16
"""Every chunk goes through one compiled loop of this length, so no cut changes any rounding."""
_FALL = 0.5
"""A channel whose power falls to this share of its noise's was not idle when that was taken."""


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
        noise: Samples of noise alone, shaped like a chunk. Or the length of the windows in which
            the stream's start is searched for it. Events wait until it is found, or for `finish`.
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
        self._gatherer: Gatherer | None = None
        self._window = self._seen = 0
        self._latest: np.ndarray | None = None
        self._is_finished = False
        if np.ndim(noise):
            rows = _rows(noise)
            self._begin([estimate_noise(in_memory(row), [0, len(row)])[0] for row in rows])
        else:
            self._window = checks.whole_number("noise", noise, FEWEST_SAMPLES, MOST_SAMPLES)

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
        if self._is_finished:
            raise InputError("The stream was finished. Make a new LiveScan for another.")
        rows = _rows(samples)
        expected = len(self._channels or (self._gatherer.quiet if self._gatherer else rows))
        if len(rows) != expected:
            raise InputError(
                f"The chunk has {len(rows)} channel(s), but the stream has {expected}. Give every "
                "chunk, and the noise, the shape (channels, samples)."
            )
        if self._channels:
            return self._announced(self._follow(rows))
        self._gatherer = self._gatherer or Gatherer(len(rows), self._window)
        rest = self._gatherer.add(rows)
        if not self._gatherer.is_done:
            return []
        return self._announced(self._release(self._gatherer) + self._follow(rest))

    __call__ = push

    def finish(self) -> list[Event]:
        """End the stream, and return the events that were still waiting for the noise.

        A burst that is on at the end gets no "free" event, and `is_busy` tells of it.
        """
        events = []
        if self._gatherer is not None and self._gatherer.length:
            self._gatherer.close()
            events = self._release(self._gatherer)
        self._is_finished, self._gatherer = True, None
        return self._announced(events)

    @on_host()
    def _begin(self, noises: list[Noise]) -> None:
        self._channels = [
            _Channel(number, self._watcher, self._watcher.setting(noise, *self._aim))
            for number, noise in enumerate(noises)
        ]

    def _release(self, gatherer: Gatherer) -> list[Event]:
        """Take the noise from what was gathered, and then scan that from its first sample."""
        held = np.concatenate(gatherer.windows, 1)
        self._begin(gatherer.noises(held))
        self._gatherer, self._latest = None, np.empty((len(held), _BUFFER, 2), np.float32)
        return self._follow(held)

    def _follow(self, rows: np.ndarray) -> list[Event]:
        if self._latest is None:
            pairs = zip(self._channels, rows, strict=True)
            return [event for channel, row in pairs for event in channel.follow(row)]
        events = []
        # Noise that was not given is checked at fixed places, which no cut moves.
        while rows.shape[1]:
            place = self._seen % _BUFFER
            part, rows = rows[:, : _BUFFER - place], rows[:, _BUFFER - place :]
            self._latest[:, place : place + part.shape[1]] = part
            self._seen += part.shape[1]
            for channel, row, latest in zip(self._channels, part, self._latest, strict=True):
                events += channel.follow(row)
                if self._seen % _BUFFER == 0:
                    self._check_noise(channel, latest)
        return events

    @on_host()
    def _check_noise(self, channel: "_Channel", latest: np.ndarray) -> None:
        """A signal that looks like noise, as OFDM does, is known for one only once it stops."""
        old = channel.setting.noise
        power = 2 * np.square(old.normalised_pairs(latest).view(np.float32)).mean()
        if not power < _FALL or (latest == latest[0]).all():
            return
        quiet = quiet_parts(latest, 0)
        if total(quiet) < ENOUGH_QUIET * len(latest):
            return
        new = measure_noise(in_memory(latest), quiet, False)
        if new.power < _FALL * old.power:
            channel.adopt(self._watcher.setting(new, *self._aim))
            warnings.warn(
                f"Channel {channel.number} has fallen {10 * np.log10(old.power / new.power):.1f} "
                "dB under what was taken for its noise, so that was a signal or the gain has "
                f"dropped. The lower level is the noise from sample {self._seen:,} on, and bursts "
                "before it may have been missed. To fix the level, give samples of noise as noise.",
                stacklevel=4,
            )

    def _announced(self, events: list[Event]) -> list[Event]:
        events.sort(key=lambda event: (event.sample, event.channel))
        if self._on_event is not None:
            for event in events:
                self._on_event(event)
        return events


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
        self.number, self.design_snr = number, watcher.design_snr
        self.device = jax.local_devices(backend="cpu")[0]
        self.switch, self.is_busy = watcher.switch, False
        self.adopt(setting)
        self.history = np.zeros((REACH, 2), np.float32)
        self.iq, self.energy = np.zeros(_BUFFER, np.complex64), np.zeros(_BUFFER, np.float32)
        self.seen, self.last_flip = 0, -1

    def adopt(self, setting: Setting) -> None:
        """The detector starts afresh, as its statistic was of another noise."""
        self.setting = setting
        self.levels = jax.device_put(np.array(setting[1:3], np.float32), self.device)
        self._start(self.switch, self.is_busy)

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
