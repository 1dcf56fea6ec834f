"""Carrying the labels of pandas and xarray objects from the input to the result."""

import sys
from collections.abc import Callable
from functools import partial
from itertools import combinations
from typing import Any

import numpy as np

from ..kernels._jit import Floats
from .columns import column_keys, is_instance

Relabel = Callable[[Floats], Any]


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
    if (keys := column_keys(y)) and along == 0:
        import pandas as pd

        return pd.Index(keys), unlabelled
    return None, unlabelled


def name_of(values: Any, default: str) -> str:
    """The name of a column, for an axis label."""
    name = getattr(values, "name", None)
    return default if name is None or name == "" else str(name)


def row_labels(values: Any) -> Any:
    """The pandas Index along the rows of a column or frame, or None if it has no labels."""
    if is_instance(values, "pandas", "Series") or is_instance(values, "pandas", "DataFrame"):
        return values.index
    if is_instance(values, "xarray", "DataArray") and values.ndim:
        return values.indexes.get(values.dims[0])
    return None


def check_aligned(**columns: Any) -> None:
    """Refuse columns whose rows, which are paired by position, have different labels."""
    indexes = [(name, index) for name, c in columns.items() if (index := row_labels(c)) is not None]
    for (name, index), (other_name, other) in combinations(indexes, 2):
        check_same_labels(index, other, f"{name} and {other_name}")


def check_same_labels(one: Any, other: Any, subject: str) -> None:
    """Refuse two sequences of labels that differ. Unequal lengths are left to the caller."""
    if one is None or other is None or one is other or len(one) != len(other):
        return
    import pandas as pd

    one, other = (v if isinstance(v, pd.Index) else pd.Index(v) for v in (one, other))
    if one.equals(other) or _only_counts(one, other) or _only_counts(other, one):
        return
    # `equals` is stricter than it need be about units, zones and the types of numbers.
    first, second = (np.asarray(v.to_flat_index(), object) for v in (one, other))
    gaps = pd.isna(first)
    if np.array_equal(gaps, pd.isna(second)) and (first[~gaps] == second[~gaps]).all():
        return
    found = "the same labels in different orders" if set(first) == set(second) else "unlike labels"
    raise ValueError(
        f"{subject} have {found}; align them, or pass .to_numpy() to pair them by position."
    )


def _only_counts(index: Any, other: Any) -> bool:
    """Whether `index` is pandas' default, beside dates or names, which it cannot stand for."""
    is_default = is_instance(index, "pandas", "RangeIndex") and (index.start, index.step) == (0, 1)
    return is_default and other.inferred_type.startswith(("date", "time", "period", "string"))
