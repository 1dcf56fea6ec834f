"""The fast path for narrow windows: each of a batch's targets takes a lane, and sums every row.

With q = 1 - |u|^3, rounding moves a row's weight q^3 by a few eps q^2. So the sum of w q^2 serves
as each B of `gram`. A target whose bound is too large gets the reach `DOUBTFUL`, as in `sliding`.
"""

import numpy as np

from .._jit import Floats, bare_kernel
from .._lanes import LANES, larger, magnitude, scratch, smaller, splat, store
from .._linking import separate
from .._threads import threaded
from .gram import amplification, derivative, factor, forward, inner
from .sliding import DOUBTFUL, WORK, Rows, bandwidths, give, level_near, take_targets, trusted
from .windows import Window, search, weight_at

WIDEST = 128  # Groups in a window. Sliding is quicker for more.
_MOST_ROWS = 1000  # For a batch. Targets sparser than this are better fitted one by one.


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
    reach: Floats,
) -> None:
    """Fit at some batches of `LANES` sorted targets."""
    (x, w, y), work, widths = rows, scratch(WORK), scratch(LANES)
    start = low = high = 0
    for i in range(first * LANES, min(last * LANES, targets.size), LANES):
        count = min(LANES, targets.size - i)
        x0, x1 = targets[i], targets[i + count - 1]
        if high + _MOST_ROWS < x.size and x[high + _MOST_ROWS] < x1:
            high = search(x, x, x0, 0.0, high)
        if high + _MOST_ROWS < x.size and x[high + _MOST_ROWS] < x1:
            give(work, splat(DOUBTFUL), reach, i, count)
            continue
        start = search(window.x, window.far, x0, 0.0, start)
        t = take_targets(work, targets, i, count)
        h, start = bandwidths(window, work, start)
        store(widths, 0, h)
        low, high = search(x, x, x0, -widths[0], low), search(x, x, x1, widths[LANES - 1], high)
        scale, level = 1.0 / h, level_near(rows, low, high)
        s0 = s1 = s2 = s3 = s4 = t0 = t1 = t2 = bound = splat(0.0)
        for row in range(low, high):
            u = smaller(larger((x[np.uint64(row)] - t) * scale, -1.0), 1.0)
            square = u * u
            q = 1.0 - square * magnitude(u)
            loose = q * q * weight_at(w, row)
            v, excess = loose * q, y[np.uint64(row)] - level
            v1, v2 = v * u, v * square
            bound, s0, s1, s2 = bound + loose, s0 + v, s1 + v1, s2 + v2
            s3, s4 = s3 + v2 * u, s4 + v2 * square
            t0, t1, t2 = t0 + v * excess, t1 + v1 * excess, t2 + v2 * excess
        f, zero = factor((s0, s1, s2, s2, s3, s4), splat(degree)), splat(0.0)
        e, units = derivative(f, zero, zero, scale, deriv)
        give(
            work,
            units * inner(f, e, forward(f, t0, t1, t2)) + (0.0 if deriv else level),
            fit,
            i,
            count,
        )
        e = forward(f, splat(1.0), zero, zero)
        growth = amplification(f, bound, bound, bound)
        give(work, trusted(inner(f, e, e), s0, growth), reach, i, count)
