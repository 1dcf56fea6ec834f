"""Standard errors from sliding power sums, in the notation of `sliding`.

The fit's weight on a row is w K(u) g'p, with K the tricube, p = (1, t, t^2) and g = inv(G) e. Its
variance is therefore g' S g, where S sums v K^2 p p'. K^2 has degree 18 on each side of the target,
so a second set of streams carries the sums of v t^k, for k up to 22.

The terms of K^2 add up to at most C(t)^2 in absolute value. So the variance is off by at most
eps C(T)^2 (sum of |g[i]| sqrt(A[2 i]))^2, where now T^18 = A[22] / A[4].
"""

import math

import numpy as np

from .._jit import Floats, bare_kernel, step
from .._lanes import LANES, Real, if_positive, load, magnitude, root, scratch, splat, store
from .._linking import separate
from .._threads import threaded
from .gram import Three, backward, derivative
from .sliding import (
    DOUBTFUL,
    NO_RUN,
    WORK,
    Rows,
    absolute_sum,
    bandwidths,
    factor_sums,
    give,
    new_run,
    outruns,
    power_sums,
    start_streams,
    sum_windows,
    take_targets,
)
from .windows import Window

_LIMIT = 3e7  # On that bound over eps and the variance: 1e-6 of it.
_TERMS = 19
_POWERS = _TERMS * LANES

# K^2 is the sum of (-1)^m C(6, m) |u|^(3 m). These are its terms in r^(3 m) o^(3 m - j) t^j.
_EXPANSION = np.array(
    [[(-1.0) ** m * math.comb(6, m) * math.comb(3 * m, j) for j in range(_TERMS)] for m in range(7)]
)


@step
def _variance(work: Floats, of_o: Floats, t: Real, r: Real, g: Three) -> Real:
    """g' S g, or `DOUBTFUL`. `of_o` is room for the powers of o."""
    power, r3 = splat(1.0), r * r * r
    for k in range(_TERMS):
        store(of_o, k * LANES, power)
        power *= 0.0 - t
    s0 = s1 = s2 = s3 = s4 = splat(0.0)
    of_r = splat(1.0)
    for m in range(7):
        for j in range(3 * m + 1):
            term = _EXPANSION[m, j] * of_r * load(of_o, (3 * m - j) * LANES)
            s0 = s0 + term * power_sums(work, j, m % 2)
            s1 = s1 + term * power_sums(work, j + 1, m % 2)
            s2 = s2 + term * power_sums(work, j + 2, m % 2)
            s3 = s3 + term * power_sums(work, j + 3, m % 2)
            s4 = s4 + term * power_sums(work, j + 4, m % 2)
        of_r *= r3
    g0, g1, g2 = g
    total = g0 * (g0 * s0 + 2.0 * (g1 * s1 + g2 * s2)) + g1 * (g1 * s2 + 2.0 * g2 * s3)
    total += g2 * g2 * s4

    extent = r * (magnitude(t) + math.pow(absolute_sum(work, 22) / absolute_sum(work, 4), 1 / 18))
    terms, size = 1.0 + extent * extent * extent, splat(0.0)
    for k, part in enumerate(g):
        size += magnitude(part) * math.sqrt(absolute_sum(work, 2 * k))
    size *= terms * terms * terms
    return if_positive(_LIMIT * total - size * size, total, DOUBTFUL)


@threaded
@separate
@bare_kernel
def slide_errors(
    first: int,
    last: int,
    pieces: int,
    rows: Rows,
    window: Window,
    targets: Floats,
    degree: int,
    deriv: int,
    errors: Floats,
) -> None:
    """Standard errors at sorted targets, or `DOUBTFUL`, where the rows' y are v / w."""
    work, squares, of_o = scratch(WORK), scratch(WORK), scratch(_POWERS)
    for piece in range(first, last):
        begin, end = targets.size * piece // pieces, targets.size * (piece + 1) // pieces
        run, start, edges = NO_RUN, 0, (0, 0, 0)
        for i in range(begin, end, LANES):
            count = min(LANES, end - i)
            if outruns(run, targets[i + count - 1]):
                run, start, edges = new_run(rows, window, targets, i, end, start, edges)
                if run[0] == -np.inf:
                    give(work, splat(DOUBTFUL), errors, i, count)
                    continue
                start_streams(work, rows, edges, run)
                start_streams(squares, rows, edges, (run[0], run[1], 0.0, True))
            centre, scale, level, _ = run
            offsets = take_targets(work, targets, i, count) - centre
            h, start = bandwidths(window, work, start)
            sum_windows(work, rows, (centre, scale, level, False), offsets, h)
            sum_windows(squares, rows, (centre, scale, 0.0, True), offsets, h)
            t, r = offsets * scale, 1.0 / (h * scale)
            f, reach = factor_sums(work, t, r, degree)
            e, units = derivative(f, t, t, splat(scale), deriv)
            found = if_positive(reach, _variance(squares, of_o, t, r, backward(f, e)), DOUBTFUL)
            give(work, if_positive(found, units * root(found), DOUBTFUL), errors, i, count)
