"""Joining the rectangles that are parts of one user.

A rectangle grows over cells of even power. A user whose power moves about within its band, as
FSK's does, is therefore found in fragments, and so are side lobes near the limit of detection.
"""

import numpy as np

from ...engine.compressive.spectra import BINS_PER_LOOK, MAIN_LOBE
from .rectangles import LIKE, Rectangle, Span, hull, overlap

_SAME_BAND, _INSIDE, _NO_RISE = 0.4, 0.7, 1.5
_LONGEST_GAP = 5
"""The frames that are set aside around the ends of two rectangles."""
_WIDEST_GAP = 2 * MAIN_LOBE + 1
_FEWEST_FRAMES, _TAKING_TURNS = 8, -0.4
_LOBE_FALL, _LOBE_REACH, _LOBE_WIDTH, _LOBE_FADE, _LOBE_INSIDE = 25.0, 2.5, 0.6, 1.5, 0.8


def joined(found: list[Rectangle], power: np.ndarray) -> list[Rectangle]:
    """`power` is the spectrogram in which they were found, with nothing set aside."""
    for each in found:
        _settle(each, power)
    users, count = found, len(found) + 1
    while len(users) < count:
        users, count = _with_like_ones(users, power), len(users)
    return _with_side_lobes(users, power)


def _with_like_ones(found: list[Rectangle], power: np.ndarray) -> list[Rectangle]:
    users: list[Rectangle] = []
    for new in sorted(found, key=lambda x: -x.cells):
        for old in _near(users, new):
            if _are_one(old, new, power):
                old.absorb(new)
                old.frames = hull(old.frames, new.frames)
                _settle(old, power)
                old.frames = _while_loud(old, power)
                break
        else:
            users.append(new)
    return users


def _settle(user: Rectangle, power: np.ndarray) -> None:
    """Tones are louder than the band that they share, and it is bands that are compared."""
    user.strength = min(user.strength, float(_excess(power, user.frames, user.core).mean()))


def _near(users: list[Rectangle], new: Rectangle) -> list[Rectangle]:
    start, stop = new.frames[0] - _LONGEST_GAP, new.frames[1] + _LONGEST_GAP
    return [x for x in users if x.frames[0] <= stop and start <= x.frames[1]]


def _are_one(old: Rectangle, new: Rectangle, power: np.ndarray) -> bool:
    weaker, stronger = sorted([old.strength, new.strength])
    if _gap(old.core, new.core) > _WIDEST_GAP:
        return False
    # A few frames say little of the band or the strength, as they may hold a single tone.
    is_scrap = _is_brief(new) and _share(new.core, old.bins) >= _INSIDE
    if stronger > LIKE * weaker * (2 if is_scrap else 1):
        return _is_tone_of(new, old, power)
    start, stop = max(old.frames[0], new.frames[0]), min(old.frames[1], new.frames[1])
    if is_scrap or overlap(old.core, new.core) >= _SAME_BAND:
        # Two packets of one user stay apart if the band falls quiet between them.
        between = _excess(power, (stop, start), hull(old.core, new.core))
        return bool((between > weaker / LIKE).all())
    if _share(new.frames, old.frames) < _INSIDE:
        return False
    if _share(new.core, old.core) >= _INSIDE:
        return True
    if stop - start < _FEWEST_FRAMES:
        return False
    # Neighbours are independent, but the tones of one user take turns.
    one, other = (_excess(power, (start, stop), x.core) for x in (old, new))
    together = np.mean((one - one.mean()) * (other - other.mean()))
    chance = -4 / np.sqrt(stop - start)
    return bool(together < min(_TAKING_TURNS, max(chance, -0.9)) * one.std() * other.std())


def _is_tone_of(new: Rectangle, user: Rectangle, power: np.ndarray) -> bool:
    """Power that gathers in part of a band is stronger there, but adds nothing to the band's."""
    inside = min(_share(new.frames, user.frames), _share(new.core, user.core))
    if new.strength < user.strength or inside < _INSIDE:
        return False
    during = _excess(power, new.frames, user.core).mean()
    return bool(during < _NO_RISE * user.strength)


def _while_loud(user: Rectangle, power: np.ndarray) -> Span:
    """Take in the frames at each end that were set aside while the user was still on."""
    start, stop = user.frames
    before = _excess(power, (max(start - _LONGEST_GAP, 0), start), user.core)[::-1]
    after = _excess(power, (stop, stop + _LONGEST_GAP), user.core)
    back, on = (int(np.cumprod(x > user.strength / 2).sum()) for x in (before, after))
    return start - back, stop + on


def _with_side_lobes(found: list[Rectangle], power: np.ndarray) -> list[Rectangle]:
    users: list[Rectangle] = []
    for new in sorted(found, key=lambda x: -x.strength):
        for old in _near(users, new):
            if _is_side_lobe(new, old, power):
                old.absorb(new)
                break
        else:
            users.append(new)
    return users


def _is_side_lobe(new: Rectangle, user: Rectangle, power: np.ndarray) -> bool:
    """Unlike a weak neighbour, one lasts just as long as its user and is on both sides of it."""
    low, high = user.core
    if (
        user.strength < _LOBE_FALL * new.strength
        or _share(new.frames, user.frames) < _LOBE_INSIDE
        or _gap(new.bins, user.bins) > max(_WIDEST_GAP, (high - low) // 2)
        or max(low - new.bins[0], new.bins[1] - high) > _LOBE_REACH * (high - low)
    ):
        return False
    bins = np.arange(*new.bins)
    bins = bins[(bins < low) | (bins >= high)]
    if not len(bins) or (_is_brief(new) and _share(new.bins, user.bins) >= _INSIDE):
        return True
    during = power[slice(*user.frames)]
    spectrum = during.mean(0, dtype=float) - 1
    centre = np.average(np.arange(low, high), weights=spectrum[low:high].clip(1e-9))
    outwards = spectrum[bins[np.abs(bins - centre).argsort()]]
    third = max(len(bins) // 3, 1)
    fades = outwards[:third].mean() > _LOBE_FADE * outwards[-third:].mean()
    if len(bins) > _LOBE_WIDTH * (high - low) and not fades:
        return False
    own = np.median(outwards)
    # The centre is good to about a bin, and a lobe may be only two wide.
    mirrors = np.subtract.outer(round(2 * centre) + np.arange(-2, 3), bins) % len(spectrum)
    opposite = np.median(spectrum[mirrors], 1)
    parts = np.array_split(during[:, bins].mean(1) - 1, min(max(len(during) // 16, 1), 4))
    error = (1 + outwards.mean()) * np.sqrt(BINS_PER_LOOK / len(bins) / len(parts[-1]))
    is_lasting = min(part.mean() for part in parts) + error > outwards.mean() / LIKE
    return bool(is_lasting and ((own / LIKE < opposite) & (opposite < own * LIKE)).any())


def _is_brief(rectangle: Rectangle) -> bool:
    return rectangle.frames[1] - rectangle.frames[0] < _FEWEST_FRAMES


def _excess(power: np.ndarray, frames: Span, bins: Span) -> np.ndarray:
    """In each frame."""
    return power[slice(*frames), slice(*bins)].mean(1) - 1


def _gap(one: Span, other: Span) -> int:
    """Negative if they overlap."""
    return max(one[0], other[0]) - min(one[1], other[1])


def _share(one: Span, other: Span) -> float:
    """Of the first that lies in the second."""
    return -_gap(one, other) / (one[1] - one[0])
