"""The record of a search for lam, and the polynomials that both kinds of search fit to it.

A search does not call the solver. It asks for flexibilities, is told their totals, and asks again,
so one series, many series, a series in chunks and compiled callers all drive the same search.
"""

from typing import Any, NamedTuple

import numpy as np

from .._jit import Floats, Ints, kernel, step
from .sweep import DF, LOG_DET, LOO_RSS, PENALTY, RSS, SLACK

LOOCV, GCV, REML, TARGET_DF, MALLOWS = range(5)

# Columns of the path. Searches work in the log of lam, and on `VALUE`, a function of the totals
# that is close to a polynomial in it.
LOG_LAM, PATH_DF, VALUE, PATH_LOOCV = range(4)


class Search(NamedTuple):
    goal: int
    target: float  # The df to meet, if that is the goal.
    path: Floats  # For each series, its first `tried` rows in order of falling lam.
    tried: Ints
    lam: Floats  # The answer for each series, in the kernels' units; NaN until it is found.
    line_log_det: Floats  # REML's constant.


@kernel
def new_search(count: int, goal: int, target: float, room: Any) -> Search:
    lam = np.empty(count)
    for s in range(count):
        lam[s] = np.nan
    return Search(
        goal, target, np.empty((count, room, 4)), np.zeros(count, np.int64), lam, np.zeros(count)
    )


@step
def score(one: Any, totals: Floats, criterion: int, line_log_det: float) -> float:
    """A criterion in the kernels' units. Each is on the scale of a mean squared residual."""
    if criterion == GCV:
        squares = totals[RSS] * (one["used"] / totals[SLACK]) ** 2
    elif criterion == REML:
        # The restricted likelihood with sigma profiled out, to the power -2 / (n - 2).
        squares = totals[RSS] + totals[PENALTY]
        squares *= np.exp((totals[LOG_DET] - line_log_det) / (one["used"] - 2))
    elif criterion == MALLOWS:
        squares = totals[RSS] + one["price"] * totals[DF]
    else:
        squares = totals[LOO_RSS]
    return squares / one["weight"]  # type: ignore[no-any-return]


@step
def record(search: Search, s: int, k: float, totals: Floats, value: float, loocv: float) -> None:
    """Insert a fit into the path of series s."""
    path, at, log_lam = search.path[s], search.tried[s], -np.log(k)
    while at > 0 and path[at - 1, LOG_LAM] < log_lam:
        for column in range(4):
            path[at, column] = path[at - 1, column]
        at -= 1
    path[at, LOG_LAM], path[at, PATH_DF] = log_lam, totals[DF]
    path[at, VALUE], path[at, PATH_LOOCV] = value, loocv
    search.tried[s] += 1


@kernel
def chosen_df(search: Search) -> Floats:
    """The df of each series' answer, between those of its trials; NaN where there is none."""
    df = np.empty(search.lam.size)
    for s in range(df.size):
        path, log_lam = search.path[s], np.log(search.lam[s])
        df[s] = path[0, PATH_DF] if search.tried[s] else np.nan
        for j in range(1, search.tried[s]):
            if log_lam < path[j - 1, LOG_LAM]:
                beyond = (log_lam - path[j, LOG_LAM]) / (path[j - 1, LOG_LAM] - path[j, LOG_LAM])
                rise = path[j, PATH_DF] - path[j - 1, PATH_DF]
                df[s] = path[j, PATH_DF] - (beyond * rise if beyond > 0.0 else 0.0)
    return df


@step
def divide_differences(nodes: Floats, values: Floats, count: int) -> None:
    """Turn `values` into the coefficients of Newton's form of their interpolating polynomial."""
    for order in range(1, count):
        for i in range(count - 1, order - 1, -1):
            values[i] = (values[i] - values[i - 1]) / (nodes[i] - nodes[i - order])


@step
def polynomial(
    nodes: Floats, coefficients: Floats, count: int, t: float
) -> tuple[float, float, float]:
    """That polynomial and its first two derivatives."""
    value = slope = curvature = 0.0
    for i in range(count - 1, -1, -1):
        curvature = curvature * (t - nodes[i]) + 2.0 * slope
        slope = slope * (t - nodes[i]) + value
        value = value * (t - nodes[i]) + coefficients[i]
    return value, slope, curvature
