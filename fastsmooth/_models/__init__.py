"""Regression from formulas: linear, generalised linear and additive models."""

from .compare import anova
from .decomposition import Decomposition, decompose
from .model import Model, gam
from .summary import Summary
from .validation import cross_validate

__all__ = ["Decomposition", "Model", "Summary", "anova", "cross_validate", "decompose", "gam"]
