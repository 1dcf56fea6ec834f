"""Putting the rows of a long table in order: by group, and within each group by x."""

import numpy as np

from ._jit import Floats, Ints, kernel
from ._threads import threaded

_LONGEST_TO_RANK = 200  # Rows in a group. Ranking takes the square of that many comparisons.


@kernel
def count_groups(x: Floats, codes: Ints, groups: int) -> Ints:
    """The number of rows with an x in each group. A code of -1 stands for no group."""
    count = np.zeros(groups, np.int64)
    for row in range(x.size):
        if codes[row] >= 0 and x[row] == x[row]:
            count[codes[row]] += 1
    return count


@kernel
def deal_rows(x: Floats, codes: Ints, order: Ints, places: Ints, rows: Ints, dealt: Floats) -> None:
    """Deal those rows and their x, in `order` if there is one, from each group's first place on."""
    for k in range(x.size):
        row = order[k] if order.size else k
        code = codes[row]
        if code >= 0 and x[row] == x[row]:
            rows[places[code]], dealt[places[code]] = row, x[row]
            places[code] += 1


@threaded
@kernel
def sort_groups(first: int, last: int, bounds: Ints, rows: Ints, x: Floats, unsorted: Ints) -> None:
    """Sort each group's rows and x. If one is too long for that, set `unsorted[0]`."""
    old_x, old_rows = np.empty(_LONGEST_TO_RANK), np.empty(_LONGEST_TO_RANK, np.int64)
    ties = np.empty(_LONGEST_TO_RANK, np.int64)
    for group in range(first, last):
        own_x, own = x[bounds[group] : bounds[group + 1]], rows[bounds[group] : bounds[group + 1]]
        falls = 0
        for i in range(own.size - 1):
            falls += int(own_x[i + 1] < own_x[i])
        if falls and own.size > _LONGEST_TO_RANK:
            unsorted[0] = 1
        elif falls:
            for i in range(own.size):
                old_x[i], old_rows[i], ties[i] = own_x[i], own[i], 0
            for i in range(own.size):  # Counting has no branch to mispredict.
                below = 0
                for j in range(own.size):
                    below += int(old_x[j] < old_x[i])
                own_x[below + ties[below]], own[below + ties[below]] = old_x[i], old_rows[i]
                ties[below] += 1
