"""Local regression for callers in compiled code.

x must be finite and sorted, and weights finite and not negative. A row whose y is NaN or whose
weight is 0 is left out, and `fitted` fills its gap. A breach gives a `status` and NaN results.

The work is done in cached kernels. Adding 0 to a constant setting keeps Numba from compiling them
again for each value.
"""

from typing import NamedTuple

import numpy as np

from .._jit import Floats, Ints, kernel, portable
from .._spline.path import GCV, LOOCV
from .._status import BAD_SETTING, OK, UNEQUAL_LENGTHS, as_floats, check_rows, or_new
from .choice import span_by_df, span_by_robust_criterion
from .curve import evaluate, evaluate_into
from .robust import at_rows, robust_passes
from .scores import score_rows, unit_of
from .search import best_span
from .windows import LEAST_WEIGHT, Groups, Window, merge_ties, weight_at, window_of

_WORK_PER_ROW = 6  # The usable x, y and w; the fit and reach of their groups; the leverage.


class Curve(NamedTuple):
    groups: Groups
    window: Window
    degree: int


class LoessResult(NamedTuple):
    """The fields mean what they do in `fastsmooth.LoessFit`, and are NaN unless `status` is OK."""

    status: int
    fitted: Floats
    leverage: Floats  # Like `curve`, it lives in the work array, until that is used again.
    span: float
    df: float
    loocv: float
    gcv: float
    curve: Curve  # Private.


class _Series(NamedTuple):
    status: int
    given: tuple[Floats, Floats, Floats]  # x, y and w of every row.
    x: Floats  # Of the usable rows.
    y: Floats
    w: Floats
    groups: Groups
    out: Floats
    work: Floats  # Rows of the size of x.


@portable
def loess_work(rows: int) -> Floats:
    """A work array for up to `rows` rows. Two threads must not use one at the same time."""
    return np.empty(_WORK_PER_ROW * rows)


@kernel
def _gather(x: Floats, y: Floats, w: Floats, work: Floats) -> int:
    """Copy the usable rows, with weights of at most 1, and return their number."""
    used, largest = 0, 0.0
    for row in range(w.size):
        largest = max(largest, w[row])
    for row in range(x.size):
        work[0, used], work[1, used] = x[row], y[row]
        work[2, used] = max(w[row] / largest, LEAST_WEIGHT) if w.size else 1.0
        used += int(weight_at(w, row) > 0 and y[row] == y[row])
    return used


@kernel
def _scatter(
    y: Floats, w: Floats, fitted: Floats, reach: Floats, work: Floats, out: Floats
) -> None:
    """The reverse, for the fit and the leverage. Rows left out get a NaN fit."""
    used = 0
    for row in range(y.size):
        if weight_at(w, row) > 0 and y[row] == y[row]:
            out[row], work[5, row], used = fitted[used], reach[used] * work[2, used], used + 1
        else:
            out[row], work[5, row] = np.nan, 0.0


@kernel
def _begin(x: Floats, y: Floats, w: Floats, valid: bool, out: Floats, work: Floats) -> _Series:
    status, size = check_rows(x, y, w, out), _WORK_PER_ROW * x.size
    if work.size < size:
        status, work = UNEQUAL_LENGTHS, np.empty(size)
    status = BAD_SETTING if status == OK and not valid else status
    rows = work[:size].reshape(_WORK_PER_ROW, x.size)
    used = _gather(x, y, w, rows) if status == OK else 0
    kept_x, kept_y, kept_w = rows[0][:used], rows[1][:used], rows[2][: used if w.size else 0]
    groups = merge_ties(kept_x, kept_y, kept_w)
    return _Series(status, (x, y, w), kept_x, kept_y, kept_w, groups, out, rows)


@kernel
def _finish(series: _Series, span: float, degree: int, robust: int) -> LoessResult:
    status, (all_x, all_y, all_w), x, y, w, groups, out, work = series
    if status != OK or not 0 < span < np.inf:
        out.fill(np.nan)
        work[5].fill(np.nan)
        none, status = (
            Curve(groups, Window(x, x, 1.0, 0), 0),
            BAD_SETTING if status == OK else status,
        )
        return LoessResult(status, out, work[5], np.nan, np.nan, np.nan, np.nan, none)
    window, fit, reach = window_of(groups, span), work[3][: groups.x.size], work[4][: groups.x.size]
    evaluate_into(groups, window, degree, groups.x, 0, fit, reach)
    if robust:
        groups = robust_passes(y, w, groups, window, degree, robust, fit)[0]
    fit, reach, unit = at_rows(fit, groups.starts), at_rows(reach, groups.starts), unit_of(y)
    df, loocv, gcv, _ = score_rows(y, w, fit, reach, unit)
    _scatter(all_y, all_w, fit, reach, work, out)
    if y.size < out.size:
        gaps = np.flatnonzero(np.isnan(out))
        _put(out, gaps, evaluate(groups, window, degree, all_x[gaps], 0)[0])
    curve = Curve(groups, window, degree)
    return LoessResult(OK, out, work[5], span, df, loocv * unit * unit, gcv * unit * unit, curve)


@kernel
def _put(out: Floats, places: Ints, values: Floats) -> None:
    for k in range(places.size):
        out[places[k]] = values[k]


@kernel
def _span_for_df(series: _Series, df: float, degree: int) -> float:
    distinct = series.groups.x.size
    if series.status != OK or not min(degree + 1, distinct) <= df <= distinct:
        return np.nan
    return best_span(span_by_df(series.y.size, series.groups, degree, df))


@kernel
def _chosen_span(series: _Series, criterion: int, degree: int, robust: int) -> float:
    status, _, x, y, w, groups, _, _ = series
    if status != OK or criterion not in (LOOCV, GCV):
        return np.nan
    return best_span(span_by_robust_criterion(x, y, w, groups, degree, criterion == GCV, robust))


@portable
def _read(
    x: Floats,
    y: Floats,
    degree: int,
    robust: int,
    weights: Floats | None,
    out: Floats | None,
    work: Floats | None,
) -> _Series:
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
    series = _read(x, y, degree, robust, weights, out, work)
    return _finish(series, span + 0.0, degree + 0, robust + 0)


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
    series = _read(x, y, degree, robust, weights, out, work)
    return _finish(series, _span_for_df(series, df + 0.0, degree + 0), degree + 0, robust + 0)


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
    series = _read(x, y, degree, robust, weights, out, work)
    span = _chosen_span(series, criterion + 0, degree + 0, robust + 0)
    return _finish(series, span, degree + 0, robust + 0)


@portable
def loess_at(fit: LoessResult, x_new: Floats, deriv: int = 0, out: Floats | None = None) -> Floats:
    """The fit, or its local slope if `deriv` is 1, at finite sorted points; otherwise NaN."""
    points = as_floats(x_new).copy()
    values = or_new(out, points.size)
    usable = np.isfinite(points).all() and (points[1:] >= points[:-1]).all()
    if usable and fit.status == OK and values.size == points.size and 0 <= deriv <= 1:
        groups, window, degree = fit.curve
        evaluate_into(groups, window, degree, points, deriv, values, np.empty(points.size))
    else:
        values.fill(np.nan)
    return values
