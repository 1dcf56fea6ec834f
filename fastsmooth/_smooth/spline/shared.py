"""One lam for many series, by searching on their average."""

import numpy as np

from ...kernels._jit import Floats
from ...kernels._spline.fit import drive_search, wanted_by
from ...kernels._spline.series import Rows, Series, flexibilities, set_units, to_user_lam
from ...kernels._spline.sweep import LOO_RSS, PENALTY, RSS, TOTALS, sweep
from ..fits import in_parts
from ..options import Options
from .choice import goal_of
from .curves import NO_WORK


def shared_lam(rows: Rows, series: Series, options: Options) -> float:
    """The lam, in the user's units, that minimises the pooled criterion or gives this mean df."""
    if options.criterion and (series["distinct"] > 2).any():
        series = series[series["distinct"] > 2]  # The others are lines, whatever lam is.
    average, want = _average(series), wanted_by(goal_of(options)[0])
    x_ratio, y_ratio, w_ratio = (series[f] / average[0][f] for f in ("x_unit", "y_unit", "w_unit"))

    def pooled_totals(k: Floats) -> Floats:
        with np.errstate(divide="ignore"):
            lams = 1 / np.outer(k[0], w_ratio * x_ratio**3)
        own_k = np.hstack([flexibilities(series, lam) for lam in lams])
        totals = np.empty((*own_k.shape, TOTALS))

        def score_part(part: slice) -> None:
            totals[part] = sweep(rows, series[part], own_k[part], want, NO_WORK, NO_WORK)

        in_parts(score_part, series["count"], 3.0 * k.size)
        totals[..., [RSS, LOO_RSS, PENALTY]] *= (w_ratio * y_ratio**2)[:, None, None]
        return np.asarray(totals.mean(axis=0, keepdims=True))

    return float(
        to_user_lam(average[0], drive_search(average, *goal_of(options), pooled_totals).lam[0])
    )


def _average(series: Series) -> Series:
    """A series of the mean size, whose range of lam covers those of all."""
    average = series[:1].copy()
    one = average[0]
    for field in "used", "distinct", "w_sum":
        one[field] = series[field].mean()
    for field in "w_low", "x_gap", "x_run":
        one[field] = series[field].min()
    one["x_low"], one["x_high"], one["w_unit"] = 0, series["x_unit"].max(), series["w_unit"].max()
    one["y_low"], one["y_high"] = 0, 2 * series["y_unit"].max()
    set_units(one)
    return average
