"""Which channels of a wide band are occupied, from compressed measurements and from all samples."""

import dataclasses
import time
from typing import TYPE_CHECKING, Any, ClassVar, Self

import jax
import jax.numpy as jnp
import numpy as np

from ...detectors.compressive.detection import Compressed
from ...detectors.contract import not_a_number
from ...detectors.support import checks
from ...detectors.support.processor import map_trials
from ..blocks.calibration import needed_realizations, read_at_rates
from ..blocks.trials import Tails
from ..display.listing import Layout
from ..models.source import Source
from ..montecarlo import driver
from ..montecarlo.moments import Estimate
from ..montecarlo.progress import Report
from ..montecarlo.runs import Run
from ..montecarlo.simulation import Lanes, Simulation, Tally, Workload, as_float32
from ..montecarlo.streams import Stream, check_seed, derived_seed, seed_stream
from ..montecarlo.workers import available_workers
from ..result import Result
from . import figures
from .scanner import Powers, Scanner
from .snr import estimate_snr
from .spectra import window
from .users import Users

if TYPE_CHECKING:
    from matplotlib.axes import Axes


LEVELS = np.geomspace(1e-4, 100, 160)
"""Thresholds on the mean recovered power in a channel's bins."""
_DEFAULT_REALIZATIONS = 1000
_BLOCKS_FOR_SNR = 64
_LOUD_SNR = 1000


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
    """Of the whole band, as estimated from the samples."""
    capped: float
    example: tuple[np.ndarray, np.ndarray] = dataclasses.field(repr=False)
    """One block's spectrum over the noise, and what is recovered of it."""
    notes: tuple[str, ...] = ()
    """How a recording was read where it is ambiguous."""

    def occupied(self, pfa: float) -> dict[str, list[int]]:
        """The channels that alarm clearly more often than `pfa` allows, by each method."""
        return {
            name: self.channel[
                getattr(self, name) - 3 * getattr(self, f"{name}_se") > 2 * pfa
            ].tolist()
            for name in ("nyquist", "compressed")
        }

    def plot(
        self,
        ax: "Axes | None" = None,
        *,
        kind: str = "alarms",
        label: str | None = None,
        **line: Any,
    ) -> "Axes":
        """Draw each channel's share of alarms, or with "spectrum" one block and its recovery."""
        if checks.choice("kind", kind, ("alarms", "spectrum")) == "alarms":
            return figures.alarms(self.to_table()).plot(ax, label, line)
        return figures.block_spectrum(figures.example_table(self.example)).plot(ax, label, line)

    def _layout(self) -> Layout:
        return Layout(run=self, notes=self.notes)


class _Blocks(Simulation):
    """Points are each channel's LEVELS, each channel at the Nyquist rate, and being capped."""

    scanner: Scanner
    users: Users
    nyquist_levels: np.ndarray
    of_leakage: np.ndarray
    """Whether LEVELS apply to the recovered power per unit of unexplained power."""

    @property
    def fields(self) -> tuple[str, ...]:
        return ("share",)

    @property
    def points(self) -> int:
        return len(self.nyquist_levels) * (len(LEVELS) + 1) + 1

    def workload(self) -> Workload:
        bins = len(self.scanner.members)
        stored = (
            self.scanner.receiver.scratch(bins)
            + 16 * bins * (1 + len(self.users.bins or ()))
            + self.points
        )
        return Workload(bins, bins, stored, whole_replicate=True)

    def add_tile(self, tally: Tally, lanes: Lanes) -> Tally:
        def block(stream: Stream) -> Powers:
            return self.scanner.powers(self.scanner.spectrum(self.users.block(stream)))

        whole, partial, unexplained, capped = map_trials(
            block, lanes.stream, 1, self.scanner.receiver.in_lockstep
        )
        partial /= jnp.where(self.of_leakage, jnp.maximum(unexplained, 1e-30), 1)[:, None]
        reached = (partial[:, :, None] >= LEVELS[None, None]).reshape(len(partial), -1)
        flags = jnp.concatenate([reached, whole >= self.nyquist_levels[None], capped[:, None]], 1)
        return tally.plus({"share": flags.T}).failing(jnp.isnan(partial).any(1))

    def retry(self) -> Self:
        raise not_a_number(self.scanner.receiver.name)


def channel_tails(
    scanner: Scanner, users: Users, pfa: float, of_leakage: bool = False, **options: Any
) -> tuple[list[Tails], Tails, Run]:
    """Each channel's tails at LEVELS when compressed, and all channels' at the Nyquist rate."""
    simulation = _Blocks(scanner, users, scanner.nyquist_levels(pfa), np.array(of_leakage))
    split = len(scanner.edges) * len(LEVELS)

    def relative_error(found: Estimate, _: int) -> float:
        return found.error("share").max() / max(found["share"][split:-1].max(), pfa)

    estimate, run = driver.run(simulation, relative_error, **options)
    values, errors = (
        estimate["share"],
        estimate.with_unseen({"share": 1}, run.realizations).error("share"),
    )
    rows = zip(*(x[:split].reshape(-1, len(LEVELS)) for x in (values, errors)), strict=True)
    return (
        [Tails(*row) for row in rows],
        Tails(values[split:-1], errors[split:-1], capped=values[-1]),
        run,
    )


def calibrated(
    scanner: Scanner, pfa: float, seed: int, progress: bool | Report
) -> tuple[Scanner, list[Tails]]:
    """The scanner with its `leakage`, and the tails on noise that set its compressed thresholds.

    Users leak the most when they fill the band, so the leakage is measured on loud white noise.
    """
    needed = needed_realizations(scanner.receiver, np.array([pfa]), None)

    def tails(scanner: Scanner, snr: float, count: int, label: str) -> list[Tails]:
        options = {"realizations": count, "seed": derived_seed(seed, 0), "progress": progress}
        users = Users.of(scanner.members, np.full(len(scanner.edges), snr))
        found, _, run = channel_tails(scanner, users, pfa, snr > 0, label=label, **options)
        run.finished()
        return found

    scanner = scanner.replace(leakage=0 * scanner.leakage)
    loud = np.array([each.value for each in tails(scanner, _LOUD_SNR, needed // 10, "leakage")])
    # Channels of one width share their counts.
    widths = scanner.judged.sum(0)
    leakage = [np.interp(-pfa, -loud[widths == width].mean(0), LEVELS) for width in widths]
    scanner = scanner.replace(leakage=np.array(leakage, np.float32))
    return scanner, tails(scanner, 0, needed // 4, "noise")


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
    **source: Any,
) -> Scan:
    """Simulate users in the `occupied` channels, at one `snr_db` or one for each.

    The SNR is that within the channel. `pfa` is each channel's rate when the whole band is free
    and its noise ideal, and a bound on a free channel's rate when it is not free. `precision`
    bounds the errors over the largest share. The other keywords are those of `Source`.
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
    users = Users.of(scanner.members, snrs, model := Source(**source))
    scanner, alarms = calibrated(scanner, pfa, check_seed(seed), progress)
    if realizations is None and precision is None:
        realizations = _DEFAULT_REALIZATIONS
    limits = {
        "realizations": realizations,
        "precision": precision,
        "seed": seed,
        "progress": progress,
    }
    detections, nyquist, run = channel_tails(scanner, users, pfa, label="signal", **limits)
    blocks = np.asarray(
        available_workers().kernel(_some_blocks)(as_float32(users), seed_stream(seed))
    )
    spectra = np.fft.fft(blocks * window(len(scanner.members)))
    snr_db = estimate_snr(blocks, floor="white").snr_db
    run = dataclasses.replace(run, seconds=time.perf_counter() - started)
    scan = scan_of(scanner, run, nyquist, read_channels(alarms, detections, pfa), spectra, snr_db)
    return dataclasses.replace(scan, rate=model.rate)


def _some_blocks(users: Users, root: Stream) -> jax.Array:
    return jax.vmap(users.block)(root.fork(jnp.arange(_BLOCKS_FOR_SNR)))


def scan_of(
    scanner: Scanner,
    run: Run,
    nyquist: Tails,
    compressed: tuple[np.ndarray, np.ndarray],
    spectra: np.ndarray,
    snr_db: float,
) -> Scan:
    """`spectra` are some of the blocks, for the example."""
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
        snr_db=snr_db,
        capped=float(nyquist.capped),
        example=(example, np.asarray(recover(as_float32(scanner.receiver), example))),
    )


def _recovered(receiver: Compressed, spectrum: jax.Array) -> jax.Array:
    return receiver.estimate(receiver.measure(spectrum))[0]
