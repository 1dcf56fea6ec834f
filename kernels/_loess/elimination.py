"""Small symmetric systems that may be singular: G = L D L', leaving out what earlier terms span."""

import numpy as np

from .._jit import Floats, kernel

_SMALL_PIVOT, _LOST_PIVOT = 1e-5, 1e-13  # As shares of their diagonal terms.


@kernel
def eliminate(
    gram: Floats, norms: Floats, change: Floats, inverses: Floats, spanned: float
) -> bool:
    """Make a basis orthogonal, and say whether its G was well conditioned.

    `gram` holds the lower half of G, and perhaps a last row of sums with y, which is updated.
    `change` is multiplied by inv(L). `inverses` gets 1 / D, or 0 for a term of which less than
    the share `spanned` of the squares that went into it is left. `norms` starts at 0, and keeps the
    first diagonal over repeated calls.
    """
    terms, sound = len(change), True
    for i in range(terms):
        inverses[i] = gram[i, i]
        norms[i] = norms[i] if norms[i] else gram[i, i]
    for i in range(terms):
        diagonal, pivot = inverses[i], gram[i, i]
        floor = 1e-290
        for k in range(i + 1):
            floor += spanned * change[i, k] * change[i, k] * norms[k]
        sound &= pivot > _SMALL_PIVOT * diagonal or diagonal <= floor
        inverses[i] = 1.0 / pivot if pivot > max(floor, _LOST_PIVOT * diagonal) else 0.0
        for row in range(i + 1, len(gram)):
            share = gram[row, i] * inverses[i]
            for k in range(i + 1, min(row + 1, terms)):
                gram[row, k] -= share * gram[k, i]
            for k in range(i + 1 if row < terms else 0):
                change[row, k] -= share * change[i, k]
    return sound


@kernel
def eliminate_each(grams: Floats, spanned: float) -> tuple[Floats, Floats]:
    """inv(L) and 1 / D for each of a stack of matrices, which it overwrites."""
    changes, inverses = np.zeros(grams.shape), np.empty(grams.shape[:2])
    norms = np.zeros(grams.shape[:2])
    for k in range(len(grams)):
        for i in range(grams.shape[1]):
            changes[k, i, i] = 1.0
        eliminate(grams[k], norms[k], changes[k], inverses[k], spanned)
    return changes, inverses
