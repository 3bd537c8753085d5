"""Recordings that the tests make for themselves."""

import json

import numpy as np

BURSTS = [(3000, 4000), (9000, 9700)]


def bursty(length=12_000, bursts=BURSTS, snr=8.0, size=12.0, seed=0):
    """Whole numbers that fit in a byte, as I and Q of shape (length, 2)."""
    pairs = np.random.default_rng(seed).standard_normal((length, 2)) * size
    for start, stop in bursts:
        pairs[start:stop] *= (1 + snr) ** 0.5
    return np.clip(pairs.round(), -127, 127)


def joined(pairs):
    return pairs[..., 0] + 1j * pairs[..., 1]


def write_sigmf(stem, data, datatype, captures=None, annotations=(), **overall):
    overall = {f"core:{key}": value for key, value in overall.items()}
    metadata = {
        "global": {"core:datatype": datatype, "core:version": "1.2.0", **overall},
        "captures": captures or [{"core:sample_start": 0}],
        "annotations": list(annotations),
    }
    stem.with_name(overall.get("core:dataset", stem.name + ".sigmf-data")).write_bytes(data)
    stem.with_suffix(".sigmf-meta").write_text(json.dumps(metadata))
    return stem.with_suffix(".sigmf-meta")
