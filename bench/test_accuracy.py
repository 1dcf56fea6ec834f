"""The spline against a high-precision solve, at a size too slow for the test suite."""

import numpy as np

import fastsmooth as fs
from tests.spline.oracles import layout, precise_spline

from .report import markdown, rewrite

ROWS = 1_000_000
TARGETS = {"Interpolation": ROWS, "df 100,000": 1e5, "df 12": 12, "df 2.001": 2.001}


def test_a_million_rows_keep_their_digits():
    table = [["Fit · leverage", *TARGETS]]
    for name in "even", "uniform", "heavy-tailed", "clustered":
        rng = np.random.default_rng(0)
        x = layout(name, ROWS, rng)
        y = np.sin(np.linspace(0, 9, ROWS)) + 0.3 * rng.standard_normal(ROWS)
        table.append([f"{name} x"])
        for df in TARGETS.values():
            fit = fs.spline(x, y, df=min(df, np.unique(x).size))
            right = precise_spline(x, y, np.ones(ROWS), fit.lam, bits=384)
            errors = (fit.fitted - right.fitted) / np.ptp(y), fit.leverage / right.leverage - 1
            assert np.abs(errors).max() < 1e-9
            table[-1].append(" · ".join(f"{np.abs(error).max():.0e}" for error in errors))
    rewrite("Spline accuracy", markdown(table))
