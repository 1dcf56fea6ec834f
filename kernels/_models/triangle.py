"""The triangular factor R of a tall weighted matrix, with R'R = A'WA, in one pass over its rows.

A block of rows that fits in the cache is stacked under the R of the rows before it, and Householder
reflections fold it in. That is a true QR factorisation: it never forms A'WA, so it loses no more
digits than the columns' own conditioning demands. Stretches of rows are factored on separate
threads, and their factors are then folded together in the same way.

Matrices are stored one column of A to a row, so that every inner loop is contiguous.
"""

import numpy as np

from .._jit import Floats, summing_kernel
from .._threads import share

_BLOCK = 192
_MOST_STRETCHES = 16
_NEGLIGIBLE = 1e-280  # Below this, a reflection's own scale would underflow.


@summing_kernel
def _fold(
    start: int, stop: int, x: Floats, y: Floats, roots: Floats, scales: Floats, r: Floats
) -> None:
    """Fold the rows from `start` to `stop` of `[x y]`, weighted and scaled, into `r`."""
    size = scales.size
    block = np.zeros((size, _BLOCK))
    for first in range(start, stop, _BLOCK):
        rows = min(_BLOCK, stop - first)
        root = roots[first : first + rows]
        for j in range(size):
            source = x[j, first : first + rows] if j < size - 1 else y[first : first + rows]
            scale = scales[j]
            for i in range(rows):
                block[j, i] = source[i] * scale * root[i]
        for k in range(size):
            below = 0.0
            for i in range(rows):
                below += block[k, i] * block[k, i]
            if below < _NEGLIGIBLE:
                continue
            length = np.sqrt(r[k, k] * r[k, k] + below)
            head = r[k, k] + length
            inverse = 1.0 / (length * head)
            r[k, k] = length
            pivot = block[k]
            for j in range(k + 1, size):
                column = block[j]
                product = 0.0
                for i in range(rows):
                    product += pivot[i] * column[i]
                amount = (product + head * r[k, j]) * inverse
                r[k, j] = amount * head - r[k, j]  # Negated, which keeps the diagonal positive.
                for i in range(rows):
                    column[i] -= amount * pivot[i]


def _read_only(array: Floats) -> Floats:
    view = np.ascontiguousarray(array).view()
    view.flags.writeable = False
    return view


def triangle(x: Floats, y: Floats, weights: Floats, scales: Floats) -> Floats:
    """R for the matrix whose columns are the rows of `x` and then `y`, each times its scale.

    The scales must bring the columns to a size whose squares neither overflow nor underflow.
    """
    size, rows = scales.size, y.size
    stretches = min(_MOST_STRETCHES, 1 + rows // max(8192, 32 * size))
    factors = np.zeros((stretches, size, size))
    arrays = [_read_only(array) for array in (x, y, np.sqrt(weights), scales)]

    def fold(first: int, last: int) -> None:
        for k in range(first, last):
            _fold(rows * k // stretches, rows * (k + 1) // stretches, *arrays, factors[k])  # type: ignore[call-arg]

    share(fold, stretches, rows * size * (1 + 0.1 * size))
    if stretches == 1:
        return np.asarray(factors[0])
    stacked = factors.reshape(-1, size).T
    return triangle(stacked[:-1], stacked[-1], np.ones(stretches * size), np.ones(size))
