"""Moving between a model's rows and the distinct points of one term's one or two predictors.

`point[i]` is the number of row i's point, and `x` has a row for each predictor.
"""

import numpy as np
from numpy.typing import NDArray

from .._jit import Floats, Ints, kernel, summing_kernel

Numbers = NDArray[np.uint32]


@kernel
def number_points(x: Floats, order: Ints, point: Numbers) -> int:
    """Given x sorted by `order`, fill `point`, move the distinct x to the front and count them."""
    first, last, count = x[0], x[-1], 0
    for i in range(order.size):
        count += int((first[i] != first[count]) | (last[i] != last[count]))
        first[count], last[count] = first[i], last[i]
        point[order[i]] = count
    return count + 1


@kernel
def merge(point: Numbers, values: Floats, sums: Floats) -> None:
    """Add each row's value to the sum for its point."""
    for i in range(point.size):
        sums[point[i]] += values[i]


@kernel
def merge_partial(point: Numbers, w: Floats, residual: Floats, part: Floats, sums: Floats) -> None:
    """Add each row's weighted partial residual to the sum for its point."""
    for i in range(point.size):
        sums[point[i]] += w[i] * (residual[i] + part[i])


@kernel
def spread(point: Numbers, values: Floats, less: Floats, out: Floats) -> None:
    """Set each row to its point's value, less its own entry of `less`."""
    for i in range(point.size):
        out[i] = values[point[i]] - less[i]


@summing_kernel
def plane_sums(x: Floats, centre: Floats, scale: Floats, w: Floats, y: Floats) -> tuple[float, ...]:
    """With a and b the first and last predictors, centred and scaled: the normal equations.

    They are the weighted sums of 1, a, b, aa, ab, bb, y, ay and by.
    """
    first, last = x[0], x[-1]
    s = sa = sb = saa = sab = sbb = sy = say = sby = 0.0
    for i in range(y.size):
        a, b = (first[i] - centre[0]) * scale[0], (last[i] - centre[-1]) * scale[-1]
        wa, wb = w[i] * a, w[i] * b
        s, sa, sb = s + w[i], sa + wa, sb + wb
        saa, sab, sbb = saa + wa * a, sab + wa * b, sbb + wb * b
        sy, say, sby = sy + w[i] * y[i], say + wa * y[i], sby + wb * y[i]
    return s, sa, sb, saa, sab, sbb, sy, say, sby


@kernel
def subtract_plane(x: Floats, centre: Floats, scale: Floats, plane: Floats, y: Floats) -> None:
    """Subtract the plane with these coefficients of 1 and of the centred and scaled predictors."""
    for j in range(len(x)):
        row, middle, slope = x[j], centre[j], plane[j + 1] * scale[j]
        level = 0.0 if j else plane[0]
        for i in range(y.size):
            y[i] -= level + (row[i] - middle) * slope
