"""The compiled layer, callable from your own `@njit` code, inside `prange` too.

The names exported here are stable. Each fit takes one series, with these preconditions:

- x is finite and sorted; ties are fine. y is as long as x, and NaN where it is missing.
- `weights`, if given, are as long as x, finite and not negative.
- `out`, if given, is contiguous float64, as long as x, and overlaps no input.
- At least two distinct x have a y and a weight above 0.

Contiguous float64 input is used where it lies, and any other numeric array is copied. A fit that
cannot be made does not raise: its `status` is negative and its results are NaN. No call starts a
thread when made from compiled code.
"""

from typing import TYPE_CHECKING, Any

from ._exports import export_on_demand
from ._status import BAD_SETTING, BAD_VALUE, NOT_SORTED, OK, TOO_FEW_X, UNEQUAL_LENGTHS

if TYPE_CHECKING:
    from ._c import loess_cfunc, spline_cfunc
    from ._loess.embedded import LoessResult, loess_at, loess_auto, loess_df, loess_span, loess_work
    from ._spline.embedded import (
        SplineResult,
        spline_at,
        spline_auto,
        spline_curve,
        spline_df,
        spline_lam,
        spline_leverage,
        spline_work,
    )
    from ._spline.path import GCV, LOOCV, REML

__all__ = [
    "BAD_SETTING",
    "BAD_VALUE",
    "GCV",
    "LOOCV",
    "NOT_SORTED",
    "OK",
    "REML",
    "TOO_FEW_X",
    "UNEQUAL_LENGTHS",
    "LoessResult",
    "SplineResult",
    "loess_at",
    "loess_auto",
    "loess_cfunc",
    "loess_df",
    "loess_span",
    "loess_work",
    "spline_at",
    "spline_auto",
    "spline_cfunc",
    "spline_curve",
    "spline_df",
    "spline_lam",
    "spline_leverage",
    "spline_work",
]
_HOMES = {
    "._c": ("loess_cfunc", "spline_cfunc"),
    "._loess.embedded": tuple(name for name in __all__ if name.lower().startswith("loess")),
    "._spline.embedded": tuple(name for name in __all__ if name.lower().startswith("spline")),
    "._spline.path": ("GCV", "LOOCV", "REML"),
}


def __getattr__(name: str) -> Any:
    return export_on_demand(globals(), _HOMES, name)


def __dir__() -> list[str]:
    return __all__
