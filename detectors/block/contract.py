"""What a block detector is, built in or written by a user."""

from collections.abc import Sequence
from typing import Any, ClassVar, Literal, Protocol

import jax
import jax.numpy as jnp
import numpy as np

from ..contract import Named, checked_statistic, report_user_error
from ..support.checks import InputError, instance
from ..support.processor import total
from ..support.pytree import Pytree
from ..support.shortcuts import unknown

Observed = Literal["block", "receivers", "pilots"]


class Block(Pytree):
    """What one receiver sees, in units of its nominal noise power.

    With several receivers, each array has one more axis in front.
    """

    samples: int
    energy: jax.Array
    """The sum of |y|^2."""
    correlation: jax.Array | None = None
    """The projection of y on the transmitted waveform at unit norm, with its phase removed."""
    iq: jax.Array | None = None
    """The samples, for a detector that sets `needs_iq`."""
    sensor_noise: jax.Array | None = None
    """Noise that a compressive receiver adds to its measurements, after compression."""

    @classmethod
    def of(cls, iq: jax.Array, **others: Any) -> "Block":
        return cls(len(iq), total(iq.real**2 + iq.imag**2), iq=iq, **others)


class Law(Protocol):
    """What theory knows of a `Block` under one hypothesis. A tail is None where it is unknown."""

    @property
    def samples(self) -> int: ...

    @property
    def is_white_noise(self) -> bool:
        """Whether the samples are Gaussian noise alone, of exactly the nominal power."""
        ...

    @property
    def is_real(self) -> bool: ...

    @property
    def receivers(self) -> Sequence["Law"]: ...

    def energy_tail(self, levels: np.ndarray) -> np.ndarray | None:
        """P(energy >= level), averaged over fading and noise uncertainty."""
        ...

    def correlation_tail(self, levels: np.ndarray, is_coherent: bool) -> np.ndarray | None:
        """The same for sqrt(2) Re(correlation), or if not coherent for |correlation|^2."""
        ...


class BlockDetector(Named):
    """A statistic of a fixed number of samples, as one pure function.

    Declare parameters as dataclass fields and write `statistic`.
    """

    needs_iq: ClassVar[bool] = False
    observes: ClassVar[Observed] = "block"
    own_threshold: ClassVar[float | None] = None
    """The threshold that a Bayesian rule or a vote comes with."""
    in_lockstep: ClassVar[bool] = True
    """False if the work differs much between blocks, so that a CPU should take one at a time."""

    shortcuts: ClassVar = {"tail": unknown}

    def statistic(self, block: Any, /) -> Any:
        """Return one real number, or that and whether an iteration was cut short."""
        raise InputError(f"{type(self).__name__} needs a method statistic(self, block).")

    def tail(self, thresholds: np.ndarray, law: Law) -> np.ndarray | None:
        """Return P(statistic >= threshold) in float64, if theory gives it."""
        return None

    def scratch(self, samples: int) -> int:
        """Return how many numbers a trial keeps, if that is far more than its `samples`."""
        return 0


def check_block_detector(value: Any) -> None:
    instance("The detector", value, BlockDetector, "detectors.energy()")


def evaluate_statistic(detector: BlockDetector, observation: Any) -> tuple[jax.Array, jax.Array]:
    """Return the statistic and whether it was cut short, checking the detector's answer."""
    where = f"{type(detector).__name__}.statistic"
    with report_user_error(where):
        answer = detector.statistic(observation)
    statistic, is_capped = answer if isinstance(answer, tuple) else (answer, False)
    return checked_statistic(where, statistic), jnp.asarray(is_capped, bool)
