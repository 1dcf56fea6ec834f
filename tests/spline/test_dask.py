"""Dask arrays give what arrays in memory give."""

import dask.array as da
import numpy as np
import pytest
import xarray as xr
from distributed import Client, LocalCluster
from numpy.testing import assert_allclose

import fastsmooth as fs

from .oracles import LAYOUTS, layout

CHUNKS = 0, 1, 1, 700, 0, 0, 2, 5000, 3, 293, 0


def series(name="uniform"):
    rng = np.random.default_rng(0)
    x = layout(name, 6000, rng)
    x[700:706] = x[700]  # Ties across two boundaries.
    y = np.sin(np.linspace(0, 9, 6000)) + 0.3 * rng.standard_normal(6000)
    y[0], y[702:704], x[50] = np.nan, np.nan, np.nan
    return x, y, rng.integers(4, size=6000) * 0.5


def lazy(values, chunks=CHUNKS):
    return da.from_array(values, chunks=(chunks,))


def assert_same(chunked, whole, atol):
    assert isinstance(chunked.fitted, da.Array)
    for name in "fitted", "residuals", "leverage":
        assert_allclose(
            getattr(chunked, name).compute(), getattr(whole, name), atol=atol, rtol=atol
        )
    assert chunked.n == whole.n
    assert chunked.df == pytest.approx(whole.df, rel=100 * atol)


@pytest.mark.parametrize("name", LAYOUTS)
def test_chunks_join_exactly_at_any_lam(name):
    x, y, w = series(name)
    for lam in 0, *(np.nanmax(x) - np.nanmin(x)) ** 3 * np.logspace(-30, 5, 6), np.inf:
        chunked = fs.spline(lazy(x), lazy(y), weights=lazy(w), lam=lam)
        assert_same(chunked, fs.spline(x, y, weights=w, lam=lam), 1e-9)


@pytest.fixture
def cluster():
    options = {"host": "127.0.0.1", "dashboard_address": None, "threads_per_worker": 1}
    with LocalCluster(n_workers=2, **options) as local, Client(local) as client:
        yield client


@pytest.mark.parametrize("settings", [{"df": 9}, {}, {"criterion": "gcv"}, {"criterion": "reml"}])
def test_every_way_to_set_smoothness(settings):
    x, y, _ = series()
    chunked, whole = fs.spline(lazy(x), lazy(y), **settings), fs.spline(x, y, **settings)
    assert_same(chunked, whole, 1e-6)
    score = "gcv" if "gcv" in settings.values() else "loocv"
    assert getattr(chunked, score) == pytest.approx(getattr(whole, score), rel=1e-9)


@pytest.mark.usefixtures("cluster")
def test_fits_and_searches_on_a_cluster():
    x, y, _ = series()
    assert_same(fs.spline(lazy(x, 999), lazy(y), lam=1e-3), fs.spline(x, y, lam=1e-3), 1e-9)
    assert_same(fs.spline(lazy(x), lazy(y)), fs.spline(x, y), 1e-6)
    matrix = np.column_stack([y, -y, y * y])
    fitted = fs.spline(x, da.from_array(matrix, (1000, 2))).fitted.compute()
    assert_allclose(fitted, fs.spline(x, matrix).fitted, atol=1e-6)


def test_prediction_from_chunks():
    x, y, w = series()
    points = np.array([[2.0, -1.0, x[700]], [np.nan, 0.5, (x[0] + x[1]) / 2], [x[1], x[-1], 0.97]])
    chunked, whole = fs.spline(lazy(x), lazy(y), weights=w, df=9), fs.spline(x, y, weights=w, df=9)
    assert_allclose(chunked(points), whole(points), atol=1e-8)
    assert chunked(0.3) == pytest.approx(whole(0.3))


def test_dates_and_unknown_chunk_sizes():
    y = series()[1]
    x = np.datetime64("2024-01-01", "ns") + np.arange(6000) * np.timedelta64(7, "ns")
    kept = lazy(y) < 1
    chunked = fs.spline(lazy(x)[kept], lazy(y)[kept], df=8)
    assert_same(chunked, fs.spline(x[y < 1], y[y < 1], df=8), 1e-8)


@pytest.mark.parametrize(("row", "where"), [(3000, "inside chunk 7"), (704, "start of chunk 7")])
def test_unsorted_chunks_are_refused(row, where):
    x, y, _ = series()
    x[row] = 0
    with pytest.raises(ValueError, match=f"{where}.*sorted by x"):
        fs.spline(lazy(x), lazy(y), lam=1)


def test_many_series_map_over_blocks():
    rng = np.random.default_rng(1)
    x, (y, w), points = rng.uniform(size=40), rng.uniform(size=(2, 6, 40, 5)), [0.2, 0.5, 2]
    whole = fs.spline(x, y, weights=w, axis=1, df=5)
    blocks = da.from_array(y, ((2, 0, 4), (40,), (3, 2)))
    fits = fs.spline(x, blocks, weights=w, axis=1, df=5)
    for name in "fitted", "leverage", "lam", "n":
        assert_allclose(getattr(fits, name).compute(), getattr(whole, name))
    assert_allclose(fits(points, deriv=1).compute(), whole(points, deriv=1))
    assert_allclose(da.stack(fits.band(points)).compute(), whole.band(points))
    array = xr.DataArray(blocks, {"t": x}, ("a", "t", "b"))
    labelled = fs.spline(None, array, dim="t", weights=w, df=5).fitted
    assert labelled.chunks is not None
    xr.testing.assert_allclose(labelled, array.copy(data=whole.fitted))
    y[2:, :, 3:] = np.nan
    with pytest.warns(RuntimeWarning, match=r"y\[2, :, 3\]"):
        df = fs.spline(x, da.from_array(y, blocks.chunks), axis=1, df=5).df.compute()
    assert np.array_equal(np.isnan(df), np.isnan(y[:, 0]))


def test_lazy_series_report_their_noise():
    rng, x = np.random.default_rng(0), np.linspace(0, 1, 1500)
    shocks = rng.standard_normal((1500, 3))
    shocks[:, 1], shocks[:, 2] = (
        np.convolve(shocks[:, 1], 0.7 ** np.arange(30), "same"),
        x * shocks[:, 2],
    )
    y = np.sin(5 * x)[:, None] + 0.3 * shocks
    lazy, eager = fs.spline(x, da.from_array(y, (1500, 2))).noise, fs.spline(x, y).noise
    assert lazy.kind.compute().tolist() == eager.kind.tolist() == ["white", "correlated", "white"]
    assert lazy.unequal.compute().tolist() == [False, False, True]
    assert np.allclose(lazy.correlation, eager.correlation)
    assert np.allclose(lazy.sd([0.2, 0.9]), eager.sd([0.2, 0.9]))
