"""Series as the spline kernels see them: runs of flat arrays, each with units of its own.

Kernels work in units where x spans 1, the largest weight is 1 and y lies within 1 of 0. No scale of
the data can then overflow, and a fit cannot depend on the user's units.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .._jit import Floats, bare_kernel, kernel, portable, step
from .._lanes import (
    LANES,
    count_above,
    if_positive,
    lane_min,
    lanes_from,
    smaller,
    splat,
)
from .._order import extremes_and_sum, quartile_range
from .._threads import threaded


class Rows(NamedTuple):
    """Within each series x is finite and sorted. A row whose y is NaN has weight 0."""

    x: Floats
    y: Floats
    w: Floats  # Empty when every weight is 1.


_PLACE = ["x_first", "y_first", "w_first", "count"]
_SURVEYED = [  # Of the rows of positive weight, in the user's units.
    "used",
    "distinct",
    "x_before",  # Where the first gap starts.
    "x_low",
    "x_high",
    "y_low",
    "y_high",
    "y_centre",
    "w_unit",  # The largest weight.
    "w_low",
    "w_sum",
    "x_gap",  # The least gap above 0.
    "x_run",  # The least span above 0 of a few neighbours.
    "x_middle",  # The interquartile range, of all rows.
]
_DERIVED = ["x_unit", "y_unit", "weight", "least_weight", "least_gap", "least_spacing"]
_FLOATS = [*_SURVEYED, *_DERIVED, "price"]  # The price of a df in Cp, if that is the criterion.
SERIES = np.dtype([(n, np.int64) for n in _PLACE] + [(n, float) for n in _FLOATS], align=True)
Series = NDArray[Any]  # Of SERIES records.

NEIGHBOURS = 8
_LEAST_UNIT = 1e-290
_LEAST_LAM = 1e-120  # Its square, and the inverse of that, must stay in range.


@step
def weight_of(rows: Rows, one: Any, i: int) -> float:
    """The weight of row i of the series `one`, in the user's units."""
    y = rows.y[np.uint64(one["y_first"] + i)]
    w = rows.w[np.uint64(one["w_first"] + i)] if rows.w.size else 1.0
    return w if y == y else 0.0


@step
def scaled_row(rows: Rows, one: Any, i: int) -> tuple[float, float, float]:
    """The gap before row i, its weight and its y, in the kernels' units."""
    at = one["x_first"] + i
    h = rows.x[at] - (rows.x[at - 1] if i else one["x_before"])
    w = weight_of(rows, one, i)
    y = rows.y[one["y_first"] + i] - one["y_centre"] if w > 0.0 else 0.0
    return h / one["x_unit"], w / one["w_unit"], y / one["y_unit"]


@step
def flexibility(one: Any, lam: float) -> float:
    """k = 1 / lam in the kernels' units, for lam in those units; NaN if the series has no fit.

    lam is raised to where the fit is the interpolant to the last digit, so that the scores of
    lam = 0 come out as their limits.
    """
    if one["distinct"] < 2:
        return np.nan
    gap = one["least_gap"]
    least = 1e-20 * one["least_weight"] * gap * gap * gap + _LEAST_LAM
    return 1.0 / least if lam < least else 1.0 / lam


@step
def set_units(one: Any) -> None:
    """Derive a series' units from its survey, and its extremes in those units."""
    span, run = one["x_high"] - one["x_low"], one["x_run"]
    one["x_unit"], one["y_unit"] = span, 0.5 * one["y_high"] - 0.5 * one["y_low"] + _LEAST_UNIT
    one["weight"], one["least_weight"] = one["w_sum"] / one["w_unit"], one["w_low"] / one["w_unit"]
    one["least_gap"] = one["x_gap"] / span
    one["least_spacing"] = (run / NEIGHBOURS if run < np.inf else one["x_gap"]) / span


@step
def survey_rows(rows: Rows, one: Any, y: Floats) -> int:
    """Fill in the survey, and return the heaviest row."""
    x = rows.x[one["x_first"] : one["x_first"] + one["count"]]
    used = distinct = heaviest = behind = 0
    weight = most_w = 0.0
    least_w = least_gap = least_run = low = np.inf
    start, previous, high = np.inf, -np.inf, -np.inf
    for i in range(x.size):
        w = weight_of(rows, one, i)
        if w > 0.0:
            if used == 0:
                start = x[i]
            if w > most_w:
                most_w, heaviest = w, i
            gap = x[i] - previous
            run = 0.0
            if used >= NEIGHBOURS:
                while used < i and not weight_of(rows, one, behind) > 0.0:
                    behind += 1
                run, behind = x[i] - x[np.uint64(behind)], behind + 1
            used, distinct = used + 1, distinct + (gap > 0.0)
            weight, previous = weight + w, x[i]
            least_w = w if w < least_w else least_w
            least_gap = gap if 0.0 < gap < least_gap else least_gap
            least_run = run if 0.0 < run < least_run else least_run
            low, high = y[i] if y[i] < low else low, y[i] if y[i] > high else high
    one["used"], one["distinct"], one["x_before"] = used, distinct, x[0] if x.size else 0.0
    one["x_low"], one["x_high"], one["y_low"], one["y_high"] = start, previous, low, high
    one["w_unit"], one["w_low"], one["w_sum"] = most_w, least_w, weight
    one["x_gap"], one["x_run"] = least_gap, least_run
    return heaviest


@step
def _steps(x: Floats, lag: int) -> tuple[int, float]:
    """Of the spans of `lag` gaps that are above 0, the number if `lag` is 1, and the least."""
    count, least = 0, splat(np.inf)
    for i in range(lag, x.size, LANES):
        # In spare lanes a gap is 0, and a longer span is the last one again.
        rise = lanes_from(x, i, x.size) - lanes_from(x, i - lag, x.size - (lag > 1) * lag)
        count, least = (
            count + count_above(rise, 0.0),
            smaller(least, if_positive(rise, rise, np.inf)),
        )
    return count, lane_min(least)


@step
def _survey_in_lanes(rows: Rows, one: Any, y: Floats, last: Any) -> int:
    """`survey_rows` where every row counts, and else -1. `last` may have the same x or weights."""
    if y.size <= NEIGHBOURS:
        return -1
    one["y_low"], one["y_high"], total = extremes_and_sum(y)
    w, heaviest = rows.w[one["w_first"] : one["w_first"] + y.size], 0
    one["w_low"], one["w_unit"], one["w_sum"] = (
        extremes_and_sum(w) if w.size else (1.0, 1.0, y.size + 0.0)
    )
    if not (total == total and one["w_low"] > 0.0):
        return -1
    while w.size and w[heaviest] < one["w_unit"]:
        heaviest += 1
    x = rows.x[one["x_first"] : one["x_first"] + y.size]
    if last["x_first"] == one["x_first"] and last["used"] == last["count"] == y.size:
        one["distinct"], one["x_gap"], one["x_run"] = last["distinct"], last["x_gap"], last["x_run"]
    else:
        gaps, one["x_gap"] = _steps(x, 1)
        one["distinct"], one["x_run"] = gaps + 1, _steps(x, NEIGHBOURS)[1]
    one["used"], one["x_before"], one["x_low"], one["x_high"] = y.size, x[0], x[0], x[-1]
    return heaviest


@step
def centre_on(one: Any, y: Floats, heaviest: int) -> None:
    """Finish a survey. An outlier of little weight must not cost the other rows digits."""
    one["y_centre"] = y[heaviest] if one["used"] else 0.0
    set_units(one)


@threaded
@bare_kernel
def _survey(first: int, last: int, rows: Rows, series: Series) -> None:
    for s in range(first, last):
        one = series[s]
        y = rows.y[one["y_first"] : one["y_first"] + one["count"]]
        one["used"] = 0  # The first series is its own last, and must not match.
        heaviest = _survey_in_lanes(rows, one, y, series[s - (s > first)])
        one["x_middle"] = quartile_range(rows.x, one["x_first"], y.size) if y.size else 0.0
        centre_on(one, y, heaviest if heaviest >= 0 else survey_rows(rows, one, y))


@portable
def survey(rows: Rows, series: Series) -> Series:
    """Given each series' place in `rows`, fill in its other fields."""
    _survey(series.size, 1.5 * series.size * series[0]["count"], rows, series)
    return series


@kernel
def keep_units(series: Series, former: Series) -> None:
    """Give surveyed series the units of x and weight of their `former` selves: lam carries over."""
    for s in range(series.size):
        one, old = series[s], former[s]
        x_ratio, w_ratio = one["x_unit"] / old["x_unit"], one["w_unit"] / old["w_unit"]
        one["x_unit"], one["w_unit"], one["x_before"] = (
            old["x_unit"],
            old["w_unit"],
            old["x_before"],
        )
        one["weight"], one["least_weight"] = one["weight"] * w_ratio, one["least_weight"] * w_ratio
        one["least_gap"] *= x_ratio
        one["least_spacing"] *= x_ratio


@portable
def whole(rows: Rows) -> Series:
    """All of `rows` as one surveyed series."""
    series = np.zeros(1, SERIES)
    series[0]["count"] = rows.x.size
    return survey(rows, series)


@step
def to_kernel_lam(one: Any, lam: Any) -> Any:
    """lam from the user's units, in an order that cannot overflow needlessly."""
    return lam / one["x_unit"] / one["w_unit"] / one["x_unit"] / one["x_unit"]


@step
def to_user_lam(one: Any, lam: Any) -> Any:
    """The inverse of `to_kernel_lam`."""
    return lam * one["x_unit"] * one["w_unit"] * one["x_unit"] * one["x_unit"]


@kernel
def flexibilities(series: Series, lam: Floats) -> Floats:
    """The `flexibility` of each series, as a column."""
    k = np.empty((series.size, 1))
    for s in range(series.size):
        k[s, 0] = flexibility(series[s], lam[s])
    return k
