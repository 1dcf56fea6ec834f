"""The fitted curve and its derivatives at any x."""

from typing import NamedTuple

import numpy as np

from .._jit import Floats, Ints, kernel, step
from .._lanes import if_positive
from .._queries import Queries, series_of
from .._threads import threaded
from .series import Series

_BLOCK = 16  # Points whose binary searches are interleaved, so that their cache misses overlap.
_NEARBY = 64


class Pieces(NamedTuple):
    """The cubic pieces of some fits: the results of FITTED and DERIVATIVES at each row."""

    x: Floats
    series: Series
    fitted: Floats
    derivatives: Floats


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


@step
def _taylor(pieces: Pieces, at: int, d: float, beyond: float, deriv: int) -> tuple[float, float]:
    """A value, and a change in the kernels' units, that give the derivative d right of a row.

    The next row is `beyond` further on. Across a wide gap the terms can be far larger than their
    sum, so they are taken about the nearer of the two rows.
    """
    second, third = pieces.derivatives[3 * at + 1], pieces.derivatives[3 * at + 2]
    if d < 0.0:
        second = third = 0.0
    if deriv >= 2:
        return 0.0, second + d * third if deriv == 2 else third
    turn = beyond < d
    near, second = at + turn, second + turn * (d + beyond) * third
    slope, d = pieces.derivatives[3 * near], if_positive(d - beyond, -beyond, d)
    if deriv == 1:
        return 0.0, slope + d * (second + 0.5 * d * third)
    return pieces.fitted[near], d * (slope + d * (0.5 * second + d * (1 / 6) * third))


@threaded
@kernel
def evaluate(
    first: int, last: int, pieces: Pieces, queries: Queries, deriv: int, out: Floats
) -> None:
    """Answer each query with the curve's derivative of order `deriv`."""
    found, row = np.empty(_BLOCK, np.int64), 0
    s = series_of(queries, first)
    while first < last:
        one, stop = (
            pieces.series[s],
            queries.bounds[s + 1] if queries.bounds[s + 1] < last else last,
        )
        x = pieces.x[one["x_first"] : one["x_first"] + one["count"]]
        points = queries.points[first - queries.bounds[s] * queries.shared :][: stop - first]
        per_x, unit = 1.0 / one["x_unit"], one["y_unit"]
        for _ in range(deriv):
            unit *= per_x
        for start in range(0, points.size if x.size else 0, _BLOCK):
            block = points[start : start + _BLOCK]
            _locate(x, block, row, found)
            for j in range(block.size):
                row = found[j]
                at, d = one["y_first"] + row, (block[j] - x[row]) * per_x
                beyond = (x[row + 1] - block[j]) * per_x if row + 1 < x.size else abs(d)
                value, change = _taylor(pieces, at, d, beyond, deriv)
                out[first + start + j] = value + unit * change
        first, s = stop, s + 1


@kernel
def evaluate_in_place(
    x: Floats, series: Series, fitted: Floats, derivatives: Floats, points: Floats, deriv: int
) -> bool:
    """Replace points by one curve's derivative there, if all are finite.

    It takes the `Pieces` apart, as Python passes plain arrays several times faster than a tuple.
    """
    bounds = np.zeros(2, np.int64)
    for point in points:
        bounds[1] += abs(point) < np.inf
    if bounds[1] == points.size:
        pieces = Pieces(x, series, fitted, derivatives)
        evaluate(points.size, 0.0, pieces, Queries(points, bounds, True), deriv, points)
    return bounds[1] == points.size  # type: ignore[no-any-return]
