"""task=joint: when a half-duplex radio should send and when it should sense."""

import inspect
from typing import Any

from ...detectors.support import checks
from ..cli.requested import refuse_unused
from ..runs.outcome import Outcome
from . import joint_adaptive, joint_block, joint_frames

_SCHEMES = {"frames": joint_frames.run, "adaptive": joint_adaptive.run, "block": joint_block.run}


def run(
    scheme: str,
    detector: Any,
    scenario: Any,
    penalties: Any,
    method: str,
    t_se: Any,
    t_tr: Any,
    thresholds: Any,
    resume_thresholds: Any,
    two_thresholds: bool | None,
    frame: int | None,
    guard: int | None,
    sample_by_sample: bool,
    robust: Any,
    max_interfering: float | None,
    max_t_tr: int | None,
    schedule: str | None,
    pd: float,
    estimator: str,
    realizations: int | None,
    precision: float | None,
    seed: int,
    fusion: Any = None,
) -> Outcome:
    """Each scheme takes the keys that it names, and the others are refused."""
    keys = dict(locals())
    taken = {name: inspect.signature(each).parameters for name, each in _SCHEMES.items()}
    checks.choice("scheme", keys.pop("scheme"), _SCHEMES)
    for key in (key for key in keys if key not in taken[scheme]):
        users = " or ".join(f"scheme={name}" for name in _SCHEMES if key in taken[name])
        reason = f"scheme is {scheme}"
        refuse_unused(key, f"{key}.*", reason=reason, remedy=f"set {users}", depends_on=["scheme"])
    if guard is None:
        keys["guard"] = 0 if scheme == "block" else 1
    return _SCHEMES[scheme](**{key: keys[key] for key in taken[scheme]})
