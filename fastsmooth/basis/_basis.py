"""The matrix that every basis function returns, and the checks that they share."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._data.inputs import Axis, as_column, read_number, read_predictor
from ..kernels._jit import Floats

MOST_COLUMNS = 2000


@dataclass(frozen=True)
class Rule:
    """All that a basis learned from its training values. Knots are positions on `axis`."""

    columns: Callable[[Floats], Any]
    axis: Axis
    knots: Floats | None = None
    boundary: Floats | None = None
    levels: tuple[str, ...] | None = None

    def __call__(self, x: Any) -> "Basis":
        return self.expand(as_column(np.atleast_1d(self.axis.read(x, "x")), "x"))

    def expand(self, x: Floats) -> "Basis":
        missing = np.isnan(x)
        known = x[~missing] if missing.any() else x
        values = np.asarray(self.columns(known), np.float64)
        values = values[:, None] if values.ndim == 1 else values
        if known is not x:
            padded = np.full((x.size, values.shape[1]), np.nan)
            padded[~missing] = values
            values = padded
        return self.attach(values)

    def attach(self, values: Floats) -> "Basis":
        basis = values.view(Basis)
        basis.rule = self
        return basis


class Basis(np.ndarray[Any, np.dtype[np.float64]]):
    """A matrix of basis functions at `x`, one a column. `basis(x_new)` evaluates them elsewhere.

    `Basis(columns, x)` makes one of your own from a function that maps an array of floats to a
    matrix. A formula keeps `columns` for prediction, with whatever it has learned from `x`.
    A missing x gives a row of NaN. Slices and the results of arithmetic are plain arrays.
    """

    rule: Rule

    def __new__(cls, columns: Callable[[Floats], Any], x: Any) -> "Basis":
        return Rule(columns, Axis())(x)

    def __call__(self, x: Any) -> "Basis":
        return self.rule(x)

    @property
    def knots(self) -> NDArray[Any]:
        """The interior knots or breaks."""
        return self._on_axis(self.rule.knots)

    @property
    def boundary(self) -> NDArray[Any]:
        """The two outer knots or breaks."""
        return self._on_axis(self.rule.boundary)

    @property
    def levels(self) -> tuple[str, ...] | None:
        """For `cut`, the interval that each column stands for."""
        return self.rule.levels

    def _on_axis(self, positions: Floats | None) -> NDArray[Any]:
        return np.empty(0) if positions is None else self.rule.axis.restore(positions)

    def __array_finalize__(self, source: Any) -> None:
        if isinstance(source, Basis):
            self.rule = source.rule

    def __array_wrap__(self, array: Any, context: Any = None, return_scalar: bool = False) -> Any:
        return np.asarray(array)[()] if return_scalar else np.asarray(array)

    def __getitem__(self, key: Any) -> Any:
        return np.asarray(self)[key]

    def __reduce_ex__(self, protocol: Any) -> Any:
        return self.rule.attach, (np.asarray(self),)


def read_training(x: Any) -> tuple[Floats, Floats, Axis]:
    """`x` as floats, the values that are not missing, and their axis."""
    values, axis = read_predictor(x, "x")
    values = as_column(values, "x")
    missing = np.isnan(values)
    known = values[~missing] if missing.any() else values
    if not known.size:
        raise ValueError("x has no value that is not missing; pass some.")
    return values, known, axis


def read_count(value: Any, name: str, least: int, most: float = MOST_COLUMNS) -> int:
    """An option that is a whole number."""
    number = read_number(value, name, least, most)
    if not number.is_integer():
        raise ValueError(f"{name} is {value}; pass a whole number.")
    return int(number)


def read_period(period: Any, axis: Axis, function: str) -> float:
    """The length of a cycle. The range of x is no guess at it: December would equal January."""
    if period is None:
        raise ValueError(
            f"{function} needs its period, which x does not show; pass the length of one cycle, "
            "such as period=24 for hours, period=12 for months or period='7D' for dates."
        )
    return axis.read_length(period, "period")


def count_distinct(x: Floats, enough: float) -> int:
    """How many distinct values `x` has. Counting may stop once there are `enough`."""
    found = np.unique(x[: int(10 * min(enough, x.size))]).size
    return found if found >= enough else np.unique(x).size


def require_distinct(x: Floats, count: int, purpose: str) -> None:
    """Check that `x` has at least `count` distinct values."""
    if (found := count_distinct(x, count)) < count:
        raise ValueError(
            f"{purpose} needs {count} distinct values of x, but there are {found}; "
            "ask for fewer columns."
        )
