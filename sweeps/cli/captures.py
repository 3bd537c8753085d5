"""From the config's `capture` node to a recording."""

from typing import Any

from ...detectors.support.checks import instance
from ...hardware import Recording, open_recording
from ...hardware.formats.readers import takes_trust
from .building import call
from .requested import refuse_unused


def open_capture(node: Any) -> tuple[Recording, Any]:
    """Return the recording and the noise stretches that were given for it."""
    instance("capture", node, dict, "capture.path=FILE")
    keys = {key: value for key, value in node.items() if key != "noise"}
    recording = call(open_recording, keys, "capture.")
    if keys.get("trust_format") and not takes_trust(recording.path):
        reason = f"{recording.path} states its own format"
        refuse_unused("capture.trust_format", reason=reason, depends_on=["capture.path"])
    return recording, node.get("noise")
