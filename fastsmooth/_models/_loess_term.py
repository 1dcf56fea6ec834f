"""The term `lo(x)` or `lo(x1, x2)`: local regression."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from .._loess.curve import CurveSmoother
from ..kernels._jit import Floats
from ..kernels._loess.choice import span_by_criterion, span_by_df
from ..kernels._loess.search import best_trial
from ..kernels._loess.windows import merge_ties
from ._formula import Term
from ._grid import Grid, surface_grid
from ._smoother import Smoother

_SAMPLE_ROWS, _SAMPLE_ROWS_IN_A_WINDOW = 3000, 200


class LoessTerm(Smoother):
    """A span counts rows, so the smoother is given each point as many times as it has rows."""

    crowding = 0.75

    def __init__(self, term: Term, x: Floats, span: float | None, degree: int) -> None:
        super().__init__(term, x, is_chosen=span is None)
        self.span, self.degree = float(span or 0.5), degree
        self._counts = self.counts()
        self._starts = np.cumsum(self._counts).astype(np.int64) - self._counts.astype(np.int64)
        self._whole_transfer: Floats | None = None

    def _as_rows(self, values: Floats) -> Floats:
        if not self.has_ties:
            return values
        return np.repeat(values, self._counts.astype(np.int64), axis=-1)

    def wanted_cells(self) -> int:
        return int(5 * (1 + self.degree) / min(self.span, 1.0)) + 12

    def _make_grid(self) -> Grid:
        if len(self.x) == 1:
            return super()._make_grid()
        return surface_grid(self.x, int(np.clip(1.4 * np.sqrt(self.cells), 7, 24)))

    def find_modes(self, weights: Floats) -> None:
        super().find_modes(weights)
        self._weights, self._whole_transfer = weights, None

    def _local(self, x: Floats, weights: Floats) -> Any:
        """The smoother for these sorted rows."""
        w = weights / weights.max()
        return CurveSmoother(merge_ties(x[0], w, w), w, self.span, self.degree)

    def _sample(self, weights: Floats, least: float) -> tuple[Floats, Floats]:
        """Evenly spaced rows in sorted order, with their weights; all rows if they are few."""
        rows = self.x.shape[1]
        picked = np.linspace(0, rows - 1, int(min(rows, max(_SAMPLE_ROWS, least)))).round()
        at = np.searchsorted(self._starts, picked, side="right") - 1
        w = np.maximum(self.sums(weights)[at] / self._counts[at], 1e-300)
        return np.ascontiguousarray(self.points[:, at]), w

    def _measure(self) -> Floats:
        """Smooth each line and curve of the coarse space."""
        if self._whole_transfer is None:
            x, w = self._sample(self._weights, _SAMPLE_ROWS_IN_A_WINDOW / self.span)
            local, root = self._local(x, w), np.sqrt(w)
            values = self.grid.evaluate(np.c_[self.modes.lines, self.modes.curves], x)
            smoothed = np.array([local.smooth(row.copy()) for row in values])
            self._whole_transfer = np.linalg.lstsq((values * root).T, (smoothed * root).T, 0.02)[0]
        return self._whole_transfer

    def transfer(self) -> Floats:
        lines = self.modes.lines.shape[1]
        return super().transfer() if self.is_free else self._measure()[lines:, lines:]

    def aim(self) -> None:
        self.lam = self.modes.lam_for(float(np.trace(self.transfer())))

    def adopt(self, weights: Floats) -> None:
        """The span with the same df."""
        df = self.modes.lines.shape[1] + self.modes.shrinkage(self.lam).sum()
        x, w = self._sample(weights, _SAMPLE_ROWS_IN_A_WINDOW * df / 2)
        w /= w.max()
        groups = merge_ties(x[0], w, w)
        least = min(self.degree + 1, groups.x.size)
        trials = span_by_df(w.size, groups, self.degree, float(np.clip(df, least, groups.x.size)))
        self.span = float(trials[best_trial(trials), 0])

    def choose(self, partial: Floats, weights: Floats, most_df: float) -> None:
        """The span that minimises GCV."""
        order = np.argsort(self.point)
        x, y, w = self.x[:, order], partial[order], weights[order] / weights.max()
        trials = span_by_criterion(y, w, merge_ties(x[0], y, w), self.degree, True)
        if (allowed := trials[:, 1] <= most_df).any():
            trials = trials[allowed]
        self.span, self._whole_transfer = float(trials[best_trial(trials), 0]), None

    def _prepare(self) -> None:
        weights = self._as_rows(self.totals / self._counts)
        self._exact = self._local(self._as_rows(self.points), weights)
        self._heaviest = float(weights.max())

    @property
    def trace(self) -> float:
        return float(self._exact.trace)

    def smooth(self, means: Floats) -> Floats:
        return np.asarray(self._exact.smooth(self._as_rows(means))[self._starts])

    def smoothed(self, means: Floats) -> "_Loess":
        return _Loess(self._exact, self._exact.regroup(self._as_rows(means)), self._heaviest)

    def expected_bias(self, share: Floats) -> Floats:
        """A span that was given says nothing of the true curve, so no bias is known."""
        if not self.is_chosen:
            return np.zeros_like(share)
        lost = np.eye(len(share)) - share
        return np.asarray(lost * (self.modes.smoothness / self.lam) @ lost.T)

    def lone_covariance(self) -> Floats:
        return self._measure() @ self._measure().T

    def release_rows(self) -> None:
        self._measure()
        super().release_rows()
        del self._weights

    def settings(self, weight_unit: float) -> tuple[float, float]:
        return np.nan, self.span


@dataclass(frozen=True)
class _Loess:
    smoother: Any
    groups: Any
    heaviest: float

    def at(self, x: Floats) -> Floats:
        return np.asarray(self.smoother.predict(self.groups, _as_points(x)))

    def variance(self, x: Floats) -> Floats:
        return np.asarray(self.smoother.variance(_as_points(x)) / self.heaviest)


def _as_points(x: Floats) -> Floats:
    return x[0].copy() if len(x) == 1 else x.T.copy()
