"""The plot of a forecast."""

import numpy as np
from matplotlib.axes import Axes

from .._data.inputs import Axis
from ..kernels._jit import Floats
from .curve import CURVE_COLOUR, axes_or_new, for_display, label_x


def plot_forecast(
    ax: Axes | None, axis: Axis, points: Floats, values: Floats, limits: tuple[Floats, Floats]
) -> Axes:
    ax, order = axes_or_new(ax), np.argsort(points, None)
    shown, lower, upper = (
        for_display(axis, points.take(order)),
        *np.reshape(limits, (2, -1))[:, order],
    )
    ax.fill_between(shown, lower, upper, color=CURVE_COLOUR, alpha=0.25, linewidth=0)
    ax.plot(shown, np.take(values, order), color=CURVE_COLOUR, linewidth=1.8)
    label_x(ax, axis, "x")
    return ax
