"""Reading the columns that a formula names from a pandas or polars frame, or from a dict."""

import difflib
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from pandas.api.types import is_list_like

from ..._data.inputs import read_predictor
from ..._data.labels import check_aligned, is_instance

_NUMBERS = {"integer", "floating", "mixed-integer-float", "decimal", "empty"}


@dataclass(frozen=True)
class Table:
    """Columns numbered from 0. A DataFrame would cost more than a small fit does."""

    columns: dict[str, pd.Series]
    rows: int

    def select(self, names: Collection[str]) -> "Table":
        return Table({name: self.columns[name] for name in names}, self.rows)

    def take(self, rows: NDArray[Any]) -> "Table":
        """The rows at these positions."""
        taken = {name: c.take(rows).reset_index(drop=True) for name, c in self.columns.items()}
        return Table(taken, rows.size)

    def where(self, wanted: NDArray[np.bool_]) -> "Table":
        return self if wanted.all() else self.take(np.flatnonzero(wanted))

    def complete_rows(self) -> NDArray[np.bool_]:
        complete = np.ones(self.rows, bool)
        for column in self.columns.values():
            values = bare(column)
            complete &= ~np.asarray(column.array.isna() if values is column else np.isnan(values))
        return complete


def bare(value: Any) -> Any:
    """The array behind a Series of float64, which is quicker to read. Anything else as it is."""
    return value.values if type(value) is pd.Series and value.dtype == np.float64 else value


def column_names(data: Any, argument: str = "data") -> dict[str, Any]:
    """The key of each column of `data`, by its name as text."""
    if isinstance(data, Mapping):
        return {str(key): key for key in data}
    if not isinstance(data, pd.DataFrame) and not is_instance(data, "polars", "DataFrame"):
        raise TypeError(
            f"{argument} is a {type(data).__name__}; "
            "pass a pandas or polars DataFrame, or a dict of columns."
        )
    return {str(key): key for key in data.columns}


def no_such_column(name: str, present: Collection[str], argument: str = "data") -> ValueError:
    near = difflib.get_close_matches(name, present, 1)
    hint = f"did you mean {near[0]!r}?" if near else f"its columns are {list(present)!r:.300}."
    return ValueError(f"{argument} has no column {name!r}; {hint}")


def read_table(data: Any, names: Collection[str], argument: str = "data") -> Table:
    """The named columns, numbered from 0, with numbers as float64 so that no power overflows.

    In a dict, a single value stands for a constant column.
    """
    keys = column_names(data, argument)
    for name in names:
        if name not in keys:
            raise no_such_column(name, keys, argument)
    given = {name: data[keys[name]] for name in names}
    if isinstance(data, Mapping):
        check_aligned(**given)
    rows = max((len(values) for values in given.values() if is_list_like(values)), default=1)
    columns = {
        name: read_column(values if is_list_like(values) else [values] * rows, name)
        for name, values in given.items()
    }
    lengths = {name: len(column) for name, column in columns.items()}
    if len(set(lengths.values())) > 1:
        raise ValueError(f"The columns of {argument} have lengths {lengths}; make them equal.")
    if not columns:
        rows = len(data[next(iter(keys.values()))]) if keys else 0
    return Table(columns, rows)


def read_column(values: Any, name: str) -> pd.Series:
    column = _as_series(values, name)
    if isinstance(column.dtype, pd.ArrowDtype) and column.dtype.kind in "Mm":
        column = column.array.__arrow_array__().to_pandas(date_as_object=False)
    found = pd.api.types.infer_dtype(column) if column.dtype == object else None
    if found in ("datetime", "date"):  # Perhaps with several offsets, as around summer time.
        zone = read_predictor(column, name)[1].time_zone
        return pd.to_datetime(column, utc=True).dt.tz_convert(zone)
    if found in ("boolean", "timedelta"):
        return column.convert_dtypes()
    if isinstance(column.dtype, pd.PeriodDtype):
        return column.dt.to_timestamp()
    if column.dtype.kind in "iufc" or found in _NUMBERS:
        numbers, axis = read_predictor(bare(column), name)
        if not axis.origin:  # Otherwise these are integers that floats cannot tell apart.
            # pandas copies a shared column before it is changed, and NumPy does not.
            shared = isinstance(values, pd.Series) and column.dtype == np.float64
            return column if shared else pd.Series(numbers, copy=True)
    return column


def _as_series(values: Any, name: str) -> pd.Series:
    if isinstance(values, pd.Series):
        return values.reset_index(drop=True)
    if isinstance(values, pd.DataFrame):
        raise ValueError(f"Several columns are named {name!r}; rename all but one.")
    if isinstance(values, np.ndarray) and values.shape[1:] == (1,):
        values = values[:, 0]
    if len(getattr(values, "shape", (0,))) > 1:
        raise ValueError(f"{name} has shape {values.shape}; pass one value for each row.")
    if not is_instance(values, "polars", "Series"):
        return pd.Series(values)
    # Polars' own conversion needs pyarrow.
    if hasattr(values.dtype, "categories") and hasattr(values.dtype.categories, "to_list"):
        codes = values.to_physical().cast(int).fill_null(-1).to_numpy()
        return pd.Series(pd.Categorical.from_codes(codes, values.dtype.categories.to_list()))
    array = values.to_numpy()
    column = pd.Series(array, dtype=object if array.dtype == object else None)
    zone = getattr(values.dtype, "time_zone", None)
    return column.dt.tz_localize("UTC").dt.tz_convert(zone) if zone else column


def holds_labels(dtype: Any) -> bool:
    """Whether a column of this type, once read, is a factor: text, categories or booleans."""
    return dtype.kind in "bOUST"
