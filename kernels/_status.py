"""What the functions for compiled callers share: status codes and the checks behind them.

They report bad input by a status and NaN results, since an exception is lost in a parallel loop
and cannot cross into C.
"""

from typing import Any

import numpy as np

from ._jit import Floats, kernel, portable

OK = 1  # Not 0, which a C function returns after an exception.
UNEQUAL_LENGTHS, NOT_SORTED, BAD_VALUE, TOO_FEW_X, BAD_SETTING = -1, -2, -3, -4, -5

MOST_SIZE = 1e250  # Of any value. Sums then stay in range, as do the inverses of the units.


@kernel
def check_rows(x: Floats, y: Floats, w: Floats, out: Floats) -> int:
    """The status of one series. Empty `w` means weights of 1."""
    if y.size != x.size or out.size != x.size or (w.size and w.size != x.size):
        return UNEQUAL_LENGTHS
    bad, falls, low, high = False, False, np.inf, -np.inf
    for i in range(x.size):
        weight = w[i] if w.size else 1.0
        bad |= not (
            abs(x[i]) <= MOST_SIZE and not abs(y[i]) > MOST_SIZE and 0.0 <= weight <= MOST_SIZE
        )
        falls |= i > 0 and x[i] < x[i - 1]
        if weight > 0.0 and y[i] == y[i]:
            low, high = low if low < x[i] else x[i], x[i]
    return BAD_VALUE if bad else NOT_SORTED if falls else OK if low < high else TOO_FEW_X


@kernel
def order_if_clean(x: Floats, y: Floats, w: Floats) -> int:
    """OK or NOT_SORTED if every row is usable and of an ordinary size, and x is not constant."""
    flaws = falls = apart = 0
    for i in range(x.size):
        flaws += (not abs(x[i]) <= MOST_SIZE) + (not abs(y[i]) <= MOST_SIZE)
        apart += abs(x[i] - x[0]) * MOST_SIZE >= 2.0
    for i in range(x.size - 1):
        falls += x[np.uint64(i + 1)] < x[i]
    for i in range(w.size):
        flaws += (not w[i] <= MOST_SIZE) + (not w[i] * MOST_SIZE >= 1.0)
    return BAD_VALUE if flaws or not apart else NOT_SORTED if falls else OK


@kernel
def count_odd(values: Floats, are_weights: bool) -> int:
    """Those that are too large, or as weights are negative or tiny. A missing weight becomes 0."""
    odd = 0
    for i in range(values.size):
        odd += abs(values[i]) > MOST_SIZE
    for i in range(values.size if are_weights else 0):
        values[i] = weight = values[i] if values[i] == values[i] else 0.0
        odd += (weight != 0.0) & (weight < 1.0 / MOST_SIZE)
    return odd


@portable
def as_floats(values: Any) -> Floats:
    """Contiguous float64, without a copy if it is that already; empty for None."""
    if values is None:
        return np.empty(0)
    return np.ascontiguousarray(np.asarray(values, np.float64))


@portable
def or_new(out: Floats | None, size: int) -> Floats:
    if out is None:
        return np.empty(size)
    return out
