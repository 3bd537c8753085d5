"""The shape that every result has."""

import dataclasses
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from .montecarlo.driver import Run, Stopped

if TYPE_CHECKING:
    import xarray

_REASONS: tuple[Stopped, ...] = ("precision", "realizations", "cells", "interrupted")
"""Why a run stopped, from the reason that promises the most to the one that promises the least."""


def joined(runs: Sequence[Run]) -> Run:
    """Several runs as one, which claims no more than the weakest of them achieved."""
    return Run(
        min(run.realizations for run in runs),
        _REASONS[max(_REASONS.index(run.stopped) for run in runs)],
        runs[0].seed,
        runs[0].device,
        sum(run.seconds for run in runs),
    )


@dataclasses.dataclass(frozen=True)
class Result(Run):
    """Estimates on labelled axes, each `x` with its standard error `x_se`.

    Plain NumPy arrays hold them, so the engine runs where only JAX is installed.
    """

    axes: ClassVar[dict[str, str]]
    """Each axis's name, and the field that holds its values. A list of points has none."""

    def to_table(self) -> dict[str, np.ndarray]:
        """Equal columns with one row per point, as `pandas.DataFrame` takes them."""
        coordinates, estimates, _ = self._parts()
        grids = np.meshgrid(*coordinates.values(), indexing="ij")
        columns = dict(zip(coordinates, grids, strict=True)) | estimates
        return {name: values.ravel() for name, values in columns.items()}

    def to_xarray(self) -> "xarray.Dataset":
        """The estimates as a dataset, with the run's details as its attributes."""
        import xarray

        coordinates, estimates, details = self._parts()
        dimensions = tuple(self.axes) or ("point",)
        variables = {name: (dimensions, values) for name, values in estimates.items()}
        # netCDF has no attribute for None, nor for a table such as a scan's example.
        attributes = {
            name: _attribute(value)
            for name, value in details.items()
            if value is not None and np.ndim(value) < 2
        }
        return xarray.Dataset(variables, coordinates, attributes)

    def _parts(self) -> tuple[dict[str, np.ndarray], dict[str, np.ndarray], dict[str, Any]]:
        fields = dict(vars(self))
        coordinates = {axis: fields.pop(field) for axis, field in self.axes.items()}
        estimates = {name: value for name, value in fields.items() if isinstance(value, np.ndarray)}
        return (
            coordinates,
            estimates,
            {name: fields[name] for name in fields if name not in estimates},
        )


def _attribute(value: Any) -> Any:
    """A value in a form that every version of netCDF holds."""
    if isinstance(value, bool):
        return int(value)
    if isinstance(value, int) and abs(value) >= 2**31:
        return float(value) if float(value) == value else str(value)
    return value
