"""The terms `lo(x)` and `lo(x1, x2)`: local regression."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from ..._smooth.loess.curve import CurveSmoother
from ..._smooth.loess.search import search_df
from ..._smooth.loess.space import Space
from ..._smooth.loess.surface import SurfaceSmoother
from ...kernels._jit import Floats
from ...kernels._loess.choice import span_by_criterion, span_by_df
from ...kernels._loess.search import best_trial
from ...kernels._loess.windows import merge_ties
from ..formula.parser import Term
from .grid import Grid, surface_grid
from .smoother import Smoothed, Smoother

_SAMPLE_ROWS, _SAMPLE_ROWS_IN_A_WINDOW = 3000, 200
_UNSEEN = 0.02  # A combination of modes that is this small on the sample is left out of account.


class _LocalTerm(Smoother):
    """A span counts rows, so the smoother is given each point as many times as it has rows."""

    crowding = 0.75
    _exact: Any

    def __init__(self, term: Term, x: Floats, span: float | None, degree: int) -> None:
        super().__init__(term, x, is_chosen=span is None)
        self.span, self.degree = float(span or 0.5), degree
        self._counts = self.counts().astype(np.int64)
        self._starts = np.cumsum(self._counts) - self._counts
        self._measured: Floats | None = None

    def _smooth_all(self, x: Floats, w: Floats, values: Floats) -> Floats:
        """The exact smooth of each row of `values`, for sorted `x` and weights of at most 1."""
        raise NotImplementedError

    def _trials_for(self, x: Floats, w: Floats, df: float) -> Floats:
        """A search for the span that has this trace, for such `x` and weights."""
        raise NotImplementedError

    def _as_rows(self, values: Floats) -> Floats:
        return np.repeat(values, self._counts, axis=-1) if self.has_ties else values

    def wanted_cells(self) -> int:
        return int(5 * (1 + self.degree) / min(self.span, 1.0)) + 12

    def find_modes(self, weights: Floats) -> None:
        super().find_modes(weights)
        self._weights, self._measured = weights, None

    def _sample(self, least: float) -> tuple[Floats, Floats]:
        """Evenly spaced rows in sorted order, with their weights; all rows if they are few."""
        rows = self.x.shape[1]
        picked = np.linspace(0, rows - 1, int(min(rows, max(_SAMPLE_ROWS, least)))).round()
        at = np.searchsorted(self._starts, picked, side="right") - 1
        w = np.maximum(self.sums(self._weights)[at] / self._counts[at], 1e-300)
        return np.ascontiguousarray(self.points[:, at]), w / w.max()

    def _measure(self) -> Floats:
        """What the smoother makes of each line and curve of the coarse space."""
        if self._measured is None:
            x, w = self._sample(_SAMPLE_ROWS_IN_A_WINDOW / self.span)
            modes = self.grid.expand(self.modes.both, x)
            values = np.array([modes.combine(unit) for unit in np.eye(modes.pieces.shape[2])])
            smoothed, root = self._smooth_all(x, w, values), np.sqrt(w)
            fit = np.linalg.lstsq((values * root).T, (smoothed * root).T, _UNSEEN)[0]
            self._measured = np.asarray(fit)
        return self._measured

    def transfer(self) -> Floats:
        lines = self.modes.lines.shape[1]
        return super().transfer() if self.is_free else self._measure()[lines:, lines:]

    def aim(self) -> None:
        self.lam = self.modes.lam_for(float(np.trace(self.transfer())))

    def adopt(self) -> None:
        """The span with the same df."""
        df = self.modes.lines.shape[1] + self.modes.shrinkage(self.lam).sum()
        least = math.comb(len(self.x) + self.degree, self.degree)
        x, w = self._sample(_SAMPLE_ROWS_IN_A_WINDOW * df / least)
        self._take_best(self._trials_for(x, w, float(min(max(df, least), self.size, w.size))))

    def _take_best(self, trials: Floats) -> None:
        self.span, self._measured = float(trials[best_trial(trials), 0]), None

    def _row_weights(self) -> Floats:
        weights = self._as_rows(self.totals / self._counts)
        self._heaviest = float(weights.max())
        return weights / self._heaviest

    @property
    def trace(self) -> float:
        return float(self._exact.trace)

    def smooth(self, means: Floats) -> Floats:
        fitted: Floats = self._exact.smooth(self._as_rows(means))
        return fitted[self._starts] if self.has_ties else fitted.copy()

    def expected_bias(self) -> Floats:
        """That of the spline that chose the span. A given span says nothing of the true curve."""
        return super().expected_bias() * self.is_chosen

    def lone_covariance(self) -> Floats:
        return self._measure() @ self._measure().T

    def release_rows(self) -> None:
        self._measure()
        super().release_rows()
        del self._weights

    def settings(self, weight_unit: float) -> tuple[float, float]:
        return np.nan, self.span


class LoessTerm(_LocalTerm):
    def _smoother(self, x: Floats, w: Floats) -> CurveSmoother:
        return CurveSmoother(merge_ties(x[0], w, w), w, self.span, self.degree)

    def _smooth_all(self, x: Floats, w: Floats, values: Floats) -> Floats:
        smoother = self._smoother(x, w)
        return np.array([smoother.smooth(row.copy()) for row in values])

    def _trials_for(self, x: Floats, w: Floats, df: float) -> Floats:
        groups = merge_ties(x[0], w, w)
        return span_by_df(w.size, groups, self.degree, float(min(df, groups.x.size)))

    def choose(self, partial: Floats, weights: Floats, most_df: float) -> None:
        """The span that minimises GCV."""
        order = np.argsort(self.point)
        x, y, w = self.x[0, order], partial[order], weights[order] / weights.max()
        trials = span_by_criterion(y, w, merge_ties(x, y, w), self.degree, True)
        allowed = trials[:, 1] <= most_df
        self._take_best(trials[allowed] if allowed.any() else trials)

    def _prepare(self) -> None:
        self._exact = self._smoother(self._as_rows(self.points), self._row_weights())

    def smoothed(self, means: Floats) -> Smoothed:
        return _Local(self._exact, self._exact.regroup(self._as_rows(means)), self._heaviest)


class SurfaceTerm(_LocalTerm):
    _exact: Any = None

    def _make_grid(self) -> Grid:
        return surface_grid(self.x, int(np.clip(1.4 * np.sqrt(self.cells), 7, 24)))

    def _smooth_all(self, x: Floats, w: Floats, values: Floats) -> Floats:
        smoother = SurfaceSmoother(Space(x.T), w, w, self.span, self.degree, exact=True)
        return smoother.smooth_columns(values.T).T

    def _trials_for(self, x: Floats, w: Floats, df: float) -> Floats:
        space, terms = Space(x.T), math.comb(2 + self.degree, 2)
        return search_df(
            lambda span: SurfaceSmoother(space, w, w, span, self.degree, exact=True), w, terms, df
        )

    def choose(self, partial: Floats, weights: Floats, most_df: float) -> None:
        """A search over every span would cost too much, so the first choice stands."""
        if self.is_free:
            self.adopt()

    @cached_property
    def _space(self) -> Space:
        return Space(self._as_rows(self.points).T)

    def _prepare(self) -> None:
        self._pending: Floats | None = self._row_weights()

    def smooth(self, means: Floats) -> Floats:
        if self._pending is None:
            return super().smooth(means)
        # An interpolation grid suits the first partial residuals that it sees. It is then kept
        # for every later set of weights, or local scoring would chase a moving target.
        y, old = self._as_rows(means).copy(), self._exact
        if old is not None and old.span == self.span:
            self._exact = old.on_same_grid(y, self._pending)
        else:
            self._exact = SurfaceSmoother(self._space, y, self._pending, self.span, self.degree)
        self._pending = None
        return np.asarray(self._exact.smooth(y)[self._starts])

    def smoothed(self, means: Floats) -> Smoothed:
        return _Local(self._exact, self._as_rows(means), self._heaviest)


@dataclass(frozen=True)
class _Local:
    smoother: Any
    response: Any
    heaviest: float

    def at(self, x: Floats) -> Floats:
        return np.ascontiguousarray(self.smoother.predict(self.response, _as_points(x)))

    def variance(self, x: Floats) -> Floats:
        return np.ascontiguousarray(self.smoother.variance(_as_points(x)) / self.heaviest)


def _as_points(x: Floats) -> Floats:
    return x[0].copy() if len(x) == 1 else x.T.copy()
