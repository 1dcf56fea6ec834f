"""One window of a varying-coefficient fit, solved from its rows with the accuracy of QR.

Normal equations square the condition number. That loses the fit where a column of Z has an outlier,
grows by orders of magnitude, or nearly repeats the others.
"""

from typing import NamedTuple

import numpy as np

from ...kernels._jit import Floats
from ...kernels._loess.elimination import eliminate
from ...kernels._loess.windows import Window, bandwidth, search

_SPANNED = 1e-24  # What rounding may leave of the square of a term that others span.
_ATTEMPTS = 5


class Solved(NamedTuple):
    """For each target, or for one, in terms of the standardised D = [1, Z]."""

    coefficients: Floats
    form: Floats  # The matrix F for which D' F D is the reach, or else a variance.
    unknown: Floats  # Rows that are 0, or directions of the coefficients that the window misses.


class DesignRows(NamedTuple):
    x: Floats
    design: Floats
    w: Floats
    y: Floats
    v: Floats | None  # If given, `Solved.form` is for the sum of v (l / w)^2.


def rows_of_window(x: Floats, window: Window, target: float) -> tuple[slice, float]:
    """The rows strictly inside the target's window, and its bandwidth."""
    start = search(window.x, window.far, target, 0.0, 0)
    h = bandwidth(window, target, start)
    return slice(x.searchsorted(target - h, "right"), x.searchsorted(target + h)), h


def solve_window(rows: DesignRows, window: Window, target: float, degree: int) -> Solved | None:
    """The local fit, or None if no row inside the window has any weight."""
    inside, h = rows_of_window(rows.x, window, target)
    u, design = (rows.x[inside] - target) / h, rows.design[inside]
    tricube = np.maximum(1 - np.abs(u) ** 3, 0) ** 3
    weight, width = (tricube * rows.w[inside])[:, None], design.shape[1]
    if not weight.any():
        return None
    terms = np.hstack([design * u[:, None] ** power for power in range(degree + 1)])
    change, (norms, inverses) = np.eye(terms.shape[1]), np.zeros((2, terms.shape[1]))
    basis = terms
    for _ in range(_ATTEMPTS):  # Each makes the basis more nearly orthogonal.
        sound = eliminate(basis.T @ (weight * basis), norms, change, inverses, _SPANNED)
        basis = terms @ change.T
        if sound:
            break
    at_target = change[:, :width]
    shares = (at_target * inverses[:, None]).T
    if rows.v is None:
        form = shares @ at_target
    else:
        per_weight = shares @ basis.T * tricube
        form = (per_weight * rows.v[inside]) @ per_weight.T
    coefficients = shares @ ((weight * basis).T @ rows.y[inside])
    return Solved(coefficients, form, at_target[:width] * (inverses[:width, None] == 0))
