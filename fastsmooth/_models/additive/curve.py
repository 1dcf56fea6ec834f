"""The nonlinear part of a fitted smooth term."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ...kernels._jit import Floats, Ints
from ..linear import combine, dot
from .backfit import Backfit
from .coarse import Coarse
from .grid import Expansion
from .nonlinearity import Evidence
from .smoother import Plane, Smoothed, Smoother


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
    positions: Ints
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
        return plane.remove(np.require(x, requirements=["C", "W"]), smoothed.at(x)) / self.y_unit

    def modes(self, x: Floats, centred: bool) -> Expansion:
        """The coarse curves at `x`, scaled to be orthonormal under the user's weights."""
        pieces = self.smoother.modes.curves / np.sqrt(self.weight_unit)
        pieces[::4] -= self.mode_means * centred
        return self.smoother.grid.expand(pieces, x)

    def fine_variance(self, x: Floats) -> Floats:
        """The variance of this smoother on its own that its coarse space misses."""
        variance = self._parts[0].variance(x)
        coarse = self.smoother.grid.expand(self.smoother.modes.both, x)
        coarse.add_form(-self.smoother.lone_covariance(), coarse, variance)
        return variance / self.weight_unit


def make_curves(
    coarse: Coarse, backfit: Backfit, z: Floats, weights: Floats, prior: Floats, y_unit: float
) -> dict[str, Curve]:
    """Each term's curve, once backfitting has converged on the working response and weights."""
    residual, shares, unit = z - backfit.fitted(coarse.q), prior / prior.sum(), float(prior.mean())
    penalties = [smoother.lam / smoother.modes.smoothness for smoother in coarse.smoothers]
    penalty = np.concatenate([np.zeros(len(coarse.q)), *penalties])
    # Without the linear fit, which the tests do not depend on and which could swamp them.
    projection = coarse.project(z - combine(backfit.coefficients, coarse.q))
    curves = {}
    for j, (smoother, part) in enumerate(zip(coarse.smoothers, backfit.parts, strict=True)):
        weighted, block = weights * part, coarse.blocks[j]
        linear = coarse.restrict_linear(weighted)
        evidence = Evidence(
            coarse.joint,
            projection,
            penalty,
            block,
            smoother.modes.smoothness,
            df=smoother.nonlinear_df,
            coarse_df=float(np.trace(coarse.joint.shares[j + 1])),
            gain=dot(weighted, part) - dot(linear, linear) + 2 * dot(weighted, residual),
            was_chosen=smoother.is_chosen,
        )
        curves[smoother.term.label] = Curve(
            smoother,
            smoother.partial_means(residual, part, weights, np.empty(smoother.size)),
            y_unit,
            weight_unit=unit,
            positions=np.arange(block.start, block.stop),
            mean=dot(shares, part) / y_unit,
            mode_means=coarse.restrict(j, shares) / np.sqrt(unit),
            evidence=evidence,
        )
        smoother.release_rows()
    return curves
