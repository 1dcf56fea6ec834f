"""One series, checked and sorted for the kernels, with the way back to the user's rows."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..kernels._jit import Floats, Ints
from ..kernels._status import BAD_VALUE, OK, order_if_clean
from .inputs import NUMBERS, Axis, as_column, is_plain, read_numbers, read_predictor, read_weights
from .labels import Relabel, check_aligned, labels_of, name_of, unlabelled
from .sorting import sort_with_order


@dataclass
class LeftOut:
    """The rows that take no part in the fit: incomplete, or of weight 0."""

    rows: Ints
    x: Floats
    y: Floats
    others: Floats


@dataclass
class Sample:
    """The usable rows in order of x, as contiguous float64 arrays that the user cannot change."""

    x: Floats
    y: Floats
    w: Floats  # Positive; empty when every weight is 1.
    others: Floats  # Further predictors, a column each; usually there are none.
    rows: Ints | None  # Where each row stood in the input; None if that is where it stands now.
    left_out: LeftOut | None
    axis: Axis
    names: tuple[str, str]
    relabel: Relabel

    @property
    def mean_weight(self) -> float:
        return float(self.w.mean()) if self.w.size else 1.0

    def in_input_order(self, used: Floats, left_out: Floats | float = np.nan) -> Floats:
        """Values for the sorted rows and for the rows left out, as one array in input order."""
        if self.rows is None:
            return used.copy()
        spare = 0 if self.left_out is None else self.left_out.rows.size
        values = np.empty((self.rows.size + spare, *used.shape[1:]))
        values[self.rows] = used
        if self.left_out is not None:
            values[self.left_out.rows] = left_out
        return values


def read_sample(x: Any, y: Any, weights: Any, others: Floats | None = None) -> Sample:
    """Apply the input rule to one series. `others` has been read already, and has x's rows."""
    if others is None and (sample := _if_clean(x, y, weights)):
        return sample
    xs, axis = read_predictor(x, "x")
    converted = type(x) is np.ndarray and x.dtype.kind != "f"  # Dates and integers, as a rule.
    if others is None and converted and (sample := _if_clean(xs, y, weights, axis)):
        return sample
    xs = as_column(xs, "x")
    ys = as_column(read_numbers(y, "y"), "y", xs.size)
    ws = np.empty(0) if weights is None else as_column(read_weights(weights), "weights", xs.size)
    others = np.empty((xs.size, 0)) if others is None else others
    check_aligned(x=x, y=y, weights=weights)

    unusable = np.isnan(xs)
    unusable |= np.isnan(ys)
    if ws.size:
        unusable |= ~(ws > 0)
    if others.size:
        unusable |= np.isnan(others).any(axis=1)
    left_out = None
    if np.count_nonzero(unusable):
        spare = unusable.nonzero()[0]
        left_out = LeftOut(spare, xs[spare], ys[spare], others[spare])

    rows = sorted_rows(xs, None if left_out is None else (~unusable).nonzero()[0])
    xs, ys, ws, others = _take(xs, rows), _take(ys, rows), _take(ws, rows), _take(others, rows)
    if xs.size == 0:
        raise ValueError(
            f"x and y have no usable row among {unusable.size}; pass rows where neither is "
            "missing and the weight is above 0."
        )
    if xs[0] == xs[-1] and not others.size:
        raise ValueError(
            f"x has one distinct value among the usable rows, {axis.restore(xs[:1])[0]}; "
            "a curve needs at least two."
        )
    others = others if others.size else np.empty((xs.size, 0))
    names = name_of(x, "x"), name_of(y, "y")
    return Sample(xs, ys, ws, others, rows, left_out, axis, names, labels_of(y))


def _if_clean(x: Any, y: Any, weights: Any, axis: Axis = NUMBERS) -> Sample | None:
    """A short cut for arrays of floats with nothing to leave out or refuse.

    For a small series, the general way would take as long as the fit.
    """
    columns = [x, y] if weights is None else [x, y, weights]
    for k, column in enumerate(columns):
        if type(column) is not np.ndarray or column.shape != (x.size,):
            return None
        if not (is_plain(column) and column.flags.carray):
            if column.dtype.char not in "fd":
                return None
            columns[k] = column.astype(np.float64)
    x, y, w = columns[0], columns[1], np.empty(0) if weights is None else columns[2]
    status = order_if_clean(x, y, w)
    if status == BAD_VALUE:
        return None
    x, rows = (x.copy(), None) if status == OK else sort_with_order(x)
    y, w, none = _take(y, rows), _take(w, rows), np.empty((x.size, 0))
    return Sample(x, y, w, none, rows, None, axis, ("x", "y"), unlabelled)


def sorted_rows(x: Floats, usable: Ints | None) -> Ints | None:
    """The `usable` rows (None for all) in order of x; None if that is all, as they stand."""
    kept = x if usable is None else x[usable]
    if not np.count_nonzero(kept[1:] < kept[:-1]):
        return usable
    order = sort_with_order(kept)[1]
    return order if usable is None else usable[order]


def in_any_order(evaluate_sorted: Callable[[Floats], Floats], points: Floats) -> Floats:
    """Apply a function of sorted points to points in any order."""
    if not np.count_nonzero(points[1:] < points[:-1]):
        return evaluate_sorted(points)
    points, order = sort_with_order(points)
    values = evaluate_sorted(points)
    restored = np.empty_like(values)
    restored[order] = values
    return restored


def _take(column: Floats, rows: Ints | None) -> NDArray[np.float64]:
    return column.copy() if rows is None or not column.size else column.take(rows, axis=0)
