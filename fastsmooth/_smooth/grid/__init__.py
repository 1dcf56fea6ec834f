"""Smoothing splines on a grid of two or three axes."""

from .api import fit_grid
from .result import GridFit

__all__ = ["GridFit", "fit_grid"]
