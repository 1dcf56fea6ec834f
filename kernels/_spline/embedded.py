"""The spline for callers in compiled code. `fastsmooth.kernels` states the preconditions."""

from typing import NamedTuple

import numpy as np

from .._jit import Floats, portable
from .._queries import Queries
from .._status import BAD_SETTING, OK, as_floats, check_rows, or_new
from .evaluate import Pieces, evaluate
from .fit import choose_lam, solve
from .path import GCV, LOOCV, REML, TARGET_DF, score
from .series import SERIES, Rows, Series, to_kernel_lam, to_user_lam, whole
from .sweep import DERIVATIVES, DF, FITTED, LEVERAGE, RSS, SLACK
from .tiles import WORK_SIZE


class Problem(NamedTuple):
    """What it takes to solve a fit again. `lam` is in the kernels' units."""

    rows: Rows
    series: Series
    lam: Floats


class SplineResult(NamedTuple):
    """The fields mean what they do in `fastsmooth.SplineFit`, and are NaN unless `status` is OK."""

    status: int
    fitted: Floats
    lam: float
    df: float
    loocv: float
    gcv: float
    sigma: float
    problem: Problem  # Private. It refers to the caller's x, y and weights, and copies none.


@portable
def spline_work() -> Floats:
    """A work array for any number of rows. Two threads must not use one at the same time."""
    return np.empty(WORK_SIZE)


@portable
def _begin(rows: Rows, out: Floats) -> tuple[int, Series]:
    status = check_rows(rows.x, rows.y, rows.w, out)
    return status, whole(rows) if status == OK else np.zeros(1, SERIES)


@portable
def _finish(status: int, problem: Problem, out: Floats, work: Floats) -> SplineResult:
    rows, series, lam = problem
    if status != OK or np.isnan(lam[0]):
        out.fill(np.nan)
        failed = Problem(rows, np.zeros(1, SERIES), np.full(1, np.nan))
        status = BAD_SETTING if status == OK else status
        return SplineResult(status, out, np.nan, np.nan, np.nan, np.nan, np.nan, failed)
    one, totals = series[0], solve(rows, series, lam, FITTED, out, work)[0]
    unit = one["y_unit"]
    return SplineResult(
        status,
        out,
        to_user_lam(one, lam[0]),
        totals[DF],
        score(one, totals, LOOCV, 0.0) * unit * unit,
        score(one, totals, GCV, 0.0) * unit * unit,
        np.sqrt(totals[RSS] / totals[SLACK] * one["w_unit"]) * unit,
        problem,
    )


@portable
def _searched(
    x: Floats, y: Floats, goal: int, df: float, weights: Floats | None, out: Floats, work: Floats
) -> SplineResult:
    rows = Rows(as_floats(x), as_floats(y), as_floats(weights))
    status, series = _begin(rows, out)
    lam = np.full(1, np.nan)
    if status == OK and goal >= 0 and df >= 2.0:
        lam = choose_lam(rows, series, goal, df, work).lam
    return _finish(status, Problem(rows, series, lam), out, work)


@portable
def spline_lam(
    x: Floats,
    y: Floats,
    lam: float,
    weights: Floats | None = None,
    out: Floats | None = None,
    work: Floats | None = None,
) -> SplineResult:
    """The smoothing spline at `lam`, from 0 to infinity. The fitted values go to `out`."""
    rows, fitted = Rows(as_floats(x), as_floats(y), as_floats(weights)), or_new(out, len(x))
    status, series = _begin(rows, fitted)
    scaled = np.full(1, to_kernel_lam(series[0], lam) if status == OK and lam >= 0.0 else np.nan)
    return _finish(status, Problem(rows, series, scaled), fitted, or_new(work, 0))


@portable
def spline_df(
    x: Floats,
    y: Floats,
    df: float,
    weights: Floats | None = None,
    out: Floats | None = None,
    work: Floats | None = None,
) -> SplineResult:
    """The smoothing spline with `df` from 2 to the number of distinct x."""
    return _searched(x, y, TARGET_DF, df + 0.0, weights, or_new(out, len(x)), or_new(work, 0))


@portable
def spline_auto(
    x: Floats,
    y: Floats,
    criterion: int = LOOCV,
    weights: Floats | None = None,
    out: Floats | None = None,
    work: Floats | None = None,
) -> SplineResult:
    """The smoothing spline that minimises `criterion`: `LOOCV`, `GCV` or `REML`."""
    goal = criterion if LOOCV <= criterion <= REML else -1
    return _searched(x, y, goal, 2.0, weights, or_new(out, len(x)), or_new(work, 0))


@portable
def spline_leverage(
    fit: SplineResult, out: Floats | None = None, work: Floats | None = None
) -> Floats:
    """The leverage of each row of a fit whose x, y and weights have not changed since."""
    rows, series, lam = fit.problem
    leverage = or_new(out, fit.fitted.size)
    if fit.status != OK or leverage.size != fit.fitted.size:
        leverage.fill(np.nan)
    else:
        solve(rows, series, lam, LEVERAGE, leverage, or_new(work, 0))
    return leverage


@portable
def spline_curve(fit: SplineResult, work: Floats | None = None) -> Pieces:
    """The cubic pieces of such a fit, for `spline_at`. They refer to its x and `fitted`."""
    rows, series, lam = fit.problem
    derivatives = np.empty(3 * rows.x.size)
    solve(rows, series, lam, DERIVATIVES, derivatives, or_new(work, 0))
    return Pieces(rows.x, series, fit.fitted, derivatives)


@portable
def spline_at(curve: Pieces, x_new: Floats, deriv: int = 0, out: Floats | None = None) -> Floats:
    """The curve, or its derivative of order 1 to 3, at finite points in any order."""
    points = as_floats(x_new)
    values = or_new(out, points.size)
    values.fill(np.nan)
    if values.size == points.size and 0 <= deriv <= 3:
        queries = Queries(points, np.array([0, points.size]), True)
        evaluate(points.size, 10.0 * points.size, curve, queries, deriv, values)
    return values
