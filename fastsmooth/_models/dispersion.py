"""How much the rows vary about a fit, beside what their family says."""

from typing import NamedTuple

import numpy as np

from ..kernels._jit import Floats
from .families import Family
from .linear import dot
from .scoring import Response, Working

_PLAIN_EXCESS = 1.1  # At this much, a test at the 5% level would reject 6% of true nulls.
_PLAIN_SCORE = 2.5  # In standard errors.


class Growth(NamedTuple):
    """Overdispersion that rises along a line with what each row pools, whose mean is `usual`.

    It does in negative binomial counts and beta-binomial totals. The rows that weigh most then vary
    most, and one factor for all would leave the standard errors too small.
    """

    slope: float
    usual: float

    def __call__(self, family: Family, mean: Floats, weights: Floats) -> Floats:
        """Each row's dispersion over the model's."""
        return 1 + self.slope * (family.pooling(mean, weights) / self.usual - 1)


def known_dispersion(
    family: Family, response: Response, working: Working, df: float
) -> float | None:
    """The dispersion if it need not be estimated: it was given, or nothing refutes 1."""
    if not isinstance(family.dispersion, str):
        return family.dispersion
    if family.dispersion == "estimate":
        return None
    if not family.can_overdisperse(response.y):
        return 1.0
    rows, squares = working.z.size, _squares(response, working)
    if rows <= df or squares.sum() < _PLAIN_EXCESS * (rows - df):
        return 1.0
    shares = _precisions(family, response, working)
    excess = dot(shares, squares) - shares.sum() * (1 - df / rows)
    return None if excess > _PLAIN_SCORE * np.sqrt(shares.sum()) else 1.0


def is_underdispersed(family: Family, response: Response, working: Working) -> bool:
    """Whether the rows vary so little that a dispersion of 1 would blur a curve."""
    if (squares := _squares(response, working)).mean() > 0.5:
        return False
    shares = _precisions(family, response, working)
    return bool(dot(shares, squares) < shares.sum() / 2 - np.sqrt(shares.sum()))


def _squares(response: Response, working: Working) -> Floats:
    """Of the Pearson residuals."""
    return response.weight_unit * working.weights * working.residual**2


def _means(family: Family, response: Response, working: Working) -> Floats:
    return family.mean(working.z - working.residual + response.offset)


def _precisions(family: Family, response: Response, working: Working) -> Floats:
    """Of those squares. Where few events are expected, one can be huge by chance."""
    expected = response.weights * family.variance(_means(family, response, working))
    return expected / (1 + 2 * expected)


def find_growth(family: Family, response: Response, working: Working) -> Growth | None:
    squares = _squares(response, working)
    pooled = family.pooling(_means(family, response, working), response.weights)
    squares, usual = squares / squares.mean(), float(pooled.mean())
    weights = working.weights / working.weights.sum()
    if (tilt := dot(weights, pooled) / usual - 1) < _PLAIN_EXCESS - 1:
        return None
    # The line through the plain and the weighted mean of the squares.
    inflation = dot(weights, squares)
    chance = np.sqrt(((weights - 1 / weights.size) ** 2).sum() * squares.var())
    if inflation < max(_PLAIN_EXCESS, 1 + chance):
        return None
    return Growth(min((inflation - 1) / tilt, 1.0), usual)
