"""Searches for the least cost over a product of sorted lists, which they walk by index."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

Index = tuple[int, ...]
Costs = Callable[[np.ndarray], np.ndarray]
"""The cost at each row of indices. It must give the same answer when asked again."""

_MOST_ROUNDS = 40
_WIDENING = 1.5
_LEAST_GAIN = 3e-6


class Window(NamedTuple):
    """Points on one axis, in even steps of `position` around the index `centre`."""

    centre: int
    spacing: float
    points: int

    @classmethod
    def spanning(cls, axis: np.ndarray, ends: np.ndarray, count: int) -> "Window":
        first, last = position(ends)
        centre = np.abs(position(axis) - (first + last) / 2).argmin()
        return cls(int(centre), (last - first) / max(count - 1, 1), count)

    def indices(self, axis: np.ndarray) -> np.ndarray:
        """Where the axis is coarser than the spacing, these are the centre's neighbours."""
        places, steps = position(axis), np.arange(self.points) - self.points // 2
        wanted = np.interp(places[self.centre] + steps * self.spacing, places, range(len(axis)))
        reach = np.maximum(np.abs(wanted.round() - self.centre), np.abs(steps))
        return np.unique(np.clip(self.centre + np.sign(steps) * reach, 0, len(axis) - 1)).astype(
            int
        )


def position(values: np.ndarray) -> np.ndarray:
    """The logarithm up to a constant, continued through 0."""
    return np.arcsinh(1e4 * values)


def product(axes: Sequence[Sequence[int] | np.ndarray]) -> np.ndarray:
    return np.stack(np.meshgrid(*axes, indexing="ij"), -1).reshape(-1, len(axes))


def zoom(
    costs: Costs,
    axes: Sequence[np.ndarray],
    windows: Sequence[Window],
    counts: Index,
    finest: Sequence[float],
) -> Index:
    """Evaluate a small grid, centre the next on its best point, and close in.

    An axis whose best index is on the edge of its window widens instead, so the first windows do
    not bound the answer. Later grids have `counts` points per axis, down to spacings of `finest`.
    """
    for _ in range(_MOST_ROUNDS):
        lines = [window.indices(axis) for window, axis in zip(windows, axes, strict=True)]
        grid = product(lines)
        # On a plateau, staying put ends the search.
        distance = np.abs(grid - [window.centre for window in windows]).sum(1)
        best = grid[np.lexsort((distance, costs(grid)))[0]].tolist()
        later, is_done = [], True
        for at, line, axis, old, count, least in zip(
            best, lines, axes, windows, counts, finest, strict=True
        ):
            is_on_edge = at in (line[0], line[-1]) and at not in (0, len(axis) - 1, old.centre)
            # A long line keeps more in view, as its best index shifts with the other axes.
            factor = _WIDENING if is_on_edge else 0.5 if count < 16 else 0.4
            later.append(Window(at, max(old.spacing * factor, least), count))
            is_done &= not is_on_edge and (old.spacing <= least or bool(np.all(np.diff(line) == 1)))
        windows = later
        if is_done:
            break
    return tuple(window.centre for window in windows)


def descend(cost: Callable[[Index], float], at: Index, axes: Sequence[int], sizes: Index) -> Index:
    """Walk downhill along some axes, with steps that double while they help and then halve."""
    while True:
        start = at
        for axis in axes:
            step = 8
            while step:
                moves = (moved(at, axis, sign * step, sizes) for sign in (1, -1))
                better = next(
                    (move for move in moves if cost(move) < cost(at) * (1 - _LEAST_GAIN)), None
                )
                at, step = (at, step // 2) if better is None else (better, step * 2)
        if at == start or len(axes) == 1:
            return at


def moved(at: Index, axis: int, step: int, sizes: Index) -> Index:
    return (*at[:axis], min(max(at[axis] + step, 0), sizes[axis] - 1), *at[axis + 1 :])


def alternate(
    costs: Costs, at: Index, order: Sequence[int], lines: Callable[[Index], Sequence[np.ndarray]]
) -> Index:
    """Take the best index along each axis in turn, until a whole round changes nothing."""
    for _ in range(_MOST_ROUNDS):
        start = at
        for axis in order:
            line = lines(at)[axis]
            if len(line) > 1:
                grid = product([np.append(i, line) if a == axis else [i] for a, i in enumerate(at)])
                at = tuple(grid[costs(grid).argmin()].tolist())
        if at == start:
            break
    return at
