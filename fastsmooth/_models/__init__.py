"""Regression from formulas: linear, generalised linear and additive models."""

from ._compare import anova, cross_validate
from ._decompose import Decomposition, decompose
from ._model import Model, gam
from ._summary import Summary

__all__ = ["Decomposition", "Model", "Summary", "anova", "cross_validate", "decompose", "gam"]
