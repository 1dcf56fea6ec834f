"""What every local smoother offers: the linear map L from y to the fit, at one span."""

from functools import cached_property
from typing import Self

import numpy as np

from ..kernels._jit import Floats, Ints
from ..kernels._loess.robust import reweigh, rounding_level


def level_of(y: Floats, w: Floats) -> float:
    """The value nearest 0 in the range of y. Taking it off makes no |y| larger."""
    used = y[w > 0] if w.size else y
    return float(np.clip(0.0, used.min(), used.max()))


class Smoother:
    """The map for given predictors, weights, span and degree. It serves any number of y.

    `w` has a positive weight for each row, or is empty when all are 1. Rows with the same
    predictors form a group.
    """

    w: Floats
    prior: Floats  # Noise has variance 1 / prior. This is `w` itself, except in a robust pass.
    rows: int
    span: float
    degree: int
    reach: Floats  # Each row's leverage, over its weight.
    _most_groups_for_exact_df = 1000

    def smooth(self, y: Floats) -> Floats:
        """The fit at each row."""
        raise NotImplementedError

    def reweighted(self, y: Floats, w: Floats) -> Self:
        """The smoother of a robust pass on `y`. Some of its weights `w` may be 0."""
        raise NotImplementedError

    def variance(self, points: Floats) -> Floats:
        """`sum(l**2 / prior)` at each point, where the fit there is `l @ y`."""
        raise NotImplementedError

    def _sum_of_squares(self) -> float:
        """The sum of the squares of L."""
        raise NotImplementedError

    def _group_of_rows(self) -> Ints:
        raise NotImplementedError

    def _group_matrix(self) -> Floats:
        """The weight of each group's mean (column) in each group's fit (row)."""
        raise NotImplementedError

    def robust(self, y: Floats, passes: int) -> tuple[Floats, Self]:
        """The fit after bisquare passes, and the smoother that gave it."""
        fitted, last = self.smooth(y), self
        for _ in range(passes):
            w = np.empty(y.size)
            if not reweigh(y, fitted, self.w, rounding_level(y), np.empty(y.size), w):
                break
            last = self.reweighted(y, w)
            fitted = last.smooth(y)
        return fitted, last

    def _weights(self) -> Floats:
        return self.w if self.w.size else np.ones(self.rows)

    def _noise_shares(self) -> Floats:
        """`w**2 / prior`: the variance of each row's w y."""
        return self._weights() * self.bisquare()

    def bisquare(self) -> Floats:
        """Each row's robustness weight."""
        if self.w is self.prior:
            return np.ones(self.rows)
        return self.w / self.prior if self.prior.size else self.w

    @property
    def leverage(self) -> Floats:
        return self.reach * self.w if self.w.size else self.reach

    @cached_property
    def trace(self) -> float:
        return float(self.leverage.sum())

    @cached_property
    def residual_trace(self) -> float:
        """The trace of M = (I - L)(I - L)'."""
        return max(self.rows - 2 * self.trace + self._sum_of_squares(), 0.0)

    @cached_property
    def t_df(self) -> float:
        """`tr(M)**2 / tr(M @ M)`: exact for few groups, and otherwise estimated."""
        rows, first = self.rows, self.residual_trace
        group = self._group_of_rows()
        counts = np.bincount(group)
        if counts.size > self._most_groups_for_exact_df:
            return first  # Most eigenvalues of M are close to 0 or 1, so tr(M @ M) is close too.
        # In each group, L sees y along the weights and puts out a constant. In an orthonormal
        # basis of those two directions, I - L = [[along, across], [0, I]]; elsewhere it is I.
        w = self._weights()
        mean = np.bincount(group, w) / counts
        unevenness = np.sqrt(np.bincount(group, (w / mean[group] - 1) ** 2) / counts)
        scaled = self._group_matrix() * np.sqrt(counts[:, None] / counts)
        along, across = np.eye(counts.size) - scaled, (scaled * unevenness)[:, unevenness > 0]
        corner = along @ along.T + across @ across.T
        second = np.sum(corner**2) + 2 * np.sum(across**2) + (rows - counts.size)
        return float(first**2 / second) if second > 0 else 0.0
