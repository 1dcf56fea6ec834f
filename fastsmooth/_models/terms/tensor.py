"""The terms `te(a, b)` and `ti(a, b)`: surfaces in two or three predictors."""

from .product import SplineProduct


class Tensor(SplineProduct):
    """The whole surface, with the main effect of each predictor."""


class Interaction(SplineProduct):
    """What a surface has beyond all the terms in fewer of its predictors.

    It has a mean of 0 along each predictor, over that predictor's values in the rows.
    """

    has_margins = False
