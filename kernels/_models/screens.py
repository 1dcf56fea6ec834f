"""One pass that says whether residuals deserve a closer look along some predictor."""

import numpy as np

from .._jit import Floats, kernel

_ROWS_IN_A_BIN = 3
_STRETCHES = 12


@kernel
def screen(place: Floats, low: float, high: float, residual: Floats) -> tuple[float, float, float]:
    """The correlation of rows that are near each other, its z score, and one for unequal size.

    Rows are near if they share one of many even bins of `place`, so nothing need be sorted.
    """
    bins = np.zeros((place.size // _ROWS_IN_A_BIN + 1, 2), np.float32)
    sizes, fine = np.zeros((_STRETCHES, 2)), len(bins) / (high - low) * (1 - 1e-12)
    coarse, products, scatter, squares = _STRETCHES / len(bins), 0.0, 1e-300, 1e-300
    pairs = 1e-300
    for i in range(place.size):
        e, at = residual[i], int((place[i] - low) * fine)
        products, pairs = products + e * bins[at, 0], pairs + bins[at, 1]
        scatter, squares = scatter + e * e * bins[at, 1], squares + e * e
        bins[at, 0], bins[at, 1] = bins[at, 0] + e, bins[at, 1] + e * e
        stretch = int(at * coarse)
        sizes[stretch, 0], sizes[stretch, 1] = sizes[stretch, 0] + 1, sizes[stretch, 1] + abs(e)
    total = between = filled = 0.0
    for count, size in sizes:
        total, between, filled = (
            total + size,
            between + size * size / max(count, 1),
            filled + (count > 0),
        )
    between -= total * total / place.size
    within = max(squares - total * total / place.size - between, 1e-300) / place.size
    return (
        products / pairs,
        products / np.sqrt(scatter),
        (between / within - filled + 1) / np.sqrt(2 * filled),
    )
