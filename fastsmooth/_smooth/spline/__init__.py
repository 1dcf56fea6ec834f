"""Cubic smoothing splines."""

from .api import spline
from .levels import QuantileFits
from .many import SplineFits
from .one import SplineFit

__all__ = ["QuantileFits", "SplineFit", "SplineFits", "spline"]
