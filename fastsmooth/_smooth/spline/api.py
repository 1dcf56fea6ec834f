"""`spline`, the public function."""

from functools import partial
from typing import Any

from ..._data.sample import read_sample
from ..route import Smoother, dimensions, is_lazy, route
from .many import SplineFits
from .one import SplineFit
from .smoothness import read_smoothness


def spline(
    x: Any,
    y: Any,
    *,
    lam: Any = None,
    df: float | None = None,
    criterion: str | None = None,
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
        criterion: In place of both, what chooses `lam`: "loocv" (the default), "gcv" or "reml".
        weights: Inverse variances up to a factor, one for each x or for each value of y.
        axis: The axis of y that runs along x; by default 0.
        dim: The same by name, for an xarray DataArray. x may then be None, for its coordinate.
        by: A label for each row. The rows of each label are a series.
        shared: Whether many series get one `lam`, by their pooled criterion or their mean df.

    Returns:
        A `SplineFit` for one series and `SplineFits` for many. If y is a Dask array, a result
        whose `fitted` is one too; a single series must then be sorted by x.
    """
    smoothness = read_smoothness(
        lam, df, criterion, by is not None or (dimensions(y) > 1 and not is_lazy(y))
    )

    def one(x: Any, y: Any, weights: Any) -> SplineFit:
        return SplineFit(read_sample(x, y, weights), smoothness)

    def chunked(x: Any, y: Any, weights: Any) -> Any:
        from .chunked import ChunkedSplineFit

        return ChunkedSplineFit(x, y, weights, smoothness)

    many = partial(SplineFits, smoothness=smoothness, shared=shared)
    return route(Smoother(one, many, chunked, shared), x, y, weights, axis, dim, by)
