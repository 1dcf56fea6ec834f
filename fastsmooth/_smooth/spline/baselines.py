"""Telling narrow peaks on a smooth baseline from a curve that is rough throughout.

Least squares follows either. An outer quantile is asked for in order to pass beneath such peaks, so
its smoothness is chosen on the rows between them.
"""

from typing import Any, NamedTuple

import numpy as np

from ...kernels._jit import Floats
from ...kernels._spline.quantile import locate
from .descent import QuantileProblem, lam_of_df

_STIFF_DF = 8.0
_ON_BASELINE = 5.0  # In standard deviations of the noise.
_LEAST_NOISE = 0.004  # The range of y is 2. A stiff curve misses even a baseline by this much.
_WIDEST_PEAK, _WIDEST_OF_SEVERAL = 0.12, 0.3  # As shares of the rows.
_HIGHEST_MEDIAN = 0.1  # As a share of the peaks' height. A sine's is at 0.5.


class Baselines(NamedTuple):
    """For each series; NaN for one that has no baseline."""

    noise: Floats
    least_lam: Floats
    most_lam: Floats

    def peaks(self, problem: QuantileProblem) -> Any:
        """The mask of the rows that stand above the present curves."""
        return _heights(problem, self.noise) > _ON_BASELINE


def find_baselines(problem: QuantileProblem, lam: Floats, df: Floats) -> Baselines | None:
    """Given least squares' `lam` and `df`. The curves of the series that have one start on it."""
    if abs(problem.level - 0.5) < 0.25 or not (rough := df > 2 * _STIFF_DF).any():
        return None
    stiff = np.where(rough, lam_of_df(problem.sweeps, _STIFF_DF), np.nan)
    noise = _noise(problem)
    problem.start(stiff)
    stiff[_ranked(problem, _heights(problem, noise), 0.99) < 2 * _ON_BASELINE] = np.nan
    widest = stiff
    if not np.isnan(stiff).all():
        problem.solve(stiff * problem.lam_factor(30 * noise))
        sparsity = np.maximum(problem.sparsity(), 30 * noise)
        problem.solve(stiff * problem.lam_factor(sparsity), warm=True)
        widest = np.where(np.isnan(stiff), np.nan, _widest_peak(problem, noise))
    problem.start(np.where(rough & np.isnan(widest), lam, np.nan))
    # A curve that could bend within a peak would creep up its flanks, round after round.
    least = lam_of_df(problem.sweeps, np.maximum(1 / widest, _STIFF_DF))
    return Baselines(*np.where(np.isnan(widest), np.nan, [noise, least, stiff]))


def _noise(problem: QuantileProblem) -> Floats:
    """The size of the white noise that would explain most second differences."""
    y, bends = problem.state.y, np.zeros(problem.state.y.size)
    bends[1:-1] = (y[2:] + y[:-2]) / 2 - y[1:-1]
    return np.maximum(1.2 * locate(problem.state._replace(y=bends), 0 * y, 0.5)[1], _LEAST_NOISE)


def _heights(problem: QuantileProblem, noise: Floats) -> Floats:
    """Each row's distance from the curve toward the bulk of the rows, over the `noise`."""
    unit = problem.spread(noise * np.sign(0.5 - problem.level))
    return np.asarray((problem.state.y - problem.state.curve) / unit)


def _ranked(problem: QuantileProblem, heights: Floats, level: float) -> Floats:
    return locate(problem.state._replace(y=heights), np.zeros(heights.size), level)[0]


def _widest_peak(problem: QuantileProblem, noise: Floats) -> Floats:
    """As a share of the rows, if many lie on the curve and the others in narrow peaks; else NaN."""
    state, heights = problem.state, _heights(problem, noise)
    on, beyond = (
        problem.sum(state.w * where) / problem.sweeps.series["weight"]
        for where in (np.abs(heights) < _ON_BASELINE, heights < -_ON_BASELINE)
    )
    middle, top = (_ranked(problem, heights, level) for level in (0.5, 0.99))
    touching = np.append((heights < _ON_BASELINE) & (state.w > 0), True)
    touching[state.bounds] = True
    touches = np.flatnonzero(touching)
    widest = np.zeros(problem.count.size)
    np.maximum.at(widest, state.bounds.searchsorted(touches[:-1], "right") - 1, np.diff(touches))
    widest /= np.maximum(problem.count, 1)
    narrow = widest < np.clip(0.7 * (1 - on), _WIDEST_PEAK, _WIDEST_OF_SEVERAL)
    sparse = (top > 3 * _ON_BASELINE) & (middle - 2 < _HIGHEST_MEDIAN * top)
    return np.where((on > 0.3) & (beyond < 0.03) & narrow & sparse, widest, np.nan)
