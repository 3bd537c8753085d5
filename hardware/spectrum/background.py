"""A recording's noise across the band, from blocks spread evenly over it."""

import math
from typing import NamedTuple

import numpy as np
import scipy

from ...detectors.support import checks
from ...engine.compressive.floor import SHAPES, Floor, floor_of_noise, floor_under_signals
from ...engine.compressive.spectra import MAIN_LOBE, periodograms
from ..formats.views import stored_type
from ..recording import Recording, Stretch

_MOST_SAMPLES, _RUN = 2**22, 8
_SPUR = 1.25
_IMPULSE_POWER, _IMPULSE_SHARE, _IMPULSE_LENGTH = 8, 0.05, 5
_FRAMES = 3
"""Frames that overlap by half, in a block of twice their length."""


class Background(NamedTuple):
    dc: complex
    scale: float
    """Brings the samples near 1, so that their squares fit float32 in any unit."""
    has_spur: bool
    """Whether the DC offset wanders, so that it must be removed from each frame."""
    floor: Floor
    """Of the normalised samples."""
    snr_db: float
    """Of the whole band and time."""

    def normalised(self, samples: np.ndarray) -> np.ndarray:
        return _normalised(samples, self.dc, self.scale)


def _normalised(samples: np.ndarray, dc: complex, scale: float) -> np.ndarray:
    return np.multiply(samples - dc, scale, np.empty(samples.shape, np.complex64))


def is_real(recording: Recording) -> bool:
    return stored_type(recording.segments[0])[1]


def samples_of(recording: Recording, stretch: Stretch) -> np.ndarray:
    """Real samples are taken without their Q, whose empty half of the band is no noise floor."""
    samples = recording.read(*stretch)
    return np.real(samples) if is_real(recording) else samples


def spread_blocks(
    recording: Recording, stretches: list[Stretch], length: int, most: int
) -> np.ndarray:
    """Up to `most` blocks, one in each row, from equal parts of the stretches."""
    counts = np.array([(stop - start) // length for _, start, stop in stretches])
    if not counts.any():
        raise checks.InputError(
            f"No stretch of {recording.path} holds a whole block of {length} samples. Lower length."
        )
    ends = counts.cumsum()
    # Even steps could fall in step with a periodic user.
    parts = np.unique(np.linspace(0, ends[-1], most + 1).astype(np.int64))
    chosen = np.random.default_rng(0).integers(parts[:-1], parts[1:])
    blocks = []
    for block, owner in zip(chosen, ends.searchsorted(chosen, "right"), strict=True):
        start = stretches[owner].start + int(block - ends[owner] + counts[owner]) * length
        blocks.append(
            samples_of(recording, Stretch(stretches[owner].segment, start, start + length))
        )
    return np.array(blocks)


def blanked(blocks: np.ndarray) -> np.ndarray:
    """Zero the few samples that tower over their block. An impulse would raise every bin."""
    power = np.abs(blocks) ** 2
    # A block's own median says little if its noise is oversampled, or mostly exact zeros.
    quiet = np.quantile(power.mean(1), 0.1)
    usual = np.maximum(np.median(power, 1, keepdims=True) / math.log(2), quiet)
    is_high = power > _IMPULSE_POWER * usual
    rows = np.flatnonzero(is_high.any(1) & (is_high.mean(1) <= _IMPULSE_SHARE))
    is_ringing = scipy.ndimage.maximum_filter1d(is_high[rows], _IMPULSE_LENGTH)
    cleaned = np.where(is_ringing, 0, blocks[rows])
    # Zeroing a peak of a strong user or of filtered noise would spread it over the band.
    before, after = (
        np.log(periodograms(x, blocks.shape[1]) + 1e-20).mean((1, 2))
        for x in (blocks[rows], cleaned)
    )
    result = blocks.copy()
    result[rows[after < before]] = cleaned[after < before]
    return result


def background(
    recording: Recording, stretches: list[Stretch], noise: list[Stretch], bins: int, shape: str
) -> Background:
    """The noise under the signals in `stretches`, or that of the `noise` stretches if given."""
    if checks.choice("floor", shape, SHAPES) != "auto" and noise:
        raise checks.InputError(f"floor={shape} has no effect, as noise is given. Drop one.")
    blocks = _live_blocks(recording, stretches, bins)
    quiet = _live_blocks(recording, noise, bins) if noise else blocks
    centres = quiet.mean(1)
    dc = complex(np.median(centres.real), np.median(centres.imag))
    scale = 1 / math.sqrt(np.median(quiet.var(1)))

    def cells(samples: np.ndarray, has_spur: bool) -> tuple[np.ndarray, int]:
        frames = periodograms(blanked(_normalised(samples, dc, scale)), bins, has_spur)
        return frames.mean(1), frames.shape[1]

    power, frames = cells(blocks, False)
    # A user at the centre comes and goes, but a spur is there in the quiet cells too.
    centre, *beside = np.quantile(power[:, [0, MAIN_LOBE + 1, -MAIN_LOBE - 1]], 0.25, axis=0)
    if has_spur := bool(centre > _SPUR * max(beside)):
        power, frames = cells(blocks, True)
    floor = (
        floor_of_noise(*cells(quiet, has_spur))
        if noise
        else floor_under_signals(power, frames, shape)
    )
    return Background(dc, scale, has_spur, floor, floor.snr_db(power.mean(0), len(power) * frames))


def _live_blocks(recording: Recording, stretches: list[Stretch], bins: int) -> np.ndarray:
    """Without those in which the receiver gave a constant, as when it starts or drops samples."""
    length = bins // 2 * (_FRAMES - 1) + bins
    if all(stop - start < length for _, start, stop in stretches):
        length = bins
    sizes = np.array([stop - start for _, start, stop in stretches])
    # Reading is slow for each call, so blocks are taken in runs where that loses few of them.
    run = _RUN * length if (sizes % (_RUN * length)).sum() < sizes.sum() / 50 else length
    blocks = spread_blocks(recording, stretches, run, _MOST_SAMPLES // run).reshape(-1, length)
    if not (is_live := (blocks != blocks[:, :1]).any(1)).any():
        raise checks.InputError(
            f"{recording.path} has no noise to measure against. Set noise to a stretch that has."
        )
    return blocks[is_live]
