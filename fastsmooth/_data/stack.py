"""Many series along one axis of an array."""

import operator
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..kernels._jit import Floats, Ints
from ..kernels._status import count_odd
from ..kernels._threads import share
from .batch import Batch
from .columns import is_instance
from .inputs import (
    Axis,
    as_column,
    read_numbers,
    read_predictor,
    read_settings,
    read_unchecked,
    read_weights,
)
from .labels import (
    Relabel,
    axis_labels,
    check_same_labels,
    in_order_of,
    labels_of,
    name_of,
    row_labels,
    series_labels_of,
    with_dimensions_of,
)
from .sample import sorted_rows

# Transposing in blocks keeps both arrays in the cache.
_SERIES_PER_COPY, _VALUES_PER_COPY = 64, 1 << 16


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

    def _by_series(self, setting: Any, name: str) -> Floats:
        layout = self.per_series(np.empty(self.shape))
        if not all(is_instance(value, "xarray", "DataArray") for value in (setting, layout)):
            return super()._by_series(setting, name)
        values = read_settings(with_dimensions_of(setting, layout, name), name)
        return (
            np.broadcast_to(values, self.shape) if _broadcasts(values.shape, self.shape) else values
        )

    def _series_labels(self) -> list[Any]:
        return axis_labels(self.per_series(np.empty(self.shape))) or [self.columns]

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
        placed = np.moveaxis(answers.reshape(*self.shape, answers.shape[1]), -1, self.along)
        return placed.reshape(self.shape[: self.along] + shape + self.shape[self.along :])


def read_stack(x: Any, y: Any, weights: Any, along: int) -> Stack:
    """Apply the input rule to the series that run along one axis of y."""
    ys = read_unchecked(y, "y")
    kept, rows, axis = read_shared_x(x, ys.shape, along)
    weights = paired_weights(x, y, weights, along)
    shape, length = ys.shape[:along] + ys.shape[along + 1 :], ys.shape[along]
    y_first = np.arange(ys.size // length) * kept.size
    ws, w_first = np.empty(0), 0 * y_first
    if weights is not None:
        ws = read_unchecked(weights, "weights")
        if check_weights_shape(ws.shape, ys.shape, along):
            ws = read_weights(ws)
            ws = np.fmax(ws if rows is None else ws[rows], 0.0)  # A missing weight is 0.
        else:
            ws, w_first = _series_first(np.broadcast_to(ws, ys.shape), along, rows, True), y_first
    columns, relabel_series = series_labels_of(y, along)
    return Stack(
        x=kept,
        y=_series_first(ys, along, rows),
        w=ws,
        x_first=0 * y_first,
        y_first=y_first,
        w_first=w_first,
        count=np.full(y_first.size, kept.size),
        rows=rows,
        length=length,
        shape=shape,
        axis=axis,
        names=(name_of(x, "x"), "y"),
        relabel=labels_of(y),
        along=along,
        columns=columns,
        relabel_series=relabel_series,
    )


def read_shared_x(x: Any, shape: tuple[int, ...], along: int) -> tuple[Floats, Ints | None, Axis]:
    """For a y of this shape, the known x in order, the `rows` they stood in, and their axis."""
    xs, axis = read_predictor(x, "x")
    if xs.ndim > 1 and xs.size != len(xs):
        raise ValueError(
            f"x has shape {xs.shape}; pass one x that all series share, or flatten x and y and "
            "name each row's series with by=."
        )
    xs = as_column(xs, "x")
    if shape[along] != xs.size or 0 in shape:
        raise ValueError(
            f"y has shape {shape} for {xs.size} values of x; pass at least one series, and in "
            "axis= the axis that runs along x."
        )
    known = ~np.isnan(xs)
    rows = sorted_rows(xs, None if known.all() else np.flatnonzero(known))
    return xs.copy() if rows is None else xs[rows], rows, axis


def check_weights_shape(own: tuple[int, ...], shape: tuple[int, ...], along: int) -> bool:
    """Whether the weights are one column for all series. If not, they broadcast to y's `shape`."""
    if own != (shape[along],) and not _broadcasts(own, shape):
        raise ValueError(f"weights has shape {own}; pass {(shape[along],)}, or y's {shape}.")
    return len(own) == 1


def paired_weights(x: Any, y: Any, weights: Any, along: int) -> Any:
    """Check the labels along x, and give a frame of weights the order of y's series."""
    wanted, own = axis_labels(y), axis_labels(weights)
    rows = wanted[along] if wanted else None
    check_same_labels(row_labels(x), rows, "x and y")
    if not own:
        return weights
    own_rows = own[along] if len(own) > max(along, 1) else own[0]
    check_same_labels(own_rows, row_labels(x), "weights and x")
    check_same_labels(own_rows, rows, "weights and y")
    if len(own) == 1:
        return weights
    values = read_weights(weights)
    own = [None if k == along or values.shape[k] == 1 else labels for k, labels in enumerate(own)]
    return in_order_of(values, own, wanted, "weights")


def _broadcasts(own: tuple[int, ...], shape: tuple[int, ...]) -> bool:
    return len(own) == len(shape) and all(a in (1, b) for a, b in zip(own, shape, strict=True))


def _series_first(
    values: Floats, along: int, rows: Ints | None, are_weights: bool = False
) -> Floats:
    """A flat copy with one series after the other. A missing weight becomes 0.

    Each block is checked while it is in the cache, which saves reading all the values twice.
    """
    source = np.moveaxis(values, along, -1).reshape(-1, values.shape[along])
    copy = np.empty((len(source), source.shape[1] if rows is None else rows.size))
    step = max(_SERIES_PER_COPY, _VALUES_PER_COPY // max(copy.shape[1], 1))
    odd = [copy.size < source.size]  # Rows that are dropped are checked too.

    def copy_series(first: int, last: int) -> None:
        for start in range(first, last, step):
            block = slice(start, min(start + step, last))
            copy[block] = source[block] if rows is None else source[block][:, rows]
            odd.append(count_odd(copy[block].ravel(), are_weights) > 0)

    share(copy_series, len(copy), 2.0 * copy.size)
    if any(odd):
        read_weights(values) if are_weights else read_numbers(values, "y")
    return copy.ravel()
