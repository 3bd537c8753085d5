"""A DC offset that may wander, settle or jump, told apart from signals near 0 Hz."""

import numpy as np

from .arrays import CELL, FRAME, cumulative, mean_power, power_of, runs, spaced, spans

_FEWEST_CALM_FRAMES = 4
_SMOOTHED_FRAMES = 4
"""On either side."""
_MOST_COLOUR, _RESTLESS = 24, 8
"""Mean squared steps between frames, in the noise's power over FRAME. White noise makes 2."""
_FEWEST_TO_TELL = 64
_CALM_STEP = 12
"""In mean squared steps of noise, which exceeds it once in 160,000 frames."""


def track_dc(
    samples: np.ndarray, is_whole: np.ndarray, least_noise: float
) -> tuple[np.ndarray, float]:
    """The offset in each frame, and a rough power of the noise.

    It is measured where the frames' means barely move, and held from there through bursts.
    Only frames that are `is_whole` hold no silence or padding.
    """
    cells = samples.reshape(-1, CELL)
    cells = cells[spaced(np.flatnonzero(is_whole.repeat(FRAME // CELL)), 2**12)]
    if not len(cells):
        return np.zeros(len(is_whole), np.complex64), 0
    # The factor brings this low quantile of white noise up to its mean.
    noise = max(2.7 * float(np.quantile(cells.var(1), 0.03)), least_noise)
    means = samples.reshape(-1, FRAME).mean(1)
    steps = power_of(np.diff(means))
    is_step = is_whole[1:] & is_whole[:-1]
    usual, variance = _quietest_frames(samples, means, steps, is_step)
    starts, stops = runs(is_step & (steps <= _CALM_STEP * min(usual, _MOST_COLOUR * noise / FRAME)))
    # The first and the last frame of a run may hold the edge of a burst, and are left out.
    is_long = stops - starts > _FEWEST_CALM_FRAMES
    starts, stops = starts[is_long] + 1, stops[is_long]
    if not len(starts):
        return np.full(len(means), _quiet_centre(cells), np.complex64), noise

    # Flicker noise moves the offset from frame to frame, by more than averaging would gain.
    is_restless = usual > _RESTLESS * variance / FRAME and np.sum(stops - starts) > _FEWEST_TO_TELL
    reach = 0 if is_restless else _SMOOTHED_FRAMES
    if not is_restless:
        is_offset = ~_is_pulse(means, starts, stops, noise)
        starts, stops = starts[is_offset], stops[is_offset]
    calm, sums = np.flatnonzero(spans(starts, stops, len(means))), cumulative(means)
    low = np.maximum(calm - reach, starts.repeat(stops - starts))
    high = np.minimum(calm + reach + 1, stops.repeat(stops - starts))
    nearest = ((calm[1:] + calm[:-1]) / 2).searchsorted(np.arange(len(means)))
    return ((sums[high] - sums[low]) / (high - low))[nearest].astype(np.complex64), noise


def _quietest_frames(
    samples: np.ndarray, means: np.ndarray, steps: np.ndarray, is_step: np.ndarray
) -> tuple[float, float]:
    """The mean squared step between them, and their variance. They hold no burst if any do not."""
    if not len(chosen := spaced(np.flatnonzero(is_step), 2**9)):
        return 0, 0
    frames = samples.reshape(-1, FRAME)
    one, other = (mean_power(frames[n] - means[n, None], FRAME) for n in (chosen, chosen + 1))
    quietest = np.argsort(one + other)[: max(len(chosen) // 5, 4)]
    variance = float(np.median((one + other)[quietest])) / 2
    return max(float(np.median(steps[chosen[quietest]])) / np.log(2), variance / FRAME), variance


def offsets_in_gaps(
    samples: np.ndarray, power: np.ndarray, noise: float
) -> tuple[np.ndarray, np.ndarray]:
    """The frames that hold cells far quieter than `noise`, and the offset that those still have.

    Where a signal fills nearly all the time, `track_dc` had only that to go by.
    """
    found = np.flatnonzero((power < noise / 3) & (power > 0))
    cells = samples.reshape(-1, CELL)[found]
    is_deep = cells.var(1) < noise / 30
    frames, first, counts = np.unique(
        found[is_deep] // (FRAME // CELL), return_index=True, return_counts=True
    )
    sums = cumulative(cells[is_deep].mean(1))
    offsets = (sums[first + counts] - sums[first]) / counts
    return frames[counts > 1], offsets[counts > 1].astype(np.complex64)


def _is_pulse(means: np.ndarray, starts: np.ndarray, stops: np.ndarray, noise: float) -> np.ndarray:
    """Whether each calm run is a carrier at 0 Hz: it jumps away from the usual offset, and back."""
    calm = means[spans(starts, stops, len(means))]
    is_centred = np.mean(power_of(calm) < noise / 16) > 0.1
    usual = 0 if is_centred else complex(np.median(np.real(calm)), np.median(np.imag(calm)))
    first, last = np.abs(means[starts] - usual), np.abs(means[stops - 1] - usual)
    away = np.minimum(first, last)
    is_flat = np.maximum(first, last) < 2 * away
    if (is_away := is_flat & (away**2 > noise / 2)).all():
        return ~is_away
    # A carrier that turns slowly is several runs, so the neighbours are those that are not away.
    home = np.flatnonzero(~is_away)
    after = home.searchsorted(np.arange(len(starts)))
    before = np.where(after > 0, last[home[after - 1]], 0)
    later = np.where(after < len(home), first[home[after % len(home)]], 0)
    is_pulse = is_away & (np.maximum(before, later) < away / 3)
    # One that never jumps back is a change of the offset, unless there are others that do.
    return is_pulse & (is_pulse & (after > 0) & (after < len(home))).any()


def _quiet_centre(cells: np.ndarray) -> complex:
    """The mean of the cells that are nearest to it, where no frame is free of signal."""
    means, spreads = cells.mean(1), cells.var(1)
    centre = complex(np.median(means.real), np.median(means.imag))
    for _ in range(5):
        power = spreads + power_of(means - centre)
        least = np.quantile(power, 0.03)
        # Cells of white noise have much the same power, and a wider choice would take in signal.
        is_white = spreads[power <= 4 * least].sum() > 0.7 * power[power <= 4 * least].sum()
        centre = complex(means[power <= (4 if is_white else 100) * least].mean())
    return centre
