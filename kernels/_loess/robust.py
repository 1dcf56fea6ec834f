"""The robust passes of local regression on one predictor, for compiled callers too."""

import numpy as np

from .._jit import Floats
from .._linking import routine
from .._reweighting import reweigh, rounding_level
from .curve import evaluate_into
from .windows import TiedGroups, Window, at_rows, regroup


@routine
def robust_passes(
    y: Floats, w: Floats, groups: TiedGroups, window: Window, degree: int, passes: int, fit: Floats
) -> tuple[TiedGroups, Floats]:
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
