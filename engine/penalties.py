"""What a sample of interference and a sample of wasted spectrum cost."""

from typing import TypeVar

import jax
import numpy as np

from ..detectors import checks
from ..detectors.pytree import Pytree

Durations = TypeVar("Durations", float, np.ndarray, jax.Array)


class Penalties(Pytree):
    """Bits lost per sample: GP = interference * DD + waste * DFA."""

    interference: float = 0.5
    waste: float = 0.14

    def __post_init__(self) -> None:
        self.check("interference", lambda x: checks.number("penalties.interference", x, 0, 1e9))
        self.check("waste", lambda x: checks.number("penalties.waste", x, 0, 1e9))

    def total(self, dd: Durations, dfa: Durations) -> Durations:
        """The global penalty of a delay and a false-alarm duration."""
        return self.interference * dd + self.waste * dfa


DEFAULT_PENALTIES = Penalties()
