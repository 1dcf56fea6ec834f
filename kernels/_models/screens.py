"""Single passes that say whether residuals deserve a closer look along some predictor."""

from typing import Any

import numpy as np

from .._jit import Floats, bare_kernel, kernel, step
from .runs import Codes, Runs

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


@step
def _tally(sums: Floats, at: Any, weighted: float, weight: float) -> None:
    sums[at, 0] += weighted
    sums[at, 1] += weighted * weighted
    sums[at, 2] += weight


@bare_kernel
def sum_by_rank(rank: Codes, count: int, residual: Floats, weights: Floats, sums: Floats) -> None:
    """Add the weighted residuals, their squares and the weights, in even bins of `count` ranks."""
    scale = len(sums) / count
    for i in range(rank.size):
        _tally(sums, int(rank[i] * scale), weights[i] * residual[i], weights[i])


@bare_kernel
def sum_by_part(
    runs: Runs, parts: int, multiplier: Floats, residual: Floats, weights: Floats, sums: Floats
) -> None:
    """The same for each cell of some B-splines, cut into `parts` along each margin."""
    values = runs.values
    for i in range(residual.size):
        at, factor = np.int64(runs.start[i]), multiplier[i] if multiplier.size else 1.0
        for m in range(len(values)):
            # The mean position of a row's four B-splines rises from about 1 to 2 across a cell.
            across = values[m, i, 2] + 2 * values[m, i, 3] - values[m, i, 0]
            at = at * parts + min(max(int(across * parts), 0), parts - 1)
        _tally(sums, at, weights[i] * factor * residual[i], weights[i] * factor * factor)
