"""`spline`, which picks the route that suits its input."""

from typing import Any

from .._sample import read_sample
from .one import SplineFit
from .smoothness import read_smoothness


def spline(
    x: Any,
    y: Any,
    *,
    lam: float | None = None,
    df: float | None = None,
    criterion: str | None = None,
    weights: Any = None,
) -> SplineFit:
    """Fit."""
    smoothness = read_smoothness(lam, df, criterion)
    return SplineFit(read_sample(x, y, weights), smoothness)
