"""A tensor-product spline between its knots: cubic in each coordinate, and linear beyond them."""

from itertools import product

import numpy as np

from ...kernels._jit import Floats, Ints
from .solver import TensorSpline


def hermite_table(spline: TensorSpline, completed: Floats) -> Floats:
    """The fit to a complete grid. Along each axis come its values, and then its slopes."""
    table = completed
    for k, x in enumerate(spline.x):
        fits = spline.along(k, table)
        slopes = fits(x, deriv=1) * np.ptp(x)
        table = np.concatenate([fits.fitted, slopes], table.ndim - len(spline.x) + k)
    return table


def _weights(x: Floats, points: Floats) -> tuple[Ints, Floats]:
    """Four places along one axis of the table for each point, and their weights."""
    inside = np.clip(points, x[0], x[-1])
    j = np.minimum(x.searchsorted(inside, "right"), x.size - 1) - 1
    h, beyond = (x[j + 1] - x[j]) / np.ptp(x), (points - inside) / np.ptp(x)
    t = (inside - x[j]) / (x[j + 1] - x[j])
    rising = t * t * (3 - 2 * t)
    slopes = (
        h * t * (1 - t) ** 2 + np.minimum(beyond, 0),
        h * t * t * (t - 1) + np.maximum(beyond, 0),
    )
    return np.array([j, j + 1, x.size + j, x.size + j + 1]), np.array([1 - rising, rising, *slopes])


def on_grid(x: list[Floats], table: Floats, columns: list[Floats]) -> Floats:
    """The values at every combination of the columns' points."""
    for k, (knots, points) in enumerate(zip(x, columns, strict=True)):
        at = table.ndim - len(x) + k
        places, weights = _weights(knots, points)
        moved = np.moveaxis(table, at, -1)
        terms = (moved[..., place] * weight for place, weight in zip(places, weights, strict=True))
        table = np.moveaxis(sum(terms), -1, at)  # type: ignore[arg-type]
    return table


def at_points(x: list[Floats], table: Floats, columns: list[Floats]) -> Floats:
    """The values at the points whose coordinates are the columns."""
    corners = [zip(*_weights(*pair), strict=True) for pair in zip(x, columns, strict=True)]
    total = np.zeros(())
    for corner in product(*corners):
        places, weights = zip(*corner, strict=True)
        total = total + table[..., *places] * np.prod(weights, axis=0)
    return total
