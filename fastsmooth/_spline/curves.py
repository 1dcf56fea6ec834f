"""Fitted splines in the kernels' terms, for one series or many; the rest is computed on demand."""

from functools import cached_property
from typing import Any

import numpy as np

from .._sample import sorted_rows
from ..kernels._jit import Floats
from ..kernels._spline.evaluate import evaluate
from ..kernels._spline.fit import solve
from ..kernels._spline.series import Rows, Series, flexibilities
from ..kernels._spline.sweep import DERIVATIVES, LEVERAGE, joined_plan
from ..kernels._spline.tiles import Plan
from ..kernels._spline.variance import variances

NO_WORK: Floats = np.empty(0)


class Curves:
    """`lam` is in the kernels' units, and NaN for a series that has no fit."""

    def __init__(self, rows: Rows, series: Series, lam: Floats, fitted: Floats) -> None:
        self.rows, self.series, self.lam, self.fitted = rows, series, lam, fitted

    def __reduce__(self) -> tuple[Any, ...]:
        # Unpickled arrays may be read-only, for which every kernel would be compiled again.
        return _revive, (*self.rows, self.series, self.lam, self.fitted)

    def leverage(self) -> Floats:
        return self._solve_for(LEVERAGE, 1)

    @cached_property
    def derivatives(self) -> Floats:
        return self._solve_for(DERIVATIVES, 3)

    def _solve_for(self, want: int, width: int) -> Floats:
        out = np.zeros(width * self.rows.y.size)
        solve(self.rows, self.series, self.lam, want, out, NO_WORK)
        return out

    @cached_property
    def _plan(self) -> Plan:
        return joined_plan(self.rows, self.series, flexibilities(self.series, self.lam), NO_WORK)

    def at(self, points: Floats, deriv: int) -> Floats:
        """A derivative of each curve at the points, flat, a series after the other."""
        out = np.empty(self.series.size * points.size)
        evaluate(self.rows.x, self.series, self.fitted, self.derivatives, points, deriv, out)
        return out

    def unit_errors(self, points: Floats) -> Floats:
        """Standard errors `[series, point]` for a noise variance of 1 at the largest weight."""
        order = sorted_rows(points, None)
        out = np.full((self.series.size, points.size), np.nan)
        cost_ns = 20.0 * out.size + 25.0 * min(self.rows.y.size, 256 * out.size)
        ascending = points if order is None else points[order]
        variances(out.size, cost_ns, self.rows, self.series, self._plan, ascending, out.ravel())
        if order is not None:
            out[:, order] = out.copy()
        np.sqrt(out, out=out)
        return out


def _revive(*arrays: Any) -> Curves:
    x, y, w, series, lam, fitted = (np.require(array, requirements="W") for array in arrays)
    return Curves(Rows(x, y, w), series, lam, fitted)
