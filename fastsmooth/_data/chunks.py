"""One series in Dask chunks: its columns, chunked alike, and the axis of its x."""

from typing import Any, NamedTuple

import dask
import dask.array as da
import numpy as np

from .inputs import Axis, read_predictor
from .labels import Relabel, labels_of


class Chunks(NamedTuple):
    """Each block of x is to be read by `axis`, and those of y and the weights as numbers."""

    columns: list[Any]  # x, y and any weights, as Dask arrays with y's chunks.
    axis: Axis
    relabel: Relabel


def read_chunks(x: Any, y: Any, weights: Any) -> Chunks:
    """Apply the input rule to one series whose y is a Dask array, as far as can be done at once."""
    columns, axis = _aligned(x, y, weights), Axis()
    if columns[0].dtype.kind != "f":
        axes = dask.compute(*map(dask.delayed(_axis_of), columns[0].to_delayed()))
        axis = next((axis for axis in axes if axis.origin), axes[0])
    return Chunks(columns, axis, labels_of(y))


def _axis_of(x: Any) -> Axis:
    return read_predictor(x, "x")[1]


def _aligned(x: Any, y: Any, weights: Any) -> list[Any]:
    """x, y and any weights as Dask arrays with y's chunks."""
    columns = {"x": x, "y": y} | ({} if weights is None else {"weights": weights})
    arrays = {name: da.asarray(column) for name, column in columns.items()}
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
