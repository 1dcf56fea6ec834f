"""The same values give the same result in every container and type, through every function."""

import datetime
import decimal
import re
import subprocess
import sys
from functools import partial

import dask.array as da
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import xarray as xr
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import fastsmooth as fs
from fastsmooth.sklearn import GAMClassifier, GAMRegressor, LoessRegressor, SplineRegressor

ROWS = 48


def from_arrow(kind):
    """Ways to hold a list, with None in its gaps, in one of Arrow's types."""
    return {
        f"arrow {kind}": lambda v: pa.array(v, kind),
        f"chunked {kind}": lambda v: pa.chunked_array([v[:2], v[2:]], kind),
        f"pandas {kind}": lambda v: pd.Series(pd.arrays.ArrowExtensionArray(pa.array(v, kind))),
        f"polars {kind}": lambda v: pl.Series(pa.array(v, kind)),
    }


def masked(dtype, filler=0):
    def hold(values):
        array = np.array([filler if v is None else v for v in values], dtype)
        return np.ma.array(array, mask=[v is None for v in values]) if None in values else array

    return hold


def after(change, holders):
    def changed(hold):
        return lambda values: hold([v if v is None else change(v) for v in values])

    return {f"{name}, changed": changed(hold) for name, hold in holders.items()}


OBJECTS = {
    "list": list,
    "tuple": tuple,
    "objects": lambda v: np.array(v, object),
    "pandas objects": lambda v: pd.Series(v, dtype=object),
}
EXACT = {
    **OBJECTS,
    **from_arrow(pa.int64()),
    **from_arrow(pa.uint64()),
    **after(decimal.Decimal, OBJECTS | from_arrow(pa.decimal128(30, 2))),
    "NaN for None": lambda v: [np.nan if item is None else item for item in v],
    "big-endian": masked(">i8"),
    "Int64": lambda v: pd.Series(v, dtype="Int64"),
    "UInt64 array": lambda v: pd.array(v, "UInt64"),
    "Int64 index": lambda v: pd.Index(v, dtype="Int64"),
    "Int128": lambda v: pl.Series(v, dtype=pl.Int128),
}
NUMBERS = {
    **EXACT,
    **from_arrow(pa.float32()),
    **from_arrow(pa.int8()),
    **{dtype: masked(dtype) for dtype in ["u1", "f2", ">f8", "g"]},
    "float64": lambda v: pd.Series(v, dtype=float),
    "Float32": lambda v: pd.Series(v, dtype="Float32"),
    "sparse": lambda v: pd.Series(np.array(v, float), dtype="Sparse[float]"),
    "xarray": lambda v: xr.DataArray(np.array(v, float)),
}
NAIVE = {
    **OBJECTS,
    **from_arrow(pa.timestamp("s")),
    **from_arrow(pa.timestamp("ns")),
    **after(datetime.datetime.date, OBJECTS | from_arrow(pa.date32()) | from_arrow(pa.date64())),
    **{t: lambda v, t=t: np.array(v, t) for t in ["M8[D]", "M8[6h]", ">M8[s]", ">M8[D]", "M8[ns]"]},
    "pandas": pd.Series,
    "objects of M8[6h]": lambda v: np.array(list(np.array(v, "M8[6h]")), object),
    "index": pd.DatetimeIndex,
    "xarray": lambda v: xr.DataArray(np.array(v, "M8[ns]")),
}
ZONED = {
    **OBJECTS,
    **from_arrow(pa.timestamp("us", "Asia/Tokyo")),
    **from_arrow(pa.timestamp("s", "UTC")),
    "pandas": pd.Series,
    "index": lambda v: pd.DatetimeIndex(v).tz_convert("dateutil/Europe/Paris"),
}
DURATIONS = {
    **OBJECTS,
    **from_arrow(pa.duration("ms")),
    **{t: lambda v, t=t: np.array(v, t) for t in ["m8[D]", ">m8[us]"]},
    "objects of m8[6h]": lambda v: np.array(list(np.array(v, "m8[6h]")), object),
    "pandas": pd.Series,
}
TEXT = {
    **OBJECTS,
    **from_arrow(pa.string()),
    **from_arrow(pa.large_string()),
    **from_arrow(pa.dictionary(pa.int8(), pa.string())),
    "unicode": masked("U1", ""),
    "pandas": pd.Series,
    "string": lambda v: pd.Series(v, dtype="string"),
    "category": lambda v: pd.Series(v, dtype="category"),
    "enum": lambda v: pl.Series(v, dtype=pl.Enum(list("abcd"))),
}
START = datetime.datetime(2024, 3, 1)
# How a small integer becomes a value, and the ways to hold a list of those.
KINDS = {
    "numbers": (int, NUMBERS),
    "large integers": (lambda k: 1_700_000_000_000_000_000 + k, EXACT),
    "dates": (lambda k: START + datetime.timedelta(k), NAIVE),
    "zoned dates": (lambda k: START.replace(tzinfo=datetime.UTC) + datetime.timedelta(k), ZONED),
    "durations": (datetime.timedelta, DURATIONS),
    "text": ("abc".__getitem__, TEXT),
}


def holder(kind, name):
    make, holders = KINDS[kind]
    return lambda integers: holders[name]([k if k is None else make(k) for k in integers])


def table_of(**columns):
    """A data frame of the library that the first column is from."""
    first = next(iter(columns.values()))
    if isinstance(first, pl.Series):
        return pl.DataFrame(columns)
    if isinstance(first, pa.Array | pa.ChunkedArray):
        return pa.table(columns)
    return pd.DataFrame({name: in_pandas(column) for name, column in columns.items()})


def in_pandas(column):
    """Left to itself, pandas would round the integers in a list that has a gap."""
    if isinstance(column, list | tuple | np.ndarray):
        return pd.Series([None if v is np.ma.masked else v for v in column], dtype=object)
    return pd.Series(column)


def one_series(smooth):
    def call(c):
        fit = smooth(c["x"], c["y"], weights=c["w"], df=5)
        return fit.fitted, fit(c["new"]), fit.band(c["new"], kind="prediction")

    return call


def by_group(smooth):
    def call(c):
        fits = smooth(c["x"], c["y"], weights=c["w"], by=c["g"], df=4)
        return fits.fitted, fits.gcv, fits(c["new"], by=c["new g"])

    return call


def stacked(smooth, hold):
    def call(c):
        fits = smooth(c["x"], hold(c["y"]), weights=c["w"], df=5)
        return fits.fitted, fits(c["new"])

    return call


def in_chunks(c):
    y = da.from_array(np.cos(np.arange(ROWS)), chunks=20)
    fit = fs.spline(c["sorted x"], y, weights=c["w"], df=5)
    return fit.fitted, fit(c["new"])


def model(c):
    data = {name: c[name] for name in "yxg"}
    fit = fs.gam("y ~ s(x, 3) + C(g)", data, weights=c["w"], offset=c["w"])
    small = fs.gam("y ~ x", data, weights=c["w"])
    large = fs.gam("y ~ ns(x, 2)", data, weights=c["w"])
    predicted = fit.predict({"x": c["new"], "g": c["new g"]}, offset=[0] * 4)
    return fit.fitted, predicted, fs.anova(small, large).p_value


def estimators(c):
    x, new, w = table_of(x=c["whole x"]), table_of(x=c["whole new"]), c["whole w"]
    regressors = SplineRegressor(df=4), LoessRegressor(span=0.7), GAMRegressor(df=3)
    predicted = [regressor.fit(x, c["whole y"], w).predict(new) for regressor in regressors]
    return *predicted, GAMClassifier("x").fit(x, np.arange(ROWS) % 2, w).predict_proba(new)


def bases(c):
    columns = [getattr(fs.basis, name)(c["x"], 3) for name in ("poly", "cut", "bs", "ns")]
    columns.append(fs.basis.truncated_power(c["x"], 2, degree=0))
    return *columns, *(basis(c["new"]) for basis in columns)


def surface(c):
    x = table_of(x=c["x"], again=c["other x"])
    return (fs.loess(x, c["y"], span=0.9, degree=1).fitted,)


def varying(c):
    fit = fs.loess(c["x"], c["y"], varying=c["whole w"], span=0.9, degree=1)
    return fit.fitted, fit.coefficients(c["new"])


def validated(c):
    data = {name: c[name] for name in "yxg"}
    return (fs.cross_validate("y ~ poly(x, 2) + C(g)", data, weights=c["w"]).score,)


def decomposed(c):
    before, after = ({"y": c[y], "x": c[x], "g": c["g"]} for x, y in ["xy", ("other x", "w")])
    return (fs.decompose("y ~ x + C(g)", before, after).table[["mix", "rate"]],)


BLOCKS = da.from_array(np.cos(np.arange(2 * ROWS)).reshape(ROWS, 2), chunks=(ROWS, 1))
CALLS = {
    "spline": one_series(fs.spline),
    "loess": one_series(fs.loess),
    "robust spline": one_series(partial(fs.spline, robust=2)),
    "quantile": by_group(partial(fs.spline, quantile=0.7)),
    "monotone": one_series(partial(fs.spline, monotone="increasing")),
    "spline by": by_group(fs.spline),
    "loess by": by_group(fs.loess),
    "spline of a frame": stacked(fs.spline, lambda y: table_of(a=y, b=y)),
    "loess of a frame": stacked(fs.loess, lambda y: table_of(a=y, b=y)),
    "columns by": by_group(lambda x, y, **rest: fs.spline(x, table_of(a=y, b=y), **rest)),
    "blocks": stacked(fs.spline, lambda y: BLOCKS),
    "chunks": in_chunks,
    "surface": surface,
    "varying": varying,
    "gam and anova": model,
    "cross_validate": validated,
    "decompose": decomposed,
    "bases": bases,
    "estimators": estimators,
}


def columns(seed, has_gaps, hold_x, hold_new, hold_y, hold_g, hold_new_g):
    rng = np.random.default_rng(seed)
    x, other = rng.permutation(2 * ROWS)[:ROWS], rng.permutation(ROWS)
    y, w = rng.integers(0, 99, ROWS), rng.integers(1, 3, ROWS)
    new = np.sort(x)[[5, 20, 30, 9]]

    def gappy(values, row):
        return [None if has_gaps and k == row else v for k, v in enumerate(values.tolist())]

    return {
        "x": hold_x(gappy(x, 0)),
        "sorted x": hold_x(gappy(np.sort(x), 1)),
        "other x": hold_x(gappy(other, 2)),
        "whole x": hold_x(x.tolist()),
        "new": hold_new(gappy(new, 3)),
        "whole new": hold_new(new.tolist()),
        "y": hold_y(gappy(y, 4)),
        "whole y": hold_y(y.tolist()),
        "w": hold_y(gappy(w, 5)),
        "whole w": hold_y(w.tolist()),
        "g": hold_g(gappy(np.arange(ROWS) % 3, 6)),
        "new g": hold_new_g([2, 0, 1, 2]),
    }


def check(call, seed, has_gaps, *holders):
    """Against plain floats, in the unit of x."""
    unit = 1 if holders[0][0] in ("numbers", "large integers") else 86400
    plain = [lambda v, k=k: k * np.array(v, float) for k in (unit, unit, 1, 1, 1)]
    expected = call(columns(seed, has_gaps, *plain))
    found = call(columns(seed, has_gaps, *(holder(*which) for which in holders)))
    for one, other in zip(found, expected, strict=True):
        assert_allclose(np.asarray(one), np.asarray(other), rtol=1e-6, atol=1e-8)


@pytest.mark.parametrize("call", CALLS.values(), ids=CALLS)
@settings(max_examples=12)
@given(st.integers(0, 99), st.booleans(), st.data())
def test_any_mixture_of_containers_through_every_function(call, seed, has_gaps, data):
    x_kind = data.draw(st.sampled_from([kind for kind in KINDS if kind != "text"]))
    g_kind = data.draw(st.sampled_from(list(KINDS)))
    kinds = x_kind, x_kind, "numbers", g_kind, g_kind
    holders = [(kind, data.draw(st.sampled_from(list(KINDS[kind][1])))) for kind in kinds]
    check(call, seed, has_gaps, *holders)


@pytest.mark.parametrize(("kind", "name"), [(k, name) for k in KINDS for name in KINDS[k][1]])
def test_each_container_in_each_role(kind, name):
    own, as_list = (kind, name), (kind, "list")
    x, new = [("numbers", "list")] * 2 if kind == "text" else (own, as_list)
    y = own if kind == "numbers" else ("numbers", "list")
    check(CALLS["spline by"], 0, True, x, new, y, own, as_list)
    check(validated, 0, True, x, new, y, own, as_list)


def test_one_value_of_a_column_is_a_point():
    x = holder("zoned dates", "pandas")(range(9))
    fit = fs.spline(x, np.arange(9) ** 2, lam=0)
    assert [fit(column[3]) for column in (x, pa.array(x), pl.Series(x))] == pytest.approx([9] * 3)


def test_a_zone_is_kept_from_any_library():
    for hold in from_arrow(pa.timestamp("s", "Asia/Tokyo")).values():
        fit = fs.spline(hold(list(range(9))), range(9))
        with pytest.raises(TypeError, match="no time zone, but those of the fit have Asia/Tokyo"):
            fit(START)


def test_integers_beyond_64_bits():
    y = np.sin(np.arange(9))
    x = pl.Series([2**100 + k for k in range(9)], dtype=pl.Int128)
    assert_allclose(fs.spline(x, y, df=4)(x[:3]), fs.spline(range(9), y, df=4).fitted[:3])


def test_dask_frames_are_not_loaded_unasked():
    import dask.dataframe as dd

    whole = pd.DataFrame({"x": np.arange(9.0), "y": np.arange(9) % 2, "z": np.arange(9) % 4})
    frame = dd.from_pandas(whole, 2)
    for call in [
        lambda: fs.spline(frame.x, frame.y),
        lambda: fs.spline(whole.x, frame),
        lambda: fs.spline(whole.x, whole.y, by=frame.y),
        lambda: fs.loess(frame[["x", "z"]], whole.y),
        lambda: fs.gam("y ~ x", frame),
        lambda: fs.gam("y ~ x", {"y": frame.y, "x": frame.x}),
        lambda: fs.basis.ns(frame.x, 2),
        lambda: SplineRegressor().fit(frame[["x"]], whole.y),
    ]:
        with pytest.raises(TypeError, match="part of a Dask DataFrame"):
            call()


def test_plain_arrays_import_no_library_of_tables_and_polars_needs_no_arrow():
    code = """
import sys
sys.modules["pyarrow"] = None
import datetime, numpy as np, fastsmooth as fs
x = np.arange(9)
fs.spline(x.astype("M8[D]"), np.sin(x).tolist(), lam=1)(np.datetime64(3, "D"))
fs.spline(x, np.ones((9, 2)), weights=x, lam=np.ones(2))
assert not {"narwhals", "pandas"} & set(sys.modules)
import polars as pl
t = pl.Series(x.astype("M8[ms]")).dt.replace_time_zone("Europe/Paris")
g = pl.Series(list("aabbaabb") + [None], dtype=pl.Enum(["b", "a"]))
assert list(fs.spline(t, pl.Series(x).cast(pl.Decimal(9, 2)), by=g, lam=1).groups) == ["b", "a"]
"""
    subprocess.run([sys.executable, "-c", code], check=True)


def test_the_version_is_public():
    assert re.fullmatch(r"\d+\.\d+\.\d+", fs.__version__)
