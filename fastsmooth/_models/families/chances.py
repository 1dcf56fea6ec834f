"""Small pieces that several families share."""

import numpy as np
from scipy import special

from ...kernels._jit import Floats


def x_log_x(x: Floats) -> Floats:
    return np.asarray(x * np.log(np.maximum(x, 1e-300)))


def less_log(ratio: Floats) -> Floats:
    """`ratio - 1 - log(ratio)`, whose rounding error near 1 shrinks with the distance from it."""
    return (ratio - 1) - np.log(ratio)


def normal_scores(below: Floats, up_to: Floats, jitter: Floats | float) -> Floats:
    """Of a point between the chance of a smaller outcome and that of one no larger."""
    return np.asarray(special.ndtri(np.clip(below + jitter * (up_to - below), 1e-16, 1 - 1e-16)))
