"""The shape that every result has."""

import dataclasses
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from .display.listing import Layout
from .display.tabular import Tabular, dataset
from .montecarlo.runs import Run

if TYPE_CHECKING:
    import xarray


@dataclasses.dataclass(frozen=True)
class Result(Run, Tabular):
    """Estimates on labelled axes, each `x` with its standard error `x_se`.

    Plain NumPy arrays hold them, so the engine runs where only JAX is installed.
    """

    axes: ClassVar[dict[str, str]]
    """Each axis's name, and the field that holds its values. A list of points has none."""
    in_samples: ClassVar[tuple[str, ...]] = ()
    """The columns that are times. With a `rate`, each `x` also has `x_s`."""

    rate: float | None = dataclasses.field(default=None, kw_only=True)
    """The scenario's samples per second."""

    def __getattr__(self, name: str) -> Any:
        """Every column of the table is an attribute too."""
        if not name.startswith("_") and name != "axes" and "rate" in vars(self):
            coordinates, estimates, _ = self._parts()
            if name in (columns := estimates | coordinates):
                return columns[name]
        raise AttributeError(f"{type(self).__name__} has no attribute {name!r}.")

    def to_table(self) -> dict[str, np.ndarray]:
        """Equal columns with one row per point, as `pandas.DataFrame` takes them."""
        coordinates, estimates, _ = self._parts()
        grids = np.meshgrid(*coordinates.values(), indexing="ij")
        columns = dict(zip(coordinates, grids, strict=True)) | estimates
        return {name: values.flatten() for name, values in columns.items()}

    def to_xarray(self) -> "xarray.Dataset":
        """The estimates as a dataset, with the run's details as its attributes."""
        return dataset(tuple(self.axes) or (self._dimension,), *self._parts())

    def _layout(self) -> Layout:
        return Layout(run=self)

    def _fields(self) -> dict[str, Any]:
        return dict(vars(self))

    def _parts(self) -> tuple[dict[str, np.ndarray], dict[str, np.ndarray], dict[str, Any]]:
        fields = self._fields()
        coordinates = {axis: fields.pop(field) for axis, field in self.axes.items()}
        estimates = {name: value for name, value in fields.items() if isinstance(value, np.ndarray)}
        details = {name: fields[name] for name in fields if name not in estimates}
        grids = np.meshgrid(*coordinates.values(), indexing="ij")
        columns = dict(zip(coordinates, grids, strict=True)) | estimates
        for name in self.in_samples if self.rate else ():
            estimates[f"{name}_s"] = columns[name] / self.rate
            if f"{name}_se" in columns:
                estimates[f"{name}_s_se"] = columns[f"{name}_se"] / self.rate
        return coordinates, estimates, details
