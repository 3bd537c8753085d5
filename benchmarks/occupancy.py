"""The speed, memory, false alarms and sensitivity of `hardware.busy_bands`."""

import resource
import tempfile
import time
from pathlib import Path

import numpy as np

from quicksense import hardware

PIECE = 2**20


def samples(seed: int, count: int, snr_db: float, starts: range, length: int) -> np.ndarray:
    """Unit noise, and bursts that take a tenth of the band."""
    noise, bins = np.random.default_rng(seed).standard_normal((2, 2 * count)).view(complex) / 2**0.5
    user = np.fft.ifft(bins * (abs(np.fft.fftfreq(count) - 0.15) < 0.05), norm="ortho")
    for start in starts:
        noise[start : start + length] += 10 ** (snr_db / 20) * user[start : start + length]
    return noise


def scan(path: Path, pieces: int, mtfa: float, *burst: object, seed: int = 0) -> tuple[int, float]:
    """The sub-bands found, and the samples per CPU second."""
    with path.open("wb") as file:
        for piece in range(pieces):
            (100 * samples(seed + piece, PIECE, *burst)).view(float).astype("<i2").tofile(file)
    recording, started = hardware.open_recording(path), time.process_time()
    found = hardware.busy_bands(recording, mtfa=mtfa, progress=False)
    return len(found.start), recording.samples / (time.process_time() - started)


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "samples.ci16")
        for mtfa in (1e6, 1e8):
            count, speed = scan(path, 128, mtfa, 0, range(0), 0)
            print(f"noise, mtfa={mtfa:g}: {count} in {128 * PIECE:,} samples, {speed:.3g} a second")
        count, speed = scan(path, 64, 1e8, 15, range(1000, PIECE, 10_000), 2000)
        print(f"{64 * 105} bursts at 15 dB: {count} found, {speed:.3g} samples a second")
        for length, snr_db in ((2000, 0), (2000, 3), (30_000, -4), (30_000, -2)):
            count, _ = scan(path, 10, 1e8, snr_db, range(20_000, 10**6, 100_001), length)
            print(f"100 bursts of {length} samples at {snr_db} dB: {count} found")
    print(f"{resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e3:.0f} MB at most")


if __name__ == "__main__":
    main()
