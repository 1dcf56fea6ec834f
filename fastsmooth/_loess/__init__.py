"""Local regression."""

from .api import loess
from .curve import LoessFit
from .surface import SurfaceFit
from .varying import VaryingFit

__all__ = ["LoessFit", "SurfaceFit", "VaryingFit", "loess"]
