"""Working through many series a part at a time."""

from collections.abc import Callable
from contextlib import nullcontext

import numpy as np

from .._progress import progress
from ..kernels._jit import Ints
from ..kernels._threads import share

_ROWS_PER_PART = 100_000  # A part's rows stay in the cache through all rounds of a search.
_LONG_RUN_NS = 5e8


def in_parts(
    work: Callable[[slice], None],
    count: Ints,
    ns_per_row: float,
    rows_per_part: int = _ROWS_PER_PART,
) -> None:
    """Call `work` on slices of the series, on threads, and show the progress of a long run."""
    cost = np.cumsum(count + 16)  # A series costs something however short it is.
    ends = np.searchsorted(cost, np.arange(rows_per_part, cost[-1], rows_per_part))
    bounds, cost_ns = np.unique([0, *ends, count.size]).tolist(), ns_per_row * cost[-1]

    def do_parts(first: int, last: int) -> None:
        for start, stop in zip(bounds[first:last], bounds[first + 1 :], strict=False):
            work(slice(start, stop))
            if bar is not None:
                bar.update(stop - start)

    with (
        progress(count.size, "Smoothing", "series")
        if cost_ns > _LONG_RUN_NS
        else nullcontext() as bar
    ):
        share(do_parts, len(bounds) - 1, cost_ns)
