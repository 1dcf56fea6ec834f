"""Work on many rows: in pieces that stay in the cache, and shared among threads."""

from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np

from ..kernels._threads import share

Result = TypeVar("Result")

_PIECE = 2**15
_LEAST_SHARED = 100_000


def in_parallel(work: Callable[[int], Result], count: int, rows: float) -> list[Result]:
    """`work(k)` for each k below `count`; each makes a few passes over the rows."""
    if count < 2 or count * rows < _LEAST_SHARED:
        return [work(k) for k in range(count)]
    results: list[Any] = [None] * count

    def some(first: int, last: int) -> None:
        for k in range(first, last):
            results[k] = work(k)

    share(some, count, 4.0 * count * rows)
    return results


def in_pieces(work: Callable[[slice], Result], rows: int, length: int = _PIECE) -> list[Result]:
    """`work` on each stretch of the rows. It must deal with any infinity or NaN that it makes."""

    def piece(k: int) -> Result:
        with np.errstate(all="ignore"):
            return work(slice(k * length, min((k + 1) * length, rows)))

    return in_parallel(piece, -(-rows // length), _PIECE)
