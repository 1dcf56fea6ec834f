"""Bridges: gaps in x where a smoother's own curve runs wild, and a chord takes its place.

Each smoother finds its own (`_loess/gaps.py`, `_spline/gaps.py`). A table of bridges has a row for
each, in order of x. An open bridge leads from an end of the data outward: it is level, goes on for
ever, and has its middle where the last row that needs a value lies.
"""

import math

from ._jit import Floats, kernel, step

# SPREAD is about the standard deviation of y. OPEN is -1, 0 or 1: the open side.
LOW, HIGH, FIT_AT_LOW, FIT_AT_HIGH, SPREAD, OPEN, COLUMNS = range(7)


@step
def put_bridge(
    row: Floats, ends: tuple[float, float, float, float], spread: float, side: float
) -> None:
    row[LOW], row[HIGH], row[FIT_AT_LOW], row[FIT_AT_HIGH] = ends
    row[SPREAD], row[OPEN] = spread, side


@step
def _place(bridges: Floats, point: float) -> tuple[int, float]:
    """The bridge that a point is on, or -1, and how far across it is."""
    k, high = 0, len(bridges) - 1
    while k < high:
        middle = (k + high) // 2
        k, high = (middle + 1, high) if bridges[middle, HIGH] <= point else (k, middle)
    share = (point - bridges[k, LOW]) / (bridges[k, HIGH] - bridges[k, LOW])
    share = 0.5 if bridges[k, OPEN] * (share - 0.5) > 0.0 else share
    return k if 0.0 < share < 1.0 else -1, share


@kernel
def cross(bridges: Floats, points: Floats, deriv: int, values: Floats) -> None:
    """Put the chord, or its derivative, in place of the `values` at points on a bridge."""
    for i in range(points.size if len(bridges) else 0):
        k, share = _place(bridges, points[i])
        if k >= 0:
            rise = bridges[k, FIT_AT_HIGH] - bridges[k, FIT_AT_LOW]
            slope = rise / (bridges[k, HIGH] - bridges[k, LOW]) if deriv == 1 else 0.0
            values[i] = slope if deriv else bridges[k, FIT_AT_LOW] + share * rise


@kernel
def widen(bridges: Floats, points: Floats, noise: float, errors: Floats) -> None:
    """Widen the errors on a bridge: soon past its ends, the curve and the chord are unrelated."""
    for i in range(points.size if len(bridges) else 0):
        k, share = _place(bridges, points[i])
        if k >= 0:
            spread = bridges[k, SPREAD]
            own = min(errors[i], max(spread, noise))
            errors[i] = math.hypot(
                own, math.sqrt(2.0) * spread * (4.0 * share * (1.0 - share)) ** 0.25
            )


@kernel
def widen_derivative(
    bridges: Floats, points: Floats, deriv: int, frequency: float, errors: Floats
) -> None:
    """Set a derivative's errors on a bridge, whose chord says nothing of the curve's own.

    They are those of a wave with the spread of y, and an angular `frequency` of about the fit's df
    over the range of x.
    """
    for i in range(points.size if len(bridges) else 0):
        k = _place(bridges, points[i])[0]
        if k >= 0:
            rate = max(frequency, 2.0 / (bridges[k, HIGH] - bridges[k, LOW]))
            errors[i] = math.sqrt(2.0) * bridges[k, SPREAD] * rate**deriv
