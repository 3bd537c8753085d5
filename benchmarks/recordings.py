"""CUSUM over large files, beside a serial Numba loop."""

import subprocess
import sys
import tempfile
from pathlib import Path

import numba
import numpy as np
from timing import fastest, figures, header, row

from quicksense import hardware

PEAK = """
import sys
from quicksense import hardware
hardware.busy_intervals(hardware.open_recording(sys.argv[1]), noise=[0, 40_000], progress=False)
print(next(line.split()[1] for line in open("/proc/self/status") if "VmHWM" in line))
"""


def write_bursts(path: Path, dtype: str, size: int) -> None:
    """Noise with a burst at 5 dB in every 100,000 samples, repeated up to `size` bytes."""
    pairs = np.random.default_rng(0).standard_normal((min(2**22, size // 8), 2), np.float32) * 100
    for start in range(50_000, len(pairs), 100_000):
        pairs[start : start + 20_000] *= 2
    stored = pairs.astype(dtype)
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


def compare(path: Path, dtype: str, size: int) -> None:
    write_bursts(path, dtype, size)
    recording, constants = hardware.open_recording(path), np.float32([0.5 / 20_000, 11])
    contenders = {
        "numba": lambda: serial_flips(
            np.memmap(path, dtype, "r").reshape(-1, 2), np.zeros(2, "f4"), *constants
        ),
        "ours": lambda: hardware.busy_intervals(recording, noise=[0, 40_000], progress=False),
    }
    theirs, ours = (seconds for seconds, _ in fastest(contenders, 3).values())
    peak = int(subprocess.check_output([sys.executable, "-c", PEAK, path])) // 1024
    row(
        path.suffix[1:],
        f"{path.stat().st_size >> 20:,}",
        *figures([theirs, ours, theirs / ours]),
        peak,
    )


def main() -> None:
    header("Type", "Size (MB)", "Numba (s)", "Ours (s)", "Ratio", "Peak memory (MB)")
    for suffix, dtype, size in (
        ("ci16", "i2", 200 << 20),
        ("ci16", "i2", 2 << 30),
        ("cf32", "f4", 2 << 30),
    ):
        with tempfile.TemporaryDirectory() as folder:
            compare(Path(folder, f"bursts.{suffix}"), dtype, size)


if __name__ == "__main__":
    main()
