"""`fastsmooth.loess`: check the options, settle the span, and fit."""

import math
import numbers
from typing import Any, NamedTuple

import numpy as np

from .._inputs import as_column, check_at_most_one, check_choice, read_number, read_predictor
from .._sample import Sample, read_sample
from ..kernels._jit import Floats
from ..kernels._loess.choice import span_by_df, span_by_robust_criterion
from ..kernels._loess.search import best_span
from ..kernels._loess.windows import LEAST_WEIGHT, merge_ties
from .choice import Maker, search_criterion, search_df
from .curve import CurveSmoother, LoessFit
from .result import Settings
from .smoother import Smoother
from .space import Space
from .surface import SurfaceFit, SurfaceSmoother
from .table import Table, read_table, width_of
from .varying import VaryingFit
from .varying_smoother import VaryingSmoother

_MOST_PREDICTORS = 4
_MOST_VARYING = 30


class _Options(NamedTuple):
    span: float | None
    df: Any
    criterion: str | None
    degree: int
    robust: int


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
    varying: Any = None,
    normalize: bool = True,
    exact: bool = False,
) -> Any:
    """Local regression: around each point, a polynomial with tricube weights on its nearest rows.

    Args:
        x: One predictor, of shape (n,), or up to four as the columns of an array or data frame.
        y: The response, of shape (n,).
        span: The share of the rows in each window; larger is smoother. Above 1, every row is in
            and the bandwidth grows as `sqrt(span)`.
        df: Use the span whose trace is nearest to this. A straight line has 2.
        criterion: With neither of those, choose the span by "loocv" (the default) or "gcv".
        degree: Of the local polynomial: 0, 1 or 2.
        robust: The number of bisquare passes against outliers. Classic lowess has 3.
        weights: Each row's weight, inversely proportional to its variance.
        varying: Columns Z, for the model `y = b0(x) + Z b(x)` with one predictor x.
        normalize: Scale each of several predictors by its trimmed standard deviation.
        exact: With several predictors, fit exactly at every row however long that takes.
            Otherwise a large problem is interpolated. One predictor is always exact.

    Returns:
        A `LoessFit`, or a `SurfaceFit` for several predictors, or a `VaryingFit`.
    """
    check_at_most_one(span=span, df=df, criterion=criterion)
    check_choice(criterion, "criterion", (None, "loocv", "gcv"))
    check_choice(degree, "degree", (0, 1, 2))
    if span is None and df is None:
        criterion = criterion or "loocv"
    options = _Options(_read_span(span), df, criterion, int(degree), _read_passes(robust))
    if width_of(x) > 1:
        if varying is not None:
            raise ValueError(f"x has {width_of(x)} columns; with varying, pass one predictor.")
        flags = _read_flag(normalize, "normalize"), _read_flag(exact, "exact")
        return _fit_surface(x, y, weights, options, *flags)
    if varying is not None:
        return _fit_varying(x, y, weights, varying, options)
    return _fit_curve(read_sample(x, y, weights), options)


def _fit_curve(sample: Sample, options: _Options) -> LoessFit:
    span, df, criterion, degree, robust = options
    w, weight_unit = _scaled_weights(sample)
    groups, trials = merge_ties(sample.x, sample.y, w), None
    if df is not None:
        df = read_number(df, "df", min(degree + 1, groups.x.size), groups.x.size)
        span = best_span(span_by_df(sample.y.size, groups, degree, df))
    elif span is None:
        gcv = criterion == "gcv"
        trials = span_by_robust_criterion(sample.x, sample.y, w, groups, degree, gcv, robust)
        span = best_span(trials)
    smoother = CurveSmoother(groups, w, span, degree)
    return LoessFit(sample, smoother, Settings(robust, criterion, trials, weight_unit))


def _fit_surface(
    x: Any, y: Any, weights: Any, options: _Options, normalize: bool, exact: bool
) -> SurfaceFit:
    if width_of(x) > _MOST_PREDICTORS:
        raise ValueError(
            f"x has {width_of(x)} columns, but local regression takes at most {_MOST_PREDICTORS} "
            "predictors; pass a column for each, or fit an additive model with fastsmooth.gam."
        )
    values, table = read_table(x, "x")
    sample = read_sample(values[:, 0], y, weights, values[:, 1:])
    columns = np.vstack([sample.x, sample.others.T]).T
    _check_varied(columns, table)
    space, (w, weight_unit) = Space(columns, normalize), _scaled_weights(sample)
    smoother, trials = _choose(
        lambda span: SurfaceSmoother(space, sample.y, w, span, options.degree, exact),
        sample.y,
        math.comb(space.dimensions + options.degree, options.degree),
        options,
    )
    settings = Settings(options.robust, options.criterion, trials, weight_unit)
    return SurfaceFit(sample, smoother, settings, table)


def _fit_varying(x: Any, y: Any, weights: Any, varying: Any, options: _Options) -> VaryingFit:
    z, table = read_table(varying, "varying")
    if z.shape[1] > _MOST_VARYING:
        raise ValueError(f"varying has {z.shape[1]} columns; pass at most {_MOST_VARYING}.")
    as_column(z[:, 0], "varying", as_column(read_predictor(x, "x")[0], "x").size)
    sample = read_sample(x, y, weights, z)
    if sample.x[0] == sample.x[-1]:
        raise ValueError("x has one distinct value among the usable rows; it needs at least two.")
    _check_varied(sample.others, table)
    _check_independent(sample.others, table)
    w, weight_unit = _scaled_weights(sample)
    smoother, trials = _choose(
        lambda span: VaryingSmoother(sample.x, sample.others, w, span, options.degree),
        sample.y,
        (options.degree + 1) * (z.shape[1] + 1),
        options,
    )
    settings = Settings(options.robust, options.criterion, trials, weight_unit)
    return VaryingFit(sample, smoother, settings, table)


def _choose(make: Maker, y: Floats, terms: int, options: _Options) -> tuple[Smoother, Any]:
    """The smoother that the options ask for, and the trials of a search by a criterion."""
    if options.span is not None:
        return make(options.span), None
    if options.df is not None:
        df = read_number(options.df, "df", min(terms, y.size), y.size)
        return make(best_span(search_df(make, y, terms, df))), None
    trials = search_criterion(make, y, terms, options.criterion == "gcv", options.robust)
    return make(best_span(trials)), trials


def _check_varied(columns: Floats, table: Table) -> None:
    for column, name in zip(columns.T, table.names, strict=True):
        if column.min() == column.max():
            raise ValueError(f"{name} has one distinct value among the usable rows; leave it out.")


def _check_independent(z: Floats, table: Table) -> None:
    centred = (z - z.mean(axis=0)) / np.ptp(z, axis=0)
    shares = np.abs(np.diag(np.linalg.qr(centred, "r"))) / np.linalg.norm(centred, axis=0)[: len(z)]
    if shares.min() < 1e-7:
        raise ValueError(
            f"{table.names[shares.argmin()]} is a combination of the intercept and the columns "
            "before it in varying; leave it out."
        )


def _read_span(span: Any) -> float | None:
    if span is None:
        return None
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


def _read_flag(value: Any, name: str) -> bool:
    if not isinstance(value, bool | np.bool_):
        raise TypeError(f"{name} is {value!r}; pass True or False.")
    return bool(value)


def _scaled_weights(sample: Sample) -> tuple[Floats, float]:
    """Weights of at most 1, so that their products and squares stay in range."""
    unit = float(sample.w.max()) if sample.w.size else 1.0
    return np.maximum(sample.w / unit, LEAST_WEIGHT) if sample.w.size else sample.w, unit
