"""`spline`, the public function."""

from typing import Any

from ..options import Options
from ..route import Solvers, smooth
from .many import SplineFits
from .one import SplineFit


def _fit_chunks(x: Any, y: Any, weights: Any, options: Options) -> Any:
    from .chunked import ChunkedSplineFit

    return ChunkedSplineFit(x, y, weights, options)


_SOLVERS = Solvers("spline", SplineFit, SplineFits, _fit_chunks)


def spline(
    x: Any,
    y: Any,
    *,
    lam: Any = None,
    df: float | None = None,
    criterion: str | None = None,
    noise: str = "auto",
    weights: Any = None,
    axis: int | None = None,
    dim: Any = None,
    by: Any = None,
    shared: bool = False,
) -> Any:
    """Fit the cubic smoothing spline with a knot at every distinct x.

    It minimises `sum(weights * (y - g(x))**2) + lam * integral(g''**2)`, and is a straight line
    outside the data. Time and memory are linear in the number of rows.

    Args:
        x: Numbers, dates or durations, in any order and with any ties. Times count in seconds.
        y: A value for each x, or an array of many series. A row with a missing value is left out.
        lam: From 0, which interpolates, to infinity, which gives the least-squares line. For many
            series it may be an array with a value for each.
        df: In place of `lam`, the trace of the smoother: from 2 to the number of distinct x.
        criterion: In place of both, what chooses `lam`: "loocv", "gcv" or "reml". By default it is
            LOOCV, unless the noise would mislead that.
        noise: "auto" allows for noise that is plainly correlated or unequal, in the smoothness and
            the bands. "white" does not, nor does a named criterion. "correlated" gives the trend.
        weights: Inverse variances up to a factor, one for each x or for each value of y.
        axis: The axis of y that runs along x; by default 0.
        dim: The same by name, for an xarray DataArray. x may then be None, for its coordinate.
        by: A label for each row. The rows of each label are a series.
        shared: Whether many series get one `lam`, by their pooled criterion or their mean df.

    Returns:
        A `SplineFit` for one series and `SplineFits` for many. If y is a Dask array, a result
        whose `fitted` is one too; a single series must then be sorted by x.
    """
    given = {"lam": lam, "df": df, "criterion": criterion, "noise": noise, "shared": shared}
    return smooth(_SOLVERS, x, y, weights, axis, dim, by, **given)
