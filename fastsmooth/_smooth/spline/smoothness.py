"""The three ways to set a spline's smoothness, checked."""

import math
from typing import Any, NamedTuple

import numpy as np

from ..._data.inputs import check_at_most_one, check_choice, read_number
from ...kernels._spline.path import GCV, LOOCV, REML, TARGET_DF

_CRITERIA = {"loocv": LOOCV, "gcv": GCV, "reml": REML}


class Smoothness(NamedTuple):
    """Exactly one of the three is set."""

    lam: Any  # A number, or an array with one for each series.
    df: float | None
    criterion: str | None

    @property
    def goal(self) -> tuple[int, float]:
        """What a search is to reach, as the kernels take it."""
        return (_CRITERIA[self.criterion], 0.0) if self.criterion else (TARGET_DF, self.df or 0.0)

    def check_met(self, lam: float, distinct: float) -> None:
        """Explain why a search for a df found no lam."""
        if self.df is None or not math.isnan(lam):
            return
        if self.df > distinct:
            raise ValueError(
                f"df is {self.df:.15g}, but x has {distinct:.0f} distinct values; "
                f"pass a number from 2 to {distinct:.0f}."
            )
        raise ValueError(
            f"df is {self.df:.15g}, but some x are too close to tell apart beside the range of x; "
            "pass a smaller df, or transform x, say by its logarithm."
        )


def read_smoothness(lam: Any, df: Any, criterion: Any, many: bool) -> Smoothness:
    check_at_most_one(lam=lam, df=df, criterion=criterion)
    if many and np.ndim(lam):
        return Smoothness(_read_lams(lam), None, None)
    if lam is not None:
        return Smoothness(read_number(lam, "lam", 0, math.inf), None, None)
    if df is not None:
        return Smoothness(None, read_number(df, "df", 2, math.inf), None)
    if criterion is not None:
        check_choice(criterion, "criterion", _CRITERIA)
    return Smoothness(None, None, criterion or "loocv")


def _read_lams(lam: Any) -> Any:
    lams = np.array(lam, np.float64)
    if (lams < 0).any():
        raise ValueError(f"lam holds {np.nanmin(lams)}; pass numbers from 0 to inf.")
    return lams
