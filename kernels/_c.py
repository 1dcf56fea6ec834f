"""The two basic fits as C functions. Each is compiled when it is first asked for."""

import ctypes
from functools import cache
from typing import Any

import numpy as np
from numba import carray, types

from ._jit import Floats, c_function, portable
from ._loess.embedded import loess_span
from ._spline.embedded import spline_lam
from ._status import TOO_FEW_X

_INT, _FLOAT, _ARRAY = types.int64, types.float64, types.CPointer(types.float64)
_ROWS, _RESULTS = (_INT, _ARRAY, _ARRAY, _ARRAY), (_ARRAY, _ARRAY)


@portable
def _unless_null(pointer: Any, size: int) -> Floats:
    values: Floats = carray(pointer, size)
    return values[: size if values.ctypes.data else 0]


@portable
def _report(fit: Any, df: Any) -> int:
    _unless_null(df, 1).fill(fit.df)
    return fit.status  # type: ignore[no-any-return]


def _spline(n: int, x: Any, y: Any, weights: Any, lam: float, fitted: Any, df: Any) -> int:
    if n < 2:
        return TOO_FEW_X
    fit = spline_lam(carray(x, n), carray(y, n), lam, _unless_null(weights, n), carray(fitted, n))
    return _report(fit, df)


def _loess(
    n: int,
    x: Any,
    y: Any,
    weights: Any,
    span: float,
    degree: int,
    robust: int,
    fitted: Any,
    df: Any,
) -> int:
    if n < 2:
        return TOO_FEW_X
    w, out = _unless_null(weights, n), carray(fitted, n)
    return _report(loess_span(carray(x, n), carray(y, n), span, degree, robust, w, out), df)


def _rehearsed(function: Any, *settings: float) -> Any:
    """Take every path of a C function once, so that `_linking` has all its addresses.

    It would otherwise need the GIL for them, which the thread that starts C threads may hold.
    """
    for rows in 100, 4000:  # Small fits have a path of their own.
        x = np.floor(np.arange(rows) * 0.9) % (rows // 2) * 1e-9
        x = np.sort(x + np.arange(rows) // (rows // 2))  # Ties, and clusters for the second path.
        y, fitted = np.sin(np.arange(rows)), np.empty(rows)
        y[1], y[-3:] = np.nan, np.nan  # A gap, and an end to bridge.
        x_at, y_at, out = (
            a.ctypes.data_as(ctypes.POINTER(ctypes.c_double)) for a in (x, y, fitted)
        )
        function.ctypes(rows, x_at, y_at, None, *settings, out, None)
    return function


@cache
def spline_cfunc() -> Any:
    """`spline_lam` as a Numba `cfunc`, whose `address` is a pointer to

        int64_t spline(int64_t n, const double *x, const double *y, const double *weights,
                       double lam, double *fitted, double *df);

    It returns the status. `weights` and `df` may be NULL.
    """
    return _rehearsed(c_function(_spline, _INT(*_ROWS, _FLOAT, *_RESULTS)), 1.0)


@cache
def loess_cfunc() -> Any:
    """`loess_span` as a Numba `cfunc`, whose `address` is a pointer to

        int64_t loess(int64_t n, const double *x, const double *y, const double *weights,
                      double span, int64_t degree, int64_t robust, double *fitted, double *df);

    It returns the status. `weights` and `df` may be NULL.
    """
    return _rehearsed(c_function(_loess, _INT(*_ROWS, _FLOAT, _INT, _INT, *_RESULTS)), 0.9, 2, 1)
