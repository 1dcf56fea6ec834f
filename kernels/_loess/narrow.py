"""The direct path, for narrow windows: each of a batch's targets takes a lane, and sums every row.

With q = 1 - |u|^3, rounding moves a row's weight q^3 by a few eps q^2. So the sum of w q^2 serves
as each B of `gram`. It is at most the geometric mean of the sums of w and of w q^3, which saves a
register. A target whose bound is too large gets the unit leverage `DOUBTFUL`.
"""

import numpy as np

from .._jit import Floats, bare_kernel, step
from .._lanes import (
    LANES,
    Real,
    count_above,
    give,
    lanes_from,
    larger,
    load,
    magnitude,
    root,
    scratch,
    splat,
    store,
)
from .._linking import separate
from .._threads import threaded
from .batches import DOUBTFUL, Rows, bandwidths, level_near, trusted
from .gram import amplification, derivative, factor, forward, inner
from .windows import Window, search

WIDEST = 96  # Groups in a window. Sliding is quicker for more.
_MOST_ROWS = 1000  # For a batch. Targets sparser than this are better fitted one by one.


@step
def _move_edge(x: Floats, target: float, offset: float, row: int) -> int:
    """`search` for an edge that has mostly moved up a little. Counting mispredicts no branch."""
    if 0 < row <= x.size - 2 * LANES and x[np.uint64(row - 1)] - target < offset:
        below = count_above(offset - (load(x, row) - target), 0.0)
        below += count_above(offset - (load(x, row + LANES) - target), 0.0)
        if below < 2 * LANES:
            return row + below
    return search(x, x, target, offset, row)


@step
def _sum_rows(
    rows: Rows, weights: Floats, low: int, high: int, t: Real, scale: Real, level: float,
    is_quadratic: bool,
) -> tuple[tuple[Real, ...], float]:  # fmt: skip
    """The sums of w q^3 u^k and of w q^3 y u^k, and that of w. There may be one weight for all."""
    (x, w, y), total = rows, 0.0
    s0 = s1 = s2 = s3 = s4 = t0 = t1 = t2 = splat(0.0)
    for row in range(low, high):
        # If u is so large that its powers overflow, the NaN leaves the target in doubt.
        u, weight = (x[np.uint64(row)] - t) * scale, weights[np.uint64(row * (w.size > 0))]
        square = u * u
        q = larger(1.0 - square * magnitude(u), 0.0)
        v, total = (q * q) * (q * weight), total + weight
        v2, vy = v * square, v * (y[np.uint64(row)] - level)
        s0, s1, s2, t0, t1 = s0 + v, s1 + v * u, s2 + v2, t0 + vy, t1 + vy * u
        if is_quadratic:
            s3, s4, t2 = s3 + v2 * u, s4 + v2 * square, t2 + vy * square
    return (s0, s1, s2, s3, s4, t0, t1, t2), total


@threaded
@separate
@bare_kernel
def sum_narrow(
    first: int,
    last: int,
    rows: Rows,
    window: Window,
    targets: Floats,
    degree: int,
    deriv: int,
    fit: Floats,
    unit_leverage: Floats,
) -> None:
    """Fit at some batches of `LANES` sorted targets."""
    (x, w, _), widths, one, end = rows, scratch(LANES), scratch(1), targets.size
    one[0], weights = 1.0, w if w.size else one
    start = low = high = 0
    for i in range(first * LANES, min(last * LANES, end), LANES):
        x0, x1 = targets[i], targets[min(i + LANES, end) - 1]
        if high + _MOST_ROWS < x.size and x[high + _MOST_ROWS] < x1:
            high = search(x, x, x0, 0.0, high)
        if high + _MOST_ROWS < x.size and x[high + _MOST_ROWS] < x1:
            give(splat(DOUBTFUL), unit_leverage, i, end)
            continue
        start = search(window.x, window.far, x0, 0.0, start)
        t = lanes_from(targets, i, end)
        h, start = bandwidths(window, t, x1, start)
        store(widths, 0, h)
        low, high = _move_edge(x, x0, -widths[0], low), _move_edge(x, x1, widths[LANES - 1], high)
        scale, level = 1.0 / h, level_near(rows, low, high)
        if degree == 2:  # A constant, so that each loop is compiled without the test.
            sums, total = _sum_rows(rows, weights, low, high, t, scale, level, True)
        else:
            sums, total = _sum_rows(rows, weights, low, high, t, scale, level, False)
        s0, s1, s2, s3, s4, t0, t1, t2 = sums
        bound = root(s0 * total)
        f, zero = factor((s0, s1, s2, s2, s3, s4), splat(degree)), splat(0.0)
        e, units = derivative(f, zero, zero, scale, deriv)
        value = units * inner(f, e, forward(f, t0, t1, t2))
        give(value + (0.0 if deriv else level), fit, i, end)
        e = forward(f, splat(1.0), zero, zero)
        give(
            trusted(inner(f, e, e), s0, amplification(f, bound, bound, bound)),
            unit_leverage,
            i,
            end,
        )
