"""The fitted curve and its derivatives at any x."""

import numpy as np

from .._jit import Floats, Ints, kernel, portable, step
from .._threads import threaded
from .series import Series

_BLOCK = 16  # Points whose binary searches are interleaved, so that their cache misses overlap.
_NEARBY = 64


@step
def _locate(x: Floats, points: Floats, guess: int, found: Ints) -> None:
    """For each point the last row at or left of it, or row 0. Sorted points lie near `guess`."""
    start, size = guess, _NEARBY
    for point in points:
        if guess + _NEARBY >= x.size or not x[guess] <= point < x[guess + _NEARBY]:
            start, size = 0, x.size
    for j in range(points.size):
        found[j] = start
    while size > 1:
        half = size // 2
        for j in range(points.size):
            found[j] += half * (x[np.uint64(found[j] + half)] <= points[j])
        size -= half


@threaded
@kernel
def _evaluate(
    first: int,
    last: int,
    knots: Floats,
    series: Series,
    fitted: Floats,
    derivatives: Floats,
    points: Floats,
    deriv: int,
    out: Floats,
) -> None:
    blocks, found, row = (points.size + _BLOCK - 1) // _BLOCK, np.empty(_BLOCK, np.int64), 0
    for item in range(first, last):
        s, start = item // blocks, item % blocks * _BLOCK
        one, block = series[s], points[start : start + _BLOCK]
        x = knots[one["x_first"] : one["x_first"] + one["count"]]
        if one["distinct"] < 2:
            continue
        _locate(x, block, row, found)
        per_x, unit = 1.0 / one["x_unit"], one["y_unit"]
        for j in range(block.size):
            row = found[j]
            at, d = one["y_first"] + row, (block[j] - x[row]) * per_x
            slope, second, third = (
                derivatives[3 * at],
                derivatives[3 * at + 1],
                derivatives[3 * at + 2],
            )
            if d < 0.0:
                second = third = 0.0
            if deriv == 0:
                value = fitted[at] + unit * (d * (slope + d * (0.5 * second + d * (1 / 6) * third)))
            elif deriv == 1:
                value = (slope + d * (second + 0.5 * d * third)) * unit * per_x
            elif deriv == 2:
                value = (second + d * third) * unit * per_x * per_x
            else:
                value = third * unit * per_x * per_x * per_x
            out[s * points.size + start + j] = value


@portable
def evaluate(
    x: Floats,
    series: Series,
    fitted: Floats,
    derivatives: Floats,
    points: Floats,
    deriv: int,
    out: Floats,
) -> None:
    """Fill `out[s * points.size + j]` from the results of FITTED and DERIVATIVES."""
    items = series.size * ((points.size + _BLOCK - 1) // _BLOCK)
    _evaluate(items, 10.0 * _BLOCK * items, x, series, fitted, derivatives, points, deriv, out)
