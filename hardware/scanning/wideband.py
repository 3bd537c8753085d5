"""The wideband scan of a recording."""

import time
from typing import Any

import jax
import numpy as np
import scipy

from ...detectors.support import checks
from ...detectors.support.processor import map_trials
from ...engine.blocks.trials import Tails
from ...engine.compressive.wideband import (
    LEVELS,
    Scan,
    Scanner,
    noise_tails,
    read_channels,
    scan_of,
)
from ...engine.montecarlo.driver import Run
from ...engine.montecarlo.moments import UNSEEN_EVENTS
from ...engine.montecarlo.progress import Report
from ...engine.montecarlo.simulation import as_float32
from ...engine.montecarlo.streams import check_seed
from ...engine.montecarlo.workers import Threads, available_workers
from ..noise import whole_segments
from ..recording import Recording, Stretch

_AT_ONCE_ON_CPU, _AT_ONCE_ON_GPU = 25, 500
_MOST_SAMPLES = 2**24


def scan_recording(
    scanner: Scanner,
    recording: Recording,
    *,
    noise: Any = None,
    pfa: float = 0.01,
    blocks: int = 1000,
    seed: int = 0,
    progress: bool | Report = True,
) -> Scan:
    """Compress and judge up to `blocks` blocks, spread evenly over the recording.

    Each channel's noise power comes from the stretches in `noise`. Without them it is the median
    over the band, which needs half of the band to be free. Errors treat blocks as independent.
    """
    started, pfa, length = time.perf_counter(), checks.probability("pfa", pfa), len(scanner.members)
    blocks = checks.whole_number("blocks", blocks, 1, _MOST_SAMPLES // length)
    if (
        len(
            {
                (segment.frequency, 0 if recording.has_rows else segment.channel)
                for segment in recording.segments
            }
        )
        > 1
    ):
        raise checks.InputError(
            f"{recording.path} has several channels or centre frequencies, and a scan takes one. "
            "Set channel, or record one frequency."
        )
    spectra = _spectra(
        recording, whole_segments(recording, range(len(recording.segments))), length, blocks
    )
    quiet = (
        spectra
        if noise is None
        else _spectra(recording, recording.stretches("noise", noise), length, blocks)
    )
    spectra[:, 0] -= (dc := np.median(np.real(quiet[:, 0])) + 1j * np.median(np.imag(quiet[:, 0])))
    quiet = spectra if noise is None else quiet - dc * (np.arange(length) == 0)
    floor = np.mean(np.abs(quiet) ** 2, 0)
    typical = np.median(floor) * len(quiet) / scipy.special.gammaincinv(len(quiet), 0.5)
    if not typical > 0:
        raise checks.InputError(
            f"{recording.path} has no noise to measure against. Set noise to a stretch that has."
        )
    # A receiver's filters make the noise uneven across the band.
    shares = scanner.members / scanner.members.sum(0)
    levelled = (scanner.members @ (floor @ shares)) / np.maximum(scanner.members.sum(1), 1)
    scale = np.full(length, typical) if noise is None else np.where(levelled > 0, levelled, typical)
    spectra, quiet = spectra / np.sqrt(scale), quiet / np.sqrt(scale)

    whole, partial, capped = _powers(scanner, spectra)
    alarms, levels = (
        noise_tails(scanner, pfa, None, check_seed(seed), progress),
        scanner.nyquist_levels(pfa),
    )
    if noise is not None and len(quiet) * pfa >= 1:
        quiet_whole, quiet_partial, _ = _powers(scanner, quiet)
        levels = np.maximum(levels, np.quantile(quiet_whole, 1 - pfa, axis=0))
        alarms = [
            _higher(ideal, _shares(x[:, None] >= LEVELS))
            for ideal, x in zip(alarms, quiet_partial.T, strict=True)
        ]
    detections = [_shares(channel[:, None] >= LEVELS) for channel in partial.T]
    nyquist = _shares(whole >= levels)._replace(capped=capped.mean())
    run = Run(
        len(spectra),
        "realizations",
        seed,
        available_workers().description,
        time.perf_counter() - started,
    )
    return scan_of(scanner, run, nyquist, read_channels(alarms, detections, pfa), spectra)


def _spectra(recording: Recording, stretches: list[Stretch], length: int, most: int) -> np.ndarray:
    counts = np.array([(stop - start) // length for _, start, stop in stretches])
    if not counts.any():
        raise checks.InputError(
            f"No stretch of {recording.path} holds a whole block of {length} samples. Lower length."
        )
    ends = counts.cumsum()
    chosen = np.unique(np.linspace(0, ends[-1] - 1, most).round().astype(np.int64))
    blocks = []
    for block, owner in zip(chosen, ends.searchsorted(chosen, "right"), strict=True):
        start = stretches[owner].start + int(block - ends[owner] + counts[owner]) * length
        blocks.append(recording.read(stretches[owner].segment, start, start + length))
    return np.fft.fft(blocks, norm="ortho")


def _shares(flags: np.ndarray) -> Tails:
    share, count = flags.mean(0), len(flags)
    return Tails(
        share, np.hypot(np.sqrt(share * (1 - share) / count), min(UNSEEN_EVENTS / count, 0.5))
    )


def _higher(one: Tails, other: Tails) -> Tails:
    return Tails(
        np.maximum(one.value, other.value),
        np.where(one.value < other.value, other.error, one.error),
    )


def _powers(scanner: Scanner, spectra: np.ndarray) -> list[np.ndarray]:
    workers, scanner = available_workers(), as_float32(scanner)
    kernel = workers.kernel(_batch_powers)
    at_once = _AT_ONCE_ON_CPU if workers.platform == "cpu" else _AT_ONCE_ON_GPU
    padded = np.pad(spectra.astype(np.complex64), ((0, -len(spectra) % at_once), (0, 0)))
    batches = padded.reshape(-1, at_once, spectra.shape[1])
    with Threads(workers) as threads:
        powers = list(threads.map(lambda batch: jax.device_get(kernel(scanner, batch)), batches))
    return [np.concatenate(part)[: len(spectra)] for part in zip(*powers, strict=True)]


def _batch_powers(scanner: Scanner, spectra: jax.Array) -> Any:
    return map_trials(scanner.powers, spectra, 1, scanner.receiver.in_lockstep)
