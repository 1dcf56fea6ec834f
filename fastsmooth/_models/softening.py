"""A weak prior against predicting any row perfectly.

A few rows' worth of average outcomes are spread over the response. Each row then has a best linear
predictor that is finite, its `limit`, and no curve is rewarded for running away. A row with an
outlying predictor belongs far beyond its limit, and must not flatten the whole fit to get back. So
beyond the limit the cost grows only as a logarithm.
"""

from dataclasses import dataclass

import numpy as np

from ..kernels._jit import Floats, Ints
from .families import Family
from .linear import dot
from .scoring import Response, Working

_REACH = 3.0  # Beyond its limit, where the pull on a row has halved.
_NEAR, _NEAR_BOUND = 1.5, 4.0
_LEAST_GAIN_PER_ROW, _LEAST_GAINS = 1e-6, (1e-3, 0.05)  # In deviance.


@dataclass(frozen=True)
class Softened(Response):
    """`side` is 1 where the observed outcome would draw a row up past its limit, and -1 if down."""

    limit: Floats
    side: Floats

    def is_pressed(self, family: Family, eta: Floats) -> bool:
        """Whether some row is predicted about as surely as the prior allows."""
        for bound, side in family.bounds:
            if (side * (eta - bound) < _NEAR_BOUND * np.min(side * (self.limit - bound))).any():
                return True
        return bool(((eta - self.limit) * self.side + _NEAR * np.abs(self.side) > 0).any())

    def _drawn_in(self, eta: Floats) -> tuple[Floats, Ints, Floats]:
        """What `eta` counts as; the rows that are beyond their limits, and by how much."""
        excess = (eta - self.limit) * self.side
        rows = np.flatnonzero(excess > 1e-3)
        if rows.size:
            eta = eta.copy()
            eta[rows] = self.limit[rows] + self.side[rows] * _REACH * np.log1p(
                excess[rows] / _REACH
            )
        return eta, rows, excess[rows]

    def is_settled(self, step: Floats, weights: Floats) -> bool:
        """Far rows drift for a long time, to no effect on the fit."""
        least = np.clip(_LEAST_GAIN_PER_ROW * step.size, *_LEAST_GAINS)
        return bool(self.weight_unit * dot(weights * step, step) < least)

    def deviance(self, family: Family, eta: Floats) -> float:
        return super().deviance(family, self._drawn_in(eta)[0])

    def working(self, family: Family, eta: Floats) -> Working:
        """As in robust regression, a far row aims at its limit, with a weight to suit its pull."""
        counted, rows, excess = self._drawn_in(eta)
        z, weights, residual = working = super().working(family, counted)
        weights[rows] *= np.abs(residual[rows]) / (1 + excess / _REACH) / excess
        residual[rows], z[rows] = -self.side[rows] * excess, self.limit[rows] - self.offset[rows]
        return working


def soften(response: Response, family: Family, rows: float) -> Softened | None:
    """With this many rows of average outcomes. None if no row could be predicted perfectly."""
    y = family.softened(response.y, response.weights, rows)
    if np.array_equal(y, response.y):
        return None
    is_extreme = np.isin(response.y, family.support) & family.link.is_relative
    side = np.sign(response.y - y) * is_extreme
    for _, inward in family.bounds:  # No row can go far that way.
        side[side == -inward] = 0.0
    return Softened(y, response.weights, response.offset, family.link(y), side)
