"""Many series in a long table, told apart by labels."""

import operator
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..kernels._grouping import count_groups, deal_rows, sort_groups
from ..kernels._jit import Floats, Ints
from ..kernels._queries import Queries
from .batch import Batch
from .inputs import as_column, read_numbers, read_predictor, read_weights
from .labels import check_aligned, labels_of, name_of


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
        rows, points, count = _group_rows(x, np.append(known, -1)[codes], self.count.size)
        return Queries(points, np.append(0, count.cumsum()), False), rows


def read_groups(x: Any, y: Any, weights: Any, by: Any) -> Groups:
    """Apply the input rule to a long table whose rows are labelled with their series."""
    xs, axis = read_predictor(x, "x")
    xs = as_column(xs, "x")
    ys = as_column(read_numbers(y, "y"), "y", xs.size)
    check_aligned(x=x, y=y, weights=weights, by=by)
    codes, labels = _factorize(by, xs.size)
    rows, kept, count = _group_rows(xs, codes, len(labels))
    if not rows.size:
        raise ValueError(f"x and by have no usable row among {xs.size}; pass rows that have both.")
    ws = np.empty(0)
    if weights is not None:
        ws = np.nan_to_num(as_column(read_weights(weights), "weights", xs.size)[rows], copy=False)
    first = count.cumsum() - count
    return Groups(
        x=kept,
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
