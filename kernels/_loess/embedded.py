"""Local regression for callers in compiled code.

x must be finite and sorted, and weights finite and not negative. A row whose y is NaN or whose
weight is 0 is left out, and `fitted` fills its gap. A breach gives a `status` and NaN results.

A user's compiled code holds only calls of the routines here, so it is quick to compile.
"""

from typing import NamedTuple

import numpy as np

from .._jit import Floats, kernel, portable
from .._linking import routine
from .._spline.path import GCV, LOOCV
from .._status import BAD_SETTING, OK, UNEQUAL_LENGTHS, as_floats, check_rows, or_new
from .choice import span_by_df, span_by_robust_criterion
from .gaps import evaluate_bridged
from .search import best_span
from .series import (
    WORK_PER_ROW,
    UsableSeries,
    give_fitted,
    give_leverage,
    read_series,
    smooth,
)
from .windows import LocalCurve, Window, window_of

_WORK_PER_ROW = WORK_PER_ROW + 4  # And the leverage, x, y and w.


class LoessResult(NamedTuple):
    """The fields mean what they do in `fastsmooth.LoessFit`, and are NaN unless `status` is OK."""

    status: int
    fitted: Floats
    leverage: Floats  # Like `curve`, it lives in the work array, until that is used again.
    span: float
    df: float
    loocv: float
    gcv: float
    curve: LocalCurve  # Private.


class _Call(NamedTuple):
    status: int
    series: UsableSeries  # Empty unless the status is OK.
    fitted: Floats
    leverage: Floats


@portable
def loess_work(rows: int) -> Floats:
    """A work array for up to `rows` rows. Two threads must not use one at the same time."""
    return np.empty(_WORK_PER_ROW * rows)


@kernel
def _copy(values: Floats, work: Floats) -> Floats:
    for row in range(values.size):
        work[row] = values[row]
    return work[: values.size]


@routine
def _begin(x: Floats, y: Floats, w: Floats, valid: bool, out: Floats, work: Floats) -> _Call:
    status, size = check_rows(x, y, w, out), _WORK_PER_ROW * x.size
    if work.size < size:
        status, work = UNEQUAL_LENGTHS, np.empty(size)
    status = BAD_SETTING if status == OK and not valid else status
    # Copies let the curve outlive changes to the input, and give read-only arrays the same code.
    rows = x.size if status == OK else 0
    own_x, own_y = _copy(x[:rows], work[rows:]), _copy(y[:rows], work[2 * rows :])
    series = read_series(own_x, own_y, _copy(w[:rows], work[3 * rows :]), work[4 * rows :])
    return _Call(status, series, out, work[: x.size])


@routine
def _finish(call: _Call, span: float, degree: int, robust: int) -> LoessResult:
    status, series, fitted, leverage = call
    if status != OK or not 0 < span < np.inf:
        fitted.fill(np.nan)
        leverage.fill(np.nan)
        status = BAD_SETTING if status == OK else status
        none = LocalCurve(series.groups, Window(series.x, series.x, 1.0, 0, 0.0), 0, (0.0, 0.0))
        return LoessResult(status, fitted, leverage, np.nan, np.nan, np.nan, np.nan, none)
    smoothed = smooth(series, window_of(series.groups, span), degree, robust)
    give_fitted(series, smoothed, fitted)
    give_leverage(series, smoothed, leverage)
    (df, loocv, gcv, _), unit = smoothed.scores, smoothed.unit
    loocv, gcv = loocv * unit * unit, gcv * unit * unit
    return LoessResult(OK, fitted, leverage, span, df, loocv, gcv, smoothed.curve)


@routine
def _span_for_df(call: _Call, df: float, degree: int) -> float:
    groups = call.series.groups
    if call.status != OK or not min(degree + 1, groups.x.size) <= df <= groups.x.size:
        return np.nan
    return best_span(span_by_df(call.series.y.size, groups, degree, df))


@routine
def _chosen_span(call: _Call, criterion: int, degree: int, robust: int) -> float:
    x, y, w, _, groups, _, _ = call.series
    if call.status != OK or (criterion != LOOCV and criterion != GCV):
        return np.nan
    return best_span(span_by_robust_criterion(x, y, w, groups, degree, criterion == GCV, robust))


@kernel
def _is_rising(points: Floats) -> bool:
    """Whether the points are finite and sorted."""
    flaws = 0
    for i in range(points.size):
        flaws += int(not abs(points[i]) < np.inf or (i > 0 and points[i] < points[i - 1]))
    return flaws == 0


@routine
def _evaluate(fit: LoessResult, points: Floats, deriv: int, out: Floats) -> Floats:
    known = 0 <= deriv <= max(fit.curve.degree, 1)
    if fit.status == OK and out.size == points.size and known and _is_rising(points):
        evaluate_bridged(fit.curve, points, deriv, out)
    else:
        out.fill(np.nan)
    return out


@portable
def _read(
    x: Floats,
    y: Floats,
    degree: int,
    robust: int,
    weights: Floats | None,
    out: Floats | None,
    work: Floats | None,
) -> _Call:
    valid, size = 0 <= degree <= 2 and robust >= 0, len(x)
    arrays = or_new(out, size), or_new(work, _WORK_PER_ROW * size)
    return _begin(as_floats(x), as_floats(y), as_floats(weights), valid, *arrays)


@portable
def loess_span(
    x: Floats,
    y: Floats,
    span: float,
    degree: int = 2,
    robust: int = 0,
    weights: Floats | None = None,
    out: Floats | None = None,
    work: Floats | None = None,
) -> LoessResult:
    """Local regression at a `span` above 0. The fitted values go to `out`."""
    call = _read(x, y, degree, robust, weights, out, work)
    return _finish(call, float(span), degree, robust)


@portable
def loess_df(
    x: Floats,
    y: Floats,
    df: float,
    degree: int = 2,
    robust: int = 0,
    weights: Floats | None = None,
    out: Floats | None = None,
    work: Floats | None = None,
) -> LoessResult:
    """The same at the span nearest to `df`, from `degree + 1` to the number of distinct x."""
    call = _read(x, y, degree, robust, weights, out, work)
    return _finish(call, _span_for_df(call, float(df), degree), degree, robust)


@portable
def loess_auto(
    x: Floats,
    y: Floats,
    criterion: int = LOOCV,
    degree: int = 2,
    robust: int = 0,
    weights: Floats | None = None,
    out: Floats | None = None,
    work: Floats | None = None,
) -> LoessResult:
    """The same at the span that minimises `criterion`: `LOOCV` or `GCV`."""
    call = _read(x, y, degree, robust, weights, out, work)
    span = _chosen_span(call, criterion, degree, robust)
    return _finish(call, span, degree, robust)


@portable
def loess_at(fit: LoessResult, x_new: Floats, deriv: int = 0, out: Floats | None = None) -> Floats:
    """The fit, or its local polynomial's derivative, at finite sorted points; otherwise NaN."""
    points = as_floats(x_new).copy()
    return _evaluate(fit, points, deriv, or_new(out, points.size))
