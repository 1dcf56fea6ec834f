"""Windows of a given width, and derivatives with their standard errors."""

import datetime
import pickle

import dask.array as da
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import fastsmooth as fs
from fastsmooth.kernels._loess.lattice import lattice_for

from .oracles import LAYOUTS, bandwidth, window_rows


def wave(n, seed=0, layout="uniform"):
    rng = np.random.default_rng(seed)
    x = np.sort(LAYOUTS[layout](rng, n))
    return x, np.sin(9 * np.arange(n) / n) + 0.3 * rng.standard_normal(n), rng


def assert_dense(fit, x, y, w, points, rows_of):
    used = w * fit.robustness_weights
    for deriv in range(fit.degree + 1):
        rows = rows_of(used, deriv)
        errors = np.sqrt((rows**2 / w).sum(axis=1))
        size = np.maximum(errors * np.sqrt(np.median(w)), np.ptp(x) ** -deriv)
        assert_allclose((fit(points, deriv) - rows @ y) / size, 0, atol=1e-8)
        assert_allclose(
            fit.se(points, deriv), np.where(errors, fit.sigma * errors, np.inf), rtol=1e-6
        )


@pytest.mark.parametrize("layout", ["uniform", "even", "far from 0", "ties", "massive tie"])
@pytest.mark.parametrize(("share", "degree", "robust"), [(0.12, 2, 0), (0.3, 1, 2), (4.0, 0, 0)])
def test_a_window_matches_a_dense_solve(layout, share, degree, robust):
    x, y, rng = wave(700, 1, layout)
    w, width = rng.uniform(0.2, 5, x.size), share * np.ptp(x)
    fit = fs.loess(x, y, window=width, degree=degree, robust=robust, weights=w, noise="white")
    matrix = window_rows(x, w, x, width, degree)
    assert_allclose(fit.leverage, matrix.diagonal(), rtol=1e-9)
    if not robust:
        assert_allclose(fit.fitted, matrix @ y, atol=1e-10)
        residual_trace = np.sum((np.eye(x.size) - matrix) ** 2)
        assert fit.sigma**2 == pytest.approx(w @ fit.residuals**2 / residual_trace, rel=1e-8)
    points = np.append(x[::9], rng.uniform(x[0] - width, x[-1] + width, 300))
    assert_dense(fit, x, y, w, points, lambda v, d: window_rows(x, v, points, width, degree, d))


@pytest.mark.parametrize(("n", "span"), [(60, 0.2), (900, 0.1), (900, 0.7)])
def test_derivatives_at_a_span_match_a_dense_solve(n, span):
    x, y, rng = wave(n, 2)
    w = rng.uniform(0.2, 5, n)
    fit = fs.loess(x, y, span=span, weights=w, noise="white")
    for points in x, np.array([0.4]):

        def rows_of(used, deriv, points=points):
            widths = [2 * bandwidth(np.abs(x - point), span) for point in points]
            pairs = zip(points, widths, strict=True)
            return np.vstack([window_rows(x, used, [at], width, 2, deriv) for at, width in pairs])

        assert_dense(fit, x, y, w, points, rows_of)


@pytest.mark.parametrize("layout", ["uniform", "even", "normal", "far from 0", "massive tie"])
def test_wide_windows_are_as_accurate_on_a_lattice(layout):
    x, y, rng = wave(150_000, 3, layout)
    y[500::1000] += 30
    w, width = np.exp(2 * rng.standard_normal(x.size)), 0.2 * np.ptp(x)
    picks = np.append(rng.integers(x.size, size=12), [0, 1, x.size - 1])
    for options in {"degree": 1}, {"weights": w, "robust": 1}:
        fit = fs.loess(x, y, window=width, **options)
        assert lattice_for(fit._smoother.window, x.size).size
        used = fit.robustness_weights * options.get("weights", 1.0)
        for deriv, values in enumerate([fit.fitted, fit(x, 1)]):
            exact = window_rows(x, used, x[picks], width, fit.degree, deriv) @ y
            assert_allclose(values[picks], exact, rtol=1e-9, atol=1e-9 * (10 / width) ** deriv)
    before = fs.set_threads(1)
    alone = fs.loess(x, y, window=width, **options).fitted
    fs.set_threads(before)
    assert_array_equal(alone, fit.fitted)
    assert (fs.loess(x, np.full(x.size, 0.1), window=width).fitted == 0.1).all()


@pytest.mark.parametrize("smoothness", [{"span": 0.2}, {"window": 2.0}, {}])
def test_an_acceleration_is_right_at_the_ends(smoothness):
    t = 10 * wave(400)[0]
    fit = fs.loess(t, 3 + 20 * t - 9.81 / 2 * t**2, **smoothness)
    assert_allclose(fit(deriv=2), -9.81, rtol=1e-8)
    assert_allclose([fit(float(t[0]), deriv=2), fit(11.0, deriv=2)], -9.81, rtol=1e-8)


@pytest.mark.parametrize("deriv", [1, 2])
def test_bands_for_a_derivative_hold_at_the_default_span(deriv):
    x, _, rng = wave(300)
    y, points = np.sin(9 * x)[:, None] + 0.3 * rng.standard_normal((300, 60)), np.linspace(0, 1, 40)
    fits, truth = fs.loess(x, y), 9**deriv * np.sin(9 * points + deriv * np.pi / 2)[:, None]
    lower, upper = fits.band(points, deriv=deriv)
    assert 0.9 < np.mean((lower < truth) & (truth < upper)) < 0.999
    assert np.mean(((lower < truth) & (truth < upper))[[0, -1]]) > 0.85
    assert_allclose(fits[7].band(points[::-1], deriv=deriv)[0], lower[::-1, 7], rtol=1e-6)


def test_dates_take_a_duration():
    _, y, rng = wave(300)
    days = np.sort(rng.choice(700, 300, replace=False))
    dates, plain = (
        pd.Timestamp("2020-01-01") + pd.to_timedelta(days, "D"),
        fs.loess(days, y, window=30),
    )
    for width in "30D", datetime.timedelta(30), np.timedelta64(720, "h"), pd.Timedelta("30D"):
        fit = fs.loess(dates, y, window=width)
        assert_allclose(fit.fitted, plain.fitted, atol=1e-11)
    assert_allclose(fit.se(dates[50:99], 2) * 86400.0**2, plain.se(days[50:99], 2), rtol=1e-6)
    assert fit.window == fit.path["window"][0] == 30 * 86400
    assert np.isnan(fit.span)
    assert "window=30," in repr(plain)
    assert_array_equal(pickle.loads(pickle.dumps(fit))(dates), fit(dates))


def test_refusals_name_their_cause():
    x, y, _ = wave(50)
    for width in 0, -1, np.nan, np.inf, "30D", [1, 2]:
        with pytest.raises((TypeError, ValueError), match="window"):
            fs.loess(x, y, window=width)
    with pytest.raises(TypeError, match="timedelta"):
        fs.loess(pd.date_range("2020", periods=50), y, window=30)
    with pytest.raises(ValueError, match="window"):
        fs.loess(x, y, window=0.3, span=0.3)
    with pytest.raises(ValueError, match=r"window.*one series"):
        fs.loess(np.column_stack([x, y]), y, window=0.3)
    for fit in fs.loess(x, y, degree=1), fs.loess(x, np.column_stack([y, y]), degree=1):
        for method in fit, fit.se, fit.band:
            with pytest.raises(ValueError, match="deriv"):
                method(x, deriv=2)


def test_a_window_of_one_row_returns_it_and_knows_no_slope():
    x, y, _ = wave(40)
    for width in 1e-9, 1e-320:
        assert_allclose(fs.loess(x, y, window=width).fitted, y, atol=1e-14)
    assert_allclose(fs.loess(x, y, window=1e300).fitted, np.polyval(np.polyfit(x, y, 2), x))
    fit = fs.loess(np.append(x, 5.0), np.append(y, 0.5), window=0.4)
    assert fit.fitted[-1] == pytest.approx(0.5)
    assert fit.se(5.0, deriv=1) == np.inf


@given(st.integers(0, 10**6), st.floats(0.3, 40), st.sampled_from([1, 2]))
def test_sparse_windows_and_gaps_stay_near_the_data(seed, rows_in_a_window, degree):
    rng = np.random.default_rng(seed)
    x = np.cumsum(rng.exponential(size=150) * np.where(rng.random(150) < 0.03, 60, 1))
    y = np.sin(x / 30) + 0.2 * rng.standard_normal(150)
    curve = fs.loess(x, y, window=rows_in_a_window, degree=degree)(np.linspace(x[0], x[-1], 5000))
    assert np.abs(curve - y.mean()).max() < np.ptp(y) + 2 * y.std()


def test_a_short_stretch_of_too_few_rows_is_found():
    x, y = np.array([-0.49, 0.0, 1e-4, 1.0, 1.53]), np.array([0.2, 0.0, 1.0, 0.5, 0.3])
    curve = fs.loess(x, y, window=2.0)(np.linspace(0, 1, 10_001))
    assert np.abs(curve).max() < 1.5


def test_a_gap_wider_than_the_window_is_a_chord_with_a_wide_band():
    x = np.r_[0:50, 70:120].astype(float)
    y = np.sin(x / 9) + 0.05 * np.random.default_rng(0).standard_normal(100)
    fit, points = fs.loess(x, y, window=15), np.linspace(50, 69, 20)
    assert_allclose(fit(points), np.interp(points, x, fit.fitted))
    for deriv in range(3):
        lower, upper = fit.band(points, deriv=deriv)
        truth = np.sin(points / 9 + deriv * np.pi / 2) / 9**deriv
        assert ((lower < truth) & (truth < upper)).all()


@pytest.mark.parametrize(
    "settings", [{"window": 0.25}, {"window": 0.4, "robust": 2}, {"span": 0.3}]
)
def test_many_series_equal_single_fits(settings):
    x, _, rng = wave(150)
    y = np.sin(np.outer(x, rng.uniform(1, 9, 60))) + 0.2 * rng.standard_normal((150, 60))
    y[:, 1] += np.exp(4 * x) / 20 * rng.standard_normal(150)
    y[:, 2] += np.convolve(rng.standard_normal(153), np.ones(4), "valid")
    y[40:100, 3] = y[rng.random(150) < 0.3, 4] = np.nan
    fits, points = fs.loess(x, y, **settings), np.linspace(-0.1, 1.1, 50)
    for s in range(6):
        one = fs.loess(x, y[:, s], **settings)
        assert_allclose(fits.fitted[:, s], one.fitted, atol=1e-9)
        assert_allclose(fits[s].fitted, one.fitted, atol=1e-9)
        assert_allclose([fits.df[s], fits.span[s]], [one.df, one.span])
        for deriv in range(3):
            band = np.array(fits.band(points, deriv=deriv))[..., s]
            assert_allclose(band, one.band(points, deriv=deriv), rtol=1e-6, atol=1e-7)
    grouped = fs.loess(np.tile(x, 60), y.T.ravel(), by=np.arange(60).repeat(150), **settings)
    assert_allclose(grouped.fitted, fits.fitted.T.ravel(), atol=1e-9)
    lazy = fs.loess(x, da.from_array(y, (150, 25)), **settings)
    assert_allclose(lazy.se(points, deriv=2).compute(), fits.se(points, deriv=2), rtol=1e-6)


def test_a_cube_takes_a_duration():
    y = np.random.default_rng(0).standard_normal((3, 90))
    cube = xr.DataArray(y, {"time": pd.date_range("2020", periods=90)}, ("site", "time"))
    expected = fs.loess(np.arange(90), y, axis=1, window=30).fitted
    for data in cube, cube.chunk(site=2):
        assert_allclose(fs.loess(None, data, dim="time", window="30D").fitted, expected, atol=1e-11)
