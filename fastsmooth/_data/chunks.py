"""Reading the arguments that go with a y in Dask chunks. What is in memory is copied."""

from typing import Any, NamedTuple

import dask
import dask.array as da
import numpy as np

from .columns import Column, is_instance, snapshot
from .inputs import Axis, read_predictor
from .labels import Relabel, check_aligned, labels_of
from .stack import paired_weights


class Chunks(NamedTuple):
    """Each block of x is to be read by `axis`, and those of y and the weights as numbers."""

    columns: list[Any]  # x, y and any weights, as Dask arrays with y's chunks.
    axis: Axis
    relabel: Relabel


def read_chunks(x: Any, y: Any, weights: Any) -> Chunks:
    """Apply the input rule to one series whose y is a Dask array, as far as can be done at once."""
    check_aligned(x=x, y=y, weights=weights)
    xs = x if _is_stored(x) else snapshot(x, "x")
    ws = weights if weights is None or _is_stored(weights) else snapshot(weights, "weights")
    columns, axis = _aligned(xs, y, ws), Axis()
    if isinstance(xs, Column):
        axis = _axis_of(xs)
    elif columns[0].dtype.kind != "f":
        axes = dask.compute(*map(dask.delayed(_axis_of), columns[0].to_delayed()))
        axis = next((axis for axis in axes if axis.origin), axes[0])
    return Chunks(columns, axis, labels_of(y))


def read_for_blocks(x: Any, y: Any, weights: Any, along: int) -> tuple[Column, Any, Any]:
    """For many series in blocks: x, any weights for all series, and any Dask array of their own."""
    weights = paired_weights(x, y, weights, along)
    if weights is not None and not (_is_stored(weights) and weights.ndim > 1):
        weights = snapshot(weights, "weights")
    is_shared = weights is None or (isinstance(weights, Column) and weights.values.ndim < 2)
    xs = snapshot(x, "x")
    if xs.values.shape[:1] != (y.shape[along],):
        raise ValueError(
            f"y has shape {y.shape} for {xs.values.size} values of x; set axis= to match."
        )
    return (xs, weights, None) if is_shared else (xs, None, _as_array(weights))


def _is_stored(values: Any) -> bool:
    """Whether it is an array outside memory, such as Dask's or Zarr's, which must stay there."""
    if is_instance(values, "xarray", "DataArray"):
        return values.chunks is not None
    return isinstance(values, np.memmap) or (hasattr(values, "chunks") and hasattr(values, "dtype"))


def _as_array(values: Any) -> Any:
    if not isinstance(values, Column):
        return da.asarray(values)
    array, missing = values.values, values.missing
    return da.from_array(np.ma.array(array, mask=missing) if np.any(missing) else array)


def _axis_of(x: Any) -> Axis:
    return read_predictor(x, "x")[1]


def _aligned(x: Any, y: Any, weights: Any) -> list[Any]:
    """x, y and any weights as Dask arrays with y's chunks."""
    columns = {"x": x, "y": y} | ({} if weights is None else {"weights": weights})
    arrays = {name: _as_array(column) for name, column in columns.items()}
    for name, array in arrays.items():
        if np.isnan(array.size):
            arrays[name] = array = array.copy().compute_chunk_sizes()
    for name, array in arrays.items():
        if array.shape != arrays["y"].shape:
            raise ValueError(
                f"{name} has shape {array.shape} for {arrays['y'].size} rows; "
                "pass one value for each row."
            )
    return [array.rechunk(arrays["y"].chunks) for array in arrays.values()]
