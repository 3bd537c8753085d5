"""Adaptive multilevel splitting: one population of Markov chains climbs a statistic's tail.

At each level the lower half of the chains is replaced by copies of the upper half, and every chain
makes a few moves, which are accepted if the statistic stays above the level. A move either nudges
all of a block's random numbers, g <- sqrt(1 - s^2) g + s z, or redraws a share s^2 of them. Both
keep their law. The first suits statistics that are smooth in them, and the second the rest.
"""

from typing import Any, NamedTuple, Self

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from ...detectors.block.contract import BlockDetector, evaluate_statistic
from ...detectors.cooperative.fusion import local_statistics
from ...detectors.cooperative.votes import Vote
from ...detectors.support.processor import is_gpu, repeat, stored, total
from ...detectors.support.split import Split
from ..montecarlo.checkpoints import run_key
from ..montecarlo.simulation import REPLICATE, Lanes, Simulation, Tally, Workload, as_float32
from ..montecarlo.streams import Stream
from .scenario import BlockScenario
from .steering import Directory, squared_size, survey
from .trials import blame_not_a_number, map_blocks, numbers_per_trial, observed

SUMMARIES = ("mean", "spread", "capped", "last_weight")
"""The points that follow the thresholds."""
_MOST_LEVELS = 200
_ACCEPTED = 0.35
_LEAST_SHARE = 0.1
_ENTRIES_IN_CACHE = 2**14
_STRATUM_LABEL = 2**31 + 1
_latest_directory: dict[str, Directory] = {}
"""A survey compiles, which another seed or rate need not repeat."""


def score(detector: BlockDetector, observation: Any) -> jax.Array:
    """The statistic, a number that orders equal statistics, and whether it was cut short."""
    statistic, is_capped = evaluate_statistic(detector, observation)
    guide = jnp.float32(0)
    if isinstance(detector, Vote) and type(detector).statistic is Vote.statistic:
        # Between two counts of votes, what leads on is the silent receiver nearest to an alarm.
        local = local_statistics(detector.local, observation)[0]
        guide = jnp.where(local < detector.local_threshold, local, -1e30).max()
    return jnp.stack([jnp.clip(statistic, -1e30, 1e30), guide, is_capped])


def stratum_of(stream: Stream) -> jax.Array:
    """A chain has no fixed stratum, so that is one more of its random numbers."""
    below = (REPLICATE * stream.fork(_STRATUM_LABEL).uniform(0)).astype(jnp.int32)
    return jnp.maximum(REPLICATE - 1 - below, 0)


def directory_of(detector: BlockDetector, scenario: BlockScenario) -> Directory:
    """The random numbers on which the statistic depends."""
    detector, scenario = as_float32((detector, scenario))

    def statistic(stream: Stream, detector: BlockDetector, scenario: BlockScenario) -> jax.Array:
        return score(detector, scenario.draw(stream, stratum_of(stream), detector.needs_iq))

    if (key := run_key((detector, scenario))) not in _latest_directory:
        found = survey(statistic, detector, scenario)
        _latest_directory.clear()
        _latest_directory[key] = found
    return _latest_directory[key]


class _Population(NamedTuple):
    tables: Split
    """Of shape (chains, entries), before the copies are made."""
    scores: jax.Array
    parents: jax.Array
    level: jax.Array
    """The statistic and the guide that every chain exceeds."""
    weight: jax.Array
    """The probability of exceeding them."""
    steps: jax.Array
    """For each of the two kinds of move."""
    redraw_share: jax.Array
    spacing: jax.Array
    """About how far the next level will be from this one."""
    tails: jax.Array
    summary: jax.Array
    climbed: jax.Array
    goes_on: jax.Array


class Chains(Simulation):
    """A replicate is one population, which gives the tail at every threshold.

    It keeps to the blocks whose rarest random number has a rarity within `rarities`, and the tails
    are those of such blocks only. A rarity is exponential with mean 1, and small if that number is
    far out in its tail.
    """

    detector: BlockDetector
    scenario: BlockScenario
    directory: Directory
    population: int
    thresholds: np.ndarray
    """In rising order."""
    rarities: np.ndarray
    least_weight: float
    moves: float

    def workload(self) -> Workload:
        each = self.population // REPLICATE
        numbers = numbers_per_trial(self.detector, self.scenario, self.detector.needs_iq)
        numbers += 16 * self.directory.entries
        stored = each * numbers + len(self.thresholds)
        return Workload(each * self.directory.entries, 256, stored, whole_replicate=True)

    @property
    def fields(self) -> tuple[str, ...]:
        return ("value",)

    @property
    def points(self) -> int:
        return len(self.thresholds) + len(SUMMARIES)

    def add_tile(self, tally: Tally, lanes: Lanes) -> Tally:
        assert lanes.shared is not None
        width, always = len(tally.failed), lanes.stratum[0] >= 0
        streams = Stream(*(x[:width] for x in lanes.shared))
        if width == 1:
            values = self._climb(Stream(*(x[0] for x in streams)), always)[:, None]
        else:
            values = jax.vmap(self._climb, (0, None), 1)(streams, always)
        sums = {"value": tally.sums["value"] + REPLICATE * values}
        return tally._replace(sums=sums, failed=tally.failed | jnp.isnan(values).any(0))

    def retry(self) -> Self:
        raise blame_not_a_number(self.detector.name, self.scenario)

    def _climb(self, stream: Stream, always: jax.Array) -> jax.Array:
        chains, (low, high) = jnp.arange(self.population, dtype=jnp.int32), self.rarities
        first = _Population(
            tables=jax.vmap(self._first_table)(stream.fork(0, chains)),
            scores=jnp.zeros((self.population, 3), jnp.float32),
            parents=chains,
            level=jnp.full(2, -jnp.inf, jnp.float32),
            weight=jnp.exp(-low) * -jnp.expm1(low - high),
            steps=jnp.full(2, 0.7, jnp.float32),
            redraw_share=jnp.float32(0.5),
            spacing=jnp.float32(1),
            tails=jnp.zeros(len(self.thresholds), jnp.float32),
            summary=jnp.zeros(3, jnp.float32),
            climbed=jnp.int32(0),
            goes_on=jnp.bool(True),
        )

        def next_level(now: _Population) -> _Population:
            return self._selected(self._moved(now, stream, always), stream)

        last = lax.while_loop(lambda now: now.goes_on, next_level, first)
        return jnp.concatenate([last.tails, last.summary, last.weight[None]])

    def _size_at(self, rarity: jax.Array) -> jax.Array:
        """The squared size at which each entry has this rarity."""
        return -jnp.log(-jnp.expm1(-jnp.asarray(self.directory.shares) * rarity))

    def _first_table(self, stream: Stream) -> Split:
        """An entry's rarity is exponential at the rate of its share, so it has no memory."""
        (low, high), shares = self.rarities, jnp.asarray(self.directory.shares)
        index, own = jnp.arange(len(shares)), stream.derive(0)
        least = low - jnp.log1p(jnp.minimum(own.uniform(0), 1 - 1e-7) * jnp.expm1(low - high))
        rarest = jnp.minimum((shares.cumsum() < own.uniform(1)).sum(), len(shares) - 1)
        beyond = -jnp.log1p(-jnp.minimum(stream.uniform(index), 1 - 1e-7))
        size = jnp.sqrt(self._size_at(least + jnp.where(index == rarest, 0, beyond / shares)))
        return Split(*(size * part for part in Split.of(stream.derive(1).phasor(index))))

    def _scores(self, tables: Split, always: jax.Array) -> jax.Array:
        detector, scenario = self.detector, self.scenario

        def trial(table: Split) -> jax.Array:
            stream = self.directory.stream(table)
            lane = stream, stratum_of(stream)
            return score(detector, observed(scenario, lane, detector.needs_iq, always))

        return map_blocks(
            trial, tables, scenario, detector.needs_iq, detector.in_lockstep, always
        ).T

    def _moved(self, now: _Population, stream: Stream, always: jax.Array) -> _Population:
        """Copy the parents and move them. The first pass only finds the statistics."""
        is_first, index = now.climbed == 0, jnp.arange(self.directory.entries)
        outer, inner = self._size_at(self.rarities[0]), self._size_at(self.rarities[1])

        def propose(table: Split, own: Stream) -> tuple[jax.Array, ...]:
            choices = own.derive(0)
            redraws = choices.uniform(0) < now.redraw_share
            # Steps of many sizes suit chains that are above the level for different reasons.
            step = jnp.where(redraws, now.steps[1], now.steps[0]) * 2 ** (
                2 * choices.uniform(1) - 1
            )
            step = jnp.where(is_first, 0, jnp.minimum(step, 1))
            is_redrawn = own.derive(1).uniform(index) < step**2
            new = jnp.where(redraws, is_redrawn.astype(jnp.float32), step)
            old = jnp.where(redraws, 1 - new, jnp.sqrt(1 - step**2))
            fresh = Split.of(own.complex_normal(index))
            return old * table.real + new * fresh.real, old * table.imag + new * fresh.imag, redraws

        def move_part(part: tuple[jax.Array, Stream]) -> tuple[Split, jax.Array, jax.Array]:
            parents, streams = part

            def move(number: jax.Array, carry: Any) -> Any:
                tables, scores, totals = carry
                owns = streams.fork(number)
                real, imag, redraws = stored(lambda: jax.vmap(propose)(tables, owns), always)
                tried = Split(real, imag)
                found, sizes = self._scores(tried, always), squared_size(tried)
                is_within = (total((sizes >= outer[None]).astype(jnp.float32)) == 0) & (
                    total((sizes >= inner[None]).astype(jnp.float32)) > 0
                )
                is_kept = (
                    is_first | jnp.isnan(found[:, 0]) | (is_within & _exceed(found, now.level))
                )
                is_kept &= ~jnp.isnan(scores[:, 0])
                jump = jnp.minimum(jnp.abs(found[:, 0] - scores[:, 0]) / now.spacing, 1)
                outcomes = jnp.stack([jnp.ones_like(jump), is_kept, is_kept * jump**2], -1)
                kinds = jnp.stack([~redraws, redraws], -1)
                tables, scores = jax.tree.map(
                    lambda new, old: jnp.where(is_kept[:, None], new, old),
                    (tried, found),
                    (tables, scores),
                )
                return tables, scores, totals + kinds[:, None] * outcomes[:, :, None]

            copies = jax.tree.map(lambda x: x[parents], (now.tables, now.scores))
            totals = jnp.zeros((len(parents), 3, 2), jnp.float32)
            return repeat(jnp.where(is_first, 1, self.moves), move, (*copies, totals))

        streams = stream.fork(now.climbed + 1, jnp.arange(self.population))
        parts = jax.tree.map(lambda x: x.reshape(-1, self._together), (now.parents, streams))
        tables, scores, totals = jax.tree.map(
            lambda x: x.reshape(-1, *x.shape[2:]), lax.map(move_part, parts)
        )
        tries, kept, jumps = totals.sum(0)
        steps = now.steps * jnp.exp(1.5 * (kept / jnp.maximum(tries, 1) - _ACCEPTED))
        gains = (jumps / jnp.maximum(tries, 1) + 1e-4) ** 2
        share = jnp.clip(gains[1] / gains.sum(), _LEAST_SHARE, 1 - _LEAST_SHARE)
        return now._replace(
            tables=tables,
            scores=scores,
            steps=jnp.where(is_first, now.steps, jnp.minimum(steps, 1.5)),
            redraw_share=jnp.where(is_first, now.redraw_share, share),
        )

    @property
    def _together(self) -> int:
        """How many chains make their moves at once. A CPU takes as many as fit its cache."""
        most = self.population if is_gpu() else max(_ENTRIES_IN_CACHE // self.directory.entries, 8)
        return max(n for n in range(1, most + 1) if self.population % n == 0)

    def _selected(self, now: _Population, stream: Stream) -> _Population:
        """Read the tails above the old level, and choose the next level and the next parents."""
        count, thresholds = self.population, jnp.asarray(self.thresholds)
        chains = jnp.arange(count)
        ranked, guides = lax.sort((now.scores[:, 0], now.scores[:, 1]), num_keys=2)
        reached = count - jnp.searchsorted(ranked, thresholds, method="scan_unrolled")
        tails = jnp.where(thresholds > now.level[0], now.weight * reached / count, now.tails)

        middle = count // 2 - 1
        # If the upper half is all alike, the level is the last value below it.
        below_top = count - 1 - ((ranked == ranked[-1]) & (guides == guides[-1])).sum()
        place = jnp.clip(below_top, 0, middle)
        level = jnp.stack([ranked[place], guides[place]])
        survive = _exceed(now.scores, level)
        survivors = survive.sum()
        turn = (stream.fork(now.climbed + 1, count).bits(0) >> 1).astype(jnp.int32)
        wanted = (chains + turn % jnp.maximum(survivors, 1)) % jnp.maximum(survivors, 1)
        parents = jnp.searchsorted(survive.cumsum(), wanted + 1, method="scan_unrolled")

        mean, is_first = ranked.mean(), now.climbed == 0
        spread = jnp.abs(ranked - mean).mean()
        summary = jnp.where(is_first, jnp.stack([mean, spread, 0]), now.summary)
        goes_on = (survivors > 0) & (now.weight > self.least_weight) & (level[0] < thresholds[-1])
        goes_on &= (now.climbed < _MOST_LEVELS) & ~jnp.isnan(mean)
        return now._replace(
            parents=jnp.minimum(parents, count - 1).astype(jnp.int32),
            level=level,
            weight=jnp.where(goes_on, now.weight * survivors / count, now.weight),
            spacing=jnp.maximum(ranked[count * 7 // 8] - ranked[middle], 1e-30),
            tails=jnp.where(jnp.isnan(mean), jnp.nan, tails),
            summary=summary.at[2].max(now.scores[:, 2].mean()),
            climbed=now.climbed + 1,
            goes_on=goes_on,
        )


def _exceed(scores: jax.Array, level: jax.Array) -> jax.Array:
    return (scores[:, 0] > level[0]) | ((scores[:, 0] == level[0]) & (scores[:, 1] > level[1]))
