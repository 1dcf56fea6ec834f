"""The span for a surface or for varying coefficients, where each trial is a whole smoother."""

from collections.abc import Callable

import numpy as np

from ..._progress import progress
from ...kernels._jit import Floats
from ...kernels._loess.scores import score_rows, unit_of
from ...kernels._loess.search import (
    Plan,
    best_span,
    best_trial,
    criterion_of,
    next_span,
    next_span_for_df,
    with_trial,
)
from .smoother import Smoother

Maker = Callable[[float], Smoother]

_MOST_ROWS_FOR_A_FULL_SWEEP = 2000


def search_df(make: Maker, y: Floats, terms: int, df: float) -> Floats:
    """The trials of a search for the span whose trace is nearest to `df`."""
    trials = np.empty((0, 3))
    while span := next_span_for_df(trials, y.size, terms, df):
        smoother = make(span)
        smoother.smooth(y)
        trials = with_trial(trials, span, smoother.trace, abs(smoother.trace - df))
        if y.size > _MOST_ROWS_FOR_A_FULL_SWEEP and abs(smoother.trace - df) < 1e-3 * df:
            break
    return trials


def search_criterion(make: Maker, y: Floats, terms: int, gcv: bool, passes: int = 0) -> Floats:
    """The trials of a search for the least GCV or LOOCV, without rows that robust passes reject."""
    trials = _minimise(make, y, terms, gcv)
    if not gcv and np.isinf(trials[:, 2]).all():
        return search_criterion(make, y, terms, True, passes)
    for _ in range(2 if passes else 0):
        plain = make(best_span(trials))
        kept = plain.robust(y, passes)[1].bisquare() > 0
        if kept.all():
            break
        w = plain.w * kept if plain.w.size else 1.0 * kept
        trials = _minimise(lambda span, w=w: make(span).reweighted(y, w), y, terms, gcv)  # type: ignore[misc]
    return trials


def _minimise(make: Maker, y: Floats, terms: int, gcv: bool) -> Floats:
    rows, trials, unit = y.size, np.empty((0, 3)), unit_of(y)
    few = rows <= _MOST_ROWS_FOR_A_FULL_SWEEP
    plan = Plan(rows, min(rows, terms + 2), rows, *((1.25, 1.03) if few else (1.6, 1.15)))
    with progress(None, "Choosing the span", "fit") as bar:
        while span := next_span(trials, plan):
            smoother = make(span)
            scores = score_rows(y, smoother.w, smoother.smooth(y), smoother.reach, unit)
            trials = with_trial(trials, span, scores.df, criterion_of(scores, rows, gcv))
            if not few and len(trials) - best_trial(trials) > 3:  # Small spans are dear.
                plan = plan._replace(ratio=1.0)
            bar.update()
    return trials
