"""`loess`, the public function."""

from typing import Any, NoReturn

from ..._data.predictors import width_of
from ..options import Options, Route, read_options
from ..route import Solvers, dimensions, smooth
from .curve import fit_curve
from .many import LoessFits
from .tables import fit_surface, fit_varying


def _refuse_chunks(x: Any, y: Any, weights: Any, options: Options) -> NoReturn:
    raise ValueError(
        "y is one series in Dask chunks, but a window can cover most of the data; compute the "
        "arrays first, or use fastsmooth.spline, which works chunk by chunk."
    )


_SOLVERS = Solvers("loess", fit_curve, LoessFits, _refuse_chunks)


def loess(
    x: Any,
    y: Any,
    *,
    span: Any = None,
    window: Any = None,
    df: float | None = None,
    criterion: str | None = None,
    degree: int = 2,
    robust: int = 0,
    noise: str = "auto",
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
        window: In place of a span, the whole width of every window, in the units of x. With
            dates it is a duration, or text such as "30D". It takes one predictor.
        df: Use the span whose trace is nearest to this. A straight line has 2.
        criterion: With none of those, choose the span by "loocv" or "gcv". By default it is
            LOOCV, unless the noise would mislead that.
        degree: Of the local polynomial: 0, 1 or 2.
        robust: The number of bisquare passes against outliers. Classic lowess has 3.
        noise: "auto" allows for noise that is plainly correlated or unequal, in the smoothness and
            the bands. "white" does not, nor does a named criterion. "correlated" gives the trend.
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
    given = {"span": span, "window": window, "df": df, "criterion": criterion, "degree": degree}
    given |= {"robust": robust, "noise": noise, "shared": shared}
    given |= {"normalize": normalize, "exact": exact}
    if varying is None and width_of(x) <= 1:
        return smooth(_SOLVERS, x, y, weights, axis, dim, by, given)
    options = read_options("loess", Route.TABLE, given)
    if by is not None or dimensions(y) > 2 or width_of(y) > 1:
        found = f"x has {width_of(x)} columns" if varying is None else "varying is given"
        raise ValueError(
            f"{found}, but many series take one predictor alone; fit each in its own call. "
            "If each series has its own x, flatten x and y and name each row's series with by=."
        )
    if axis not in (None, 0) or dim is not None:
        raise ValueError("axis and dim are for many series, of one predictor; leave them out.")
    if varying is None:
        return fit_surface(x, y, weights, options)
    return fit_varying(x, y, weights, varying, options)
