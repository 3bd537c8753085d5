"""`quicksense --redraw FOLDER`, which runs no job and so does not pass through Hydra."""

import os
import sys
import warnings

from ...detectors.support.checks import InputError
from ..figures.writing import redraw

_TITLES = {"titles=true": True, "titles=false": False}


def redraw_folders(arguments: list[str]) -> None:
    folders = [word for word in arguments if word.lower() not in _TITLES]
    titles = [_TITLES[word.lower()] for word in arguments if word.lower() in _TITLES]
    if not folders:
        raise InputError("--redraw needs the folder of a run or sweep, as in --redraw outputs/a.")
    for word in folders:
        if "=" in word and not os.path.isdir(word):
            raise InputError(f"{word} has no effect: --redraw takes only folders and titles=false.")
    with warnings.catch_warnings(record=True) as notes:
        written = redraw(*folders, titles=all(titles))
    print("\n".join(map(str, written)) or "No figure was drawn.")
    for note in notes:
        print(f"quicksense: {note.message}", file=sys.stderr)
