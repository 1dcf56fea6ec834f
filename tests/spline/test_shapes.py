"""What all the spline's options share: cutoff, batches, combinations, refusals and hard data."""

import pickle

import dask.array as da
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from numpy.testing import assert_allclose

import fastsmooth as fs

RNG = np.random.default_rng(0)
X = RNG.permutation(np.sort(RNG.uniform(0, 96, 150)))
Y = np.sin(np.pi * X / 12)[:, None] * [1, 2, 0.5] + 0.2 * RNG.standard_normal((150, 3))
Y[RNG.uniform(size=Y.shape) < 0.06] += 4
Y[RNG.uniform(size=Y.shape) < 0.1] = np.nan
W = RNG.uniform(0.5, 2, Y.shape) * (RNG.uniform(size=Y.shape) > 0.03)
POINTS = np.array([50.0, -7, 0.01, 23.9, 130])
SHAPES = [
    {"cutoff": 10},
    {"robust": 3},
    {"robust": 2, "df": 12},
    {"quantile": 0.8},
    {"quantile": 0.3, "lam": 3},
    {"period": 24},
    {"period": 200, "cutoff": 12},
    {"period": 24, "robust": 3},
    {"period": 24, "quantile": 0.7},
    {"quantile": [0.7, 0.3], "cutoff": 15},
]


def results(fit):
    band = fit.band(POINTS, kind="simultaneous")
    return (
        fit.fitted,
        fit.residuals,
        fit(POINTS),
        *band,
        fit.se(POINTS, deriv=1),
        fit.se(POINTS, deriv=2),
    )


@pytest.mark.parametrize("options", SHAPES, ids=str)
def test_every_route_gives_each_series_its_own_fit(options):
    alone = [fs.spline(X, y, weights=w, **options) for y, w in zip(Y.T, W.T, strict=True)]
    expected = [np.stack(each, 1) for each in zip(*map(results, alone), strict=True)]
    cube = xr.DataArray(Y, {"t": X}, ("t", "site"))
    for fits in [
        fs.spline(X, Y, weights=W, **options),
        fs.spline(X, da.from_array(Y, (150, 2)), weights=W, **options),
        fs.spline(None, cube, dim="t", weights=cube.copy(data=W), **options),
    ]:
        for found, right in zip(results(fits), expected, strict=True):
            assert_allclose(found, right, rtol=1e-4, atol=1e-4)
        assert_allclose(fits.lam, [fit.lam for fit in alone], rtol=1e-3)
    groups = fs.spline(
        X.repeat(3), Y.ravel(), weights=W.ravel(), by=np.tile([0, 1, 2], 150), **options
    )
    for found, right in zip(results(groups), expected, strict=True):
        assert_allclose(found.reshape(right.shape), right, rtol=1e-4, atol=1e-4)
    assert_allclose(pickle.loads(pickle.dumps(groups))(POINTS), groups(POINTS))
    if not np.ndim(options.get("quantile")):
        assert_allclose(groups[1](POINTS), alone[1](POINTS), atol=1e-4)
        assert alone[0].plot(kind="simultaneous").lines


@pytest.mark.parametrize("options", [{"robust": 3}, {"period": 24}, {"quantile": 0.6}], ids=str)
def test_batches_may_share_a_smoothness_and_hold_unusable_series(options):
    y = np.column_stack([Y, np.full(150, np.nan), np.where(X[0] == X, 1, np.nan)])
    for shared in False, True:
        with pytest.warns(RuntimeWarning, match="NaN for series") as caught:
            fits = fs.spline(X, y, shared=shared, **options)
        assert caught[0].filename == __file__
        for values in *results(fits)[2:], fits.fitted, fits.df[None]:
            assert np.isfinite(values[:, :3]).all()
            assert np.isnan(values[:, 3:]).all()
    assert np.ptp(fits.df[:3]) < 0.15 * fits.df[0]


@pytest.mark.parametrize("spacing", [0.1, 20, "uneven", "gappy"])
def test_a_sine_of_the_cutoff_keeps_half_its_amplitude(spacing):
    x = {
        "uneven": np.sort(np.random.default_rng(0).uniform(0, 4000, 20_000)),
        "gappy": np.r_[0:4000, 30_000:34_000],
    }.get(spacing, np.arange(0, 4000, 1 if isinstance(spacing, str) else spacing))
    y, inside = np.sin(2 * np.pi * x / 80 + 1), (x > 800) & (x < 3200)
    fitted = fs.spline(x, y, cutoff=80, weights=np.full(x.size, 7.0)).fitted
    gain = fitted[inside] @ y[inside] / (y[inside] @ y[inside])
    assert gain == pytest.approx(0.5, abs=0.01 if isinstance(spacing, str) else 1e-6)


def test_lengths_are_durations_when_x_holds_dates():
    dates = pd.Timestamp("2024", tz="Asia/Tokyo") + pd.to_timedelta(X, "h")
    expected = fs.spline(X, Y[:, 0], cutoff=12, period=24).fitted
    for cutoff in "12h", pd.Timedelta("12h"), np.timedelta64(12, "h"):
        assert_allclose(
            fs.spline(dates, Y[:, 0], cutoff=cutoff, period="1D").fitted, expected, atol=1e-7
        )
    with pytest.raises(TypeError, match="timedelta"):
        fs.spline(dates, Y[:, 0], period=24)


@pytest.mark.parametrize(
    "options",
    [{"robust": 3}, {"quantile": 0.9}, {"period": 7.5}, {"monotone": "increasing"}],
    ids=str,
)
@pytest.mark.parametrize("smoothness", [{}, {"lam": 0}, {"lam": np.inf}, {"df": 2}], ids=str)
def test_tiny_constant_and_extreme_data(options, smoothness):
    for x, y in [
        ([0, 1], [2, 1]),
        ([0, 1, 3], [1, 5, 2]),
        ([0] * 9 + [1], [*range(9), 99]),
        (np.arange(40), np.full(40, 3.0)),
        (np.arange(40), 1e100 * np.cos(np.arange(40))),
        (np.arange(40), 1e-100 * (np.arange(40) == 9)),
    ]:
        fit = fs.spline(x, y, **options, **smoothness)
        assert np.abs(fit.fitted - np.median(y)).max() <= 1.5 * np.ptp(y) + 1e-9 * np.max(y)
        assert np.isfinite([fit(0.5), fit(0.5, 1), fit.df]).all()
        assert repr(fit)


@pytest.mark.parametrize(
    ("y", "options", "message"),
    [
        (Y, {"monotone": "increasing"}, "monotone does not take many series.*one series"),
        (da.from_array(Y[:, 0]), {"robust": 3}, "robust does not take one series in Dask"),
        (da.from_array(Y[:, 0]), {"period": 3}, "period does not take one series in Dask"),
        (Y[:, 0], {"monotone": "up"}, "monotone"),
        (Y[:, 0], {"monotone": "increasing", "period": 24}, "monotone does not take period"),
        (Y[:, 0], {"robust": 3, "quantile": 0.5}, "robust does not take quantile"),
        (Y[:, 0], {"period": 24, "criterion": "reml"}, "period does not take"),
        (Y[:, 0], {"cutoff": 3, "df": 5}, "cutoff"),
        (Y[:, 0], {"cutoff": -3}, "cutoff"),
        (Y[:, 0], {"period": 0}, "period"),
        (Y[:, 0], {"period": 1e-14}, "period"),
        (Y[:, 0], {"quantile": 90}, "quantile"),
        (Y[:, 0], {"quantile": [0.5, 0.5]}, "quantile"),
        (Y[:, 0], {"quantile": []}, "quantile"),
        (Y[:, 0], {"quantile": 0.5, "df": 500}, "df is 500"),
    ],
)
def test_refusals_name_their_cause(y, options, message):
    with pytest.raises(ValueError, match=message):
        fs.spline(X, y, **options)
