"""From the config's `capture` node to a recording."""

from typing import Any

from ..detectors.checks import instance
from ..hardware import Recording, open_recording
from .building import call


def open_capture(node: Any) -> tuple[Recording, Any]:
    """Return the recording and the noise stretches that were given for it."""
    instance("capture", node, dict, "capture.path=FILE")
    keys = {key: value for key, value in node.items() if key != "noise"}
    return call(open_recording, keys, "capture."), node.get("noise")
