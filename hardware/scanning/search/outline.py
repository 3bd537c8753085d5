"""From the windows that were hit to bursts: holes are closed, and edges put where likeliest.

Each burst is followed in the band that shows it best, at the strength that it has there.
"""

import numpy as np

from .arrays import CELL, CELLS_PER_FRAME, cumulative, power_of, runs, spans
from .cells import BANDS, Cells
from .fades import is_fade
from .floor import Floor
from .hits import Hits
from .profile import WHOLE_BAND, Profile, log_likelihood_ratio
from .ratios import Ratios

_GAP_EVIDENCE = 8
"""The log-likelihood ratio for noise that parts two bursts, less the logarithm of their length."""
_LONGEST_PINHOLE = 16
_STEPS = np.arange(-16, 17)
_AT_ONCE, _MOST_ROUNDS = 2**12, 8


def _without_bridges(window: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The cells that were hit, less those that only long windows between shorter ones found.

    What is left of two bursts' edges may be all that such a window holds. The middle of each
    such bridge is returned too.
    """
    starts = np.concatenate([[0], np.flatnonzero(window[1:] != window[:-1]) + 1, [len(window)]])
    own, is_hit = window[starts[:-1]], window > 0
    is_bridge = (own[1:-1] > np.maximum(own[:-2], own[2:])) & (own[1:-1] >= CELLS_PER_FRAME)
    bridges = 1 + np.flatnonzero(is_bridge & (own[:-2] > 0) & (own[2:] > 0))
    first, last = starts[bridges], starts[bridges + 1]
    return is_hit & ~spans(first, last, len(window)), (first + last) // 2


def _without_pinholes(
    profile: Profile, start: np.ndarray, stop: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Close the many short holes that are nearly as loud as what was hit, which is quickly done."""
    whole = np.array(WHOLE_BAND)
    excess, hole = (
        profile.mean(whole, start, stop) - 1,
        profile.mean(whole, stop[:-1], start[1:]) - 1,
    )
    is_loud = hole > np.maximum(0.4 * np.minimum(excess[1:], excess[:-1]), 1)
    is_open = ~is_loud | (start[1:] - stop[:-1] > _LONGEST_PINHOLE)
    return start[np.append(True, is_open)], stop[np.append(is_open, True)]


def outline(cells: Cells, floor: Floor, ratios: Ratios, hits: Hits) -> np.ndarray:
    """Rows of start, stop and alarm, as indices of the cells' samples."""
    is_hit, bridges = _without_bridges(hits.window)
    start, stop = runs(is_hit & cells.is_valid)
    if not len(start):
        return np.empty((0, 3), int)
    profile, invalid = Profile(ratios), np.flatnonzero(~cells.is_valid)
    walls = np.concatenate([[-1], invalid, [len(cells.power)]])
    start, stop = _without_pinholes(profile, start, stop)
    reach = hits.window[np.array([start, stop - 1])].astype(int)
    alarm = (start + reach[0]) * CELL - 1
    for rounds_left in reversed(range(_MOST_ROUNDS)):
        band = profile.best_band(start, stop)
        start, stop = _edges(profile, band, start, stop, reach, walls)
        is_parted = _is_parted(cells, floor, profile, band, start, stop)
        bridged = np.flatnonzero(
            is_parted & (bridges.searchsorted(stop[:-1]) < bridges.searchsorted(start[1:]))
        )
        is_parted[bridged] = ~profile.is_busy(stop[bridged], start[bridged + 1])
        is_parted |= walls.searchsorted(stop[:-1]) < walls.searchsorted(start[1:])
        if is_parted.all() or not rounds_left:
            # A sub-band places an edge only to a frame, and the whole band may place it within.
            whole = np.full(len(start), WHOLE_BAND)
            is_seen = profile.mean(whole, start, stop) > 1 + profile.margins[WHOLE_BAND]
            reach = np.where((band != WHOLE_BAND) & is_seen, 2, 0)
            start, stop = _edges(profile, whole, start, stop, np.array([reach, reach]), walls)
            break
        first, last = np.append(True, is_parted), np.append(is_parted, True)
        start, stop, alarm = start[first], stop[last], alarm[first]
        reach = np.array([reach[0, first], reach[1, last]])
    rows = np.column_stack([start * CELL, stop * CELL, alarm])
    levels = _levels(profile, np.full(len(start), WHOLE_BAND), start, stop, CELLS_PER_FRAME // 2)
    for first in range(0, len(rows), _AT_ONCE):
        part = slice(first, first + _AT_ONCE)
        enough = hits.threshold * CELL / ratios.samples_per_cell
        rows[part] = _to_the_sample(cells, floor, rows[part], levels[:, part], enough)
    rows[1:, 0] = np.maximum(rows[1:, 0], rows[:-1, 1])
    return rows[rows[:, 1] - rows[:, 0] >= CELL]


def _levels(
    profile: Profile,
    band: np.ndarray,
    start: np.ndarray,
    stop: np.ndarray,
    depth: int | np.ndarray,
) -> np.ndarray:
    """Just after each start, and just before each stop."""
    head, tail = np.broadcast_to(np.minimum(depth, stop - start), (2, len(start)))
    inside = profile.mean(band, start, start + head), profile.mean(band, stop - tail, stop)
    return np.maximum(inside, 1 + profile.margins[band])


def _edges(
    profile: Profile,
    band: np.ndarray,
    start: np.ndarray,
    stop: np.ndarray,
    reach: np.ndarray,
    walls: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """Move each edge by up to eight times its `reach`, the length of the window that found it."""
    levels = _levels(profile, band, start, stop, np.maximum(8 * reach, CELLS_PER_FRAME // 2))
    earliest = np.maximum(np.append(0, stop[:-1]), walls[walls.searchsorted(start) - 1] + 1)
    start = _likeliest(profile, band, start, earliest, stop - 1, reach[0], levels[0], -1)
    latest = np.minimum(np.append(start[1:], walls[-1]), walls[walls.searchsorted(stop)])
    stop = _likeliest(profile, band, stop, start + 1, latest, reach[1], levels[1], 1)
    return start, stop


def _likeliest(
    profile: Profile,
    band: np.ndarray,
    edge: np.ndarray,
    low: np.ndarray,
    high: np.ndarray,
    reach: np.ndarray,
    level: np.ndarray,
    outwards: int,
) -> np.ndarray:
    """On a grid around each edge, and then on finer ones around the best place."""
    edge, step, rows = edge.copy(), np.maximum(reach // 2, 1), np.flatnonzero(reach)
    while len(rows):
        places = edge[rows, None] + step[rows, None] * _STEPS
        places = np.clip(places, low[rows, None], high[rows, None])
        evidence = log_likelihood_ratio(
            profile.total(band[rows, None], places), places, level[rows, None]
        )
        edge[rows] = places[np.arange(len(rows)), (outwards * evidence).argmax(1)]
        rows = rows[step[rows] > 1]
        step = np.maximum(step // 8, 1)
    return edge


def _is_parted(
    cells: Cells,
    floor: Floor,
    profile: Profile,
    band: np.ndarray,
    start: np.ndarray,
    stop: np.ndarray,
) -> np.ndarray:
    """Whether each gap is clearly noise, and not more of the weaker of its neighbours."""
    width, strength = start[1:] - stop[:-1], profile.mean(np.array(WHOLE_BAND), start, stop)
    weaker = np.arange(len(width)) + (strength[1:] < strength[:-1])
    band = band[weaker]
    level = profile.mean(band, start[weaker], stop[weaker])
    level = np.maximum(level, 1 + profile.margins[band])
    gap, samples = profile.mean(band, stop[:-1], start[1:]), profile.samples_per_cell[band] * width
    # The cells at either end may hold a sample of a strong burst.
    inner = profile.mean(band, stop[:-1] + (width > 2), start[1:] - (width > 2))
    gap = np.where(gap > 2 * inner, inner, gap)
    evidence = -samples * log_likelihood_ratio(gap, np.ones(1), level)
    is_raised = (gap - 1) > np.maximum(
        np.maximum(3 / np.sqrt(np.maximum(samples, 1e-9)), (level - 1) / 4),
        profile.margins[band] / 2,
    )
    length = stop - start
    is_wide = width > length[1:] + length[:-1]
    enough = _GAP_EVIDENCE + np.log(CELL * (length[1:] + length[:-1]))
    is_parted = ((evidence > enough) | is_wide) & ~is_raised
    doubted = np.flatnonzero(
        is_parted & (evidence < 2 * BANDS * enough) & ~is_wide & (band == WHOLE_BAND)
    )
    is_parted[doubted] = ~is_fade(
        cells, floor, profile, start, stop, doubted, gap[doubted], level[doubted], enough[doubted]
    )
    return is_parted


def _to_the_sample(
    cells: Cells,
    floor: Floor,
    rows: np.ndarray,
    levels: np.ndarray,
    enough: float,
) -> np.ndarray:
    """Place the edges within their cells, and the alarm where the evidence first suffices."""

    def evidence_from(first: np.ndarray, count: int, level: np.ndarray) -> np.ndarray:
        places = np.clip(first[:, None] + np.arange(count), 0, len(cells.samples) - 1)
        noise = floor.level[places[:, 0] // (CELL * CELLS_PER_FRAME), None]
        ratio = power_of(cells.samples[places]) / noise
        return cumulative(log_likelihood_ratio(ratio, np.ones(1), level[:, None]).T).T

    start, stop, alarm = rows.T
    early = np.maximum(start - CELL, 0)
    start = early + evidence_from(early, 2 * CELL, levels[0]).argmin(1)
    stop = stop - CELL + evidence_from(stop - CELL, 2 * CELL, levels[1]).argmax(1)
    is_enough = evidence_from(start, 8 * CELL, levels[0]) > enough
    return np.column_stack(
        [start, stop, np.where(is_enough.any(1), start + is_enough.argmax(1) - 1, alarm)]
    )
