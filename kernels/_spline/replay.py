"""Many series with the same x, weights and lam, for which the sweeps' divisions are done once.

A line's `mean` and `trend`, and a row's leave-one-out prediction, are linear in y, with gains that
depend on x alone. The gains are read off the steps of `line` by feeding them unit vectors. What is
left for each series is a dozen multiply-adds a row, with a series in each lane.
"""

from typing import Any

import numpy as np

from .._jit import Floats, Ints, kernel, step
from .._lanes import LANES, Real, gather, load, splat, store
from .line import EMPTY, Line, advance, observe
from .series import Rows, Series, scaled_row
from .sweep import DF, LOO_RSS, RSS, SLACK, fit_row

LONGEST_SERIES = 8192  # Beyond this, the gains fall out of the cache.

# Each side has six gains that carry (mean, trend, y) on to the next row, and two that give its part
# of the prediction.
_FROM_LEFT, _FROM_RIGHT, _PREDICT, _WEIGHT, _LEVERAGE, _REST, _GAINS = 0, 8, 6, 16, 17, 18, 19


@step
def _probe(line: Line, unit: int) -> Line:
    return line[0], line[1], line[2], 1.0 * (unit == 0), 1.0 * (unit == 1)


@step
def _carry_gains(line: Line, w: float, h: float, k: float, gains: Floats) -> Line:
    following = line
    for unit in range(3):
        following = advance(observe(_probe(line, unit), w, 1.0 * (unit == 2)), h, k)[0]
        gains[unit], gains[3 + unit] = following[3], following[4]
    return following


@kernel
def find_gains(rows: Rows, one: Any, k: Floats) -> Floats:
    """`gains[lam, row, :]` for the series `one`, which has no row of weight 0."""
    n = one["count"]
    gains, arriving = np.empty((k.size, n, _GAINS)), np.empty((n, 3))
    for lam in range(k.size):
        line = EMPTY
        for i in range(n):
            arriving[i, 0], arriving[i, 1], arriving[i, 2] = line[:3]
            h, w = scaled_row(rows, one, i + (i < n - 1))[0], scaled_row(rows, one, i)[1]
            line = _carry_gains(line, w, h, k[lam], gains[lam, i, _FROM_LEFT:])
        line = EMPTY
        for i in range(n - 1, -1, -1):
            (h, w, _), row = scaled_row(rows, one, i), gains[lam, i]
            left = arriving[i, 0], arriving[i, 1], arriving[i, 2], 0.0, 0.0
            for unit in range(4):
                _, leverage, rest, missed, _ = fit_row(
                    _probe(left, unit), _probe(line, unit - 2), w, 0.0
                )
                row[(_FROM_LEFT if unit < 2 else _FROM_RIGHT - 2) + _PREDICT + unit] = -missed
                row[_WEIGHT], row[_LEVERAGE], row[_REST] = w, leverage, rest
            line = _carry_gains(line, w, h, k[lam], row[_FROM_RIGHT:])
    return gains


@step
def _carry(gains: Floats, at: int, mean: Real, trend: Real, y: Real) -> tuple[Real, Real, Real]:
    """This side's part of the prediction, and the mean and trend that reach the next row."""
    g = gains[at : at + 8]
    return (
        g[6] * mean + g[7] * trend,
        g[2] * y + g[1] * trend + g[0] * mean,
        g[5] * y + g[3] * mean + g[4] * trend,
    )


@kernel
def replay(
    rows: Rows, series: Series, which: Ints, gains: Floats, out: Floats, totals: Floats
) -> None:
    """Fill `totals[s]` for each s in `which`, and their fitted values unless `out` is empty."""
    lams, n = gains.shape[:2]
    ys, partial, spare = np.empty(n * LANES), np.empty(n * LANES), np.empty(3 * LANES)
    flat, zero = gains.ravel(), splat(0.0)
    for first in range(0, which.size, LANES):
        tile = which[first : first + LANES]
        for lane in range(LANES):
            one = series[tile[lane % tile.size]]
            spare[lane], spare[LANES + lane] = one["y_first"], one["y_centre"]
            spare[2 * LANES + lane] = 1.0 / one["y_unit"]
        y_at, centre, per_y = load(spare, 0), load(spare, LANES), load(spare, 2 * LANES)
        for i in range(n):
            store(ys, i * LANES, (gather(rows.y, y_at + i) - centre) * per_y)
        for lam in range(lams):
            mean = trend = rss = loo_rss = zero
            for i in range(n):
                at = (lam * n + i) * _GAINS
                part, mean, trend = _carry(flat, at + _FROM_LEFT, mean, trend, load(ys, i * LANES))
                store(partial, i * LANES, part)
            mean, trend, df, slack = zero, zero, 0.0, 0.0
            for i in range(n - 1, -1, -1):
                at, y = (lam * n + i) * _GAINS, load(ys, i * LANES)
                part, mean, trend = _carry(flat, at + _FROM_RIGHT, mean, trend, y)
                w, rest = flat[np.uint64(at + _WEIGHT)], flat[np.uint64(at + _REST)]
                missed = y - load(partial, i * LANES) - part
                square = missed * missed
                rss, loo_rss = rss + w * rest * rest * square, loo_rss + w * square
                df, slack = df + flat[np.uint64(at + _LEVERAGE)], slack + rest
                store(partial, i * LANES, y - rest * missed)
            store(spare, 0, rss)
            store(spare, LANES, loo_rss)
            for lane in range(tile.size):
                total = totals[tile[lane], lam]
                total[DF], total[SLACK], total[RSS], total[LOO_RSS] = (
                    df,
                    slack,
                    spare[lane],
                    spare[LANES + lane],
                )
        for lane in range(tile.size if out.size else 0):
            one = series[tile[lane]]
            fitted, y_centre, y_unit = out[one["y_first"] :], one["y_centre"], one["y_unit"]
            for i in range(n):
                fitted[i] = y_centre + y_unit * partial[i * LANES + lane]
