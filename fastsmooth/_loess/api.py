"""`fastsmooth.loess`: check the options, settle the span, and fit."""

import math
import numbers
from typing import Any

import numpy as np

from .._inputs import check_at_most_one, check_choice, read_number
from .._sample import Sample, read_sample
from ..kernels._jit import Floats
from ..kernels._loess.choice import span_by_df, span_by_robust_criterion
from ..kernels._loess.search import best_trial
from ..kernels._loess.windows import merge_ties
from .curve import CurveSmoother, LoessFit
from .result import Settings


def loess(
    x: Any,
    y: Any,
    *,
    span: float | None = None,
    df: float | None = None,
    criterion: str | None = None,
    degree: int = 2,
    robust: int = 0,
    weights: Any = None,
) -> LoessFit:
    """Fit a polynomial around each point, with tricube weights on its nearest rows."""
    check_at_most_one(span=span, df=df, criterion=criterion)
    check_choice(criterion, "criterion", (None, "loocv", "gcv"))
    check_choice(degree, "degree", (0, 1, 2))
    degree, robust = int(degree), _read_passes(robust)
    sample = read_sample(x, y, weights)
    w, weight_unit = _scaled_weights(sample)
    groups, trials = merge_ties(sample.x, sample.y, w), None
    if df is not None:
        df = read_number(df, "df", min(degree + 1, groups.x.size), groups.x.size)
        found = span_by_df(sample.y.size, groups, degree, df)
        span = found[best_trial(found), 0]
    elif span is None:
        criterion = criterion or "loocv"
        trials = span_by_robust_criterion(
            sample.x, sample.y, w, groups, degree, criterion == "gcv", robust
        )
        span = trials[best_trial(trials), 0]
    smoother = CurveSmoother(groups, w, _read_span(span), degree)
    return LoessFit(sample, smoother, Settings(robust, criterion, trials, weight_unit))


def _read_span(span: Any) -> float:
    value = read_number(span, "span")
    if not 0 < value < math.inf:
        raise ValueError(f"span is {value:g}; pass a share of the rows above 0, such as 0.3.")
    return value


def _read_passes(robust: Any) -> int:
    if isinstance(robust, bool | np.bool_):
        return 3 * int(robust)
    if not isinstance(robust, int | numbers.Integral):
        raise TypeError(f"robust is a {type(robust).__name__}; pass a whole number of passes.")
    return int(read_number(robust, "robust", 0, 1000))


def _scaled_weights(sample: Sample) -> tuple[Floats, float]:
    """Weights of at most 1, so that their products and squares stay in range."""
    unit = float(sample.w.max()) if sample.w.size else 1.0
    return sample.w / unit if sample.w.size else sample.w, unit
