"""Curves by level, varying coefficients, cycles, monotone curves and tensor products."""

import pickle

import numpy as np
import pandas as pd
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.interpolate import CubicSpline
from scipy.linalg import block_diag
from scipy.optimize import lsq_linear

import fastsmooth as fs
from fastsmooth.sklearn import GAMClassifier, GAMRegressor

from . import dense
from .simulation import FAMILIES, draw

EVERY = (
    "s(a, by=g) + s(b, by=z) + s(hour, period=24) + s(c, monotone='increasing') + ti(a, b)"
    " + re(site)"
)


def simulate(rows, seed=0, values=None):
    rng = np.random.default_rng(seed)
    a, b, c = (
        rng.random((3, rows))
        if values is None
        else rng.integers(values, size=(3, rows)) ** 1.3 / values**1.3
    )
    g, z, hour = rng.choice(["p", "q"], rows), rng.normal(size=rows), rng.integers(48, size=rows)
    site = rng.integers(12, size=rows)
    eta = (
        np.where(g == "p", np.sin(5 * a), a)
        + z * b**2
        + np.cos(hour * np.pi / 12)
        + np.tanh(5 * c - 2)
    )
    eta = (eta + 4 * (a - 0.5) * (b - 0.5) + np.sin(site) / 2) / 2
    columns = {"a": a, "b": b, "c": c, "g": g, "z": z, "hour": hour, "site": site, "eta": eta}
    return pd.DataFrame(
        columns | {"y": eta + 0.3 * rng.normal(size=rows), "w": rng.uniform(0.5, 2, rows)}
    )


def margin(x, period=None):
    """From the values at the distinct x to the rows, and their roughness over a span of 1."""
    if period is None:
        return dense.spline_parts((x - x.min()) / np.ptp(x))
    knots, index = np.unique(x % period / period, return_inverse=True)
    ends, unit = np.r_[knots, knots[0] + 1], np.eye(knots.size)
    second = CubicSpline(ends, np.r_[unit, unit[:1]], bc_type="periodic")(ends, 2)
    left, right, h = second[:-1], second[1:], np.diff(ends)
    return unit[index], (left.T * h @ (2 * left + right) + right.T * h @ (left + 2 * right)) / 6


def tensor(margins, is_interaction=False):
    rows, penalties, masses = np.ones((len(margins[0][0]), 1)), [], [np.ones((1, 1))]
    for own, roughness in margins:
        turn = np.eye(len(roughness))
        if is_interaction:
            turn = np.linalg.svd(own.sum(axis=0)[None])[2][1:].T
        own, roughness = own @ turn, turn.T @ roughness @ turn
        mass = own.T @ own / len(own)
        penalties = [*(np.kron(p, mass) for p in penalties), np.kron(masses[-1], roughness)]
        masses.append(np.kron(masses[-1], mass))
        rows = (rows[:, :, None] * own[:, None]).reshape(len(own), -1)
    return rows, penalties


def by_level(d):
    rows, roughness = margin(d.a.to_numpy())
    split = np.hstack([rows * (d.g == level).to_numpy()[:, None] for level in "pq"])
    return split, [block_diag(roughness, 0 * roughness), block_diag(0 * roughness, roughness)]


def varying(d):
    rows, roughness = margin(d.a.to_numpy())
    return rows * (d.z / np.sqrt(np.mean(d.z**2))).to_numpy()[:, None], [roughness]


def with_interaction_drawn_in(d):
    rows, penalties = tensor(margins := [margin(d.a), margin(d.b)])
    return rows, [*penalties, np.kron(*(np.cov(own.T, ddof=0) for own, _ in margins))]


DENSE = {
    "s(a, 3, by=g)": by_level,
    "s(a, by=g)": by_level,
    "s(a, 3, by=z)": varying,
    "s(hour, 5, period=24)": lambda d: tensor([margin(d.hour, 24)]),
    "te(a, b, df=9)": lambda d: tensor([margin(d.a), margin(d.b)]),
    "te(a, b)": with_interaction_drawn_in,
    "ti(a, b, df=4)": lambda d: tensor([margin(d.a), margin(d.b)], True),
    "te(hour, a, df=12, period=(6, None))": lambda d: tensor([margin(d.hour, 6), margin(d.a)]),
    "te(a, b, site % 3, df=20)": lambda d: tensor([margin(d.a), margin(d.b), margin(d.site % 3)]),
}


@pytest.mark.parametrize("family", ["gaussian", "poisson"])
@pytest.mark.parametrize("term", DENSE)
def test_equals_a_dense_penalised_solve(term, family):
    """With so few distinct values each is a knot, so the oracle needs none of ours."""
    data = simulate(400, values=6).assign(u=np.random.default_rng(1).random(400).round(2))
    if family == "poisson":
        data["y"] = np.random.default_rng(0).poisson(np.exp(1 + data.eta))
    options = {"noise": "white"} if family == "gaussian" else {"dispersion": 1}
    model = fs.gam(f"y ~ {term} + s(u, 4)", data, family, weights="w", **options)
    (rows, penalties), (exact, roughness) = DENSE[term](data), dense.spline_parts(data.u)
    lams = np.minimum(next(iter(model._fit.estimate.terms.values())).lams, 1e12) * data.w.mean()
    penalty = block_diag(
        sum(map(np.multiply, lams, penalties)), model.smooths["lam"].iloc[1] * roughness
    )
    eta, mean = model.predict(data, "link"), model.predict()
    slope = mean if family == "poisson" else 1.0
    z, root = np.c_[rows, exact], np.sqrt(data.w.to_numpy() * slope)
    sizes, axes = np.linalg.eigh(penalty)
    stacked = np.vstack(
        [z * root[:, None], (axes * np.sqrt(sizes * (sizes > 1e-13 * sizes[-1]))).T]
    )
    solver = z @ np.linalg.pinv(stacked, 1e-9)[:, :400]
    assert_allclose(eta, solver @ (root * (eta + (data.y - mean) / slope)), atol=1e-7, rtol=0)
    assert_allclose(model.se(data), model.sigma * np.sqrt(np.diag(solver) / root), rtol=2e-3)


def test_a_curve_by_level_is_each_levels_own_spline():
    data, new = simulate(300, values=30), np.linspace(-0.2, 1.2, 15)
    for right in "s(a, 4, by=g)", "g + s(a, 4, by=g)":
        model = fs.gam(f"y ~ {right}", data, weights="w")
        assert model.df == pytest.approx(10)
        for level, own in data.groupby("g"):
            expected = fs.spline(own.a, own.y, weights=own.w, df=5)(new)
            assert_allclose(model.predict({"a": new, "g": level}), expected, atol=1e-7)


@pytest.mark.parametrize("family", ["gaussian", "nb"])
@pytest.mark.parametrize("term", ["s(a, by=g)", "s(a, 3, by=g)", "te(a, b, by=g)"])
def test_levels_with_next_to_no_rows_get_their_mean_or_line(term, family):
    data = simulate(200).assign(y=lambda d: np.round(np.exp(2 + d.y)))
    data.loc[:5, "g"], data.loc[1:3, ["a", "b"]] = ["one", *["tied"] * 3, "two", "two"], 0.3
    model = fs.gam(f"y ~ {term}", data, family)
    assert_allclose(model.fitted[:4], [data.y[0], *[data.y[1:4].mean()] * 3], rtol=1e-5)
    if "3" in term:  # Otherwise its slope is drawn towards the others'.
        assert_allclose(model.fitted[4:6], data.y[4:6], rtol=1e-5)
    assert np.isfinite(model.band(data.assign(a=0.9))).all()
    assert np.isfinite(fs.anova(model)["p_value"]).all()


def test_a_monotone_curve_is_the_constrained_solve():
    data = simulate(300, values=12).assign(y=lambda d: d.y + np.sin(9 * d.c))
    model = fs.gam("y ~ s(c, 7, monotone='increasing') + z", data)
    knots, (rows, roughness) = np.unique(data.c), dense.spline_parts(data.c)
    # The B-spline coefficients rise if the slope does at each knot and the curve between them.
    h = np.diff(knots)
    second = CubicSpline(knots, np.eye(12), bc_type="natural")(knots[:-1], 2)
    slopes = (
        CubicSpline(knots, np.eye(12), bc_type="natural")(knots[:-1], 1) + second * h[:, None] / 2
    )
    turn = np.linalg.inv(np.vstack([np.eye(12)[0], slopes]))
    sizes, axes = np.linalg.eigh(model.smooths["lam"].iloc[0] * roughness)
    stacked = np.block(
        [
            [rows @ turn, data.z.to_numpy()[:, None]],
            [(axes * np.sqrt(abs(sizes))).T @ turn, np.zeros((12, 1))],
        ]
    )
    bounds = np.r_[-np.inf, np.zeros(11), -np.inf], np.inf
    best = lsq_linear(stacked, np.r_[data.y, np.zeros(12)], bounds, "bvls").x
    assert (best == 0).any()
    assert_allclose(model.fitted, stacked[:300] @ best, atol=1e-7)
    assert model.smooths["df"].iloc[0] < 6


@settings(max_examples=12)
@given(
    st.integers(0, 99),
    st.sampled_from(["gaussian", "binary", "nb"]),
    st.sampled_from(["s(b)", "lo(b)", "b"]),
)
@example(11, "binary", "lo(b)")  # Meeting some bounds exactly breaks another.
def test_a_monotone_curve_never_turns(seed, name, other):
    data = simulate(200, seed)
    data["y"] = draw(name, np.sin(7 * data.a.to_numpy()), np.random.default_rng(seed + 100))[0]
    model = fs.gam(f"y ~ s(a, monotone='decreasing', by=g) + {other}", data, FAMILIES[name][0])
    for level in "pq":
        curve = model.predict({"a": np.linspace(-1, 2, 900), "g": level, "b": 0.5}, "link")
        assert np.diff(curve).max() < 1e-9


def test_a_cycle_joins_up_and_takes_dates(pyplot):
    data = simulate(500)
    model = fs.gam("y ~ s(hour, period=24)", data)
    for deriv in 0, 1, 2:
        ends = model.terms({"hour": [-1e-9, 24 + 1e-9, 240.0]}, deriv=deriv).to_numpy()
        assert_allclose(ends, ends[[0, 0, 0]], rtol=1e-3)
    x, y = model.plot()[0].lines[0].get_data()
    assert_allclose([np.ptp(x), y[-1]], [47, model.terms({"hour": [23]}).iloc[0, 0]])
    x, y = fs.gam("y ~ s(hour, period=24)", data[data.hour < 24]).plot()[0].lines[0].get_data()
    assert_allclose([np.ptp(x), y[-1]], [24, y[0]])
    dated = data.assign(hour=pd.Timestamp("2024") + pd.to_timedelta(data.hour, "h"))
    by_date = fs.gam("y ~ s(hour, period='1D')", dated)
    assert_allclose(by_date.fitted, model.fitted, atol=1e-7)
    assert_allclose(3600 * by_date.terms(deriv=1), model.terms(deriv=1), atol=1e-5)


@pytest.mark.parametrize(
    ("term", "truth"),
    [
        ("te(a, b)", lambda d: np.sin(25 * d.a) * (1 + d.b)),
        ("te(a, b)", lambda d: 2 * np.sin(28 * d.a) * np.sin(28 * d.b)),
        ("s(a, period=1)", lambda d: np.sin(60 * np.pi * d.a)),
        ("s(a, by=g)", lambda d: np.sin(90 * d.a) * (d.g == "p")),
        ("s(a, by=z)", lambda d: np.sin(90 * d.a) * d.z),
    ],
)
def test_a_basis_grows_as_the_data_need(term, truth):
    data = simulate(5000)
    model = fs.gam(f"y ~ {term}", data.assign(y=data.y - data.eta + truth(data)))
    assert np.std(model.fitted - truth(data)) < 0.12


def test_an_interaction_is_tested_against_its_main_effects():
    data = simulate(600)
    for size, is_found in (0, False), (3, True):
        data["u"] = (
            data.y
            - data.eta
            + np.sin(5 * data.a)
            + data.b**2
            + size * np.abs(data.a - 0.5) * data.b
        )
        main, split, whole = (
            fs.gam(f"u ~ {r}", data) for r in ("s(a) + s(b)", "s(a) + s(b) + ti(a, b)", "te(a, b)")
        )
        found = [
            fs.anova(*some)["p_value"].iloc[-1] for some in ([split], [main, split], [main, whole])
        ]
        assert [p < 0.001 for p in found] == [is_found] * 3


@pytest.mark.parametrize(
    "name", ["gaussian", "binary", "overdispersed counts", "nb", "gamma", "tweedie"]
)
def test_every_term_works_in_every_family(name):
    data = simulate(1500)
    data["y"] = draw(name, data.eta.to_numpy(), np.random.default_rng(1))[0]
    model = pickle.loads(pickle.dumps(fs.gam(f"y ~ {EVERY}", data, FAMILIES[name][0])))
    eta, terms = model.predict(data, "link"), model.terms()
    assert model.converged
    assert np.std(eta - data.eta) < (0.35 if name == "binary" else 0.2)
    assert_allclose(terms["estimate"].sum(axis=1) + model.constant, eta, atol=1e-7)
    assert_allclose(model.terms(data[:20]), terms[:20], rtol=1e-6, atol=1e-9)
    assert_allclose(model.se(data[:20]), model.se()[:20], rtol=1e-6)
    assert (fs.anova(model)["p_value"][:4] < 0.01).all()
    assert "ti(a, b)" in repr(model.summary())
    assert model.concurvity.shape == (5, 2)


def test_every_term_cross_validates_and_serves_scikit_learn():
    data = simulate(400)
    table = fs.cross_validate(["y ~ s(a)", f"y ~ {EVERY}"], data, groups="site", folds=3)
    assert table["score"][1] < 0.5 * table["score"][0]
    features = data.drop(columns=["y", "eta", "w"])
    assert GAMRegressor(EVERY).fit(features, data.y).score(features, data.y) > 0.8
    assert GAMClassifier(EVERY).fit(features, data.y > 0.3).score(features, data.y > 0.3) > 0.8


def test_the_difference_between_levels_has_the_variance_of_two_independent_curves():
    data, new = simulate(600), pd.DataFrame({"a": [0.1, 0.5, np.nan]}, list("xyz"))
    model = fs.gam("y ~ s(a, by=g)", data, noise="white")
    found = model.difference(new, by="g", levels=("q", "p"))
    p, q = (new.assign(g=level) for level in "pq")
    assert_allclose(found["estimate"], model.predict(q) - model.predict(p))
    assert_allclose(found["se"], np.hypot(model.se(q), model.se(p)))
    assert list(found.index) == list("xyz")
    assert_allclose(found["upper"] - found["lower"], 2 * 1.964 * found["se"], rtol=1e-3)


def test_derivatives():
    data, new = simulate(600), {"a": np.linspace(0.05, 0.95, 7)}
    model = fs.gam("y ~ s(a, 6)", data, noise="white")
    for deriv in 1, 2:
        expected = fs.spline(data.a, data.y, df=7)(new["a"], deriv)
        assert_allclose(
            model.terms(new, deriv=deriv)["estimate", "s(a, 6)"], expected, atol=1e-3 ** (3 - deriv)
        )
    model = fs.gam("y ~ log(a) + b:z + g + re(site, slope=c)", data)
    slopes = model.terms(new, "a", deriv=1).to_numpy()
    assert_allclose(slopes, np.outer(1 / new["a"], model.table.loc["log(a)"][:2]), rtol=1e-6)
    by_z = model.terms({"b": [2.0], "z": [5.0]}, "z", deriv=1)
    assert_allclose(by_z["estimate", "b:z"], 2 * model.coef["b:z"])
    at_one = model.terms({"site": [3], "c": [1.0]})
    assert_allclose(model.terms({"site": [3], "c": [0.2]}, deriv=1), at_one, rtol=1e-6)


def test_terms_take_a_column_and_need_only_their_own(pyplot):
    data = simulate(300)
    model = fs.gam("y ~ s(a) + te(b, c) + g", data)
    whole = model.terms(data)
    for part in model.terms(data[["a"]], "a"), model.terms(data[["a"]]), model.terms("a"):
        pd.testing.assert_frame_equal(part, whole.loc[:, (slice(None), ["s(a)"])], check_like=True)
    assert [ax.get_title() for ax in model.plot("c")] == ["te(b, c)"]
    with pytest.raises(ValueError, match="no column 'c'"):
        model.terms(data[["a", "b"]], "b")
    with pytest.raises(ValueError, match="terms is 'z'"):
        model.plot("z")


def test_every_term_draws_and_a_surface_is_blank_far_from_the_data(pyplot):
    data = simulate(500)
    model = fs.gam(f"y ~ {EVERY} + re(hour, slope=z) + te(b, c, w)", data)
    for axes in model.plot(residuals=True), model.plot(deriv=1), model.plot("b", surface=True):
        axes[0].figure.canvas.draw()
        assert all(ax.has_data() for ax in axes)
    [ax] = model.plot("s(b, by=z)")
    x, y = ax.lines[0].get_data()
    assert_allclose(
        y, model.terms({"b": x, "z": 0.0}, "z", deriv=1)["estimate", "s(b, by=z)"], atol=1e-6
    )
    [ax] = fs.gam("y ~ te(a, b)", data[data.a + data.b < 1]).plot()
    reach = np.vstack([path.vertices for path in ax.collections[0].get_paths()]).sum(axis=1)
    assert 1 < reach.max() < 1.2


@settings(max_examples=6)
@given(st.integers(0, 99), st.sampled_from([1e-100, 1e100]))
def test_the_order_and_units_of_the_rows_change_nothing(seed, unit):
    data = simulate(300, seed)
    other = data.assign(a=data.a * unit, z=data.z / unit, y=data.y * unit).sample(
        frac=1, random_state=seed
    )
    one, two = (fs.gam(f"y ~ {EVERY}", rows) for rows in (data, other))
    assert_allclose(np.divide(two.band(other.sort_index()), unit), one.band(), atol=1e-4)


@pytest.mark.parametrize(
    ("right", "message"),
    [
        ("s(a, monotone='up')", "monotone in"),
        ("s(a, monotone='increasing', period=1)", "is none of"),
        ("te(a, hour, period=24)", r"period=\(24, None\)"),
        ("s(hour, period=-1)", "positive length"),
        ("s(hour, period=1)", "one distinct value"),
        ("a + s(a, monotone='increasing')", "could undo its direction"),
        ("te(a)", "is none of"),
        ("s(a, by=C(z))", "too many for a curve each"),
    ],
)
def test_refuses(right, message):
    with pytest.raises(ValueError, match=message):
        fs.gam(f"y ~ {right}", simulate(1200))
