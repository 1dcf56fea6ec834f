"""Noise that lasts along x, seen in a periodic fit of several cycles.

Folding parts the neighbours that share their noise, and hides it from the usual tests. So the
cycles are taken in a few consecutive blocks, and the residuals of each block are smoothed alone. If
the noise is white, what those smooths hold adds up to df times its variance.
"""

from typing import Any, NamedTuple

import numpy as np

from ...kernels._jit import Floats
from ...kernels._noise.verdict import CORRELATED
from ...kernels._spline.pooling import sum_by_block
from ...kernels._spline.series import Rows
from ...kernels._spline.sweep import DF, FITTED, RSS, SLACK
from ..noise.model import NoiseModel
from .rings import RingSweeps

_BLOCKS, _FEWEST_BLOCKS = 8, 2
_CELLS_PER_DF, _FEWEST_CELLS = 8, 256
_STANDARD_ERRORS, _LEAST_FACTOR = 3.5, 1.3
_FLAT = 1e9  # The knee of a spectrum that has one level.


class Level(NamedTuple):
    """That of each series' noise at the frequencies that its fit passes, in the kernels' units."""

    level: Floats
    dof: Floats
    raised: Any  # Whether it is plainly above the noise's variance.


def level_across_cycles(sweeps: RingSweeps, lam: Floats, fitted: Floats, with_mean: bool) -> Level:
    """It fills in `fitted`. A drift of the mean makes the curve uncertain, but not rough."""
    assert sweeps.cycles is not None
    rows, series = sweeps.rows, sweeps.series
    totals = sweeps.solve(lam, FITTED, fitted)
    df = np.nan_to_num(totals[:, DF])
    cells = np.minimum(series["count"], _FEWEST_CELLS + _CELLS_PER_DF * df).astype(np.int64)
    cells *= df > 0
    x, weights, moments = sum_by_block(rows, series, fitted, sweeps.cycles, _BLOCKS, cells)
    first, w = cells.cumsum() - cells, weights.sum(axis=0)

    def summed(values: Floats) -> Floats:
        sums = np.zeros((len(values), series.size))
        sums[:, cells > 0] = np.add.reduceat(values, first[cells > 0], axis=1)
        return sums

    blocks = np.tile(series, _BLOCKS)
    blocks["count"], blocks["x_first"] = np.tile(cells, _BLOCKS), np.tile(first, _BLOCKS)
    blocks["w_first"] = blocks["x_first"]
    blocks["y_first"] = (first + x.size * np.arange(_BLOCKS)[:, None]).ravel()
    with np.errstate(all="ignore"):
        pooled = Rows(x, (moments / w).ravel(), w * series["w_unit"].repeat(cells))
        smooths = sweeps.surveyed(pooled, blocks).at_rows(np.tile(lam, _BLOCKS))
        held = summed(moments * smooths.reshape(moments.shape)).sum(axis=0)
        if not with_mean:
            held, df = held - (summed(moments) ** 2).sum(axis=0) / series["weight"], df - 1
        count = np.count_nonzero(summed(weights), axis=0)
        level, dof = held / df * count / (count - 1), df * (count - 1)
        limit = np.maximum(1 + _STANDARD_ERRORS * np.sqrt(2 / dof), _LEAST_FACTOR)
        raised = (level > limit * totals[:, RSS] / totals[:, SLACK]) & (count >= _FEWEST_BLOCKS)
    return Level(level, dof, raised & (df > 0.1))


def across_cycles(model: NoiseModel, sweeps: RingSweeps, lam: Floats, df: Floats) -> NoiseModel:
    """The model, with correlated noise where the cycles show more of it than the phases did."""
    fitted = np.empty(sweeps.rows.y.size)
    level, dof, raised = level_across_cycles(sweeps, lam, fitted, with_mean=True)
    if not (raised := raised & (level > (model.long_run_sd(df, False) / model.y_unit) ** 2)).any():
        return model
    findings, series = model.findings.copy(), sweeps.series
    found: dict[str, Any] = {"verdict": CORRELATED, "scale": level, "level": level, "dof": dof}
    found |= {"knee": _FLAT, "floor": 0.0, "steep": 0.0}
    for name, values in found.items():
        findings[name] = np.where(raised, values, findings[name])
    assert sweeps.cycles is not None
    w = sweeps.weights()
    for s in np.flatnonzero(raised):
        first, count = series[s]["y_first"], series[s]["count"]
        rows = first + sweeps.cycles[series[s]["x_first"] :][:count].argsort(kind="stable")
        rows = rows[w[rows] > 0]
        residuals = (sweeps.rows.y[rows] - fitted[rows]) / series[s]["y_unit"] * np.sqrt(w[rows])
        findings["correlation"][s] = residuals[1:] @ residuals[:-1] / (residuals @ residuals)
    return model._replace(findings=findings, shared=model.shared | raised)
