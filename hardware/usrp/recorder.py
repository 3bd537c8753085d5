"""Recording from a USRP into a SigMF pair."""

import contextlib
import dataclasses
import datetime
import importlib
import json
import os
import time
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any, BinaryIO, ClassVar

import numpy as np

from ...detectors.support import checks
from ...engine.display.listing import Layout
from ...engine.display.tabular import Tabular
from ...engine.display.text import counted
from ...engine.files import replacing
from ...engine.montecarlo.progress import Progress, Report, reporting
from .. import figures
from ..formats.sigmf_files import DATA, META
from .listener import OnSamples, listening
from .stream import RadioError, Received, Receiver

if TYPE_CHECKING:
    from matplotlib.axes import Axes


_MOST_FREQUENCIES = 100_000
_SAVE_SECONDS = 1.0


@dataclasses.dataclass
class Recorded(Tabular):
    """What `record` wrote."""

    _dimension: ClassVar = "segment"

    path: Path
    """The metadata file, which `open_recording` takes."""
    rate: float
    gain: float
    lo_offset: float
    captures: list[dict[str, Any]] = dataclasses.field(default_factory=list)
    """SigMF's entry for each unbroken run of samples."""
    samples: int = 0
    gaps: int = 0
    lost: int = 0
    """Samples that overflows dropped, where the radio's clock tells."""
    interrupted: bool = False

    def to_table(self) -> dict[str, np.ndarray]:
        """A row for each unbroken run of samples."""
        edges = np.array([*(x["core:sample_start"] for x in self.captures), self.samples])
        return {
            "segment": np.arange(len(self.captures)),
            "frequency": np.array([x["core:frequency"] for x in self.captures]),
            "start": edges[:-1],
            "stop": edges[1:],
        }

    def plot(self, ax: "Axes | None" = None, *, label: str | None = None, **line: Any) -> "Axes":
        """Draw the centre frequency of each unbroken run of samples."""
        return figures.tunings(self.to_table()).plot(ax, label, line, self.rate)

    def _layout(self) -> Layout:
        facts = f"{counted(self.samples, 'sample')} at {self.rate:g} per second"
        facts += f", with {self.lost:,} lost in {counted(self.gaps, 'gap')}"
        facts += ", stopped by Ctrl-C" if self.interrupted else ""
        return Layout(subject=self.path.name, facts=facts)


def record(
    path: str | os.PathLike[str],
    frequency: Any,
    rate: float,
    seconds: float,
    *,
    gain: float = 30,
    args: str = "type=b200",
    channels: Any = 0,
    antenna: str | None = None,
    lo_offset: float | None = None,
    settle: int = 200_000,
    on_samples: OnSamples | None = None,
    progress: bool | Report = True,
) -> Recorded:
    """Record `seconds` of samples at each centre frequency, in Hz. No file is ever overwritten.

    Args:
        args: UHD's device arguments, such as "addr=192.168.10.2". The default looks on USB alone.
        lo_offset: Hz by which the oscillator is moved off the centre, so that its leak is filtered
            out. By default it is 0.6 of the rate, or 0 if the radio has no room for that.
        settle: Samples to drop after each tuning.
        on_samples: Gets every chunk that is written, in order and on a thread of its own, as
            complex64 of shape (channels, samples). If it is slow, `record` waits for it at the
            end. If it fails, its error is raised once the recording is complete.

    An overflow starts a new capture. Ctrl-C, or a radio that fails, keeps all that was received.
    """
    frequencies = checks.number_list("frequency", frequency, 0, 1e12, _MOST_FREQUENCIES)
    rate = checks.number("rate", rate, 1, 1e10, " (samples per second)")
    seconds = checks.number("seconds", seconds, 1e-9, 1e7)
    numbers = checks.number_list("channels", channels, 0, 255, 256)
    channels = [checks.whole_number("channels", number, 0, 255) for number in numbers]
    settle = checks.whole_number("settle", settle, 0, 10**10)
    if lo_offset is not None:
        lo_offset = checks.number("lo_offset", lo_offset, -1e9, 1e9)
    if on_samples is not None and not callable(on_samples):
        raise checks.InputError(f"on_samples must be a function, but it is {on_samples!r}.")
    stem = str(Path(str(path)).expanduser()).removesuffix(META).removesuffix(DATA)
    meta, data = Path(stem + META), Path(stem + DATA)
    if meta.exists() or data.exists():
        raise checks.InputError(f"The recording {stem} exists already. Choose another name.")

    receiver = Receiver(str(args), channels, rate, checks.number("gain", gain, -200, 200), antenna)
    offset = receiver.lo_offset(lo_offset)
    if len(frequencies) > 1:
        # A list that leaves the radio's range is refused before any of it is recorded.
        for each in (frequencies.min(), frequencies.max()):
            receiver.tune(each, offset)
    wanted = max(round(seconds * receiver.rate), 1)
    total = wanted * len(frequencies)
    meta.parent.mkdir(parents=True, exist_ok=True)
    with (
        listening(on_samples, data, len(channels)) as announce,
        data.open("xb") as file,
        reporting(progress, "record", "samples") as report,
    ):
        writer = _Writer(receiver, file, Recorded(meta, receiver.rate, receiver.gain, offset))
        try:
            for each in frequencies:
                actual = receiver.tune(each, offset)
                with receiver.streaming() as reads:
                    for count in writer.take(reads, actual, settle, wanted):
                        announce(count)
                        report(Progress(writer.done.samples, total, writer.seconds()))
        except KeyboardInterrupt:
            writer.done.interrupted = True
        except RadioError as error:
            kept = f" The {writer.done.samples:,} samples so far are in {meta}."
            raise RadioError(str(error) + kept * bool(writer.done.samples)) from error
        finally:
            writer.finish()
    return writer.done


class _Writer:
    def __init__(self, receiver: Receiver, file: BinaryIO, done: Recorded) -> None:
        self.receiver, self.file, self.done = receiver, file, done
        self.started, self.saved_at, self.radio = time.monotonic(), -np.inf, receiver.name
        self.saved_captures = 0
        # Importing it while the stream runs would take long enough to overflow.
        self.version = importlib.import_module("sigmf").__specification__

    def seconds(self) -> float:
        return time.monotonic() - self.started

    def take(
        self, reads: Iterator[Received], frequency: float, settle: int, wanted: int
    ) -> Iterator[int]:
        """Write `wanted` samples, yielding the length of each chunk once it is in the file."""
        done, expected, is_first = self.done, None, True
        for samples, tick, follows_overflow in reads:
            dropped = min(settle, samples.shape[1])
            settle, samples = settle - dropped, samples[:, dropped : dropped + wanted]
            if not samples.size:
                continue
            tick = None if tick is None else tick + dropped
            lost = 0 if tick is None or expected is None else tick - expected
            # Converting the clock to ticks can round either way.
            is_gap = not is_first and (follows_overflow or abs(lost) > 1)
            if is_first or is_gap:
                self._begin_capture(frequency, tick)
                done.gaps, done.lost = done.gaps + is_gap, done.lost + max(lost, 0)
            self.file.write(np.ascontiguousarray(samples.T, "<c8").data)
            self.file.flush()
            count, is_first = samples.shape[1], False
            done.samples, wanted = done.samples + count, wanted - count
            expected = None if tick is None else tick + count
            if (
                self.saved_captures < len(done.captures)
                and self.seconds() - self.saved_at > _SAVE_SECONDS
            ):
                self._describe(is_durable=False)
            yield count
            if not wanted:
                return

    def _begin_capture(self, frequency: float, tick: int | None) -> None:
        now = datetime.datetime.now(datetime.UTC).strftime("%Y-%m-%dT%H:%M:%S.%fZ")
        capture = {
            "core:sample_start": self.done.samples,
            "core:frequency": frequency,
            "core:datetime": now,
        }
        self.done.captures.append(capture | ({} if tick is None else {"core:global_index": tick}))

    def finish(self) -> None:
        """Leave whole samples and their description, or nothing if there are none."""
        sample_bytes = 8 * len(self.receiver.channels)
        # A full disk has been reported by the write that failed.
        with contextlib.suppress(OSError):
            self.file.close()
        data = Path(self.file.name)
        self.done.samples = data.stat().st_size // sample_bytes
        os.truncate(data, self.done.samples * sample_bytes)
        self.done.captures = [
            x for x in self.done.captures if x["core:sample_start"] < self.done.samples
        ]
        if self.done.samples:
            self._describe()
        else:
            data.unlink()

    def _describe(self, is_durable: bool = True) -> None:
        """Also called as captures begin, so that a killed process leaves a usable recording."""
        overall = {
            "core:datatype": "cf32_le",
            "core:version": self.version,
            "core:sample_rate": self.done.rate,
            "core:num_channels": len(self.receiver.channels),
            "core:hw": (
                f"USRP {self.radio}, gain {self.done.gain:g} dB, "
                f"LO offset {self.done.lo_offset:g} Hz"
            ),
            "core:recorder": "quicksense",
        }
        metadata = {"global": overall, "captures": self.done.captures, "annotations": []}
        with replacing(self.done.path, is_durable) as file:
            file.write(json.dumps(metadata, indent=1).encode())
        self.saved_at, self.saved_captures = self.seconds(), len(self.done.captures)
