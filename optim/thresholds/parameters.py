"""The numbers that gradient tuning moves, as one vector."""

import functools
import re
from collections.abc import Sequence
from typing import Any, NamedTuple

import jax
import numpy as np

from ...detectors.contract import Detector, Named
from ...detectors.support import checks
from ...detectors.support.pytree import derived_leaves
from ...engine.sequential.curve import LARGEST_THRESHOLD
from ...engine.sequential.smoothed import SmoothedPassage
from .spacing import SMALLEST_THRESHOLD


class Parameters:
    """The named fields of a detector, then its threshold. Positive ones are held as logarithms.

    A detector inside another is reached with a dot, as in "detector.p".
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
        sizes = [*(len(_flat(value)) for value in self.values.values()), 1]
        self.owners = np.repeat([*self.names, "the threshold"], sizes)
        self.logged = np.repeat([*(fields[name].positive for name in self.names), True], sizes)

    def pack(self, threshold: float) -> np.ndarray:
        vector = np.concatenate([*map(_flat, self.values.values()), [threshold]])
        for name in self.owners[self.logged & (vector <= 0)]:
            raise checks.InputError(f"{name} is tuned by factors, so it must start above 0.")
        return np.log(vector, out=vector, where=self.logged)

    def unpack(self, vector: np.ndarray) -> tuple[Detector, float]:
        """The detector and the threshold at this point, if it is a valid one."""
        numbers, detector = self._plain(vector), self.detector
        try:
            threshold = checks.number("the threshold", numbers[-1], 0, LARGEST_THRESHOLD)
            for name, like in self.values.items():
                detector = _with_field(detector, name, _shaped(numbers[self.owners == name], like))
        except checks.InputError as error:
            raise checks.InputError(f"Tuning diverged: {error} Lower learning_rate.") from error
        return detector, max(threshold, SMALLEST_THRESHOLD)

    def positions(self, simulation: SmoothedPassage) -> tuple[int, ...]:
        """Where these parameters stand among the leaves of a simulation of a `Standardised`."""
        wanted = [*(f".detector.detector.{name}" for name in self.names), ".threshold"]
        paths = (jax.tree_util.keystr(path) for path, _ in jax.tree.leaves_with_path(simulation))
        inside = re.compile(rf"({'|'.join(map(re.escape, wanted))})\b")
        return tuple(position for position, path in enumerate(paths) if inside.match(path))

    def chain_rule(self, vector: np.ndarray, slopes: np.ndarray) -> np.ndarray:
        """From slopes in the parameters themselves to slopes in the vector."""
        return np.where(self.logged, slopes * self._plain(vector), slopes)

    def check_slopes(self, slopes: np.ndarray, has_moved: np.ndarray, threshold: float) -> None:
        for name in self.owners[~np.isfinite(slopes)]:
            raise checks.InputError(
                f"The gradient in {name} is not finite. Look in {self.detector.name} for an "
                "overflow, or for sqrt or log at 0."
            )
        if not has_moved[-1]:
            raise flat_penalty(threshold)
        for name in self.names:
            if not has_moved[self.owners == name].any():
                raise checks.InputError(
                    f"The statistic of {self.detector.name} has no gradient in {name}: it is "
                    "unused, or acts only through comparisons or rounding. Sweep over it instead."
                )

    def _plain(self, vector: np.ndarray) -> np.ndarray:
        return np.where(self.logged, np.exp(np.minimum(vector, 700)), vector)


def flat_penalty(threshold: float) -> checks.InputError:
    return checks.InputError(
        f"The penalty is flat around the threshold {threshold:.4g}, so it has no gradient there. "
        "Choose another start, or use method=grid."
    )


class _Field(NamedTuple):
    value: Any
    positive: bool


def _fields(detector: Named, prefix: str = "") -> dict[str, _Field]:
    """The fields that hold numbers, in the order of their leaves."""
    found = {}
    children = jax.tree.leaves_with_path(detector, is_leaf=lambda node: node is not detector)
    for (key,), value in children:
        if isinstance(value, Named):
            found |= _fields(value, f"{prefix}{key.name}.")
        elif jax.tree.leaves(value):
            found[prefix + key.name] = _Field(value, key.name in getattr(detector, "positive", ()))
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
        **{field: _with_field(getattr(detector, field), rest, value) if rest else value}
    )
