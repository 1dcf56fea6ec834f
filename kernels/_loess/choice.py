"""The span for one predictor, from a target df or a criterion.

With many rows the criterion is first minimised on bins, and then settled on all rows. Bins hide
detail finer than themselves, so smaller spans are tried while the residuals show a pattern.
"""

from typing import NamedTuple

import numpy as np

from .._jit import Floats, portable
from .curve import evaluate, evaluate_into
from .robust import at_rows, robust_passes
from .scores import bin_rows, leaves_a_pattern, score_bins, score_rows, unit_of
from .search import (
    Plan,
    best_span,
    best_trial,
    criterion_of,
    next_span,
    next_span_for_df,
    with_trial,
)
from .windows import Groups, merge_ties, window_of

_BINS = 4096
_FEWEST_BINS = 16  # In a window.
_STRETCHES, _STRETCH = 24, 4096


class Problem(NamedTuple):
    """The rows, their groups or bins, and what to minimise."""

    y: Floats
    w: Floats
    groups: Groups
    spread: Floats  # Within each bin; empty when the rows themselves are scored.
    unit: float
    degree: int
    gcv: bool
    fit: Floats  # These two hold the latest trial.
    reach: Floats


@portable
def _try(problem: Problem, trials: Floats, span: float) -> Floats:
    y, w, groups, spread, unit, degree, gcv, fit, reach = problem
    evaluate_into(groups, window_of(groups, span), degree, groups.x, 0, fit, reach)
    if spread.size:
        scores = score_bins(groups, spread, fit, reach, unit)
    else:
        scores = score_rows(y, w, at_rows(fit, groups.starts), at_rows(reach, groups.starts), unit)
    return with_trial(trials, span, scores.df, criterion_of(scores, y.size, gcv))


@portable
def _search(problem: Problem, trials: Floats, plan: Plan) -> Floats:
    span = next_span(trials, plan)
    while span:
        trials = _try(problem, trials, span)
        span = next_span(trials, plan)
    return trials


@portable
def _coarse_problem(problem: Problem, size: int) -> Problem:
    """Bins of `size` groups. For 1, the groups themselves, or stretches of them if need be."""
    y, w, groups, _, unit, degree, gcv, fit, reach = problem
    if size == 1 and groups.x.size > 2 * _STRETCHES * _STRETCH:
        x = at_rows(groups.x, groups.starts)
        places = np.arange(_STRETCHES * _STRETCH)
        rows = places + places // _STRETCH * ((y.size - places.size) // (_STRETCHES - 1))
        y, w = y[rows], w[rows] if w.size else w
        groups = merge_ties(x[rows], y, w)
    bins, spread = bin_rows(groups, y, w, size, unit)
    return Problem(y, w, bins, spread, unit, degree, gcv, fit[: spread.size], reach[: spread.size])


@portable
def _minimise(problem: Problem) -> Floats:
    rows, groups = problem.y.size, problem.groups
    trials, fewest = np.empty((0, 3)), min(rows, problem.degree + 3)
    if rows <= 2 * _BINS:
        return _search(
            problem, trials, Plan(rows, fewest, rows, 1.15 if rows < 2000 else 1.3, 1.01)
        )
    size, most = max(1, groups.x.size // _BINS), rows
    while True:
        coarse, floor = _coarse_problem(problem, size), fewest if size == 1 else _FEWEST_BINS * size
        ratio, resolution = (1.3, 1.02) if most == rows else (2.0, 1.2)
        plan = Plan(coarse.y.size, floor, min(most, coarse.y.size), ratio, resolution)
        count = round(best_span(_search(coarse, np.empty((0, 3)), plan)) * plan.rows)
        if count > 2 * floor or size == 1:
            if not (trials[:, 0] == count / rows).any():
                trials = _try(problem, trials, count / rows)
            if size == 1 or not leaves_a_pattern(groups, problem.fit, problem.unit):
                break
        size, most = max(1, size // 16), 3 * floor
    near = _search(problem, trials[best_trial(trials) :][:1], Plan(rows, fewest, rows, 1.0, 1.1))
    for span, df, score in trials:
        if not (near[:, 0] == span).any():
            near = with_trial(near, span, df, score)
    return near


@portable
def span_by_criterion(y: Floats, w: Floats, groups: Groups, degree: int, gcv: bool) -> Floats:
    """The trials of a search for the least GCV or LOOCV, with scores in `unit_of(y)` squared."""
    fit, reach = np.empty(groups.x.size), np.empty(groups.x.size)
    while True:
        trials = _minimise(Problem(y, w, groups, np.empty(0), unit_of(y), degree, gcv, fit, reach))
        if gcv or trials[best_trial(trials), 2] < np.inf:
            return trials
        gcv = True  # At every span some rows cannot be predicted from the others.


@portable
def span_by_robust_criterion(
    x: Floats, y: Floats, w: Floats, groups: Groups, degree: int, gcv: bool, passes: int
) -> Floats:
    """`span_by_criterion` on the rows that robust passes keep, since outliers would widen it."""
    trials = span_by_criterion(y, w, groups, degree, gcv)
    rows = y.size
    for _ in range(2 if passes else 0):
        window = window_of(groups, best_span(trials))
        fit = evaluate(groups, window, degree, groups.x, 0)[0]
        kept = np.flatnonzero(robust_passes(y, w, groups, window, degree, passes, fit)[1])
        if kept.size in (0, rows) or x[kept[0]] == x[kept[-1]]:
            break
        rows, kept_y, kept_w = kept.size, y[kept], w[kept] if w.size else w
        trials = span_by_criterion(kept_y, kept_w, merge_ties(x[kept], kept_y, kept_w), degree, gcv)
        trials[:, 2] *= (unit_of(kept_y) / unit_of(y)) ** 2
    return trials


@portable
def span_by_df(rows: int, groups: Groups, degree: int, df: float) -> Floats:
    """The trials of a search for the span whose trace is nearest to `df`."""
    trials = np.empty((0, 3))
    fit, reach = np.empty(groups.x.size), np.empty(groups.x.size)
    span = next_span_for_df(trials, rows, degree + 1, df)
    while span:
        evaluate_into(groups, window_of(groups, span), degree, groups.x, 0, fit, reach)
        trace = (reach * groups.w).sum() if groups.w.size else reach.sum()
        trials = with_trial(trials, span, trace, abs(trace - df))
        span = next_span_for_df(trials, rows, degree + 1, df)
    return trials
