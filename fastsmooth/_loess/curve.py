"""Local regression on one predictor."""

from collections.abc import Callable
from functools import cached_property
from typing import Any, Self

import numpy as np

from .._sample import sorted_rows
from ..kernels._jit import Floats, Ints
from ..kernels._loess.curve import evaluate, evaluate_carefully, nodes_for, plain_results
from ..kernels._loess.robust import at_rows, robust_passes
from ..kernels._loess.sums import variance_tree, variances
from ..kernels._loess.tree import NODES, Tree, empty_tree, grow
from ..kernels._loess.windows import Groups, regroup, row_count, window_of
from .result import LocalFit
from .smoother import Smoother

_GROUPS_PER_POINT = 200  # With fewer points than this allows, sliding past every row is a waste.


def in_any_order(evaluate_sorted: Callable[[Floats], Floats], points: Floats) -> Floats:
    """Apply a function of sorted points to points in any order."""
    order = sorted_rows(points, None)
    if order is None:
        return evaluate_sorted(points)
    values = evaluate_sorted(points[order])
    restored = np.empty_like(values)
    restored[order] = values
    return restored


class CurveSmoother(Smoother):
    """The smoother for rows sorted by x, with `groups = merge_ties(x, y, w)` for any y."""

    def __init__(self, groups: Groups, w: Floats, span: float, degree: int) -> None:
        self.groups, self.span, self.degree = groups, span, degree
        self.w = self.prior = w
        self.rows, self.window = row_count(groups), window_of(groups, span)

    def regroup(self, y: Floats) -> Groups:
        return regroup(self.groups.x, self.groups.starts, y, self.w)

    def _at_groups(self, groups: Groups) -> tuple[Floats, Floats]:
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

    def predict(self, groups: Groups, points: Floats, deriv: int = 0) -> Floats:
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

    def _variance_tree(self, v: Floats) -> Tree:
        starts = self.groups.starts
        totals = np.add.reduceat(v, starts[:-1]) if starts.size else v
        return variance_tree(self.groups, self.window, totals)

    @cached_property
    def _tree_of_weights(self) -> Tree:
        return self._variance_tree(self._noise_shares())

    @cached_property
    def group_variance(self) -> Floats:
        return variances(self._tree_of_weights, self.window, self.degree, self.groups.x)

    def variance(self, points: Floats) -> Floats:
        tree = self._tree_of_weights
        return in_any_order(lambda at: variances(tree, self.window, self.degree, at), points)

    def _sum_of_squares(self) -> float:
        x, starts = self.groups.x, self.groups.starts
        if self.w.size:
            sums = variances(self._variance_tree(self.w**2), self.window, self.degree, x)
        else:
            sums = self.group_variance
        return float(at_rows(sums, starts).sum())

    def _group_of_rows(self) -> Ints:
        groups, starts = np.arange(self.groups.x.size), self.groups.starts
        return np.repeat(groups, np.diff(starts)) if starts.size else groups

    def _group_matrix(self) -> Floats:
        units = np.eye(self.groups.x.size)
        return np.array([self._at_groups(self.groups._replace(y=y))[0] for y in units]).T


class LoessFit(LocalFit):
    """Local regression on one predictor. `fit(x_new, deriv=1)` is the local polynomial's slope."""

    _smoother: CurveSmoother
    _last: CurveSmoother

    @cached_property
    def _groups(self) -> Groups:
        return self._last.regroup(self._sample.y)

    @cached_property
    def _tree(self) -> Tree:
        return grow(empty_tree(self._groups, 2, nodes_for(self._smoother.window, self.n, NODES)))

    def se(self, x_new: Any = None) -> Any:
        if x_new is not None or self._sample.left_out is not None:
            return super().se(x_new)
        # Finding sigma has mostly given these variances already.
        errors = self._noise * np.sqrt(self._last.group_variance)
        return self._sample.in_input_order(at_rows(errors, self._groups.starts))

    def _curve(self, points: Floats, deriv: int) -> Floats:
        if points.size * _GROUPS_PER_POINT > self._groups.x.size:
            return self._smoother.predict(self._groups, points, deriv)
        out = plain_results(np.empty(points.size), np.empty(points.size))
        window, order = self._smoother.window, np.argsort(points)
        evaluate_carefully(self._tree, window, self.degree, points, order, deriv, out)
        return out.fit
