"""A USRP's receive stream, through UHD's Python API."""

import contextlib
import importlib
import sys
import time
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from ...detectors.support.checks import InputError

_BUFFER_SAMPLES = 2**16
_TIMEOUT_SECONDS = 0.5
_MOST_FAILURES = 10
_MOST_OVERFLOWS = 1000
_LOCK_SECONDS = 2.0
_START_SECONDS = 0.1
_DRAIN_SECONDS = 2.0
_FLAT_SHARE = 0.8
"""The share of the master clock's band that the converter's filters pass."""
_LO_OFFSET = 0.6
_TUNING_ERROR_HZ = 10


class RadioError(OSError):
    """The radio stopped giving samples."""


class Received(NamedTuple):
    samples: np.ndarray
    """Of shape (channels, samples). The next read overwrites it."""
    tick: int | None
    """The radio's count of samples at the first of them."""
    follows_overflow: bool


def import_uhd() -> Any:
    try:
        # A folder named uhd, such as a clone of its source, would pass a plain import.
        importlib.import_module("uhd.usrp")
    except ImportError as error:
        remedy = "conda env create -f environment.yml && conda activate quicksense"
        if sys.platform == "win32":
            remedy = "pip install '.[uhd]'"
        raise InputError(
            f"Recording needs UHD's Python module ({error}). In the clone, run: {remedy}"
        ) from error
    return sys.modules["uhd"]


class Receiver:
    """Some channels of one radio. `rate` and `gain` are what the radio really took."""

    def __init__(
        self, args: str, channels: list[int], rate: float, gain: float, antenna: str | None
    ) -> None:
        self.uhd, self.channels = import_uhd(), channels
        with _reporting(f"Cannot open a USRP with args={args!r}"):
            self.usrp = self.uhd.usrp.MultiUSRP(args)
        if max(channels) >= (count := self.usrp.get_rx_num_channels()):
            raise InputError(f"channels is {channels}, but this radio has 0 to {count - 1}.")
        with _reporting("The radio refused its settings"):
            for channel in channels:
                self.usrp.set_rx_rate(rate, channel)
                self.usrp.set_rx_gain(gain, channel)
                if antenna is not None:
                    self.usrp.set_rx_antenna(antenna, channel)
            self.rate = self.usrp.get_rx_rate(channels[0])
            self.gain = self.usrp.get_rx_gain(channels[0])
            stream_args = self.uhd.usrp.StreamArgs("fc32", "sc16")
            # The attribute gives a copy, so appending to it would do nothing.
            stream_args.channels = channels
            self.streamer = self.usrp.get_rx_stream(stream_args)
            # A B200 sets its clock anew for the stream's number of channels.
            clock = self.usrp.get_master_clock_rate()
            passed = min(_FLAT_SHARE * clock, *map(self.usrp.get_rx_bandwidth, channels))
        self.room = max((passed - self.rate) / 2, 0)
        """How far the oscillator can be from the centre. Beyond it, UHD loses part of the band."""
        self.metadata = self.uhd.types.RXMetadata()
        # `recv` writes into the buffer without checking its type or layout.
        self.buffer = np.empty((len(channels), _BUFFER_SAMPLES), np.complex64)

    @property
    def name(self) -> str:
        return self.usrp.get_mboard_name()

    def lo_offset(self, wanted: float | None) -> float:
        """Check the offset, or choose one that puts the oscillator's leak outside the band."""
        if wanted is None:
            # Inside the band the leak does least harm at the centre, where it is removed as DC.
            return min(_LO_OFFSET * self.rate, self.room) if self.room > self.rate / 2 else 0.0
        if abs(wanted) > self.room:
            raise InputError(
                f"lo_offset is {wanted:g} Hz, which would lose part of the band: at {self.rate:g} "
                f"samples per second this radio has room for {self.room:g} Hz. Drop lo_offset, or "
                "lower it or the rate."
            )
        return wanted

    def tune(self, frequency: float, lo_offset: float) -> float:
        """Return the frequency that the radio took, once its oscillators have locked."""
        with _reporting(f"Cannot tune to {frequency:g} Hz"):
            for channel in self.channels:
                request = self.uhd.types.TuneRequest(frequency, lo_offset)
                self._refuse_clipped(frequency, self.usrp.set_rx_freq(request, channel))
            deadline = time.monotonic() + _LOCK_SECONDS
            while not all(map(self._is_locked, self.channels)):
                if time.monotonic() > deadline:
                    raise RadioError(f"The oscillator did not lock at {frequency:g} Hz.")
                time.sleep(0.01)
            return self.usrp.get_rx_freq(self.channels[0])

    def _refuse_clipped(self, frequency: float, tuned: Any) -> None:
        """UHD clips the centre and the oscillator to their ranges without an error."""
        if (
            abs(tuned.clipped_rf_freq - frequency) > _TUNING_ERROR_HZ
            or abs(tuned.target_rf_freq - frequency) > self.room + _TUNING_ERROR_HZ
        ):
            raise InputError(
                f"frequency is {frequency:g} Hz, which this radio cannot reach: its oscillator "
                f"stops at {tuned.target_rf_freq:g} Hz. Give one in its range, in Hz, as in 868e6."
            )

    def _is_locked(self, channel: int) -> bool:
        has_sensor = "lo_locked" in self.usrp.get_rx_sensor_names(channel)
        return not has_sensor or self.usrp.get_rx_sensor("lo_locked", channel).to_bool()

    @contextlib.contextmanager
    def streaming(self) -> Iterator[Iterator[Received]]:
        """Yield the reads of one continuous stream, which is always stopped and drained."""
        types = self.uhd.types
        start = types.StreamCMD(types.StreamMode.start_cont)
        # Several channels are aligned only if they start at a set time.
        start.stream_now = len(self.channels) == 1
        start.time_spec = types.TimeSpec(self.usrp.get_time_now().get_real_secs() + _START_SECONDS)
        try:
            with _reporting("The stream failed"):
                self.streamer.issue_stream_cmd(start)
                yield self._reads()
        finally:
            # A radio that has gone must not hide the reason why the stream ended.
            with contextlib.suppress(RuntimeError):
                self.streamer.issue_stream_cmd(types.StreamCMD(types.StreamMode.stop_cont))
                deadline = time.monotonic() + _DRAIN_SECONDS
                while (
                    self.streamer.recv(self.buffer, self.metadata, 0.1)
                    and time.monotonic() < deadline
                ):
                    pass

    def _reads(self) -> Iterator[Received]:
        codes, metadata = self.uhd.types.RXMetadataErrorCode, self.metadata
        failures = overflows = 0
        while failures < _MOST_FAILURES and overflows < _MOST_OVERFLOWS:
            count = self.streamer.recv(self.buffer, metadata, _TIMEOUT_SECONDS)
            if count:
                tick = metadata.time_spec.to_ticks(self.rate) if metadata.has_time_spec else None
                yield Received(self.buffer[:, :count], tick, overflows > 0)
                failures = overflows = 0
            # Every code is truthy, even `none`.
            if metadata.error_code not in (codes.none, codes.timeout):
                overflows += 1
            failures += not count and metadata.error_code != codes.overflow
        raise RadioError(
            f"The radio gives no samples ({metadata.strerror()}). Check its cable and power, or "
            "lower the rate."
        )


@contextlib.contextmanager
def _reporting(problem: str) -> Iterator[None]:
    """UHD raises RuntimeError for everything."""
    try:
        yield
    except RuntimeError as error:
        raise RadioError(f"{problem}: {' '.join(str(error).split())}") from error
