"""Large files: the default search, CUSUM beside a serial Numba loop, the live scan and memory."""

import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numba
import numpy as np
from timing import fastest, figures, header, row

from quicksense import detectors, hardware

PEAK = """
import sys
from quicksense.sweeps.cli.command import main
try:
    main()
finally:
    peak = next(line.split()[1] for line in open("/proc/self/status") if "VmHWM" in line)
    print("\\n", peak)
"""
CHUNK = 2**16


def bursty(period: int, length: int, gain: float) -> np.ndarray:
    """4 million samples of noise, which is `gain` times as large for `length` in every `period`."""
    pairs = np.random.default_rng(0).standard_normal((2**22, 2), np.float32) * 100
    place = np.arange(len(pairs)) % period - period // 2
    pairs[(place >= 0) & (place < length)] *= gain
    return pairs


def write(path: Path, stored: np.ndarray, size: int) -> None:
    with path.open("wb") as file:
        for _ in range(size // stored.nbytes):
            stored.tofile(file)


@numba.njit(fastmath=True)
def serial_flips(pairs: np.ndarray, dc: np.ndarray, weight: np.float32, level: np.float32) -> int:
    chart, is_busy, flips, zero = np.float32(0), False, 0, np.float32(0)
    for n in range(len(pairs)):
        i, q = np.float32(pairs[n, 0]) - dc[0], np.float32(pairs[n, 1]) - dc[1]
        evidence = (i * i + q * q) * weight - np.float32(np.log(2))
        chart = max(chart - evidence if is_busy else chart + evidence, zero)
        if chart >= level:
            chart, is_busy, flips = zero, not is_busy, flips + 1
    return flips


def compare(path: Path, dtype: str) -> None:
    write(path, bursty(100_000, 20_000, 2).astype(dtype), 2 << 30)
    recording, constants = hardware.open_recording(path), np.float32([0.5 / 20_000, 11])

    def cusum(**levels: float) -> object:
        named = detectors.cusum(0)
        return hardware.busy_intervals(
            recording, named, noise=[0, 40_000], progress=False, **levels
        )

    contenders = {
        "numba": lambda: serial_flips(
            np.memmap(path, dtype, "r").reshape(-1, 2), np.zeros(2, "f4"), *constants
        ),
        "given": lambda: cusum(threshold=11),
        "calibrated": cusum,
    }
    theirs, given, calibrated = (seconds for seconds, _ in fastest(contenders, 3).values())
    search = {"search": lambda: hardware.busy_intervals(recording, progress=False)}
    rate = recording.samples / fastest(search, 1)["search"][0] / 1e6
    row(dtype, *figures([theirs, given, theirs / given, calibrated, theirs / calibrated, rate]))


def live() -> None:
    samples = bursty(100_000, 20_000, 2).view(np.complex64)[:, 0]
    scan = hardware.LiveScan(detectors.cusum(0), 11, noise=samples[:40_000])
    chunks = list(samples.reshape(-1, CHUNK))
    seconds, _ = fastest({"live": lambda: [scan.push(each) for each in chunks]}, 5)["live"]
    header("Chunk", "Live CUSUM (MS/s)")
    row(f"{CHUNK:,}", *figures([len(samples) / seconds / 1e6]))


def memory(folder: Path) -> None:
    """The whole command, with its tables, annotations and figure."""
    write(folder / "many.ci16", bursty(256, 64, 10).astype("i2"), 1 << 30)
    header("Detector", "Intervals", "Command (s)", "Peak memory (MB)")
    for name in ("search", "cusum"):
        words = ["task=capture", "capture.path=many.ci16", f"detector={name}", "hydra.run.dir=run"]
        started = time.perf_counter()
        printed = subprocess.check_output([sys.executable, "-c", PEAK, *words], cwd=folder)
        seconds, summary = time.perf_counter() - started, (folder / "run/summary.json").read_text()
        peak = int(printed.split()[-1]) // 1024
        row(name, f"{json.loads(summary)['intervals']:,}", *figures([seconds]), peak)


def main() -> None:
    """With the argument `memory`, measure that in place of speed."""
    if sys.argv[1:] == ["memory"]:
        with tempfile.TemporaryDirectory() as folder:
            return memory(Path(folder))
    header("Type", "Numba (s)", "CUSUM (s)", "Ratio", "Calibrated (s)", "Ratio", "Search (MS/s)")
    for suffix, dtype in (("ci16", "int16"), ("cf32", "float32")):
        with tempfile.TemporaryDirectory() as folder:
            compare(Path(folder, f"bursts.{suffix}"), dtype)
    live()


if __name__ == "__main__":
    main()
