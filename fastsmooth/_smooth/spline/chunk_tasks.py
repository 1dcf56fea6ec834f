"""What a Dask worker does with one chunk of a long series.

Arrays that reach a worker may be read-only, so those that go on to a kernel are copied.
"""

from copy import deepcopy
from typing import Any, NamedTuple

import numpy as np

from ..._data.inputs import Axis, read_numbers, read_weights
from ...kernels._bridges import cross
from ...kernels._jit import Floats
from ...kernels._noise.cells import CellLayout, sum_cells
from ...kernels._spline.chunks import finish_chunk, outer_x, summarise_chunk, usable_rows
from ...kernels._spline.fit import level_ties
from ...kernels._spline.gaps import find_bridges
from ...kernels._spline.series import Rows, Series, whole
from ...kernels._spline.sweep import DERIVATIVES, FITTED, LEVERAGE
from ..noise.variance import VarianceRatios
from ..sweeps import NO_WORK
from .curves import nudged


def unsorted(where: str) -> ValueError:
    return ValueError(f"x falls {where}; a series in chunks must be sorted by x, so sort it first.")


class Reader(NamedTuple):
    axis: Axis
    ratios: VarianceRatios | None = None  # To nudge the weights by.

    def read(self, x: Any, y: Any, weights: Any = None) -> tuple[Rows, Any]:
        """A chunk's rows that have an x, and a mask of those."""
        xs, ys = self.axis.read(x, "x"), read_numbers(y, "y")
        known = ~np.isnan(xs)
        ws = np.empty(0) if weights is None else np.nan_to_num(read_weights(weights)[known])
        rows = Rows(xs[known], ys[known], ws)
        if self.ratios is not None:
            rows = nudged(rows, whole(rows), deepcopy(self.ratios))[0]
        return rows, known


def survey(reader: Reader, number: int, *columns: Any) -> tuple[Series, float, Floats]:
    rows = reader.read(*columns)[0]
    if (rows.x[1:] < rows.x[:-1]).any():
        raise unsorted(f"inside chunk {number}")
    return whole(rows), rows.x[-1] if rows.x.size else np.nan, outer_x(rows)


def summarise(reader: Reader, k: Floats, _: int, chunk: Series, *columns: Any) -> Floats | None:
    rows = reader.read(*columns)[0]
    return summarise_chunk(rows, chunk.copy(), k.copy()) if rows.x.size else None


def score(
    want: int, reader: Reader, k: Floats, _: int, chunk: Series, ends: Floats, *columns: Any
) -> Floats | None:
    rows = reader.read(*columns)[0]
    return finish_chunk(rows, chunk.copy(), k.copy(), ends, want, NO_WORK) if rows.x.size else None


def _at_rows(want: int, rows: Rows, chunk: Series, k: Floats, ends: Floats) -> Floats:
    out, chunk = np.empty(rows.x.size * (3 if want == DERIVATIVES else 1)), chunk.copy()
    if out.size:
        finish_chunk(rows, chunk, k.copy(), ends, want, out)
    if want == FITTED:
        level_ties(rows, chunk, out)
    return out


def finish(
    want: int,
    bridges: Floats,
    reader: Reader,
    k: Floats,
    _: int,
    chunk: Series,
    ends: Floats,
    *columns: Any,
) -> Floats:
    rows, known = reader.read(*columns)
    values = np.full(known.size, np.nan if want == FITTED else 0.0)
    own = _at_rows(want, rows, chunk, k, ends)
    cross(bridges.copy(), rows.x, 0, own)
    values[known] = own
    return values


def gaps(
    reader: Reader, k: Floats, _: int, chunk: Series, ends: Floats, *columns: Any
) -> tuple[Floats, Floats]:
    """Its inner bridges; and x, the fit and its derivatives at its outermost usable rows."""
    rows = reader.read(*columns)[0]
    fitted, derivatives = (_at_rows(want, rows, chunk, k, ends) for want in (FITTED, DERIVATIVES))
    used = usable_rows(rows)
    outer = used[[0, -1]] if used.size else used
    edges = np.column_stack([rows.x[outer], fitted[outer], derivatives.reshape(-1, 3)[outer]])
    return find_bridges(rows, chunk.copy(), fitted, derivatives, np.zeros(1), NO_WORK), edges


def cells(
    layout: CellLayout,
    with_leverage: bool,
    reader: Reader,
    k: Floats,
    _: int,
    chunk: Series,
    ends: Floats,
    first_knot: int,
    *columns: Any,
) -> Floats:
    rows = reader.read(*columns)[0]
    fitted = _at_rows(FITTED, rows, chunk, k, ends)
    leverage = _at_rows(LEVERAGE, rows, chunk, k, ends) if with_leverage else NO_WORK
    return sum_cells(rows, chunk.copy(), deepcopy(layout), fitted, leverage, int(first_knot))


def predict(
    want: int,
    reader: Reader,
    k: Floats,
    _: int,
    chunk: Series,
    ends: Floats,
    points: Floats,
    *columns: Any,
) -> Floats:
    """The points join the chunk as rows without a y."""
    rows, chunk = reader.read(*columns)[0], chunk.copy()
    order = np.argsort(x := np.append(rows.x, points), kind="stable")
    y, w = (
        np.append(v, np.full(points.size, gap))[order] if v.size else v
        for v, gap in [(rows.y, np.nan), (rows.w, 0.0)]
    )
    chunk["count"], chunk["x_before"] = x.size, np.minimum(chunk["x_before"], points.min())
    values = np.empty(x.size)
    values[order] = _at_rows(want, Rows(x[order], y, w), chunk, k, ends)
    return values[rows.x.size :]
