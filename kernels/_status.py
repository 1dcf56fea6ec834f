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
def is_clean(x: Floats, y: Floats) -> bool:
    """Whether x and y, of one length, are of an ordinary size, and x is sorted and not constant."""
    flaws = 0
    for i in range(x.size):
        flaws += (not x[i] >= x[i - (i > 0)]) + (not abs(y[i]) <= MOST_SIZE)
    if flaws or not x.size:
        return False
    return x[0] >= -MOST_SIZE and x[-1] <= MOST_SIZE and (x[-1] - x[0]) * MOST_SIZE >= 1.0  # type: ignore[no-any-return]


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
