"""What backfitting needs of a smooth term, whichever smoother does the work."""

from typing import Protocol

import numpy as np

from ...kernels._jit import Floats
from ...kernels._models.cells import Places
from ...kernels._models.points import (
    merge,
    merge_partial,
    number_points,
    plane_sums,
    spread,
    subtract_plane,
)
from ..formula.parser import Term
from ..linear import dot
from .grid import Grid, Modes, choose_edges, curve_grid

MOST_CELLS = 400


class Smoothed(Protocol):
    """One smoother's fit to one response. `x` has a row for each predictor."""

    def at(self, x: Floats) -> Floats: ...

    def variance(self, x: Floats) -> Floats:
        """For a noise variance of 1 in a row of weight 1."""


class Smoother:
    """One term's rows, merged into its distinct `points`, and its coarse space.

    If its smoothness `is_chosen` from the data, a term `is_free` until that is settled, and acts as
    a spline with penalty `lam` in its coarse space. That lam is for weights of mean 1 and an x
    that spans 1.
    """

    crowding: float  # See `choose_edges`.
    grid: Grid
    places: Places
    modes: Modes

    def __init__(self, term: Term, x: Floats, is_chosen: bool) -> None:
        self.term, self.x = term, x
        self.is_chosen = self.is_free = is_chosen
        self.lam = np.nan
        self.cells = 0
        self.pinned = np.empty(0)  # Rows of huge weight must lie on knots, or their sums cancel.
        order = np.argsort(x[0]) if len(x) == 1 else np.lexsort(x[::-1])
        points, self.point = x.take(order, axis=1), np.empty(order.size, np.uint32)
        self.points = np.ascontiguousarray(points[:, : number_points(points, order, self.point)])
        if (np.ptp(self.points, axis=1) == 0).any():
            raise ValueError(f"{term.label} has a predictor with one distinct value; remove it.")

    @property
    def size(self) -> int:
        return int(self.points.shape[1])

    @property
    def is_resolved(self) -> bool:
        """Whether the coarse space holds every function of the points."""
        return len(self.x) == 1 and self.size <= self.cells + 1

    @property
    def nonlinear_df(self) -> float:
        return max(self.trace - int(self.modes.lines.shape[1]), 0.0)

    @property
    def has_ties(self) -> bool:
        return self.size < len(self.x[0])

    def counts(self) -> Floats:
        return self.sums(np.ones(self.point.size))

    def regrid(self, cells: int) -> None:
        self.cells = cells
        self.grid = self._make_grid()
        self.places = self.grid.place(self.x)

    def _make_grid(self) -> Grid:
        counts = self.counts() if self.has_ties else None
        edges = choose_edges(self.points[0], counts, self.cells, self.crowding)
        return curve_grid(np.union1d(edges, self.pinned))

    def find_modes(self, weights: Floats) -> None:
        self.modes = self.grid.modes(self.places, weights)

    def transfer(self) -> Floats:
        """What the smoother makes of its coarse curves."""
        return np.diag(self.modes.shrinkage(self.lam))

    def expected_bias(self) -> Floats:
        """For each mode, the variance of what is lost of a curve drawn from lam's prior."""
        share = self.modes.shrinkage(self.lam)
        return share * (1 - share)

    def sums(self, values: Floats) -> Floats:
        """The sum of `values` over the rows at each point."""
        sums = np.zeros(self.size)
        merge(self.point, values, sums)
        return sums

    def partial_means(self, residual: Floats, part: Floats, weights: Floats, out: Floats) -> Floats:
        """The weighted mean of `residual + part` at each point, in the front of `out`."""
        means = out[: self.size]
        means[:] = 0.0
        merge_partial(self.point, weights, residual, part, means)
        means /= self.totals
        return means

    def reweight(self, weights: Floats) -> None:
        """Get the exact smoother ready for these weights."""
        if self.has_ties or weights.min() < weights.max():
            self.totals = self.sums(weights)
            np.maximum(self.totals, 1e-300, out=self.totals)
        else:
            self.totals = weights
        self._prepare()

    def find_change(self, residual: Floats, part: Floats, weights: Floats, out: Floats) -> None:
        """Set `out` to the nonlinear part of the smooth of `residual + part`, less `part`."""
        fitted = self.smooth(self.partial_means(residual, part, weights, out))
        Plane(self.points, self.totals, fitted).remove(self.points, fitted)
        spread(self.point, fitted, part, out)

    def release_rows(self) -> None:
        """Drop what only fitting needs."""
        del self.places, self.point

    @property
    def trace(self) -> float:
        raise NotImplementedError

    def wanted_cells(self) -> int:
        """How fine the coarse space must be for the smoothness that was given."""
        raise NotImplementedError

    def aim(self) -> None:
        """Set `lam` to imitate the smoothness that was given, for the present modes."""
        raise NotImplementedError

    def adopt(self) -> None:
        """Take as this term's smoothness what `lam` gives it in the coarse space."""
        raise NotImplementedError

    def choose(self, partial: Floats, weights: Floats, most_df: float) -> None:
        """Choose the smoothness from the partial residuals alone, by an exact criterion."""
        raise NotImplementedError

    def _prepare(self) -> None:
        raise NotImplementedError

    def smooth(self, means: Floats) -> Floats:
        """The exact fit at the points to these weighted means."""
        raise NotImplementedError

    def smoothed(self, means: Floats) -> Smoothed:
        raise NotImplementedError

    def lone_covariance(self) -> Floats:
        """The covariance of the coarse lines and curves if this were the only term."""
        raise NotImplementedError

    def settings(self, weight_unit: float) -> tuple[float, float]:
        """lam and span in the user's terms; the one that does not apply is NaN."""
        raise NotImplementedError


class Plane:
    """The weighted least-squares line or plane through `values`."""

    def __init__(self, x: Floats, weights: Floats, values: Floats) -> None:
        total = weights.sum()
        self._centre = np.array([dot(weights, row) / total for row in x])
        self._scale = 1 / np.array([row.max() - row.min() for row in x])
        sums = np.array(plane_sums(x, self._centre, self._scale, weights, values))
        gram, pulls = sums[[0, 1, 2, 1, 3, 4, 2, 4, 5]].reshape(3, 3), sums[6:]
        size = len(x) + 1
        lengths = np.sqrt(np.diag(gram)[:size]) + 1e-150
        gram, pulls = gram[:size, :size] / np.outer(lengths, lengths), pulls[:size] / lengths
        self._coefficients = np.linalg.lstsq(gram, pulls, rcond=1e-13)[0] / lengths

    def remove(self, x: Floats, values: Floats) -> Floats:
        """Subtract the plane at `x` from `values`, in place."""
        subtract_plane(x, self._centre, self._scale, self._coefficients, values)
        return values
