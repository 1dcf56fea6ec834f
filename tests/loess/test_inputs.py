"""Awkward inputs, errors and invariances of local regression."""

import os
import pickle
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from fastsmooth import loess

RNG = np.random.default_rng(0)
X = np.linspace(0, 1, 100)
Y = np.sin(6 * X) + 0.3 * RNG.standard_normal(100)
OTHER = RNG.standard_normal(100)
KINDS = {
    "curve": lambda x, y, **options: loess(x, y, **options),
    "surface": lambda x, y, **options: loess(np.column_stack([x, OTHER]), y, **options),
    "varying": lambda x, y, **options: loess(x, y, varying=OTHER, **options),
}
each_kind = pytest.mark.parametrize("smooth", KINDS.values(), ids=KINDS)


def test_ties_that_fill_the_window_give_their_mean():
    x = np.repeat(np.arange(6.0), 5)
    fit = loess(x, x**2 + np.tile([-2, -1, 0, 1, 2], 6), span=0.15, degree=1)
    assert_allclose(fit.fitted, x**2, atol=1e-12)
    assert_allclose(fit.leverage, 0.2)
    assert_allclose(fit([2.2, 2.5, 2.8]), [4, 6.5, 9])


@pytest.mark.parametrize("degree", [0, 1, 2])
def test_a_window_of_no_width(degree):
    x = np.r_[np.zeros(80), 1:21]
    fit = loess(x, x + np.tile([-1, 1], 50), span=0.3, degree=degree)
    assert_allclose(fit.fitted[:80], 0, atol=1e-12)
    assert np.isfinite([fit.fitted, fit.se(), fit(x + 0.4)]).all()


def test_too_few_distinct_x_drop_a_degree():
    x = np.repeat(np.arange(6.0), 5)
    assert_allclose(loess(x, x**2, span=0.4)([2.4, 2.5]), [6, 6.5])


def test_rounding_of_a_grid_does_not_change_the_degree():
    steps, y = np.arange(50.0), Y[:50]
    expected = loess(steps, y, span=4 / 50)(steps[2:-2] + 0.5)
    assert_allclose(
        loess(steps / 10, y, span=4 / 50)((steps[2:-2] + 0.5) / 10), expected, atol=1e-12
    )


def test_a_window_without_robustness_weight_takes_the_nearest_rows():
    x, y = np.arange(100.0), 0.01 * OTHER
    y[40:60] = 50 * (-1.0) ** np.arange(20)
    fit = loess(x, y, span=0.1, degree=1, robust=1)
    kept = np.flatnonzero(fit.robustness_weights)
    assert fit.fitted[48] == pytest.approx(y[kept[np.abs(kept - 48).argmin()]])


def test_robust_passes_stop_at_a_scale_of_zero():
    x = np.arange(30.0)
    assert_allclose(loess(x, 100 * (x == 15), span=0.3, degree=1, robust=3)(15), 21.579616)
    assert_allclose(loess(x, 3 * x + 2, span=0.2, degree=1, robust=3)(x + 0.5), 3 * x + 3.5)


def test_the_default_is_not_robust():
    y = np.arange(1000) % 10 == 3
    assert loess(np.arange(1000), y).fitted.mean() == pytest.approx(0.1, abs=0.002)


@pytest.mark.parametrize("options", [{}, {"span": 0.05}, {"span": 1, "robust": 3}, {"degree": 1}])
@pytest.mark.parametrize("n", [2, 3, 4, 20])
def test_tiny_input_on_a_line(n, options):
    x = np.arange(n)
    assert_allclose(loess(x, 2 * x + 1, **options).fitted, 2 * x + 1)


def test_two_distinct_x_give_the_line():
    assert_allclose(loess([0, 0, 1], [0, 2, 3], span=0.3)([-1, 0.25, 2]), [-1, 1.5, 5])


def test_missing_rows_and_extrapolation():
    x = np.arange(20.0)
    gap = x == 7
    for y, w in (np.where(gap, np.nan, 2 * x + 1), None), (np.where(gap, 1e3, 2 * x + 1), ~gap):
        fit = loess(x, y, weights=w, span=0.5, degree=1)
        assert_allclose(fit.fitted, 2 * x + 1)
        assert_allclose(fit([-5, 25, np.nan]), [-9, 51, np.nan])
        assert "n=19 (1 row left out)" in repr(fit)


def test_dates_and_labels():
    days = pd.Series(pd.date_range("2020-01-01", periods=100, tz="Europe/Oslo", freq="24h"))
    fit, plain = loess(days, pd.Series(Y, name="y"), span=0.3), loess(X, Y, span=0.3)
    pd.testing.assert_series_equal(fit.fitted, pd.Series(plain.fitted, name="y"))
    assert_allclose(fit(days[:3], deriv=1) * 99 * 86400, plain(X[:3], deriv=1))


@each_kind
@pytest.mark.parametrize("scale", [1e-150, 1e150])
def test_extreme_units(smooth, scale):
    w = 1 + X
    plain, fit = smooth(X, Y, weights=w), smooth(X * scale, Y * scale, weights=w * scale)
    assert fit.span == plain.span
    assert_allclose(fit.fitted / scale, plain.fitted, atol=1e-9)
    assert_allclose(fit.se() / scale, plain.se(), rtol=1e-8)
    assert_allclose(fit.sigma / scale**1.5, plain.sigma, rtol=1e-8)


@each_kind
def test_constant_y_and_a_large_offset(smooth):
    flat = smooth(X, np.full(100, 0.1), robust=2)
    assert_array_equal(flat.fitted, 0.1)
    assert_array_equal(flat.band(), 0.1)
    assert_allclose(
        smooth(X, Y + 1e9, span=0.5).fitted - 1e9, smooth(X, Y, span=0.5).fitted, atol=5e-7
    )


@each_kind
def test_pickling(smooth):
    fit = smooth(X, Y, span=0.5, robust=1)
    for _ in range(2):  # Before and after the lazy parts exist.
        copy = pickle.loads(pickle.dumps(fit))
        assert_array_equal(copy.band(), fit.band())
        assert (repr(copy), copy.sigma) == (repr(fit), fit.sigma)


@each_kind
@settings(max_examples=25)
@given(
    seed=st.integers(0, 10**6),
    levels=st.sampled_from([3, 20, 10**9]),
    span=st.floats(0.3, 1.5),
    degree=st.integers(0, 2),
    a=st.sampled_from([-8.0, 2.0**-20, 1024.0]),
    c=st.floats(0.01, 100),
)
def test_invariances(smooth, seed, levels, span, degree, a, c):
    rng = np.random.default_rng(seed)
    x, w = rng.integers(levels, size=100), rng.uniform(0.1, 3, 100)
    options = {"span": span, "degree": degree}
    fit = smooth(x, Y, weights=w, **options)
    moved = smooth(a * (x + 77), c * Y - 5, weights=c * w, **options)
    assert_allclose((moved.fitted + 5) / c, fit.fitted, atol=1e-7)
    assert_allclose(moved.leverage, fit.leverage, atol=1e-7)
    assert (fit.leverage > 0).all()
    assert (fit.leverage < 1 + 1e-7).all()


def test_row_order_and_zero_weights_change_nothing():
    x, order = X.round(1), np.random.default_rng(1).permutation(100)
    fit = loess(x, Y, robust=2)
    assert_allclose(loess(x[order], Y[order], robust=2).fitted, fit.fitted[order], atol=1e-12)
    padded = loess(np.r_[x, X], np.r_[Y, OTHER], weights=np.repeat([2, 0], 100), robust=2)
    assert_allclose(padded.fitted[:100], fit.fitted, atol=1e-12)


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"span": 0}, ValueError, "span is 0"),
        ({"span": np.nan}, ValueError, "span is nan"),
        ({"span": "wide"}, TypeError, "span is a str"),
        ({"df": 2.5}, ValueError, "df is 2.5; pass a number from 3 to 100"),
        ({"df": 5, "span": 0.3}, ValueError, "span and df"),
        ({"criterion": "reml"}, ValueError, "criterion is 'reml'"),
        ({"degree": 3}, ValueError, "degree is 3"),
        ({"robust": -1}, ValueError, "robust is -1"),
        ({"robust": 0.5}, TypeError, "robust is a float"),
        ({"x": [], "y": []}, ValueError, "no usable row"),
        ({"x": [1], "y": [1]}, ValueError, "one distinct value"),
        ({"x": np.ones((100, 5))}, ValueError, "at most 4 predictors"),
        ({"x": np.column_stack([X, X * 0])}, ValueError, r"x\[:, 1\] has one distinct value"),
        ({"x": np.ones((100, 2)), "varying": X}, ValueError, "pass one predictor"),
        ({"varying": X[:5]}, ValueError, "varying has 5 values for 100 rows"),
        ({"varying": np.column_stack([Y, 2 * Y + 1])}, ValueError, "is a combination"),
    ],
)
def test_errors_name_their_cause(options, error, message):
    with pytest.raises(error, match=message):
        loess(**{"x": X, "y": Y} | options)


def test_kernels_run_as_plain_python():
    script = """
import numpy as np
from fastsmooth import loess
x = np.linspace(0, 1, 500) ** 3
fit = loess(x, np.sin(9 * x), span=0.9)
both = loess(np.column_stack([x, np.cos(99 * x)])[::20], x[::20] ** 3, span=0.9)
print(fit.df, fit.fitted[7], fit(5.0), fit.sigma, both.sigma)
many = loess(x[::20], np.sin(np.outer(x[::20], range(70))), span=0.5)
groups = loess(-x[::9], np.sin(99 * x[::9]), by=np.arange(56) % 2, df=5, robust=1)
print(many.fitted[3, 9], *many.band(0.5)[0][1:3], *groups.se(-0.5))
"""
    environment = os.environ | {"NUMBA_DISABLE_JIT": "1"}
    run = subprocess.run([sys.executable, "-c", script], env=environment, capture_output=True)
    assert run.returncode == 0, run.stderr.decode()
    printed = []
    exec(script, {"print": lambda *values: printed.extend(values)})
    assert_allclose(np.array(run.stdout.split(), float), printed, rtol=1e-8)
