"""The banded solve of Reinsch (1967), for fits at or near interpolation.

With Q the second divided differences and R the Gram matrix of the hat functions, the second
derivatives c at the inner knots solve `(R + lam Q' W^-1 Q) c = Q' y`, and the residuals are
`lam W^-1 Q c`. The matrix has five bands and is factored as L D L'. The leverages need only the
same bands of its inverse (Hutchinson and de Hoog, 1985).

The residuals come out directly, so lam = 0 returns y itself. But the matrix loses as many digits
as `condition_bound` has, which for ordinary smoothing of large data is all of them.
"""

from typing import Any

import numpy as np

from .._jit import Floats, kernel, step
from .._threads import threaded
from .series import Rows, Series, scaled_row
from .sweep import DERIVATIVES, DF, FITTED, LEVERAGE, LOO_RSS, RSS, SLACK

MOST_CONDITION = 1e3


@step
def condition_bound(one: Any, k: float) -> float:
    """Bounds the condition number of the diagonally scaled matrix, up to the 3 of R alone."""
    if one["distinct"] < one["count"]:
        return np.inf  # A tie is a gap of 0, and a row left out is a weight of 0.
    gap = one["least_gap"]
    return 1.0 + 48.0 / (k * one["least_weight"] * gap * gap * gap)  # type: ignore[no-any-return]


# Columns of the table, whose row i + 1 belongs to knot i. Its first and last rows stay 0.
_PER_GAP, _GIVE, _PIVOT, _NEAR, _FAR, _SECOND = range(6)


@step
def _factor(rows: Rows, one: Any, lam: float, table: Floats) -> None:
    """Fill in 1 / (the gap after each knot), lam / w, the factors, and the forward solve."""
    n = one["count"]
    for i in range(n):
        h, w, _ = scaled_row(rows, one, i)
        table[i, _PER_GAP], table[i + 1, _GIVE] = 1.0 / h if i else 0.0, lam / w
    for j in range(2, n):
        before, here, after = table[j - 1], table[j], table[j + 1]
        a, c, d = before[_PER_GAP], here[_PER_GAP], after[_PER_GAP]
        main = (1.0 / a + 1.0 / c) / 3.0 + before[_GIVE] * a * a + after[_GIVE] * c * c
        main += here[_GIVE] * (a + c) * (a + c)
        near = 1.0 / (6.0 * c) - c * (here[_GIVE] * (a + c) + after[_GIVE] * (c + d))
        near -= before[_NEAR] * before[_FAR] * before[_PIVOT]
        older = table[j - 2]
        here[_PIVOT] = main - before[_NEAR] ** 2 * before[_PIVOT] - older[_FAR] ** 2 * older[_PIVOT]
        here[_NEAR], here[_FAR] = near / here[_PIVOT], after[_GIVE] * c * d / here[_PIVOT]
        at = one["y_first"] + j - 1
        turn = (rows.y[at + 1] - rows.y[at]) / one["y_unit"] * c
        turn -= (rows.y[at] - rows.y[at - 1]) / one["y_unit"] * a
        here[_SECOND] = turn - before[_NEAR] * before[_SECOND] - older[_FAR] * older[_SECOND]


@step
def _substitute(
    rows: Rows, one: Any, lam: float, table: Floats, want: int, out: Floats, totals: Floats
) -> None:
    """From the right, find c and the bands of the inverse, and finish each knot that they reach."""
    n, y_first = one["count"], one["y_first"]
    c1 = c2 = s11 = s12 = s22 = next_residual = 0.0  # Of the two knots right of row j.
    df = slack = rss = loo_rss = 0.0
    for j in range(n - 1, -1, -1):
        here = table[j]
        near, far, per_pivot = here[_NEAR], here[_FAR], 1.0 / here[_PIVOT] if j > 1 else 0.0
        c0 = here[_SECOND] * per_pivot - near * c1 - far * c2
        s01, s02 = -near * s11 - far * s12, -near * s12 - far * s22
        s00 = per_pivot - near * s01 - far * s02
        # Knot j stands in table row j + 1, and its row of Q is (a, -a - c, c).
        a, c, give = here[_PER_GAP], table[j + 1, _PER_GAP], table[j + 1, _GIVE]
        pull = a * (c0 - c1) + c * (c2 - c1)
        form = a * a * s00 + c * c * s22 + 2.0 * a * c * s02
        form += (a + c) * ((a + c) * s11 - 2.0 * (a * s01 + c * s12))
        residual, rest, w = give * pull, give * form, lam / give
        df, slack = df + (1.0 - rest), slack + rest
        rss, loo_rss = rss + w * residual * residual, loo_rss + w * (pull / form) ** 2
        at = y_first + j
        if want == FITTED:
            out[at] = rows.y[at] - residual * one["y_unit"]
        elif want == LEVERAGE:
            out[at] = 1.0 - rest
        elif want == DERIVATIVES:
            out[3 * at + 1], out[3 * at + 2] = c1, (c2 - c1) * c
            if j < n - 1:
                rise = (rows.y[at + 1] - rows.y[at]) / one["y_unit"] - (next_residual - residual)
                out[3 * at] = rise * c - (2.0 * c1 + c2) / (6.0 * c)
            if j == n - 2:
                out[3 * at + 3] = out[3 * at] + 0.5 * c1 / c
        c1, c2, s11, s12, s22, next_residual = c0, c1, s00, s01, s11, residual
    totals[DF], totals[SLACK], totals[RSS], totals[LOO_RSS] = df, slack, rss, loo_rss


@threaded
@kernel
def reinsch(
    first: int,
    last: int,
    rows: Rows,
    series: Series,
    k: Floats,
    want: int,
    out: Floats,
    totals: Floats,
) -> None:
    """Like `sweep`, for each series s whose `k[s, 0]` is not NaN."""
    for s in range(first, last):
        if k[s, 0] > 0.0:
            table = np.zeros((series[s]["count"] + 2, 6))
            _factor(rows, series[s], 1.0 / k[s, 0], table)
            _substitute(rows, series[s], 1.0 / k[s, 0], table, want, out, totals[s, 0])
