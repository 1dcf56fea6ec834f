import datetime
import decimal
import json
import pickle
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose

import fastsmooth as fs
from fastsmooth.basis import Basis

HOLDERS = {
    "pandas": lambda frame: frame.set_axis(frame.index[::-1]),
    "categorical": lambda frame: frame.astype({"g": "category"}),
    "nullable": lambda frame: frame.convert_dtypes(),
    "objects": lambda frame: frame.astype(object),
    "polars": lambda frame: pl.DataFrame(frame.to_dict("list")),
    "enum": lambda frame: HOLDERS["polars"](frame).cast({"g": pl.Enum(list("abcd"))}),
    "polars categorical": lambda frame: HOLDERS["polars"](frame).cast({"g": pl.Categorical}),
    "arrow": pa.Table.from_pandas,
    "arrow dictionary": lambda frame: pa.Table.from_pandas(frame.astype({"g": "category"})),
    "pandas arrow": lambda frame: frame.convert_dtypes(dtype_backend="pyarrow"),
    "dicts": lambda frame: frame.to_dict(),
    "lists": lambda frame: frame.to_dict("list"),
    "arrays": lambda frame: {name: np.array(frame[name].tolist()) for name in frame},
}


@pytest.mark.parametrize("holder", HOLDERS)
def test_any_table_fits_and_predicts_for_any_other(frame, holder):
    data = frame.assign(y=frame.y > 0, flag=frame.w > 1, k=np.arange(200) % 3)
    formula = "y ~ ns(x, 3) + g + flag + C(k)"
    expected = fs.gam(formula, data, "binomial")
    model = fs.gam(formula, HOLDERS[holder](data), "binomial")
    pd.testing.assert_series_equal(model.coef, expected.coef)
    for other in HOLDERS.values():
        assert_allclose(model.predict(other(data[:2])), expected.fitted[:2])


def test_nulls_of_every_type_drop_their_rows(frame):
    columns = frame.assign(flag=frame.w > 1, k=np.arange(200)).to_dict("list")
    for row, name in enumerate(["g", "flag", "k", "y"]):
        columns[name][row] = None
    expected = fs.gam("I(y > 0) ~ g + flag + k", {k: v[4:] for k, v in columns.items()}).coef
    for data in columns, pl.DataFrame(columns), pd.DataFrame(columns).convert_dtypes():
        pd.testing.assert_series_equal(fs.gam("I(y > 0) ~ g + flag + k", data).coef, expected)


def test_a_caret_is_a_power_that_cannot_overflow(frame):
    data = frame.assign(k=np.arange(200, dtype=np.uint8))
    expected = fs.gam("y ~ p", frame.assign(p=np.arange(200.0) ** 2 + 1))
    assert_allclose(fs.gam("y ~ I(k^2 + 1)", data).coef, expected.coef)


@pytest.mark.parametrize("name", ["a b", "a^b", "it's", 'x"', "$5 <%>", "class", "2x", "µ", "a:b~"])
def test_odd_column_names(frame, name):
    data = frame.rename(columns={"x": name, "z": f"{name} 2"})
    model = fs.gam(f"y ~ `{name}` + I(`{name} 2`^2) + poly(`{name} 2`, 1)", data)
    assert_allclose(model.predict(data), fs.gam("y ~ x + I(z^2) + poly(z, 1)", frame).fitted)
    assert name in model.coef.index


def test_dotted_names_and_the_dot(frame):
    data = frame.rename(columns={"x": "Sepal.Length"})
    expected = fs.gam("y ~ x + z + g", frame, weights="w").fitted
    assert_allclose(fs.gam("y ~ I(Sepal.Length) + z + g", data, weights="w").fitted, expected)
    assert_allclose(fs.gam("y ~ .", data, weights="w").fitted, expected)


def test_nothing_shadows_a_built_in_function(frame):
    expected = fs.gam("y ~ bs(x, 5) + cut(z, 3) + g", frame).fitted
    bs = "something else"  # noqa: F841
    data = frame.rename(columns={"g": "cut"})
    assert_allclose(fs.gam("y ~ bs(x, 5) + cut(z, 3) + cut", data).fitted, expected)


def test_bases_learn_from_usable_rows_only(frame):
    with np.errstate(all="raise"):
        model = fs.gam("y ~ ns(x, 4) + log(z)", frame)
    assert_allclose(model.coef, fs.gam("y ~ ns(x, 4) + log(z)", frame[frame.z > 0]).coef)
    for term in "scale(log(z))", "center(log(z))", "cr(log(z), df=3)":
        one, other = (fs.gam(f"y ~ {term}", rows) for rows in (frame, frame[frame.z > 0]))
        assert_allclose(one.coef, other.coef)


@pytest.mark.parametrize(
    "term", ["I(x - x.mean())", "scale(x)", "cr(x, df=3)", "ns(log(x), 3)", "poly(x, 2):cut(x, 3)"]
)
def test_what_is_learned_carries_over_to_new_rows(frame, term):
    model = fs.gam(f"y ~ 0 + {term}", frame)
    assert_allclose(model.predict(frame[:2]), model.fitted[:2])


def test_a_users_basis(frame):
    def hinges(x, knots):
        return np.maximum(np.subtract.outer(np.asarray(x), knots), 0)

    def learned(x):
        return Basis(partial(hinges, knots=np.quantile(x, [0, 0.5])), x)

    def forgetful(x):
        return hinges(x, np.quantile(x, [0, 0.5]))

    knots = np.quantile(frame.x, [0, 0.5])
    expected = fs.gam("y ~ hinges(x, knots)", frame)
    knots[:] = 0
    assert_allclose(fs.gam("y ~ learned(x)", frame).predict(frame[:2]), expected.predict(frame[:2]))
    model = fs.gam("y ~ f(x)", frame, context={"f": forgetful})
    assert_allclose(model.fitted, expected.fitted)
    with pytest.raises(ValueError, match="depends on the other rows"):
        model.predict(frame[:2])


def test_piecewise_polynomials_equal_separate_fits(frame):
    model = fs.gam("y ~ cut(x, [0, 5, 10]) * poly(x, 3)", frame)
    left = frame.x <= 5
    cubic = np.polynomial.Polynomial.fit(frame.x[left], frame.y[left], 3)
    assert_allclose(model.fitted[left], cubic(frame.x[left]), atol=1e-10)


@pytest.mark.parametrize(
    "right",
    ["g * x", "g:x", "0 + g + h", "g / x", "g + g:h", "(g + h + x)^2", "C(g, contr.sum) * h"],
)
def test_factor_coding_equals_formulaics(frame, right):
    import formulaic

    data = frame.assign(h=np.where(frame.w > 1, "u", "v"))
    x = formulaic.model_matrix(right, data)
    expected = pd.Series(np.linalg.lstsq(x, data.y)[0], x.columns)
    assert_allclose(fs.gam(f"y ~ {right}", data).coef[expected.index], expected, atol=1e-10)


def test_reference_levels(frame):
    ordered = frame.assign(g=pd.Categorical(frame.g, list("zcab")))
    assert list(fs.gam("y ~ g", ordered).coef.index) == ["Intercept", "g[T.a]", "g[T.b]"]
    chosen = fs.gam("y ~ C(g, reference='c')", frame)
    assert_allclose(chosen.coef, fs.gam("y ~ g", ordered).coef)


def test_an_unseen_level_is_an_error(frame):
    with pytest.raises(ValueError, match="g has no level 'd'"):
        fs.gam("y ~ g", frame).predict({"g": ["a", "d"]})


def test_dates_in_any_holder(frame):
    days = np.arange(200)
    stamps = pd.Timestamp("2021-03-01", tz="Europe/Paris") + pd.to_timedelta(days, "D")
    dates = [datetime.date(2021, 3, 1) + datetime.timedelta(int(day)) for day in days]
    expected = fs.gam("y ~ t + ns(t, 3):z", frame.assign(t=days)).fitted
    for t in stamps, dates, pl.Series(stamps), pl.Series(dates), pd.to_timedelta(days, "D"):
        data = {"y": frame.y, "z": frame.z, "t": t}
        model = fs.gam("y ~ t + ns(t, 3):z", data)
        assert_allclose(model.predict({"z": frame.z[5:9], "t": t[5:9]}), expected[5:9])


@pytest.mark.parametrize(
    ("formula", "options", "message"),
    [
        ("y ~ xx", {}, "no column 'xx'; did you mean 'x'"),
        ("y ~ `no such`", {}, "no column 'no such'"),
        ("y ~ f(x)", {}, "calls f"),
        ("x + z", {}, "one response"),
        ("y ~ (x", {}, "cannot be parsed"),
        ("y ~ x | g", {}, "one response"),
        ("y ~ 2:x", {}, "bare number"),
        ("y ~ x + y", {}, "response among the terms"),
        ("y ~ . - ww", {}, "no column 'ww'"),
        ("y ~ x - offset(z)", {}, "subtracts an offset"),
        ("y ~ 1 * x", {}, "no term on one side"),
        ("y ~ x^z", {}, "no whole number"),
        ("y ~ x z", {}, "cannot be parsed"),
        ("y ~ x ~ z", {}, "cannot be parsed"),
        ("y ~ I(x %% 2)", {}, "cannot be parsed"),
        ("y ~ fourier(x, 3)", {}, "fourier needs its period"),
        ("y ~ cc(x, df=6)", {}, "cc needs its period"),
        ("y ~ cc(x, df=6, lower_bound=0)", {}, "cc needs its period"),
        ("y ~ 0", {}, "no terms"),
        ("y ~ I(1 / (x - x))", {}, "holds inf"),
        ("y ~ x.mean()", {}, "one value for each"),
        ("y ~ s(x):g", {}, "interaction"),
        ("y ~ I(2 * s(x))", {}, "part of an expression"),
        ("y ~ s(x, z)", {}, "is none of"),
        ("y ~ s(x, knots=5)", {}, "is none of"),
        ("y ~ lo(x, span=0)", {}, "positive"),
        ("y ~ s(x, 0.5)", {}, "df in s"),
        ("y ~ 0 + s(x)", {}, "needs an intercept"),
        ("y ~ x", {"family": "beta"}, "family is 'beta'"),
        ("y ~ x", {"family": "binomial"}, "needs 0 and 1"),
        ("y ~ x", {"family": "poisson"}, "needs counts"),
        ("y ~ x", {"weights": "z"}, "0 or more"),
        ("y ~ x", {"weights": [1, 2]}, "2 values for 200 rows"),
        ("y ~ x", {"weights": np.zeros(200)}, "None of the 200 rows"),
    ],
)
def test_refuses(frame, formula, options, message):
    with pytest.raises(ValueError, match=message):
        fs.gam(formula, frame, **options)


@pytest.mark.parametrize(
    ("formula", "message"), [("g ~ x", "factor with 3 levels"), ("y ~ s(g)", "column of numbers")]
)
def test_refuses_wrong_types(frame, formula, message):
    with pytest.raises(TypeError, match=message):
        fs.gam(formula, frame)


def test_pandas_labels_come_back_and_must_line_up(frame):
    model = fs.gam("y ~ x", frame[::-2])
    for labelled in model.fitted, model.residuals, model.terms():
        assert labelled.index.equals(frame.index[::-2])
    with pytest.raises(ValueError, match="different orders"):
        fs.gam("y ~ x", frame, weights=frame.w[::-1])
    with pytest.raises(ValueError, match="different orders"):
        fs.gam("y ~ x", {"y": frame.y, "x": frame.x[::-1]})
    columns = {"y": frame.y, "x": frame.x, "w": frame.w[::-1]}
    for options in {"weights": "w"}, {"weights": frame.w[::-1]}, {"offset": frame.w[::-1]}:
        with pytest.raises(ValueError, match="different orders"):
            fs.gam("y ~ x", columns, **options)


def test_a_single_value_in_a_dict_is_a_constant_column(frame):
    model = fs.gam("y ~ x + g", frame)
    expected = model.predict({"x": [1, 2], "g": ["b", "b"]})
    assert_allclose(model.predict({"x": [1, 2], "g": "b"}), expected)


def test_what_would_pass_unnoticed_is_named(frame):
    with pytest.warns(UserWarning, match="is False in every row"):
        fs.gam("y ~ x + I(g == 'B')", frame)
    with pytest.warns(UserWarning, match=r"cut\(x, 3\) is undefined in 1 new rows") as caught:
        predicted = fs.gam("y ~ cut(x, 3)", frame).predict({"x": [5, 11]})
    assert list(np.isnan(predicted)) == [False, True]
    assert caught[0].filename == __file__


def test_and_and_or_bind_less_tightly_than_comparisons_as_in_r(frame):
    data = frame.assign(b=frame.z > 0)
    model = fs.gam("y ~ I(x > 3 & b) + I(x < 1 | g == 'a' & z < 1) + I(g == 'a|b' | b)", data)
    tests = {"p": (data.x > 3) & data.b, "q": (data.x < 1) | ((data.g == "a") & (data.z < 1))}
    assert_allclose(model.predict(data), fs.gam("y ~ p + q + b", data.assign(**tests)).fitted)


@pytest.mark.parametrize("lag", ["x.shift(1)", "x.diff()", "x.rolling(3).mean()"])
@pytest.mark.parametrize("term", ["I({})", "ns({}, 3)", "cut({}, 3)", "s({}, 3)"])
def test_lags_look_back_over_all_the_rows(frame, lag, term):
    data = frame.assign(y=frame.y.mask(frame.index == 50), lag=eval(f"frame.{lag}"))
    model, expected = (fs.gam(f"y ~ {term.format(x)}", data) for x in (lag, "lag"))
    assert model.n == expected.n
    assert_allclose(model.deviance, expected.deviance, rtol=1e-3 if "ns" in term else 1e-9)


def test_one_row_of_a_frame_is_predicted(frame):
    model = fs.gam("y ~ x + g", frame)
    assert_allclose(model.predict(frame.iloc[3]), model.fitted[3])


def test_other_tables_and_by_are_refused_with_the_remedy(frame):
    with pytest.raises(TypeError, match="data is a LazyFrame; pass a pandas or polars DataFrame"):
        fs.gam("y ~ x", pl.from_pandas(frame).lazy())
    with pytest.raises(ValueError, match=r"s\(x, by=group\) for a curve in each group"):
        fs.gam("y ~ s(x):g", frame)


def test_dates_with_several_offsets_are_dates_and_not_levels(frame):
    dates = pd.date_range("2020", periods=200, tz="Europe/Paris")
    offsets = [datetime.datetime.fromisoformat(date.isoformat()) for date in dates]
    one, other = (fs.gam("y ~ t", {"y": frame.y, "t": t}) for t in (dates, offsets))
    assert_allclose(other.coef, one.coef)


@pytest.mark.filterwarnings("ignore::UserWarning")  # Many of these have aliased columns.
def test_generated_formulas_mean_what_they_do_in_r():
    stored = json.loads((Path(__file__).parents[1] / "reference" / "formulas.json").read_text())
    data, refusals = pd.DataFrame(stored["data"]), []
    for case in stored["cases"]:
        text = case["formula"]
        try:
            model = fs.gam(text, data)
        except ValueError as error:
            refusals.append(str(error))
            continue
        found = model.n, len(model.coef), model.df
        assert found == (case["rows"], case["columns"], case["rank"]), text
        assert_allclose(model.deviance, case["deviance"], rtol=1e-7, err_msg=text)
        first_rows = data[model.residuals.notna()][:4]
        assert_allclose(model.predict(first_rows), case["fitted"], atol=1e-6, err_msg=text)
    assert all("has no term on one side" in message for message in refusals)
    assert len(refusals) < 0.06 * len(stored["cases"])


@pytest.mark.parametrize(
    ("right", "names"),
    [
        ("I((x > 2) + (x > 4))", ["Intercept", "I((x > 2) + (x > 4))"]),
        ("x %in% g", ["Intercept", "x:g[a]", "x:g[b]", "x:g[c]"]),
        ("x:z + g:x", ["Intercept", "x:z", "g[T.b]:x", "g[T.c]:x"]),
        ("x + (z - 1)", ["x", "z"]),
        ("x +\n  log( w )+log(w)", ["Intercept", "x", "log(w)"]),
    ],
)
def test_columns_are_rs(frame, right, names):
    assert list(fs.gam(f"y ~ {right}", frame).coef.index) == names


@pytest.mark.parametrize("label", ["(2,60]", "[2,60)"])
def test_an_interval_can_be_the_reference(frame, label):
    steps = f"cut(x, [-1, 2, 60], right={label[0] == '('})"
    model = fs.gam(f'y ~ C({steps}, reference="{label}")', frame)
    assert_allclose(model.coef["Intercept"], frame.y[frame.x > 2].mean())


def test_integers_made_in_a_term_do_not_overflow(frame):
    data = frame.assign(t=pd.date_range("1900", periods=200, freq="YS"), year=range(1900, 2100))
    for term in "I({0}^3)", "I({0} * {0} * {0} * {0} * {0} * {0} * {0})":
        one, other = (fs.gam("y ~ " + term.format(v), data) for v in ("t.dt.year", "year"))
        assert_allclose(one.coef, other.coef)


@pytest.fixture
def series():
    days = np.arange(63)
    columns = {"y": 2.0 * days, "x": days + 1.0, "g": np.where(days % 2, "b", "a")}
    return pd.DataFrame(columns).assign(date=pd.date_range("2024", periods=63, tz="Asia/Tokyo"))


@pytest.mark.parametrize(
    "term",
    [
        "I((date - date.iloc[0]).dt.days)",
        "I((date - date.min()).dt.days)",
        "I(date.dt.day_of_year - date.dt.day_of_year.min())",
        "I(x / x[0])",
        "I(x - x.values[40])",
        "I(x / max(x))",
        "I(x / x.count())",
        "I(np.maximum(x, np.zeros(len(x))))",
        "I(x.map(lambda v: 2 * v if v > 0 and v < 99 else 0))",
    ],
)
def test_a_forecast_is_not_anchored_on_its_own_rows(series, term):
    model = pickle.loads(pickle.dumps(fs.gam(f"y ~ {term}", series[:60])))
    assert_allclose(model.predict(series[60:]), [120, 122, 124])
    assert_allclose(model.predict(series[62:]), [124])


@pytest.mark.parametrize(
    "term",
    [
        "I(x / x.size)",
        "I(x / len(x))",
        "I(x / x.shape[0])",
        "I(x / x.nunique())",
        "I(x.index + 0 * x)",
        "I(x - x.values[:1])",
        "I(x.values[::-1])",
        "x.rank()",
        "x.cummax()",
        "x.cumsum()",
        "I(x * outside)",
        "g.duplicated()",
        "I(g == g.iloc[0])",
        "x.groupby(g).transform('mean')",
        "g.astype('category').cat.codes",
        "pd.qcut(x, 3, labels=False)",
        "ns(x / x.size, 3)",
        "z + offset(x / x.size)",
    ],
)
def test_a_term_that_depends_on_other_rows_is_refused_on_new_ones(series, term):
    data = series.assign(z=np.sin(series.x))
    model = fs.gam(f"y ~ {term}", data[:60], context={"outside": np.arange(60.0), "pd": pd})
    for new in data[60:], data[3:]:
        with pytest.raises(ValueError, match="depends on the other rows"):
            model.predict(new)


@pytest.mark.parametrize(
    ("term", "same"),
    [
        ("x.cumsum()", "x.cumsum()"),
        ("x.shift(1).fillna(0)", "x.shift(1).fillna(0)"),
        ("I(x.shift(1) > 5)", "x.shift(1).floordiv(5)"),
        ("x.groupby(g).rolling(2).mean()", "x.add(frame.x.groupby(frame.g).shift()) / 2"),
    ],
)
def test_such_a_term_sees_the_rows_that_are_left_out(frame, term, same):
    data = frame.assign(y=frame.y.mask(frame.index == 50), made=eval(f"frame.{same}"))
    assert_allclose(fs.gam(f"y ~ {term}", data).coef, fs.gam("y ~ made", data).coef)


def test_code_sees_new_rows_in_the_zone_and_categories_of_the_fit(series):
    data = series.assign(g=pd.Categorical(series.g, ["b", "a"]))
    model = fs.gam("y ~ date.dt.day + g.cat.codes", data)
    new = series.assign(date=series.date.dt.tz_convert("UTC"), g=series.g.astype("category"))
    assert_allclose(model.predict(new), model.fitted)
    with pytest.raises(TypeError, match="give both a time zone"):
        model.predict(new.assign(date=new.date.dt.tz_localize(None)))


def test_a_series_from_outside_the_data_is_not_paired_by_accident(frame):
    for term in "I(x * other)", "np.maximum(x, other)", "I(x - whole.z)":
        with pytest.raises(ValueError, match="make it a column"):
            fs.gam(f"y ~ {term}", frame[::-1], context={"other": frame.z, "whole": frame})
    model = fs.gam("y ~ g.map(sizes)", frame, context={"sizes": frame.groupby("g").x.max()})
    assert_allclose(model.predict(frame[:3]), model.fitted[:3])


@pytest.mark.parametrize("right", ["{}", "0 + {}", "{} * g", "0 + g + {}", "{} + cr(z, df=3)"])
@pytest.mark.parametrize(
    ("term", "formulaics"),
    [("cr(x, df=4)",) * 2, ("cc(x, df=4, lower_bound=0, period=10)", "cc(x, df=4, **ends)")],
)
def test_cubic_regression_splines_have_no_spare_column(frame, right, term, formulaics):
    import formulaic

    model = fs.gam(f"y ~ {right.format(term)}", frame)
    assert not model.notes
    ends = {"lower_bound": 0, "upper_bound": 10}
    x = np.asarray(formulaic.model_matrix(right.format(formulaics), frame, context={"ends": ends}))
    assert_allclose(model.predict(frame), x @ np.linalg.lstsq(x, frame.y)[0], atol=1e-9)


@pytest.mark.parametrize("term", ["cc(t, df=6, period=P)", "fourier(t, 3, period=P)"])
def test_a_cycle_closes_after_its_period(term):
    month = np.arange(48) % 12 + 1
    y = np.sin(2 * np.pi * month / 12)
    for t, period in (month, 12), (np.datetime64("2024-01-01") + np.arange(48), "12D"):
        model = fs.gam(f"y ~ {term}", {"y": y, "t": t}, context={"P": period})
        assert_allclose(model.fitted, y, atol=0.02)
        assert_allclose(model.predict({"t": t + 60}), model.fitted, atol=1e-12)


def test_decimals_are_numbers(frame):
    prices = pa.array([decimal.Decimal(f"{x:.2f}") for x in frame.x])
    expected = fs.gam("y ~ p", frame.assign(p=frame.x.round(2))).coef
    for p in prices, pd.Series(prices, dtype=pd.ArrowDtype(prices.type)), pl.Series(prices):
        pd.testing.assert_series_equal(fs.gam("y ~ p", {"y": frame.y, "p": p}).coef, expected)


def test_large_ids_beside_a_null_stay_apart(frame):
    ids = [None, *(1_700_000_000_000_000_000 + "abc".index(g) for g in frame.g[1:])]
    expected = fs.gam("y ~ g", frame[1:]).coef
    wide = [v and v * 2**20 for v in ids]
    holders = (
        pd.array(ids, "Int64"),
        pl.Series(ids),
        pa.array(ids),
        pl.Series(wide, dtype=pl.Int128),
    )
    for g in ids, [np.nan, *ids[1:]], pa.array(ids, pa.decimal128(38)), *holders:
        assert_allclose(fs.gam("y ~ C(g)", {"y": frame.y, "g": g}).coef, expected)


def test_declared_orders_of_levels_hold_in_every_library(frame):
    levels = pd.Categorical(frame.g, list("cab"), ordered=True)
    arrow = pa.array(levels)
    in_pandas = pd.Series(arrow, dtype=pd.ArrowDtype(arrow.type))
    enum = pl.Series(list(frame.g), dtype=pl.Enum(list("cab")))
    for g in levels, arrow, pa.chunked_array([arrow[:9], arrow[9:]]), in_pandas, enum:
        names = fs.gam("y ~ g", {"y": frame.y, "g": g}).coef.index
        assert list(names) == ["Intercept", "g[T.a]", "g[T.b]"]


@pytest.mark.parametrize("formula", ["y ~ x + k + t", "y ~ s(x) + offset(k)"])
def test_a_model_owns_its_data(frame, formula):
    arrays = {name: frame[name].to_numpy(copy=True) for name in "yxw"}
    arrays |= {"k": np.arange(200) % 3, "t": np.arange(200).astype("M8[ms]")}
    for hold in dict, partial(pd.DataFrame, copy=False), pl.DataFrame, pa.table:
        own = {name: values.copy() for name, values in arrays.items()}
        model = fs.gam(formula, hold(own), weights=own["w"])
        for values in own.values():
            values[:] = values[0]
        expected = fs.gam(formula, arrays, weights="w")
        assert_allclose([model.residuals, model.se()], [expected.residuals, expected.se()])
