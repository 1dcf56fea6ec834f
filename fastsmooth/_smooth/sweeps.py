"""Spline fits on demand, wherever the rows are. Searches and noise tests need no more."""

from copy import copy
from typing import Any, NamedTuple, Self

import numpy as np

from .._data.batch import Batch
from ..kernels._jit import Floats, Ints
from ..kernels._noise.cells import CellLayout, lay_out, sum_cells
from ..kernels._noise.likeness import judge_residuals
from ..kernels._noise.verdict import FINDING, Findings
from ..kernels._spline.fit import begin_search, continue_search, solve, wanted_by
from ..kernels._spline.path import PATH_DF, TARGET_DF, Search
from ..kernels._spline.pooling import pool_rows
from ..kernels._spline.series import SERIES, Rows, Series, keep_units, survey
from ..kernels._spline.sweep import DF, FITTED, LEVERAGE, sweep

NO_WORK: Floats = np.empty(0)


class FirstRound(NamedTuple):
    """The flexibilities `k[series, :]` that a search began with, and their totals."""

    k: Floats
    totals: Floats


class Sweeps:
    """The splines of some series. A series whose lam or first k is NaN is passed over."""

    series: Series
    least_df = 2  # That of the smoothest fit.

    def opened(self) -> "Sweeps":
        """The same rows, with free ends. The tests of the noise are made for those."""
        return self

    def totals(self, k: Floats, want: int) -> Floats:
        """`totals[series, lam, :]` at the flexibilities `k[series, lam]`."""
        raise NotImplementedError

    def cells(self, lam: Floats, layout: CellLayout, with_leverage: bool = False) -> Floats:
        """Sums of the residuals; see `kernels._noise.cells`."""
        raise NotImplementedError

    def no_findings(self) -> Findings:
        return np.zeros(self.series.size, FINDING)

    def judge_residuals(self, findings: Findings, lam: Floats, size: Ints, most: int) -> None:
        """See `kernels._noise.likeness`, and `lay_out` for the cells."""
        layout = lay_out(findings["knots"], size, most)
        judge_residuals(findings, layout, self.cells(lam, layout))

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
        if lift := (2 - self.least_df) * (goal == TARGET_DF):  # That search counts df from 2.
            series = series.copy()
            series["distinct"] += lift * (series["distinct"] > 1)
        search, k = begin_search(series, goal, target + lift)
        if which is not None:
            np.copyto(k, np.nan, where=~which[:, None])
        first = first or self.first_round(k, want)
        k, totals = (
            first.k if which is None else np.where(which[:, None], first.k, np.nan),
            first.totals,
        )
        while True:
            if lift:
                totals[..., DF] += lift
            if not (k := continue_search(search, series, k, totals)).size:
                break
            totals = self.totals(k, want)
        if lift:
            is_set = np.arange(search.path.shape[1]) < search.tried[:, None]
            search.path[is_set, PATH_DF] -= lift
        return search, first


class MemorySweeps(Sweeps):
    def __init__(self, rows: Rows, series: Series) -> None:
        self.rows, self.series = rows, series

    def totals(self, k: Floats, want: int) -> Floats:
        return sweep(self.rows, self.series, k, want, NO_WORK, NO_WORK)

    def opened(self) -> "MemorySweeps":
        return self

    def of(self, rows: Rows, series: Series) -> Self:
        """The same kind of spline for other series, or other values at the same x."""
        other = copy(self)
        other.rows, other.series = rows, series
        return other

    def part(self, part: slice) -> tuple[Self, Any]:
        """Some of the series by themselves, and their index into arrays in the layout of y."""
        series = self.series[part].copy()
        own = slice(series[0]["y_first"], series[-1]["y_first"] + series[-1]["count"])
        series["y_first"] -= own.start
        return self.of(self.rows._replace(y=self.rows.y[own]), series), own

    def at_each_row(self, values: Any) -> Any:
        """A value for each series, for arithmetic in the layout of y."""
        return values.repeat(self.series["count"])

    def sum_rows(self, values: Any) -> Any:
        """Each series' sum of values in the layout of y."""
        count = self.series["count"]
        sums = np.zeros(count.size)
        sums[count > 0] = np.add.reduceat(values, self.series["y_first"][count > 0], dtype=float)
        return sums

    def surveyed(self, rows: Rows, series: Series) -> Self:
        """The same, where `series` has the units that lam is in, and the places of new rows."""
        keep_units(new := survey(rows, series.copy()), series)
        return self.of(rows, new)

    def pooled(self, cells: Ints) -> Self:
        """The centroids of runs of each series' rows, as `pool_rows` cuts them."""
        rows, count = pool_rows(self.rows, self.series, cells)
        series = self.series.copy()
        series["count"] = count
        series["x_first"] = series["y_first"] = series["w_first"] = count.cumsum() - count
        centroids = self.surveyed(rows, series)
        centroids.series["x_middle"] = series["x_middle"]
        return centroids

    def with_values(self, y: Floats) -> Self:
        """The same x and weights with another y, which may be NaN in more rows."""
        return self.surveyed(self.rows._replace(y=y), self.series)

    def with_weights(self, y: Floats, w: Floats) -> Self:
        """Likewise with weights in the layout of y, and in haste: these can be fitted at a given
        lam, but not searched or scored, since the survey is the former one."""
        series = self.series.copy()
        series["w_first"], series["least_weight"] = series["y_first"], 0.0
        return self.of(Rows(self.rows.x, y, w), series)

    def weights(self) -> Floats:
        """In the layout of y and the kernels' units; 0 where y is missing."""
        series, w = self.series, self.rows.w
        if w.size:
            count = series["count"]
            own = np.arange(count.sum()) + (series["w_first"] - series["y_first"]).repeat(count)
            w = w[own] / np.where(series["used"], series["w_unit"], 1.0).repeat(count)
        return np.where(np.isnan(self.rows.y), 0.0, w if w.size else 1.0)

    def solve(self, lam: Floats, want: int, out: Floats) -> Floats:
        """Fit each series at its lam, and return `totals[series, :]`."""
        return solve(self.rows, self.series, lam, want, out, NO_WORK)

    def at_rows(self, lam: Floats, want: int = FITTED) -> Floats:
        """Values in the layout of y; unset in the rows of other series."""
        out = np.empty_like(self.rows.y)
        self.solve(lam, want, out)
        return out

    def cells(self, lam: Floats, layout: CellLayout, with_leverage: bool = False) -> Floats:
        leverage = self.at_rows(lam, LEVERAGE) if with_leverage else NO_WORK
        return sum_cells(self.rows, self.series, layout, self.at_rows(lam), leverage, 0)


def sweeps_of(batch: Batch) -> MemorySweeps:
    rows, series = Rows(batch.x, batch.y, batch.w), np.zeros(batch.count.size, SERIES)
    for field in "x_first", "y_first", "w_first", "count":
        series[field] = getattr(batch, field)
    return MemorySweeps(rows, survey(rows, series))
