"""Many series in a long table, told apart by labels."""

import operator
import sys
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from ..kernels._grouping import count_groups, deal_rows, sort_groups
from ..kernels._jit import Floats, Ints
from ..kernels._queries import Queries
from .batch import Batch
from .columns import (
    column_keys,
    frame_columns,
    is_column,
    is_dask_frame,
    refuse_dask_frames,
    to_series,
)
from .inputs import as_column, read_numbers, read_predictor, read_weights
from .labels import axis_labels, check_aligned, labels_of, name_of, row_labels
from .stack import paired_weights


@dataclass
class Groups(Batch):
    """The series of a long table, in the order of their labels.

    If y has several columns, each group has a series for each, and `rows` and `length` count the
    cells of y.
    """

    labels: Any  # A pandas Index.
    columns: Any  # A pandas Index of y's columns, or None if y is one.
    is_part: bool = False  # Whether it holds only some groups of a larger table.

    @property
    def may_be_unusable(self) -> bool:  # type: ignore[override]
        return self.is_part

    def in_input_order(self, values: Floats, dropped: float = np.nan) -> Floats:
        return self._scatter(values, dropped).reshape(-1, *self.shape[1:])

    def name(self, s: int) -> str:
        keys = self._keys(s) or []
        return repr(keys[0] if self.columns is None else tuple(keys))

    def find(self, key: Any) -> int:
        if self.columns is None:
            return self._find_group(key)
        if not isinstance(key, tuple) or len(key) != 2:
            raise KeyError(f"y has several columns, so pass a group and a column, not {key!r}.")
        return self._find_group(key[0]) * self.shape[1] + operator.index(
            self.columns.get_loc(key[1])
        )

    def _find_group(self, key: Any) -> int:
        if key in self.labels:
            return operator.index(self.labels.get_loc(key))
        if (place := self._places.get(_comparable(_factorize([key], 1)[1])[0])) is None:
            raise KeyError(f"{key!r} is not one of the fitted `groups`.")
        return place

    def _series_labels(self) -> list[Any]:
        return [self.labels] if self.columns is None else [self.labels, self.columns]

    @cached_property
    def _places(self) -> dict[Any, int]:
        return {label: place for place, label in enumerate(_comparable(self.labels))}

    def queries(self, x: Floats, by: Any) -> tuple[Queries, Ints]:
        """Each x for the series of its own label, and the cell that each answer belongs to."""
        names = list(self.labels.names)
        codes, labels = _factorize(by, x.size, None if None in names else names)
        if labels.dtype == self.labels.dtype and labels.equals(self.labels):
            known = np.arange(len(labels))
        else:
            known = np.array([self._places.get(label, -1) for label in _comparable(labels)], int)
        if (known < 0).any():
            raise ValueError(
                f"by holds {labels[known < 0].tolist()[0]!r}, which is not a fitted group."
            )
        rows, points, count = _group_rows(x, np.append(known, -1)[codes], len(self.labels))
        if self.columns is not None:
            rows, points, count = _for_each_column(rows, points, count, self.shape[1])
        return Queries(points, np.append(0, count.cumsum()), False), rows


def read_groups(x: Any, y: Any, weights: Any, by: Any) -> Groups:
    """Apply the input rule to a long table whose rows are labelled with their series."""
    xs, axis = read_predictor(x, "x")
    xs = as_column(xs, "x")
    ys, columns = read_numbers(y, "y"), None
    if ys.ndim == 2 and len(ys) == xs.size and ys.size:
        columns = _columns_of(y, ys.shape[1])
    elif ys.shape != xs.shape:
        raise ValueError(
            f"y has shape {ys.shape} for {xs.size} rows; with by, pass one value for each row, or "
            "a table of such columns."
        )
    check_aligned(x=x, y=y, weights=weights, by=by)
    codes, labels = _factorize(by, xs.size)
    rows, kept, count = _group_rows(xs, codes, len(labels))
    if not rows.size:
        raise ValueError(f"x and by have no usable row among {xs.size}; pass rows that have both.")
    if columns is not None:
        rows, kept, count = _for_each_column(rows, kept, count, len(columns))
    ws = np.empty(0)
    if weights is not None:
        ws = read_weights(weights if columns is None else paired_weights(x, y, weights, 0))
        if ws.shape != ys.shape:
            ws = as_column(ws, "weights", xs.size).repeat(ys.size // xs.size)
        ws = np.nan_to_num(ws.ravel()[rows], copy=False)
    first = count.cumsum() - count
    return Groups(
        x=kept,
        y=ys.ravel()[rows],
        w=ws,
        x_first=first,
        y_first=first,
        w_first=first,
        count=count,
        rows=rows,
        length=ys.size,
        shape=(len(labels), *ys.shape[1:]),
        axis=axis,
        names=(name_of(x, "x"), name_of(y, "y") if columns is None else "y"),
        relabel=labels_of(y),
        labels=labels,
        columns=columns,
    )


def _columns_of(y: Any, width: int) -> Any:
    import pandas as pd

    names = (axis_labels(y) or [None])[-1]
    return pd.RangeIndex(width) if names is None else pd.Index(names)


def _for_each_column(rows: Ints, x: Floats, count: Ints, width: int) -> tuple[Ints, Floats, Ints]:
    """From `_group_rows`, the same for the cells of a table: by group, then column, then x."""
    own_count = count.repeat(width)
    shifts = own_count.cumsum() - count.cumsum().repeat(width)
    source = np.arange(width * rows.size) - shifts.repeat(own_count)
    column = np.tile(np.arange(width), count.size).repeat(own_count)
    return rows[source] * width + column, x[source], own_count


def as_table(by: Any, *beside: Any) -> Any:
    """A list of columns, such as `[table.a, table.b]`, as a data frame. All else stays as it is.

    If they have no index, it takes that of the columns `beside` it, so as to pair by position.
    """
    if not (isinstance(by, list | tuple) and by):
        return by
    if is_dask_frame(first := by[0]):
        return sys.modules["dask.dataframe"].concat(list(by), axis=1)
    if not (is_column(first) or getattr(first, "ndim", 0) == 1):
        return by
    import pandas as pd

    check_aligned(**{f"by[{k}]": column for k, column in enumerate(by)})
    table = pd.DataFrame({k: _as_labels(column).array for k, column in enumerate(by)})
    names = [name_of(column, str(k)) for k, column in enumerate(by)]
    table = table.set_axis(names, axis=1) if len(set(names)) == len(names) else table
    index: Any = next((own for own in map(row_labels, (*by, *beside)) if own is not None), [])
    return table.set_axis(index) if len(index) == len(table) else table


def _factorize(by: Any, rows: int, names: list[Any] | None = None) -> tuple[Ints, Any]:
    """The position of each row's label among the sorted labels, or -1 if it is missing.

    Of a frame with several columns, those called `names` are used, in that order.
    """
    import pandas as pd

    refuse_dask_frames(by, "by")
    if keys := column_keys(by):
        names = keys if names is None or len(names) == len(keys) == 1 else names
        if any(keys.count(name) != 1 for name in names):
            raise ValueError(f"by has the columns {keys}; pass one of each of {names}.")
        columns = dict(zip(keys, frame_columns(by), strict=True))
        table = pd.DataFrame({k: _as_labels(columns[name]) for k, name in enumerate(names)})
        grouped = table.groupby(list(table.columns), observed=True)
        codes = grouped.ngroup().fillna(-1).to_numpy(np.int64)
        labels = grouped.size().index.set_names(names)
    elif isinstance(by, str) or not hasattr(by, "__len__") or getattr(by, "ndim", 1) != 1:
        raise TypeError(f"by is {by!r:.40}; pass a column of labels, or a data frame of them.")
    else:
        codes, labels = _as_labels(by).factorize(sort=True)
        if name := name_of(by, ""):
            labels.name = name
    if codes.size != rows:
        raise ValueError(f"by has {codes.size} labels for {rows} rows; pass one for each row.")
    return codes, labels


def _as_labels(column: Any) -> Any:
    """A pandas Series, in which periods, and objects such as dates, stay what the user gave."""
    import pandas as pd

    dtype = getattr(column, "dtype", None)
    is_list = isinstance(column, list | tuple)
    is_objects = isinstance(dtype, np.dtype) and dtype.kind == "O"
    first = next(iter(column), None) if is_list or is_objects else None
    if isinstance(first, np.datetime64 | np.timedelta64):
        return to_series(column, "by")  # pandas misreads units such as 6h.
    if is_list:
        labels = pd.Series(column)
        return to_series(column, "by") if labels.dtype.kind == "f" else labels
    if isinstance(dtype, pd.PeriodDtype) or (is_objects and not np.ma.isMaskedArray(column)):
        return pd.Series(getattr(column, "array", column), dtype=dtype)
    return to_series(column, "by")


def _comparable(labels: Any) -> list[tuple[Any, ...]]:
    """Labels that are equal if their values are, whichever library and type they came in."""
    import pandas as pd

    if labels.inferred_type == "mixed" and all(isinstance(label, tuple) for label in labels):
        labels = pd.MultiIndex.from_tuples(labels)
    levels = (labels.get_level_values(k).tolist() for k in range(labels.nlevels))
    return list(zip(*(to_series(level, "by").tolist() for level in levels), strict=True))


def _group_rows(x: Floats, codes: Ints, groups: int) -> tuple[Ints, Floats, Ints]:
    """The rows that have an x and a group, by group and then x; their x; the size of each group."""
    x, codes = np.require(x, None, ["C", "W"]), np.require(codes, np.int64, ["C", "W"])
    count = count_groups(x, codes, groups)
    bounds, unsorted = np.append(0, count.cumsum()), np.zeros(1, np.int64)
    rows, dealt = np.empty(bounds[-1], np.int64), np.empty(bounds[-1])
    deal_rows(x, codes, rows[:0], bounds.copy(), rows, dealt)
    sort_groups(groups, 5.0 * rows.size, bounds, rows, dealt, unsorted)
    if unsorted[0]:
        deal_rows(x, codes, np.argsort(x), bounds, rows, dealt)
    return rows, dealt, count
