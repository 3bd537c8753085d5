"""A stand-in for the `uhd` module, whose radio follows a script.

Sample n of channel c has the value n + cj, so a recording shows exactly what was kept. The clock
and the tuning follow a B210's.
"""

import enum
import math
import types

import numpy as np


class RXMetadataErrorCode(enum.Enum):
    none, timeout, late, broken_chain, overflow, alignment, bad_packet = 0, 1, 2, 4, 8, 12, 15


class StreamMode(enum.Enum):
    start_cont, stop_cont = 97, 111


class TimeSpec:
    __slots__ = ("_seconds",)

    def __init__(self, seconds):
        self._seconds = seconds

    def get_real_secs(self):
        return self._seconds

    def to_ticks(self, rate):
        return round(self._seconds * rate)


class StreamCMD:
    __slots__ = ("_mode", "stream_now", "time_spec")

    def __init__(self, mode):
        self._mode = mode


class TuneRequest:
    __slots__ = ("rf_freq", "target_freq")

    def __init__(self, target_freq, lo_offset):
        self.target_freq, self.rf_freq = target_freq, target_freq + lo_offset


class TuneResult:
    __slots__ = ("clipped_rf_freq", "target_rf_freq")


class RXMetadata:
    __slots__ = ("error_code", "has_time_spec", "time_spec")

    def strerror(self):
        return self.error_code.name


class StreamArgs:
    __slots__ = ("channels",)

    def __init__(self, cpu_format, wire_format):
        assert (cpu_format, wire_format) == ("fc32", "sc16")


class SensorValue:
    def __init__(self, value):
        self._value = value

    def to_bool(self):
        return self._value


class RXStreamer:
    """Each event is a count of samples, ("overflow", lost), "timeout" or an exception."""

    def __init__(self, events, rate, channels):
        self._events, self._rate, self._channels = iter(events), rate, channels
        self._tick, self._is_on, self._left_over = 0, False, 0

    def issue_stream_cmd(self, command):
        assert not self._left_over, "the stream was not drained"
        self._is_on = command._mode == StreamMode.start_cont
        assert not self._is_on or command.stream_now == (len(self._channels) == 1)
        self._left_over = 0 if self._is_on else 2

    def recv(self, buffer, metadata, timeout):
        assert buffer.dtype == np.complex64 and buffer.flags.c_contiguous
        assert len(buffer) == len(self._channels)
        event = next(self._events, "timeout") if self._is_on else self._left_over or "timeout"
        self._left_over = max(self._left_over - 1, 0)
        if isinstance(event, BaseException):
            raise event
        metadata.has_time_spec, metadata.time_spec = True, TimeSpec(self._tick / self._rate)
        if isinstance(event, int):
            buffer[:, :event] = (
                self._tick + np.arange(event) + 1j * np.array(self._channels)[:, None]
            )
            metadata.error_code, self._tick = RXMetadataErrorCode.none, self._tick + event
            return event
        code, lost = (event, 0) if isinstance(event, str) else event
        metadata.error_code, self._tick = RXMetadataErrorCode[code], self._tick + lost
        return 0


class MultiUSRP:
    _events = ()
    _rate_error = 1.25
    _FASTEST_CLOCK, _BANDWIDTH, _LOWEST, _HIGHEST = 61.44e6, 56e6, 50e6, 6e9

    def __init__(self, args):
        assert args == "type=b200"
        self._polls, self._channels = 0, 1
        MultiUSRP._last = self

    def get_mboard_name(self):
        return "B210"

    def get_rx_num_channels(self):
        return 2

    def set_rx_rate(self, rate, channel):
        self._rate = rate * self._rate_error

    def get_rx_rate(self, channel):
        return self._rate

    def get_master_clock_rate(self):
        """The rate times the largest power of 2 that fits, unless that is 2."""
        fastest = self._FASTEST_CLOCK / self._channels
        if self._rate > fastest:
            raise RuntimeError("ValueError: the sampling rate exceeds the maximum tick rate")
        factor = 2 ** int(math.log2(fastest / self._rate))
        return self._rate * (1 if factor == 2 else factor)

    def get_rx_bandwidth(self, channel):
        return self._BANDWIDTH

    def _share_lost(self):
        """Of the band: what lies beyond the clock's or the filter's edge, seen from the LO."""
        edge = min(self.get_master_clock_rate(), self._BANDWIDTH) / 2
        return max(abs(self._lo_offset) + self._rate / 2 - edge, 0) / self._rate

    def set_rx_gain(self, gain, channel):
        self._gain = min(gain, 76)

    def get_rx_gain(self, channel):
        return self._gain

    def set_rx_antenna(self, antenna, channel):
        raise RuntimeError(f"ValueError: Invalid RX antenna option: {antenna}")

    def set_rx_freq(self, request, channel):
        tuned, reach = TuneResult(), min(self.get_master_clock_rate(), self._BANDWIDTH) / 2
        tuned.target_rf_freq = np.clip(request.rf_freq, self._LOWEST, self._HIGHEST)
        tuned.clipped_rf_freq = np.clip(
            request.target_freq, self._LOWEST - reach, self._HIGHEST + reach
        )
        self._frequency, self._polls = float(tuned.clipped_rf_freq) + 0.5, 0
        self._lo_offset = tuned.target_rf_freq - tuned.clipped_rf_freq
        return tuned

    def get_rx_freq(self, channel):
        assert self._polls > 1, "the oscillator has not locked"
        return self._frequency

    def get_rx_sensor_names(self, channel):
        return ["lo_locked"]

    def get_rx_sensor(self, name, channel):
        self._polls += 1
        return SensorValue(self._polls > 1)

    def get_time_now(self):
        return TimeSpec(0.0)

    def get_rx_stream(self, stream_args):
        self._channels = len(stream_args.channels)
        MultiUSRP._streamer = RXStreamer(self._events, self._rate, stream_args.channels)
        return MultiUSRP._streamer


CLASSES = {
    "types": [
        RXMetadataErrorCode,
        StreamMode,
        TimeSpec,
        StreamCMD,
        TuneRequest,
        TuneResult,
        RXMetadata,
        SensorValue,
    ],
    "usrp": [StreamArgs, RXStreamer, MultiUSRP],
}
MODULE = types.SimpleNamespace(
    **{
        part: types.SimpleNamespace(**{x.__name__: x for x in kinds})
        for part, kinds in CLASSES.items()
    }
)
