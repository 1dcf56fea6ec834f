"""Spline fits on demand, wherever the rows are. Searches and noise tests need no more."""

from typing import Any, NamedTuple

import numpy as np

from .._data.batch import Batch
from ..kernels._jit import Floats
from ..kernels._noise.cells import CellLayout, sum_cells
from ..kernels._spline.fit import begin_search, continue_search, solve, wanted_by
from ..kernels._spline.path import Search
from ..kernels._spline.series import SERIES, Rows, Series, survey
from ..kernels._spline.sweep import FITTED, LEVERAGE, sweep

NO_WORK: Floats = np.empty(0)


class FirstRound(NamedTuple):
    """The flexibilities `k[series, :]` that a search began with, and their totals."""

    k: Floats
    totals: Floats


class Sweeps:
    """The splines of some series. A series whose lam or first k is NaN is passed over."""

    series: Series

    def totals(self, k: Floats, want: int) -> Floats:
        """`totals[series, lam, :]` at the flexibilities `k[series, lam]`."""
        raise NotImplementedError

    def cells(self, lam: Floats, layout: CellLayout, with_leverage: bool = False) -> Floats:
        """Sums of the residuals; see `kernels._noise.cells`."""
        raise NotImplementedError

    def first_round(self, k: Floats, want: int) -> FirstRound:
        return FirstRound(k, self.totals(k, want))

    def search(
        self,
        goal: int,
        target: float = 0.0,
        *,
        which: Any = None,
        price: Floats | None = None,
        first: FirstRound | None = None,
    ) -> tuple[Search, FirstRound]:
        """Search the series of the mask `which`. Criteria can share their `first` round."""
        series, want = self.series, wanted_by(goal)
        if price is not None:
            series = series.copy()
            series["price"] = price
        search, k = begin_search(series, goal, target)
        if which is not None:
            k[~which] = np.nan
        first = first or self.first_round(k, want)
        k = continue_search(search, series, k, first.totals)
        while k.size:
            k = continue_search(search, series, k, self.totals(k, want))
        return search, first


class MemorySweeps(Sweeps):
    def __init__(self, rows: Rows, series: Series) -> None:
        self.rows, self.series = rows, series

    def totals(self, k: Floats, want: int) -> Floats:
        return sweep(self.rows, self.series, k, want, NO_WORK, NO_WORK)

    def at_rows(self, lam: Floats, want: int = FITTED) -> Floats:
        """Values in the layout of y; unset in the rows of other series."""
        out = np.empty(self.rows.y.size)
        solve(self.rows, self.series, lam, want, out, NO_WORK)
        return out

    def cells(self, lam: Floats, layout: CellLayout, with_leverage: bool = False) -> Floats:
        leverage = self.at_rows(lam, LEVERAGE) if with_leverage else NO_WORK
        return sum_cells(self.rows, self.series, layout, self.at_rows(lam), leverage, 0)


def sweeps_of(batch: Batch) -> MemorySweeps:
    rows, series = Rows(batch.x, batch.y, batch.w), np.zeros(batch.count.size, SERIES)
    for field in "x_first", "y_first", "w_first", "count":
        series[field] = getattr(batch, field)
    return MemorySweeps(rows, survey(rows, series))
