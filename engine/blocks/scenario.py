"""What a block detector watches."""

import math
from typing import Any, ClassVar, Self

import jax
import jax.numpy as jnp
import numpy as np

from ...detectors.block.contract import Block, Law, Observed
from ...detectors.likelihood import linear_snr
from ...detectors.support import checks
from ...detectors.support.processor import total
from ...detectors.support.real_arithmetic import in_real_arithmetic
from ...detectors.support.shortcuts import Model, unknown
from ...detectors.support.small_matrices import power
from ..models.source import Link, Receivers, Source, keyword
from ..models.strata import stratified_exponential
from ..montecarlo.simulation import REPLICATE
from ..montecarlo.streams import Stream
from ..theory.laws import BandLaw, Gains

MOST_SAMPLES = 2**22
_NOISE, _REST, _SIGNAL = range(2, 5)


class BlockScenario(Model):
    """Two hypotheses: the primary user is there at the mean SNR `snr_db`, or is not."""

    snr_db: float = keyword(-10.0)
    is_occupied: bool = keyword(True, repr=False)

    has_smooth_tails: ClassVar[bool] = False
    """As of a `Noise`, for a user's own scenario."""

    def __post_init__(self) -> None:
        self.check("snr_db", checks.snr_db)

    @property
    def observed(self) -> Observed:
        return "block"

    @property
    def size(self) -> int:
        """The samples in one observation."""
        raise NotImplementedError

    @property
    def prior(self) -> float:
        """The probability that the user is there, which weighs the two kinds of error."""
        return 0.5

    def absent(self) -> Self:
        """The other hypothesis. If it is equal for all SNRs, they share one run of it."""
        return self.replace(is_occupied=False)

    def draws_iq(self, needs_iq: bool) -> bool:
        """Whether `draw` makes every sample."""
        return True

    def draw(self, stream: Stream, stratum: jax.Array, needs_iq: bool) -> Any:
        """Return one realization's observation."""
        raise NotImplementedError

    def law(self) -> Law | None:
        return None

    def extremes(self) -> list["BlockScenario"]:
        """The scenarios of which the worst counts at each threshold."""
        return [self]

    shortcuts: ClassVar = {"absent": absent, "draws_iq": draws_iq, "law": unknown}


class SensorBlocks(Receivers, BlockScenario):
    """A block at each receiver."""

    def __post_init__(self) -> None:
        super().__post_init__()
        self.check_receivers()

    @property
    def observed(self) -> Observed:
        return "block" if self.gains_db is None else "receivers"


class Band(Source, SensorBlocks):
    """`samples` complex samples at each receiver. `Source` has the other fields.

    With `admissible_db`, under Rayleigh fading, the user counts as present only if the faded SNR
    exceeds it. Absence then means a weaker signal, or without `weak_signal`, noise alone.
    """

    samples: int = keyword(100)
    shared_waveform: bool | None = keyword(True, metadata={"static": True})
    admissible_db: float | None = keyword(None)
    weak_signal: bool = keyword(True)
    at_worst: bool = keyword(False, repr=False)
    """Whether the worse end of the noise's uncertainty counts, in place of the mean over it."""

    def __post_init__(self) -> None:
        super().__post_init__()
        self.check_source()
        self.check(
            "samples",
            lambda n: checks.whole_number("samples", n, 1, MOST_SAMPLES // self.receivers),
        )
        if self.duration is not None:
            self.check("duration", lambda n: checks.whole_number("duration", n, 1, self.samples))
        if self.admissible_db is not None:
            self.check("admissible_db", lambda level: checks.snr_db(level, "admissible_db"))
            is_rayleigh = self.fading == "rayleigh" and self.has_steady_gain and self.depths == 1
            if not is_rayleigh or self.gains_db is not None:
                raise checks.InputError(
                    "admissible_db needs fading=rayleigh and one receiver, with no Doppler, "
                    "shadowing or other channel."
                )

    @property
    def size(self) -> int:
        return self.samples * self.receivers

    @property
    def prior(self) -> float:
        if self.admissible_db is None:
            return 0.5
        return float(np.exp(-(10 ** ((self.admissible_db - self.snr_db) / 10))))

    @property
    def has_signal(self) -> bool:
        return self.is_occupied or (self.admissible_db is not None and self.weak_signal)

    @property
    def _waveform_energy(self) -> str | None:
        """Its law at each receiver, if that is known and receivers are independent."""
        if not self.has_signal:
            return "none"
        if not self.has_steady_gain or self.duration not in (None, self.samples):
            return None
        if self.has_constant_power:
            return "fixed"
        return "gamma" if self.signal == "gaussian" and not self.shares_waveform else None

    def absent(self) -> Self:
        absent = self.replace(is_occupied=False)
        return absent if absent.has_signal else absent.replace(snr_db=0, shared_waveform=False)

    def extremes(self) -> list[BlockScenario]:
        if not self.at_worst:
            return [self]
        levels = (self.noise_db + sign * self.noise_uncertainty_db for sign in (1, -1))
        return [self.unchecked(noise_db=level, noise_uncertainty_db=0.0) for level in levels]

    def draws_iq(self, needs_iq: bool) -> bool:
        return needs_iq or not self.has_steady_noise or self._waveform_energy is None

    def law(self) -> Law | None:
        if not self.has_steady_noise:
            return None
        least, most = 0.0, math.inf
        if self.admissible_db is not None:
            level = 10 ** (self.admissible_db / 10)
            least, most = (level, most) if self.is_occupied else (least, level)
        shape = self.m if self.fading == "nakagami" else self.k_factor
        gains = Gains(self.fading, shape, self.shadowing_db, least, most)
        noise = self.noise_db, self.noise_uncertainty_db
        snrs_db = tuple(self.snr_db + self.gains)
        return BandLaw(self.samples, self._waveform_energy, snrs_db, gains, *noise)

    def draw(self, stream: Stream, stratum: jax.Array, needs_iq: bool) -> Block:
        snr, depth = linear_snr(self.snr_db), None
        if self.gains_db is None:
            depth = stratified_exponential(stream.uniform(0), stratum, REPLICATE)
        links = self.links(stream, snr, depth)
        if self.admissible_db is not None:
            links = links._replace(snr=self._admitted(snr, links.snr / snr, self.admissible_db))
        if not self.draws_iq(needs_iq):
            return self.at_each(self._sufficient, stream, links.snr * self.has_signal)
        return in_real_arithmetic(self._sampled, stream, links)

    def _sampled(self, stream: Stream, links: Link) -> Block:
        index = jnp.arange(self.samples, dtype=jnp.int32)
        is_on = self.has_signal and (self.duration is None or index < self.duration)
        got = self.receive(stream, links, index, is_on)
        products = got.sent.conj() * got.iq
        projection = jax.lax.complex(total(products.real), total(products.imag))
        norm = jax.lax.rsqrt(jnp.maximum(total(power(got.sent)), 1e-30))
        return Block(self.samples, total(got.energy), projection * norm, got.iq)

    def _sufficient(self, own: Stream, snr: jax.Array) -> Block:
        """The noise along the waveform, and the energy of the rest, are all that matter."""
        noise, has_random_power = self.noise_power(own), self._waveform_energy == "gamma"
        sent = own.fork(_SIGNAL).gamma(self.samples) if has_random_power else self.samples
        correlation = jnp.sqrt(snr * sent) + jnp.sqrt(noise) * own.fork(_NOISE).complex_normal(0)
        rest = noise * own.fork(_REST).gamma(self.samples - 1)
        return Block(self.samples, power(correlation) + rest, correlation)

    def _admitted(self, snr: jax.Array, gain: jax.Array, admissible_db: float) -> jax.Array:
        """The faded SNR, given that it lies on this hypothesis's side of the admissible one."""
        least = linear_snr(admissible_db)
        if self.is_occupied:
            return least + snr * gain
        return -snr * jnp.log1p(-jnp.expm1(-gain) * jnp.expm1(-least / snr))
