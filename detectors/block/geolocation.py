"""The Bayesian detector for a Gaussian signal under Rayleigh fading whose mean SNR is known."""

import functools
import math
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import scipy

from ..support import checks
from ..support.processor import repeat
from .contract import Block, BlockDetector, Law

RULES = ("chapter", "minimum_error", "minimum_error_on_noise")
_NODES, _WEIGHTS = np.polynomial.legendre.leggauss(32)
_DEPTH = 36.0
_BISECTIONS = 12
_NO_FADING_LIMIT = 1e30


def log_bayes_factor(
    energy: Any, samples: int, mean_snr: Any, low: Any = 0.0, high: Any = math.inf
) -> Any:
    """ln B: the likelihood ratio of one energy, averaged over SNRs from `low` to `high`.

    It takes JAX's float32 or NumPy's float64. In t = ln(1 + SNR) the integrand's logarithm is
    concave, so Gauss-Legendre rules on both sides of its peak are accurate at any size.
    """
    xp = jnp if isinstance(energy, jax.Array) else np
    rate, slope = 1 / mean_snr, samples - 1
    root = slope + xp.sqrt(slope**2 + 4 * rate * energy)
    peak = xp.clip(2 * energy / xp.maximum(root, 1e-30) - 1, low, high)
    at_peak = xp.log(rate) - slope * xp.log1p(peak) + energy * (peak / (1 + peak)) - rate * peak

    def fall(x: Any) -> Any:
        return -slope * x - energy / (1 + peak) * xp.expm1(-x) - rate * (1 + peak) * xp.expm1(x)

    area, (nodes, weights) = 0, (x.astype(peak.dtype) for x in (_NODES, _WEIGHTS))
    for sign, limit in ((-1, low), (1, high)):

        def halve(_: Any, bracket: tuple[Any, Any], sign: int = sign) -> tuple[Any, Any]:
            inner, step = bracket[0], bracket[1] / 2
            return inner + step * (fall(sign * xp.exp(inner + step)) > -_DEPTH), step

        first = xp.full_like(peak, -25), xp.full_like(peak, 25 + math.log(40))
        if xp is jnp:
            inner, step = repeat(_BISECTIONS, halve, first)
        else:
            inner, step = functools.reduce(lambda x, n: halve(n, x), range(_BISECTIONS), first)
        reach = xp.minimum(xp.exp(inner + step), xp.abs(xp.log1p((limit - peak) / (1 + peak))))
        area += reach / 2 * (xp.exp(fall(sign * reach * (nodes + 1) / 2)) * weights).sum()
    return at_peak + xp.log(area)


class Geolocation(BlockDetector):
    """The log odds of the primary user under Rayleigh fading, with a mean SNR from a database.

    For a block of N samples whose energy is d noise powers, and the mean SNR r::

        B = integral over u > 0 of exp(-u / r) / r (1 + u)^-N exp(d u / (1 + u))
        statistic = ln B + ln(prior / (1 - prior))

    Its own threshold is 0. It rises with d, so it is an energy detector whose threshold the
    database chooses.

    Args:
        snr_db: The mean SNR r, in dB.
        prior: The probability that the primary user is there.
        admissible_db: If it is set, the user counts as present only where the faded SNR u exceeds
            it, and the probability of that replaces `prior`.
        rule: "chapter" for the rule above. With `admissible_db`, the rule of least error takes B
            over the SNRs that count as present. "minimum_error" divides that by B over the weaker
            ones, and "minimum_error_on_noise" by their probability, for absence as noise alone.

    References:
        Chede, "Robust spectrum sensing for mobile cognitive radio", PhD thesis, UCLouvain, 2022,
        section 5.3. The two rules of least error are our own.

    Example:
        >>> from quicksense import detectors
        >>> print(f"{detectors.geolocation(snr_db=-5).energy_threshold(samples=100):.2f}")
        112.12
    """

    snr_db: float
    prior: float = 0.5
    admissible_db: float | None = None
    rule: str = "chapter"

    own_threshold = 0.0

    def __post_init__(self) -> None:
        self.check("snr_db", checks.snr_db)
        self.check("prior", lambda prior: checks.probability("prior", prior))
        if self.admissible_db is not None:
            self.check("admissible_db", lambda level: checks.snr_db(level, "admissible_db"))
        if checks.choice("rule", self.rule, RULES) != "chapter" and self.admissible_db is None:
            raise checks.InputError(f"The rule {self.rule} needs admissible_db. Set it.")

    def statistic(self, block: Block) -> jax.Array:
        return self.log_odds(block.energy, block.samples)

    def log_odds(self, energy: Any, samples: int) -> Any:
        """The statistic at one energy, in float64 if that is a Python or NumPy number."""
        xp, snr = jnp if isinstance(energy, jax.Array) else np, 10 ** (self.snr_db / 10)
        if self.admissible_db is None:
            return self._log_factor(energy, samples, snr) + xp.log(self.prior / (1 - self.prior))
        least = 10 ** (self.admissible_db / 10)
        log_absent = xp.log(-xp.expm1(-least / snr))
        if self.rule == "chapter":
            return self._log_factor(energy, samples, snr) - least / snr - log_absent
        if self.rule == "minimum_error":
            log_absent = log_bayes_factor(energy, samples, snr, high=least)
        return log_bayes_factor(energy, samples, snr, low=least) - log_absent

    def _log_factor(self, energy: Any, samples: int, snr: Any) -> Any:
        return log_bayes_factor(energy, samples, snr)

    def energy_threshold(self, samples: int, threshold: float = 0) -> float:
        """The statistic rises with the energy, so this is an energy detector at this threshold."""

        @functools.cache
        def excess(energy: float) -> float:
            return self.log_odds(energy, samples) - threshold

        high = 2.0 * samples
        while excess(high) < 0 and high < _NO_FADING_LIMIT:
            high *= 10
        if excess(0) >= 0 or excess(high) < 0:
            return 0.0 if excess(0) >= 0 else math.inf
        return float(scipy.optimize.brentq(excess, 0, high, rtol=1e-11))  # pyright: ignore[reportArgumentType]

    def tail(self, thresholds: np.ndarray, law: Law) -> np.ndarray | None:
        return law.energy_tail(
            np.array([self.energy_threshold(law.samples, x) for x in thresholds])
        )


class TaylorGeolocation(Geolocation):
    """The closed form of `geolocation`, with the fading's density as a Taylor series.

    For a block of N samples whose energy is d noise powers, and the mean SNR r::

        v = max(0, 2 d / (N + sqrt(N^2 + 4 d / r)) - 1)
        f(u) = exp(-v / r) / r (sum over j <= terms of ((v - u) / r)^j / j!)
        B = integral over u > 0 of f(u) (1 + u)^-N exp(d u / (1 + u))
        statistic = ln B + ln(prior / (1 - prior))

    It is for comparison only: below about -5 dB, or -10 dB with 12 terms, it is far off.

    Args:
        snr_db: The mean SNR r, in dB.
        prior: The probability that the primary user is there.
        admissible_db: If it is set, the probability that u exceeds it replaces `prior`.
        rule: It must be "chapter".
        terms: The order of the series. A block needs at least two more samples than this.

    References:
        Chede, "Robust spectrum sensing for mobile cognitive radio", PhD thesis, UCLouvain, 2022,
        section 5.3.2.

    Example:
        >>> from quicksense import detectors
        >>> print(f"{detectors.taylor_geolocation(snr_db=-5).energy_threshold(samples=100):.2f}")
        112.11
    """

    terms: int = 4

    def __post_init__(self) -> None:
        super().__post_init__()
        self.check("terms", lambda terms: checks.whole_number("terms", terms, 0, 30))
        checks.choice("rule", self.rule, RULES[:1])

    def _log_factor(self, energy: Any, samples: int, snr: Any) -> Any:
        """Moments about the peak follow by parts, and avoid the printed sum's cancellation."""
        if samples < self.terms + 2:
            raise checks.InputError(
                f"The Taylor form with {self.terms} terms diverges on {samples} samples. Use at "
                f"least {self.terms + 2}, or the detector geolocation."
            )
        xp, rate = jnp if isinstance(energy, jax.Array) else np, 1 / snr
        peak = xp.maximum(2 * energy / (samples + xp.sqrt(samples**2 + 4 * rate * energy)), 1)
        log_mass = log_bayes_factor(energy, samples, _NO_FADING_LIMIT) + math.log(_NO_FADING_LIMIT)
        series, term, earlier, edge = 1.0, 1.0, 0.0, xp.exp(-log_mass)
        for order in range(self.terms):
            moment = (
                (energy - (samples - 2 - 2 * order) * peak) * term - rate * peak**2 * earlier + edge
            )
            earlier, term = term, -rate / (order + 1) * moment / (samples - 2 - order)
            series, edge = series + term, edge * rate * (peak - 1) / (order + 1)
        return xp.log(rate) + rate * (1 - peak) + log_mass + xp.log(xp.clip(series, 1e-30, 1e30))
