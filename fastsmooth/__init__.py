"""Exact smoothing splines, local regression and additive models in linear time."""

from ._spline import SplineFit, spline
from .kernels._threads import set_threads

__all__ = ["SplineFit", "set_threads", "spline"]
