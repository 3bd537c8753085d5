"""task=record: samples from a USRP, written as SigMF."""

import functools
import shlex
from typing import Any

from ... import hardware
from ..cli.building import call
from ..cli.messages import quoted
from ..cli.requested import refuse_unused
from ..runs.outcome import Outcome, headline, rows_of

_ANSWER = ("rate", "gain", "lo_offset", "samples", "gaps", "lost")


def run(
    output: str, usrp: Any, realizations: int | None, precision: float | None, seed: int
) -> Outcome:
    refuse_unused("seed", "realizations", "precision", reason="task=record simulates nothing")
    done = call(functools.partial(hardware.record, output), usrp, "usrp.")
    if not done.samples:
        raise KeyboardInterrupt
    return Outcome(
        text=(
            f"{done.samples:,} samples at {done.rate:g} per second and {done.gain:g} dB of gain, "
            f"with {done.gaps} gap(s) of {done.lost:,} samples in all.\nTo scan them: "
            f"quicksense task=capture {shlex.quote('capture.path=' + quoted(str(done.path)))}"
        ),
        rows=rows_of(done.to_table()),
        answer={name: getattr(done, name) for name in _ANSWER} | {"path": str(done.path)},
        headline=headline("Samples lost to overflows", {"record": (done.lost, 0)}),
        title=done.path.name,
        interrupted=done.interrupted,
    )
