"""The term `s(x, df)`: a smoothing spline with a knot at every distinct x."""

from dataclasses import dataclass

import numpy as np

from ..._smooth.spline.curves import Curves
from ..._smooth.sweeps import NO_WORK
from ...kernels._jit import Floats
from ...kernels._spline.fit import begin_search, choose_lam, finish_search, solve
from ...kernels._spline.path import REML, TARGET_DF
from ...kernels._spline.series import Rows, whole
from ...kernels._spline.sweep import DF, FITTED
from ..formula.parser import Term
from .smoother import Smoother


class SplineTerm(Smoother):
    crowding = 0.25
    _trace = 2.0

    def __init__(self, term: Term, x: Floats, df: float | None) -> None:
        super().__init__(term, x, is_chosen=df is None)
        # A fold of cross-validation can lack a value that the whole sample has.
        self.df = None if df is None else min(df, self.size - 1)

    def wanted_cells(self) -> int:
        if self.df is None:
            return int(3 * self._trace)
        return int(4 * self.df) + 12

    def aim(self) -> None:
        if self.df is not None:
            self.lam = self.modes.lam_for(self.df - 1)

    def adopt(self) -> None:
        self._trace = 2 + float(self.modes.shrinkage(self.lam).sum())

    def choose(self, partial: Floats, weights: Floats, most_df: float) -> None:
        """The exact REML choice, which is the model's if this is its only term."""
        order = np.argsort(self.point)
        rows = Rows(self.x[0, order], partial[order], weights[order])
        series = whole(rows)
        lam = choose_lam(rows, series, REML, 0.0, NO_WORK).lam
        self._trace = solve(rows, series, lam, FITTED, np.empty(order.size), NO_WORK)[0, DF]
        if self._trace > most_df:
            self._trace = max(most_df, 2.0)
            lam = choose_lam(rows, series, TARGET_DF, self._trace, NO_WORK).lam
        self.lam = lam[0] * series[0]["w_unit"]

    def _prepare(self) -> None:
        if self.df is None:
            return
        rows = Rows(self.points[0], self.totals, self.totals)
        series = whole(rows)
        search, k = begin_search(series, TARGET_DF, self.df + 1.0)
        if 1 < self.df < self.cells / 2:
            k[0, 0] = series[0]["w_unit"] / self.lam
        self.lam = finish_search(rows, series, search, k, NO_WORK).lam[0] * series[0]["w_unit"]

    def _fit(self, means: Floats) -> Curves:
        rows = Rows(self.points[0], means, self.totals)
        series, fitted = whole(rows), np.empty(self.size)
        lam = np.array([self.lam / series[0]["w_unit"]])
        trace = solve(rows, series, lam, FITTED, fitted, NO_WORK)[0, DF]
        self._trace = float(np.clip(trace, 2, self.size) if self.df is None else self.df + 1)
        return Curves(rows, series, lam, fitted)

    @property
    def trace(self) -> float:
        return self._trace

    def smooth(self, means: Floats) -> Floats:
        return self._fit(means).fitted

    def smoothed(self, means: Floats) -> "_Spline":
        return _Spline(self._fit(means))

    def lone_covariance(self) -> Floats:
        return np.diag(np.r_[np.ones(self.modes.lines.shape[1]), self.modes.shrinkage(self.lam)])

    def settings(self, weight_unit: float) -> tuple[float, float]:
        width = float(self.points[0, -1] - self.points[0, 0])
        return float(self.lam) * width * weight_unit * width * width, np.nan


@dataclass(frozen=True)
class _Spline:
    curves: Curves

    def at(self, x: Floats) -> Floats:
        return self.curves.at(x[0].copy(), 0)

    def variance(self, x: Floats) -> Floats:
        errors = self.curves.unit_errors(x[0].copy())
        return np.asarray(errors**2 / self.curves.series[0]["w_unit"])
