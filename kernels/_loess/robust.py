"""Robust passes: refit with the bisquare weights (1 - (e / s)^2)^2, where s = 6 median|e|."""

import numpy as np

from .._jit import Floats, Ints, kernel, portable
from .curve import evaluate_into
from .windows import Groups, Window, regroup


@portable
def at_rows(values: Floats, starts: Ints) -> Floats:
    """A value for each group, repeated for its rows."""
    return np.repeat(values, starts[1:] - starts[:-1]) if starts.size else values


@portable
def median(values: Floats) -> float:
    """Several times faster than `np.median`, which cannot use NumPy's vectorised selection."""
    middle = values.size // 2
    parted = np.partition(values, middle)
    return float(
        parted[middle] if values.size % 2 else parted[middle] / 2 + parted[:middle].max() / 2
    )


@portable
def rounding_level(y: Floats) -> float:
    """Residuals below this size may be rounding errors."""
    low, high = y.min(), y.max()
    return float(1e-12 * (high - low) + 2e-15 * max(-low, high))


@kernel
def _distances(y: Floats, fitted: Floats, out: Floats) -> None:
    for row in range(y.size):
        out[row] = abs(y[row] - fitted[row])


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
    _distances(y, fitted, sizes)
    scale = 6.0 * median(sizes)
    if scale <= floor or scale < 1e-7 * sizes.sum() / sizes.size:
        return False
    _bisquare(sizes, scale, w, out)
    return True


@portable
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
