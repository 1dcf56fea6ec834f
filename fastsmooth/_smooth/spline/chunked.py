"""The smoothing spline of one long series in Dask arrays.

Each pass over the data is a graph of its own, so no chunk is held from one pass to the next, and a
lost worker costs only the tasks it was running.
"""

from collections.abc import Callable
from functools import cached_property, partial
from typing import Any

import dask.array as da
import numpy as np

from ..._data.chunks import read_chunks
from ..._data.inputs import read_numbers
from ...kernels._jit import Floats
from ...kernels._spline.chunks import join_chunks, merge_surveys
from ...kernels._spline.fit import drive_search, wanted_by
from ...kernels._spline.path import Search
from ...kernels._spline.series import Series, flexibilities
from ...kernels._spline.sweep import FITTED, LEVERAGE, SCORES
from ..options import Options
from . import chunk_tasks
from .choice import choose_for_one
from .scores import SplineScores


class ChunkedSplineFit(SplineScores):
    """A spline whose `fitted`, `residuals` and `leverage` are Dask arrays.

    Making it reads the data twice, and twice more for each round of a search. The first use of
    `df` or a score reads them once more.
    """

    def __init__(self, x: Any, y: Any, weights: Any, options: Options) -> None:
        self._columns, self._axis, self._relabel = read_chunks(x, y, weights)
        self._series = series = self._survey()
        self._options, self._units = options, series[0]
        self._choice = choose_for_one(series, options, self._search)
        self._k = flexibilities(series, self._choice.lam)
        self._ends = self._join(self._k)

    def _search(self, goal: int, target: float) -> Search:
        want = wanted_by(goal)
        return drive_search(self._series, goal, target, lambda k: self._sum(k, self._join(k), want))

    def _survey(self) -> Series:
        """Check the order, and give each chunk the series' units and the x that precedes it."""
        surveys, last_xs = zip(
            *self._each_chunk(partial(chunk_tasks.survey, self._axis)), strict=True
        )
        chunks = np.concatenate(surveys)
        self._filled = np.flatnonzero(chunks["count"])
        firsts, lasts = chunks["x_before"][self._filled], np.take(last_xs, self._filled)
        if (falls := np.flatnonzero(firsts[1:] < lasts[:-1])).size:
            raise chunk_tasks.unsorted(f"at the start of chunk {self._filled[falls[0] + 1]}")
        series = merge_surveys(chunks)
        if series[0]["distinct"] < 2:
            raise ValueError(
                "x has fewer than two distinct values among the usable rows; a curve needs two."
            )
        self._chunks = series.repeat(chunks.size)
        self._chunks["count"] = chunks["count"]
        self._chunks["x_before"][self._filled] = np.append(firsts[0], lasts[:-1])
        return series

    def _map(self, function: Callable[..., Any], *tables: Any, **layout: Any) -> Any:
        """`function(chunk number, *its rows of the tables, x, y, weights)` for each chunk."""
        rows = [da.from_array(np.arange(self._columns[0].npartitions), chunks=1)]
        rows += [da.from_array(_boxed(table), chunks=1, name=False) for table in tables]
        pairs = [item for array in rows + self._columns for item in (array, "i")]
        call = partial(_unboxing, function, len(rows))
        return da.blockwise(call, "i", *pairs, align_arrays=False, token="spline", **layout)

    def _each_chunk(
        self, function: Callable[..., Any], *tables: Any, only: Any = slice(None)
    ) -> list[Any]:
        layout = {"adjust_chunks": {"i": 1}, "meta": np.empty(0, object)}
        return list(self._map(partial(_boxing, function), *tables, **layout).blocks[only].compute())

    def _join(self, k: Floats) -> Floats:
        bridges = self._each_chunk(
            partial(chunk_tasks.summarise, self._axis, k), self._chunks[:, None]
        )
        joined = join_chunks(np.array([bridges[at] for at in self._filled]))
        ends = np.zeros((len(bridges), *joined.shape[1:]))
        ends[self._filled] = joined
        return ends

    def _sum(self, k: Floats, ends: Floats, want: int) -> Floats:
        totals = self._each_chunk(
            partial(chunk_tasks.score, self._axis, k, want), self._chunks[:, None], ends
        )
        return np.asarray(np.sum([totals[at] for at in self._filled], axis=0))

    def _per_row(self, want: int) -> Any:
        finish = partial(chunk_tasks.finish, self._axis, self._k, want)
        layout = {"adjust_chunks": {"i": self._columns[1].chunks[0]}, "meta": np.empty(0)}
        return self._map(finish, self._chunks[:, None], self._ends, **layout)

    @cached_property
    def _totals(self) -> Floats:  # type: ignore[override]
        return np.asarray(self._sum(self._k, self._ends, SCORES)[0, 0])

    @property
    def n(self) -> int:
        """The number of rows used."""
        return int(self._units["used"])

    @cached_property
    def path(self) -> np.recarray[Any, Any]:
        """Each `lam` tried, with its `df` and `score`, from the smoothest fit to the roughest."""
        return self._path()

    @cached_property
    def fitted(self) -> Any:
        """The curve at each row; NaN only where x is missing."""
        return self._relabel(self._per_row(FITTED))

    @cached_property
    def residuals(self) -> Any:
        """`y - fitted`."""
        y = self._columns[1].map_blocks(read_numbers, "y", meta=np.empty(0))
        return self._relabel(y - self._per_row(FITTED))

    @cached_property
    def leverage(self) -> Any:
        """The diagonal of the smoother matrix; 0 for a row left out."""
        return self._relabel(self._per_row(LEVERAGE))

    def __call__(self, x_new: Any) -> Any:
        """The curve at `x_new`, as a NumPy array. Only the chunks around those points are read."""
        points = self._axis.read(x_new, "x_new")
        values, known = np.full(points.shape, np.nan), ~np.isnan(points)
        starts = self._chunks["x_before"][self._filled[1:]]
        owners = np.where(known, self._filled[starts.searchsorted(points)], -1)
        if needed := np.unique(owners[known]).tolist():
            own_points = [points[owners == at] for at in range(self._chunks.size)]
            tables = self._chunks[:, None], self._ends, own_points
            answers = self._each_chunk(
                partial(chunk_tasks.predict, self._axis, self._k), *tables, only=needed
            )
            for at, answer in zip(needed, answers, strict=True):
                values[owners == at] = answer
        return values[()]

    def __repr__(self) -> str:
        return (
            f"ChunkedSplineFit(n={self.n}, chunks={self._chunks.size}, lam={self._user_lam():.5g})"
        )


def _boxed(items: Any) -> Any:
    box = np.empty(len(items), object)
    for at, item in enumerate(items):
        box[at] = item
    return box


def _boxing(function: Callable[..., Any], *arguments: Any) -> Any:
    return _boxed([function(*arguments)])


def _unboxing(function: Callable[..., Any], boxes: int, *blocks: Any) -> Any:
    return function(*(box[0] for box in blocks[:boxes]), *blocks[boxes:])
