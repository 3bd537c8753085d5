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
from ..support.small_matrices import adjoint_times, gram, inner, invert, plus_diagonal, power, times
from ..support.split import Split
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
    """The sum of |y|^2."""

    own_threshold = None

    def statistic(self, pilots: Pilots) -> jax.Array:
        return power(pilots.y).sum(0).sum(0)


class KnownChannel(RelayDetector):
    """The exact log likelihood ratio, given the true channels. No real receiver can beat it."""

    def statistic(self, pilots: Pilots) -> jax.Array:
        return _log_ratio_given(pilots, pilots.g, pilots.f)


class Mismatched(RelayDetector):
    """The same, with the estimates taken for the true channels."""

    def statistic(self, pilots: Pilots) -> jax.Array:
        return _log_ratio_given(pilots, pilots.g_estimate, pilots.f_estimate)


class MomentMatched(RelayDetector):
    """The log ratio of Gaussians with the true mean and covariance of y under each hypothesis."""

    def statistic(self, pilots: Pilots) -> jax.Array:
        present, absent = (moment_matched_log_density(pilots, *prior) for prior in pilots.priors())
        return (present - absent).sum(0)


class Laplace(RelayDetector):
    """The log ratio by Laplace's method, at modes found by Bayesian EM.

    EM runs until it has converged. `iterations` limits it, and a search that it cuts short counts
    as capped. A pilot whose search ends off a minimum takes the moment-matched ratio.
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
    antennas, heard = len(pilots.y), power(pilots.y).sum(0)
    overlap, matched = gram(pilots.g_estimate), adjoint_times(pilots.g_estimate, pilots.y)
    pull, doubt = pilots.centre_noise / variance, antennas * pilots.g_error
    inverse, _ = invert(plus_diagonal(overlap, pull + doubt))
    solved, start = (Split.of(adjoint_times(inverse, x)) for x in (matched, matched + pull * mean))
    overlap, inverse, matched = map(Split.of, (overlap, inverse, matched))
    one = variance / variance

    def step(_: jax.Array, q: Split) -> Split:
        weight = pilots.g_error / (pilots.g_error * q.inner(q).real + pilots.centre_noise)
        slope = matched.plus(overlap.inner(q.expanded(1)), -1).over(one)
        u = inverse.inner(q.expanded(1)).over(one)
        v = solved.plus(q, -1).plus(u, pull + doubt)
        seen = q.inner(matched)
        left = Split(heard - seen.real, -seen.imag).over(one)
        bend = weight * (weight * (left.real - slope.inner(q).real) - doubt) / one
        # The new q is start + on_u * u + on_v * v, for the two numbers that solve a 2 x 2 system.
        qu, sv = q.inner(u).real / one, slope.inner(v).real / one
        qv, q_start, s_start = (
            x.inner(y).over(one) for x, y in ((q, v), (q, start), (slope, start))
        )
        a = Split(1 + bend * qu + weight * qv.real, -weight * qv.imag)
        b = Split(bend * qv.real + weight * sv, bend * qv.imag)
        c, d = weight * qu, Split(1 + weight * qv.real, weight * qv.imag)
        e, f = left.plus(s_start, -1).scaled(weight).plus(q_start, -bend), q_start.scaled(-weight)
        determinant = a.times(d).real - c * b.real
        on_u = e.times(d).plus(b.times(f), -1).over(determinant).expanded(0)
        on_v = a.times(f).plus(e, -c).over(determinant).expanded(0)
        return start.plus(on_u.times(u)).plus(on_v.times(v))

    tolerance = jnp.minimum(_TOLERANCE, _TOLERANCE_PER_NOISE * pilots.centre_noise)
    stride = min(_STEPS_PER_TEST, iterations)

    def advance(search: _Search) -> _Search:
        q = repeat(stride, step, search.q)
        change = q.plus(search.q, -1)
        is_moving = change.inner(change).real > tolerance**2 * (q.inner(q).real + variance)
        return _Search(q, search.steps + stride, search.is_moving & is_moving)

    found = lax.while_loop(
        lambda search: search.is_moving.any() & (search.steps < iterations),
        advance,
        _Search(Split.of(mean), jnp.int32(0), jnp.ones(mean.shape[1:], bool)),
    )
    return found.q.joined(), found.is_moving.any()


class _Search(NamedTuple):
    q: Split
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
