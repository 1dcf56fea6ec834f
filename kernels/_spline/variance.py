"""The variance of the curve or a derivative at any x, in units of the noise variance at weight 1.

It is the posterior variance of Wahba (1983): a new x is a row of weight 0, and the two lines that
meet there give its precision. Only the segments that hold a point are swept again.

The second derivative's is infinite. Its finite part is given instead: -k^2 times the information
about a kink at x. That is all that depends on the weights.
"""

from typing import Any

import numpy as np

from .._jit import Floats, kernel, step
from .._queries import Queries, series_of
from .._threads import threaded
from .line import EMPTY, Line, advance, meet, observe
from .series import Rows, Series, scaled_row
from .tiles import FLEXIBILITY, LEFT, LONGEST_SEGMENT, RIGHT, Plan, get_line, place


@step
def _sweep_segment(rows: Rows, one: Any, plan: Plan, j: int, lines: Floats) -> None:
    """Keep the lines at the two ends of the gap before each row, and of the one after the last."""
    at, first, count = place(plan.lams, j, 0), plan.first[j], plan.size[j]
    k = plan.board[at + FLEXIBILITY]
    left, right = get_line(plan.board, at + LEFT), get_line(plan.board, at + RIGHT)
    for i in range(count):
        h, w, _ = scaled_row(rows, one, first + i)
        lines[i, 0], lines[i, 1], lines[i, 2] = left[:3]
        left = observe(advance(left, h, k)[0], w, 0.0)
        back = count - 1 - i
        h, w, _ = scaled_row(rows, one, first + back)
        right = observe(right, w, 0.0)
        lines[back, 3], lines[back, 4], lines[back, 5] = right[:3]
        right = advance(right, h, k)[0]
    lines[count, 0], lines[count, 1], lines[count, 2] = left[:3]


@step
def variance_between(left: Line, right: Line, k: float, deriv: int) -> Any:
    det, scale, _ = meet(left, right)
    if deriv == 1:
        scale = left[0] + right[0]
    elif deriv == 2:
        arms = left[1] * left[1] * right[2] + right[1] * right[1] * left[2]
        scale = -k * k * (left[2] * right[2] * (left[0] + right[0]) + left[0] * right[0] * arms)
    return scale / det


@threaded
@kernel
def variances(
    first: int,
    last: int,
    rows: Rows,
    series: Series,
    plan: Plan,
    queries: Queries,
    deriv: int,
    out: Floats,
) -> None:
    """Answer each query in the kernels' units. The points of each series must be sorted."""
    lines, j, i = np.empty((LONGEST_SEGMENT + 1, 6)), -1, 0
    s = series_of(queries, first)
    for item in range(first, last):
        while item >= queries.bounds[s + 1]:
            s += 1
        point = queries.points[item - queries.bounds[s] * queries.shared]
        one, low, high = series[s], plan.start[s], plan.start[s + 1] - 1
        if high < low:
            continue
        x = rows.x[one["x_first"] :]
        if not low <= j <= high or (j < high and x[plan.first[j + 1] - 1] < point):
            while low < high:
                middle = (low + high) // 2
                if x[plan.first[middle + 1] - 1] < point:
                    low = middle + 1
                else:
                    high = middle
            j, i = low, 0
            _sweep_segment(rows, one, plan, j, lines)
        while i < plan.size[j] and x[plan.first[j] + i] < point:
            i += 1
        row, k = plan.first[j] + i, plan.board[place(plan.lams, j, 0) + FLEXIBILITY]
        left = right = EMPTY
        if row > 0:
            left = lines[i, 0], lines[i, 1], lines[i, 2], 0.0, 0.0
            left = advance(left, (point - x[row - 1]) / one["x_unit"], k)[0]
        if row < one["count"]:
            right = lines[i, 3], lines[i, 4], lines[i, 5], 0.0, 0.0
            right = advance(right, (x[row] - point) / one["x_unit"], k)[0]
        out[item] = variance_between(left, right, k, deriv)
