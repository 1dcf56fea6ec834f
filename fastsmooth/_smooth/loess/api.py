"""`fastsmooth.loess`: check the options, settle the span, and fit."""

import math
from functools import partial
from typing import Any, NoReturn

import numpy as np

from ..._data.inputs import as_column, read_number, read_predictor
from ..._data.sample import read_sample
from ...kernels._jit import Floats
from ...kernels._loess.search import best_span
from ..route import Smoother as Routes
from ..route import dimensions, is_lazy, route
from .choice import Maker, search_criterion, search_df
from .curve import LoessFit, fit_curve
from .many import LoessFits
from .options import Options, read_flag, read_options
from .result import Settings
from .smoother import Smoother, scaled_weights
from .space import Space
from .surface import SurfaceFit, SurfaceSmoother
from .table import Table, read_table, width_of
from .varying import VaryingFit
from .varying_smoother import VaryingSmoother

_MOST_PREDICTORS = 4
_MOST_VARYING = 30


def loess(
    x: Any,
    y: Any,
    *,
    span: Any = None,
    df: float | None = None,
    criterion: str | None = None,
    degree: int = 2,
    robust: int = 0,
    weights: Any = None,
    varying: Any = None,
    normalize: bool = True,
    exact: bool = False,
    axis: int | None = None,
    dim: Any = None,
    by: Any = None,
    shared: bool = False,
) -> Any:
    """Local regression: around each point, a polynomial with tricube weights on its nearest rows.

    Args:
        x: One predictor, of shape (n,), or up to four as the columns of an array or data frame.
        y: A value for each row. With one predictor, it may be an array of many series.
        span: The share of the rows in each window; larger is smoother. Above 1, every row is in
            and the bandwidth grows as `sqrt(span)`. For many series it may be an array with a
            value for each.
        df: Use the span whose trace is nearest to this. A straight line has 2.
        criterion: With neither of those, choose the span by "loocv" (the default) or "gcv".
        degree: Of the local polynomial: 0, 1 or 2.
        robust: The number of bisquare passes against outliers. Classic lowess has 3.
        weights: Each row's weight, inversely proportional to its variance.
        varying: Columns Z, for the model `y = b0(x) + Z b(x)` with one predictor x.
        normalize: Scale each of several predictors by its trimmed standard deviation.
        exact: With several predictors, fit exactly at every row however long that takes.
            Otherwise a large problem is interpolated. One predictor is always exact.
        axis: The axis of y that runs along x; by default 0.
        dim: The same by name, for an xarray DataArray. x may then be None, for its coordinate.
        by: A label for each row. The rows of each label are a series.
        shared: Whether many series get one span, by their pooled criterion or their mean df.

    Returns:
        A `LoessFit`, or a `SurfaceFit` for several predictors, or a `VaryingFit`. For many series
        `LoessFits`, or if y is a Dask array, a result whose `fitted` is one too.
    """
    table = varying is not None or width_of(x) > 1
    several = not table and (by is not None or (dimensions(y) > 1 and not is_lazy(y)))
    options = read_options(span, df, criterion, degree, robust, several)
    if table:
        if by is not None or dimensions(y) > 2 or width_of(y) > 1:
            found = f"x has {width_of(x)} columns" if varying is None else "varying is given"
            raise ValueError(
                f"{found}, but many series take one predictor alone; fit each in its own call. "
                "If each series has its own x, flatten x and y and name each row's series with by=."
            )
        if axis not in (None, 0) or dim is not None:
            raise ValueError("axis and dim are for many series, of one predictor; leave them out.")
        return _fit_table(x, y, weights, varying, options, normalize, exact)

    def one(x: Any, y: Any, weights: Any) -> LoessFit:
        return fit_curve(read_sample(x, y, weights), options)

    many = partial(LoessFits, options=options, shared=shared)
    return route(Routes(one, many, _refuse_chunks, shared), x, y, weights, axis, dim, by)


def _fit_table(
    x: Any, y: Any, weights: Any, varying: Any, options: Options, normalize: Any, exact: Any
) -> SurfaceFit | VaryingFit:
    if varying is None:
        flags = read_flag(normalize, "normalize"), read_flag(exact, "exact")
        return _fit_surface(x, y, weights, options, *flags)
    if width_of(x) > 1:
        raise ValueError(f"x has {width_of(x)} columns; with varying, pass one predictor.")
    return _fit_varying(x, y, weights, varying, options)


def _refuse_chunks(x: Any, y: Any, weights: Any) -> NoReturn:
    raise ValueError(
        "y is one series in Dask chunks, but a window can cover most of the data; compute the "
        "arrays first, or use fastsmooth.spline, which works chunk by chunk."
    )


def _fit_surface(
    x: Any, y: Any, weights: Any, options: Options, normalize: bool, exact: bool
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
    space, (w, weight_unit) = Space(columns, normalize), scaled_weights(sample.w)
    smoother, trials = _choose(
        lambda span: SurfaceSmoother(space, sample.y, w, span, options.degree, exact),
        sample.y,
        math.comb(space.dimensions + options.degree, options.degree),
        options,
    )
    settings = Settings(options.robust, options.criterion, trials, weight_unit)
    return SurfaceFit(sample, smoother, settings, table)


def _fit_varying(x: Any, y: Any, weights: Any, varying: Any, options: Options) -> VaryingFit:
    z, table = read_table(varying, "varying")
    if z.shape[1] > _MOST_VARYING:
        raise ValueError(f"varying has {z.shape[1]} columns; pass at most {_MOST_VARYING}.")
    as_column(z[:, 0], "varying", as_column(read_predictor(x, "x")[0], "x").size)
    sample = read_sample(x, y, weights, z)
    if sample.x[0] == sample.x[-1]:
        raise ValueError("x has one distinct value among the usable rows; it needs at least two.")
    _check_varied(sample.others, table)
    _check_independent(sample.others, table)
    w, weight_unit = scaled_weights(sample.w)
    smoother, trials = _choose(
        lambda span: VaryingSmoother(sample.x, sample.others, w, span, options.degree),
        sample.y,
        (options.degree + 1) * (z.shape[1] + 1),
        options,
    )
    settings = Settings(options.robust, options.criterion, trials, weight_unit)
    return VaryingFit(sample, smoother, settings, table)


def _choose(make: Maker, y: Floats, terms: int, options: Options) -> tuple[Smoother, Any]:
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
