"""Estimators for scikit-learn, which the extra `sklearn` installs."""

from ._models import GAMClassifier, GAMRegressor
from ._smoothers import LoessRegressor, SplineRegressor

__all__ = ["GAMClassifier", "GAMRegressor", "LoessRegressor", "SplineRegressor"]
