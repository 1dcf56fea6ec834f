"""Points at which to evaluate many series."""

from typing import NamedTuple

import numpy as np

from ._jit import Floats, Ints, step


class Queries(NamedTuple):
    """Series s gives the answers from `bounds[s]` up to `bounds[s + 1]`."""

    points: Floats
    bounds: Ints
    shared: bool  # Whether every series has the same points, or each answer has its own.


@step
def series_of(queries: Queries, answer: int) -> int:
    """The series that gives this answer."""
    low, high = 0, queries.bounds.size - 2
    while low < high:
        middle = (low + high) // 2
        if queries.bounds[middle + 1] <= answer:
            low = middle + 1
        else:
            high = middle
    return low


def for_one_series(points: Floats) -> Queries:
    return Queries(points, np.array([0, len(points)]), True)
