"""The adaptive schedule from a cold start, how near its floor it comes, and its speed when live."""

import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from timing import fastest, figures, header, row

from quicksense.engine.frames.live import LiveSchedule
from quicksense.optim.frames.saved_schedules import load_schedule

SETTINGS = (
    "scenario.snr_db=5",
    "scenario.snr_db=0",
    "scenario.p_off=0.01 guard=4 max_t_tr=20",
    "scenario.impulse_probability=0.01",
    "scenario.fading=rayleigh",
    "scenario.gains_db=[0,-3,-6]",
)


def cold_command(settings: str, folder: Path) -> None:
    """A new process with no cache of compiled code, which also draws the figures."""
    words = f"task=joint scheme=adaptive {settings}".split()
    command = [sys.executable, "-m", "quicksense.sweeps", *words, f"hydra.run.dir={folder / 'out'}"]
    caches = dict.fromkeys(("XDG_CACHE_HOME", "JAX_COMPILATION_CACHE_DIR"), str(folder / "cache"))
    started = time.perf_counter()
    subprocess.run(command, env=os.environ | caches, check=True, capture_output=True)
    seconds = time.perf_counter() - started
    found = json.loads((folder / "out" / "summary.json").read_text())
    floor = "" if found["floor_gc"] is None else f"{found['floor_gc']:.2f}"
    row(f"`{settings}`", f"{seconds:.1f}", f"{found['gc']:.2f} ± {found['gc_se']:.2f}", floor)


def live(folder: Path) -> None:
    radio = LiveSchedule(load_schedule(folder))
    samples = np.random.default_rng(0).standard_normal(2 * 10**6).view(complex) / 2**0.5
    contenders = {
        "chunks": lambda: radio.push(samples),
        "single": lambda: [radio.step(sample) for sample in samples[:2000]],
    }
    (chunks, _), (single, _) = fastest(contenders).values()
    header("Samples per second in chunks", "One at a time")
    row(*figures([len(samples) / chunks, 2000 / single]))


def main() -> None:
    header("Settings", "Command, cold (s)", "GC", "Floor")
    with tempfile.TemporaryDirectory() as root:
        for number, settings in enumerate(SETTINGS):
            cold_command(settings, Path(root, str(number)))
        live(Path(root, "0", "out"))


if __name__ == "__main__":
    main()
