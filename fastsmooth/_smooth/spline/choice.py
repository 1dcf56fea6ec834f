"""From the options to lam, for every route."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from ...kernels._jit import Floats
from ...kernels._spline.path import GCV, LOOCV, REML, TARGET_DF, Search
from ...kernels._spline.series import Series, to_kernel_lam
from ..options import Options

_CRITERIA = {"loocv": LOOCV, "gcv": GCV, "reml": REML}


class Choice(NamedTuple):
    lam: Floats  # For each series, in the kernels' units; NaN for one that has no fit.
    given: Any  # In the user's units, if it is known in those; else None.
    search: Search | None


def goal_of(options: Options) -> tuple[int, float]:
    """What a search is to reach, as the kernels take it."""
    if options.criterion:
        return _CRITERIA[options.criterion], 0.0
    return TARGET_DF, options.df or 0.0


def given_lam(units: Any, lam: Any) -> Choice:
    """`units` is a SERIES record, or an array of them."""
    with np.errstate(all="ignore"):
        return Choice(np.array(to_kernel_lam(units, lam), ndmin=1), lam, None)


def choose_for_one(
    series: Series, options: Options, search: Callable[[int, float], Search]
) -> Choice:
    """The lam of a single series. `search(goal, target)` runs a search on it."""
    if options.lam is not None:
        return given_lam(series[0], options.lam)
    found = search(*goal_of(options))
    if options.df is not None and math.isnan(found.lam[0]):
        raise _unmet(options.df, series[0]["distinct"])
    return Choice(found.lam, None, found)


def _unmet(df: float, distinct: float) -> ValueError:
    if df > distinct:
        return ValueError(
            f"df is {df:.15g}, but x has {distinct:.0f} distinct values; "
            f"pass a number from 2 to {distinct:.0f}."
        )
    return ValueError(
        f"df is {df:.15g}, but some x are too close to tell apart beside the range of x; "
        "pass a smaller df, or transform x, say by its logarithm."
    )
