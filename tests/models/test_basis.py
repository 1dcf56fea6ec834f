import pickle
from functools import partial

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from fastsmooth import basis

X = np.array([0.3, 1, 1.7, 2, 2, 3.9, 5.5, 6, 7.25, 8, 9.1, 12])
NEW = [-3, 0.3, 4.4, 12, 15]
LIKE_R = {
    "poly": lambda x: basis.poly(x, 4),
    "bs df": lambda x: basis.bs(x, df=6),
    "bs knots": lambda x: basis.bs(x, knots=[2.5, 7], degree=2),
    "ns df": lambda x: basis.ns(x, df=4),
    "ns boundary": lambda x: basis.ns(x, df=3, boundary=[1, 9]),
}
EVERY_KIND = [basis.poly, basis.cut, basis.bs, basis.ns, basis.truncated_power]
EVERY_KIND.append(partial(basis.fourier, period=5))


def projection(columns):
    q = np.linalg.qr(np.c_[np.ones(len(columns)), columns]).Q
    return q @ q.T


@pytest.mark.parametrize("name", LIKE_R)
def test_equals_r_inside_and_outside_the_data(name, from_r):
    columns = LIKE_R[name](X)
    assert_allclose(np.r_[columns, columns(NEW)], from_r[name], rtol=1e-10, atol=1e-10)


def test_cut_equals_r(wage, from_r):
    assert_array_equal(basis.cut(X, 4).argmax(axis=1) + 1, from_r["cut"])
    steps = basis.cut(wage.age, 4)
    assert steps.levels == ("(17.9,33.5]", "(33.5,49]", "(49,64.5]", "(64.5,80.1]")
    assert_array_equal(steps.sum(axis=0), [750, 1399, 779, 72])
    assert np.isnan(steps([17, 81])).all()


def test_cut_takes_open_ends_and_either_closed_side():
    assert_array_equal(basis.cut([1, 2, 3], [-np.inf, 2, np.inf]).argmax(axis=1), [0, 0, 1])
    assert_array_equal(basis.cut([1, 2, 3], [0, 2, 9], right=False).argmax(axis=1), [0, 1, 1])


def test_knots_can_be_read_back(wage):
    columns = basis.bs(wage.age, df=6)
    assert_array_equal(columns.knots, [33.75, 42, 51])
    assert_array_equal(columns.boundary, [18, 80])


def test_raw_powers_and_waves():
    assert_allclose(basis.poly(X, 3, raw=True), X[:, None] ** [1, 2, 3])
    angle = 2 * np.pi * X / 5
    waves = np.c_[np.sin(angle), np.cos(angle), np.sin(2 * angle), np.cos(2 * angle)]
    assert_allclose(basis.fourier(X, 2, period=5), waves, atol=1e-13)


@settings(derandomize=True, deadline=None, max_examples=25)
@given(st.integers(0, 4), st.integers(1, 5), st.integers(0, 99))
def test_truncated_powers_span_the_b_splines(degree, count, seed):
    x = np.random.default_rng(seed).uniform(-1, 1, 60)
    splines = basis.bs(x, df=degree + count, degree=degree)
    truncated = basis.truncated_power(x, knots=splines.knots, degree=degree)
    assert_allclose(projection(splines), projection(truncated), atol=1e-9)


@pytest.mark.parametrize("mirror", [False, True])
@pytest.mark.parametrize(("function", "df"), [(basis.bs, 6), (basis.ns, 4)])
def test_ties_cost_no_rank(function, df, mirror):
    x = np.r_[np.zeros(70), 1:31]
    columns = function(30 - x if mirror else x, df=df)
    assert np.linalg.matrix_rank(np.c_[np.ones(100), columns]) == df + 1


@pytest.mark.parametrize("function", EVERY_KIND)
def test_a_gap_affects_its_own_row_only(function):
    columns = function(np.r_[np.nan, X], 4)
    assert np.isnan(columns[0]).all()
    assert_array_equal(columns[1:], function(X, 4))


@pytest.mark.parametrize("function", EVERY_KIND)
def test_pickles_with_its_state(function):
    columns = function(X, 4)
    assert_array_equal(pickle.loads(pickle.dumps(columns))(NEW), columns(NEW))
    assert type(columns * 2) is type(columns[:3]) is np.ndarray


@pytest.mark.parametrize("scale", [1e-150, 1e150])
@pytest.mark.parametrize("function", [basis.poly, basis.bs, basis.ns, basis.cut])
def test_units_change_nothing(function, scale):
    assert_allclose(function(X * scale, 4), function(X, 4), atol=1e-12)


def test_dates():
    days = pd.date_range("2020-01-01", periods=29)
    columns = basis.ns(days, df=4)
    assert_allclose(columns, basis.ns(np.arange(29), df=4), atol=1e-13)
    assert columns.knots[0] == np.datetime64("2020-01-08")
    weekly = basis.fourier(days, period=pd.Timedelta(days=7))
    assert_allclose(weekly[:7], weekly[7:14], atol=1e-13)
    assert_array_equal(basis.fourier(days, period="7D"), weekly)
    with pytest.raises(TypeError, match="as a timedelta"):
        basis.fourier(days, period=7)


def test_large_integers_stay_exact():
    ticks = 2**60 + np.arange(1, 9)
    steps = basis.cut(ticks, [-np.inf, 2**60 + 3, np.inf])
    assert_array_equal(steps.argmax(axis=1), np.arange(1, 9) > 3)
    waves = basis.fourier(ticks, period=7)
    assert_allclose(waves, basis.fourier(ticks % 7, period=7), atol=1e-13)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: basis.poly([1, 1, 2], 2), "needs 3 distinct"),
        (lambda: basis.bs(X, df=2), "df is 2"),
        (lambda: basis.bs(X, df=4.5), "whole number"),
        (lambda: basis.ns(X, df=11), "needs 12 distinct"),
        (lambda: basis.ns(X, df=3, knots=[4]), "only one"),
        (lambda: basis.ns(X, knots=[40]), "strictly between"),
        (lambda: basis.cut(X, [1, 1, 2]), "distinct edges"),
        (lambda: basis.fourier(X, 3), "needs its period"),
        (lambda: basis.fourier(X, period=0), "positive"),
        (lambda: basis.poly([np.nan], 1), "no value"),
        (lambda: basis.poly([1, np.inf], 1), "inf"),
    ],
)
def test_refuses(call, message):
    with pytest.raises(ValueError, match=message):
        call()


def test_intervals_of_large_amounts_are_named_in_full():
    assert basis.cut([1, 2], [0, 2500, 19_999]).levels == ("(0,2500]", "(2500,19999]")
