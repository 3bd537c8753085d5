"""Write the engine's random words to standard output, for a battery of statistical tests.

python benchmarks/random_bits.py | dieharder -g 200 -a
"""

import argparse
import itertools
import sys

import jax
import numpy as np

from quicksense.engine.montecarlo.simulation import REPLICATE
from quicksense.engine.montecarlo.streams import seed_stream

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--samples", type=int, default=1024, help="words from each realization")
samples = parser.parse_args().samples
lanes = np.arange(max(2**20 // samples, 1), dtype=np.uint32)[:, None]


@jax.jit
def words(first: jax.Array) -> jax.Array:
    realization = first + lanes
    stream = seed_stream(0).fork(realization // REPLICATE, realization % REPLICATE)
    return stream.bits(np.arange(1, samples + 1))


for first in itertools.count(step=len(lanes)):
    sys.stdout.buffer.write(np.asarray(words(np.uint32(first))).data)
