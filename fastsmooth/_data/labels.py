"""Carrying the labels of pandas and xarray objects from the input to the result."""

import sys
from collections.abc import Callable
from functools import partial
from typing import Any

from ..kernels._jit import Floats

Relabel = Callable[[Floats], Any]


def is_instance(value: Any, module: str, name: str) -> bool:
    """`isinstance`, without importing a library that the user has not imported."""
    return isinstance(value, getattr(sys.modules.get(module), name, ()))


def unlabelled(values: Floats) -> Floats:
    return values


def labels_of(y: Any) -> Relabel:
    """A function that gives an array of y's shape the labels of y."""
    if is_instance(y, "pandas", "Series"):
        return partial(sys.modules["pandas"].Series, index=y.index, name=y.name, copy=False)
    if is_instance(y, "pandas", "DataFrame"):
        return partial(
            sys.modules["pandas"].DataFrame, index=y.index, columns=y.columns, copy=False
        )
    if is_instance(y, "xarray", "DataArray"):
        return partial(
            sys.modules["xarray"].DataArray, coords=y.coords.copy(), dims=y.dims, name=y.name
        )
    return unlabelled


def series_labels_of(y: Any, along: int) -> tuple[Any, Relabel]:
    """The names of a data frame's series, and a function that labels a value for each series."""
    if is_instance(y, "xarray", "DataArray"):
        dim = y.dims[along]
        coords = {name: coord for name, coord in y.coords.items() if dim not in coord.dims}
        dims = [other for other in y.dims if other != dim]
        return None, partial(sys.modules["xarray"].DataArray, coords=coords, dims=dims)
    if is_instance(y, "pandas", "DataFrame"):
        return y.axes[1 - along], unlabelled
    if is_instance(y, "polars", "DataFrame") and along == 0:
        import pandas as pd

        return pd.Index(y.columns), unlabelled
    return None, unlabelled


def name_of(values: Any, default: str) -> str:
    """The name of a column, for an axis label."""
    name = getattr(values, "name", None)
    return default if name is None or name == "" else str(name)


def check_aligned(**columns: Any) -> None:
    """Refuse pandas columns of one table that were put in different orders.

    Rows are paired by position, which for such columns is almost surely not what was meant.
    """
    indexes = [(name, c.index) for name, c in columns.items() if hasattr(c, "iloc")]
    for name, index in indexes[1:]:
        first_name, first = indexes[0]
        if len(index) == len(first) and not index.equals(first) and index.isin(first).all():
            raise ValueError(
                f"{first_name} and {name} have the same index labels in different orders; align "
                "them, or pass .to_numpy() to pair the rows by position."
            )
