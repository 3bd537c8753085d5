"""Waits and fades drawn within a stratum, with the weights that undo any bias towards rare ones."""

import math
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp

from ...detectors.likelihood import linear_snr
from ..montecarlo.simulation import REPLICATE, Lanes
from .source import Link, Source

FADING_STRATA = 10
_RARE_CHANGE = 0.1
_MOST_FADE_GROWTH = 16
_FADING_INDEX = 2**29 + 1


def stratified_wait(
    uniform: jax.Array, stratum: jax.Array, strata: int, p: Any, longest: Any
) -> tuple[jax.Array, jax.Array]:
    """A geometric count of samples before a change, at most `longest`, and its weight.

    The strata are equally likely. But all interference comes from changes that are sooner than
    `longest`, so if those are rare they get half of the strata, and less weight.
    """
    rate, half = -jnp.log1p(-p), strata // 2
    wait, early = stratified_exponential(uniform, stratum, strata), -jnp.expm1(-rate * longest)
    early_wait = -jnp.log1p(-early * jnp.minimum((stratum + uniform) / half, 1))
    is_rare, is_early = early < _RARE_CHANGE, stratum < half
    change = jnp.where(is_early, jnp.minimum(early_wait / rate, longest - 1), longest)
    change = jnp.where(is_rare, change, jnp.minimum(wait / rate, longest))
    weight = jnp.where(is_rare, 2 * jnp.where(is_early, early, 1 - early), 1)
    return change.astype(jnp.int32), weight


def early_weight(p: float, longest: int) -> float:
    """The weight that `stratified_wait` gives a change that comes sooner than `longest`."""
    early = -math.expm1(longest * math.log1p(-p))
    return 2 * early if early < _RARE_CHANGE else 1.0


class Faded(NamedTuple):
    """Each lane's links, their weight, and its place among the `strata` that are left over."""

    links: Link
    weight: jax.Array | float
    stratum: jax.Array
    strata: int


def stratified_links(source: Source, lanes: Lanes, snr_db: Any) -> Faded:
    """Random gains take ten strata, which lean towards deep fades. Lanes are on the last axis."""
    depth, weight, stratum, strata = None, 1.0, lanes.stratum, REPLICATE
    if source.depths:
        strata //= FADING_STRATA
        level, stratum = jnp.divmod(lanes.stratum, strata)
        uniform = lanes.stream.uniform(_FADING_INDEX)
        depth, weight = _stratified_fade(uniform, level, _fade_growth(source, snr_db))
    links = jax.vmap(source.links, (0, None, 0), -1)(lanes.stream, linear_snr(snr_db), depth)
    return Faded(links, weight, stratum, strata)


def usual_fade_weight(source: Source, snr_db: float) -> float:
    """The weight of the likeliest stratum of `stratified_links`."""
    if not source.depths:
        return 1.0
    growth = float(_fade_growth(source, snr_db))
    return FADING_STRATA * math.expm1(-growth / FADING_STRATA) / math.expm1(-growth)


def _fade_growth(source: Source, snr_db: Any) -> jax.Array:
    """Roughly, minus the log of the chance that the signal fades to the noise's power."""
    gains_db = jnp.zeros(1) if source.gains_db is None else jnp.asarray(source.gains_db)
    margins = jnp.maximum(jnp.log(linear_snr(snr_db + gains_db)), 0)
    growths = {
        "none": margins + jnp.inf,
        "rayleigh": margins,
        "rician": margins + jnp.minimum(source.k_factor, 1.5 * margins),
        "nakagami": margins * min(source.m, 3),
    }[source.fading]
    if source.shadowing_db:
        growths = jnp.minimum(growths, (margins * 10 / math.log(10) / source.shadowing_db) ** 2 / 2)
    return jnp.clip(growths.sum(), 1e-6, _MOST_FADE_GROWTH)


def _stratified_fade(
    uniform: jax.Array, stratum: jax.Array, growth: jax.Array
) -> tuple[jax.Array, jax.Array]:
    """An exponential of mean 1, and its weight.

    A strong signal owes much of its delay to rare, deep fades. So each stratum is likelier than
    the one before, by a factor of exp(`growth`) over them all.
    """
    below, up_to = (
        jnp.expm1(growth * n.astype(jnp.float32) / FADING_STRATA) / jnp.expm1(growth)
        for n in (stratum, stratum + 1)
    )
    is_last = stratum == FADING_STRATA - 1
    chance = jnp.where(is_last, 1, up_to) - below
    fade = jnp.where(is_last, -jnp.log(uniform * chance), -jnp.log1p(-(below + uniform * chance)))
    return fade, FADING_STRATA * chance


def stratified_exponential(uniform: jax.Array, stratum: jax.Array, strata: int) -> jax.Array:
    """An exponential of mean 1 from its `stratum`-th quantile range, accurate in both tails."""
    stratum = stratum.astype(jnp.float32)
    from_below = -jnp.log1p(-jnp.minimum((stratum + uniform) / strata, 0.5))
    from_above = -jnp.log((strata - 1 - stratum + uniform) / strata)
    return jnp.where(stratum < strata // 2, from_below, from_above)
