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

from .._data.labels import is_instance
from .._models.formula.table import holds_labels, read_table
from .._models.model import Model, fit_model
from ..kernels._jit import Floats

_RESPONSE = "response_"


class Estimator(BaseEstimator):  # type: ignore[misc]
    def _read(self, x: Any, reset: bool) -> pd.DataFrame:
        """The features under their own names, or as x0, x1 and so on. A frame may hold factors."""
        if _has_more_than_numbers(x):
            validate_data(self, x, reset=reset, skip_check_array=True)
            x = pd.DataFrame(read_table(x, list(map(str, x.columns)), "X").columns)
            if x.isna().any(axis=None):
                raise ValueError("X has missing values (NaN); drop or impute them first.")
        else:
            options = {"dtype": np.float64, "ensure_min_samples": 2 if reset else 1}
            x = pd.DataFrame(validate_data(self, x, reset=reset, **options))
        names = getattr(self, "feature_names_in_", [f"x{j}" for j in range(x.shape[1])])
        return x.set_axis(names, axis=1).reset_index(drop=True)

    def _read_training(self, x: Any, y: Any, weights: Any) -> tuple[pd.DataFrame, Any, Floats]:
        table, name = self._read(x, reset=True), type(self).__name__
        if y is None:
            raise ValueError(f"{name} requires y to be passed, but the target y is None.")
        y = column_or_1d(check_array(y, ensure_2d=False, dtype=None, input_name="y"), warn=True)
        check_consistent_length(table, y)
        return table, y, _check_sample_weight(weights, y, dtype=np.float64)

    def _smooth_term(self, column: str, distinct: int) -> str:
        """The term for a numeric column with this many distinct values."""
        raise NotImplementedError

    def _fit_additive(
        self,
        table: pd.DataFrame,
        y: Any,
        weights: Floats,
        family: str = "gaussian",
        terms: str | None = None,
    ) -> Model:
        """By default each column gets a smooth, unless it is a factor or has under three values."""
        if terms is None:
            parts = [
                f"`{name}`"
                if holds_labels(table[name].dtype) or distinct == 2
                else self._smooth_term(f"`{name}`", distinct)
                for name, distinct in table[weights > 0].nunique().items()
                if distinct > 1
            ]
            terms = " + ".join(parts) or "1"
        data = table.assign(**{_RESPONSE: y})
        return fit_model(f"{_RESPONSE} ~ {terms}", data, family, weights, None, {})


def _has_more_than_numbers(x: Any) -> bool:
    if isinstance(x, pd.DataFrame):
        return any(dtype.kind not in "fiu" for dtype in x.dtypes)
    return is_instance(x, "polars", "DataFrame") and not all(t.is_numeric() for t in x.dtypes)
