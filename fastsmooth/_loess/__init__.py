"""Local regression."""

from .api import loess
from .curve import CurveSmoother, LoessFit

__all__ = ["CurveSmoother", "LoessFit", "loess"]
