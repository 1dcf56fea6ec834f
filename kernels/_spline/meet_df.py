"""Finding the lam that has a given df.

The log odds of df, between 2 and the number of distinct x, fall with log lam at a slope of about
1/4, and of 1 at both ends. Inverse interpolation of that curve converges in a few steps.
"""

import numpy as np

from .._jit import Floats, kernel, step
from .path import (
    LOG_LAM,
    LOOCV,
    VALUE,
    Search,
    divide_differences,
    polynomial,
    record,
    score,
)
from .series import Series, flexibility
from .sweep import DF

MOST_STEPS = 120
_TOLERANCE = 1e-8
_NODES = 4
_LONGEST_STEP = 25.0


@step
def _log_odds(df: float, distinct: float) -> float:
    return np.log((abs(df - 2.0) + 1e-15) / (abs(distinct - df) + 1e-15))  # type: ignore[no-any-return]


@kernel
def first_guess(search: Search, series: Series) -> Floats:
    """The flexibility that would meet the target if x were even."""
    k, df = np.empty((series.size, 1)), search.target
    for s in range(series.size):
        one = series[s]
        lam = one["weight"] / (64.0 * (df - 1.0) ** 4)
        k[s, 0] = flexibility(one, np.inf if df <= 2.0 else 0.0 if df >= one["distinct"] else lam)
    return k


@step
def _next_log_lam(path: Floats, nodes: Floats, values: Floats) -> float:
    """`VALUE` is the log odds less the target's, so it rises along the path."""
    above = 0
    while above < len(path) and path[above, VALUE] < 0.0:
        above += 1
    high = path[above - 1, LOG_LAM] if above else np.inf
    low = path[above, LOG_LAM] if above < len(path) else -np.inf
    count, up, down = 0, above - 1, above
    while count < _NODES and (up >= 0 or down < len(path)):
        if down == len(path) or (up >= 0 and -path[up, VALUE] < path[down, VALUE]):
            at, up = up, up - 1
        else:
            at, down = down, down + 1
        nodes[count], values[count] = path[at, VALUE], path[at, LOG_LAM]
        count += 1
    nearest, miss = values[0], nodes[0]
    divide_differences(nodes, values, count)
    t = polynomial(nodes, values, count, 0.0)[0] if count > 1 else nearest + 3.0 * miss
    if high - low < np.inf:
        # Clusters make plateaus in df, across which only halving is sure to get on.
        return t if low < t < high and (len(path) < 9 or len(path) % 2) else 0.5 * (low + high)
    edge, direction = (high, -1.0) if above else (low, 1.0)
    onward = direction * (t - edge)
    if not onward > 0.0 or len(path) > 8:
        onward = 4.0 * abs(miss) + 2.0
    return edge + direction * (onward if onward < _LONGEST_STEP else _LONGEST_STEP)


@kernel
def next_guess(search: Search, series: Series, k: Floats, totals: Floats) -> Floats:
    """Record the `totals` of the flexibilities `k`, and return those to try next, if any.

    A series whose df cannot be met is left with a lam of NaN.
    """
    following, waiting = np.empty((series.size, 1)), 0
    nodes, values = np.empty(_NODES), np.empty(_NODES)
    for s in range(series.size):
        one, df, following[s, 0] = series[s], totals[s, 0, DF], np.nan
        if not k[s, 0] >= 0.0 or search.target > one["distinct"]:
            continue
        miss = _log_odds(df, one["distinct"]) - _log_odds(search.target, one["distinct"])
        loocv = score(one, totals[s, 0], LOOCV, 0.0)
        record(search, s, k[s, 0], totals[s, 0], miss, loocv)
        path, least = search.path[s, : search.tried[s]], flexibility(one, 0.0)
        met = abs(df - search.target) < _TOLERANCE + 1e-14 * df
        if met:
            search.lam[s] = 0.0 if k[s, 0] == least else 1.0 / k[s, 0]
        elif len(path) < MOST_STEPS and (k[s, 0] < least or df > search.target):
            following[s, 0] = flexibility(one, np.exp(_next_log_lam(path, nodes, values)))
            waiting = 1
    return following if waiting else np.empty((series.size, 0))
