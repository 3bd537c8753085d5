"""What a block detector watches."""

import dataclasses
from collections.abc import Sequence
from typing import Any, ClassVar, Self

import jax
import jax.numpy as jnp
import numpy as np

from ...detectors.block.contract import Block, Law, Observed
from ...detectors.cooperative.fusion import MOST_RECEIVERS
from ...detectors.likelihood import linear_snr
from ...detectors.support import checks
from ...detectors.support.processor import total
from ...detectors.support.shortcuts import Model, unknown
from ...detectors.support.small_matrices import power
from ...detectors.support.split import Split
from ..models.link import Link
from ..models.strata import stratified_exponential
from ..montecarlo.simulation import REPLICATE
from ..montecarlo.streams import Stream
from ..theory.laws import BandLaw

MOST_SAMPLES = 2**22
_RECEIVER, _NOISE, _REST, _SIGNAL = range(1, 5)


def keyword(default: Any, **options: Any) -> Any:
    return dataclasses.field(default=default, kw_only=True, **options)


class BlockScenario(Model):
    """Two hypotheses: the primary user is there at the mean SNR `snr_db`, or is not."""

    snr_db: float = keyword(-10.0)
    is_occupied: bool = keyword(True, repr=False)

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

    shortcuts: ClassVar = {"absent": absent, "draws_iq": draws_iq, "law": unknown}


class Receivers(BlockScenario):
    """One receiver, or one for each of `gains_db`, which add to `snr_db`."""

    gains_db: Sequence[float] | np.ndarray | None = keyword(None)

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.gains_db is not None:
            self.check(
                "gains_db", lambda x: checks.number_list("gains_db", x, -120, 120, MOST_RECEIVERS)
            )

    @property
    def observed(self) -> Observed:
        return "block" if self.gains_db is None else "receivers"

    @property
    def receivers(self) -> int:
        return 1 if self.gains_db is None else len(self.gains_db)

    @property
    def gains(self) -> np.ndarray:
        return np.zeros(1) if self.gains_db is None else np.asarray(self.gains_db)

    def draw(self, stream: Stream, stratum: jax.Array, needs_iq: bool) -> Block:
        if self.gains_db is None:
            scattered = stratified_exponential(stream.uniform(0), stratum, REPLICATE)
            return self.receive(stream, stream, linear_snr(self.snr_db), scattered, needs_iq)

        def one(own: Stream, gain_db: jax.Array) -> Block:
            snr = linear_snr(self.snr_db + gain_db)
            return self.receive(stream, own, snr, own.exponential(0), needs_iq)

        return jax.vmap(one)(
            stream.fork(_RECEIVER, jnp.arange(self.receivers)), jnp.asarray(self.gains_db)
        )

    def receive(
        self, common: Stream, own: Stream, snr: jax.Array, scattered: jax.Array, needs_iq: bool
    ) -> Block:
        """One receiver's block. `scattered` is an exponential number for its fading."""
        raise NotImplementedError


class Band(Receivers, Link):
    """`samples` complex samples at each receiver. Receivers fade and are noisy independently.

    With `admissible_db`, under Rayleigh fading, the user counts as present only if the faded SNR
    exceeds it. Absence then means a weaker signal, or without `weak_signal`, noise alone.
    """

    samples: int = keyword(100)
    admissible_db: float | None = keyword(None)
    weak_signal: bool = keyword(True)

    def __post_init__(self) -> None:
        super().__post_init__()
        self.check_link()
        self.check(
            "samples",
            lambda n: checks.whole_number("samples", n, 1, MOST_SAMPLES // self.receivers),
        )
        if self.admissible_db is not None:
            self.check("admissible_db", lambda level: checks.snr_db(level, "admissible_db"))
            if self.fading != "rayleigh" or self.gains_db is not None:
                raise checks.InputError("admissible_db needs fading=rayleigh and one receiver.")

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

    def absent(self) -> Self:
        absent = self.replace(is_occupied=False)
        return absent if absent.has_signal else absent.replace(snr_db=0)

    def draws_iq(self, needs_iq: bool) -> bool:
        # Receivers share the waveform, so they are independent only if its power is fixed.
        has_shortcut = self.has_constant_power or (
            self.signal == "gaussian" and self.receivers == 1
        )
        return needs_iq or (self.has_signal and not has_shortcut)

    def law(self) -> Law:
        return BandLaw(self, 0 if self.gains_db is None else None)

    def receive(
        self, common: Stream, own: Stream, snr: jax.Array, scattered: jax.Array, needs_iq: bool
    ) -> Block:
        noise, spread = own.fork(_NOISE), jnp.sqrt(self.noise_power(own))
        size = jnp.sqrt(self._faded(snr, self.gain(own, scattered)))
        if not self.draws_iq(needs_iq):
            # The noise along the waveform, and the energy of the rest, are all that matter.
            has_random_power = self.has_signal and not self.has_constant_power
            sent = own.fork(_SIGNAL).gamma(self.samples) if has_random_power else self.samples
            correlation = size * jnp.sqrt(sent) + spread * noise.complex_normal(0)
            rest = spread**2 * own.fork(_REST).gamma(self.samples - 1)
            return Block(self.samples, power(correlation) + rest, correlation)
        index = jnp.arange(self.samples)
        iq, waveform = (
            Split.of(noise.complex_normal(index)).scaled(spread),
            self.waveform(common, index),
        )
        if self.has_signal:
            iq = iq.plus(Split.of(waveform), size)
        projection = jax.lax.complex(*map(total, Split.of(waveform).conj().times(iq)))
        return Block.of(iq.joined(), correlation=projection * jax.lax.rsqrt(total(power(waveform))))

    def _faded(self, snr: jax.Array, gain: jax.Array) -> jax.Array:
        if self.admissible_db is None or not self.has_signal:
            return snr * gain * self.has_signal
        least = linear_snr(self.admissible_db)
        if self.is_occupied:
            return least + snr * gain
        return -snr * jnp.log1p(-jnp.expm1(-gain) * jnp.expm1(-least / snr))
