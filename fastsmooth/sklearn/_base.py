"""What the estimators share: reading features, and writing an additive model's formula."""

from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator
from sklearn.utils.validation import (
    _check_sample_weight,
    check_array,
    check_consistent_length,
    column_or_1d,
    validate_data,
)

from .._data.columns import (
    column_keys,
    frame_columns,
    is_column,
    refuse_dask_frames,
    to_series,
)
from .._data.inputs import read_weights
from .._data.labels import check_aligned, check_same_labels
from .._models.families import Family
from .._models.formula.table import holds_labels, read_column
from .._models.model import Model, fit_model
from ..kernels._jit import Floats


class Estimator(BaseEstimator):  # type: ignore[misc]
    def _read(self, x: Any, reset: bool) -> pd.DataFrame:
        """The features under their own names, or as x0, x1 and so on. A frame may hold factors."""
        refuse_dask_frames(x, "X")
        if keys := column_keys(x):
            table = _as_table(frame_columns(x), keys)
            validate_data(self, table, reset=reset, skip_check_array=True)
        else:
            array = validate_data(self, x, reset=reset, dtype=None, ensure_min_samples=1 + reset)
            table = _as_table(list(array.T), list(range(array.shape[1])))
            if array.dtype.kind not in "fiuMm":  # Only a frame declares a column to be a factor.
                table = table.astype({j: float for j in table if holds_labels(table[j].dtype)})
        if reset:
            self._column_keys = keys
        elif keys and self._column_keys and not hasattr(self, "feature_names_in_"):
            check_same_labels(keys, self._column_keys, "The columns of X and of the fit")
        if any(column.hasnans for _, column in table.items()):
            raise ValueError("X has missing values (NaN); drop or impute them first.")
        names = getattr(self, "feature_names_in_", [f"x{j}" for j in range(table.shape[1])])
        return table.set_axis(names, axis=1)

    def _read_training(self, x: Any, y: Any, weights: Any) -> tuple[pd.DataFrame, Any, Floats]:
        table, name = self._read(x, reset=True), type(self).__name__
        if y is None:
            raise ValueError(f"{name} requires y to be passed, but the target y is None.")
        refuse_dask_frames(y, "y")
        check_aligned(X=x, y=y, sample_weight=weights)
        if is_column(y):
            if (y := to_series(y, "y")).hasnans:
                raise ValueError("y has missing values (NaN); drop those rows first.")
            y = y.to_numpy()
        y = column_or_1d(check_array(y, ensure_2d=False, dtype=None, input_name="y"), warn=True)
        check_consistent_length(table, y)
        if weights is not None and not np.isscalar(weights):
            weights = read_weights(weights, "sample_weight")
        return table, y, _check_sample_weight(weights, y, dtype=np.float64)

    def _smooth_term(self, column: str, distinct: int) -> str:
        """The term for a numeric column with this many distinct values."""
        raise NotImplementedError

    def _fit_additive(
        self,
        table: pd.DataFrame,
        y: Any,
        weights: Floats,
        family: Family | None = None,
        terms: str | None = None,
    ) -> Model:
        """By default each column gets a smooth, unless it is a factor or has under three values."""
        if terms is None:
            parts = [
                f"Q({name!r})"
                if holds_labels(table[name].dtype) or distinct == 2
                else self._smooth_term(f"Q({name!r})", distinct)
                for name, distinct in table[weights > 0].nunique().items()
                if distinct > 1
            ]
            terms = " + ".join(parts) or "1"
        response = "response_"
        while response in table:
            response += "_"
        data = {**dict(table.items()), response: y}
        return fit_model(f"{response} ~ {terms}", data, family or Family(), weights, None, {})


def _as_table(columns: list[Any], keys: list[Any]) -> pd.DataFrame:
    read = [read_column(column, f"X[{key!r}]") for column, key in zip(columns, keys, strict=True)]
    return pd.DataFrame(dict(enumerate(read)), copy=False).set_axis(keys, axis=1)
