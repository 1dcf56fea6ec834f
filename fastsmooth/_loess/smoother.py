"""What every local smoother offers: the linear map L from y to the fit, at one span."""

from functools import cached_property

import numpy as np

from ..kernels._jit import Floats, Ints
from ..kernels._loess.robust import reweigh, rounding_level


class Smoother:
    """The map for given predictors, weights, span and degree. It serves any number of y.

    `w` has a positive weight for each row, or is empty when all are 1. Rows with the same
    predictors form a group.
    """

    w: Floats
    span: float
    degree: int
    reach: Floats  # Each row's leverage, over its weight.
    _most_groups_for_exact_df = 1000

    def smooth(self, y: Floats, w: Floats | None = None) -> Floats:
        """The fit at each row, with the weights `w` in place of the smoother's own if given."""
        raise NotImplementedError

    def variance(self, points: Floats) -> Floats:
        """`sum(l**2 / w)` at each point, where the fit there is `l @ y`."""
        raise NotImplementedError

    def _sum_of_squares(self) -> float:
        """The sum of the squares of L."""
        raise NotImplementedError

    def _group_of_rows(self) -> Ints:
        raise NotImplementedError

    def _group_matrix(self) -> Floats:
        """The weight of each group's mean (column) in each group's fit (row)."""
        raise NotImplementedError

    def robust(self, y: Floats, passes: int) -> tuple[Floats, Floats]:
        """The fit after bisquare passes, and its weights: `self.w` itself if no pass was made."""
        fitted, weights = self.smooth(y), self.w
        for _ in range(passes):
            reweighted = np.empty(y.size)
            if not reweigh(y, fitted, self.w, rounding_level(y), np.empty(y.size), reweighted):
                break
            fitted, weights = self.smooth(y, reweighted), reweighted
        return fitted, weights

    @property
    def leverage(self) -> Floats:
        return self.reach * self.w if self.w.size else self.reach

    @cached_property
    def trace(self) -> float:
        return float(self.leverage.sum())

    @cached_property
    def residual_trace(self) -> float:
        """The trace of M = (I - L)(I - L)'."""
        return max(self.reach.size - 2 * self.trace + self._sum_of_squares(), 0.0)

    @cached_property
    def t_df(self) -> float:
        """`tr(M)**2 / tr(M @ M)`: exact for few groups, and otherwise estimated."""
        rows, first = self.reach.size, self.residual_trace
        group = self._group_of_rows()
        counts = np.bincount(group)
        if counts.size > self._most_groups_for_exact_df:
            # Most eigenvalues of M are 0 or 1, so tr(M @ M) falls only a little short of tr(M).
            return first / (1 - 0.1 * (1 - first / rows))
        # In each group, L sees y along the weights and puts out a constant. In an orthonormal
        # basis of those two directions, I - L = [[along, across], [0, I]]; elsewhere it is I.
        w = self.w if self.w.size else np.ones(rows)
        mean = np.bincount(group, w) / counts
        unevenness = np.sqrt(np.bincount(group, (w / mean[group] - 1) ** 2) / counts)
        scaled = self._group_matrix() * np.sqrt(counts[:, None] / counts)
        along, across = np.eye(counts.size) - scaled, (scaled * unevenness)[:, unevenness > 0]
        corner = along @ along.T + across @ across.T
        second = np.sum(corner**2) + 2 * np.sum(across**2) + (rows - counts.size)
        return float(first**2 / second) if second > 0 else 0.0
