"""The shape that every result has."""

import dataclasses
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from .driver import Run

if TYPE_CHECKING:
    import xarray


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
        return xarray.Dataset(variables, coordinates, details)

    def _parts(self) -> tuple[dict[str, np.ndarray], dict[str, np.ndarray], dict[str, Any]]:
        fields = dict(vars(self))
        coordinates = {axis: fields.pop(field) for axis, field in self.axes.items()}
        estimates = {name: value for name, value in fields.items() if isinstance(value, np.ndarray)}
        return (
            coordinates,
            estimates,
            {name: fields[name] for name in fields if name not in estimates},
        )
