"""The rules that turn residuals into weights. None of them knows the solver.

Cleveland's (1979) bisquare weights are (1 - (e / s)^2)^2, where s = 6 median|e|.
"""

import math

from ._jit import Floats, kernel, portable, summing_kernel
from ._order import extremes, median

# How often the smoothness is chosen again on the rows that the passes keep.
SEARCHES_WITHOUT_OUTLIERS = 2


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
