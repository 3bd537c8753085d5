"""What everything that the package returns as an answer can do: print, and convert."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from .cells import Table
from .latex import latex_table
from .listing import Layout, Listing

if TYPE_CHECKING:
    import pandas
    import xarray


class Tabular:
    """Prints as a short table, and converts to pandas, xarray and LaTeX.

    A subclass writes `to_table`, and in `_layout` says what to print of it.
    """

    _dimension: ClassVar[str] = "point"
    """What a row is, which names the axis of `to_xarray`."""

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        # A dataclass replaces an inherited `__repr__` with one that lists every array.
        if "__repr__" not in vars(cls):
            cls.__repr__ = Tabular.__repr__

    def to_table(self) -> Table:
        """Copies of the columns by name. The standard error of `x` is the column `x_se`."""
        raise NotImplementedError

    def to_pandas(self) -> "pandas.DataFrame":
        """The columns of `to_table` as a data frame."""
        import pandas

        return pandas.DataFrame(self.to_table())

    def to_xarray(self) -> "xarray.Dataset":
        """The columns as a dataset, with the run's details as its attributes."""
        table, run = self.to_table(), self._layout().run
        fields = vars(self) if run is None else vars(run) | vars(self)
        details = {
            name: value
            for name, value in fields.items()
            if isinstance(value, str | int | float) and name not in table
        }
        return dataset((self._dimension,), {}, table, details)

    def to_latex(
        self,
        columns: Sequence[str] | str | None = None,
        *,
        rows: Any = None,
        headings: Mapping[str, str] | None = None,
    ) -> str:
        """A `tabular` for the booktabs package, with each value beside its standard error.

        Args:
            columns: Names from `to_table`. By default, those that are printed.
            rows: A slice, a list of places or a mask. By default, all.
            headings: LaTeX to head some of the columns with, by their names. It is not escaped.
        """
        return latex_table(self._table_for_latex(), self._layout(), columns, rows, headings)

    def __repr__(self) -> str:
        return self._listing().text()

    def _repr_html_(self) -> str:
        return self._listing().html()

    def _layout(self) -> Layout:
        return Layout()

    def _table_for_latex(self) -> Table:
        return self.to_table()

    def _listing(self) -> Listing:
        layout = self._layout()
        table = self.to_table() if layout.table is None else layout.table
        return Listing.of(type(self).__name__, layout, table)


def fields_as_row(source: Any, *names: str) -> Table:
    """A table of one row, from attributes that are single values."""
    return {name: np.array([getattr(source, name)]) for name in names}


def dataset(
    dimensions: tuple[str, ...],
    coordinates: Mapping[str, Any],
    arrays: Table,
    details: Mapping[str, Any],
) -> "xarray.Dataset":
    """Arrays that each span all the dimensions, in a form that saves as netCDF."""
    import xarray

    variables = {name: (dimensions, values.copy()) for name, values in arrays.items()}
    # netCDF has no attribute for None, nor for a table such as a scan's example.
    attributes = {
        name: _attribute(value)
        for name, value in details.items()
        if value is not None and np.ndim(value) < 2
    }
    return xarray.Dataset(variables, coordinates, attributes)


def _attribute(value: Any) -> Any:
    """A value in a form that every version of netCDF holds."""
    if isinstance(value, bool):
        return int(value)
    if isinstance(value, int) and abs(value) >= 2**31:
        return float(value) if float(value) == value else str(value)
    if isinstance(value, tuple) and all(isinstance(x, str) for x in value):
        return "\n".join(value)
    return value
