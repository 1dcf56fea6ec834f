"""The fast path: local fits from power sums that slide with the window.

On each side of a target the tricube weight is a polynomial, 1 - 3|u|^3 + 3u^6 - |u|^9, with
u = (x - x0) / h. Take t = (x - centre) / unit for a centre that a run of targets shares, and let
P(b) hold the sums of w t^k and of w y t^k over the run's rows below b. Three streams keep P at the
window's lower edge, at the target and at the upper edge. The even part of the weight needs
P(upper) - P(lower), and the odd part P(upper) - 2 P(target) + P(lower).

A stream has a power in each lane. The sums are then transposed, and a target takes each lane.

Rounding error. With u = (t + o) r, the absolute values of the weight's terms add up to at most
C(t) = (1 + (r (|t| + |o|))^3)^3. With A = P(upper) and T^10 = A[14] / A[4], Minkowski's inequality
gives B[i] = C(T) A[2 i] in the notation of `gram`. Its eps is about 3e-14, since plain sums have at
most `_TABLE_ROWS` terms and their totals are compensated. To first order the fit is off by at most

    6 eps * amplification * sqrt(G[0, 0] * reach) * max|y - level|.

A target whose bound is too large gets the reach `DOUBTFUL`.
"""

import math

import numpy as np

from .._jit import Floats, bare_kernel, step
from .._lanes import (
    LANES,
    SQUARE,
    Real,
    if_positive,
    larger,
    load,
    magnitude,
    powers,
    scratch,
    smaller,
    splat,
    store,
    transpose,
)
from .._linking import separate
from .._threads import threaded
from .gram import Factors, amplification, derivative, factor, forward, inner
from .windows import LEAST_REACH, Edges, Window, bandwidth, rows_about, search, weight_at

DOUBTFUL = -1.0

_LIMIT = 5e4  # On amplification * sqrt(G[0, 0] * reach): 1e-8 of max|y - level|.
_DRIFT = 0.3  # A run's targets lie within about this many bandwidths of its centre.
_ROWS_PER_TARGET = 200  # A run that would sum more rows than this for each target is left in doubt.
_TABLE_ROWS = 64

# One scratch array holds everything. A pair is lanes of w t^k, then lanes of w y t^k.
_PAIR = 2 * LANES
_TOTAL, _CARRY, _BOUNDS, _PICKS, _NEXT_ROW = 0, _PAIR, 4 * LANES, 5 * LANES, 6 * LANES
_TABLE = 7 * LANES
_STREAM = _TABLE + (_TABLE_ROWS + 1) * _PAIR
_LOWER, _MIDDLE, _UPPER, _SUMS = 0, _STREAM, 2 * _STREAM, 3 * _STREAM
_TARGETS = _SUMS + 4 * SQUARE  # The sums are even and odd for w, then even and odd for w y.
_SPARE, WORK = _TARGETS + LANES, _TARGETS + 2 * LANES

# The centre, 1 / unit, the level that is taken off y, and whether a pair is instead 32 powers
# times w y, for `sliding_errors`.
Run = tuple[float, float, float, bool]
NO_RUN = (-np.inf, 1.0, 0.0, False)
Rows = tuple[Floats, Floats, Floats]  # x, w, y


@step
def _terms(rows: Rows, row: int, run: Run) -> tuple[Real, Real]:
    x, w, y = rows
    weight, t = weight_at(w, row), (x[np.uint64(row)] - run[0]) * run[1]
    second = y[np.uint64(row)] - run[2]
    if run[3]:
        fourth = (t * t) * (t * t)
        weight, second = weight * second, (fourth * fourth) * (fourth * fourth)
    terms = powers(weight, t)
    return terms, terms * second


@step
def _add_compensated(work: Floats, at: int, terms: Real) -> None:
    total, addend = load(work, at + _TOTAL), terms - load(work, at + _CARRY)
    updated = total + addend
    store(work, at + _TOTAL, updated)
    store(work, at + _CARRY, (updated - total) - addend)


@bare_kernel
def _add_rows(work: Floats, stream: int, rows: Rows, first: int, last: int, run: Run) -> None:
    while first < last:
        end = min(first + _TABLE_ROWS, last)
        plain, with_y = splat(0.0), splat(0.0)
        for row in range(first, end):
            a, b = _terms(rows, row, run)
            plain, with_y = plain + a, with_y + b
        _add_compensated(work, stream, plain)
        _add_compensated(work, stream + LANES, with_y)
        first = end


@step
def _advance(work: Floats, stream: int, rows: Rows, run: Run) -> None:
    """Move a stream on, so that the table's line `picks[lane]` is P(`bounds[lane]`)."""
    x, centre, last_bound = rows[0], run[0], work[stream + _BOUNDS + LANES - 1]
    row, line = int(work[stream + _NEXT_ROW]), stream + _TABLE
    if row + _TABLE_ROWS < x.size and x[row + _TABLE_ROWS] - centre < last_bound:
        for lane in range(LANES):
            end = max(row, search(x, x, centre, work[stream + _BOUNDS + lane], row))
            _add_rows(work, stream, rows, row, end, run)
            store(work, line, load(work, stream))
            store(work, line + LANES, load(work, stream + LANES))
            work[stream + _PICKS + lane] = line
            row, line = end, line + _PAIR
        work[stream + _NEXT_ROW] = row
        return
    bounds, picks = load(work, stream + _BOUNDS), splat(line)
    plain, with_y = splat(0.0), splat(0.0)
    base, base_y = load(work, stream), load(work, stream + LANES)
    while True:
        store(work, line, base + plain)
        store(work, line + LANES, base_y + with_y)
        if row == x.size or x[np.uint64(row)] - centre >= last_bound:
            break
        picks = if_positive(bounds - (x[np.uint64(row)] - centre), picks + float(_PAIR), picks)
        a, b = _terms(rows, row, run)
        plain, with_y, row, line = plain + a, with_y + b, row + 1, line + _PAIR
    store(work, stream + _PICKS, picks)
    _add_compensated(work, stream, plain)
    _add_compensated(work, stream + LANES, with_y)
    work[stream + _NEXT_ROW] = row


@step
def _window_sums(work: Floats) -> None:
    for lane in range(LANES):
        lower = int(work[_LOWER + _PICKS + lane])
        middle = int(work[_MIDDLE + _PICKS + lane])
        upper = int(work[_UPPER + _PICKS + lane])
        for half in range(2):
            at, to = half * LANES, _SUMS + 2 * half * SQUARE + lane * LANES
            below = load(work, middle + at) - load(work, lower + at)
            above = load(work, upper + at) - load(work, middle + at)
            store(work, to, above + below)
            store(work, to + SQUARE, above - below)
    for square in range(4):
        transpose(work, _SUMS + square * SQUARE)


@step
def power_sums(work: Floats, power: int, odd: int) -> Real:
    """The even or the odd sums of a power, where a pair holds 32 of them."""
    return load(work, _SUMS + (power // LANES * 2 + odd) * SQUARE + power % LANES * LANES)


@step
def absolute_sum(work: Floats, power: int) -> float:
    """A in the notation above, for an even power."""
    return float(work[_UPPER + power])


@step
def _weighted_sums(work: Floats, first: int, count: int, o: Real, r3: Real) -> None:
    """Overwrite the first `count` even sums at `first` with the sums under the tricube weight."""
    o2 = o * o
    o3, o4 = o2 * o, o2 * o2
    o5, o6 = o4 * o, o3 * o3
    for power in range(count):
        even = first + power * LANES
        odd = even + SQUARE
        # The binomial expansions of (t + o)^3, (t + o)^6 and (t + o)^9.
        cube = load(work, odd + 3 * LANES) + o3 * load(work, odd)
        cube += 3.0 * o * load(work, odd + 2 * LANES) + 3.0 * o2 * load(work, odd + LANES)
        sixth = load(work, even + 6 * LANES) + o6 * load(work, even)
        for k, term in enumerate((6.0 * o5, 15.0 * o4, 20.0 * o3, 15.0 * o2, 6.0 * o)):
            sixth += term * load(work, even + (k + 1) * LANES)
        ninth = load(work, odd + 9 * LANES) + o6 * o3 * load(work, odd)
        for k, term in enumerate((9.0 * o4 * o4, 36.0 * o6 * o, 84.0 * o6, 126.0 * o5)):
            ninth += term * load(work, odd + (k + 1) * LANES)
        for k, term in enumerate((126.0 * o4, 84.0 * o3, 36.0 * o2, 9.0 * o)):
            ninth += term * load(work, odd + (k + 5) * LANES)
        store(work, even, load(work, even) - r3 * (3.0 * cube - r3 * (3.0 * sixth - r3 * ninth)))


@step
def trusted(reach: Real, weight: Real, growth: Real) -> Real:
    """The reach, or `DOUBTFUL`, given the window's total weight and its `amplification`."""
    safe = _LIMIT * _LIMIT - growth * growth * larger(weight * reach, 1.0)
    return if_positive(weight, if_positive(safe, reach, DOUBTFUL), DOUBTFUL)


@step
def factor_sums(work: Floats, t: Real, r: Real, degree: int) -> tuple[Factors, Real]:
    """The factors of G and the reach, which is `DOUBTFUL` where they cannot be trusted."""
    for half in range(2):
        count = (2 - half) * degree + 1
        _weighted_sums(work, _SUMS + 2 * half * SQUARE, count, 0.0 - t, r * r * r)
    s0, s1, s2 = load(work, _SUMS), load(work, _SUMS + LANES), load(work, _SUMS + 2 * LANES)
    s3, s4 = load(work, _SUMS + 3 * LANES), load(work, _SUMS + 4 * LANES)
    f = factor((s0, s1, s2, s2, s3, s4), splat(degree))
    basis = forward(f, splat(1.0), t, t * t)
    reach = inner(f, basis, basis)
    extent = r * (magnitude(t) + math.pow(absolute_sum(work, 14) / absolute_sum(work, 4), 0.1))
    terms = 1.0 + extent * extent * extent
    growth = amplification(f, absolute_sum(work, 0), absolute_sum(work, 2), absolute_sum(work, 4))
    return f, trusted(reach, s0, growth * terms * terms * terms)


@step
def bandwidths(window: Window, work: Floats, start: int) -> tuple[Real, int]:
    """The bandwidth of each target, and where to `search` for the next one's."""
    x, far = window.x, window.far
    targets, last = load(work, _TARGETS), work[_TARGETS + LANES - 1]
    if window.half:
        beyond = larger(x[0] - targets, targets - x[-1])
        return larger(beyond + LEAST_REACH * window.half, window.half), 0
    h, j = splat(np.inf), max(start - 1, 0)
    while True:
        near, end = x[np.uint64(j)], far[np.uint64(j)]
        h = smaller(h, larger(targets - near, end - targets))
        if j == far.size - 1 or end - last >= last - near:
            return h * window.stretch, j
        j += 1


@step
def level_near(rows: Rows, first: int, last: int) -> float:
    _, w, y = rows
    level, seen = 0.0, 0
    for row in range(first, last):  # Of a few y, the smallest is no outlier.
        if weight_at(w, row) > 0:
            level, seen = y[row] if seen == 0 or abs(y[row]) < abs(level) else level, seen + 1
            if seen == 4:
                break
    return level


@bare_kernel
def start_streams(work: Floats, rows: Rows, edges: Edges, run: Run) -> None:
    """Set the streams' totals for the first target of a run."""
    for stream in range(3):
        for at in range(0, _BOUNDS, LANES):
            before = load(work, (stream - 1) * _STREAM + at) if stream else splat(0.0)
            store(work, stream * _STREAM + at, before)
        _add_rows(work, stream * _STREAM, rows, edges[max(stream - 1, 0)], edges[stream], run)
        work[stream * _STREAM + _NEXT_ROW] = edges[stream]


@step
def outruns(run: Run, target: float) -> bool:
    return not (target - run[0]) * run[1] <= 1.15 * _DRIFT


@bare_kernel
def new_run(
    rows: Rows, window: Window, targets: Floats, first: int, end: int, start: int, edges: Edges
) -> tuple[Run, int, Edges]:
    """A run from `targets[first]`, with its hints for `search`.

    It is `NO_RUN` if the targets are too sparse for one to be accurate, or to pay.
    """
    x0, x1 = targets[first], targets[min(first + LANES, end) - 1]
    start = search(window.x, window.far, x0, 0.0, start)
    h = bandwidth(window, x0, start)
    edges = rows_about(rows[0], x0, h, edges)
    ahead = first + (edges[2] - edges[0]) // _ROWS_PER_TARGET
    if x1 - x0 >= h or targets[min(ahead, targets.size - 1)] - x0 > h:
        return NO_RUN, start, edges
    centre = x0 + max(min(_DRIFT * h, (targets[end - 1] - x0) / 2), (x1 - x0) / 2)
    return (centre, 1.0 / h, level_near(rows, edges[0], edges[2]), False), start, edges


@step
def sum_windows(work: Floats, rows: Rows, run: Run, offsets: Real, h: Real) -> None:
    """The even and odd sums for targets at these `offsets` from the run's centre."""
    for stream in range(3):
        store(work, stream * _STREAM + _BOUNDS, offsets + (stream - 1.0) * h)
        _advance(work, stream * _STREAM, rows, run)
    _window_sums(work)


@step
def take_targets(work: Floats, targets: Floats, first: int, count: int) -> Real:
    """Spare lanes repeat the last target."""
    if count == LANES:
        store(work, _TARGETS, load(targets, first))
    else:
        for lane in range(LANES):
            work[_TARGETS + lane] = targets[first + min(lane, count - 1)]
    return load(work, _TARGETS)


@step
def give(work: Floats, values: Real, out: Floats, first: int, count: int) -> None:
    if count == LANES:
        store(out, first, values)
    else:
        store(work, _SPARE, values)
        for lane in range(count):
            out[first + lane] = work[_SPARE + lane]


@threaded
@separate
@bare_kernel
def slide(
    first: int,
    last: int,
    pieces: int,
    rows: Rows,
    window: Window,
    targets: Floats,
    degree: int,
    deriv: int,
    fit: Floats,
    reach: Floats,
) -> None:
    """Fit at sorted targets. Each of the `pieces` starts afresh, so threads change nothing."""
    work = scratch(WORK)
    for piece in range(first, last):
        begin, end = targets.size * piece // pieces, targets.size * (piece + 1) // pieces
        run, start, edges = NO_RUN, 0, (0, 0, 0)
        for i in range(begin, end, LANES):
            count = min(LANES, end - i)
            if outruns(run, targets[i + count - 1]):
                run, start, edges = new_run(rows, window, targets, i, end, start, edges)
                if run[0] == -np.inf:
                    give(work, splat(DOUBTFUL), reach, i, count)
                    continue
                start_streams(work, rows, edges, run)
            centre, scale, level, _ = run
            offsets = take_targets(work, targets, i, count) - centre
            h, start = bandwidths(window, work, start)
            sum_windows(work, rows, (centre, scale, level, False), offsets, h)
            t, at = offsets * scale, _SUMS + 2 * SQUARE
            f, found = factor_sums(work, t, 1.0 / (h * scale), degree)
            data = forward(f, load(work, at), load(work, at + LANES), load(work, at + 2 * LANES))
            e, units = derivative(f, t, t, splat(scale), deriv)
            give(work, units * inner(f, e, data) + (0.0 if deriv else level), fit, i, count)
            give(work, found, reach, i, count)
