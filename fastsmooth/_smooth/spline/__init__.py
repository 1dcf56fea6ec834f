"""Cubic smoothing splines."""

from .api import spline
from .many import SplineFits
from .one import SplineFit

__all__ = ["SplineFit", "SplineFits", "spline"]
