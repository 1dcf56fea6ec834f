"""Fitted splines in the kernels' terms, for one series or many; the rest is computed on demand."""

from functools import cached_property

import numpy as np

from ..._data.sample import in_any_order
from ...kernels._jit import Floats
from ...kernels._queries import Queries
from ...kernels._spline.evaluate import Pieces, evaluate
from ...kernels._spline.fit import solve
from ...kernels._spline.series import Rows, Series, flexibilities
from ...kernels._spline.sweep import DERIVATIVES, FITTED, LEVERAGE, joined_plan
from ...kernels._spline.tiles import Plan
from ...kernels._spline.variance import variances

NO_WORK: Floats = np.empty(0)


class Curves:
    """`lam` is in the kernels' units, and NaN for a series that has no fit."""

    def __init__(
        self, rows: Rows, series: Series, lam: Floats, fitted: Floats | None = None
    ) -> None:
        self.rows, self.series, self.lam = rows, series, lam
        if fitted is not None:
            self.fitted = fitted

    @cached_property
    def fitted(self) -> Floats:
        return self._solve_for(FITTED, 1)

    def leverage(self) -> Floats:
        return self._solve_for(LEVERAGE, 1)

    @cached_property
    def pieces(self) -> Pieces:
        return Pieces(self.rows.x, self.series, self.fitted, self._solve_for(DERIVATIVES, 3))

    def _solve_for(self, want: int, width: int) -> Floats:
        size = width * self.rows.y.size
        out = np.full(size, np.nan) if np.isnan(self.lam).any() else np.empty(size)
        solve(self.rows, self.series, self.lam, want, out, NO_WORK)
        return out

    @cached_property
    def _plan(self) -> Plan:
        return joined_plan(self.rows, self.series, flexibilities(self.series, self.lam), NO_WORK)

    def values(self, queries: Queries, deriv: int) -> Floats:
        """The curves' derivative of order `deriv`."""
        out = np.full(queries.bounds[-1], np.nan)
        evaluate(out.size, 10.0 * out.size, self.pieces, queries, deriv, out)
        return out

    def errors(self, queries: Queries) -> Floats:
        """Standard errors at sorted points, for a noise variance of 1 at the largest weight."""
        out = np.full(queries.bounds[-1], np.nan)
        cost_ns = 20.0 * out.size + 25.0 * min(self.rows.y.size, 256 * out.size)
        variances(out.size, cost_ns, self.rows, self.series, self._plan, queries, out)
        np.sqrt(out, out=out)
        return out

    def at(self, points: Floats, deriv: int) -> Floats:
        """`values` of a single series."""
        return self.values(Queries(points, np.array([0, points.size]), True), deriv)

    def unit_errors(self, points: Floats) -> Floats:
        """`errors` of a single series, at points in any order."""
        bounds = np.array([0, points.size])
        return in_any_order(lambda at: self.errors(Queries(at, bounds, True)), points)
