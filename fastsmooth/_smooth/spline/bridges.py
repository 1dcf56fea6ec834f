"""The bridged gaps of some splines. Only a default fit has any; see `kernels/_spline/gaps.py`."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ...kernels._bridges import COLUMNS, cross, widen
from ...kernels._jit import Floats
from ...kernels._queries import Queries


class Bridges(NamedTuple):
    table: Floats  # As `find_bridges` gives it.

    def _each_series(self) -> Iterator[tuple[int, Floats]]:
        if self.table.size:
            series, firsts = np.unique(self.table[:, COLUMNS].astype(np.int64), return_index=True)
            yield from zip(series.tolist(), np.split(self.table, firsts[1:]), strict=True)

    def cross(self, queries: Queries, deriv: int, values: Floats) -> Floats:
        """Mend the answers to the queries, in place."""
        for s, table in self._each_series():
            points, answers = _own(queries, s)
            cross(table, points, deriv, values[answers])
        return values

    def widen(self, queries: Queries, noise: Floats, errors: Floats) -> Floats:
        """Likewise for standard errors, given each series' size of noise."""
        for s, table in self._each_series():
            points, answers = _own(queries, s)
            widen(table, points, noise[s], errors[answers])
        return errors


NO_BRIDGES = Bridges(np.empty((0, COLUMNS + 1)))


def _own(queries: Queries, s: int) -> tuple[Floats, slice]:
    answers = slice(queries.bounds[s], queries.bounds[s + 1])
    return queries.points if queries.shared else queries.points[answers], answers
