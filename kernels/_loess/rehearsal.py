"""Making sure that the C function never waits for the GIL, which its caller may be holding."""

import ctypes
from typing import Any

import numpy as np


def rehearse(loess: Any) -> Any:
    """Take every path of the C function once, so that `_linking` has all its addresses."""
    for rows in 100, 4000:  # Small fits have a path of their own.
        x = np.floor(np.arange(rows) * 0.9) % (rows // 2) * 1e-9
        x = np.sort(x + np.arange(rows) // (rows // 2))  # Ties, and clusters for the second path.
        y, fitted = np.sin(np.arange(rows)), np.empty(rows)
        y[1] = np.nan
        x_at, y_at, out = (
            a.ctypes.data_as(ctypes.POINTER(ctypes.c_double)) for a in (x, y, fitted)
        )
        loess.ctypes(rows, x_at, y_at, None, 0.9, 2, 1, out, None)
    return loess
