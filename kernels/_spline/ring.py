"""The periodic spline: a chain of bridges that is closed on itself.

A series is a ring if its first gap starts a period before its last row. The bridge that leads from
any place once round the ring must arrive with the value and slope that it left with, and that makes
it a `Line`: all that the rows say of the curve there.

The fit needs one such line. It pins the curve a period beyond either end, and the open chain's
sweeps do the rest. Leverages and scores need a line at every row, and cost several times as much.
"""

from typing import Any

import numpy as np

from .._jit import Floats, kernel, portable, step
from .._lanes import LANES, Real, if_positive, load, splat, store
from .._queries import Queries, series_of
from .._threads import threaded
from .bridge import (
    Bridge,
    as_covariance,
    as_noise,
    compose,
    cross_leftward,
    cross_rightward,
    lengthen,
)
from .join import get_bridge, summarise, walk
from .line import EMPTY, Line, advance, observe, pool
from .series import Rows, Series, scaled_row
from .sweep import LEVERAGE, add_up, finish, fit_row, write_tile
from .tiles import (
    ARRIVING,
    FLEXIBILITY,
    LEFT,
    LONGEST_SEGMENT,
    RIGHT,
    ROW,
    Plan,
    aligned,
    load_line,
    load_row,
    make_plan,
    place,
    put_line,
    read_tile,
    store_fields,
    tile_count,
)
from .variance import variance_between

_BRIDGE = 15 * LANES
_PIN = 1e40  # A weight beside which all rows are nothing.


@portable
def _joined(first: Bridge, second: Bridge) -> Bridge:
    """`compose`, compiled once rather than in each place."""
    return compose(first, second)


@step
def _one_row(h: Real, w: Real, y: Real, k: Real) -> Bridge:
    zero = 0.0 * h
    one, empty = zero + 1.0, (zero, zero, zero, zero, zero)
    passage, covariance = lengthen((one, zero, zero, one, one, zero, zero), empty[:4], h, w, y, k)
    return passage, as_noise(covariance), advance(observe(empty, w, y), h, k)[0]


@step
def _close(bridge: Bridge, h: Real, k: Real) -> tuple[Line, Real]:
    """The line where a bridge starts, if a last gap h closes it; and the information of a kink."""
    passage, covariance = lengthen(bridge[0], as_covariance(bridge[1]), h, 0.0, 0.0, k)
    (a00, a01, a10, a11, _, b0, b1), (behind, kink, jump) = passage, as_noise(covariance)
    # The kink and the jump that close the ring are two more weighted equations, q and p.
    q0, q1, by_q = 0.0 - a10, 1.0 - a11, 1.0 / kink
    p0, p1, by_p = 1.0 - a00 - behind * q0, 0.0 - a01 - behind * q1, 1.0 / jump
    pb, det = b0 - behind * b1, p0 * q1 - p1 * q0
    total = by_p * p0 * p0 + by_q * q0 * q0
    share = by_p / total * by_q * det
    closing = (
        total,
        (by_p * p0 * p1 + by_q * q0 * q1) / total,
        share * det,
        (by_p * p0 * pb + by_q * q0 * b1) / total,
        share * (q0 * pb - p0 * b1),
    )
    line = pool(bridge[2], closing)
    on_value = by_q * q0 - by_p * p0 * behind
    on_slope = by_q * q1 - by_p * p1 * behind - line[1] * on_value
    explained = on_value * on_value / line[0] + on_slope * on_slope / line[2]
    return line, by_p * behind * behind + by_q - explained


@step
def _put_bridge(board: Floats, at: int, bridge: Bridge) -> None:
    fields = bridge[0] + bridge[1] + bridge[2]
    for field in range(len(fields)):
        board[at + field * LANES] = fields[field]


@step
def _load_bridge(array: Floats, at: int) -> Bridge:
    a00, a01, a10, a11, det_a = load_line(array, at)
    b0, b1, behind, kink, jump = load_line(array, at + 5 * LANES)
    inner = load_line(array, at + 10 * LANES)
    return (a00, a01, a10, a11, det_a, b0, b1), (behind, kink, jump), inner


@kernel
def _pin(plan: Plan) -> None:
    """Put on the board the lines that reach each ring's two ends."""
    board = plan.board
    for s in range(plan.start.size - 1):
        if plan.start[s] == plan.start[s + 1]:
            continue
        first, last = place(1, plan.start[s], 0), place(1, plan.start[s + 1] - 1, 0)
        whole = get_bridge(board, first)
        for j in range(plan.start[s] + 1, plan.start[s + 1]):
            whole = _joined(whole, get_bridge(board, place(1, j, 0)))
        _, lag, spread, mean, trend = _close(whole, 0.0, board[first + FLEXIBILITY])[0]
        slope = -trend / spread
        value = mean - lag * slope
        put_line(
            board, first + LEFT, cross_rightward((_PIN, 0.0, _PIN, value, _PIN * slope), whole)
        )
        put_line(
            board, last + RIGHT, cross_leftward((_PIN, 0.0, _PIN, value, -_PIN * slope), whole)
        )


@kernel
def _go_round(plan: Plan) -> Floats:
    """A second board, with the bridge from each segment's end round to its start."""
    outer, board = np.zeros(plan.board.size), plan.board
    for item in range((plan.start.size - 1) * plan.lams):
        s, lam = item // plan.lams, item % plan.lams
        before = after = _one_row(0.0, 0.0, 0.0, 0.0)
        for j in range(plan.start[s], plan.start[s + 1]):
            at = place(plan.lams, j, lam)
            _put_bridge(outer, at, before)
            before = _joined(before, get_bridge(board, at))
        for j in range(plan.start[s + 1] - 1, plan.start[s] - 1, -1):
            at = place(plan.lams, j, lam)
            _put_bridge(outer, at, _joined(after, get_bridge(outer, at)))
            after = _joined(get_bridge(board, at), after)
    return outer


@threaded
@kernel
def _score(
    first: int, last: int, rows: Rows, series: Series, plan: Plan, outer: Floats, out: Floats
) -> None:
    """Each segment's totals, and the leverages if there is room for them in `out`."""
    work, onward = aligned(np.empty(0)), np.empty(LONGEST_SEGMENT * _BRIDGE)
    zero = splat(0.0)
    for tile in range(first, last):
        length = read_tile(rows, series, plan, tile, work)
        for lam in range(plan.lams):
            at = place(plan.lams, tile * LANES, lam)
            k, bridge = load(plan.board, at + FLEXIBILITY), _load_bridge(outer, at)
            for i in range(length - 1, -1, -1):
                store_fields(onward, i * _BRIDGE, bridge[0] + bridge[1] + bridge[2])
                h, w, y = load_row(work, i * ROW)
                bridge = compose(_one_row(h, w, y, k), bridge)
            bridge = _one_row(zero, zero, zero, k)
            df = slack = rss = loo_rss = zero
            for i in range(length):
                h, w, y = load_row(work, i * ROW)
                others = _close(compose(_load_bridge(onward, i * _BRIDGE), bridge), h, k)[0]
                _, leverage, rest, missed, _ = fit_row((zero, zero, zero, zero, zero), others, w, y)
                residual = if_positive(rest, missed * rest, 0.0)
                df, slack = df + leverage, slack + rest
                rss, loo_rss = rss + w * residual * residual, loo_rss + w * missed * missed
                store(work, i * ROW + ARRIVING, leverage)
                bridge = compose(bridge, _one_row(h, w, y, k))
            store_fields(plan.board, at, (df, slack, rss, loo_rss, zero, zero))
        if out.size:
            write_tile(series, plan, tile, work, LEVERAGE, out)


def _summarised(rows: Rows, series: Series, k: Floats) -> Plan:
    plan = make_plan(series, k)
    summarise(rows, series, plan, np.empty(0))
    return plan


def fit_rings(rows: Rows, series: Series, k: Floats, want: int, out: Floats) -> Floats:
    """Like `sweep` at one k above 0, for FITTED or DERIVATIVES. Its df is only near the ring's."""
    plan = _summarised(rows, series, k)
    _pin(plan)
    walk(plan)
    return finish(rows, series, plan, want, out, np.empty(0))


def score_rings(rows: Rows, series: Series, k: Floats, leverage: Floats) -> Floats:
    """Like `sweep` at k above 0, for SCORES, or for LEVERAGE if that is not empty."""
    plan = _summarised(rows, series, k)
    cost_ns = 20.0 * plan.rows * plan.lams
    _score(tile_count(plan), cost_ns, rows, series, plan, _go_round(plan), leverage)
    return add_up(plan)


@step
def _sweep_segment(rows: Rows, one: Any, plan: Plan, j: int, outer: Floats, table: Floats) -> None:
    """In lane 0 the bridge from each row on to the segment's start, and in lane 1 that from there
    to the row before."""
    at, first = place(1, j, 0), plan.first[j]
    k, count = plan.board[at + FLEXIBILITY], plan.size[j]
    onward, before = get_bridge(outer, at), _one_row(0.0, 0.0, 0.0, k)
    for i in range(count):
        _put_bridge(table, (count - 1 - i) * _BRIDGE, onward)
        _put_bridge(table, i * _BRIDGE + 1, before)
        onward = _joined(_one_row(*scaled_row(rows, one, first + count - 1 - i), k), onward)
        before = _joined(before, _one_row(*scaled_row(rows, one, first + i), k))


@threaded
@kernel
def _variances(
    first: int,
    last: int,
    rows: Rows,
    series: Series,
    plan: Plan,
    outer: Floats,
    queries: Queries,
    deriv: int,
    out: Floats,
) -> None:
    table, swept = np.empty(LONGEST_SEGMENT * _BRIDGE), -1
    s = series_of(queries, first)
    for item in range(first, last):
        while item >= queries.bounds[s + 1]:
            s += 1
        one, j, high = series[s], plan.start[s], plan.start[s + 1] - 1
        if high < j:
            continue
        x = rows.x[one["x_first"] :][: one["count"]]
        point = queries.points[item - queries.bounds[s] * queries.shared]
        if point > x[-1]:
            point += one["x_before"] - x[-1]
        while j < high:
            middle = (j + high) // 2
            j, high = (middle + 1, high) if x[plan.first[middle + 1] - 1] < point else (j, middle)
        if j != swept:
            _sweep_segment(rows, one, plan, j, outer, table)
        swept, i = j, np.searchsorted(x[plan.first[j] :][: plan.size[j] - 1], point)
        k, row = plan.board[place(1, j, 0) + FLEXIBILITY], plan.first[j] + i
        h, w, _ = scaled_row(rows, one, row)
        ahead = min(max((x[row] - point) / one["x_unit"], 0.0), h)
        bridge = _joined(_one_row(ahead, w, 0.0, k), get_bridge(table, i * _BRIDGE))
        line, kink = _close(_joined(bridge, get_bridge(table, i * _BRIDGE + 1)), h - ahead, k)
        out[item] = -k * k * kink if deriv == 2 else variance_between(EMPTY, line, k, deriv)


def ring_variances(
    rows: Rows, series: Series, k: Floats, queries: Queries, deriv: int, out: Floats
) -> None:
    """Like `variances`, at sorted points within one period of each series' rows."""
    plan = _summarised(rows, series, k)
    cost_ns = 150.0 * (out.size + min(rows.y.size, 256 * out.size))
    _variances(out.size, cost_ns, rows, series, plan, _go_round(plan), queries, deriv, out)
