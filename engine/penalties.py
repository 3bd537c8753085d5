"""What a sample of interference and a sample of wasted spectrum cost."""

import math
from typing import TypeVar

import jax
import numpy as np

from ..detectors.support import checks
from ..detectors.support.pytree import Pytree

Durations = TypeVar("Durations", float, np.ndarray, jax.Array)


class Penalties(Pytree):
    """Bits lost per sample: GP = interference * DD + waste * DFA."""

    interference: float = 0.5
    waste: float = 0.14

    def __post_init__(self) -> None:
        self.check("interference", lambda x: checks.number("penalties.interference", x, 0, 1e9))
        self.check("waste", lambda x: checks.number("penalties.waste", x, 0, 1e9))

    @classmethod
    def from_bands(cls, bands: int, link_snr_db: float = 0) -> "Penalties":
        """The rates lost by a link that spreads its power over `bands` equal sub-bands.

        Interference costs one band's rate. A false alarm costs the rate that is lost by moving
        the same power onto one band fewer.
        """
        bands = checks.whole_number("bands", bands, 1, 10**9)
        snr, others = 10 ** (checks.snr_db(link_snr_db, "link_snr_db") / 10), bands - 1
        one_band = math.log2(1 + snr) / 2
        remaining = others * math.log2(1 + snr * bands / others) / 2 if others else 0
        return cls(one_band, max(bands * one_band - remaining, 0))

    def total(self, dd: Durations, dfa: Durations) -> Durations:
        """The global penalty of a delay and a false-alarm duration."""
        return self.interference * dd + self.waste * dfa


DEFAULT_PENALTIES = Penalties()
