"""Basis expansions of one predictor, for plain arrays and for formulas.

Each function returns a `Basis`: a matrix with a row for each x that can be called on new x.
"""

from ._basis import Basis
from ._simple import cut, fourier, poly
from ._splines import bs, ns, truncated_power

__all__ = ["Basis", "bs", "cut", "fourier", "ns", "poly", "truncated_power"]
