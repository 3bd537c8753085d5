"""Detectors at a fusion centre that hears the primary user's pilots through relays.

Per pilot, y = G q + w, and the relays send q = F + v if the user is there and v if not.
"""

import math
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import lax

from ..block.contract import BlockDetector
from ..support import checks
from ..support.processor import repeat
from ..support.pytree import Pytree
from ..support.real_arithmetic import in_real_arithmetic
from ..support.small_matrices import adjoint_times, gram, inner, invert, plus_diagonal, power, times
from ..switch import choose

_MOST_ITERATIONS = 100_000
_STEPS_PER_TEST = 10
"""Each test of convergence makes a GPU wait for its host."""
_TOLERANCE, _TOLERANCE_PER_NOISE = 2e-3, 1e-2
"""The relative change in q between tests at which EM ends. Its steps shrink with the noise."""


class Pilots(Pytree):
    """What the fusion centre receives and knows. The last axis of every array is the pilot."""

    y: jax.Array
    """Of shape (antennas, pilots)."""
    g_estimate: jax.Array
    """Of shape (antennas, relays, pilots)."""
    f_estimate: jax.Array
    """Of shape (relays, pilots)."""
    g: jax.Array
    f: jax.Array
    relay_noise: jax.Array
    centre_noise: jax.Array
    g_error: jax.Array
    f_error: jax.Array

    def priors(self) -> tuple[tuple[jax.Array, jax.Array], tuple[jax.Array, jax.Array]]:
        """The mean and variance of q with the user, and without."""
        present = self.f_estimate, self.relay_noise + self.f_error
        return present, (jnp.zeros_like(self.f_estimate), self.relay_noise)


class RelayDetector(BlockDetector):
    observes = "pilots"
    own_threshold = 0.0


class RelayEnergy(RelayDetector):
    """The energy detector at the centre of a relay network, which uses no channel estimate.

    With y what one antenna receives of one pilot::

        statistic = sum over antennas and pilots of |y|^2

    References:
        It is the baseline in "Spectrum sensing in cooperative cognitive radio networks with partial
        CSI".

    Example:
        >>> from quicksense import detectors, engine
        >>> network = engine.RelayNetwork(snr_db=-3, relays=2, antennas=2)
        >>> print(engine.roc(detectors.relay_energy(), network, pfa=0.1).pd.round(2))
        [[0.37]]
    """

    own_threshold = None

    def statistic(self, pilots: Pilots) -> jax.Array:
        return power(pilots.y).sum(0).sum(0)


class KnownChannel(RelayDetector):
    """The exact log likelihood ratio given the true channels, which no real receiver can beat.

    A pilot reaches the relays through the channels F, and the centre's antennas through G as y::

        C = relay_noise G G^H + centre_noise I
        statistic = sum over pilots of Re((G F)^H C^-1 (2 y - G F))

    References:
        The model is that of "Spectrum sensing in cooperative cognitive radio networks with partial
        CSI".

    Example:
        >>> from quicksense import detectors, engine
        >>> network = engine.RelayNetwork(snr_db=-3, relays=2, antennas=2)
        >>> print(engine.roc(detectors.known_channel(), network, pfa=0.1).pd.round(2))
        [[0.86]]
    """

    def statistic(self, pilots: Pilots) -> jax.Array:
        return _log_ratio_given(pilots, pilots.g, pilots.f)


class Mismatched(RelayDetector):
    """The log likelihood ratio that takes the estimates of the channels for the true ones.

    With the estimates F from the user to the relays, and G from those to the centre's antennas::

        C = relay_noise G G^H + centre_noise I
        statistic = sum over pilots of Re((G F)^H C^-1 (2 y - G F))

    References:
        The model is that of "Spectrum sensing in cooperative cognitive radio networks with partial
        CSI".

    Example:
        >>> from quicksense import detectors, engine
        >>> network = engine.RelayNetwork(snr_db=-3, relays=2, antennas=2)
        >>> print(engine.roc(detectors.mismatched(), network, pfa=0.1).pd.round(2))
        [[0.72]]
    """

    def statistic(self, pilots: Pilots) -> jax.Array:
        return _log_ratio_given(pilots, pilots.g_estimate, pilots.f_estimate)


class MomentMatched(RelayDetector):
    """The log ratio of Gaussians with the true mean and covariance of y under each hypothesis.

    F and G are the estimates of the channels. The M relays send a vector of mean m and variance v,
    which are F and relay_noise + f_error with the user, and 0 and relay_noise without::

        C = v G G^H + (g_error (|m|^2 + M v) + centre_noise) I
        p(y) = the complex Gaussian density of mean G m and covariance C
        statistic = sum over pilots of ln(p(y | user) / p(y | no user))

    References:
        The approximation is our own, for the model of "Spectrum sensing in cooperative cognitive
        radio networks with partial CSI".

    Example:
        >>> from quicksense import detectors, engine
        >>> network = engine.RelayNetwork(snr_db=-3, relays=2, antennas=2)
        >>> print(engine.roc(detectors.moment_matched(), network, pfa=0.1).pd.round(2))
        [[0.73]]
    """

    def statistic(self, pilots: Pilots) -> jax.Array:
        present, absent = (moment_matched_log_density(pilots, *prior) for prior in pilots.priors())
        return (present - absent).sum(0)


class Laplace(RelayDetector):
    """The log likelihood ratio by Laplace's method, at modes that Bayesian EM finds.

    F and G are the estimates of the channels. The M relays send q of mean m and variance v, which
    are F and relay_noise + f_error with the user, and 0 and relay_noise without. At N antennas::

        s = g_error |q|^2 + centre_noise
        f(q) = N ln(pi s) + |y - G q|^2 / s + M ln(pi v) + |q - m|^2 / v
        ln p(y) = -f(q) + M ln(2 pi) - ln(det H) / 2, at the q of least f
        statistic = sum over pilots of ln(p(y | user) / p(y | no user))

    H is the Hessian of f in the real and imaginary parts of q. EM runs until it has converged. A
    pilot whose search ends off a minimum takes the moment-matched ratio.

    Args:
        iterations: The most steps of EM. A search that it cuts short counts as capped.

    References:
        "Spectrum sensing in cooperative cognitive radio networks with partial CSI". Its equations
        (4), (5), (7) and (8) are corrected here.

    Example:
        >>> from quicksense import detectors, engine
        >>> network = engine.RelayNetwork(snr_db=-3, relays=2, antennas=2)
        >>> print(engine.roc(detectors.laplace(), network, pfa=0.1).pd.round(2))
        [[0.74]]
    """

    iterations: int = _MOST_ITERATIONS

    def __post_init__(self) -> None:
        self.check(
            "iterations", lambda n: checks.whole_number("iterations", n, 1, _MOST_ITERATIONS)
        )

    def statistic(self, pilots: Pilots) -> tuple[jax.Array, jax.Array]:
        def add_hypothesis(number: jax.Array, sums: _Ratios) -> _Ratios:
            is_present = number == 0
            mean, variance = choose(is_present, *pilots.priors())
            q, is_capped = mode(pilots, mean, variance, self.iterations)
            sign = jnp.where(is_present, 1.0, -1.0)
            return _Ratios(
                sums.laplace + sign * laplace_log_density(pilots, mean, variance, q),
                sums.moment_matched + sign * moment_matched_log_density(pilots, mean, variance),
                sums.is_capped | is_capped,
            )

        # A loop compiles the code once for both hypotheses.
        zeros = jnp.zeros(pilots.y.shape[1], jnp.float32)
        first = _Ratios(zeros, zeros, jnp.bool_(False))
        ratio, fallback, is_capped = repeat(2, add_hypothesis, first)
        return jnp.where(jnp.isfinite(ratio), ratio, fallback).sum(0), is_capped


class _Ratios(NamedTuple):
    laplace: jax.Array
    moment_matched: jax.Array
    is_capped: jax.Array


def _covariance(channel: jax.Array, variance: jax.Array, noise: jax.Array) -> jax.Array:
    return plus_diagonal(variance * gram(channel.swapaxes(0, 1).conj()), noise)


def _log_ratio_given(pilots: Pilots, g: jax.Array, f: jax.Array) -> jax.Array:
    inverse, _ = invert(_covariance(g, pilots.relay_noise, pilots.centre_noise))
    mean = times(g, f)
    return inner(mean, adjoint_times(inverse, 2 * pilots.y - mean)).real.sum(0)


def moment_matched_log_density(pilots: Pilots, mean: jax.Array, variance: jax.Array) -> jax.Array:
    noise = pilots.g_error * (power(mean).sum(0) + len(mean) * variance) + pilots.centre_noise
    inverse, log_determinant = invert(_covariance(pilots.g_estimate, variance, noise))
    miss = pilots.y - times(pilots.g_estimate, mean)
    distance = inner(miss, adjoint_times(inverse, miss)).real
    return -distance - log_determinant - len(miss) * math.log(math.pi)


def mode(
    pilots: Pilots, mean: jax.Array, variance: jax.Array, iterations: int
) -> tuple[jax.Array, jax.Array]:
    """The most probable q, from its mean, and whether `iterations` ended the search.

    Each step's matrix is a fixed one plus terms of rank two, so one inverse serves them all.
    """
    received_energy = power(pilots.y).sum(0)
    overlap, matched = gram(pilots.g_estimate), adjoint_times(pilots.g_estimate, pilots.y)
    prior_precision = pilots.centre_noise / variance
    csi_error_variance = len(pilots.y) * pilots.g_error
    loading = prior_precision + csi_error_variance
    inverse, _ = invert(plus_diagonal(overlap, loading))
    solved, start = (adjoint_times(inverse, x) for x in (matched, matched + prior_precision * mean))

    def step(_: jax.Array, q: jax.Array) -> jax.Array:
        weight = pilots.g_error / (pilots.g_error * inner(q, q).real + pilots.centre_noise)
        slope, u = matched - adjoint_times(overlap, q), adjoint_times(inverse, q)
        v, unexplained = solved - q + loading * u, received_energy - inner(q, matched)
        bend = weight * (weight * (unexplained - inner(slope, q)).real - csi_error_variance)
        # The new q is start + on_u * u + on_v * v, for the two numbers that solve a 2 x 2 system.
        qu, qv, q_start = inner(q, u).real, inner(q, v), inner(q, start)
        a, b = 1 + bend * qu + weight * qv.conj(), bend * qv + weight * inner(slope, v).real
        c, d = weight * qu, 1 + weight * qv
        e, f = weight * (unexplained - inner(slope, start)) - bend * q_start, -weight * q_start
        determinant = (a * d - c * b).real
        on_u, on_v = (e * d - b * f) / determinant, (a * f - c * e) / determinant
        return start + on_u[None] * u + on_v[None] * v

    tolerance = jnp.minimum(_TOLERANCE, _TOLERANCE_PER_NOISE * pilots.centre_noise)
    stride = min(_STEPS_PER_TEST, iterations)

    def advance(search: _Search) -> _Search:
        q = repeat(stride, step, search.q)
        change = q - search.q
        is_moving = inner(change, change).real > tolerance**2 * (inner(q, q).real + variance)
        return _Search(q, search.steps + stride, search.is_moving & is_moving)

    def converge(first: _Search) -> _Search:
        return lax.while_loop(lambda x: x.is_moving.any() & (x.steps < iterations), advance, first)

    first = _Search(mean, jnp.int32(0), jnp.ones(mean.shape[1:], bool))
    found = in_real_arithmetic(converge, first, scale=variance)
    return found.q, found.is_moving.any()


class _Search(NamedTuple):
    q: jax.Array
    steps: jax.Array
    is_moving: jax.Array
    """Per pilot. Once False it stays so, as rounding keeps a converged q trembling."""


def laplace_log_density(
    pilots: Pilots, mean: jax.Array, variance: jax.Array, q: jax.Array
) -> jax.Array:
    """ln p(y) from the objective and its real Hessian at the mode. NaN if that is no minimum."""
    antennas, relays, g_error = len(pilots.y), len(q), pilots.g_error
    miss, noise = (
        pilots.y - times(pilots.g_estimate, q),
        g_error * power(q).sum(0) + pilots.centre_noise,
    )
    distance = power(miss).sum(0) / noise
    objective = antennas * jnp.log(math.pi * noise) + distance
    objective += relays * jnp.log(math.pi * variance) + power(q - mean).sum(0) / variance

    def stacked(values: jax.Array, axis: int = 0) -> jax.Array:
        return jnp.concatenate([values.real, values.imag], axis)

    overlap, x = gram(pilots.g_estimate), stacked(q)
    slope = (
        stacked(adjoint_times(pilots.g_estimate, miss))
        + x * (g_error * (distance - antennas / 2))[None]
    )
    curvature = jnp.concatenate([stacked(overlap), stacked(1j * overlap)], 1)
    cross = (x[:, None] * slope[None] + slope[:, None] * x[None]) * (2 * g_error / noise)[
        None, None
    ]
    diagonal = g_error * (antennas - distance) / noise + 1 / variance
    half_hessian = plus_diagonal((curvature + cross) * (1 / noise)[None, None], diagonal)
    return -objective + relays * math.log(math.pi) - invert(half_hessian)[1] / 2
