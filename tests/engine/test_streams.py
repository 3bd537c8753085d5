import jax
import numpy as np
import pytest
from scipy import stats

from quicksense.engine.montecarlo.streams import derived_seed, seed_stream

INDEX = np.arange(1, 1001)[:, None]


def lanes(seed=0, count=4000):
    return seed_stream(seed).fork(np.arange(count) // 100, np.arange(count) % 100)


def test_keys_are_threefry_by_its_published_test_vector():
    key = seed_stream(0x13198A2E03707344).fork(np.uint32(0x243F6A88), np.uint32(0x85A308D3))
    assert (int(key.first), int(key.second)) == (0xC4923A9C, 0x483DF7A0)


def test_samples_never_change_between_releases():
    first, second = map(int, seed_stream(7).fork(3, 4))
    word = (first + 5 * 0x9E3779B9) % 2**32
    word = ((word ^ word >> 17) * 0xED5AD4BB + second) % 2**32
    word = (word ^ word >> 11) * 0xAC4C1B51 % 2**32
    word = (word ^ word >> 15) * 0x31848BAB % 2**32
    assert int(seed_stream(7).fork(3, 4).bits(5)) == word ^ word >> 14


def test_exponentials_follow_their_law():
    samples = np.asarray(lanes().exponential(INDEX), float).ravel()
    assert stats.kstest(samples, "expon").pvalue > 1e-3
    assert abs(samples.mean() - 1) < 4 / np.sqrt(samples.size)


def test_the_tail_reaches_past_what_23_bits_allow():
    stream = lanes(count=1000)
    count = jax.jit(lambda start: (stream.exponential(start + INDEX) > 16).sum())
    found, expected = sum(int(count(1000 * n)) for n in range(400)), 4e8 * np.exp(-16)
    assert abs(found - expected) < 4 * np.sqrt(expected)


@pytest.mark.parametrize("neighbour", ["sample", "sample 256", "stratum", "replicate", "seed"])
def test_neighbours_are_independent(neighbour):
    bits = np.asarray(lanes().bits(INDEX))
    other = {
        "sample": lambda: np.roll(bits, 1, 0),
        "sample 256": lambda: np.roll(bits, 256, 0),
        "stratum": lambda: np.roll(bits, 1, 1),
        "replicate": lambda: np.roll(bits, 100, 1),
        "seed": lambda: np.asarray(lanes(seed=1).bits(INDEX)),
    }[neighbour]()
    for shift in (0, 24):
        pairs = (bits >> shift & 255) * 256 + (other >> shift & 255)
        assert stats.chisquare(np.bincount(pairs.ravel(), minlength=2**16)).pvalue > 1e-4


def test_derived_seeds_do_not_collide():
    seeds = [derived_seed(seed, label) for seed in range(30) for label in range(30)]
    assert len({*seeds, *range(30)}) == 930
