"""For every key of the command: a change that must alter the results, or that must be refused.

A case is some overrides. The last is the change, and those before it are its setting.
"""

from . import blocks, curves, frames, recordings, tune
from .options import OPTIONS

_FAMILIES = (curves, tune, frames, blocks, recordings)
COMMANDS = {task: words for each in _FAMILIES for task, words in each.COMMANDS.items()}
ACTS = {task: cases for each in _FAMILIES for task, cases in each.ACTS.items()}
REFUSED = {task: cases for each in _FAMILIES for task, cases in each.REFUSED.items()}

for option, (setting, changes) in OPTIONS.items():
    task, _, setting = setting.partition(" ")
    group = option.partition("=")[0]
    for change in changes.split():
        words = " ".join(f"{group}.{word}" for word in change.split("&"))
        ACTS[task].append(f"{option} {setting} {words}")
