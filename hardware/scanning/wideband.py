"""The wideband scan of a recording."""

import dataclasses
import time
from typing import Any

import jax
import numpy as np
import scipy

from ...detectors.support import checks
from ...detectors.support.processor import map_trials
from ...engine.blocks.trials import Tails
from ...engine.compressive.scanner import Scanner
from ...engine.compressive.spectra import BINS_PER_LOOK, window, without_dc
from ...engine.compressive.wideband import LEVELS, Scan, calibrated, read_channels, scan_of
from ...engine.montecarlo.driver import Run
from ...engine.montecarlo.moments import unseen_error
from ...engine.montecarlo.progress import Report
from ...engine.montecarlo.simulation import as_float32
from ...engine.montecarlo.streams import check_seed
from ...engine.montecarlo.workers import Threads, available_workers
from ..recording import Recording, whole_segments
from ..spectrum.background import background, blanked, spread_blocks

_AT_ONCE_ON_CPU, _AT_ONCE_ON_GPU = 25, 500
_MOST_SAMPLES = 2**24
_IMPULSE_POWER, _IMPULSIVE_SHARE = 20, 0.03
_PARTS, _MOST_RISE = 8, 8


def scan_recording(
    scanner: Scanner,
    recording: Recording,
    *,
    noise: Any = None,
    floor: str = "auto",
    pfa: float = 0.01,
    blocks: int = 1000,
    seed: int = 0,
    progress: bool | Report = True,
) -> Scan:
    """Compress and judge up to `blocks` blocks, spread evenly over the recording.

    Each bin's noise power comes from the stretches in `noise`, or else from under the signals, with
    `floor="white"` as one level for the whole band. Errors treat blocks as independent.
    """
    started, pfa, length = time.perf_counter(), checks.probability("pfa", pfa), len(scanner.members)
    blocks = checks.whole_number("blocks", blocks, 1, _MOST_SAMPLES // length)
    _check_one_tuning(recording)
    everything = whole_segments(recording, range(len(recording.segments)))
    given = [] if noise is None else recording.stretches("noise", noise)
    measured = background(recording, everything, given, length, floor)

    def samples_of(stretches: Any) -> np.ndarray:
        return measured.normalised(spread_blocks(recording, stretches, length, blocks))

    def spectra_of(samples: np.ndarray) -> np.ndarray:
        spectra = np.fft.fft(blanked(samples) * window(length))
        spectra = (
            without_dc(spectra) if measured.has_spur else spectra
        ) / measured.floor.power**0.5
        return _levelled(spectra) if is_impulsive else spectra

    samples = samples_of(everything)
    is_impulsive = _is_impulsive(samples)
    spectra = spectra_of(samples)
    scanner, alarms = calibrated(scanner, pfa, check_seed(seed), progress)
    all_samples, partial, _, capped = _powers(scanner, spectra)
    levels = scanner.nyquist_levels(pfa)
    if given and len(quiet := spectra_of(samples_of(given))) * pfa >= 1:
        quiet_whole, quiet_partial, *_ = _powers(scanner, quiet)
        levels = np.maximum(levels, np.quantile(quiet_whole, 1 - pfa, axis=0))
        alarms = [
            _higher(ideal, _shares(x[:, None] >= LEVELS))
            for ideal, x in zip(alarms, quiet_partial.T, strict=True)
        ]
    detections = [_shares(channel[:, None] >= LEVELS) for channel in partial.T]
    nyquist = _shares(all_samples >= levels)._replace(capped=capped.mean())
    run = Run(
        len(spectra),
        "realizations",
        seed,
        available_workers().description,
        time.perf_counter() - started,
    )
    compressed = read_channels(alarms, detections, pfa)
    scan = scan_of(scanner, run, nyquist, compressed, spectra, measured.snr_db)
    notes = measured.floor.notes()
    if is_impulsive:
        notes.append(
            "The noise is impulsive, so a rise of the whole band by under 9 dB was taken for noise."
        )
    return dataclasses.replace(scan, notes=tuple(notes))


def _check_one_tuning(recording: Recording) -> None:
    """Frequencies come first, since choosing a channel would not cure a file that has both."""
    frequencies = {x.frequency for x in recording.segments}
    channels = {x.channel for x in recording.segments}
    if len({(x.channel, x.frequency) for x in recording.segments}) > len(channels):
        raise checks.InputError(
            f"{recording.path} is tuned to {len(frequencies)} centre frequencies in turn, and a "
            "scan takes one. Use task=occupancy (hardware.busy_bands), which reports each tuning, "
            "or record each frequency to a file of its own."
        )
    if len(frequencies) > 1 or (len(channels) > 1 and not recording.has_rows):
        raise checks.InputError(
            f"{recording.path} has {len(channels)} channels, and a scan takes one. Set channel."
        )


def _is_impulsive(blocks: np.ndarray) -> bool:
    peaks = np.abs(blocks).max(1) ** 2 / (np.mean(np.abs(blanked(blocks)) ** 2, 1) + 1e-20)
    return bool(np.mean(peaks > _IMPULSE_POWER) > _IMPULSIVE_SHARE)


def _levelled(spectra: np.ndarray) -> np.ndarray:
    """Take out of each block the rise that even its quieter parts share, as small impulses give."""
    parts = np.array_split(np.abs(spectra) ** 2, _PARTS, axis=1)
    looks = spectra.shape[1] / _PARTS / BINS_PER_LOOK
    rise = np.quantile([part.mean(1) for part in parts], 0.25, axis=0)
    rise *= looks / scipy.special.gammaincinv(looks, 0.25)
    return spectra / np.sqrt(rise.clip(1, _MOST_RISE))[:, None]


def _shares(flags: np.ndarray) -> Tails:
    share, count = flags.mean(0), len(flags)
    return Tails(
        share, np.hypot(np.sqrt(share * (1 - share) / count), min(unseen_error(count), 0.5))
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
