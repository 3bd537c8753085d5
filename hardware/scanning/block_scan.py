"""A block detector's way through a recording, one block after another."""

import math
from collections.abc import Iterator

import jax
import jax.numpy as jnp
import numpy as np

from ...detectors.block.contract import Block, BlockDetector, evaluate_statistic
from ...detectors.contract import not_a_number
from ...detectors.support import checks
from ...detectors.support.processor import map_trials
from ...engine.blocks.calibration import threshold_at
from ...engine.blocks.scenario import BlockScenario
from ...engine.models.parts import samples_of
from ...engine.models.source import keyword
from ...engine.montecarlo.simulation import as_float32
from ...engine.montecarlo.streams import Stream
from ...engine.montecarlo.workers import Threads, available_workers
from ..noise import Noise
from ..recording import Recording, Stretch
from ..resampling import RecordedNoise
from .calibration import Thresholds, noise_replays
from .reach import check_reach, loud_gain
from .scan import Chunk

_CHUNK_SAMPLES = 2**19
_MOST_CALIBRATED_MTFA = 1e8


class _NoiseBlocks(BlockScenario):
    replay: RecordedNoise = keyword(None)
    samples: int = keyword(0)

    @property
    def size(self) -> int:
        return self.samples

    def draw(self, stream: Stream, stratum: jax.Array, needs_iq: bool) -> Block:
        return Block.of(samples_of(self.replay, stream, jnp.arange(self.samples)))


def calibrate_blocks(
    detector: BlockDetector, noise: Noise, samples: int, mtfa: float, seed: int
) -> Thresholds:
    mtfa = checks.number(
        "mtfa", mtfa, 2 * samples, _MOST_CALIBRATED_MTFA, " for blocks of this length"
    )
    ideal, recorded = replays = noise_replays(noise)
    scenarios = (_NoiseBlocks(replay=x, samples=samples, is_occupied=False) for x in replays)
    levels = Thresholds(*(threshold_at(detector, each, samples / mtfa, seed) for each in scenarios))

    def statistics(replay: RecordedNoise, gain: float = 1) -> np.ndarray:
        iq = (replay.table[0] + 1j * replay.table[1]) * math.sqrt(gain)
        return _statistics_of(detector, iq, samples)

    quiet = np.append(statistics(ideal), statistics(recorded))
    check_reach(detector.name, max(levels), quiet, statistics(recorded, loud_gain(recorded)))
    return levels


class BlockScan:
    """A run of blocks that reach the threshold is one interval. A partial block is free."""

    def __init__(
        self, detector: BlockDetector, samples: int, threshold: float, noise: Noise
    ) -> None:
        self.detector, self.samples, self.threshold, self.noise = (
            detector,
            samples,
            threshold,
            noise,
        )

    def chunks(self, recording: Recording, stretch: Stretch) -> Iterator[Chunk]:
        """Flips are at the first sample of a block, and each sample has its block's statistic."""
        span, was_busy = _blocks_in_a_chunk(self.samples) * self.samples, False

        def measure(start: int) -> tuple[int, int, np.ndarray]:
            stop = min(start + span, stretch.stop)
            samples = self.noise.normalised(recording.read(stretch.segment, start, stop))
            whole, spare = divmod(stop - start, self.samples)
            statistics = _statistics_of(self.detector, samples, self.samples)[:whole]
            if np.isnan(statistics).any():
                raise not_a_number(self.detector.name)
            return start, stop, np.append(statistics, [np.nan] * int(spare > 0))

        with Threads(available_workers()) as threads:
            for start, stop, statistics in threads.map(measure, range(*stretch[1:], span)):
                is_busy = statistics >= self.threshold
                flips = start + self.samples * np.flatnonzero(np.diff(is_busy, prepend=was_busy))
                was_busy = is_busy[-1]
                per_sample = np.broadcast_to(statistics[:, None], (len(statistics), self.samples))
                yield Chunk(start, stop, flips, per_sample)


def _blocks_in_a_chunk(samples: int) -> int:
    return 2 ** (max(_CHUNK_SAMPLES // samples, 1).bit_length() - 1)


def _statistics_of(detector: BlockDetector, iq: np.ndarray, samples: int) -> np.ndarray:
    """Those of one chunk's blocks, which `iq` is cut or repeated to fill."""
    blocks = np.resize(iq, (_blocks_in_a_chunk(samples), samples))
    return np.asarray(available_workers().kernel(_statistics)(as_float32(detector), blocks))


def _statistics(detector: BlockDetector, blocks: jax.Array) -> jax.Array:
    def statistic(iq: jax.Array) -> jax.Array:
        return evaluate_statistic(detector, Block.of(iq))[0]

    return map_trials(statistic, blocks, blocks.shape[1], detector.in_lockstep)
