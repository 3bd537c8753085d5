"""Every task through the command and the API, cold and warm, at three sizes, with peak memory.

Cold is a new process with no cache of compiled code. Warm is a new process with that cache for the
command, and a second call for the API. task=record is left out, as it takes the time it records.
"""

import argparse
import os
import shlex
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

from recordings import bursty, write
from timing import figures, header, row

SIZES = {"small": 0.1, "usual": 1, "tenfold": 10}
API = """
import time
from quicksense import detectors as d, engine as e, hardware as h, optim as o
air = e.Appearance(snr_db=2, p=0.004, horizon=800)
for _ in range(2):
    started = time.perf_counter()
    {}
print(time.perf_counter() - started)
"""
AIR = "scenario.snr_db=2 scenario.p=0.004 scenario.horizon=800"


class Task(NamedTuple):
    """{n} stands for the size: realizations, or for a capture the file's bytes."""

    usual: int
    command: str
    call: str


TASKS = {
    "curve": Task(
        10**5,
        f"detector=shiryaev {AIR}",
        "o.best_threshold(d.shiryaev(2, 0.004), air, realizations={n})",
    ),
    "tune": Task(10**5, f"method=gradient {AIR}", "o.tune(d.cusum(2), air, realizations={n})"),
    "false_alarms": Task(
        10**4,
        "detector=glr_cusum thresholds=[4,6]",
        "e.mean_time_to_false_alarm(d.glr_cusum(), [4, 6], realizations={n})",
    ),
    "adaptive": Task(
        3000,
        f"detector=glr_cusum precision=null true_snr_db=[-4,2] table_snr_db=[-4,2] {AIR}",
        "table = o.threshold_table(d.glr_cusum(), air, [-4, 2], realizations={n}); "
        "o.unknown_snr(d.glr_cusum(), air, table, [-4, 2], realizations={n})",
    ),
    "misjudged": Task(
        10**4,
        f"detector=m_shiryaev assumed_p=[0.001,0.01] {AIR}",
        "o.misjudged_p(d.m_shiryaev(0.004), air, [0.001, 0.01], realizations={n})",
    ),
    "sprt": Task(
        10**5, "scenario.snr_db=-3", "e.sprt_errors(-3, -6.9078, 6.9078, realizations={n})"
    ),
    "joint": Task(
        3000,
        "scenario.snr_db=8 scenario.p=0.002 scenario.horizon=1500",
        "channel = e.Switching(snr_db=8, p=0.002, horizon=1500); "
        "o.joint_search(d.cusum(8), channel, realizations={n})",
    ),
    "roc": Task(
        10**5,
        "detector=eigenvalue scenario.samples=300 scenario.signal=qpsk pfa=[0.1,0.01]",
        "e.roc(d.eigenvalue(), e.Band(samples=300, signal='qpsk'), [0.1, 0.01], realizations={n})",
    ),
    "recovery": Task(
        3000,
        "scenario.length=256 scenario.spikes=12 measurements=80",
        "spikes = e.Spikes(length=256, spikes=12); "
        "e.recovery_errors(d.fast_laplace(), e.Gaussian(), spikes, 80, realizations={n})",
    ),
    "scan": Task(
        3000,
        "length=256 ratio=0.4",
        "e.wideband_scan(e.Scanner.of(16, 0.4, 256), [3, 10], realizations={n})",
    ),
    "capture": Task(
        10**8, "capture.path=sized.cf32", "h.busy_intervals(h.open_recording('sized.cf32'))"
    ),
    "replay": Task(
        10**4,
        f"capture.path=short.cf32 thresholds=[3,6] {AIR}",
        "h.replayed_curve(d.cusum(2), h.open_recording('short.cf32'), [3, 6], "
        "snr_db=2, p=0.004, horizon=800, realizations={n})",
    ),
}


def timed(arguments: list[str], folder: str) -> tuple[float, int, str]:
    """Seconds, peak megabytes and output of a new Python process."""
    started, environment = time.perf_counter(), os.environ | {"XDG_CACHE_HOME": folder}
    with tempfile.TemporaryFile("w+") as output:
        process = subprocess.Popen(
            [sys.executable, *arguments], cwd=folder, env=environment, stdout=output, stderr=output
        )
        _, status, usage = os.wait4(process.pid, 0)
        output.seek(0)
        text = output.read()
    assert status == 0, text
    return time.perf_counter() - started, usage.ru_maxrss // 1024, text


def measure(name: str, size: str) -> None:
    task, count = TASKS[name], round(TASKS[name].usual * SIZES[size])
    command = ["-m", "quicksense.sweeps", f"task={name}", *shlex.split(task.command)]
    with tempfile.TemporaryDirectory() as folder:
        if name in ("capture", "replay"):
            write(
                Path(folder, "sized.cf32" if name == "capture" else "short.cf32"),
                bursty(100_000, 20_000, 2)[:100_000],
                count if name == "capture" else 2**22,
            )
        command += [] if name == "capture" else [f"realizations={count}"]
        (cold, peak, _), (warm, _, _) = timed(command, folder), timed(command, folder)
        both, _, printed = timed(["-c", API.format(task.call.format(n=count))], folder)
    again = float(printed.split()[-1])
    row(name, f"{count:,}", *figures([cold, warm, both - again, again]), peak)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tasks", nargs="+", choices=TASKS, default=TASKS)
    parser.add_argument("--sizes", nargs="+", choices=SIZES, default=SIZES)
    options = parser.parse_args()
    header(
        "Task",
        "Size",
        "Command, cold",
        "Command, warm",
        "API, cold",
        "API, warm",
        "Peak memory (MB)",
    )
    for name in options.tasks:
        for size in options.sizes:
            measure(name, size)


if __name__ == "__main__":
    main()
