"""The input rule, for every smoother: data as users hold it gives what clean data gives."""

import datetime
import decimal
import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
import xarray as xr
from numpy.testing import assert_allclose, assert_array_equal

import fastsmooth as fs

RNG = np.random.default_rng(0)
X = RNG.permutation(60).astype(float)
Y = np.round(40 + 30 * np.sin(X / 9) + 5 * RNG.standard_normal(60))
W = RNG.integers(1, 4, 60).astype(float)


@pytest.fixture(params=["spline", "loess"])
def smooth(request):
    return getattr(fs, request.param)


def read_only(values):
    values = values.copy()
    values.flags.writeable = False
    return values


CONTAINERS = {
    "list": np.ndarray.tolist,
    "tuple": tuple,
    "int8": lambda v: v.astype(np.int8),
    "uint64": lambda v: v.astype(np.uint64),
    "float16": lambda v: v.astype(np.float16),
    "float32": lambda v: v.astype(np.float32),
    "longdouble": lambda v: v.astype(np.longdouble),
    "big-endian": lambda v: v.astype(">f8"),
    "objects": lambda v: v.astype(object),
    "decimals": lambda v: [decimal.Decimal(int(item)) for item in v],
    "strided": lambda v: np.repeat(v, 2)[::2],
    "read-only": read_only,
    "masked": np.ma.array,
    "pandas": pd.Series,
    "pandas nullable": lambda v: pd.Series(v, dtype="Int64"),
    "pandas arrow": lambda v: pd.Series(v, dtype="float64[pyarrow]"),
    "pandas categorical": lambda v: pd.Series(v, dtype="category"),
    "polars": pl.Series,
    "xarray": xr.DataArray,
}


@pytest.mark.parametrize("hold", CONTAINERS.values(), ids=CONTAINERS)
def test_any_container_gives_the_same_fit(smooth, hold):
    clean, fit = smooth(X, Y, weights=W), smooth(hold(X), hold(Y), weights=hold(W))
    assert_array_equal(fit.fitted, clean.fitted)
    assert_array_equal(fit.band(hold(X[:5])), clean.band(X[:5]))


def test_booleans_are_zeros_and_ones(smooth):
    assert_array_equal(smooth(X, Y > 40).fitted, smooth(X, 1.0 * (Y > 40)).fitted)


def test_input_is_neither_changed_nor_kept(smooth):
    x, y, w = np.sort(X), Y.copy(), W.copy()
    fit, clean = smooth(x, y, weights=w), smooth(np.sort(X), Y, weights=W)
    assert_array_equal([x, y, w], [np.sort(X), Y, W])
    x[:] = y[:] = w[:] = fit.fitted[:] = 0
    assert_array_equal([fit.residuals, fit.leverage], [clean.residuals, clean.leverage])
    assert_array_equal(fit.band(X), clean.band(X))


START = np.datetime64("2024-03-01")
DAYS = START + X.astype("m8[D]")
TIMES = {
    **{unit: DAYS.astype(f"M8[{unit}]") for unit in ["D", "h", "s", "ms", "us", "ns"]},
    "dates": DAYS.tolist(),
    "datetimes": DAYS.astype("M8[us]").tolist(),
    "pandas": pd.Series(DAYS),
    "pandas with a zone": pd.to_datetime(DAYS, utc=True).tz_convert("America/New_York"),
    "periods": pd.to_datetime(DAYS).to_period("D"),
    "polars dates": pl.Series(DAYS),
    "polars with a zone": pl.Series(DAYS.astype("M8[ms]")).dt.replace_time_zone("UTC"),
    "durations": DAYS - START,
    "pandas durations": pd.Series(DAYS - START),
    "timedeltas": (DAYS - START).tolist(),
}


@pytest.mark.parametrize("times", TIMES.values(), ids=TIMES)
def test_dates_and_durations_count_in_seconds(smooth, times, pyplot):
    fit, clean = smooth(times, Y), smooth(X * 86400, Y)
    assert_array_equal(fit.fitted, clean.fitted)
    assert_array_equal(fit(times[:5], deriv=1), clean(X[:5] * 86400, deriv=1))
    assert fit(times[3]) == clean([X[3] * 86400])[0]
    assert fit.plot().lines


@pytest.mark.parametrize("origin", [np.datetime64("2024-03-01", "ns"), 2**62, np.uint64(2**63 + 5)])
def test_the_origin_is_subtracted_in_integers(smooth, origin):
    x = origin + X.astype(getattr(origin, "dtype", int) if isinstance(origin, np.uint64) else int)
    fit, clean = smooth(x, Y, df=6), smooth(X, Y, df=6)
    assert_allclose(fit.fitted, clean.fitted, rtol=1e-9)
    assert_allclose(fit(x[:3]), clean.fitted[:3], rtol=1e-9)


def test_new_points_must_be_of_the_same_kind(smooth):
    fit = smooth(TIMES["pandas with a zone"], Y)
    assert fit(DAYS[0]) == fit(TIMES["pandas with a zone"][0].tz_convert("Asia/Tokyo"))
    with pytest.raises(TypeError, match="x_new holds numbers, but the fit has dates"):
        fit([1.0])
    with pytest.raises(TypeError, match="no time zone"):
        fit(datetime.datetime(2024, 3, 5))


GAPS = {
    "NaN": lambda v, gap: np.where(gap, np.nan, v),
    "None": lambda v, gap: np.where(gap, None, v).tolist(),
    "masked": lambda v, gap: np.ma.array(np.where(gap, np.inf, v), mask=gap),
    "pandas NA": lambda v, gap: pd.Series(v, dtype="Int64").mask(gap),
    "polars null": lambda v, gap: pl.Series(np.where(gap, None, v).tolist()),
}


@pytest.mark.parametrize("knock_out", GAPS.values(), ids=GAPS)
@pytest.mark.parametrize("column", range(3))
def test_incomplete_rows_are_left_out(smooth, knock_out, column):
    gap, columns = np.isin(np.arange(60), [0, 31]), [X, Y, W]
    columns[column] = knock_out(columns[column], gap)
    fit, clean = smooth(*columns[:2], weights=columns[2]), smooth(X[~gap], Y[~gap], weights=W[~gap])
    assert_allclose(fit.fitted, np.where(gap & (column == 0), np.nan, clean(X)), rtol=1e-10)
    assert (fit.n, fit.df, np.sum(fit.leverage)) == pytest.approx((58, clean.df, clean.df))
    assert "2 rows left out" in repr(fit)


def test_missing_dates_and_zero_weights_are_left_out(smooth):
    days, w = DAYS.copy(), W.copy()
    days[0], w[1] = np.datetime64("NaT", "D"), 0
    fit, clean = smooth(days, Y, weights=w), smooth(DAYS[2:], Y[2:], weights=W[2:])
    assert_allclose(fit.fitted, clean(days))
    assert (fit.n, fit.gcv, fit.sigma) == (58, clean.gcv, clean.sigma)


@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        ({"x": np.r_[X[1:], np.inf]}, ValueError, "x holds inf at position 59"),
        ({"y": np.r_[-np.inf, Y[1:]]}, ValueError, "y holds -inf at position 0"),
        ({"y": Y * 1e300}, ValueError, "y has values .* too near the limits"),
        ({"x": np.sort(X) * 1e-310}, ValueError, "x has values .* too near the limits"),
        ({"weights": W * 1e-320}, ValueError, "weights has values .* too near the limits"),
        ({"weights": -W}, ValueError, "weights holds -"),
        ({"y": Y[1:]}, ValueError, "y has 59 values for 60 rows"),
        ({"weights": W[1:]}, ValueError, "weights has 59 values"),
        ({"y": Y * np.nan}, ValueError, "no usable row"),
        ({"weights": W * 0}, ValueError, "no usable row"),
        ({"x": X * 0}, ValueError, "x has one distinct value"),
        ({"df": 0.5}, ValueError, "df is 0.5"),
        ({"df": 61}, ValueError, "df is 61"),
        ({"df": np.nan}, ValueError, "df is nan"),
        ({"df": "4"}, TypeError, "df is a str"),
        ({"df": 4, "criterion": "gcv"}, ValueError, "df and criterion"),
        ({"criterion": "aic"}, ValueError, "criterion is 'aic'"),
        ({"x": X.astype(str)}, TypeError, "x holds text"),
        ({"y": pd.Series(Y.astype(str))}, TypeError, "y holds '"),
        ({"y": Y + 1j}, TypeError, "y holds complex"),
        ({"y": DAYS}, TypeError, "y holds dates"),
        ({"y": None}, TypeError, "y is None"),
        ({"x": pd.Series(X).sort_values(), "y": pd.Series(Y)}, ValueError, "different orders"),
    ],
)
def test_bad_input_is_named(smooth, arguments, error, message):
    with pytest.raises(error, match=message):
        smooth(**{"x": X, "y": Y} | arguments)


def test_results_keep_the_shape_of_the_points(smooth):
    fit = smooth(X, Y)
    assert isinstance(fit(3), float)
    assert fit(np.ones((2, 3))).shape == fit.se(np.ones((2, 3))).shape == (2, 3)
    assert fit([]).shape == fit.band([])[0].shape == (0,)
    assert np.isnan(fit([1, np.nan])).tolist() == [False, True]
    assert_allclose(fit(), fit.fitted)
    for call, name in [(lambda: fit(1, deriv=4), "deriv"), (lambda: fit.band(1, 95), "level")]:
        with pytest.raises(ValueError, match=name):
            call()


def test_fits_pickle(smooth):
    fit = smooth(TIMES["pandas with a zone"], pd.Series(Y, name="level"))
    copy = pickle.loads(pickle.dumps(fit))
    pd.testing.assert_series_equal(copy.residuals, fit.residuals)
    assert_array_equal(copy.band(DAYS), fit.band(DAYS))
    assert repr(copy) == repr(fit)


@pytest.mark.parametrize("n", [60, 30_000])
def test_plots_show_the_curve_and_take_names_literally(smooth, n, pyplot):
    x = pd.Series(np.linspace(0, 1, n), name=r"cost $\oops$")
    fit = smooth(x, np.sin(6 * x) + np.random.default_rng(1).standard_normal(n))
    ax = fit.plot(kind="prediction")
    ax.figure.canvas.draw()
    shown_x, shown_y = ax.lines[-1].get_data()
    assert_allclose(shown_y, fit(shown_x))
    assert_array_equal(fit.plot_path().lines[0].get_xydata().T, [fit.path.df, fit.path.score])
