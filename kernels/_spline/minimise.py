"""Choosing lam by a criterion: a grid from the line to the interpolant, then each good minimum."""

from typing import Any

import numpy as np

from .._jit import Floats, kernel, step
from .path import (
    LOG_LAM,
    LOOCV,
    PATH_DF,
    PATH_LOOCV,
    VALUE,
    Search,
    divide_differences,
    polynomial,
    record,
    score,
)
from .series import Series, flexibility
from .sweep import LOG_DET

MOST_REFINEMENTS = 40

# Steps in log lam. A component of the fit fades in over about 4, and df changes by a factor of e
# at most. Few rows give a bumpier score, and a finer grid costs them little.
_FINE_STEP, _COARSE_STEP, _MANY_ROWS = 1.5, 4.0, 20_000
_FEW_ROWS = 64
_CLOSEST = 0.004  # Rounding would spoil a polynomial through closer points.
_SETTLED = 2e-4
_NODES = 7
_TIE = 1e-9  # Steps are often equal, and how a machine rounds a log must not choose between them.

_ROUNDING = 1e-13  # Log scores that differ by less are equal.
_EXACT_FIT = 1e-28  # A smaller score is rounding error.
_INTERPOLATING = 0.9  # df / n
_PLATEAU = 9.0  # In log lam. It takes gaps that differ by a factor of about 1,000.
_SAME_DF = 1e-5  # Fits this close are one, and only rounding orders their scores.


@step
def _grid(one: Any) -> tuple[float, float, int]:
    """Log lam just short of the line and of the interpolant, and how many steps to take between."""
    top = np.log(0.1 * one["weight"])
    # Among many rows, fitting the closest pair changes no score, and is not worth the steps.
    spacing = one["least_spacing"] if one["used"] > _FEW_ROWS else one["least_gap"]
    bottom = np.log(0.003 * one["least_weight"] * spacing * spacing * spacing + 1e-110)
    stride = _COARSE_STEP if one["used"] > _MANY_ROWS else _FINE_STEP
    return top, bottom, int((top - bottom) / stride) + 1


@kernel
def first_grid(series: Series) -> Floats:
    """The flexibilities to try first, `k[series, :]`, padded with NaN."""
    most = 0
    for s in range(series.size):
        steps = _grid(series[s])[2] if series[s]["distinct"] > 1 else 0
        most = steps if steps > most else most
    k = np.empty((series.size, most + 3))
    for s in range(series.size):
        one = series[s]
        top, bottom, steps = _grid(one) if one["distinct"] > 2 else (0.0, 0.0, -2)
        for j in range(most + 3):
            lam = np.exp(top + (bottom - top) * (j - 1) / steps) if j <= steps + 1 else 0.0
            k[s, j] = flexibility(one, lam if j else np.inf) if j <= steps + 2 else np.nan
    return k


@step
def _is_dip(path: Floats, j: int) -> bool:
    above_left = j == 0 or path[j - 1, VALUE] >= path[j, VALUE]
    return above_left and (j == len(path) - 1 or path[j + 1, VALUE] >= path[j, VALUE])


@step
def _most_proper_df(path: Floats, one: Any) -> float:
    """Beyond this df a fit nearly interpolates, or tells apart x that differ only by rounding.

    The latter shows as a long stretch of lam with one df, where the fit passes through each tight
    cluster of a few x.
    """
    most, first = _INTERPOLATING * one["used"], 1
    if path[-1, PATH_DF] - 0.5 > 0.5 * one["used"]:
        most = min(most, path[-1, PATH_DF] - 0.5)
    elif path[-1, PATH_DF] > 0.5 * one["used"]:
        most = 0.5 * one["used"]
    for j in range(2, len(path) - 1):
        while path[j, PATH_DF] - path[first, PATH_DF] > 0.1:
            first += 1
        df = path[j, PATH_DF]
        if path[first, LOG_LAM] - path[j, LOG_LAM] > _PLATEAU and df > 4.5 + 0.15 * one["distinct"]:
            most = min(most, df + 0.2)
    return most  # type: ignore[no-any-return]


@step
def _winner(path: Floats, most_df: float) -> int:
    """The lowest proper minimum, unless one that nearly interpolates clearly predicts better.

    GCV at interpolation rests on the closest pair of rows, and is often the lowest by chance. Data
    without noise have a real minimum there, which LOOCV confirms.
    """
    proper = rough = -1
    for j in range(len(path)):
        if _is_dip(path, j):
            if j and path[j, PATH_DF] > most_df:
                if rough < 0 or path[j, VALUE] < path[rough, VALUE] - _ROUNDING:
                    rough = j
            elif proper < 0 or path[j, VALUE] < path[proper, VALUE] - _ROUNDING:
                proper = j
    if proper < 0 or rough < 0:
        return rough if rough > 0 else proper if proper > 0 else 0
    lower = path[rough, VALUE] < path[proper, VALUE]
    return rough if lower and path[rough, PATH_LOOCV] < 0.5 * path[proper, PATH_LOOCV] else proper


@step
def _depth(path: Floats, j: int) -> float:
    left, right = path[j - 1, VALUE], path[j + 1, VALUE]
    return (left if left > right else right) - path[j, VALUE]  # type: ignore[no-any-return]


@step
def _refine(path: Floats, j: int, nodes: Floats, values: Floats) -> tuple[float, bool]:
    """For the dip at j, its minimum and True, or else the log lam to try next and False."""
    t, end = path[j, LOG_LAM], len(path) - 1
    if j == 0 or j == end or not _depth(path, j) > _ROUNDING:
        return t, True
    if path[j + 1, PATH_DF] - path[j - 1, PATH_DF] < _SAME_DF:
        return t, True
    if j == 1:
        return t + 2.0, False
    high, low = path[j - 1, LOG_LAM], path[j + 1, LOG_LAM]
    if j == end - 1 and t - low > 4.0:
        return t - 2.0, False
    # The nearest points, without the two ends, which are far off.
    count, up, down = 0, j, j + 1
    while count < _NODES and (up > 0 or down < end):
        if down == end or (up > 0 and path[up, LOG_LAM] - t < t - path[down, LOG_LAM] + _TIE):
            at, up = up, up - 1
        else:
            at, down = down, down + 1
        nodes[count], values[count] = path[at, LOG_LAM] - t, path[at, VALUE] - path[j, VALUE]
        count += 1
    divide_differences(nodes, values, count)
    move = curvature = 0.0
    for _ in range(6):
        slope, curvature = polynomial(nodes, values, count, move)[1:]
        move -= slope / curvature
    wider = high - t if high - t > t - low - _TIE else low - t
    if not (curvature > 0.0 and low < t + move < high):
        return (t, True) if abs(wider) < 3.0 * _CLOSEST else (t + 0.4 * wider, False)
    # The error of the polynomial's slope is in proportion to these distances.
    if count > 2 and abs((move - nodes[1]) * (move - nodes[2])) < _SETTLED:
        return t + move, True
    if low + _CLOSEST < t + move < high - _CLOSEST and abs(move) > _CLOSEST:
        return t + move, False
    return t + (1.0 if wider > 0.0 else -1.0) * _CLOSEST, False


@step
def _decide(path: Floats, most_df: float, nodes: Floats, values: Floats) -> tuple[float, bool]:
    """Refine the winner, then any dip that might yet turn out lower."""
    best = _winner(path, most_df)
    answer = path[best, LOG_LAM]
    for turn in range(len(path) - 1):
        j = turn if turn else best
        if turn:
            if j == best or not _is_dip(path, j) or path[j, PATH_DF] > most_df:
                continue
            # On the score's own scale, where the dip from an isolated row is a parabola too.
            if 0.3 * np.expm1(_depth(path, j)) < -np.expm1(path[best, VALUE] - path[j, VALUE]):
                continue
        t, settled = _refine(path, j, nodes, values)
        if not settled:
            return t, False
        answer = answer if turn else t
    return answer, True


@kernel
def next_minimum(search: Search, series: Series, k: Floats, totals: Floats) -> Floats:
    """Record the `totals` of the flexibilities `k`, and return those to try next, if any."""
    following, waiting = np.empty((series.size, 1)), 0
    nodes, values = np.empty(_NODES), np.empty(_NODES)
    for s in range(series.size):
        one, following[s, 0] = series[s], np.nan
        if not k[s, 0] >= 0.0:
            continue
        if k[s, 0] == 0.0:
            search.line_log_det[s] = totals[s, 0, LOG_DET]
        for j in range(k.shape[1]):
            if k[s, j] >= 0.0:
                value = score(one, totals[s, j], search.goal, search.line_log_det[s])
                loocv = score(one, totals[s, j], LOOCV, 0.0)
                record(search, s, k[s, j], totals[s, j], np.log(value + _EXACT_FIT), loocv)
        path = search.path[s, : search.tried[s]]
        if path[0, VALUE] < np.log(2.0 * _EXACT_FIT):
            t, settled = np.inf, True
        else:
            t, settled = _decide(path, _most_proper_df(path, one), nodes, values)
        if settled or len(path) == search.path.shape[1]:
            search.lam[s] = 0.0 if len(path) > 1 and t <= path[-1, LOG_LAM] else np.exp(t)
        else:
            following[s, 0], waiting = np.exp(-t), 1
    return following if waiting else np.empty((series.size, 0))
