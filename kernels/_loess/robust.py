"""The robust passes of local regression on one predictor, for compiled callers too."""

import numpy as np

from .._jit import Floats
from .._linking import routine
from .._reweighting import MOST_RETRIES, raised_floors, reweigh, rounding_level
from .curve import evaluate_into
from .windows import TiedGroups, Window, at_rows, regroup


@routine
def robust_passes(
    y: Floats, w: Floats, groups: TiedGroups, window: Window, degree: int, passes: int, fit: Floats
) -> tuple[TiedGroups, Floats]:
    """Refit `fit`, the plain fit at the groups, in place. Return the final groups and row weights.

    The weights are `w` itself if no pass was made.
    """
    starts, rounding, floors = groups.starts, rounding_level(y), np.empty(0)
    plain, sizes, out = at_rows(fit.copy(), starts), np.empty(y.size), np.empty(y.size)
    last, weights = groups, w
    for _ in range(1 + MOST_RETRIES):
        fitted, scale = plain, 0.0
        for _ in range(passes):
            found = reweigh(y, fitted, w, rounding, floors, sizes, out)
            if not found:
                break
            last, weights, scale = regroup(groups.x, starts, y, out), out, found
            evaluate_into(last, window, degree, groups.x, 0, fit, sizes[: fit.size])
            fitted = at_rows(fit, starts)
        floors = raised_floors(y, plain, fitted, scale, window.size, floors)
        if not floors.size:
            break
    return last, weights
