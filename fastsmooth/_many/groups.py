"""Many series in a long table, told apart by labels."""

import operator
from dataclasses import dataclass
from typing import Any

import numpy as np

from .._inputs import as_column, read_numbers, read_predictor, read_weights
from .._labels import check_aligned, labels_of, name_of
from ..kernels._jit import Floats, Ints
from ..kernels._queries import Queries
from .batch import Batch


@dataclass
class Groups(Batch):
    """The series of a long table, in the order of their labels."""

    labels: Any  # A pandas Index.

    def in_input_order(self, values: Floats, dropped: float = np.nan) -> Floats:
        return self._scatter(values, dropped)

    def name(self, s: int) -> str:
        return repr(self.labels[s : s + 1].tolist()[0])

    def find(self, key: Any) -> int:
        return operator.index(self.labels.get_loc(key))

    def queries(self, x: Floats, by: Any) -> tuple[Queries, Ints]:
        """Each x for the series of its own label, and the row that each answer belongs to."""
        codes, labels = _factorize(by, x.size)
        known = self.labels.get_indexer(labels)
        if (known < 0).any():
            raise ValueError(
                f"by holds {labels[known < 0].tolist()[0]!r}, which is not a fitted group."
            )
        rows, count = _group_rows(x, np.append(known, -1)[codes], self.count.size)
        return Queries(x[rows], np.append(0, count.cumsum()), False), rows


def read_groups(x: Any, y: Any, weights: Any, by: Any) -> Groups:
    """Apply the input rule to a long table whose rows are labelled with their series."""
    xs, axis = read_predictor(x, "x")
    xs = as_column(xs, "x")
    ys = as_column(read_numbers(y, "y"), "y", xs.size)
    check_aligned(x=x, y=y, weights=weights, by=by)
    codes, labels = _factorize(by, xs.size)
    rows, count = _group_rows(xs, codes, len(labels))
    if not rows.size:
        raise ValueError(f"x and by have no usable row among {xs.size}; pass rows that have both.")
    ws = np.empty(0)
    if weights is not None:
        ws = np.nan_to_num(as_column(read_weights(weights), "weights", xs.size)[rows], copy=False)
    first = count.cumsum() - count
    return Groups(
        x=xs[rows],
        y=ys[rows],
        w=ws,
        x_first=first,
        y_first=first,
        w_first=first,
        count=count,
        rows=rows,
        length=xs.size,
        shape=(len(labels),),
        axis=axis,
        names=(name_of(x, "x"), name_of(y, "y")),
        relabel=labels_of(y),
        labels=labels,
    )


def _factorize(by: Any, rows: int) -> tuple[Ints, Any]:
    """The position of each row's label among the sorted labels, or -1 if it is missing."""
    import pandas as pd

    if isinstance(by, pd.DataFrame):
        grouped = by.groupby(list(by.columns), observed=True)
        codes, labels = grouped.ngroup().fillna(-1).to_numpy(np.int64), grouped.size().index
    elif isinstance(by, str) or not hasattr(by, "__len__") or getattr(by, "ndim", 1) != 1:
        raise TypeError(
            f"by is {by!r:.40}; pass a column of labels, or a pandas DataFrame of them."
        )
    else:
        column = by if isinstance(by, list | tuple | pd.Series | np.ndarray) else np.asarray(by)
        codes, labels = pd.Series(column, copy=False).factorize(sort=True)
    if codes.size != rows:
        raise ValueError(f"by has {codes.size} labels for {rows} rows; pass one for each row.")
    return codes, labels


def _group_rows(x: Floats, codes: Ints, groups: int) -> tuple[Ints, Ints]:
    """The rows that have an x and a group, by group and then x; and the size of each group."""
    rows = np.flatnonzero((codes >= 0) & ~np.isnan(x))
    count = np.bincount(codes[rows], minlength=groups)

    def by_group(rows: Ints) -> Ints:
        # One sort of packed keys is several times quicker than a stable argsort.
        bits = rows.size.bit_length()
        keys = codes[rows] << bits | np.arange(rows.size)
        return rows[np.sort(keys) & (1 << bits) - 1]  # type: ignore[no-any-return]

    grouped = by_group(rows)
    falls = np.flatnonzero(np.diff(x[grouped]) < 0) + 1
    if falls.size < groups and np.isin(falls, count.cumsum()).all():
        return grouped, count
    return by_group(rows[np.argsort(x[rows])]), count
