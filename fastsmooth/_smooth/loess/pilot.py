"""A quick look for a rough surface, whose best windows are far too small to reach from above."""

import numpy as np

from ...kernels._jit import Floats
from .space import FIT, REACH, Space

_FEWEST_ROWS = 5000
_SAMPLED = 1000, 4000  # The fewest and the most rows.
_WIDEST = 4000  # Rows in a window.
_RATIO = 1.6
_SURE = 4.0  # Standard errors.


def span_if_rough(space: Space, y: Floats, w: Floats, degree: int, fewest: int) -> float | None:
    """About the best span, if the LOO errors of some rows show that no wider one can beat it."""
    if space.rows < _FEWEST_ROWS:
        return None
    w = w if w.size else np.ones(y.size)
    rows = np.flatnonzero(w)
    count = np.clip(rows.size // 24, *_SAMPLED)
    rows = rows[(np.arange(count) * 0.6180339887 % 1 * rows.size).astype(np.int64)]
    rows = rows[np.argsort(space.group[rows])]
    y = (y - y[rows[0]]) / (np.ptp(y) or 1.0)
    job, points = space.job(w, y, 1.0, degree), space.points[space.group[rows]]
    size, best, least, variance = float(fewest), 0, np.full(count, np.inf), 0.0
    while size < min(_WIDEST, space.rows / 8):
        fits = space.fit(job._replace(rows=round(size)), points)
        leverage = fits[:, REACH] * w[rows]
        squares = w[rows] * ((y[rows] - fits[:, FIT]) / np.maximum(1 - leverage, 1e-9)) ** 2
        if (leverage > 1 - 1e-9).mean() > 0.01:
            pass  # LOOCV is infinite.
        elif squares.mean() < least.mean():
            best, least, variance = round(size), squares, leverage.mean() * squares.mean()
        else:
            # A wider window can win back no more than the variance of the best so far.
            rise = squares - least
            if rise.mean() > variance + _SURE * rise.std() / np.sqrt(count) + 1e-20:
                return float(best / space.rows)
        size *= _RATIO if size > 8 * fewest else _RATIO**0.5
    return None
