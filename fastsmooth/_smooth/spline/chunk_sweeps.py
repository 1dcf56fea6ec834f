"""Splines of one long series in Dask arrays, a pass over the chunks at a time.

Each pass is a graph of its own, so no chunk is held from one pass to the next, and a lost worker
costs only the tasks it was running.
"""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import dask.array as da
import numpy as np

from ..._data.chunks import Chunks
from ...kernels._bridges import HIGH, LOW, OPEN
from ...kernels._jit import Floats
from ...kernels._noise.cells import CellLayout
from ...kernels._spline.chunks import join_chunks, merge_surveys
from ...kernels._spline.gaps import find_bridges
from ...kernels._spline.series import Rows, flexibilities
from ..noise.variance import VarianceRatios
from ..sweeps import NO_WORK, Sweeps
from . import chunk_tasks
from .bridges import NO_BRIDGES, Bridges
from .chunk_tasks import Reader


class Joined(NamedTuple):
    """All that a chunk needs to be finished by itself."""

    reader: Reader
    k: Floats
    ends: Floats  # The lines that reach each chunk.


class ChunkSweeps(Sweeps):
    """Making it reads the data once. Each request reads them twice: to `join`, and to finish."""

    def __init__(self, data: Chunks) -> None:
        self._columns, self._reader = data.columns, Reader(data.axis)
        surveys, last_xs, outer = zip(
            *self._each_chunk(partial(chunk_tasks.survey, self._reader)), strict=True
        )
        chunks = np.concatenate(surveys)
        self._filled = np.flatnonzero(chunks["count"])
        firsts, lasts = chunks["x_before"][self._filled], np.take(last_xs, self._filled)
        if (falls := np.flatnonzero(firsts[1:] < lasts[:-1])).size:
            raise chunk_tasks.unsorted(f"at the start of chunk {self._filled[falls[0] + 1]}")
        self.series = merge_surveys(chunks, np.concatenate(outer))
        if self.series[0]["distinct"] < 2:
            raise ValueError(
                "x has fewer than two distinct values among the usable rows; a curve needs two."
            )
        # Each chunk has the whole series' units, and knows the x that precedes it.
        self.chunks = self.series.repeat(chunks.size)[:, None]
        self.chunks["count"][:, 0] = chunks["count"]
        self.chunks["x_before"][self._filled, 0] = np.append(firsts[0], lasts[:-1])
        self._domain = np.array([firsts[0], lasts[-1]])
        self._first_knots = _first_knots(chunks)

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

    def join(self, k: Floats, ratios: VarianceRatios | None = None) -> Joined:
        """Given `ratios`, the weights are `nudged` by them."""
        reader = self._reader._replace(ratios=ratios)
        bridges = self._each_chunk(partial(chunk_tasks.summarise, reader, k), self.chunks)
        joined = join_chunks(np.array([bridges[at] for at in self._filled]))
        ends = np.zeros((len(bridges), *joined.shape[1:]))
        ends[self._filled] = joined
        return Joined(reader, k, ends)

    def add_up(self, task: Callable[..., Any], joined: Joined, *tables: Any) -> Floats:
        """The sum over the chunks of a task's results."""
        call = partial(task, joined.reader, joined.k)
        results = self._each_chunk(call, self.chunks, joined.ends, *tables)
        return np.asarray(np.sum([results[at] for at in self._filled], axis=0))

    def totals(self, k: Floats, want: int) -> Floats:
        return self.add_up(partial(chunk_tasks.score, want), self.join(k))

    def cells(self, lam: Floats, layout: CellLayout, with_leverage: bool = False) -> Floats:
        joined = self.join(flexibilities(self.series, lam))
        return self.add_up(
            partial(chunk_tasks.cells, layout, with_leverage), joined, self._first_knots
        )

    def bridges(self, joined: Joined, wander: Floats) -> Bridges:
        """Those within the chunks, those from one chunk to the next, and those at the ends."""
        task = partial(chunk_tasks.gaps, joined.reader, joined.k)
        tables, edges = zip(*self._each_chunk(task, self.chunks, joined.ends), strict=True)
        x, fitted, *derivatives = np.concatenate(edges).T.copy()
        outline = self.series.copy()
        outline["count"] = x.size
        rows, slopes = Rows(x, x, NO_WORK), np.ravel(derivatives, "F")
        found = find_bridges(rows, outline, fitted, slopes, wander, self._domain)
        # The outline's every other gap is the inside of a chunk.
        inside = (found[:, OPEN] == 0) & (x.searchsorted(found[:, HIGH]) % 2 == 1)
        table = np.concatenate([*tables, found[~inside]])
        return Bridges(table[table[:, LOW].argsort()])

    def per_row(self, joined: Joined, want: int, bridges: Bridges = NO_BRIDGES) -> Any:
        """A Dask array."""
        finish = partial(chunk_tasks.finish, want, bridges.table, joined.reader, joined.k)
        layout = {"adjust_chunks": {"i": self._columns[1].chunks[0]}, "meta": np.empty(0)}
        return self._map(finish, self.chunks, joined.ends, **layout)

    def at_points(self, joined: Joined, want: int, points: Floats) -> Floats:
        """The curve, or its variance. Only the chunks around the points are read."""
        values, known = np.full(points.shape, np.nan), ~np.isnan(points)
        starts = self.chunks["x_before"][self._filled[1:], 0]
        owners = np.where(known, self._filled[starts.searchsorted(points)], -1)
        if needed := np.unique(owners[known]).tolist():
            own_points = [points[owners == at] for at in range(self.chunks.size)]
            task = partial(chunk_tasks.predict, want, joined.reader, joined.k)
            answers = self._each_chunk(task, self.chunks, joined.ends, own_points, only=needed)
            for at, answer in zip(needed, answers, strict=True):
                values[owners == at] = answer
        return values


def _first_knots(surveys: Any) -> Any:
    """How many distinct x of the series precede each chunk's first."""
    used, first = np.flatnonzero(surveys["used"]), np.zeros(surveys.size, np.int64)
    straddled = surveys["x_low"][used[1:]] == surveys["x_high"][used[:-1]]
    first[used[1:]] = np.cumsum(surveys["distinct"][used[:-1]] - straddled)
    return first


def _boxed(items: Any) -> Any:
    box = np.empty(len(items), object)
    for at, item in enumerate(items):
        box[at] = item
    return box


def _boxing(function: Callable[..., Any], *arguments: Any) -> Any:
    return _boxed([function(*arguments)])


def _unboxing(function: Callable[..., Any], boxes: int, *blocks: Any) -> Any:
    return function(*(box[0] for box in blocks[:boxes]), *blocks[boxes:])
