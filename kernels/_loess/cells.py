"""Interpolation on a binary tree of boxes, each with a polynomial through a grid of its own."""

from typing import NamedTuple

import numpy as np

from .._jit import Floats, Ints, kernel
from .._threads import threaded

NODES = 5  # Along each axis. They are evenly spaced, so the halves of a cell reuse its nodes.


class Cells(NamedTuple):
    low: Floats  # A row for each cell.
    high: Floats
    axis: Ints  # That a cell is halved on; -1 for a leaf.
    child: Ints  # The lower half, which the upper follows. In a leaf, its row of nodes, or -1.


@threaded
@kernel
def interpolate(
    first: int, last: int, cells: Cells, values: Floats, points: Floats, out: Floats
) -> None:
    """Interpolate `values[row, node]`, last axis fastest; NaN at points that no grid covers."""
    dimensions = points.shape[1]
    partial = np.empty(values.shape[1])
    for i in range(first, last):
        cell = 0
        while cells.axis[cell] >= 0:
            axis = cells.axis[cell]
            middle = cells.low[cell, axis] / 2 + cells.high[cell, axis] / 2
            cell = cells.child[cell] + int(points[i, axis] >= middle)
        row, size = cells.child[cell], np.uint64(partial.size)
        covered = row >= 0
        for axis in range(dimensions):
            covered &= cells.low[cell, axis] <= points[i, axis] <= cells.high[cell, axis]
        for axis in range(dimensions if covered else 0):
            low, width = cells.low[cell, axis], cells.high[cell, axis] - cells.low[cell, axis]
            t = 4.0 * (points[i, axis] - low) / width if width else 0.0
            left, right = t * (t - 1.0), (t - 3.0) * (t - 4.0)
            l0, l1 = (t - 1.0) * (t - 2.0) * right * (1 / 24), t * (t - 2.0) * right * (-1 / 6)
            l3, l4 = (
                left * (t - 2.0) * (t - 4.0) * (-1 / 6),
                left * (t - 2.0) * (t - 3.0) * (1 / 24),
            )
            l2 = left * right * 0.25
            size //= np.uint64(NODES)
            for k in range(size):
                total = 0.0
                at = np.uint64(k)
                for weight in (l0, l1, l2, l3, l4):
                    total += weight * (partial[at] if axis else values[row, at])
                    at += size
                partial[k] = total
        out[i] = partial[0] if covered else np.nan
