"""What a Dask worker does with one chunk of a long series.

Arrays that reach a worker may be read-only, so those that go on to a kernel are copied.
"""

from typing import Any

import numpy as np

from ..._data.inputs import Axis, read_numbers, read_weights
from ...kernels._jit import Floats
from ...kernels._spline.chunks import finish_chunk, summarise_chunk
from ...kernels._spline.fit import level_ties
from ...kernels._spline.series import Rows, Series, whole
from ...kernels._spline.sweep import FITTED


def unsorted(where: str) -> ValueError:
    return ValueError(f"x falls {where}; a series in chunks must be sorted by x, so sort it first.")


def _read(axis: Axis, x: Any, y: Any, weights: Any = None) -> tuple[Rows, Any]:
    """A chunk's rows that have an x, and a mask of those."""
    xs, ys = axis.read(x, "x"), read_numbers(y, "y")
    known = ~np.isnan(xs)
    ws = np.empty(0) if weights is None else np.nan_to_num(read_weights(weights)[known], copy=False)
    return Rows(xs[known], ys[known], ws), known


def survey(axis: Axis, number: int, *columns: Any) -> tuple[Series, float]:
    rows = _read(axis, *columns)[0]
    if (rows.x[1:] < rows.x[:-1]).any():
        raise unsorted(f"inside chunk {number}")
    return whole(rows), rows.x[-1] if rows.x.size else np.nan


def summarise(axis: Axis, k: Floats, _: int, chunk: Series, *columns: Any) -> Floats | None:
    rows = _read(axis, *columns)[0]
    return summarise_chunk(rows, chunk.copy(), k.copy()) if rows.x.size else None


def score(
    axis: Axis, k: Floats, want: int, _: int, chunk: Series, ends: Floats, *columns: Any
) -> Floats | None:
    rows = _read(axis, *columns)[0]
    return (
        finish_chunk(rows, chunk.copy(), k.copy(), ends, want, np.empty(0)) if rows.x.size else None
    )


def finish(
    axis: Axis, k: Floats, want: int, _: int, chunk: Series, ends: Floats, *columns: Any
) -> Floats:
    (rows, known), chunk = _read(axis, *columns), chunk.copy()
    out, values = np.empty(rows.x.size), np.full(known.size, np.nan if want == FITTED else 0.0)
    if out.size:
        finish_chunk(rows, chunk, k.copy(), ends, want, out)
    if want == FITTED:
        level_ties(rows, chunk, out)
    values[known] = out
    return values


def predict(
    axis: Axis, k: Floats, _: int, chunk: Series, ends: Floats, points: Floats, *columns: Any
) -> Floats:
    """The points join the chunk as rows without a y."""
    rows, chunk = _read(axis, *columns)[0], chunk.copy()
    order = np.argsort(x := np.append(rows.x, points), kind="stable")
    y, w = (
        np.append(v, np.full(points.size, gap))[order] if v.size else v
        for v, gap in [(rows.y, np.nan), (rows.w, 0.0)]
    )
    chunk["count"], chunk["x_before"] = x.size, np.minimum(chunk["x_before"], points.min())
    fitted = np.empty(x.size)
    finish_chunk(Rows(x[order], y, w), chunk, k.copy(), ends, FITTED, fitted)
    fitted[order] = fitted.copy()
    return fitted[rows.x.size :]
