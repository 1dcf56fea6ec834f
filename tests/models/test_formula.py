import datetime
from functools import partial

import numpy as np
import pandas as pd
import polars as pl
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
        ("y ~ 0", {}, "no terms"),
        ("y ~ I(1 / (x - x))", {}, "holds inf"),
        ("y ~ x.mean()", {}, "one value for each"),
        ("y ~ s(x):g", {}, "interaction"),
        ("y ~ I(2 * s(x))", {}, "part of an expression"),
        ("y ~ s(x, z)", {}, "is none of"),
        ("y ~ s(x, k=5)", {}, "is none of"),
        ("y ~ lo(x, span=0)", {}, "positive"),
        ("y ~ s(x, 0.5)", {}, "df in s"),
        ("y ~ 0 + s(x)", {}, "needs an intercept"),
        ("y ~ x", {"family": "gamma"}, "family is 'gamma'"),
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
    with pytest.raises(ValueError, match=r"ns\(x, 4\):group for a curve in each group"):
        fs.gam("y ~ s(x, by=g)", frame)


def test_dates_with_several_offsets_are_dates_and_not_levels(frame):
    dates = pd.date_range("2020", periods=200, tz="Europe/Paris")
    offsets = [datetime.datetime.fromisoformat(date.isoformat()) for date in dates]
    one, other = (fs.gam("y ~ t", {"y": frame.y, "t": t}) for t in (dates, offsets))
    assert_allclose(other.coef, one.coef)
