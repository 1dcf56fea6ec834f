"""Small inputs of the kinds that break other smoothers."""

import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_allclose

import fastsmooth as fs


def z(n):
    return np.random.default_rng(0).standard_normal(n)


T = np.linspace(0, 1, 100)
Y = np.sin(6 * T) + 0.3 * z(100)


@pytest.mark.parametrize("scale", [1e-9, 1e-3, 1, 1e6, 1e9])
def test_the_units_of_x_change_nothing(scale):
    fit = fs.spline(scale * T, Y, criterion="gcv")
    assert (round(fit.df, 3), round(fit.gcv, 7)) == (10.812, 0.0852002)
    assert round(fit.lam / scale**3, 8) == 1.7326e-4


@pytest.mark.parametrize("x_scale", [1e-150, 1e150])
@pytest.mark.parametrize("y_scale", [1e-150, 1e150])
@pytest.mark.parametrize("options", [{}, {"df": 9}, {"criterion": "reml"}])
def test_extreme_units(x_scale, y_scale, options):
    fit, plain = fs.spline(x_scale * T, y_scale * Y, **options), fs.spline(T, Y, **options)
    assert_allclose(fit.fitted / y_scale, plain.fitted, atol=1e-8)
    assert_allclose(
        np.divide(fit.band(x_scale * (T + 0.1)), y_scale), plain.band(T + 0.1), atol=1e-7
    )
    with pytest.warns(RuntimeWarning, match="beyond the range"):
        assert fit.lam in (0, np.inf)


def test_df_is_met_or_refused():
    fit = fs.spline(T, Y, df=80)
    assert fit.df == pytest.approx(80, abs=1e-6)
    assert_allclose(fs.spline(T, Y, lam=fit.lam).fitted, fit.fitted, atol=1e-13)
    assert_allclose(fs.spline(T, Y, df=2).fitted, np.polyval(np.polyfit(T, Y, 1), T), atol=1e-13)
    assert np.array_equal(fs.spline(T, Y, df=100).fitted, Y)
    with pytest.raises(ValueError, match="df is 200, but x has 100 distinct"):
        fs.spline(T, Y, df=200)


def test_ties():
    x = np.repeat(np.arange(6.0), 5)
    fit = fs.spline(x, x**2 + np.tile([-2, -1, 0, 1, 2], 6), lam=1)
    right = [-0.315292, 1.195481, 4.119811, 9.119811, 16.195481, 24.684708]
    assert_allclose(fit.fitted, np.repeat(right, 5), atol=5e-7)
    assert_allclose([fit.df, fit.gcv, fit.loocv], [3.917329, 2.712887, 2.727819], atol=5e-7)


@pytest.mark.parametrize("lam", [1e4, 1e10, 1e300, np.inf])
def test_heavy_smoothing_gives_the_line(lam):
    x = np.random.default_rng(1).uniform(size=5000)
    y = x + z(5000)
    assert_allclose(fs.spline(x, y, lam=lam).fitted, np.polyval(np.polyfit(x, y, 1), x), atol=1e-4)


@pytest.mark.parametrize("gap", [1e-9, 1e-12, 1e-15, 0])
def test_near_ties_tend_to_ties(gap):
    x = np.linspace(0, 1, 50)
    y = np.sin(6 * x) + 0.3 * z(50)
    x[25] = x[24] + gap
    fit = fs.spline(x, y, lam=1e-3)
    assert fit(x[24]) == pytest.approx(0.186458, abs=5e-7)
    for deriv in 1, 2:
        around = fit([x[24] - 1e-9, x[24], x[25], x[25] + 1e-9], deriv)
        assert np.ptp(around) < 1e-5


@pytest.mark.parametrize("n", range(5))
@pytest.mark.parametrize("criterion", ["loocv", "gcv", "reml"])
def test_tiny_inputs(n, criterion):
    x = np.arange(float(n))
    if n < 2:
        with pytest.raises(ValueError, match=r"no usable row|one distinct value"):
            fs.spline(x, 2 * x + 1, criterion=criterion)
    else:
        assert_allclose(fs.spline(x, 2 * x + 1, criterion=criterion)([-1, 0.5, 9]), [-1, 2, 19])


@pytest.mark.parametrize("options", [{}, {"lam": 0}, {"lam": 1}, {"df": 2}, {"criterion": "reml"}])
def test_two_distinct_x_give_the_line(options):
    fit = fs.spline([0, 0, 0, 1], [0, 1, 2, 5], **options)
    assert_allclose(fit.fitted, [1, 1, 1, 5])
    assert (fit.df, fit.sigma) == pytest.approx((2, 1))


@pytest.mark.parametrize(("value", "weight"), [(np.nan, 1), (1e3, 0)])
def test_a_missing_row_is_filled(value, weight):
    x, w = np.arange(20.0), np.ones(20)
    y = 2 * x + 1
    y[7], w[7] = value, weight
    assert_allclose(fs.spline(x, y, weights=w).fitted, 2 * x + 1)


def test_extrapolation_is_linear():
    x = np.arange(20.0)
    fit = fs.spline(x, np.sqrt(x), lam=1)
    assert_allclose(fit([30, 100, -10]), [5.657826, 13.912994, -6.770196], atol=5e-7)
    assert not fit([30, -10], deriv=2).any()


def test_standard_errors_take_linear_memory():
    x = np.linspace(0, 1, 1_000_000)
    y = z(x.size)
    fs.spline(T, Y, df=10).se(T)
    tracemalloc.start()
    errors = fs.spline(x, y, df=10).se(x)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 120 * x.size
    assert np.all(errors > 0)


def test_a_df_beyond_what_floats_resolve_is_refused():
    x = np.logspace(-100, 0, 100)
    assert fs.spline(x, Y, df=30).df == pytest.approx(30, abs=1e-6)
    with pytest.raises(ValueError, match="too close to tell apart"):
        fs.spline(x, Y, df=90)
    with pytest.warns(RuntimeWarning, match="series 0, with x too close together"):
        fits = fs.spline(np.r_[x, T], np.r_[Y, Y], df=90, by=np.repeat([0, 1], 100))
    assert np.isnan(fits.fitted).tolist() == [True] * 100 + [False] * 100
