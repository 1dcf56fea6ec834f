"""Local regression of many series gives what each would give alone."""

import pickle

import dask.array as da
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import fastsmooth as fs

SETTINGS = [
    {"span": 0.3},
    {"span": 0.4, "degree": 1, "robust": 3},
    {"span": 2.5, "degree": 0},
    {"df": 6},
    {},
    {"criterion": "gcv", "degree": 1},
    {"robust": 2},
]
POINTS = np.array([0.7, -0.2, np.nan, 0.1, 1.3])


def matrix(n=120, series=40, seed=0):
    rng = np.random.default_rng(seed)
    x = rng.uniform(size=n)
    waves = np.sin(np.outer(x, rng.uniform(1, 20, series))) + 0.3 * rng.standard_t(3, (n, series))
    return x, waves * 10 ** rng.uniform(-1, 1, series), rng


def assert_same(fits, s, rows, one):
    close = {"rtol": 1e-9, "atol": 1e-9 * np.nanmax(np.abs(one.fitted))}
    for name in "fitted", "residuals", "leverage", "robustness_weights":
        assert_allclose(getattr(fits, name)[rows], getattr(one, name), **close)
    for name in "span", "df", "loocv", "gcv", "sigma", "n":
        assert getattr(fits, name)[s] == pytest.approx(getattr(one, name), rel=1e-9)
    assert_allclose(fits(POINTS, deriv=1)[:, s], one(POINTS, deriv=1), **close)
    assert_allclose(fits.se(POINTS)[:, s], one.se(POINTS), rtol=1e-8)
    band = np.array(fits.band(POINTS, 0.9, "prediction"))
    assert_allclose(band[..., s], one.band(POINTS, 0.9, "prediction"), rtol=1e-8)


@pytest.mark.parametrize("settings", SETTINGS)
@pytest.mark.parametrize("weights", ["none", "shared", "own"])
def test_columns_equal_single_fits(settings, weights):
    x, y, rng = matrix(series=300 if weights == "shared" else 40)
    x[5], x[6] = np.nan, x[7]
    y[:, 30:40][rng.uniform(size=(120, 10)) < 0.2] = np.nan
    w = {"none": None, "shared": rng.uniform(0.1, 2, 120), "own": rng.integers(3, size=y.shape)}[
        weights
    ]
    fits = fs.loess(x, y, weights=w, **settings)
    for s in 0, 17, 29, 30, -1:
        one = fs.loess(x, y[:, s], weights=w[:, s] if weights == "own" else w, **settings)
        assert_same(fits, s, np.s_[:, s], one)


@pytest.mark.parametrize("settings", SETTINGS)
def test_groups_equal_single_fits(settings):
    rng = np.random.default_rng(1)
    labels = rng.permutation(np.repeat(list("dcbae"), [25, 40, 300, 31, 9000]))
    x, w = rng.uniform(size=(2, labels.size))
    y = np.sin(7 * x) + 0.3 * rng.standard_normal(x.size)
    y[::17] = np.nan
    fits = fs.loess(x, y, weights=w, by=labels, **settings)
    assert list(fits.groups) == list("abcde")
    for s, label in enumerate("abcde"):
        rows = labels == label
        one = fs.loess(x[rows], y[rows], weights=w[rows], **settings)
        assert_same(fits, s, rows, one)
        assert_allclose(fits.se(x, by=labels)[rows], one.se(), rtol=1e-8)
        assert fits[label].span == one.span
    assert_allclose(fits(x, by=labels), fits.fitted, atol=1e-9)


@given(
    seed=st.integers(0, 999),
    n=st.integers(2, 70),
    span=st.sampled_from([0.01, 0.1, 0.3, 1.0, 9.0, None]),
    degree=st.integers(0, 2),
    layout=st.sampled_from(["even", "tied", "tails", "clusters"]),
    scale=st.sampled_from([1e-150, 1.0, 1e150]),
)
def test_any_layout_that_many_series_share(seed, n, span, degree, layout, scale):
    rng = np.random.default_rng(seed)
    x = {
        "even": np.arange(n),
        "tied": np.append([0, 9], rng.integers(10, size=n - 2)),
        "tails": rng.standard_cauchy(n),
        "clusters": np.arange(n) % 3 + 1e-7 * rng.uniform(size=n),
    }[layout] * scale
    y, w = (1e3 + rng.standard_normal((n, 250))) * scale, 10 ** rng.uniform(-3, 3, n)
    y[:, 1] = scale
    options = {"span": span, "degree": degree, "weights": w if seed % 2 else None}
    fits = fs.loess(x, y, **options)
    for s in 0, 1, 249:
        one = fs.loess(x, y[:, s], **options)
        assert fits.span[s] == one.span
        assert_allclose(fits.fitted[:, s], one.fitted, rtol=0, atol=1e-9 * scale)


def test_rows_that_rounding_puts_on_the_edge_of_a_window():
    x = np.append(np.arange(200) * 1e-30, np.arange(1, 5))
    y = np.random.default_rng(0).standard_normal((x.size, 60))
    fits = fs.loess(x, y, span=0.03)
    assert_allclose(fits.fitted[:, 7], fs.loess(x, y[:, 7], span=0.03).fitted, atol=1e-9)


def test_any_axis_and_a_span_for_each():
    x, y, _ = matrix(50, 12)
    flat, cube = fs.loess(x, y), y.T.reshape(3, 4, 50)
    fits = fs.loess(x, cube, axis=-1, span=flat.span.reshape(3, 4))
    assert_allclose(fits.fitted.reshape(12, 50).T, flat.fitted, atol=1e-12)
    assert_allclose(fits(POINTS).reshape(12, 5).T, flat(POINTS))
    assert fits(0.5).shape == (3, 4)
    assert fits[1, 2].df == pytest.approx(flat.df[6])


@pytest.mark.parametrize("criterion", ["loocv", "gcv"])
def test_a_shared_span_minimises_the_pooled_score(criterion):
    x, y, _ = matrix()
    fits = fs.loess(x, y, shared=True, criterion=criterion)
    assert np.ptp(fits.span) == 0
    others = [getattr(fs.loess(x, y, span=q / 120), criterion).sum() for q in range(8, 121)]
    assert getattr(fits, criterion).sum() == pytest.approx(min(others), rel=1e-9)


def test_a_shared_span_meets_a_mean_df_and_withstands_short_series_and_outliers():
    x, y, rng = matrix(400, 1)
    labels = rng.integers(4, size=400)
    assert fs.loess(x, y[:, 0], by=labels, df=7, shared=True).df.mean() == pytest.approx(7, abs=0.1)
    wave = np.sin(20 * x) + 0.1 * rng.standard_normal(400)
    alone = fs.loess(x[6:], wave[6:]).span
    assert fs.loess(x, wave, by=np.arange(400) < 6, shared=True).span[0] == pytest.approx(alone)
    wave[::20] += 30
    robust = fs.loess(x, np.column_stack([wave, wave]), robust=3, shared=True)
    assert robust.span[0] == pytest.approx(fs.loess(x, wave, robust=3).span)


@pytest.mark.parametrize("settings", [*SETTINGS, {"shared": True}])
def test_an_unusable_series_is_named_and_the_others_stand(settings):
    x, y, _ = matrix(series=12)
    y[1:, 3], y[:, 8] = np.nan, np.nan
    with pytest.warns(RuntimeWarning, match=r"y\[:, 3\], y\[:, 8\]"):
        fits = fs.loess(x, y, **settings)
    clean = fs.loess(x, np.delete(y, [3, 8], axis=1), **settings)
    for name in "fitted", "df", "span", "sigma", "leverage":
        assert np.isnan(getattr(fits, name)[..., [3, 8]]).all()
        assert_allclose(np.delete(getattr(fits, name), [3, 8], -1), getattr(clean, name), atol=1e-9)
    assert np.array_equal(np.isnan(fits.band(0.5)[0]), np.isnan(fits.df))
    assert "12 series (2 with no fit)" in repr(fits)
    with pytest.raises(ValueError, match="No series can be fitted"):
        fs.loess(x, y * np.nan, **settings)


def test_labels_and_dask_arrays():
    _, y, _ = matrix(30, 5)
    dates, plain = pd.date_range("2024-01-01", periods=30), fs.loess(np.arange(30), y, span=0.5)
    frame = pd.DataFrame(y, dates, list("pqrst"))
    expected = pd.DataFrame(plain.fitted, dates, frame.columns)
    pd.testing.assert_frame_equal(fs.loess(dates, frame, span=0.5).fitted, expected)
    array = xr.DataArray(da.from_array(y.T, (2, 10)), {"time": dates}, ("site", "time"))
    lazy = fs.loess(None, array, dim="time", span=0.5)
    assert isinstance(lazy.fitted.data, da.Array)
    for name in "fitted", "span", "sigma":
        assert_allclose(getattr(lazy, name).compute().T, getattr(plain, name))
    with pytest.raises(ValueError, match="compute the arrays first"):
        fs.loess(None, array[0])


def test_results_survive_pickling_and_changes_to_arrays():
    x, y, _ = matrix()
    fits, expected = fs.loess(x, y), fs.loess(x, y)
    x[:], y[:], fits.fitted[:], fits.span[:] = 0, 0, 0, 1
    assert_allclose(fits.residuals, expected.residuals)
    assert_allclose(pickle.loads(pickle.dumps(fits)).band(POINTS), expected.band(POINTS))


def test_one_column_beside_several_predictors_is_one_series():
    x, y, rng = matrix(series=1)
    assert isinstance(fs.loess(rng.uniform(size=(120, 2)), y, span=0.5), fs.SurfaceFit)
    assert isinstance(fs.loess(x, y, span=0.5, varying=rng.uniform(size=120)), fs.VaryingFit)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"x": np.eye(9, 2)}, "x has 2 columns, but many series"),
        ({"varying": np.arange(9), "y": np.ones(9), "by": np.ones(9)}, "varying is given"),
        ({"x": np.eye(9, 2), "y": np.ones(9), "axis": 1}, "axis and dim are for many"),
        ({"span": np.ones(3)}, "span has shape"),
        ({"span": [1, 1, 0, 1]}, "span holds 0"),
        ({"df": 2}, "df is 2"),
        ({"df": 10}, "fewer than 10 distinct"),
    ],
)
def test_mismatches_are_named(options, message):
    with pytest.raises(ValueError, match=message):
        fs.loess(**{"x": np.arange(9), "y": np.ones((9, 4))} | options)
