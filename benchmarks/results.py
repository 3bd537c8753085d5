"""Printing, converting and drawing a small and a large result, and redrawing their folders.

Cold is the first call in a new process, which loads the library that it needs.
"""

import tempfile

from tasks import timed
from timing import figures, header, row

RUNS = {
    "A run of 3 thresholds": "detector=cusum thresholds=[2,5,8] hydra.run.dir=out",
    "A run of 4000 thresholds": "detector=cusum thresholds=0.003..12..0.003 hydra.run.dir=out",
    "A sweep of 100 jobs": "-m detector=cusum,shiryaev scenario.snr_db=range(-5,5,0.2) "
    "hydra.sweep.dir=out",
}
CALLS = {
    "load": "sweeps.load('out')",
    "print": "str(results)",
    "to_pandas": "results.to_pandas()",
    "to_xarray": "results.to_xarray()",
    "to_latex": "results.to_latex()",
    "plot": "results.plot().figure.savefig('figure.pdf')",
}
SCRIPT = """
import os, time
os.environ["MPLBACKEND"] = "agg"
from quicksense import sweeps
results = sweeps.load("out")
for _ in range(2):
    started = time.perf_counter()
    {}
    print(time.perf_counter() - started)
"""
COMMAND = ["-m", "quicksense.sweeps"]


def cold_and_warm(call: str, folder: str) -> str:
    seconds = timed(["-c", SCRIPT.format(call)], folder)[2].split()[-2:]
    return ", ".join(f"{float(each):.2g}" for each in seconds)


def main() -> None:
    header("Seconds, cold and warm", *CALLS, "--redraw")
    for name, keys in RUNS.items():
        with tempfile.TemporaryDirectory() as folder:
            timed([*COMMAND, *keys.split(), "realizations=2000"], folder)
            redraw = timed([*COMMAND, "--redraw", "out"], folder)[0]
            row(name, *(cold_and_warm(call, folder) for call in CALLS.values()), *figures([redraw]))


if __name__ == "__main__":
    main()
