"""Robust passes: refit with the bisquare weights (1 - (e / s)^2)^2, where s = 6 median|e|."""

import math

import numpy as np
from numba.extending import overload

from .._jit import Floats, kernel, portable, summing_kernel
from .._linking import routine
from .curve import evaluate_into
from .scores import extremes
from .windows import Groups, Window, at_rows, regroup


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


def _partition(values: Floats, place: int) -> Floats:
    return np.partition(values, place)


overload(_partition, strict=False)(
    lambda values, place: lambda values, place: _select(values, place)
)


@portable
def median(values: Floats) -> float:
    """Several times faster than `np.median`, which cannot use NumPy's vectorised selection."""
    middle = values.size // 2
    parted = _partition(values, middle)
    if values.size % 2:
        return float(parted[middle])
    return float(parted[middle] / 2 + extremes(parted[:middle])[1] / 2)


@portable
def rounding_level(y: Floats) -> float:
    """Residuals below this size may be rounding errors."""
    low, high = extremes(y)
    return 1e-12 * (high - low) + 2e-15 * max(-low, high)


@summing_kernel
def distances(y: Floats, fitted: Floats, w: Floats, out: Floats) -> float:
    """Set `out` to the sizes of the residuals, times the root of any `w`; return their mean."""
    total = 0.0
    for row in range(y.size):
        out[row] = abs(y[row] - fitted[row]) * (math.sqrt(w[row]) if w.size else 1.0)
        total += out[row]
    return total / y.size


@kernel
def _bisquare(sizes: Floats, scale: float, w: Floats, out: Floats) -> None:
    for row in range(sizes.size):
        u = sizes[row] / scale
        # The two cut-offs are Cleveland's, and matter to agreement with R beyond six digits.
        out[row] = 0.0 if u > 0.999 else 1.0 if u <= 0.001 else (1.0 - u * u) * (1.0 - u * u)
    for row in range(w.size):
        out[row] *= w[row]


@portable
def reweigh(y: Floats, fitted: Floats, w: Floats, floor: float, sizes: Floats, out: Floats) -> bool:
    """Set `out` to w times the bisquare weights, unless most rows are fitted exactly already."""
    mean = distances(y, fitted, w[:0], sizes)
    scale = 6.0 * median(sizes)
    if scale <= floor or scale < 1e-7 * mean:
        return False
    _bisquare(sizes, scale, w, out)
    return True


@routine
def robust_passes(
    y: Floats, w: Floats, groups: Groups, window: Window, degree: int, passes: int, fit: Floats
) -> tuple[Groups, Floats]:
    """Refit `fit`, the plain fit at the groups, in place. Return the final groups and row weights.

    The weights are `w` itself if no pass was made.
    """
    weights, floor = w, rounding_level(y)
    sizes, out = np.empty(y.size), np.empty(y.size)
    for _ in range(passes):
        if not reweigh(y, at_rows(fit, groups.starts), w, floor, sizes, out):
            break
        groups, weights = regroup(groups.x, groups.starts, y, out), out
        evaluate_into(groups, window, degree, groups.x, 0, fit, sizes[: fit.size])
    return groups, weights
