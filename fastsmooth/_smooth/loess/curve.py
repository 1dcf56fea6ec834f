"""Local regression on one predictor."""

import math
from functools import cached_property
from typing import Any, Self

import numpy as np

from ..._data.inputs import Axis, is_plain, read_number
from ..._data.sample import Sample, in_any_order
from ..._types import typed_as
from ...kernels._bridges import cross, widen, widen_derivative
from ...kernels._jit import Floats, Ints
from ...kernels._loess.bias import allow_for_bias
from ...kernels._loess.choice import span_by_df, span_by_price, span_by_robust_criterion
from ...kernels._loess.curve import (
    evaluate,
    evaluate_by_tree,
    evaluate_one,
    group_matrix,
    nodes_for,
    plain_results,
)
from ...kernels._loess.gaps import find_bridges
from ...kernels._loess.robust import robust_passes
from ...kernels._loess.scores import unit_of
from ...kernels._loess.search import best_span, best_trial
from ...kernels._loess.sums import (
    error_tree,
    errors_by_tree,
    squares_at_rows,
    sum_of_squares,
    unit_errors,
    with_noise,
)
from ...kernels._loess.tree import NODES, Tree, empty_tree, grow
from ...kernels._loess.windows import (
    LocalCurve,
    TiedGroups,
    Window,
    at_rows,
    group_of_rows,
    merge_ties,
    regroup,
    row_count,
    window_of,
    window_of_width,
)
from ...kernels._queries import Queries, for_one_series
from ...kernels._spline.series import Rows, whole
from ..far_rows import judge_far_rows, may_have_long_tails
from ..noise.sharing import may_follow_noise, overrules, price_of, survey_noise
from ..options import Options
from ..sweeps import NO_WORK, MemorySweeps
from .noise import BIAS_ALLOWANCE, cells_of, per_weight, with_bias
from .result import LocalFit, Setup
from .smoother import LocalSmoother, scaled_weights

_GROUPS_PER_POINT = 200  # With fewer points than this allows, sliding past every row is a waste.


def read_window(axis: Axis, options: Options) -> float | None:
    return None if options.window is None else axis.read_length(options.window, "window")


def highest_deriv(degree: int) -> int:
    """Only a local quadratic has a second derivative to tell."""
    return max(degree, 1)


class CurveErrors:
    """Standard errors for noise of unit size, whose `factors` are as in `sums.with_noise`."""

    def __init__(self, smoother: "CurveSmoother", factors: Floats) -> None:
        self._noisy = with_noise(smoother.groups, smoother.w, factors)
        self._window, self._degree = smoother.window, smoother.degree

    @cached_property
    def at_groups(self) -> Floats:
        return unit_errors(self._noisy, self._window, self._degree, self._noisy.x, 0)

    @cached_property
    def _tree(self) -> Tree:
        return error_tree(self._noisy, self._window, self._noisy.x.size)

    def at(self, points: Floats, deriv: int) -> Floats:
        window, degree = self._window, self._degree
        if points.size * _GROUPS_PER_POINT > self._noisy.x.size:
            return in_any_order(
                lambda at: unit_errors(self._noisy, window, degree, at, deriv), points
            )
        errors = np.empty(points.size)
        errors_by_tree(self._tree, window, degree, points, np.argsort(points), deriv, errors)
        return errors


class CurveSmoother(LocalSmoother):
    """The smoother for rows sorted by x, with `groups = merge_ties(x, y, w)` for any y.

    A `window` that is given takes the place of the span's.
    """

    def __init__(
        self, groups: TiedGroups, w: Floats, span: float, degree: int, window: Window | None = None
    ) -> None:
        self.groups, self.span, self.degree = groups, span, degree
        self.w = self.prior = w
        self.rows, self.window = row_count(groups), window or window_of(groups, span)

    def regroup(self, y: Floats) -> TiedGroups:
        return regroup(self.groups.x, self.groups.starts, y, self.w)

    def _at_groups(self, groups: TiedGroups) -> tuple[Floats, Floats]:
        return evaluate(groups, self.window, self.degree, groups.x, 0)

    def smooth(self, y: Floats) -> Floats:
        return at_rows(self._at_groups(self.regroup(y))[0], self.groups.starts)

    def robust(self, y: Floats, passes: int) -> tuple[Floats, Self]:
        """`y` must be that of the smoother's own groups."""
        groups, w, last = self.groups, self.w, self
        fit, self._group_unit_leverage = self._at_groups(groups)
        if passes:
            groups, w = robust_passes(y, w, groups, self.window, self.degree, passes, fit)
        if w is not self.w:
            last = type(self)(groups, w, self.span, self.degree, self.window)
            last.prior = self.prior
        return at_rows(fit, groups.starts), last

    def predict(self, groups: TiedGroups, points: Floats, deriv: int = 0) -> Floats:
        """The fit to `self.regroup(y)`, or a derivative, at points in any order."""
        return in_any_order(
            lambda targets: evaluate(groups, self.window, self.degree, targets, deriv)[0], points
        )

    @cached_property
    def _group_unit_leverage(self) -> Floats:
        return self._at_groups(self.groups)[1]

    @cached_property
    def unit_leverage(self) -> Floats:  # type: ignore[override]
        return at_rows(self._group_unit_leverage, self.groups.starts)

    @cached_property
    def errors(self) -> CurveErrors:
        return CurveErrors(self, self.bisquare())

    def variance(self, points: Floats) -> Floats:
        return self.errors.at(points, 0) ** 2

    def _sum_of_squares(self) -> float:
        if self.w.size:
            return sum_of_squares(self.groups, self.window, self.degree, self.w)
        return squares_at_rows(self.errors.at_groups, self.groups.starts)

    def _group_of_rows(self) -> Ints:
        return group_of_rows(self.groups)

    def _group_matrix(self) -> Floats:
        return group_matrix(self.groups, self.window, self.degree)


class LoessFit(LocalFit):
    """Local regression on one predictor. Its derivatives are those of the local polynomial.

    Attributes:
        window: The whole width of every window, in the units of x or in seconds; `span` is then
            NaN. None unless it was given.
    """

    _smoother: CurveSmoother
    _last: CurveSmoother
    _bias_allowance = BIAS_ALLOWANCE

    def __init__(self, sample: Sample, smoother: CurveSmoother, setup: Setup) -> None:
        super().__init__(sample, smoother, setup)
        self.window = read_window(sample.axis, setup.options)
        self._highest_deriv = self._highest_error_deriv = highest_deriv(self.degree)
        self._groups = groups = self._last.groups
        if self._last is not smoother and np.count_nonzero(groups.w) < groups.w.size:
            # Rejected rows leave gaps.
            cross(find_bridges(self._local_curve, groups.x), sample.x, 0, self._fitted)

    @cached_property
    def _local_curve(self) -> LocalCurve:
        low, high = self._domain()
        return LocalCurve(self._groups, self._smoother.window, self.degree, (low, high))

    @cached_property
    def _bridges(self) -> Floats:
        return find_bridges(self._local_curve, NO_WORK)

    @cached_property
    def _tree(self) -> Tree:
        return grow(empty_tree(self._groups, 2, nodes_for(self._smoother.window, self.n, NODES)))

    @cached_property
    def _fields(self) -> tuple[Any, ...]:
        return *self._tree, *self._smoother.window, self.degree

    @typed_as(LocalFit.__call__)
    def __call__(self, x_new: Any = None, deriv: int = 0) -> Any:
        """The curve, or the local polynomial's derivative, at `x_new` (by default, at each row).

        `deriv=2` needs `degree=2`. With dates or durations as x, derivatives are per second.
        """
        # Root finders and integrators ask for one point at a time, and would pay mostly for checks.
        scalar = isinstance(x_new, float)
        if (scalar or (is_plain(x_new) and x_new.size == 1)) and deriv in (0, 1, self.degree):
            point = x_new if scalar else x_new[0]
            if self._sample.axis.is_identity and math.isfinite(point) and not self._bridges.size:
                value = evaluate_one(point, int(deriv), *self._fields)
                return np.float64(value) if scalar else self._labelled(np.array([value]), x_new)
        return super().__call__(x_new, deriv)

    @typed_as(LocalFit.se)
    def se(self, x_new: Any = None, deriv: int = 0) -> Any:
        if x_new is not None or deriv != 0 or self._sample.left_out or self._bridges.size:
            return super().se(x_new, deriv)
        # Finding sigma has mostly given these already.
        errors = self._scaled(self._errors.at_groups.copy(), for_one_series(self._groups.x))
        return self._labelled(
            self._sample.in_input_order(at_rows(errors, self._groups.starts)), None
        )

    def _smoothness(self) -> tuple[str, float]:
        return ("window", self.window) if self.window else super()._smoothness()

    def _sweeps(self) -> MemorySweeps:
        return _sweeps_of_kept(self._sample, self._last)

    @cached_property
    def _errors(self) -> CurveErrors:
        if self._ratios is None:
            return self._last.errors
        ratios = with_bias(self._ratios.at(for_one_series(self._sample.x)))
        return CurveErrors(self._last, self._last.bisquare() * ratios)

    def _standard_errors(self, queries: Queries, deriv: int) -> Floats:
        points, x = queries.points, self._sample.x
        errors = self._scaled(self._errors.at(points, deriv), queries, deriv)
        if deriv and self._options.guarded:
            order = np.argsort(points)
            allow_for_bias(self._local_curve, self.span, points[order], deriv, own := errors[order])
            errors[order] = own
        if deriv:
            widen_derivative(self._bridges, points, deriv, self.df / (x[-1] - x[0]), errors)
        else:
            widen(self._bridges, points, self._error_scale[0], errors)
        return errors

    def _curve(self, points: Floats, deriv: int) -> Floats:
        if points.size * _GROUPS_PER_POINT > self._groups.x.size:
            values = self._smoother.predict(self._groups, points, deriv)
        else:
            out = plain_results(values := np.empty(points.size), np.empty(points.size))
            window, order = self._smoother.window, np.argsort(points)
            evaluate_by_tree(self._tree, window, self.degree, points, order, deriv, out)
        if self._bridges.size:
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
    if width := read_window(sample.axis, options):
        window = window_of_width(groups, width)
        return LoessFit(sample, CurveSmoother(groups, w, math.nan, degree, window), setup)
    if df is not None:
        df = read_number(df, "df", min(degree + 1, groups.x.size), groups.x.size)
        span = best_span(span_by_df(sample.y.size, groups, degree, df))
    elif span is None:
        gcv = options.criterion == "gcv"
        trials = span_by_robust_criterion(sample.x, sample.y, w, groups, degree, gcv, robust)
        setup = Setup(options, trials, weight_unit)
        if options.guarded:
            setup = _allow_for_far_rows(sample, groups, w, setup)
            setup = _allow_for_noise(sample, groups, w, setup)
        span = _best_of(setup)[0]
    return LoessFit(sample, CurveSmoother(groups, w, span, degree), setup)


def _best_of(setup: Setup) -> tuple[float, float]:
    """The span and df."""
    assert setup.trials is not None
    span, df, _ = setup.trials[best_trial(setup.trials)].tolist()
    return span, df


def _allow_for_far_rows(sample: Sample, groups: TiedGroups, w: Floats, setup: Setup) -> Setup:
    """Search again by Cp, if a few far rows have misled LOOCV."""
    if not may_have_long_tails(sample.x, 0, sample.x.size):
        return setup
    smoother = CurveSmoother(groups, w, _best_of(setup)[0], setup.options.degree)
    fitted, last = smoother.robust(sample.y, setup.options.robust)
    sweeps = _sweeps_of_kept(sample, last)
    verdict = judge_far_rows(sweeps, np.ones(1, bool), cells_of(sweeps, fitted, smoother.leverage))
    if not verdict.misled[0]:
        return setup
    return _by_price(sample, groups, w, setup, sweeps, verdict.price, verdict.df)


def _allow_for_noise(sample: Sample, groups: TiedGroups, w: Floats, setup: Setup) -> Setup:
    """Likewise if shared noise has."""
    options, (span, df) = setup.options, _best_of(setup)
    told = options.noise == "correlated"
    if not may_follow_noise(df, sample.y.size, groups.x.size, told):
        return setup
    smoother = CurveSmoother(groups, w, span, options.degree)
    last = smoother.robust(sample.y, options.robust)[1] if options.robust else smoother
    sweeps = _sweeps_of_kept(sample, last)
    findings = survey_noise(sweeps, np.ones(1, bool), told).findings
    # A robust fit's bands are for the rows that its own passes keep.
    setup = setup._replace(findings=None if options.robust else findings)
    if not overrules(findings, df, told)[0]:
        return setup
    return _by_price(sample, groups, w, setup, sweeps, price_of(findings), findings["df"])


def _by_price(
    sample: Sample,
    groups: TiedGroups,
    w: Floats,
    setup: Setup,
    kept: MemorySweeps,
    price: Floats,
    df: Floats,
) -> Setup:
    """With the trials of Cp on the `kept` rows, which start near this df."""
    y, options = kept.rows.y, setup.options
    if options.robust:
        known = ~np.isnan(y)
        y, w = y[known], scaled_weights(w[known] if w.size else w)[0]
        groups = merge_ties(sample.x[known], y, w)
    trials = span_by_price(y, w, groups, options.degree, per_weight(price, kept.series)[0], df[0])
    trials[:, 2] *= (unit_of(y) / unit_of(sample.y)) ** 2
    return setup._replace(trials=trials, overruled=True)
