"""The nonlinear part of a fitted smooth term."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..kernels._jit import Floats
from ._nonlinearity import Evidence
from ._smoother import Plane, Smoothed, Smoother

_POINTS_AT_ONCE = 4096


@dataclass(frozen=True)
class Curve:
    """The smooth of the partial residuals, whose weighted `means` it holds, less its linear part.

    The fit saw the response times `y_unit` and the weights over `weight_unit`. `positions` are
    those of the term's modes in the covariance matrix. `mean` and `mode_means` are over the fitted
    rows, with their prior weights.
    """

    smoother: Smoother
    means: Floats
    y_unit: float
    weight_unit: float
    positions: Floats
    mean: float
    mode_means: Floats
    evidence: Evidence

    @property
    def df(self) -> float:
        return self.smoother.trace - 1

    @property
    def nonlinear_df(self) -> float:
        return self.smoother.nonlinear_df

    @cached_property
    def _parts(self) -> tuple[Smoothed, Plane]:
        smoother = self.smoother
        plane = Plane(smoother.points, smoother.totals, smoother.smooth(self.means))
        return smoother.smoothed(self.means), plane

    def __call__(self, x: Floats) -> Floats:
        smoothed, plane = self._parts
        return plane.remove(np.require(x, requirements="CW"), smoothed.at(x)) / self.y_unit

    def modes(self, x: Floats) -> Floats:
        """The coarse curves at `x`, scaled to be orthonormal under the user's weights."""
        return self.smoother.grid.evaluate(self.smoother.modes.curves / self.weight_unit**0.5, x)

    def fine_variance(self, x: Floats) -> Floats:
        """The variance of this smoother on its own that its coarse space misses."""
        modes, covariance = self.smoother.modes, self.smoother.lone_covariance()
        pieces, variance = np.c_[modes.lines, modes.curves], self._parts[0].variance(x)
        for start in range(0, variance.size, _POINTS_AT_ONCE):
            part = slice(start, start + _POINTS_AT_ONCE)
            values = self.smoother.grid.evaluate(pieces, x[:, part])
            variance[part] -= np.einsum("ki,ki->i", covariance @ values, values)
        return variance / self.weight_unit
