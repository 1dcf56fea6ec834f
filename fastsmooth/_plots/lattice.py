"""The plot of a surface on a grid."""

from typing import Any

from matplotlib.axes import Axes

from .._data.lattice import GridSample
from ..kernels._jit import Floats
from .curve import axes_or_new, for_display, label_x, literal


def plot_lattice(
    ax: Axes | None, lattice: GridSample, fitted: Floats, style: dict[str, Any]
) -> Axes:
    """The first axis runs upward and the second across, as the rows and columns of an image do."""
    if fitted.ndim != 2:
        raise ValueError(
            "This grid has three axes; a plot can show two, so draw a slice of fitted."
        )
    ax, (up, across) = axes_or_new(ax), map(for_display, lattice.axes, lattice.x)
    style = {"shading": "nearest", "rasterized": True, **style}
    mesh = ax.pcolormesh(across, up, fitted, **style)
    ax.figure.colorbar(mesh, ax=ax, label=literal(lattice.names[2]))
    label_x(ax, lattice.axes[1], lattice.names[1])
    ax.set_ylabel(literal(lattice.names[0]))
    return ax
