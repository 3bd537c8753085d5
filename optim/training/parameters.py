"""The numbers that gradient tuning moves, as one vector with no bounds."""

import functools
import math
import re
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import jax
import numpy as np
import scipy

from ...detectors.contract import Detector, Named
from ...detectors.support import checks
from ...detectors.support.pytree import derived_leaves, unshielded
from ...engine.sequential.smoothed_passage import SmoothedPassage

_LARGEST_LOGIT = 12
"""Any nearer to a bound, float32 could not tell a parameter from it."""
_NEAR_BOUND = 3.5
_OFF_THE_BOUND = 0.01
_MOST_SHOWN = 12
_OCTAVES = (-6, -4, -3, -2, -1, -1 / 2, -1 / 4, -1 / 8, 1 / 8, 1 / 4, 1 / 2, 1, 2, 4, 6)
"""The small ones suit a level in dBm."""


class Parameters:
    """The named fields of a detector.

    A number with one bound is held as the logarithm of its distance from it, and one with two as
    its logit between them. A detector inside another is reached with a dot, as in "detector.p".
    """

    def __init__(self, detector: Detector, names: Sequence[str]) -> None:
        self.detector = detector
        fields = _fields(detector)
        wanted = [names] if isinstance(names, str) else list(names)
        for name in wanted:
            if name not in fields:
                raise checks.InputError(
                    f"{detector.name} has no parameter {name!r} with a gradient. It has: "
                    f"{', '.join(fields) or 'none'}. Fields of type int, bool or str have none."
                )
            owner = functools.reduce(getattr, name.split(".")[:-1], detector)
            for derived in derived_leaves(owner):
                raise checks.InputError(
                    f"{owner.name} works out {derived} in __post_init__, which a gradient in "
                    f"{name} would miss. Make {derived} a property, or work it out in step."
                )
        self.values = {name: field.value for name, field in fields.items() if name in wanted}
        self.names = list(self.values)
        self.first = np.concatenate([np.empty(0), *map(_flat, self.values.values())])
        sizes = [len(_flat(value)) for value in self.values.values()]
        self.owners = np.repeat(np.array(self.names, str), sizes)
        self.low, self.high = (
            np.repeat([float(fields[name].bounds[end]) for name in self.names], sizes)
            for end in (0, 1)
        )
        self.is_between = np.isfinite(self.low) & np.isfinite(self.high)
        self.is_bounded = np.isfinite(self.low) | np.isfinite(self.high)

    def __len__(self) -> int:
        return len(self.first)

    def start(self) -> np.ndarray:
        """The vector of the detector as it was given."""
        above, below = self.first - self.low, self.high - self.first
        room = np.minimum(above, below)
        for place in np.flatnonzero((room < 0) | ((room == 0) & ~self.is_between)):
            raise checks.InputError(
                f"{self.owners[place]} is tuned inside its bounds, so it must start between "
                f"{self.low[place]:g} and {self.high[place]:g}, but it is {self.first[place]:g}."
            )
        with np.errstate(all="ignore"):
            inside = np.where(room == 0, _OFF_THE_BOUND * (above + below), 0)
            logit = np.log((above + inside) / (below + inside))
            return np.select([self.is_between, self.is_bounded], [logit, np.log(room)], self.first)

    def detector_at(self, vector: np.ndarray) -> Detector:
        """Raises `InputError` if the detector refuses these values."""
        numbers, detector = self._plain(vector)[0], self.detector
        for name, like in self.values.items():
            detector = _with_field(detector, name, _shaped(numbers[self.owners == name], like))
        return detector

    def shown(self, vector: np.ndarray) -> dict[str, float]:
        """Each number by name, or for a large field the root mean square of its changes."""
        numbers, found = self._plain(vector)[0], {}
        for name in self.names:
            own, first = numbers[self.owners == name], self.first[self.owners == name]
            if len(own) > _MOST_SHOWN:
                found[f"{name} (rms change)"] = math.sqrt(np.mean((own - first) ** 2))
            elif len(own) > 1:
                found |= {f"{name}[{place}]": x for place, x in enumerate(own.tolist())}
            else:
                found[name] = own.item()
        return found

    def first_values(self) -> str:
        """The start, for a message."""
        if len(self) > _MOST_SHOWN:
            return f"of {', '.join(self.names)}"
        return ", ".join(f"{name} = {x:.4g}" for name, x in self.shown(self.start()).items())

    def positions(self, simulation: SmoothedPassage, wrappers: int) -> tuple[int, ...]:
        """Where these parameters, then the threshold, stand among a simulation's leaves."""
        owner = ".detector" * (1 + wrappers)
        wanted = [*(f"{owner}.{name}" for name in self.names), ".threshold"]
        paths = (jax.tree_util.keystr(path) for path, _ in jax.tree.leaves_with_path(simulation))
        inside = re.compile(rf"({'|'.join(map(re.escape, wanted))})\b")
        return tuple(position for position, path in enumerate(paths) if inside.match(path))

    def derivatives(self, vector: np.ndarray) -> np.ndarray:
        """Of each parameter in its own number of the vector."""
        return self._plain(vector)[1]

    def usual_steps(self, vector: np.ndarray) -> np.ndarray:
        """A change in each number that is large, but not absurd."""
        is_logarithm = self.is_bounded & ~self.is_between
        return np.where(is_logarithm, 1, np.maximum(np.abs(vector), 1)) / 2

    def off_bounds(self, vector: np.ndarray, slopes: np.ndarray) -> np.ndarray | None:
        """The vector with the numbers that lean away from a near bound moved off it, if any do."""
        centre = np.where(self.is_between, 0, self.start())
        offset = vector - centre
        is_near = np.where(self.is_between, abs(offset), -offset) > _NEAR_BOUND + 1
        leans_away = self.is_bounded & is_near & (offset * slopes > 0)
        moved = np.where(leans_away, centre + np.sign(offset) * _NEAR_BOUND, vector)
        return moved if leans_away.any() else None

    def alternatives(self, vector: np.ndarray, places: np.ndarray, jointly: bool) -> np.ndarray:
        """As rows, vectors with parameters up to 64 times as small or as large.

        Each of `places` changes alone, and then all the parameters may change `jointly`.
        """
        octaves = [n * row for row in np.eye(len(self))[places] for n in _OCTAVES]
        if jointly and len(self) > 1:
            # A parameter that does not act is more often too large than too small.
            octaves += [*(8 * scipy.stats.qmc.Halton(len(self), scramble=False).random(40) - 6)]
        factors = 2.0 ** np.reshape(octaves, (-1, len(self)))
        scaled = np.where(factors == 1, vector, np.where(vector, vector, 1) * factors)
        return np.where(self.is_bounded, vector + np.log(factors), scaled)

    def check_finite(self, slopes: np.ndarray) -> None:
        for name in np.append(self.owners, "the threshold")[~np.isfinite(slopes)]:
            raise checks.InputError(
                f"The gradient in {name} is not finite. Look in {self.detector.name} for an "
                "overflow, or for sqrt or log at 0."
            )

    def check_used(self, has_slope: np.ndarray) -> None:
        for name in self.names:
            if not has_slope[self.owners == name].any():
                raise checks.InputError(
                    f"The statistic of {self.detector.name} has no gradient in {name} from the "
                    f"start {self.first_values()}. Start {name} where it acts on the samples. If "
                    "it acts only through comparisons or rounding, sweep over it instead."
                )

    def _plain(self, vector: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The parameters themselves, and their derivatives."""
        share = scipy.special.expit(vector.clip(-_LARGEST_LOGIT, _LARGEST_LOGIT))
        room, width = np.exp(vector.clip(-80, 80)), self.high - self.low
        kinds = [self.is_between, np.isfinite(self.low), np.isfinite(self.high)]
        with np.errstate(invalid="ignore"):
            numbers = [self.low + width * share, self.low + room, self.high - room]
        slopes = [width * share * (1 - share), room, -room]
        return np.select(kinds, numbers, vector), np.select(kinds, slopes, 1.0)


class _Field(NamedTuple):
    value: Any
    bounds: tuple[float, float]


def _fields(detector: Named, prefix: str = "") -> dict[str, _Field]:
    """The fields that hold numbers, in the order of their leaves."""
    found, bounds = {}, _bounds(detector)
    children = jax.tree.leaves_with_path(detector, is_leaf=lambda node: node is not detector)
    for (key,), value in children:
        if isinstance(value, Named):
            found |= _fields(value, f"{prefix}{key.name}.")
        elif jax.tree.leaves(value):
            found[prefix + key.name] = _Field(value, bounds.get(key.name, (-math.inf, math.inf)))
    return found


def _bounds(detector: Named) -> dict[str, tuple[float, float]]:
    found: dict[str, Any] = dict.fromkeys(getattr(detector, "positive", ()), (0.0, math.inf))
    # A detector may have a field of that name for some purpose of its own.
    declared: Any = {} if "bounds" in vars(detector) else getattr(detector, "bounds", {})
    for name, ends in declared.items() if isinstance(declared, Mapping) else [("", ())]:
        ends = np.ravel(ends)
        is_range = ends.shape == (2,) and ends.dtype.kind in "if" and ends[0] < ends[1]
        if name not in vars(detector) or not is_range:
            raise checks.InputError(
                f"The bounds of {detector.name} must give a low and a high end for some of its "
                f'fields, as in {{"memory": (0, 1)}}, but they are {declared!r}. Use math.inf '
                "for an open end."
            )
        found[name] = ends[0], ends[1]
    return found


def _flat(value: Any) -> np.ndarray:
    return np.concatenate([np.ravel(leaf) for leaf in jax.tree.leaves(value)], dtype=float)


def _shaped(numbers: np.ndarray, like: Any) -> Any:
    leaves, structure = jax.tree.flatten(like)
    parts = zip(
        np.split(numbers, np.cumsum([np.size(leaf) for leaf in leaves])), leaves, strict=False
    )
    return structure.unflatten(
        part.reshape(np.shape(leaf)) if np.ndim(leaf) else part.item() for part, leaf in parts
    )


def _with_field(detector: Any, name: str, value: Any) -> Detector:
    field, _, rest = name.partition(".")
    return detector.replace(
        **{field: _with_field(getattr(detector, field), rest, value) if rest else unshielded(value)}
    )
