"""Which channels of a wide band are occupied, from compressed measurements and from all samples."""

import dataclasses
import time
from collections.abc import Sequence
from typing import Any, ClassVar, Self

import jax
import jax.numpy as jnp
import numpy as np
import scipy

from ...detectors.compressive.detection import Compressed
from ...detectors.compressive.omp import Omp
from ...detectors.compressive.solver import Solver, product
from ...detectors.contract import not_a_number
from ...detectors.support import checks
from ...detectors.support.processor import map_trials
from ...detectors.support.pytree import Pytree
from ...detectors.support.small_matrices import power
from ..blocks.calibration import needed_realizations, read_at_rates
from ..blocks.trials import Tails
from ..montecarlo import driver
from ..montecarlo.moments import UNSEEN_EVENTS
from ..montecarlo.progress import Report
from ..montecarlo.simulation import Lanes, Simulation, Tally, Workload, as_float32
from ..montecarlo.streams import Stream, check_seed, derived_seed
from ..montecarlo.workers import available_workers
from ..result import Result
from .matrices import Gaussian, Matrix, sensing_matrix
from .snr import estimate_snr

LEVELS = np.geomspace(1e-4, 100, 160)
"""Thresholds on the mean recovered power in a channel's bins."""
_MOST_CHANNELS = 512
_DEFAULT_REALIZATIONS = 1000
_BLOCKS_FOR_SNR = 64


class Scanner(Pytree):
    """A channel plan and a compressive receiver. Build it with `Scanner.of`."""

    edges: np.ndarray
    """Each channel's lowest and highest frequency, from the centre and as a share of the rate."""
    members: np.ndarray
    """Of shape (bins, channels): 1 where a bin of the DFT lies in a channel."""
    receiver: Compressed

    @classmethod
    def of(
        cls,
        channels: Any = 16,
        ratio: float = 0.5,
        length: int = 512,
        matrix: Matrix | None = None,
        solver: Solver | None = None,
    ) -> Self:
        """`channels` is a count of equal ones, or a list of [low, high] between -0.5 and 0.5.

        Each block of `length` samples gives `ratio` as many measurements. The default solver
        is OMP, and the default matrix Gaussian.
        """
        length = checks.whole_number("length", length, 64, 2**13)
        if isinstance(channels, Sequence | np.ndarray):
            pairs = [checks.number_list("Each of channels", x, -0.5, 0.5, 2) for x in channels]
            if not 0 < len(pairs) <= _MOST_CHANNELS or any(len(pair) != 2 for pair in pairs):
                raise checks.InputError(
                    f"channels must be a count, or up to {_MOST_CHANNELS} of [low, high]."
                )
            edges = np.array(pairs)
        else:
            ends = np.linspace(
                -0.5, 0.5, checks.whole_number("channels", channels, 1, _MOST_CHANNELS) + 1
            )
            edges = np.column_stack([ends[:-1], ends[1:]])
        frequencies = np.fft.fftfreq(length)[:, None] + 1e-9
        members = (edges[:, 0] <= frequencies) & (frequencies < edges[:, 1])
        if not members.any(0).all():
            raise checks.InputError(
                f"Channel {members.any(0).argmin()} holds none of the {length} frequency bins. "
                "Widen it, or raise length."
            )
        count = max(round(checks.number("ratio", ratio, 0, 1) * length), 1)
        measuring = sensing_matrix(matrix or Gaussian(), count, length)
        return cls(edges, members.astype(np.float32), Compressed.of(measuring, solver or Omp()))

    def powers(self, spectrum: jax.Array) -> tuple[jax.Array, jax.Array, jax.Array]:
        """Each channel's mean power, from all bins and as recovered, and if that was capped."""
        recovered, is_capped = self.receiver.estimate(self.receiver.measure(spectrum))
        whole, partial = (
            product(power(x), self.members) / self.members.sum(0) for x in (spectrum, recovered)
        )
        return whole, partial, is_capped

    def nyquist_levels(self, pfa: float) -> np.ndarray:
        bins = self.members.sum(0, dtype=np.float64)
        return scipy.special.gammainccinv(bins, pfa) / bins


@dataclasses.dataclass(frozen=True)
class Scan(Result):
    """The share of blocks in which each channel is declared occupied."""

    axes: ClassVar = {"channel": "channel"}

    channel: np.ndarray
    low: np.ndarray
    high: np.ndarray
    nyquist: np.ndarray
    nyquist_se: np.ndarray
    compressed: np.ndarray
    compressed_se: np.ndarray
    snr_db: float
    """Of the whole band, estimated from the covariance's eigenvalues."""
    capped: float
    example: tuple[np.ndarray, np.ndarray] = dataclasses.field(repr=False)
    """One block's spectrum over the noise, and what is recovered of it."""

    def occupied(self, pfa: float) -> dict[str, list[int]]:
        """The channels that alarm clearly more often than `pfa` allows, by each method."""
        return {
            name: self.channel[
                getattr(self, name) - 3 * getattr(self, f"{name}_se") > 2 * pfa
            ].tolist()
            for name in ("nyquist", "compressed")
        }


class _Blocks(Simulation):
    """Points are each channel's LEVELS, each channel at the Nyquist rate, and being capped."""

    scanner: Scanner
    sizes: np.ndarray
    """Each bin's standard deviation."""
    nyquist_levels: np.ndarray

    @property
    def shape(self) -> tuple[int, int]:
        return 1, len(self.nyquist_levels) * (len(LEVELS) + 1) + 1

    def workload(self) -> Workload:
        bins = len(self.sizes)
        stored = self.scanner.receiver.scratch(bins) + 16 * bins + self.shape[1]
        return Workload(bins, bins, stored, whole_replicate=True)

    def add_tile(self, tally: Tally, lanes: Lanes) -> Tally:
        def block(stream: Stream) -> tuple[jax.Array, ...]:
            return self.scanner.powers(
                stream.complex_normal(jnp.arange(len(self.sizes))) * self.sizes
            )

        whole, partial, capped = map_trials(
            block, lanes.stream, 1, self.scanner.receiver.in_lockstep
        )
        reached = (partial[:, :, None] >= LEVELS[None, None]).reshape(len(partial), -1)
        flags = jnp.concatenate([reached, whole >= self.nyquist_levels[None], capped[:, None]], 1)
        return tally.plus([flags.T]).failing(jnp.isnan(partial).any(1))

    def retry(self) -> Self:
        raise not_a_number(self.scanner.receiver.name)


def channel_tails(
    scanner: Scanner, snrs: np.ndarray, pfa: float, **options: Any
) -> tuple[list[Tails], Tails, driver.Run]:
    """Each channel's tails at LEVELS when compressed, and all channels' at the Nyquist rate."""
    simulation = _Blocks(scanner, np.sqrt(1 + scanner.members @ snrs), scanner.nyquist_levels(pfa))
    estimate, run = driver.run(
        simulation, lambda found, _: found.error(np.ones(1)).max(), **options
    )
    values, errors = (
        estimate.mean[:, 0],
        np.hypot(estimate.error(np.ones(1)), UNSEEN_EVENTS / run.realizations),
    )
    split = len(snrs) * len(LEVELS)
    rows = zip(*(x[:split].reshape(len(snrs), -1) for x in (values, errors)), strict=True)
    return (
        [Tails(*row) for row in rows],
        Tails(values[split:-1], errors[split:-1], capped=values[-1]),
        run,
    )


def noise_tails(
    scanner: Scanner, pfa: float, realizations: Any, seed: int, progress: bool | Report
) -> list[Tails]:
    """What sets each channel's compressed threshold."""
    needed = needed_realizations(scanner.receiver, np.array([pfa]), realizations)
    count = needed // 4 if realizations is None else realizations
    options = {"realizations": count, "seed": derived_seed(seed, 0), "progress": progress}
    tails, _, run = channel_tails(
        scanner, np.zeros(len(scanner.edges)), pfa, label="noise", **options
    )
    if run.stopped == "interrupted":
        raise KeyboardInterrupt
    return tails


def read_channels(
    alarms: list[Tails], detections: list[Tails], pfa: float
) -> tuple[np.ndarray, np.ndarray]:
    """Each channel's share of alarms at its calibrated threshold, and the error of that."""
    shares = []
    for noise, found in zip(alarms, detections, strict=True):
        # Noise often recovers as exactly 0. A channel is never declared occupied on that.
        rate = np.array([min(pfa, noise.value[0])])
        columns = read_at_rates(LEVELS, noise, found, rate, (0, found.value[0]))
        shares.append(
            [columns["pd"][0], columns["pd_se"][0]] if rate[0] else [found.value[0], found.error[0]]
        )
    return tuple(np.transpose(shares))  # pyright: ignore[reportReturnType]


def wideband_scan(
    scanner: Scanner,
    occupied: Any,
    snr_db: Any = 10,
    *,
    pfa: float = 0.01,
    realizations: int | float | None = None,
    precision: float | None = None,
    seed: int = 0,
    progress: bool | Report = True,
) -> Scan:
    """Simulate Gaussian signals in the `occupied` channels, at one `snr_db` or one for each.

    The SNR is that within the channel. `pfa` is each channel's rate when the whole band is free.
    """
    started, count = time.perf_counter(), len(scanner.edges)
    pfa, snrs = checks.probability("pfa", pfa), np.zeros(count)
    listed = (
        checks.number_list("occupied", occupied, 0, count - 1, count) if np.size(occupied) else []
    )
    levels = checks.number_list("snr_db", snr_db, *checks.SNR_LIMITS_DB, count)
    if len(levels) not in (1, len(listed)):
        raise checks.InputError(
            f"snr_db must hold one number, or one for each of the {len(listed)} occupied channels."
        )
    snrs[[checks.whole_number("Each of occupied", n, 0, count) for n in listed]] = 10 ** (
        levels / 10
    )
    driver.stopping_rule(realizations, precision)
    alarms = noise_tails(scanner, pfa, None, check_seed(seed), progress)
    if realizations is None and precision is None:
        realizations = _DEFAULT_REALIZATIONS
    limits = {
        "realizations": realizations,
        "precision": precision,
        "seed": seed,
        "progress": progress,
    }
    detections, nyquist, run = channel_tails(scanner, snrs, pfa, label="signal", **limits)
    noise = (
        np.random.default_rng(seed)
        .standard_normal((_BLOCKS_FOR_SNR, 2 * len(scanner.members)))
        .view(complex)
    )
    spectra = noise * np.sqrt((1 + scanner.members @ snrs) / 2)
    run = dataclasses.replace(run, seconds=time.perf_counter() - started)
    return scan_of(scanner, run, nyquist, read_channels(alarms, detections, pfa), spectra)


def scan_of(
    scanner: Scanner,
    run: driver.Run,
    nyquist: Tails,
    compressed: tuple[np.ndarray, np.ndarray],
    spectra: np.ndarray,
) -> Scan:
    """`spectra` are some of the blocks, for the SNR and the example."""
    example = spectra[np.argmax(np.abs(spectra).sum(1))].astype(np.complex64)
    recover = available_workers().kernel(_recovered)
    return Scan(
        **vars(run),
        channel=np.arange(len(scanner.edges)),
        low=scanner.edges[:, 0],
        high=scanner.edges[:, 1],
        nyquist=nyquist.value,
        nyquist_se=nyquist.error,
        compressed=compressed[0],
        compressed_se=compressed[1],
        snr_db=estimate_snr(np.fft.ifft(spectra)).snr_db,
        capped=float(nyquist.capped),
        example=(example, np.asarray(recover(as_float32(scanner.receiver), example))),
    )


def _recovered(receiver: Compressed, spectrum: jax.Array) -> jax.Array:
    return receiver.estimate(receiver.measure(spectrum))[0]
