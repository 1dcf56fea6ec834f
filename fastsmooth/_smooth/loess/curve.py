"""Local regression on one predictor."""

import math
from functools import cached_property
from typing import Any, Self

import numpy as np

from ..._data.inputs import is_plain, read_number
from ..._data.sample import Sample, in_any_order
from ...kernels._bridges import cross, widen
from ...kernels._jit import Floats, Ints
from ...kernels._loess.choice import span_by_df, span_by_price, span_by_robust_criterion
from ...kernels._loess.curve import (
    evaluate,
    evaluate_carefully,
    evaluate_one,
    group_matrix,
    nodes_for,
    plain_results,
)
from ...kernels._loess.gaps import find_bridges
from ...kernels._loess.robust import robust_passes
from ...kernels._loess.scores import unit_of
from ...kernels._loess.search import best_span, best_trial
from ...kernels._loess.sums import sum_of_squares, variance_tree, variances
from ...kernels._loess.tree import NODES, Tree, empty_tree, grow
from ...kernels._loess.windows import (
    LocalCurve,
    TiedGroups,
    at_rows,
    group_of_rows,
    merge_ties,
    regroup,
    row_count,
    window_of,
)
from ...kernels._queries import Queries, for_one_series
from ...kernels._spline.series import Rows, whole
from ..noise.sharing import may_follow_noise, overrules, price_of, survey_noise
from ..options import Options
from ..sweeps import NO_WORK, MemorySweeps
from .noise import BIAS_ALLOWANCE, per_weight, with_bias
from .result import LocalFit, Setup
from .smoother import LocalSmoother, scaled_weights

_GROUPS_PER_POINT = 200  # With fewer points than this allows, sliding past every row is a waste.


class CurveSmoother(LocalSmoother):
    """The smoother for rows sorted by x, with `groups = merge_ties(x, y, w)` for any y."""

    def __init__(self, groups: TiedGroups, w: Floats, span: float, degree: int) -> None:
        self.groups, self.span, self.degree = groups, span, degree
        self.w = self.prior = w
        self.rows, self.window = row_count(groups), window_of(groups, span)

    def regroup(self, y: Floats) -> TiedGroups:
        return regroup(self.groups.x, self.groups.starts, y, self.w)

    def _at_groups(self, groups: TiedGroups) -> tuple[Floats, Floats]:
        return evaluate(groups, self.window, self.degree, groups.x, 0)

    def smooth(self, y: Floats) -> Floats:
        return at_rows(self._at_groups(self.regroup(y))[0], self.groups.starts)

    def robust(self, y: Floats, passes: int) -> tuple[Floats, Self]:
        groups, w, last = self.regroup(y), self.w, self
        fit, self._group_reach = self._at_groups(groups)
        if passes:
            groups, w = robust_passes(y, w, groups, self.window, self.degree, passes, fit)
        if w is not self.w:
            last = type(self)(groups, w, self.span, self.degree)
            last.prior = self.prior
        return at_rows(fit, groups.starts), last

    def predict(self, groups: TiedGroups, points: Floats, deriv: int = 0) -> Floats:
        """The fit to `self.regroup(y)`, or its slope, at points in any order."""
        return in_any_order(
            lambda targets: evaluate(groups, self.window, self.degree, targets, deriv)[0], points
        )

    @cached_property
    def _group_reach(self) -> Floats:
        return self._at_groups(self.groups)[1]

    @cached_property
    def reach(self) -> Floats:  # type: ignore[override]
        return at_rows(self._group_reach, self.groups.starts)

    @cached_property
    def _tree_of_weights(self) -> Tree:
        return variance_tree(self.groups, self.window, self.w, self.bisquare())

    @cached_property
    def group_variance(self) -> Floats:
        return variances(self._tree_of_weights, self.window, self.degree, self.groups.x)

    def variance(self, points: Floats) -> Floats:
        return self.variance_from(self._tree_of_weights, points)

    def tree_of_variances(self, ratios: Floats) -> Tree:
        """For `variance_from`, if each row's variance is its ratio over its prior weight."""
        return variance_tree(self.groups, self.window, self.w, self.bisquare() * ratios)

    def variance_from(self, tree: Tree, points: Floats) -> Floats:
        return in_any_order(lambda at: variances(tree, self.window, self.degree, at), points)

    def _sum_of_squares(self) -> float:
        if self.w.size:
            return sum_of_squares(self.groups, self.window, self.degree, self.w)
        return float(at_rows(self.group_variance, self.groups.starts).sum())

    def _group_of_rows(self) -> Ints:
        return group_of_rows(self.groups)

    def _group_matrix(self) -> Floats:
        return group_matrix(self.groups, self.window, self.degree)


class LoessFit(LocalFit):
    """Local regression on one predictor. `fit(x_new, deriv=1)` is the local polynomial's slope."""

    _smoother: CurveSmoother
    _last: CurveSmoother
    _bias_allowance = BIAS_ALLOWANCE

    def __init__(self, sample: Sample, smoother: CurveSmoother, setup: Setup) -> None:
        super().__init__(sample, smoother, setup)
        if self._last is not smoother:  # Rejected rows leave gaps.
            self._groups = self._last.groups
            cross(self._bridges, sample.x, 0, self._fitted)

    @cached_property
    def _bridges(self) -> Floats:
        low, high = self._domain()
        curve = LocalCurve(self._groups, self._smoother.window, self.degree, (low, high))
        return find_bridges(curve, NO_WORK)

    @cached_property
    def _groups(self) -> TiedGroups:
        return self._last.regroup(self._sample.y)

    @cached_property
    def _tree(self) -> Tree:
        return grow(empty_tree(self._groups, 2, nodes_for(self._smoother.window, self.n, NODES)))

    @cached_property
    def _fields(self) -> tuple[Any, ...]:
        return *self._tree, *self._smoother.window, self.degree

    def __call__(self, x_new: Any = None, deriv: int = 0) -> Any:
        """The curve, or if `deriv` is 1 the local slope, at `x_new` (by default, at each row).

        With dates or durations as x, slopes are per second.
        """
        # Root finders and integrators ask for one point at a time, and would pay mostly for checks.
        scalar = isinstance(x_new, float)
        if (scalar or (is_plain(x_new) and x_new.size == 1)) and deriv in (0, 1):
            point = x_new if scalar else x_new[0]
            if self._sample.axis.is_identity and math.isfinite(point) and not self._bridges.size:
                value = evaluate_one(point, int(deriv), *self._fields)
                return np.float64(value) if scalar else np.array([value])
        return super().__call__(x_new, deriv)

    def se(self, x_new: Any = None, deriv: int = 0) -> Any:
        simple = self._sample.left_out is None and self._ratios is None and not self._bridges.size
        if x_new is not None or deriv != 0 or not simple:
            return super().se(x_new, deriv)
        # Finding sigma has mostly given these variances already.
        errors = self._error_scale * np.sqrt(self._last.group_variance)
        return self._sample.in_input_order(at_rows(errors, self._groups.starts))

    def _sweeps(self) -> MemorySweeps:
        return _sweeps_of_kept(self._sample, self._last)

    @cached_property
    def _tree_of_variances(self) -> Tree:
        assert self._ratios is not None
        return self._last.tree_of_variances(
            with_bias(self._ratios.at(for_one_series(self._sample.x)))
        )

    def _standard_errors(self, queries: Queries, deriv: int) -> Floats:
        if self._ratios is None:
            errors = super()._standard_errors(queries, deriv)
        else:
            unit = self._last.variance_from(self._tree_of_variances, queries.points)
            errors = self._scaled(np.sqrt(unit), queries)
        widen(self._bridges, queries.points, self._error_scale[0], errors)
        return errors

    def _curve(self, points: Floats, deriv: int) -> Floats:
        if points.size * _GROUPS_PER_POINT > self._groups.x.size:
            values = self._smoother.predict(self._groups, points, deriv)
        else:
            out = plain_results(values := np.empty(points.size), np.empty(points.size))
            window, order = self._smoother.window, np.argsort(points)
            evaluate_carefully(self._tree, window, self.degree, points, order, deriv, out)
        cross(self._bridges, points, deriv, values)
        return values


def _sweeps_of_kept(sample: Sample, last: CurveSmoother) -> MemorySweeps:
    """The rows that the last robust pass kept. Outliers would hide what the noise is like."""
    y = sample.y if last.w is last.prior else np.where(last.w > 0, sample.y, np.nan)
    rows = Rows(sample.x, y, sample.w)
    return MemorySweeps(rows, whole(rows))


def fit_curve(sample: Sample, options: Options) -> LoessFit:
    """Settle the span of one series, and fit it."""
    span, df, degree, robust = options.span, options.df, options.degree, options.robust
    w, weight_unit = scaled_weights(sample.w)
    groups, setup = merge_ties(sample.x, sample.y, w), Setup(options, None, weight_unit)
    if df is not None:
        df = read_number(df, "df", min(degree + 1, groups.x.size), groups.x.size)
        span = best_span(span_by_df(sample.y.size, groups, degree, df))
    elif span is None:
        gcv = options.criterion == "gcv"
        trials = span_by_robust_criterion(sample.x, sample.y, w, groups, degree, gcv, robust)
        setup = Setup(options, trials, weight_unit)
        if options.guarded:
            setup = _allow_for_noise(sample, groups, w, setup, trials)
        assert setup.trials is not None
        span = best_span(setup.trials)
    return LoessFit(sample, CurveSmoother(groups, w, span, degree), setup)


def _allow_for_noise(
    sample: Sample, groups: TiedGroups, w: Floats, setup: Setup, trials: Floats
) -> Setup:
    """Search again by Cp, if shared noise has misled the `trials` of LOOCV."""
    options, (span, df, _) = setup.options, trials[best_trial(trials)].tolist()
    told = options.noise == "correlated"
    if not (told or may_follow_noise(df, sample.y.size, groups.x.size)):
        return setup
    smoother = CurveSmoother(groups, w, span, options.degree)
    last = smoother.robust(sample.y, options.robust)[1] if options.robust else smoother
    sweeps = _sweeps_of_kept(sample, last)
    findings = survey_noise(sweeps, np.ones(1, bool), told).findings
    # A robust fit's bands are for the rows that its own passes keep.
    setup = setup._replace(findings=None if options.robust else findings)
    if not overrules(findings, df, told)[0]:
        return setup
    y = sweeps.rows.y
    if options.robust:
        kept = ~np.isnan(y)
        y, w = y[kept], scaled_weights(w[kept] if w.size else w)[0]
        groups = merge_ties(sample.x[kept], y, w)
    price = per_weight(price_of(findings), sweeps.series)[0]
    trials = span_by_price(y, w, groups, options.degree, price, findings["df"][0])
    trials[:, 2] *= (unit_of(y) / unit_of(sample.y)) ** 2
    return setup._replace(trials=trials, overruled=True)
