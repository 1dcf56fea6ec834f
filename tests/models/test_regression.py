import pickle

import mpmath
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import fastsmooth as fs
from fastsmooth.kernels._models.triangle import triangle

NATURAL = "wage ~ ns(year, 4) + ns(age, 5) + education"
ROWS = {
    "year": [2003, 2006.5, 2012],
    "age": [10, 44.5, 90],
    "education": ["1. < HS Grad", "3. Some College", "5. Advanced Degree"],
}


def test_textbook_coefficients(wage, from_r):
    quartic = [111.70361, 447.06785, -478.31581, 125.52169, -77.91118]
    assert_allclose(fs.gam("wage ~ poly(age, 4)", wage).coef, quartic, atol=5e-6)
    errors = fs.gam("wage ~ poly(age, 5)", wage).table["se"]
    assert_allclose(errors, [0.7288] + [39.9161] * 5, atol=5e-5)
    logistic = fs.gam("I(wage > 250) ~ poly(age, 4)", wage, family="binomial")
    expected = [-4.301228, 71.964174, -85.772899, 34.162564, -47.400800]
    assert_allclose(logistic.coef, expected, rtol=1e-6)  # R stops this early by default.
    assert_allclose(logistic.coef, from_r["high earners"], rtol=1e-10)
    steps = [94.158392, 24.053491, 23.664559, 7.640592]
    assert_allclose(fs.gam("wage ~ cut(age, 4)", wage).coef, steps, atol=5e-7)


def test_natural_spline_model_equals_lm(wage, from_r):
    model = fs.gam(NATURAL, wage)
    assert_allclose(model.table, from_r["natural table"], rtol=1e-9)
    assert_allclose(model.deviance, from_r["deviances"][0], rtol=1e-12)
    band = np.c_[model.predict(ROWS), *model.band(ROWS)]
    assert_allclose(band, from_r["natural confidence"], rtol=1e-10)
    wide = np.c_[model.band(ROWS, 0.9, "prediction")]
    assert_allclose(wide, from_r["natural prediction"][:, 1:], rtol=1e-10)
    terms = model.terms(ROWS)
    assert_allclose(terms, from_r["natural terms"], rtol=1e-9)
    assert_allclose(terms["estimate"].sum(axis=1) + model.constant, model.predict(ROWS))


def test_weighted_glms_equal_r(wage, from_r):
    data = wage.assign(w=1 + np.arange(1, 3001) % 3)
    formula = "I(wage > 150) ~ poly(age, 3) + jobclass * health"
    logistic = fs.gam(formula, data, "binomial", weights="w")
    assert_allclose(logistic.table, from_r["logistic table"], rtol=1e-5)
    assert_allclose(logistic.coef, from_r["logistic table"][:, 0], rtol=1e-10)
    formula = "np.floor(wage / 50) ~ age + education + offset(log(w))"
    counts = fs.gam(formula, data, "poisson", weights=data.w, dispersion=1)
    assert_allclose(counts.table, from_r["poisson table"], rtol=1e-5)
    assert_allclose([logistic.deviance, counts.deviance], from_r["deviances"][1:], rtol=1e-11)


def test_three_ways_to_give_an_offset(frame):
    data = frame.assign(y=np.random.default_rng(1).poisson(np.exp(frame.w)))
    in_formula = fs.gam("y ~ x + offset(w)", data, "poisson")
    by_name = fs.gam("y ~ x", data, "poisson", offset="w")
    as_array = fs.gam("y ~ x", data, "poisson", offset=data.w.to_numpy())
    assert_allclose(by_name.predict(data), in_formula.fitted)
    assert_allclose(as_array.predict(data, offset=data.w), in_formula.fitted)
    with pytest.raises(ValueError, match="pass offset="):
        as_array.predict(data)


def test_proportions_with_trials_equal_their_rows():
    rows = {"x": np.repeat([0, 1, 2], 4), "y": [0, 0, 0, 1, 0, 1, 1, 1, 0, 1, 0, 1]}
    grouped = {"x": [0, 1, 2], "y": [0.25, 0.75, 0.5]}
    expected = fs.gam("y ~ x", rows, "binomial").table
    assert_allclose(fs.gam("y ~ x", grouped, "binomial", weights=[4, 4, 4]).table, expected, 1e-6)


def test_probability_bands_stay_between_zero_and_one(wage):
    model = fs.gam("I(wage > 250) ~ poly(age, 4)", wage, family="binomial")
    new = {"age": np.arange(0, 120)}
    lower, upper = model.band(new)
    assert (lower > 0).all()
    assert (upper < 1).all()
    assert_allclose(np.log(lower / (1 - lower))[18:80], model.band(new, scale="link")[0][18:80])


def test_truncated_powers_and_b_splines_give_one_fit(wage):
    fits = [fs.gam(f"wage ~ {b}(age, knots=[25, 40, 60])", wage) for b in ("bs", "truncated_power")]
    assert_allclose(fits[0].fitted, fits[1].fitted, rtol=1e-10)


@settings(derandomize=True, deadline=None, max_examples=20)
@given(st.sampled_from([1, 5, 191, 193, 9000, 20000]), st.integers(0, 6))
def test_triangle_has_the_gram_matrix(rows, columns):
    rng = np.random.default_rng(rows)
    a, w = rng.normal(size=(columns + 1, rows)), rng.uniform(size=rows)
    r = triangle(a[:-1], a[-1], w, np.ones(columns + 1))
    assert not np.tril(r, -1).any()
    assert_allclose(r.T @ r, a * w @ a.T, atol=1e-13 * rows)


def exact_coefficients(x, y, weights):
    with mpmath.workdps(120):
        x, y, w = mpmath.matrix(x), mpmath.matrix(y), mpmath.diag(list(weights))
        return np.array(list(mpmath.lu_solve(x.T * w * x, x.T * w * y)), float)


def test_badly_scaled_columns_are_solved_as_well_as_by_qr():
    rng = np.random.default_rng(0)
    t = rng.uniform(1000, 1100, 60)
    x = t[:, None] ** np.arange(5)
    y = np.sin(t / 30) + 0.01 * rng.normal(size=60)
    exact = exact_coefficients(x, y, np.ones(60))
    q, r = np.linalg.qr(x)
    by_qr = np.abs(np.linalg.solve(r, q.T @ y) / exact - 1).max()
    ours = fs.gam("y ~ .", {"y": y} | {f"x{k}": x[:, k] for k in range(1, 5)}).coef
    assert np.abs(ours / exact - 1).max() < max(5 * by_qr, 1e-8)


@pytest.mark.parametrize("heavy", ["spread", "one row"])
def test_weights_over_24_orders_of_magnitude(frame, heavy):
    data = frame[:40]
    w = 10 ** np.linspace(-12, 12, 40) if heavy == "spread" else np.r_[np.ones(39), 1e24]
    exact = exact_coefficients(np.c_[np.ones(40), data.x, data.z], data.y.to_numpy(), w)
    assert_allclose(fs.gam("y ~ x + z", data, weights=w).coef, exact, rtol=1e-7)


@pytest.mark.parametrize("x_scale", [1e-150, 1, 1e150])
@pytest.mark.parametrize("y_scale", [1e-150, 1e6, 1e150])
def test_units_change_no_p_value(frame, x_scale, y_scale):
    scaled = frame.assign(x=frame.x * x_scale, y=frame.y * y_scale)
    expected = fs.gam("y ~ x + g", frame).table["p_value"]
    assert_allclose(fs.gam("y ~ x + g", scaled).table["p_value"], expected, rtol=1e-9)


def test_incomplete_and_weightless_rows_are_left_out_and_filled(frame):
    gappy = frame.copy()
    gappy.loc[0, "y"], gappy.loc[1, "x"], gappy.loc[2, "w"], gappy.loc[3, "g"] = None, None, 0, None
    model = fs.gam("y ~ ns(x, 4) + g", gappy, weights="w")
    clean = fs.gam("y ~ ns(x, 4) + g", frame[4:], weights="w")
    assert_allclose(model.table, clean.table)
    assert_allclose(model.fitted, clean.predict(gappy))
    assert_array_equal(np.flatnonzero(np.isnan(model.fitted)), [1, 3])
    assert_array_equal(np.flatnonzero(np.isnan(model.residuals)), [0, 1, 2, 3])
    assert "4 left out" in repr(model)


def test_aliased_columns_are_named(frame):
    data = frame.assign(big=1e6 + frame.x, bigger=1e6 + frame.x + frame.z)
    with pytest.warns(UserWarning, match="left out: z\\."):
        model = fs.gam("y ~ big + bigger + z + w", data)
    assert model.table.loc["z"].isna().all()
    assert_allclose(model.fitted, fs.gam("y ~ x + z + w", data).fitted, atol=1e-7)


def test_as_many_levels_as_rows(frame):
    with pytest.warns(UserWarning, match="as many degrees of freedom as rows"):
        model = fs.gam("y ~ C(x)", frame)
    assert_allclose(model.fitted, frame.y, atol=1e-10)
    with pytest.raises(ValueError, match=r"C\(x\) takes the model to 50,001 columns"):
        fs.gam("y ~ C(x)", {"x": np.arange(50_000), "y": np.zeros(50_000)})


@pytest.mark.parametrize("level", "ac")
@pytest.mark.parametrize("family", ["binomial", "poisson"])
def test_a_level_without_events_is_named(frame, family, level):
    data = frame.assign(y=(frame.w > 1) & (frame.g != level))
    with pytest.warns(UserWarning, match=f"g has no events at level '{level}'"):
        model = fs.gam("y ~ x + g", data, family)
    rest = fs.gam("y ~ x + g", data[data.g != level], family)
    assert_allclose(model.fitted[data.g != level], rest.fitted, rtol=1e-6)


def test_a_separating_term_is_named(frame):
    with pytest.warns(UserWarning, match="Separation: x predicts"):
        model = fs.gam("I(x > 5) ~ x + g", frame.assign(g=np.arange(200) % 2 == 0), "binomial")
    assert ((model.fitted > 0) & (model.fitted < 1)).all()
    assert_allclose(model.fitted, frame.x > 5, atol=1e-6)


def test_a_far_outlier_is_not_separation(frame):
    data = frame.assign(z=np.r_[1e6, frame.z[1:]], y=np.r_[True, frame.y[1:] > 0])
    model = fs.gam("y ~ z", data, "binomial")
    assert not model.notes
    assert_allclose(model.coef, fs.gam("y ~ z", data[1:], "binomial").coef, rtol=1e-7)


def test_non_convergence_is_named(frame, monkeypatch):
    monkeypatch.setattr("fastsmooth._models.scoring.MOST_STEPS", 2)
    with pytest.warns(UserWarning, match="did not converge.* z;"):
        assert not fs.gam("I(y > 0) ~ z + w", frame, "binomial").converged


def test_constant_response(frame):
    model = fs.gam("y ~ x + g", frame.assign(y=3.0))
    assert_allclose(model.coef, [3, 0, 0, 0], atol=1e-13)
    assert (model.table["p_value"].iloc[1:] > 0.05).all()


def test_summary_names_the_event_and_escapes_html(frame):
    data = frame.assign(g=frame.g.replace("b", "<b>&"), y=np.where(frame.y > 0, "yes", "no"))
    summary = fs.gam("y ~ g", data, "binomial").summary()
    assert "the event is yes" in repr(summary)
    assert "g[T.a]" in repr(summary)
    summary = fs.gam("I(x < 3) ~ 0 + g", data).summary()
    assert "g[&lt;b&gt;&amp;]" in summary._repr_html_()
    assert "x &lt; 3" in summary._repr_html_()


def test_pickles_and_keeps_no_tie_to_the_input(frame):
    data = {name: frame[name].to_numpy().copy() for name in frame}
    model = fs.gam("y ~ bs(x, 5) + np.sin(z) + C(g, contr.sum) + center(w)", data)
    expected = model.band()
    data["x"][:] = 0
    assert_allclose(pickle.loads(pickle.dumps(model)).band(frame), expected)
    assert_allclose(model.band(), expected)


def test_no_new_rows(frame):
    model = fs.gam("y ~ ns(x, 3) + g", frame)
    assert model.predict(frame[:0]).shape == (0,)
    assert model.terms(pd.DataFrame({"x": [None], "g": ["a"]})).isna().all(axis=None)


@pytest.mark.parametrize("rows", [20, 300, 50_000])
def test_rounding_in_an_exact_fit_is_not_evidence(rows):
    x = np.random.default_rng(0).random((9, rows))
    data = dict(zip("abcdefghi", x, strict=True), y=3.7 + 2 * x[0])
    p_values = fs.gam("y ~ .", data).table["p_value"]
    assert (p_values[:2] < 1e-16).all()
    assert (p_values[2:] > 0.5).all()


def test_summaries_write_amounts_in_full_and_p_values_briefly(wage):
    text = repr(fs.gam("I(1000 * wage) ~ poly(age, 4)", wage).summary())
    rows = [line.split()[-4:] for line in text.splitlines() if line.startswith("poly(age, 4)[")]
    assert [row[0] for row in rows] == ["447,068", "-478,316", "125,522", "-77,911"]
    assert [row[3] for row in rows] == ["<1e-16", "<1e-16", "0.00168", "0.0510"]


@pytest.mark.parametrize("rows", [30, 300, 3000])
@pytest.mark.parametrize("ties", [0, 6])
@pytest.mark.parametrize("seed", range(6))
def test_separation_is_named_however_narrow_the_gap(rows, ties, seed):
    x = np.r_[np.full(ties, 5.0), 10 * np.random.default_rng(seed).random(rows)]
    y = np.r_[np.arange(ties) % 2, x[ties:] > 5]
    with pytest.warns(UserWarning, match="Separation: x predicts"):
        model = fs.gam("y ~ x", {"x": x, "y": y}, "binomial")
    assert_allclose(model.fitted, np.where(x == 5, 0.5, y), atol=1e-4)


@pytest.mark.parametrize("seed", range(4))
def test_counts_at_one_end_only_are_separation(seed):
    x = np.r_[np.zeros(6), np.random.default_rng(seed).random(3000)]
    with pytest.warns(UserWarning, match="Separation: x predicts"):
        model = fs.gam("y ~ x", {"x": x, "y": 3 * (x == 0)}, "poisson")
    assert_allclose(model.fitted, 3 * (x == 0), atol=1e-3)


def test_a_steep_but_overlapping_boundary_is_not_separation():
    x, noise = np.random.default_rng(0).normal(size=(2, 3000))
    model = fs.gam("y ~ x", {"x": x, "y": x + 0.01 * noise > 0}, "binomial")
    assert model.converged
    assert not model.notes
