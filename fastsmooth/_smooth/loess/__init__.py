"""Local regression."""

from .api import loess
from .curve import LoessFit
from .many import LoessFits
from .surface import SurfaceFit
from .varying import VaryingFit

__all__ = ["LoessFit", "LoessFits", "SurfaceFit", "VaryingFit", "loess"]
