"""Exact smoothing splines, local regression and additive models in linear time."""

import importlib
from typing import TYPE_CHECKING, Any

from . import kernels
from ._smooth.grid import GridFit
from ._smooth.loess import LoessFit, LoessFits, SurfaceFit, VaryingFit, loess
from ._smooth.spline import SplineFit, SplineFits, spline
from ._smooth.stream import Stream
from .kernels._forks import guard_forks
from .kernels._threads import set_threads

if TYPE_CHECKING:
    from . import basis
    from ._models import Decomposition, Model, anova, cross_validate, decompose, gam

__version__ = "0.2.0"
__all__ = [
    "Decomposition",
    "GridFit",
    "LoessFit",
    "LoessFits",
    "Model",
    "SplineFit",
    "SplineFits",
    "Stream",
    "SurfaceFit",
    "VaryingFit",
    "anova",
    "basis",
    "cross_validate",
    "decompose",
    "gam",
    "kernels",
    "loess",
    "set_threads",
    "spline",
]


guard_forks()


def __getattr__(name: str) -> Any:
    """Import the models on first use: they need pandas, which a smoother should not wait for."""
    if name == "basis":
        return importlib.import_module(".basis", __name__)
    if name in __all__:
        return getattr(importlib.import_module("._models", __name__), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
