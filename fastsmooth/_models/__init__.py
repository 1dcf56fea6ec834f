"""Regression from formulas: linear, generalised linear and additive models."""

from .compare import anova, cross_validate
from .decomposition import Decomposition, decompose
from .model import Model, gam
from .summary import Summary

__all__ = ["Decomposition", "Model", "Summary", "anova", "cross_validate", "decompose", "gam"]
