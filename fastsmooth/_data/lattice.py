"""Values on a grid, checked and sorted along each axis, with the way back to the user's layout."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from ..kernels._jit import Floats, Ints
from .columns import is_instance
from .inputs import Axis, as_column, read_numbers, read_predictor, read_weights
from .labels import (
    Relabel,
    axis_labels,
    check_same_labels,
    in_order_of,
    labels_of,
    laid_out_as,
    name_of,
    row_labels,
    with_dimensions_of,
)
from .sample import sorted_rows


@dataclass
class GridSample:
    """Axis k of `y` runs along the rising coordinates `x[k]`."""

    x: list[Floats]
    y: Floats  # NaN where missing.
    w: Floats | None  # Over `weight_unit`, and 0 where y is missing; None if all are equal.
    weight_unit: float  # The largest weight.
    axes: list[Axis]
    names: list[str]  # Of the axes, and then of y.
    along: tuple[int, ...]  # Where each axis stands in the user's y.
    orders: list[Ints | None]
    relabel: Relabel

    def in_input_layout(self, values: Floats) -> Any:
        for k, order in enumerate(self.orders):
            values = values if order is None else values.take(np.argsort(order), k)
        return self.relabel(np.moveaxis(values, range(values.ndim), self.along))


def read_lattice(x: Any, y: Any, weights: Any, axis: Any, dim: Any) -> GridSample:
    """Apply the input rule to y, whose axes `axis` or `dim` run along the columns in x."""
    if is_instance(y, "xarray", "DataArray"):
        x, weights, axis = _by_dimension(x, y, weights, axis, dim)
    elif dim is not None:
        raise TypeError(
            f"dim is for an xarray DataArray, but y is a {type(y).__name__}; pass axis."
        )
    values = read_numbers(y, "y")
    along = _read_axes(axis, values.ndim)
    if len(x) != len(along):
        raise ValueError(f"x has {len(x)} columns for {len(along)} axes; pass one for each.")
    w = None if weights is None else _read_cell_weights(weights, y, values.shape)
    coordinates, axes, orders, labels = [], [], [], axis_labels(y)
    for k, (column, at) in enumerate(zip(x, along, strict=True)):
        floats, own_axis = read_predictor(column, name := f"x[{k}]")
        floats = as_column(floats, name, values.shape[at])
        check_same_labels(row_labels(column), labels[at] if labels else None, f"{name} and y")
        order = sorted_rows(floats, None)
        floats = floats.copy() if order is None else floats[order]
        if floats.size < 2 or not (floats[1:] > floats[:-1]).all():
            raise ValueError(f"{name} needs two or more values, with none missing or repeated.")
        coordinates.append(floats)
        axes.append(own_axis)
        orders.append(order)

    def in_order(cells: Floats) -> Floats:
        cells = cells.transpose(along)
        for k, order in enumerate(orders):
            cells = cells if order is None else cells.take(order, k)
        return np.array(cells, order="C")

    values = in_order(values)
    w, unit = _scaled(values, None if w is None else in_order(w))
    names = [*(name_of(column, f"x[{k}]") for k, column in enumerate(x)), name_of(y, "y")]
    return GridSample(coordinates, values, w, unit, axes, names, along, orders, labels_of(y))


def _by_dimension(x: Any, y: Any, weights: Any, axis: Any, dim: Any) -> tuple[Any, Any, Any]:
    if dim is not None and axis is not None:
        raise ValueError("axis and dim each say where the grid lies; pass only one of them.")
    if strange := [name for name in dim or () if name not in y.dims]:
        raise ValueError(f"dim holds {strange[0]!r}; pass y's dimensions, {y.dims}.")
    axis = _read_axes(axis if dim is None else tuple(map(y.dims.index, dim)), y.ndim)
    x = [y[y.dims[at]] for at in axis] if x is None else x
    x = [laid_out_as(c, y, "x") if is_instance(c, "xarray", "DataArray") else c for c in x]
    if is_instance(weights, "xarray", "DataArray"):
        weights = with_dimensions_of(weights, y, "weights")
    return x, weights, axis


def _read_axes(axis: Any, ndim: int) -> tuple[int, ...]:
    along: tuple[int, ...] = np.lib.array_utils.normalize_axis_tuple(axis, ndim, "axis")
    if len(along) not in (2, 3):
        raise ValueError(f"axis names {len(along)} axes, but a grid has two or three.")
    if len(along) < ndim:
        raise ValueError(f"y has {ndim} axes, of which {len(along)} are the grid's; fit one grid.")
    return along


def _read_cell_weights(weights: Any, y: Any, shape: tuple[int, ...]) -> Floats:
    w = in_order_of(read_weights(weights), axis_labels(weights), axis_labels(y), "weights")
    if w.ndim != len(shape) or any(a not in (1, b) for a, b in zip(w.shape, shape, strict=True)):
        raise ValueError(f"weights has shape {w.shape}; pass y's {shape}.")
    return np.broadcast_to(w, shape)


def _scaled(values: Floats, w: Floats | None) -> tuple[Floats | None, float]:
    missing = np.isnan(values)
    if w is None and not missing.any():
        return None, 1.0
    w = np.where(missing, 0.0, 1.0 if w is None else np.nan_to_num(w))
    if not (unit := float(w.max())):
        raise ValueError("y has no usable cell; pass some that have a value and a weight above 0.")
    return None if w.min() == unit else w / unit, unit
