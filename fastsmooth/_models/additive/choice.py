"""Choosing the smoothness of the free terms in the coarse model, and judging its resolution."""

import numpy as np

from ...kernels._jit import Floats
from .coarse import Coarse
from .reml import Likelihood, maximise
from .smoother import Smoother

_CELLS_PER_DF = 2.0
_MOST_SHARE = 0.8
_STRAIGHT = 1e-3  # Fewer nonlinear df than this count as none.


def choose_lams(
    coarse: Coarse, projection: Floats, sum_of_squares: float, dispersion: float | None
) -> None:
    """Set the lam of every free smoother by REML."""
    roughness, members = np.zeros(len(projection)), np.zeros((len(coarse.blocks), len(projection)))
    for j, (smoother, block) in enumerate(zip(coarse.smoothers, coarse.blocks, strict=True)):
        roughness[block], members[j, block] = 1 / smoother.modes.smoothness, 1.0
    residual_df = max(coarse.weights.size - len(coarse.q), 1)
    likelihood = Likelihood(
        coarse.gram, projection, sum_of_squares, roughness, members, residual_df, dispersion
    )
    start, low, high = np.array([_search_range(smoother) for smoother in coarse.smoothers]).T
    lams = np.exp(maximise(likelihood, start, low, high) if sum_of_squares else high)
    # Without noise, every term would interpolate the rows and together leave no df over.
    dfs = [s.modes.shrinkage(lam).sum() for s, lam in zip(coarse.smoothers, lams, strict=True)]
    if len(dfs) > 1 and sum(dfs) > _MOST_SHARE * residual_df:
        each = _MOST_SHARE * residual_df / len(dfs)
        lams = np.maximum(lams, [smoother.modes.lam_for(each) for smoother in coarse.smoothers])
    for smoother, lam in zip(coarse.smoothers, lams, strict=True):
        if smoother.is_free:
            smoother.lam = lam if smoother.modes.shrinkage(lam).sum() > _STRAIGHT else np.inf


def _search_range(smoother: Smoother) -> tuple[float, float, float]:
    """The first, least and greatest log lam."""
    logs = np.log(smoother.modes.smoothness)
    if not logs.size:
        return 0.0, 0.0, 0.0
    if not smoother.is_free:
        fixed = np.log(np.clip(smoother.lam, *np.exp([logs[-1] - 25, logs[0] + 25])))
        return fixed, fixed, fixed
    # Any rougher, and the exact spline would differ much from the coarse one.
    low = logs[-1] - 12 if smoother.is_resolved else logs[int(0.6 * logs.size)]
    # The likelihood is flat towards a straight line, so start well clear of that.
    start = logs[logs.size // 4] if np.isnan(smoother.lam) else min(np.log(smoother.lam), logs[0])
    return start, low, logs[0] + 12


def needs_more_cells(smoother: Smoother, residual: Floats, weights: Floats, scatter: float) -> bool:
    """Whether the term uses much of its coarse space, or leaves a pattern finer than its cells."""
    if smoother.modes.shrinkage(smoother.lam).sum() > smoother.cells / _CELLS_PER_DF:
        return True
    if len(smoother.x) > 1:
        return False
    weighted = weights * residual
    sums, squares = smoother.sums(weighted), smoother.sums(weighted * weighted)
    expected = scatter * smoother.sums(weights)
    for bins in (2 * smoother.cells, 8 * smoother.cells):
        starts = np.unique(np.linspace(0, smoother.size, bins, endpoint=False).astype(int))
        # A bin without events has no scatter of its own, and one with an outlier has plenty.
        variances = np.maximum(np.add.reduceat(squares, starts), np.add.reduceat(expected, starts))
        ratios = np.add.reduceat(sums, starts) ** 2 / (variances + 1e-300)
        if ratios.sum() > starts.size + 4.5 * np.sqrt(2 * starts.size):
            return True
    return False
