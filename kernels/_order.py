"""Order statistics that are quick both to run and to compile."""

from typing import Any

import numpy as np
from numba.extending import overload

from ._jit import Floats, bare_kernel, kernel, portable, step
from ._lanes import (
    LANES,
    lane_max,
    lane_min,
    lane_sum,
    larger,
    load,
    smaller,
    splat,
)

_MOST_TO_COUNT = 2048
_MOST_HALVINGS = 24
_FEWEST_TO_SAMPLE, _SAMPLED, _SPARE_RANKS = 100_000, 8192, 200


@step
def extremes_and_sum(values: Floats) -> tuple[float, float, float]:
    """The least, the greatest and the sum of contiguous values."""
    lows, highs, sums = splat(np.inf), splat(-np.inf), splat(0.0)
    whole = values.size - values.size % LANES
    for first in range(0, whole, LANES):
        some = load(values, first)
        lows, highs, sums = smaller(lows, some), larger(highs, some), sums + some
    low, high, total = lane_min(lows), lane_max(highs), lane_sum(sums)
    for i in range(whole, values.size):
        value = values[i]
        low, high, total = (
            value if value < low else low,
            value if value > high else high,
            total + value,
        )
    return low, high, total


@bare_kernel
def extremes(values: Floats) -> tuple[float, float]:
    return extremes_and_sum(values)[:2]


@step
def quartile_range(x: Floats, first: Any, count: Any) -> Any:
    """Of the `count` sorted values from `first`; in Python, for arrays of those too."""
    return x[first + count - 1 - count // 4] - x[first + count // 4]


@kernel
def _select(values: Floats, place: int) -> Floats:
    """`np.partition`, whose own compiled form takes seconds to build and branches on each value."""
    parted, low, high, seed = np.empty(values.size), 0, values.size, 1
    for i in range(values.size):
        parted[i] = values[i]
    while high - low > 1:
        seed = seed * 48271 % 2147483647
        pivot, below = parted[low + seed % (high - low)], low
        for i in range(low, high):
            value, parted[i] = parted[i], parted[below]
            parted[below], below = value, below + int(value < pivot)
        if place < below:
            high = below
            continue
        low = below
        for i in range(below, high):  # Set aside those equal to the pivot, so that ties end too.
            value, parted[i] = parted[i], parted[low]
            parted[low], low = value, low + int(not value > pivot)
        if place < low:
            break
    return parted


@bare_kernel
def _straddle(values: Floats, place: int) -> tuple[float, float]:
    """The values of ranks `place - 1` and `place`, if halving their range soon parts them; or NaN.

    Counting fills the vector lanes, as partitioning does not.
    """
    low, high = extremes(values)
    for _ in range(_MOST_HALVINGS):
        pivot, count = 0.5 * low + 0.5 * high, 0
        for i in range(values.size):
            count += values[i] < pivot
        if count == place:
            below, above = -np.inf, np.inf
            for value in values:
                under, over = (value, np.inf) if value < pivot else (-np.inf, value)
                below, above = under if under > below else below, over if over < above else above
            return below, above
        low, high = (pivot, high) if count < place else (low, pivot)
    return np.nan, np.nan


@kernel
def _gather_middle(values: Floats, out: Floats) -> tuple[int, int]:
    """Copy out the values near the median of a sample. Return their count, and how many are less.

    The count is 0 if they do not fit.
    """
    for j in range(_SAMPLED):
        out[j] = values[j * values.size // _SAMPLED]
    first, last = _SAMPLED // 2 - _SPARE_RANKS, _SAMPLED // 2 + _SPARE_RANKS
    low, high = _select(out[:_SAMPLED], first)[first], _select(out[:_SAMPLED], last)[last]
    count = below = 0
    for i in range(values.size):
        value = out[np.uint64(count)] = values[i]
        below, count = below + int(value < low), count + int(value <= high) - int(value < low)
        if count == out.size:
            return 0, 0
    return count, below


def _partition(values: Floats, place: int) -> Floats:
    return np.partition(values, place)


overload(_partition, strict=False)(
    lambda values, place: lambda values, place: _select(values, place)
)


@portable
def ranked(values: Floats, place: int) -> float:
    """`np.sort(values)[place]`."""
    return float(_partition(values, place)[place])


@portable
def _middle_of(values: Floats, middle: int, is_odd: int) -> float:
    parted = _partition(values, middle)
    return float(
        parted[middle] if is_odd else parted[middle] / 2 + extremes(parted[:middle])[1] / 2
    )


@portable
def median(values: Floats) -> float:
    """Several times faster than `np.median`, which cannot use NumPy's vectorised selection."""
    middle, is_odd = values.size // 2, values.size % 2
    if values.size >= _FEWEST_TO_SAMPLE:
        near = np.empty(values.size // 8)
        count, less = _gather_middle(values, near)
        if 0 < middle - less < count:
            return _middle_of(near[:count], middle - less, is_odd)
    elif values.size <= _MOST_TO_COUNT and middle:
        below, above = _straddle(values, middle)
        if below <= above:
            return above if is_odd else above / 2 + below / 2
    return _middle_of(values, middle, is_odd)
