"""The page of plots that shows whether a model suits its data."""

from textwrap import fill
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
from scipy import special

from .._data.inputs import NUMBERS
from ..kernels._jit import Floats, Ints
from .curve import CURVE_COLOUR, DATA_COLOUR, draw_data

_MOST_QUANTILES = 1000
_MOST_BINS, _LEAST_IN_A_BIN = 25, 30


def plot_residuals(
    title: str, rows: Ints, y: Floats, means: Floats, eta: Floats, scores: Floats, ax: Any
) -> Any:
    """`scores` are quantile residuals, and `rows` their positions in the input."""
    if np.isnan(scores).any():
        raise ValueError("The model has no residual degrees of freedom, so nothing to check.")
    if ax is None:
        figure, ax = plt.subplots(2, 2, figsize=(9, 7.2), layout="constrained")
        figure.suptitle(fill(title, 90), fontsize="medium", parse_math=False)
    if len(axes := np.ravel(ax)) < 4:
        raise ValueError(f"ax holds {len(axes)} axes; pass four.")
    _draw_quantiles(axes[0], scores)
    for own, x, name in (axes[1], eta, "Linear predictor"), (axes[2], rows.astype(float), "Row"):
        draw_data(own, NUMBERS, x, scores)
        own.axhline(0, color="0.5", lw=0.8)
        middles, centres, spreads = _binned(x, scores)
        own.plot(middles, centres, color=CURVE_COLOUR, lw=1.8, zorder=3)
        for side in -1, 1:
            own.plot(middles, centres + side * spreads, "--", color=CURVE_COLOUR, lw=1, zorder=3)
        own.set(xlabel=name, ylabel="Quantile residual: mean and SD")
    draw_data(axes[3], NUMBERS, means, y)
    axes[3].plot(*2 * [[means.min(), means.max()]], color="0.5", lw=0.8)
    axes[3].plot(*_binned(means, y)[:2], color=CURVE_COLOUR, lw=1.8, zorder=3)
    axes[3].set(xlabel="Fitted mean", ylabel="Response")
    return axes


def _draw_quantiles(ax: Any, scores: Floats) -> None:
    """With the pointwise 95% range of normal order statistics."""
    count, ranks = scores.size, np.arange(1, scores.size + 1)
    if count > _MOST_QUANTILES:  # Even steps along the axis keep every row of the tails.
        steps = special.ndtri(0.5 / count) * np.linspace(1, -1, _MOST_QUANTILES)
        ranks = np.unique(np.ceil(count * special.ndtr(steps)).astype(int))
    expected = special.ndtri((ranks - 0.5) / count)
    limits = special.ndtri(special.betaincinv(ranks, count + 1 - ranks, [[0.025], [0.975]]))
    ax.fill_between(expected, *limits, fc=(CURVE_COLOUR, 0.25), lw=0)
    ax.plot(expected, expected, color=CURVE_COLOUR, lw=1)
    ax.plot(expected, np.sort(scores)[ranks - 1], ".", color=DATA_COLOUR, ms=3)
    ax.set(xlabel="Normal quantile", ylabel="Quantile residual")


def _binned(x: Floats, y: Floats) -> tuple[Floats, Floats, Floats]:
    """For bins of equal count along x: the mean of x, and the mean and SD of y."""
    count = int(np.clip(x.size // _LEAST_IN_A_BIN, 2, _MOST_BINS))
    edges = np.unique(np.quantile(x, np.linspace(0, 1, count + 1)[1:-1]))
    bins = np.unique(np.searchsorted(edges, x), return_inverse=True)[1]
    sizes = np.bincount(bins)
    middles, centres = np.bincount(bins, x) / sizes, np.bincount(bins, y) / sizes
    return middles, centres, np.sqrt(np.bincount(bins, (y - centres[bins]) ** 2) / sizes)
