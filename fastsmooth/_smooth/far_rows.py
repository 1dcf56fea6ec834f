"""Keeping a few far rows from choosing the smoothness for all the others.

Where x has long tails, an isolated row is predicted from the rest with a huge error. Those few
errors can outweigh all that the bulk of the rows has to say, and LOOCV then takes whatever curve
happens to suit them. So its fit is compared with the spline that GCV chooses, on the dense cells
alone. If that is plainly better, Cp chooses in LOOCV's place.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from ..kernels._jit import Floats
from ..kernels._noise.cells import ROWS, SLACK, SQUARES, CellLayout, lay_out
from ..kernels._order import quartile_range
from ..kernels._spline.path import GCV
from .noise.sharing import PRICE_OF_A_DF
from .sweeps import FirstRound, Sweeps

_LONGEST_TAILS = 20.0  # The range of x, in interquartile ranges.
_FEWEST_KNOTS, _CELLS, _KNOTS_PER_CELL = 100, 32, 8
_SPARSE = 1.5  # A cell's mean leverage, over that of all rows.
_PLAIN_GAIN, _GAIN_PER_DF = 15.0, 0.5  # In variances of a row.
_SHARE_OF_FAR_GAIN, _LEAST_EVENNESS = 0.5, 0.35


class Verdict(NamedTuple):
    """For each series: whether far rows misled LOOCV, and Cp's price and about its df; or 0."""

    misled: Any
    price: Floats
    df: Floats


def has_long_tails(series: Any) -> Any:
    """Given SERIES records, or these two of their fields."""
    return series["x_unit"] / _LONGEST_TAILS > series["x_middle"]


def may_have_long_tails(x: Floats, first: Any, count: Any) -> Any:
    """The same without a survey, for runs of sorted x that may hold unusable rows."""
    whole = x[first + count - 1] - x[first]
    return has_long_tails({"x_unit": whole, "x_middle": quartile_range(x, first, count)})


def judge_far_rows(
    sweeps: Sweeps,
    which: Any,
    cells_of_loocv: Callable[[CellLayout], Floats],
    first: FirstRound | None = None,
) -> Verdict:
    """Of the series of the mask `which`. The cells are to have their leverages."""
    knots, count = sweeps.series["distinct"], sweeps.series.size
    if not (which := which & (knots >= _FEWEST_KNOTS)).any():
        return Verdict(which, np.zeros(count), np.zeros(count))
    size = np.ceil(np.maximum(knots / _CELLS, _KNOTS_PER_CELL)).astype(np.int64) * which
    layout = lay_out(knots, size, _CELLS)
    pilot = sweeps.cells(sweeps.search(GCV, which=which, first=first)[0].lam, layout, True)
    loocv, owner = cells_of_loocv(layout), np.arange(count).repeat(np.diff(layout.bounds))

    def total(values: Any, where: Any = True) -> Floats:
        return np.asarray(np.bincount(owner, np.where(where, values, 0.0), count))

    with np.errstate(all="ignore"):
        leverage, rows = pilot[:, ROWS] - pilot[:, SLACK], total(pilot[:, ROWS])
        df = total(leverage)
        is_dense = leverage < _SPARSE * pilot[:, ROWS] * (df / rows)[owner]
        before, after = (c[:, SQUARES] * (c[:, ROWS] / c[:, SLACK]) ** 2 for c in (loocv, pilot))
        gain = total(before - after, is_dense)
        variance = total(pilot[:, SQUARES], is_dense) / total(pilot[:, SLACK], is_dense)
        # What a rough curve gains among the far rows may well be their noise, which often grows.
        far_gain = total(loocv[:, SQUARES] - pilot[:, SQUARES], ~is_dense)
        misled = which & (gain > (_PLAIN_GAIN + _GAIN_PER_DF * df) * variance)
        misled &= gain > _SHARE_OF_FAR_GAIN * far_gain
        # Cp has one price for all rows, so it needs noise of about one size.
        evenness = total(after, is_dense) ** 2 / total(after**2, is_dense) / total(is_dense)
        misled &= evenness > _LEAST_EVENNESS
        price = PRICE_OF_A_DF * total(pilot[:, SQUARES]) / total(pilot[:, SLACK])
    return Verdict(misled, np.where(which, price, 0.0), df)
