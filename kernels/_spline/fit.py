"""Whole fits: choosing lam, then choosing the solver."""

import numpy as np

from .._jit import Floats, kernel, portable
from .._linking import routine
from .meet_df import MOST_STEPS, first_guess, next_guess
from .minimise import MOST_REFINEMENTS, first_grid, next_minimum
from .path import REML, TARGET_DF, Search, new_search
from .reinsch import MOST_CONDITION, condition_bound, reinsch
from .series import Rows, Series, flexibility
from .sweep import FITTED, LIKELIHOOD, SCORES, sweep


@portable
def begin_search(series: Series, goal: int, target: float) -> tuple[Search, Floats]:
    """A search for each series, and the flexibilities `k[series, :]` that it asks for first."""
    if goal == TARGET_DF:
        search = new_search(series.size, goal, target, np.int64(MOST_STEPS))
        return search, first_guess(search, series)
    k = first_grid(series)
    return new_search(series.size, goal, target, k.shape[1] + MOST_REFINEMENTS), k


@portable
def continue_search(search: Search, series: Series, k: Floats, totals: Floats) -> Floats:
    """Given the totals of `k`, the flexibilities to try next; none once `search.lam` is ready."""
    if search.goal == TARGET_DF:
        return next_guess(search, series, k, totals)
    return next_minimum(search, series, k, totals)


@portable
def wanted_by(goal: int) -> int:
    return LIKELIHOOD if goal == REML else SCORES


@portable
def finish_search(rows: Rows, series: Series, search: Search, k: Floats, work: Floats) -> Search:
    """Answer a search's requests, from `k` on, until it has no more."""
    while k.size:
        totals = sweep(rows, series, k, wanted_by(search.goal), np.empty(0), work)
        k = continue_search(search, series, k, totals)
    return search


@routine
def choose_lam(rows: Rows, series: Series, goal: int, target: float, work: Floats) -> Search:
    """Search each series for the lam that minimises a criterion, or that has df = `target`."""
    search, k = begin_search(series, goal, target)
    return finish_search(rows, series, search, k, work)


@kernel
def _assign_solvers(series: Series, lam: Floats) -> tuple[Floats, Floats, int, bool]:
    """Flexibilities for the sweeps and for Reinsch, the rows of the latter, and if any tie."""
    swept, banded = np.empty((series.size, 1)), np.empty((series.size, 1))
    banded_rows, tied = 0, False
    for s in range(series.size):
        one = series[s]
        k = flexibility(one, lam[s])
        if one["distinct"] > 2 and condition_bound(one, k) <= MOST_CONDITION:
            swept[s, 0], banded[s, 0], banded_rows = np.nan, k, banded_rows + one["count"]
        else:
            swept[s, 0], banded[s, 0] = k, np.nan
        tied |= one["distinct"] < one["count"]
    return swept, banded, banded_rows, tied


@kernel
def level_ties(rows: Rows, series: Series, fitted: Floats) -> None:
    """Give tied rows the very same value; the sweeps leave them a rounding error apart."""
    for s in range(series.size):
        x, g = rows.x[series[s]["x_first"] :], fitted[series[s]["y_first"] :]
        for i in range(series[s]["count"] - 1, 0, -1):
            if x[i - 1] == x[i]:
                g[i - 1] = g[i]


@routine
def solve(rows: Rows, series: Series, lam: Floats, want: int, out: Floats, work: Floats) -> Floats:
    """Fit each series at its lam, in the kernels' units, and return `totals[series, :]`.

    `want` and `out` are as for `sweep`. A series whose lam is NaN is left alone.
    """
    swept, banded, banded_rows, tied = _assign_solvers(series, lam)
    totals = sweep(rows, series, swept, want, out, work)
    if banded_rows:
        reinsch(series.size, 20.0 * banded_rows, rows, series, banded, want, out, totals)
    if tied and want == FITTED:
        level_ties(rows, series, out)
    return totals[:, 0]
