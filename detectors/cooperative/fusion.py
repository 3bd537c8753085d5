"""Rules that join the statistics of one local detector at several receivers."""

import dataclasses
import math
from collections.abc import Sequence
from typing import Any, ClassVar

import jax
import jax.numpy as jnp
import numpy as np
import scipy
from jax import lax
from jax.scipy.special import log_ndtr

from ..block.contract import Block, BlockDetector, Law, check_block_detector, evaluate_statistic
from ..block.energy import Energy
from ..block.matched_filter import MatchedFilter
from ..contract import Detector
from ..likelihood import linear_snr
from ..support import checks
from ..support.shortcuts import behaves_like
from .sequential import Fused

MOST_RECEIVERS = 64


class Fusion(BlockDetector):
    """A rule over any single-receiver detector. A subclass writes `fuse`.

    Over a sequential detector it gives another, `Fused`.
    """

    local: Any

    observes = "receivers"
    needs_blocks: ClassVar[bool] = False
    """Whether the rule is built on each receiver's law over one block."""

    def __new__(cls, *arguments: Any, **keywords: Any) -> Any:
        local = keywords.pop("local", arguments[0] if arguments else None)
        if not isinstance(local, Detector):
            return super().__new__(cls)
        if cls.needs_blocks:
            raise checks.InputError(
                f"{cls.__name__} joins block detectors, but {local.name} is sequential. Use "
                "soft_fusion, k_out_of_n or one_bit_fusion."
            )
        # Only the rule's `fuse` is used, so any block detector can hold the place of its own.
        return Fused(local, cls(Energy(), *arguments[1:], **keywords))

    def __post_init__(self) -> None:
        check_block_detector(self.local)
        if self.local.observes != "block":
            raise checks.InputError(
                f"local must be a single-receiver detector, not {self.local.name}."
            )

    @property
    def needs_iq(self) -> bool:  # pyright: ignore[reportIncompatibleVariableOverride]
        return self.local.needs_iq

    @property
    def in_lockstep(self) -> bool:  # pyright: ignore[reportIncompatibleVariableOverride]
        return self.local.in_lockstep

    def scratch(self, samples: int) -> int:
        return self.local.scratch(samples)

    def fuse(self, statistics: jax.Array, samples: int, /) -> jax.Array:
        """Return one number from one per receiver."""
        raise checks.InputError(
            f"{type(self).__name__} needs a method fuse(self, statistics, samples)."
        )

    def statistic(self, blocks: Block) -> tuple[jax.Array, jax.Array]:
        statistics, are_capped = local_statistics(self.local, blocks)
        return self.joined(statistics, blocks.samples), are_capped.any()

    def joined(self, statistics: jax.Array, samples: Any) -> jax.Array:
        """`fuse`, or NaN if any statistic is."""
        return jnp.where(jnp.isnan(statistics.sum()), jnp.nan, self.fuse(statistics, samples))

    def local_tails(self, thresholds: np.ndarray, law: Law) -> np.ndarray | None:
        """Of shape (receivers, thresholds)."""
        tails = [self.local.tail(thresholds, each) for each in law.receivers]
        return None if any(tail is None for tail in tails) else np.array(tails)


def local_statistics(local: BlockDetector, blocks: Block) -> tuple[jax.Array, jax.Array]:
    if local.in_lockstep:
        return jax.vmap(lambda block: evaluate_statistic(local, block))(blocks)
    return lax.map(lambda block: evaluate_statistic(local, block), blocks)


def _is_coherent_matched_filter(local: Any) -> bool:
    return behaves_like(local, MatchedFilter) and local.coherent


def per_receiver(name: str, values: Any, statistics: Any) -> Any:
    if len(values) != len(statistics):
        raise checks.InputError(
            f"{name} has {len(values)} values, but there are {len(statistics)} receivers. "
            "Give one for each."
        )
    return values


class KOutOfN(Fusion):
    """A vote that alarms when at least k receivers do.

    With z[i] the local statistic at receiver i::

        statistic = the k-th largest z[i]

    So the rule's threshold is also every receiver's own.

    Args:
        local: The block or sequential detector that each receiver runs.
        k: A count, or "or" for 1, "and" for all, or "majority" for at least half.

    References:
        Varshney, Distributed Detection and Data Fusion, Springer, 1997.

    Example:
        >>> from quicksense import detectors, engine
        >>> band = engine.Band(snr_db=-15, samples=100, signal="bpsk", gains_db=[0, -3, -6])
        >>> rule = detectors.k_out_of_n(detectors.matched_filter(), k="or")
        >>> print(engine.roc(rule, band, pfa=0.1).pd.round(3))
        [[0.911]]
    """

    k: int | str = dataclasses.field(default="majority", metadata={"static": True})

    def __post_init__(self) -> None:
        super().__post_init__()
        if isinstance(self.k, str):
            checks.choice("k", self.k, ("or", "and", "majority"))
        else:
            self.check("k", lambda k: checks.whole_number("k", k, 1, MOST_RECEIVERS))

    def _count(self, receivers: int) -> int:
        named: dict[Any, int] = {"or": 1, "and": receivers, "majority": -(-receivers // 2)}
        if (count := int(named.get(self.k, self.k))) > receivers:
            raise checks.InputError(f"k is {count}, but there are only {receivers} receivers.")
        return count

    def fuse(self, statistics: jax.Array, samples: int) -> jax.Array:
        count = self._count(len(statistics))
        if count in (1, len(statistics)):
            return statistics.max() if count == 1 else statistics.min()
        as_high = (statistics[:, None] >= statistics[None]).sum(0)
        return jnp.where(as_high >= count, statistics, -jnp.inf).max()

    def tail(self, thresholds: np.ndarray, law: Law) -> np.ndarray | None:
        if (tails := self.local_tails(thresholds, law)) is None:
            return None
        by_count = np.eye(len(tails) + 1, 1) * np.ones(len(thresholds))
        for tail in tails:
            by_count = by_count * (1 - tail) + np.roll(by_count, 1, 0) * tail
        return by_count[self._count(len(tails)) :].sum(0)


class SoftFusion(Fusion):
    """The weighted sum of the receivers' statistics.

    With z[i] the local statistic at receiver i::

        statistic = sum of weights[i] z[i]

    Args:
        local: The block or sequential detector that each receiver runs.
        weights: One for each receiver. By default they are all 1, which is equal-gain combining.

    References:
        Quan, Cui and Sayed, "Optimal linear cooperation for spectrum sensing in cognitive radio
        networks", IEEE Journal of Selected Topics in Signal Processing 2, 2008.

    Example:
        >>> import numpy as np
        >>> from quicksense import detectors
        >>> rule = detectors.soft_fusion(detectors.energy(), weights=[1, 0.5])
        >>> print(rule.fuse(np.array([110, 90]), 100))  # Two energies of 100 samples each.
        155.0
    """

    weights: Sequence[float] | np.ndarray | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.weights is not None:
            self.check(
                "weights", lambda x: checks.number_list("weights", x, -1e9, 1e9, MOST_RECEIVERS)
            )

    def fuse(self, statistics: jax.Array, samples: int) -> jax.Array:
        if self.weights is None:
            return statistics.sum()
        return (per_receiver("weights", self.weights, statistics) * statistics).sum()

    def tail(self, thresholds: np.ndarray, law: Law) -> np.ndarray | None:
        count = len(law.receivers)
        if not law.is_white_noise or law.is_real:
            return None
        if _is_coherent_matched_filter(self.local):
            spread = math.sqrt(count) if self.weights is None else np.linalg.norm(self.weights)
            return scipy.special.ndtr(-thresholds / spread)
        if behaves_like(self.local, Energy) and self.weights is None:
            return scipy.special.gammaincc(count * law.samples, np.maximum(thresholds, 0))
        return None


class LikelihoodFusion(Fusion):
    """The optimal soft rule over coherent matched filters, which sums their log likelihood ratios.

    With z the statistic of a receiver that hears N samples at the mean SNR r, and b^2 = 2 N r::

        ln L = b z - b^2 / 2, without fading
        L = 2 (1 + x Phi(x) / phi(x)) / (b^2 + 2), under Rayleigh fading
        statistic = ln(prior / (1 - prior)) + sum of ln L

    Here x = b z / sqrt(b^2 + 2), and Phi and phi are the standard normal distribution and density.
    Its own threshold is 0. `optim.likelihood_fusion_for` builds it for a scenario.

    Args:
        snr_db: Each receiver's mean SNR r, in dB.
        fading: "none" or "rayleigh".
        prior: The probability that the primary user is there.
        local: It must be the coherent matched filter.

    References:
        It is the likelihood ratio test of Neyman and Pearson, 1933. The form under fading is our
        own derivation.

    Example:
        >>> import numpy as np
        >>> from quicksense import detectors
        >>> rule = detectors.likelihood_fusion(snr_db=[-20, -10])
        >>> print(f"{rule.fuse(np.array([1.0, 3.0]), 100):.2f}")  # From 100 samples each.
        3.83
    """

    local: BlockDetector = dataclasses.field(default=MatchedFilter(), kw_only=True)
    snr_db: Sequence[float] | np.ndarray
    fading: str = "none"
    prior: float = 0.5

    own_threshold = 0.0
    needs_blocks = True

    def __post_init__(self) -> None:
        super().__post_init__()
        if not _is_coherent_matched_filter(self.local):
            raise checks.InputError(
                "likelihood_fusion knows the likelihoods of coherent matched filters only, but "
                f"local is {self.local}. Leave local out, or use soft_fusion."
            )
        self.check("snr_db", lambda x: checks.number_list("snr_db", x, -180, 180, MOST_RECEIVERS))
        self.check("prior", lambda prior: checks.probability("prior", prior))
        checks.choice("fading", self.fading, ("none", "rayleigh"))

    def fuse(self, statistics: jax.Array, samples: int) -> jax.Array:
        energy = 2 * samples * linear_snr(per_receiver("snr_db", self.snr_db, statistics))
        ratios = jnp.sqrt(energy) * statistics - energy / 2
        if self.fading == "rayleigh":
            x = statistics * jnp.sqrt(energy / (energy + 2))
            # ln(1 + x g), with g = sqrt(2 pi) exp(x^2/2) P(Z < x), which overflows for large x.
            log_g = x * x / 2 + log_ndtr(x) + math.log(2 * math.pi) / 2
            ratios = (
                jnp.log(2 / (energy + 2)) + log_g + jnp.log(jnp.maximum(jnp.exp(-log_g) + x, 1e-6))
            )
        return ratios.sum() + jnp.log(self.prior / (1 - self.prior))
