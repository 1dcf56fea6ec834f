import json
import pickle
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.special import expit, ndtr
from threadpoolctl import threadpool_info, threadpool_limits

import fastsmooth as fs

from ..reference import mgcv_errors
from . import dense

SMOOTHS = {
    "s(a, 5)": lambda d, w: (d.a, dense.spline_matrix(d.a, w, 5)),
    "s(b, 3.5)": lambda d, w: (d.b, dense.spline_matrix(d.b, w, 3.5)),
    "lo(a, span=0.4)": lambda d, w: (d.a, dense.loess_matrix(d.a, w, 0.4)),
    "lo(b, span=0.6, degree=2)": lambda d, w: (d.b, dense.loess_matrix(d.b, w, 0.6, 2)),
    "lo(b, c, span=0.5)": lambda d, w: (d[["b", "c"]], dense.loess_matrix(d[["b", "c"]], w, 0.5)),
}
MIXES = [
    ["s(a, 5)", "s(b, 3.5)"],
    ["lo(a, span=0.4)", "lo(b, span=0.6, degree=2)"],
    ["lo(a, span=0.4)", "s(b, 3.5)"],
    ["s(a, 5)", "lo(b, c, span=0.5)"],
]


def simulate(rows, correlation=0.0, seed=0, decimals=2):
    rng = np.random.default_rng(seed)
    normal = np.sqrt(correlation) * rng.normal(size=rows)
    a, b, c = ndtr(normal + np.sqrt(1 - correlation) * rng.normal(size=(3, rows))).round(decimals)
    g = rng.random(rows) < 0.4
    truth = np.sin(6 * a) + 3 * (b - 0.5) ** 2 + 0.5 * g
    data = pd.DataFrame({"a": a, "b": b, "c": c, "g": g, "w": rng.uniform(0.5, 2, rows)})
    return data.assign(
        truth=truth,
        gaussian=truth + 0.4 * rng.normal(size=rows),
        binomial=1.0 * (rng.random(rows) < expit(truth - 0.5)),
        poisson=rng.poisson(np.exp(truth)),
    )


def dense_maps(terms, data, w):
    smooths = [SMOOTHS[term](data, w) for term in terms]
    columns = np.column_stack([np.ones(len(data)), *(x for x, _ in smooths), data.g])
    return dense.additive_maps(columns, smooths, w), smooths


@pytest.mark.parametrize("family", ["gaussian", "binomial", "poisson"])
@pytest.mark.parametrize("correlation", [0, 0.95])
@pytest.mark.parametrize("terms", MIXES, ids=" + ".join)
def test_equals_a_dense_solve(terms, correlation, family):
    data = simulate(150, correlation)
    model = fs.gam(f"{family} ~ {' + '.join(terms)} + g", data, family, weights="w")
    eta, mean = model.predict(scale="link"), model.predict()
    variance = {"gaussian": 1.0, "binomial": mean * (1 - mean), "poisson": mean}[family]
    maps, smooths = dense_maps(terms, data, data.w.to_numpy() * variance)
    z = eta + (data[family].to_numpy() - mean) / variance
    assert_allclose(eta, maps.sum(axis=0) @ z, atol=1e-7, rtol=0)
    assert_allclose(model.predict(data, "link"), eta, atol=1e-7, rtol=0)
    assert_allclose(model.smooths["df"], [np.trace(s) - 1 for _, s in smooths], atol=1e-6)


@pytest.mark.parametrize("correlation", [0, 0.95])
def test_spline_errors_are_the_dense_posterior(correlation):
    data = simulate(300, correlation)
    model = fs.gam("gaussian ~ s(a, 7) + s(b, 4) + g", data, weights="w")
    columns = np.c_[np.ones(300), data.a, data.b, data.g]
    lams, w = model.smooths["lam"], data.w.to_numpy()
    whole, first = dense.posterior_variances(columns, [data.a, data.b], lams, w)
    assert_allclose(model.se(data), model.sigma * np.sqrt(whole), rtol=2e-3)
    assert_allclose(model.terms(data)["se", "s(a, 7)"], model.sigma * np.sqrt(first), rtol=2e-3)


@pytest.mark.parametrize("correlation", [0, 0.95])
@pytest.mark.parametrize("terms", [MIXES[1], ["lo(a, span=0.4)", "lo(b, c, span=0.5)"]])
def test_loess_errors_are_those_of_the_dense_map(terms, correlation):
    data = simulate(300, correlation, decimals=5)
    model = fs.gam(f"gaussian ~ {' + '.join(terms)} + g", data, weights="w")
    w = data.w.to_numpy()
    expected = model.sigma * np.sqrt(dense_maps(terms, data, w)[0].sum(axis=0) ** 2 @ (1 / w))
    assert_allclose(model.se(data), expected, rtol=0.03)


@pytest.mark.parametrize(
    ("term", "options"), [("s(a, 6)", {"df": 7}), ("s(a)", {"criterion": "reml"})]
)
def test_one_term_is_the_spline(term, options):
    data, new = simulate(2000, decimals=3), np.linspace(-0.5, 1.5, 21)
    model = fs.gam(f"gaussian ~ {term}", data, weights="w")
    fit = fs.spline(data.a, data.gaussian, weights=data.w, **options)
    assert_allclose(model.fitted, fit.fitted, atol=1e-7)
    assert_allclose(model.predict({"a": new}), fit(new), atol=1e-7)
    assert_allclose(model.se({"a": new}), fit.se(new), rtol=1e-6)
    assert_allclose([model.df, model.smooths["lam"].iloc[0]], [fit.df, fit.lam], rtol=1e-6)


@settings(derandomize=True, deadline=None, max_examples=8)
@given(st.permutations(["s(a)", "lo(b, span=0.5)", "s(c, 3)", "g"]), st.integers(0, 99))
def test_the_order_of_terms_and_rows_changes_nothing(terms, seed):
    data = simulate(200, 0.9, seed)
    expected = fs.gam("gaussian ~ s(a) + lo(b, span=0.5) + s(c, 3) + g", data)
    model = fs.gam(f"gaussian ~ {' + '.join(terms)}", data.sample(frac=1, random_state=seed))
    assert_allclose(model.band(data), expected.band(), atol=1e-7)


def test_textbook_anova_and_tests_of_nonlinearity(wage):
    rights = ["s(age, 5)", "year + s(age, 5)", "s(year, 4) + s(age, 5)"]
    models = [fs.gam(f"wage ~ {right} + education", wage) for right in rights]
    table = fs.anova(*models)
    assert_allclose(table["deviance"], [3711730.8, 3693841.5, 3689770.4], rtol=1e-6)
    assert_allclose(table["deviance"].iloc[2], 3689771.8, atol=0.05)
    assert_allclose(table["df_resid"], [2990, 2989, 2986])
    assert_allclose(table["statistic"][1:], [14.477, 1.098], atol=1e-3)
    assert list(table["p_value"].round(5)[1:2]) + list(table["p_value"].round(3)[2:]) == [
        0.00014,
        0.349,
    ]
    assert_allclose(models[2].smooths["statistic"], [1.086, 32.380], rtol=3e-4)
    assert "s(age, 5)" in models[2].summary()._repr_html_()


def test_textbook_logistic_model(wage):
    formula = "I(wage > 250) ~ year + s(age, 5) + education"
    model = fs.gam(formula, wage[wage.education != "1. < HS Grad"], "binomial")
    assert_allclose([model.deviance, model.df_resid], [602.456, 2722], atol=5e-4)
    assert_allclose(model.smooths["statistic"], 10.364, rtol=1e-3)
    with pytest.warns(UserWarning, match="education has no events at level '1. < HS Grad'"):
        separated = fs.gam(formula, wage, "binomial")
    assert_allclose(separated.deviance, model.deviance, rtol=1e-7)


def test_bands_cover_and_terms_add_up():
    whole, term = [], []
    for seed in range(40):
        data = simulate(300, 0.8, seed, decimals=6)
        model = fs.gam("gaussian ~ s(a) + s(b) + g", data)
        lower, upper = model.band()
        whole.append((lower < data.truth) & (data.truth < upper))
        terms, wave = model.terms(), np.sin(6 * data.a)
        term.append(
            abs(terms["estimate", "s(a)"] - wave + wave.mean()) < 1.97 * terms["se", "s(a)"]
        )
    assert 0.93 < np.mean(whole) < 0.98
    assert 0.93 < np.mean(term) < 0.985
    assert_allclose(terms["estimate"].sum(axis=1) + model.constant, model.fitted, atol=1e-8)
    assert_allclose(terms["estimate"].mean(), 0, atol=1e-8)


def test_linear_truths_are_rejected_about_one_time_in_twenty():
    rng, found = np.random.default_rng(0), []
    for _ in range(250):
        x = rng.random((4, 150))
        data = dict(zip("abcd", x, strict=True), y=x.sum(axis=0) + rng.normal(size=150))
        found.append(fs.gam("y ~ s(a, 4) + s(b, 8) + s(c) + s(d)", data).smooths["p_value"])
    given_df, chosen_df = (np.array(found) < 0.05).reshape(-1, 2, 2).mean(axis=(0, 2))
    assert 0.03 < given_df < 0.07
    assert 0.03 < chosen_df < 0.07


def test_automatic_smoothness_follows_each_term():
    data = simulate(5000, decimals=8)
    data["y"] = data.gaussian + data.c - np.sin(6 * data.a) + np.sin(250 * data.a)
    model = fs.gam("y ~ s(a) + lo(b) + s(c) + g", data)
    fine, bowl, line = model.smooths["df"]
    assert fine > 150
    assert 2 < bowl < 12
    assert line < 3
    assert model.sigma == pytest.approx(0.4, rel=0.04)


@pytest.mark.parametrize("right", ["s(a, 4) + lo(b, span=0.5)", "s(a) + s(b)"])
@pytest.mark.parametrize(
    ("x_unit", "y_unit", "w_unit"), [(1e-150, 1e150, 1e-9), (1e150, 1e-150, 1e9)]
)
def test_units_change_nothing(right, x_unit, y_unit, w_unit):
    data = simulate(200)
    scaled = data.assign(
        a=(data.a + 3) * x_unit, gaussian=data.gaussian * y_unit, w=data.w * w_unit
    )
    one, other = (fs.gam(f"gaussian ~ {right}", d, weights="w") for d in (data, scaled))
    assert_allclose(np.divide(other.band(scaled), y_unit), one.band(), atol=1e-6)
    assert_allclose(other.smooths["p_value"], one.smooths["p_value"], rtol=1e-3)


def test_an_outlier_of_tiny_weight_is_as_good_as_left_out():
    data = simulate(200)
    spoiled = pd.concat([data, data[:1].assign(gaussian=1e3, w=1e-9)])
    one, other = (fs.gam("gaussian ~ s(a, 4) + s(b, 4)", d, weights="w") for d in (data, spoiled))
    assert_allclose(other.fitted[:-1], one.fitted, atol=1e-6)


@pytest.mark.parametrize("right", ["s(a, 4)", "s(a)", "lo(a)", "s(a) + lo(b, span=0.5)"])
@pytest.mark.parametrize("slope", [0, 2])
def test_exact_data_gives_the_line(right, slope):
    data = simulate(50).assign(y=lambda d: slope * d.a + 1)
    model = fs.gam(f"y ~ {right}", data)
    assert_allclose(model.predict({"a": [-1, 3], "b": [0, 0]}), [1 - slope, 1 + 3 * slope])
    assert not (model.smooths["p_value"] < 0.5).any()


@pytest.mark.parametrize("right", ["s(a, 4)", "s(a)", "lo(a, span=0.5)"])
def test_a_separating_smooth_is_named(right):
    data = simulate(200, decimals=5)
    with pytest.warns(UserWarning, match=r"Separation: \w+\(a"):
        model = fs.gam(f"I(a > 0.5) ~ {right}", data, "binomial")
    assert_allclose(model.predict(data), data.a > 0.5, atol=1e-3)


def test_near_duplicates_are_named_and_their_sum_is_found():
    data = simulate(300, decimals=8).assign(b=lambda d: d.a + 1e-5 * d.c)
    with pytest.warns(UserWarning, match=r"s\(a, 6\) and s\(b, 6\) are near-duplicates"):
        model = fs.gam("gaussian ~ s(a, 6) + s(b, 6)", data)
    half = model.smooths["lam"].mean() / 2
    columns = np.c_[np.ones(300), data.a, data.c]
    fit = fs.spline(data.a, data.gaussian - model.coef.iloc[2] * (data.b - data.a), lam=half)
    assert_allclose(model.residuals @ columns, 0, atol=1e-4)
    assert_allclose(model.residuals, fit.residuals, atol=1e-3)


def test_backfitting_that_stops_short_names_its_terms(monkeypatch):
    monkeypatch.setattr("fastsmooth._models.core.backfit._MOST_PASSES", 1)
    with pytest.warns(UserWarning, match=r"did not converge for s\(a, 5\), s\(b, 5\)"):
        assert not fs.gam("gaussian ~ s(a, 5) + s(b, 5)", simulate(300, decimals=5)).converged


LAYOUTS = {
    "cauchy": lambda u: np.tan(np.pi * (u - 0.5)),
    "one far point": lambda u: np.r_[1e7, u[1:]],
    "tight clusters": lambda u: np.floor(8 * u) + 1e-9 * u,
    "mostly zero": lambda u: np.maximum(u - 0.9, 0),
    "far from zero": lambda u: 1e9 + 100 * u,
}


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("df", ["", ", 5"])
def test_awkward_layouts_meet_the_backfitting_equations(layout, df):
    data = simulate(3000, 0.5, decimals=12)
    data["a"] = LAYOUTS[layout](data.a.to_numpy())
    model = fs.gam(f"gaussian ~ s(a{df}) + s(b{df})", data)
    for name, (label, lam) in zip("ab", model.smooths["lam"].items(), strict=True):
        part = model.terms()["estimate", label].to_numpy()
        assert_allclose(
            fs.spline(data[name], part + model.residuals, lam=lam).fitted, part, atol=1e-6
        )
    assert (model.se() < 1.001 * model.sigma).all()
    if not df and layout in ("cauchy", "one far point", "far from zero"):
        assert model.sigma < 0.5  # The noise and the missing factor; a line leaves 0.8.


def test_the_ends_of_the_range_of_df(wage):
    line, means = (fs.gam(f"wage ~ {term} + age", wage) for term in ("year", "C(year)"))
    assert_allclose(fs.gam("wage ~ s(year, 1) + age", wage).fitted, line.fitted)
    assert_allclose(fs.gam("wage ~ s(year, 6) + age", wage).band(), means.band())
    with pytest.raises(ValueError, match="7 distinct values; pass a number from 1 to 6"):
        fs.gam("wage ~ s(year, 7)", wage)


def test_dates_gaps_and_pickling():
    data = simulate(200)
    dated = data.assign(a=pd.Timestamp("2020") + pd.to_timedelta((data.a * 100).round(), "D"))
    dated.loc[0, "gaussian"] = np.nan
    formula = "gaussian ~ s(a, 4) + lo(b, span=0.5)"
    model = pickle.loads(pickle.dumps(fs.gam(formula, dated)))
    expected = fs.gam(formula, data[1:]).band(data)
    assert_allclose(model.band(), expected, atol=1e-7)
    assert_allclose(pickle.loads(pickle.dumps(model)).band(dated), expected, atol=1e-7)


def test_cross_validation_prefers_the_smooth():
    table = fs.cross_validate(["gaussian ~ a + b", "gaussian ~ s(a) + lo(b, 0.6)"], simulate(200))
    assert table["score"][1] < 0.7 * table["score"][0]


@pytest.mark.parametrize("surface", [False, True])
def test_plots(pyplot, surface):
    model = fs.gam("gaussian ~ s(a, 4) + lo(b, c, span=0.5)", simulate(200))
    curve, both = model.plot(surface=surface, residuals=True)
    x, y = curve.lines[0].get_data()
    assert_allclose(y, model.terms({"a": x, "b": x, "c": x})["estimate", "s(a, 4)"])
    assert (both.name == "3d") == surface
    assert both.collections


@pytest.mark.parametrize(("kind", "most"), [("s", 1.01), ("lo", 1.06)])
@pytest.mark.parametrize("name", mgcv_errors.SETTINGS)
def test_automatic_smoothness_is_as_accurate_as_mgcv(name, kind, most):
    setting, errors, covered = mgcv_errors.SETTINGS[name], [], []
    for seed in range(mgcv_errors.REPEATS):
        data = mgcv_errors.simulate(*setting, seed)
        model = fs.gam("y ~ " + " + ".join(f"{kind}({x})" for x in "abcd"), data, setting[0])
        truths = data.filter(like="true").to_numpy()
        errors.append(np.mean((model.terms()["estimate"].to_numpy() - truths) ** 2))
        lower, upper = model.band(scale="link")
        covered.append((lower < truths.sum(axis=1)) & (truths.sum(axis=1) < upper))
    theirs = json.loads(Path(mgcv_errors.__file__).with_suffix(".json").read_text())[name]
    assert np.sqrt(np.mean(errors)) < most * theirs
    assert 0.915 < np.mean(covered) < 0.98


def test_threads_change_no_result_and_leave_blas_as_it_was(request):
    request.addfinalizer(threadpool_limits(2).restore_original_limits)
    data, before = simulate(20_000, 0.5, decimals=8), threadpool_info()

    def fit(_):
        return fs.gam("gaussian ~ s(a, 3) + s(b, 4) + g", data).predict()

    with ThreadPoolExecutor(3) as pool:
        together = list(pool.map(fit, range(3)))
    limit = fs.set_threads(1)
    try:
        assert_allclose(together, [fit(0)] * 3, atol=1e-12, rtol=0)
    finally:
        fs.set_threads(limit)
    assert all(library in threadpool_info() for library in before)


def test_a_row_of_huge_weight_pins_the_fit_and_spoils_nothing_else():
    data = simulate(500, decimals=8).assign(w=1.0)
    data.loc[0, ["gaussian", "w"]] = data.truth[0], 1e24
    model = fs.gam("gaussian ~ s(a) + s(b) + g", data, weights="w")
    assert model.fitted[0] == pytest.approx(data.truth[0])
    assert np.std(model.fitted - data.truth) < 0.1


def test_data_without_noise_is_followed_closely():
    data = simulate(300, decimals=8)
    model = fs.gam("truth ~ s(a) + s(b) + g", data)
    assert_allclose(model.fitted, data.truth, atol=1e-3)
    assert model.df_resid > 0


def test_a_large_surface_converges_on_its_interpolation_grid():
    data = simulate(20_000, 0.5, decimals=8)
    model = fs.gam("binomial ~ lo(a, b, span=0.1) + g", data, "binomial")
    assert model.converged
    assert np.std(model.predict(data, "link") - data.truth) < 0.15


def test_terms_too_rough_to_tell_apart_still_give_a_fit():
    """Under such weights, rounding decides between local regression and its spline."""
    data = simulate(700, decimals=8)
    weights = 10 ** np.random.default_rng(0).uniform(-12, 12, 700)
    model = fs.gam("gaussian ~ lo(a) + lo(b) + g", data, weights=weights)
    assert model.converged
    assert model.deviance < fs.gam("gaussian ~ a + b + g", data, weights=weights).deviance


def test_chosen_spans_meet_their_equations_under_very_uneven_weights():
    data = simulate(700, decimals=8)
    weights = 10 ** np.random.default_rng(0).uniform(-4, 4, 700)
    model = fs.gam("gaussian ~ lo(a) + lo(b) + g", data, weights=weights)
    assert model.converged
    part, span = model.terms()["estimate", "lo(a)"], model.smooths["span"].iloc[0]
    smooth = fs.loess(data.a, part + model.residuals, span=span, degree=1, weights=weights).fitted
    line = dense.hat(np.c_[np.ones(700), data.a], np.ones(700))
    assert_allclose(line @ (smooth - part), smooth - part, atol=1e-4)


def test_a_fold_may_lack_one_of_the_values_that_df_needs():
    data = simulate(100).assign(k=np.r_[3, np.arange(99) % 3])
    table = fs.cross_validate(["gaussian ~ s(k, 3)", "gaussian ~ k"], data, folds=5)
    assert table["df"][0] == pytest.approx((4 * 4 + 3) / 5)


def test_anova_warns_if_the_larger_model_lacks_a_column():
    small, large = (fs.gam(f"gaussian ~ {r}", simulate(100)) for r in ("s(a, 3) + g", "s(a, 9)"))
    with pytest.warns(UserWarning, match="is not nested in"):
        fs.anova(small, large)


def test_one_lo_term_is_the_local_regression_with_its_line_refitted():
    data = simulate(500, decimals=3)
    model = fs.gam("gaussian ~ lo(a, span=0.3)", data, weights="w")
    w, line = data.w.to_numpy(), np.c_[np.ones(500), data.a]
    smooth = fs.loess(data.a, data.gaussian, span=0.3, degree=1, weights=w).fitted
    expected = smooth + dense.hat(line, w) @ (data.gaussian - smooth)
    assert_allclose([model.fitted, model.predict(data)], [expected] * 2, atol=1e-9)


def test_overdispersed_counts_do_not_make_automatic_smooths_rough():
    data, rng = simulate(2000), np.random.default_rng(0)
    data["y"] = rng.poisson(20 * np.exp(data.truth) * rng.gamma(5, 0.2, 2000))
    model = fs.gam("y ~ s(a) + s(b) + g", data, "poisson")
    assert model.smooths["df"].max() < 12
    assert np.std(model.predict(scale="link") - data.truth) < 0.05


def test_a_kink_among_many_rows_gets_the_detail_that_it_needs():
    rng = np.random.default_rng(0)
    x, z = rng.normal(size=(2, 50_000))
    model = fs.gam("y ~ s(x) + z", {"x": x, "z": z, "y": abs(x) + 0.02 * rng.normal(size=x.size)})
    assert model.predict({"x": [0.0], "z": 0.0}) < 0.015


@pytest.mark.parametrize("n", [15, 30])
def test_a_given_span_may_fit_noise_a_little_worse_than_a_line(n):
    ratios = []
    for seed in range(40):
        rng = np.random.default_rng(seed)
        data = {"x": rng.uniform(size=n), "y": rng.normal(size=n)}
        local, line = (fs.gam(f"y ~ {term}", data) for term in ("lo(x, span=0.8)", "x"))
        ratios.append(local.deviance / line.deviance)
    assert 1.005 < max(ratios) < 1 + 1 / n
