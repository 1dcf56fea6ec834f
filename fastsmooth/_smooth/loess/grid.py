"""An interpolated surface: exact fits at the nodes of cells, which are halved until they suffice.

A cell is judged by the fourth differences of its nodes' fits and by exact fits at some of its
points. One that holds fewer points than it would need nodes is left to exact fits altogether.

With three or four predictors, a `BinnedSpace` gives all those fits if it adds little to the error.
"""

from copy import copy
from dataclasses import dataclass
from itertools import product
from typing import Self

import numpy as np

from ...kernels._jit import Floats, Ints
from ...kernels._loess.cells import NODES, Cells, interpolate
from ...kernels._loess.direct import Job
from .binning import BinnedSpace, binnings, fit_polynomial, polynomial_at
from .space import FIT, UNIT_LEVERAGE, Space

# By dimensions: as a share of the surface's curvature, and of the leverage itself.
_TOLERANCE = {2: 0.009, 3: 0.05, 4: 0.15}
_LEVERAGE_TOLERANCE = {2: 0.05, 3: 0.05, 4: 0.2}
_LOOSEST = 0.15
# The least tolerance, in standard errors of the fit. Where the truth is a quadratic, all that is
# left to follow is noise, and that would take exact fits at nearly every row.
_SHARE_OF_NOISE = {2: 0.0, 3: 0.3, 4: 1.0}
_PILOT_POINTS = 48
_BINNING_MEAN, _BINNING_MOST = 0.25, 1.5  # In tolerances. Interpolation alone has about 0.5 and 4.
# Once fits are dear, bins may add about as much error as interpolation: finer ones cost double.
_CHEAP_FIT_NS, _MOST_LEEWAY = 1e5, 2.5
_CHECKS = 3  # In each cell.
_UNSEEN = 5.0  # The largest error at any row is seldom over this many times the largest seen.
_BUDGET_NS = 10_000  # For each row. Once it is spent, the tolerance grows with the overrun.


@dataclass
class _Cell:
    low: Floats
    high: Floats
    members: Ints
    axis: int = -1
    child: int = -1
    nodes: Ints | None = None  # Rows of the vertices.
    error: float = 0.0


class InterpolationGrid:
    """Cells that suit one job. Later jobs reuse them, so that the surface is linear in y."""

    def __init__(self, space: Space, job: Job) -> None:
        self._space, self._binning_error, self._noise = space, 0.0, 0.0
        self.fitter: Space | BinnedSpace = space
        self._row_of: dict[bytes, int] = {}
        self._vertices = np.empty((0, space.dimensions))
        self.values = space.fit(job, self._vertices)  # The first job's, at the vertices.
        self._steps = np.array(list(product(np.linspace(0, 1, NODES), repeat=space.dimensions)))
        cells = self._refine(job)
        self.error = _UNSEEN * max(
            self._binning_error, *(cell.error for cell in cells if cell.axis < 0)
        )
        gridded = [cell for cell in cells if cell.axis < 0 and cell.nodes is not None]
        for row, cell in enumerate(gridded):
            cell.child = row
        self._nodes = np.array([cell.nodes for cell in gridded], np.int64).reshape(
            -1, len(self._steps)
        )
        self._cells = Cells(
            *(np.array([getattr(c, name) for c in cells]) for name in Cells._fields)
        )
        self._row_of = {}

    def for_job(self, job: Job) -> Self:
        """The same cells, with another job's values. `error` still describes the first job."""
        other = copy(self)
        other.values = self.at_vertices(job)
        return other

    def at_vertices(self, job: Job) -> Floats:
        return self.fitter.fit(job, self._vertices)

    def interpolate(self, values: Floats, points: Floats) -> Floats:
        """From a value at each vertex; NaN at points that need an exact fit."""
        return _interpolated(self._cells, values[self._nodes], points)

    def _rows(self, job: Job, points: Floats) -> Ints:
        """The row of `values` for each point, after fitting at those that are new."""
        known, keys = len(self._row_of), points.view(f"V{points.strides[0]}").ravel().tolist()
        rows = np.array([self._row_of.setdefault(key, len(self._row_of)) for key in keys])
        fresh = np.empty((len(self._row_of) - known, points.shape[1]))
        fresh[rows[rows >= known] - known] = points[rows >= known]
        self._vertices = np.concatenate([self._vertices, fresh])
        self.values = np.concatenate([self.values, self.fitter.fit(job, fresh)])
        return rows

    def _pilot(self, job: Job) -> float:
        """Choose the fitter, and return the tolerance.

        That is a share of how far the surface is from a quadratic, which any cell would reproduce.
        """
        space = self._space
        some = _spread_out(len(space.points), _PILOT_POINTS)
        points = space.points[some]
        fits, unit_leverage = space.fit(job, points)[:, [FIT, UNIT_LEVERAGE]].T
        sizes = (np.abs(job.y[some] - fits) * np.sqrt(job.w[some]))[job.w[some] > 0]
        sigma = 1.48 * float(np.median(sizes)) if sizes.size else 0.0
        self._noise = _SHARE_OF_NOISE[space.dimensions] * sigma
        rest = fits - polynomial_at(fit_polynomial(points, fits, np.ones(fits.size), 2), points)[0]
        tolerance = _TOLERANCE[space.dimensions] * np.abs(rest).mean() + 1e-9 * np.abs(job.y).max()
        for binning in binnings(space, job, points) if space.dimensions > 2 else ():
            errors = np.abs(binning.fit(job, points)[:, FIT] - fits)
            shares = errors / np.maximum(
                self._noise * np.sqrt(unit_leverage), max(tolerance, 1e-300)
            )
            shares /= np.clip(binning.cost_ns(job) / _CHEAP_FIT_NS, 1, _MOST_LEEWAY)
            if shares.mean() <= _BINNING_MEAN and shares.max() <= _BINNING_MOST:
                self.fitter, self._binning_error = binning, errors.max()
                break
        return float(tolerance)

    def _refine(self, job: Job) -> list[_Cell]:
        space, tolerance = self._space, self._pilot(job)
        columns = space.points.T.copy()
        cells = [_Cell(columns.min(axis=1), columns.max(axis=1), np.arange(len(space.points)))]
        waiting, exact, loosest = cells[:], 0, _LOOSEST / _TOLERANCE[space.dimensions]
        while waiting:
            exact += sum(c.members.size for c in waiting if c.members.size <= len(self._steps))
            waiting = [cell for cell in waiting if cell.members.size > len(self._steps)]
            for cell in waiting:
                cell.axis = _axis_of_a_long_tail(cell, space.points)
            unsure = [cell for cell in waiting if cell.axis < 0]
            if unsure:
                spent = (len(self._vertices) + exact) * self.fitter.cost_ns(job) / space.rows
                allowed = np.clip((spent / _BUDGET_NS) ** 2, 1, loosest)
                for cell, excess, axis in zip(
                    unsure, *self._judge(job, unsure, tolerance), strict=True
                ):
                    cell.axis = int(axis) if excess > allowed else -1
            first = len(cells)
            for cell in waiting:
                if cell.axis >= 0:
                    cell.child = len(cells)
                    cells += _halves(cell, columns[cell.axis])
            waiting = cells[first:]
        return cells

    def _judge(self, job: Job, cells: list[_Cell], tolerance: float) -> tuple[Floats, Ints]:
        """Set each cell's nodes and error. Return its excess over tolerance, and the worst axis."""
        count, dimensions = len(cells), self._space.dimensions
        low, high = np.array([[cell.low, cell.high] for cell in cells]).transpose(1, 0, 2).copy()
        nodes = low[:, None] * (1 - self._steps) + high[:, None] * self._steps
        checks = self._space.points[
            [c.members[_spread_out(c.members.size, _CHECKS)] for c in cells]
        ]
        rows = self._rows(job, np.concatenate([nodes, checks], axis=1).reshape(-1, dimensions))
        node_rows, check_rows = np.split(rows.reshape(count, -1), [len(self._steps)], axis=1)
        fits, unit_leverage = (
            self.values[node_rows, FIT],
            np.log(self.values[node_rows, UNIT_LEVERAGE]),
        )
        rough = _roughness(fits, dimensions)
        for k, cell in enumerate(cells):
            alone = Cells(low[k : k + 1], high[k : k + 1], np.array([-1]), np.array([k]))
            missed = _interpolated(alone, fits, checks[k]) - self.values[check_rows[k], FIT]
            cell.nodes, cell.error = node_rows[k], max(np.abs(missed).max(), rough[k].max())
        scale = np.maximum(
            self._noise * np.exp(unit_leverage.min(axis=1) / 2), max(tolerance, 1e-300)
        )
        shares = np.maximum(
            rough / scale[:, None],
            _roughness(unit_leverage, dimensions) / _LEVERAGE_TOLERANCE[dimensions],
        )
        excess = np.maximum(shares.max(axis=1), [cell.error for cell in cells] / scale)
        return excess, np.where(high > low, shares, -1).argmax(axis=1)


def _spread_out(size: int, count: int) -> Ints:
    """Positions from the first to the last, the rest at no regular step."""
    return np.append(np.arange(count - 1) * 0.618034 % 1 * size, size - 1).astype(np.int64)


def _axis_of_a_long_tail(cell: _Cell, points: Floats) -> int:
    """An axis on which most points crowd so closely that judging the cell is a waste, or -1."""
    some = np.sort(points[cell.members[_spread_out(cell.members.size, 40)]], axis=0)
    middle, width = some[-5] - some[4], cell.high - cell.low
    crowded = np.where((8 * middle < width) & (width > 4), width, 0)  # 4 is in trimmed SDs.
    return int(crowded.argmax()) if crowded.any() else -1


def _roughness(values: Floats, dimensions: int) -> Floats:
    """For each cell and axis, the error that the fourth differences suggest."""
    grids = values.reshape(-1, *[NODES] * dimensions)
    differences = (np.abs(np.diff(grids, NODES - 1, axis + 1)) / 24 for axis in range(dimensions))
    return np.column_stack([d.reshape(len(grids), -1).max(axis=1) for d in differences])


def _halves(cell: _Cell, column: Floats) -> list[_Cell]:
    axis, x = cell.axis, column[cell.members]
    middle = cell.low[axis] / 2 + cell.high[axis] / 2
    upper, halves = x >= middle, []
    for side, ends in (~upper, (cell.low[axis], middle)), (upper, (middle, cell.high[axis])):
        half, kept = (
            _Cell(cell.low.copy(), cell.high.copy(), cell.members.compress(side)),
            x.compress(side),
        )
        # Where the points fill little of a half, as ties, gaps and tails do, it shrinks to them.
        tight = (kept.min(), kept.max()) if kept.size else ends
        shrink = tight[1] - tight[0] < (ends[1] - ends[0]) / 2
        half.low[axis], half.high[axis] = tight if shrink else ends
        halves.append(half)
    cell.members = cell.members[:0].copy()
    return halves


def _interpolated(cells: Cells, values: Floats, points: Floats) -> Floats:
    out = np.empty(len(points))
    interpolate(out.size, out.size * (10.0 + values.shape[1]), cells, values, points, out)
    return out
