"""Properties that hold for every smoother and model, on generated data."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import fastsmooth as fs

from .spline.oracles import layout


def model(formula):
    return lambda x, y, weights: fs.gam(formula, {"x": x, "y": y}, weights=weights)


def smoother(function, **options):
    return lambda x, y, weights: function(x, y, weights=weights, **options)


LINEAR = {
    "spline at df": smoother(fs.spline, df=3.5),
    "loess at span": smoother(fs.loess, span=0.8, degree=1),
    "natural spline": model("y ~ ns(x, 2)"),
    "s()": model("y ~ s(x, 2)"),
    "lo()": model("y ~ lo(x, span=0.8)"),
}
CHOSEN = {
    "spline by LOOCV": smoother(fs.spline),
    "spline by GCV": smoother(fs.spline, criterion="gcv"),
    "spline by REML": smoother(fs.spline, criterion="reml"),
    "loess by LOOCV": smoother(fs.loess),
    "robust loess": smoother(fs.loess, span=0.8, degree=1, robust=2),
}
METHODS = LINEAR | CHOSEN
any_method, linear_method = (pytest.mark.parametrize("name", names) for names in (METHODS, LINEAR))
few = settings(max_examples=15)
factors = st.sampled_from([-1e150, -3.7, 1e-150, 1e-7, 0.3, 1e12])


@st.composite
def series(draw):
    rng, n = np.random.default_rng(draw(st.integers(0, 2**16))), draw(st.integers(30, 400))
    x = layout(draw(st.sampled_from(["even", "uniform", "heavy-tailed"])), n, rng)
    x = np.repeat(x[::3], 3)[:n] if draw(st.booleans()) else x
    y = np.sin(np.linspace(0, 6, n)) + draw(st.sampled_from([0.05, 1])) * rng.standard_normal(n)
    return x, y, rng.uniform(0.1, 2, n) if draw(st.booleans()) else np.ones(n)


def fitted(name, x, y, w):
    return np.asarray(METHODS[name](x, y, w).fitted)


def assert_close(actual, expected):
    assert_allclose(actual, expected, atol=1e-6, rtol=0, equal_nan=False)


@any_method
@few
@given(series())
def test_row_order_changes_nothing(name, data):
    order = np.random.default_rng(0).permutation(data[0].size)
    assert_close(fitted(name, *(column[order] for column in data)), fitted(name, *data)[order])


@any_method
@few
@given(series(), factors, st.floats(-100, 100))
def test_the_units_and_origin_of_x_change_nothing(name, data, scale, shift):
    x, y, w = data
    assert_close(fitted(name, scale * (x + shift), y, w), fitted(name, x, y, w))


@any_method
@few
@given(series(), factors)
def test_the_scale_of_the_weights_changes_nothing(name, data, scale):
    x, y, w = data
    assert_close(fitted(name, x, y, abs(scale) * w), fitted(name, x, y, w))


@any_method
@few
@given(series(), factors, st.floats(-1e4, 1e4))
def test_the_fit_follows_the_units_and_origin_of_y(name, data, scale, shift):
    x, y, w = data
    assert_close(fitted(name, x, scale * (y + shift), w) / scale - shift, fitted(name, x, y, w))


@any_method
@few
@given(series(), st.integers(2, 9))
def test_a_weight_of_zero_is_a_row_left_out(name, data, every):
    x, y, w = data
    kept = np.arange(x.size) % every > 0
    with_zeros = fitted(name, x, np.where(kept, y, 1e9), w * kept)
    assert_close(with_zeros[kept], fitted(name, x[kept], y[kept], w[kept]))


@any_method
@few
@given(
    series(), st.sampled_from([0, 1]), st.sampled_from([0, -3.7, 1e-150]), st.sampled_from([0, 24])
)
def test_lines_and_constants_are_kept_whatever_the_weights(name, data, slope, level, decades):
    x, _, w = data
    y = slope * x / np.ptp(x) + level
    spread = 10 ** (decades * np.random.default_rng(0).uniform(-0.5, 0.5, x.size))
    assert_close(fitted(name, x, y, w * spread), y)


@linear_method
@few
@given(series())
def test_a_given_smoothness_makes_the_fit_linear_in_y(name, data):
    x, y, w = data
    assert_close(fitted(name, x, y + y**2, w), fitted(name, x, y, w) + fitted(name, x, y**2, w))
