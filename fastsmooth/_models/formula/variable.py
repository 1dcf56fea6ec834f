"""One factor of a formula as numbers: columns of floats, or the codes of its levels."""

import copy
from dataclasses import replace
from itertools import repeat
from typing import Any

import numpy as np
import pandas as pd
from formulaic import FactorValues
from numpy.typing import NDArray

from ..._data.columns import convert
from ..._data.inputs import Axis, read_predictor
from ...basis import Basis
from ...kernels._jit import Floats
from .expression import Expression
from .functions import C, Grouping, SumToOne
from .table import Table, bare, holds_labels

# Floats of shape (columns, rows) with NaN in gaps, or integer codes of shape (rows,) with -1.
Values = NDArray[Any]

_ROWS_TRIED = 16


class Variable:
    """An expression together with all that it learned from the training rows."""

    def __init__(self, expression: Expression) -> None:
        self.expression = expression
        self.label = expression.label
        self.levels: list[Any] | None = None
        self.suffixes: list[str] = []
        self.axis = Axis()
        self.is_declared = False  # As a factor, by C().
        self.takes_unseen = False  # Levels, which then get the code after the last.
        self.carries_over = True
        self.sums_to_one = False  # Whether its columns do, so that it is coded like a factor.
        self._contrasts: Any = None
        self.reference: Any = None
        self._memory: dict[int, Any] = {}
        self._types: dict[str, Any] = {}

    def learn(self, table: Table, rows: NDArray[np.bool_] | None = None) -> Values:
        """The values on the training rows: all of `table`, or only `rows` once it is evaluated."""
        if self.expression.source not in self.expression.columns:
            self._types = {c: table.columns[c].dtype for c in self.expression.columns.values()}
        value = self._evaluate(table, self._memory)
        if rows is not None:
            self.carries_over, value = False, _only(value, rows)
        is_step_function = isinstance(value, Basis) and value.levels is not None
        if isinstance(value, C):
            self.is_declared = self.expression.wraps_a_column
            self.takes_unseen = isinstance(value, Grouping)
            self._contrasts, self.reference = value.contrasts, value.reference
        if is_step_function or isinstance(value, C) or _is_factor(value):
            codes, found = _factorize(value, self.label)
            self.levels = _ordered_levels(value, found, self.label)
            values = self._recode(codes, found, strict=True)
        else:
            numbers, self.axis = read_predictor(value, self.label)
            values = self._as_columns(numbers)
            names = getattr(value, "columns", range(1, len(values) + 1))
            self.suffixes = [f"[{name}]" for name in names] if numbers.ndim == 2 else [""]
        if not self.expression.is_surely_row_wise and rows is None:
            self.carries_over = self._is_row_by_row(table, values)
        if not self.carries_over and self.expression.borrows_labelled_data:
            raise ValueError(  # pandas would match its index with our row numbers.
                f"{self.label} pairs the rows with pandas data from elsewhere; make it a column."
            )
        return values

    def apply(self, table: Table, strict: bool = True) -> Values:
        """The values on new rows. Unless `strict`, an unseen level counts as missing."""
        if not self.carries_over:
            raise ValueError(
                f"{self.label} gives a row a value that depends on the other rows, so it means "
                "something else on new data; make it a column, pass what it learns as arguments, "
                "or have it return a fastsmooth.basis.Basis."
            )
        # A copy of the memory, since new rows must teach it nothing.
        value = self._evaluate(table.with_types(self._types), dict(self._memory))
        if self.levels is not None:
            return self._recode(*_factorize(value, self.label), strict)
        return self._as_columns(self.axis.read(value, self.label))

    def without_last_column(self) -> "Variable":
        """A view for a term in which the rest of the model supplies the constant."""
        shorter = copy.copy(self)
        shorter.suffixes = self.suffixes[:-1]
        return shorter

    def coding(self, reduced: bool) -> tuple[Floats, list[str]]:
        """The matrix from levels to columns, and those columns' suffixes."""
        levels = self.levels or []
        if not reduced:
            return np.eye(len(levels)), [f"[{show(level)}]" for level in levels]
        if self._contrasts is not None:
            contrasts = self._contrasts() if isinstance(self._contrasts, type) else self._contrasts
            if not hasattr(contrasts, "get_coding_matrix"):
                raise TypeError(f"In {self.label}, pass contrasts such as contr.sum.")
            matrix, form = contrasts.get_coding_matrix(levels), contrasts.get_factor_format(levels)
            return matrix.to_numpy(float), [form.format(name="", field=show(c)) for c in matrix]
        base = 0 if self.reference is None else self.position(self.reference)
        suffixes = [f"[T.{show(level)}]" for index, level in enumerate(levels) if index != base]
        return np.delete(np.eye(len(levels)), base, axis=1), suffixes

    def position(self, level: Any) -> int:
        levels = self.levels or []
        if level not in levels:
            wanted, *known = (repr(v) if isinstance(v, str) else show(v) for v in [level, *levels])
            raise ValueError(
                f"{self.label} has no level {wanted} among the fitted rows; "
                f"its levels are {', '.join(known):.300}."
            )
        return levels.index(level)

    def _evaluate(self, table: Table, memory: dict[int, Any]) -> Any:
        value = self.expression.evaluate(table.columns, memory)
        if isinstance(value, FactorValues):  # Formulaic's transforms return a proxy.
            value = value.__wrapped__
        if isinstance(value, dict):
            self.sums_to_one = isinstance(value, SumToOne)
            value = pd.DataFrame({name: np.asarray(column) for name, column in value.items()})
        inner = value.values if isinstance(value, C) else value
        if not self.expression.columns or np.shape(inner)[:1] != (table.rows,):
            raise ValueError(
                f"{self.label} does not give one value for each of the {table.rows} rows; "
                "build it from the data's columns."
            )
        if isinstance(value, C):
            return replace(value, values=_in_row_order(inner))
        return bare(_in_row_order(value))

    def _as_columns(self, numbers: Floats) -> Floats:
        if numbers.ndim > 2:
            raise ValueError(f"{self.label} has shape {numbers.shape}; return a vector or matrix.")
        return np.atleast_2d(numbers.T)

    def _recode(self, codes: Values, found: dict[int, Any], strict: bool) -> Values:
        count, levels = len(self.levels or []), found.values()
        known = dict(zip(self.levels or [], range(count), strict=True))
        positions = np.array(
            list(map(known.get, levels, repeat(count if self.takes_unseen else -1)))
        )
        if strict and (positions < 0).any():
            self.position(list(levels)[positions.argmin()])
        lookup = np.full(max(found, default=0) + 2, -1)
        lookup[list(found)] = positions
        return lookup[codes]

    def _is_row_by_row(self, table: Table, values: Values) -> bool:
        """Whether rows keep their values in other company and in another order.

        The rows of the lowest and highest value are tried alone, since a term may be the same in
        nearly all rows. Each is there twice, because much code cannot take a single row.
        """
        if (unknown := gaps(values)).all():
            return True
        level = np.where(unknown, np.nan, values if values.ndim == 1 else values[-1])
        telling = [np.nanargmin(level), np.nanargmax(level), *np.flatnonzero(unknown)[:1]]
        some = np.random.default_rng(0).integers(table.rows, size=_ROWS_TRIED)
        table = table.select(self.expression.columns.values())
        for rows in [some, *(np.array([row, row]) for row in telling)]:
            before = values[..., rows]
            try:
                again = self.apply(table.take(rows))
            except Exception:  # The user's code may need more rows, in any way.
                if gaps(before).all():
                    continue
                return False
            slack = 1e-12 * np.fmax.reduce(np.abs(values[..., some]), None, initial=0)
            if again.shape != before.shape or not np.allclose(again, before, 1e-12, slack, True):
                return False
        return True


def _in_row_order(value: Any) -> Any:
    """pandas labels what it has moved, as `groupby` and `rolling` do, with the row numbers."""
    if not hasattr(value, "iloc") or value.index.equals(numbers := pd.RangeIndex(len(value))):
        return value
    labels = value.index.get_level_values(-1)
    is_moved = labels.dtype.kind == "i" and labels.sort_values().equals(numbers)
    return value.iloc[labels.argsort()] if is_moved else value


def show(level: Any) -> str:
    """A level as text. Integer columns are held as floats, and are shown as integers again."""
    if isinstance(level, tuple):
        return ":".join(map(show, level))
    is_whole = isinstance(level, float) and level.is_integer() and abs(level) < 1e16
    return str(int(level) if is_whole else level)


def gaps(values: Values) -> NDArray[np.bool_]:
    return np.asarray(values < 0 if values.ndim == 1 else np.isnan(values).any(axis=0))


def _only(value: Any, rows: NDArray[np.bool_]) -> Any:
    if isinstance(value, C):
        return replace(value, values=_only(value.values, rows))
    if isinstance(value, Basis):
        return value.rule.attach(value[rows])
    return value[rows] if hasattr(value, "iloc") else np.asarray(value)[rows]


def _is_factor(value: Any) -> bool:
    if np.ndim(value) != 1:
        return False
    dtype = value.dtype if hasattr(value, "dtype") else np.asarray(value).dtype
    if pd.api.types.is_object_dtype(dtype) and pd.api.types.infer_dtype(value) != "string":
        column = convert(value, "A column")
        return column.holds_labels or column.values.dtype.kind == "b"
    return holds_labels(dtype)


def _factorize(value: Any, label: str) -> tuple[Values, dict[int, Any]]:
    """A code for each row, -1 in gaps, and the level of each code that occurs."""
    value = value.values if isinstance(value, C) else value
    if isinstance(value, Basis) and value.levels is not None:
        codes = np.nan_to_num(value @ np.arange(len(value.levels), dtype=float), nan=-1).astype(int)
        return codes, _occurring(codes, list(value.levels))
    if np.ndim(value) != 1:
        raise ValueError(f"{label} has shape {np.shape(value)}; a factor is one column.")
    column = value if isinstance(value, pd.Series) else pd.Series(value, copy=False)
    if isinstance(column.dtype, pd.CategoricalDtype):
        codes = column.array.codes.astype(np.intp)
        return codes, _occurring(codes, column.cat.categories.tolist())
    if column.dtype == np.float64 and (whole := _as_small_integers(column.to_numpy())) is not None:
        present = np.flatnonzero(np.bincount(whole))
        return whole, dict(zip(present.tolist(), present.astype(float).tolist(), strict=True))
    codes, levels = column.array.factorize()
    return codes, dict(enumerate(levels.tolist()))


def _as_small_integers(values: Floats) -> Values | None:
    """Ids such as these are their own codes, which saves hashing them."""
    if not values.size or not 0 <= values.min() <= values.max() <= 2 * values.size:
        return None
    whole = values.astype(np.intp)
    return whole if np.array_equal(whole, values) else None


def _occurring(codes: Values, levels: list[Any]) -> dict[int, Any]:
    return {int(code): levels[code] for code in np.flatnonzero(np.bincount(codes + 1)[1:])}


def _ordered_levels(value: Any, found: dict[int, Any], label: str) -> list[Any]:
    levels = list(found.values())
    if isinstance(value, C) and value.levels is not None:
        present = set(levels)
        return [level for level in value.levels if level in present]
    value = value.values if isinstance(value, C) else value
    if isinstance(value, Basis) or isinstance(getattr(value, "dtype", None), pd.CategoricalDtype):
        return levels
    try:
        return sorted(levels)
    except TypeError:
        kinds = " and ".join(sorted({type(level).__name__ for level in levels}))
        raise TypeError(f"{label} mixes {kinds}; make it all numbers or all text.") from None
