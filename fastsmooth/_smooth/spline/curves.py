"""Fitted splines in the kernels' terms, for one series or many; the rest is computed on demand."""

from functools import cached_property

import numpy as np

from ..._data.sample import in_any_order
from ...kernels._jit import Floats
from ...kernels._queries import Queries, for_one_series
from ...kernels._spline.evaluate import Pieces, evaluate
from ...kernels._spline.fit import solve
from ...kernels._spline.gaps import find_bridges
from ...kernels._spline.series import Rows, Series, flexibilities
from ...kernels._spline.sweep import DERIVATIVES, FITTED, LEVERAGE, joined_plan
from ...kernels._spline.tiles import Plan
from ...kernels._spline.variance import variances
from ..noise.variance import VarianceRatios
from ..sweeps import NO_WORK
from .bridges import NO_BRIDGES, Bridges

_NUDGE = 1e-4


class Curves:
    """`lam` is in the kernels' units, and NaN for a series that has no fit.

    Given their `wander` and any `domain` (see `find_bridges`), they bridge wild gaps.
    """

    def __init__(
        self,
        rows: Rows,
        series: Series,
        lam: Floats,
        fitted: Floats | None = None,
        wander: Floats | None = None,
        domain: Floats = NO_WORK,
    ) -> None:
        self.rows, self.series, self.lam = rows, series, lam
        self._nudged: Curves | None = None
        self._wander, self._domain = wander, domain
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

    @cached_property
    def bridges(self) -> Bridges:
        if self._wander is None:
            return NO_BRIDGES
        derivatives = self.pieces.derivatives
        return Bridges(
            find_bridges(
                self.rows, self.series, self.fitted, derivatives, self._wander, self._domain
            )
        )

    def bridge_rows(self, fitted: Floats) -> Floats:
        """Mend the fitted values of rows that take no part in the fit, in place."""
        series = self.series
        if self._wander is not None and (series["used"] < series["count"]).any():
            bounds = np.append(series["y_first"], fitted.size)
            self.bridges.cross(
                Queries(self.rows.x, bounds, self.rows.x.size < fitted.size), 0, fitted
            )
        return fitted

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
        return self.bridges.cross(queries, deriv, out)

    def variances(self, queries: Queries) -> Floats:
        """At sorted points, for a noise variance of 1 at the largest weight."""
        out = np.full(queries.bounds[-1], np.nan)
        cost_ns = 20.0 * out.size + 25.0 * min(self.rows.y.size, 256 * out.size)
        variances(out.size, cost_ns, self.rows, self.series, self._plan, queries, out)
        return out

    def errors(self, queries: Queries, ratios: VarianceRatios | None = None) -> Floats:
        """The roots of `variances`, for noise whose variance changes by any `ratios`."""
        out = self.variances(queries)
        if ratios is not None:
            if self._nudged is None:
                self._nudged = Curves(*nudged(self.rows, self.series, ratios), self.lam)
            out = with_unequal_noise(out, self._nudged.variances(queries))
        return np.sqrt(out, out=out)

    def at(self, points: Floats, deriv: int) -> Floats:
        """`values` of a single series."""
        return self.values(for_one_series(points), deriv)

    def unit_errors(self, points: Floats, ratios: VarianceRatios | None = None) -> Floats:
        """`errors` of a single series, at points in any order."""
        return in_any_order(lambda at: self.errors(for_one_series(at), ratios), points)


def nudged(rows: Rows, series: Series, ratios: VarianceRatios) -> tuple[Rows, Series]:
    """The rows, with weights a little lower where their variance is higher."""
    w, own = (
        1 - _NUDGE * (ratios.at_rows(rows.x, series["x_first"], series["count"]) - 1),
        series.copy(),
    )
    if rows.w.size:
        w *= rows.w if rows.w.size == w.size else np.tile(rows.w, series.size)
    own["w_first"] = own["y_first"]
    return rows._replace(w=w), own


def with_unequal_noise(variances: Floats, nudged_variances: Floats) -> Floats:
    """The posterior variance, with its part that is due to noise scaled by the ratios v.

    If the fit is `l @ y`, that adds `sum(l**2 * (v - 1) / w)`, which is the derivative of the
    posterior variance along the `nudged` weights.
    """
    return np.maximum(variances + (nudged_variances - variances) / _NUDGE, 0.0)
