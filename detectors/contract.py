"""What a sequential detector is, built in or written by a user."""

import contextlib
import math
import re
from collections.abc import Callable, Iterator, Mapping
from typing import Any, ClassVar, Literal, NamedTuple, Self

import jax
import jax.numpy as jnp
import numpy as np

from .support.checks import InputError, choice, instance
from .support.shortcuts import Model, unknown

Extras = dict[str, jax.Array]


class Observation(NamedTuple):
    """What a detector sees in one step."""

    energy: jax.Array
    """The sum of |y|^2 over `samples` samples, divided by the noise power."""
    samples: jax.Array | float = 1.0
    iq: jax.Array | None = None
    """The complex sample, scaled to unit noise power, for a detector that sets `needs_iq`."""
    elapsed: jax.Array | float = 1.0
    """Samples of time since the last observation, sensed or not: the frame size, in frames."""

    def pooled(self) -> "Observation":
        """The energy summed over the receivers, as that many more samples."""
        if not jnp.ndim(self.energy):
            return self
        receivers = len(self.energy)
        iq = self.iq[0] if self.iq is not None and receivers == 1 else None
        return Observation(self.energy.sum(0), self.samples * receivers, iq, self.elapsed)


class Chain(NamedTuple):
    """A statistic that is Markov in one number: x <- max(floor, carry(x) + ln L + drift).

    x is the statistic, or its logarithm on the linear scale. ln L is for a signal at `snr_db`.
    """

    snr_db: float
    drift: float
    start: float
    """What stands for carry(x) at the first sample. No later carry(x) is under 0."""
    carry: Callable[[np.ndarray], np.ndarray]
    """It never falls as x rises."""
    floor: float = -math.inf
    gain: float = 1.0
    """What the energy is multiplied by before it enters ln L."""


class Named(Model):
    @property
    def name(self) -> str:
        """The class's name in snake case, which labels results."""
        return re.sub(r"(?<=.)(?=[A-Z][a-z])|(?<=[a-z])(?=[A-Z])", "_", type(self).__name__).lower()


class Detector(Named):
    """A statistic over one stream of observations, as two pure functions.

    Declare parameters as dataclass fields and write `init` and `step`. Thresholds, batches and
    devices belong to the engine.
    """

    scale: ClassVar[Literal["log", "linear"]] = "log"
    """"log" for a statistic like CUSUM's, "linear" for one that grows like Shiryaev's."""
    bounded: ClassVar[bool] = True
    """Whether the state and the cost of a step stay bounded as the stream grows."""
    needs_iq: ClassVar[bool] = False
    per_receiver: ClassVar[bool] = False
    """Whether `energy` and `iq` hold one value for each receiver. Otherwise energies are summed."""
    tuned: ClassVar[tuple[str, ...]] = ()
    """The fields that `optim.tune` varies beside the threshold, unless it is told otherwise."""
    positive: ClassVar[tuple[str, ...]] = ()
    """Fields that must stay above 0, which tuning therefore changes by factors."""
    bounds: ClassVar[Mapping[str, tuple[float, float]]] = {}
    """The range that tuning keeps a field strictly inside, such as {"memory": (0, 1)}."""

    shortcuts: ClassVar = {"chain": unknown, "mirror": unknown}

    def init(self) -> Any:
        """Return the state before the first observation: any pytree of numbers."""
        raise InputError(f"{type(self).__name__} needs a method init(self) that returns its state.")

    def step(self, state: Any, observation: Observation) -> tuple[Any, ...]:
        """Return `(state, statistic)`, or `(state, statistic, extras)` with a dict of extras."""
        raise InputError(f"{type(self).__name__} needs a method step(self, state, observation).")

    def mirror(self) -> "Detector | None":
        """Return the detector of the signal's disappearance, if there is one."""
        return None

    def mirror_threshold(self, threshold: np.ndarray) -> np.ndarray:
        """Return the mirror's threshold that goes with each of this detector's."""
        return threshold

    def chain(self) -> Chain | None:
        """Return the statistic's recursion if it has this form, which gives it exact curves."""
        return None

    def for_horizon(self, horizon: int) -> Self:
        """Return this detector with a state sized for `horizon` observations."""
        return self

    def enlarged(self) -> Self | None:
        """Return this detector with more room in its state, if it can run out of room.

        A detector that runs out returns NaN, and those streams are run again with this one.
        """
        return None


def check_detector(value: Any) -> None:
    instance("The detector", value, Detector, "detectors.cusum(snr_db=0)")
    choice("A detector's scale", value.scale, ("log", "linear"))


def check_receivers(detector: Detector, receivers: int) -> None:
    if detector.needs_iq and receivers > 1 and not detector.per_receiver:
        raise InputError(
            f"{detector.name} reads one I/Q sample, but there are {receivers} receivers. Join one "
            "for each with a rule such as fusion=soft, or set per_receiver = True in its class."
        )


def design_snr_db(detector: Detector) -> float | None:
    """The one SNR that a detector is designed for, if there is one."""
    snr_db = getattr(detector, "snr_db", None)
    return float(snr_db) if isinstance(snr_db, int | float) else None


def not_a_number(name: str) -> InputError:
    return InputError(
        f"The detector {name} returned NaN as its statistic. Check its parameters, and its code "
        "for 0/0, inf - inf or the log of a negative number."
    )


def advance(
    detector: Detector, state: Any, observation: Observation
) -> tuple[Any, jax.Array, Extras]:
    """Take one step and return `(state, statistic, extras)`, checking the detector's answer."""
    where = f"{type(detector).__name__}.step"
    answer = _step(detector, state, observation)
    state_shapes, new_shapes = jax.tree.map(jnp.shape, (state, answer[0]))
    if state_shapes != new_shapes:
        raise InputError(
            f"{where} must return a state of the shape that init gave, {state_shapes}, "
            f"but it returned {new_shapes}."
        )
    extras = answer[2] if len(answer) == 3 else {}
    return answer[0], checked_statistic(where, answer[1]), extras


def _step(detector: Detector, state: Any, observation: Observation) -> tuple[Any, ...]:
    where = f"{type(detector).__name__}.step"
    if not detector.per_receiver:
        observation = observation.pooled()
    elif not jnp.ndim(observation.energy):
        energy, iq = jax.tree.map(jnp.atleast_1d, (observation.energy, observation.iq))
        observation = observation._replace(energy=energy, iq=iq)
    with report_user_error(where):
        answer = detector.step(state, observation)
    if not isinstance(answer, tuple) or len(answer) not in (2, 3):
        raise InputError(f"{where} must return (state, statistic) or (state, statistic, extras).")
    return answer


def checked_statistic(where: str, statistic: Any) -> jax.Array:
    if not jnp.isscalar(statistic) or isinstance(statistic, str) or jnp.iscomplexobj(statistic):
        raise InputError(
            f"{where} must return one real number as its statistic, but it returned "
            f"{_describe(statistic)}. Reduce it, for example with jnp.max or jnp.abs."
        )
    return jnp.asarray(statistic, jnp.float32)


def example_observation(needs_iq: bool, receivers: int = 1) -> Observation:
    """One that stands for all, where only types and shapes matter."""
    ones = jnp.ones(receivers if receivers > 1 else (), jnp.float32)
    return Observation(ones, iq=ones.astype(jnp.complex64) if needs_iq else None)


def initial_state(detector: Detector, observation: Observation) -> Any:
    """Return `detector.init()` in the types that `step` returns, so that `init` may say 0."""
    with report_user_error(f"{type(detector).__name__}.init"):
        state = jax.tree.map(jnp.asarray, detector.init())
    if detector.per_receiver:
        # `init` does not know how many receivers there are, so it may give one value for all.
        later = jax.eval_shape(lambda: _step(detector, state, observation)[0])
        with contextlib.suppress(ValueError):
            state = jax.tree.map(lambda x, like: jnp.broadcast_to(x, like.shape), state, later)
    stepped = jax.eval_shape(lambda: advance(detector, state, observation)[0])
    return jax.tree.map(lambda leaf, later: leaf.astype(later.dtype), state, stepped)


@contextlib.contextmanager
def report_user_error(method: str) -> Iterator[None]:
    """Report a fault in a detector's own code in one line, in place of JAX's long trace."""
    try:
        yield
    except InputError:
        raise
    except (jax.errors.JAXTypeError, jax.errors.JAXIndexError) as error:
        raise InputError(
            f"{method} uses a traced value where Python needs a fixed one ({type(error).__name__})."
            " Use jnp.where for `if` and jax.numpy for NumPy, and annotate sizes as `int`."
        ) from error
    except Exception as error:
        first_line = str(error).partition("\n")[0]
        raise InputError(f"{method} raised {type(error).__name__}: {first_line}") from error


def _describe(value: Any) -> str:
    if hasattr(value, "shape"):
        return f"{value.dtype} of shape {value.shape}"
    return f"a {type(value).__name__}"
