"""The options of `loess`, checked."""

import math
import numbers
from typing import Any, NamedTuple

import numpy as np

from ..._data.inputs import check_at_most_one, check_choice, read_number, read_numbers


class Options(NamedTuple):
    """Exactly one of the first three is set."""

    span: Any  # A number, or an array with one for each series.
    df: Any  # Its range depends on the data, so it is not checked yet.
    criterion: str | None
    degree: int
    robust: int


def read_options(
    span: Any, df: Any, criterion: Any, degree: Any, robust: Any, many: bool
) -> Options:
    check_at_most_one(span=span, df=df, criterion=criterion)
    if criterion is not None:
        check_choice(criterion, "criterion", ("loocv", "gcv"))
    check_choice(degree, "degree", (0, 1, 2))
    if span is not None:
        span = _read_spans(span) if many and np.ndim(span) else _read_span(span)
    elif df is None:
        criterion = criterion or "loocv"
    return Options(span, df, criterion, int(degree), _read_passes(robust))


def read_flag(value: Any, name: str) -> bool:
    if not isinstance(value, bool | np.bool_):
        raise TypeError(f"{name} is {value!r}; pass True or False.")
    return bool(value)


def _read_span(span: Any) -> float:
    value = read_number(span, "span")
    if not 0 < value < math.inf:
        raise ValueError(f"span is {value:g}; pass a share of the rows above 0, such as 0.3.")
    return value


def _read_spans(span: Any) -> Any:
    spans = read_numbers(span, "span").copy()
    if (spans <= 0).any():
        raise ValueError(f"span holds {np.nanmin(spans):g}; pass shares of the rows above 0.")
    return spans


def _read_passes(robust: Any) -> int:
    if type(robust) is not int:
        if isinstance(robust, bool | np.bool_):
            return 3 * int(robust)
        if not isinstance(robust, numbers.Integral):
            raise TypeError(f"robust is a {type(robust).__name__}; pass a whole number of passes.")
    return int(read_number(robust, "robust", 0, 1000))
