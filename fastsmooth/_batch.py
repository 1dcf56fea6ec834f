"""Many series in flat arrays, sorted by x, with the way back to the user's layout.

Rows with a missing y or a weight of 0 stay in, so that series can share one x. Rows with a missing
x or label are dropped.
"""

import operator
from dataclasses import dataclass
from typing import Any

import numpy as np

from ._inputs import Axis, as_column, read_numbers, read_predictor, read_weights
from ._labels import Relabel, check_aligned, labels_of, name_of, series_labels_of
from ._sample import Sample, read_sample, sorted_rows
from .kernels._jit import Floats, Ints
from .kernels._queries import Queries
from .kernels._threads import share

_SERIES_PER_COPY = 64  # Transposing in blocks keeps both arrays in the cache.


@dataclass
class Batch:
    """Series s is `count[s]` values of x, y and w, from `x_first[s]`, `y_first[s]`, `w_first[s]`."""

    x: Floats
    y: Floats
    w: Floats  # 0 or more; empty when every weight is 1.
    x_first: Ints
    y_first: Ints
    w_first: Ints
    count: Ints
    rows: Ints | None  # Where each kept row stood in the input; None if where it stands now.
    length: int  # Of the input, along x.
    shape: tuple[int, ...]  # Of the results that have one value for each series.
    axis: Axis
    names: tuple[str, str]
    relabel: Relabel

    shares_design = False  # Whether all series have the same x and weights.
    may_be_unusable = False  # Whether it is a block of a larger array, and can be all gaps.

    def in_input_order(self, values: Floats, dropped: float = np.nan) -> Floats:
        """Values for the rows of `y`, in the layout of the user's y."""
        raise NotImplementedError

    def per_series(self, values: Any) -> Any:
        return np.reshape(values, self.shape)

    def name(self, s: int) -> str:
        """What the user calls series s."""
        raise NotImplementedError

    def find(self, key: Any) -> int:
        """The series that the user calls `key`."""
        raise NotImplementedError

    def place_points(self, answers: Floats, shape: tuple[int, ...]) -> Floats:
        """From `answers[series, point]`, an array with the points, of this shape, in x's place."""
        return answers.T.reshape(*shape, -1)

    def sample(self, s: int) -> Sample:
        """Series s by itself, in order of x."""
        x, y, w = (
            values[first[s] :][: self.count[s]]
            for values, first in [
                (self.x, self.x_first),
                (self.y, self.y_first),
                (self.w, self.w_first),
            ]
        )
        sample = read_sample(x, y, w if self.w.size else None)
        sample.axis, sample.names = self.axis, self.names
        return sample

    def _scatter(self, values: Floats, dropped: float) -> Floats:
        if self.rows is None:
            return values
        placed = np.full((*values.shape[:-1], self.length), dropped)
        placed[..., self.rows] = values
        return placed


@dataclass
class Stack(Batch):
    """The series along one axis of an array."""

    along: int
    columns: Any  # The names of a data frame's series, or None.
    relabel_series: Relabel
    corner: tuple[int, ...] | None = None  # Where it starts, if it is a block of a larger array.

    @property
    def shares_design(self) -> bool:  # type: ignore[override]
        return not self.w_first.any()

    @property
    def may_be_unusable(self) -> bool:  # type: ignore[override]
        return self.corner is not None

    def in_input_order(self, values: Floats, dropped: float = np.nan) -> Floats:
        return np.moveaxis(
            self._scatter(values.reshape(*self.shape, self.x.size), dropped), -1, self.along
        )

    def per_series(self, values: Any) -> Any:
        return self.relabel_series(np.reshape(values, self.shape))

    def name(self, s: int) -> str:
        if self.columns is not None:
            return repr(self.columns[s : s + 1].tolist()[0])
        index = [str(at) for at in np.add(np.unravel_index(s, self.shape), self.corner or 0)]
        return f"y[{', '.join([*index[: self.along], ':', *index[self.along :]])}]"

    def find(self, key: Any) -> int:
        if self.columns is not None:
            return operator.index(self.columns.get_loc(key))
        return operator.index(np.arange(self.count.size).reshape(self.shape)[key])

    def place_points(self, answers: Floats, shape: tuple[int, ...]) -> Floats:
        placed = np.moveaxis(answers.reshape(*self.shape, -1), -1, self.along)
        return placed.reshape(self.shape[: self.along] + shape + self.shape[self.along :])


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


def read_stack(x: Any, y: Any, weights: Any, along: int) -> Stack:
    """Apply the input rule to the series that run along one axis of y."""
    (xs, axis), ys = read_predictor(x, "x"), read_numbers(y, "y")
    if xs.ndim > 1 and xs.size != len(xs):
        raise ValueError(
            f"x has shape {xs.shape}; pass one x that all series share, or flatten x and y and "
            "name each row's series with by=."
        )
    xs = as_column(xs, "x")
    check_aligned(x=x, y=y, weights=weights)
    if ys.shape[along] != xs.size or not ys.size:
        raise ValueError(
            f"y has shape {ys.shape} for {xs.size} values of x; pass at least one series, and in "
            "axis= the axis that runs along x."
        )
    known = ~np.isnan(xs)
    rows = sorted_rows(xs, None if known.all() else np.flatnonzero(known))
    kept = xs.copy() if rows is None else xs[rows]
    shape = ys.shape[:along] + ys.shape[along + 1 :]
    y_first = np.arange(ys.size // xs.size) * kept.size
    ws, w_first = np.empty(0), 0 * y_first
    if weights is not None:
        ws = np.nan_to_num(read_weights(weights))
        if ws.shape == xs.shape:
            ws = ws if rows is None else ws[rows]
        elif ws.ndim == ys.ndim and all(
            a in (1, b) for a, b in zip(ws.shape, ys.shape, strict=True)
        ):
            ws, w_first = _series_first(np.broadcast_to(ws, ys.shape), along, rows), y_first
        else:
            raise ValueError(f"weights has shape {ws.shape}; pass {xs.shape}, or y's {ys.shape}.")
    columns, relabel_series = series_labels_of(y, along)
    return Stack(
        *(kept, _series_first(ys, along, rows), ws),
        *(0 * y_first, y_first, w_first, np.full(y_first.size, kept.size)),
        *(rows, xs.size, shape, axis, (name_of(x, "x"), "y"), labels_of(y)),
        *(along, columns, relabel_series),
    )


def _series_first(values: Floats, along: int, rows: Ints | None) -> Floats:
    """A flat copy with one series after the other."""
    source = np.moveaxis(values, along, -1).reshape(-1, values.shape[along])
    copy = np.empty((len(source), source.shape[1] if rows is None else rows.size))

    def copy_series(first: int, last: int) -> None:
        for start in range(first, last, _SERIES_PER_COPY):
            block = slice(start, min(start + _SERIES_PER_COPY, last))
            copy[block] = source[block] if rows is None else source[block][:, rows]

    share(copy_series, len(copy), 2.0 * copy.size)
    return copy.ravel()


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
        *(xs[rows], ys[rows], ws, first, first, first, count, rows, xs.size, (len(labels),)),
        *(axis, (name_of(x, "x"), name_of(y, "y")), labels_of(y), labels),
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
