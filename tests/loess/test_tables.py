"""Local regression on several predictors, and with varying coefficients."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.stats import t

from fastsmooth import loess
from fastsmooth._smooth.loess.space import Space
from fastsmooth._smooth.loess.surface import SurfaceSmoother

from .oracles import coefficient_matrices, direct_fits, smoother_matrix

CLOUDS = {
    "uniform": lambda rng, n: rng.random((n, 2)),
    "correlated": lambda rng, n: rng.standard_normal((n, 2)) @ [[1, 1], [0, 0.003]],
    "heavy tails": lambda rng, n: rng.standard_t(2, (n, 2)),
    "few years": lambda rng, n: np.column_stack([rng.integers(7, size=n), rng.random(n)]),
    "binary": lambda rng, n: np.column_stack([rng.random(n), rng.integers(2, size=n)]),
    "three": lambda rng, n: rng.random((n, 3)),
}


def cloud(name, n):
    rng = np.random.default_rng(0)
    x = CLOUDS[name](rng, n)
    return x, np.sin(3 * x[:, 0]) * np.cos(2 * x[:, 1]) + 0.3 * rng.standard_normal(n)


@pytest.mark.parametrize("name", CLOUDS)
def test_exact_surface_matches_least_squares(name):
    x, y = cloud(name, 700)
    w, rows = np.random.default_rng(1).uniform(0.1, 5, 700), np.r_[:20, x.argmax(axis=0)]
    for span, degree in (0.04, 1), (0.3, 2), (0.2, 0), (2, 2):
        fit = loess(x, y, span=span, degree=degree, weights=w)
        matrix = smoother_matrix(x, w, x[rows], span, degree)
        assert (fit.exact, fit.interpolation_error) == (True, 0)
        assert_allclose(fit.fitted[rows], matrix @ y, atol=1e-8)
        assert_allclose(fit.leverage[rows], np.diag(matrix[:, rows]), atol=1e-8)
        assert_allclose(fit.se(x[rows]), fit.sigma * np.sqrt(matrix**2 @ (1 / w)), rtol=1e-7)


@pytest.mark.parametrize("name", CLOUDS)
def test_interpolated_surface_is_within_its_reported_error(name):
    x, y = cloud(name, 20_000)
    fit, rows = loess(x, y, span=0.4), np.r_[:25, x.argmax(axis=0), x.argmin(axis=0)]
    matrix = smoother_matrix(x, np.ones(y.size), x[rows], 0.4, 2)
    assert not fit.exact
    assert np.abs(fit.fitted[rows] - matrix @ y).max() < fit.interpolation_error < 0.03
    assert_allclose(fit.leverage[rows], np.diag(matrix[:, rows]), rtol=0.1)
    assert_allclose(fit.se(x[rows]), fit.sigma * np.linalg.norm(matrix, axis=1), rtol=0.1)
    assert_array_equal(fit(x[rows]), fit.fitted[rows])


def test_exactness_can_be_demanded():
    x, y = cloud("uniform", 14_000)
    fit = loess(x, y, span=0.6, exact=True)
    assert fit.exact
    assert not loess(x, y, span=0.6).exact
    assert_allclose(fit.fitted[:5], direct_fits(x, y, y * 0 + 1, x[:5], 0.6, 2), atol=1e-11)


def test_a_grid_serves_other_y_linearly():
    x, y = cloud("uniform", 20_000)
    smoother = SurfaceSmoother(Space(x), y, np.empty(0), 0.5, 1)
    both = smoother.smooth_columns(np.column_stack([y, x[:, 0] ** 2]))
    assert_allclose(smoother.smooth(y - 2 * x[:, 0] ** 2), both @ [1, -2], atol=1e-11)


def test_scaling_can_be_turned_off():
    x, y = cloud("few years", 300)
    expected = direct_fits(x, y, y * 0 + 1, x, 0.6, 1, scale=1)
    assert_allclose(loess(x, y, span=0.6, degree=1, normalize=False).fitted, expected, atol=1e-10)


def test_surface_reproduces_a_quadratic_and_its_slopes():
    x, new = cloud("uniform", 200)[0] * [1, 50], np.array([[0.5, 20], [2, -9]])
    fit = loess(x, x[:, 0] * x[:, 1] + 3, span=0.3, robust=2)
    assert_allclose(fit(new), [13, -15])
    assert_allclose(fit(new, deriv=1), new[:, ::-1])
    assert np.shape(fit([0.5, 20])) == ()


def test_tied_points_that_fill_the_window_give_their_mean():
    x = np.repeat([[0, 0], [0, 1], [1, 0], [1, 1.0]], 10, axis=0)
    fit = loess(x, x @ [1, 2] + np.tile([-1, 1], 20), span=0.2)
    assert_allclose(fit.fitted, x @ [1, 2], atol=1e-12)
    assert_allclose(fit([[0.1, 0.9], [0.5, 0]]), [2, 0.5])


def test_surface_span_by_df_and_by_criterion():
    x, y = cloud("uniform", 250)
    assert loess(x, y, df=20).df == pytest.approx(20, abs=0.3)
    least = min(loess(x, y, span=span).loocv for span in np.linspace(0.1, 1, 19))
    assert loess(x, y).loocv <= least * 1.001


@pytest.mark.usefixtures("pyplot")
def test_data_frames_with_dates_and_gaps():
    x, y = cloud("uniform", 200)
    seconds = (x[:, 0] * 1e7).round()
    table = pd.DataFrame({"when": pd.to_datetime(seconds, unit="s"), "$cost$": x[:, 1]})
    table.loc[0, "$cost$"], y[1] = np.nan, np.nan
    fit, plain = loess(table, y, span=0.5), loess(np.c_[seconds, x[:, 1]][2:], y[2:], span=0.5)
    assert_allclose(fit.fitted, np.r_[np.nan, plain([seconds[1], x[1, 1]]), plain.fitted])
    assert_allclose(fit(table[["$cost$", "when"]]), fit.fitted)
    with pytest.raises(ValueError, match="lacks the columns"):
        fit(table[["when"]])
    for kind in "contour", "surface":
        ax = fit.plot(kind=kind)
        ax.figure.canvas.draw()
        assert (ax.get_xlabel(), ax.get_ylabel()) == ("when", r"\$cost\$")


def drifting(n):
    rng = np.random.default_rng(0)
    x, z = rng.random(n), rng.standard_normal((n, 2)) * [1, 30] + [0, 200]
    return x, z, np.sin(4 * x) + x * z[:, 0] + 0.01 * z[:, 1] + 0.2 * rng.standard_normal(n)


@pytest.mark.parametrize(("n", "degree", "digits"), [(150, 2, 15), (150, 0, 2), (700, 1, 15)])
def test_varying_coefficients_match_least_squares(n, degree, digits):
    x, z, y = drifting(n)
    x, w, new = x.round(digits), 1 + x, np.array([0.7, -0.1, 0.33])
    fit = loess(x, y, span=0.7, degree=degree, varying=z, weights=w)
    each = coefficient_matrices(x, z, w, x, 0.7, degree)
    matrix = np.einsum("ia,iaj->ij", np.c_[np.ones(n), z], each)
    m = (np.eye(n) - matrix) @ (np.eye(n) - matrix).T
    sigma = np.sqrt(w @ (y - matrix @ y) ** 2 / np.trace(m))
    assert_allclose(fit.fitted, matrix @ y, atol=1e-10)
    assert_allclose(fit.leverage, np.diag(matrix), rtol=1e-9)
    assert_allclose(fit.se(x, varying=z), sigma * np.sqrt(matrix**2 @ (1 / w)), rtol=1e-9)
    each = coefficient_matrices(x, z, w, new, 0.7, degree)
    se = sigma * np.sqrt(each**2 @ (1 / w))
    assert_allclose(fit.coefficients(new), each @ y, atol=1e-9)
    assert_allclose(fit.coefficient_se(new), se, rtol=1e-9)
    quantile = t.ppf(0.975, np.trace(m) ** 2 / np.sum(m**2))
    assert_allclose(
        fit.coefficient_band(new)[1], each @ y + quantile * se, atol=1e-5 if n > 200 else 1e-9
    )


@pytest.mark.usefixtures("pyplot")
def test_varying_coefficients_with_automatic_span_and_outliers():
    x, z, y = drifting(600)
    y[::60] += 100
    fit = loess(x, y, varying=pd.DataFrame(z, columns=["a", "b"]), robust=3, degree=1)
    grid = np.linspace(0.1, 0.9, 9)
    assert_allclose(fit.coefficients(grid)[:, 1], grid, atol=0.07)
    assert [ax.get_ylabel() for ax in fit.plot()] == ["Intercept", "a", "b"]
    with pytest.raises(ValueError, match="both x_new and varying"):
        fit(grid)


def test_a_rough_surface_gets_the_span_of_a_whole_sweep():
    rng = np.random.default_rng(0)
    x = rng.random((6000, 2))
    y = np.sin(40 * x[:, 0]) * np.cos(31 * x[:, 1]) + 0.1 * rng.standard_normal(6000)
    fit = loess(x, y)
    assert fit.path["span"].max() < 0.05
    assert fit.loocv < 1.01 * min(
        loess(x, y, span=span).loocv for span in np.geomspace(0.002, 1, 25)
    )
    expected = direct_fits(x, y, np.ones(6000), x[::400], fit.span, 2)
    assert_allclose(fit.fitted[::400], expected, atol=1e-10)
    assert loess(x, x[:, 0] ** 3 + rng.standard_normal(6000)).span > 0.3


@pytest.mark.parametrize(("dimensions", "degree"), [(3, 2), (4, 2), (3, 1)])
def test_bins_take_the_place_of_many_points(dimensions, degree):
    rng = np.random.default_rng(0)
    x, w = rng.random((60_000, dimensions)), rng.uniform(0.5, 2, 60_000)
    y = np.sin(7 * x[:, 0]) * np.cos(5 * x[:, 1]) + 9 * x[:, 2] ** degree
    y += 0.2 * rng.standard_normal(60_000)
    fit = loess(x, y, span=0.6, degree=degree, weights=w)
    assert fit._last.grid.fitter is not fit._last.space
    rows = smoother_matrix(x, w, x[:12], 0.6, degree)
    assert np.abs(fit.fitted[:12] - rows @ y).max() < min(fit.interpolation_error, 0.03)
    assert_allclose(fit.se(x[:12]), fit.sigma * np.sqrt(rows**2 @ (1 / w)), rtol=0.15)
    assert_allclose(fit(x[:12], deriv=1)[:, 2], 9 * degree * x[:12, 2] ** (degree - 1), atol=0.5)
    assert_array_equal(pickle.loads(pickle.dumps(fit))(x[:12]), fit(x[:12]))


def test_noise_about_a_quadratic_needs_few_exact_fits():
    rng = np.random.default_rng(0)
    x = rng.standard_normal((30_000, 4))
    y = x[:, 0] * x[:, 1] - x[:, 3] + 0.3 * rng.standard_normal(30_000)
    fit = loess(x, y, span=0.75)
    assert len(fit._last.grid.values) < 10_000
    rows = smoother_matrix(x, np.ones(30_000), x[:12], 0.75, 2)
    errors = np.abs(fit.fitted[:12] - rows @ y)
    assert errors.max() < fit.interpolation_error
    assert (errors < 2 * 0.3 * np.linalg.norm(rows, axis=1)).all()


@pytest.mark.parametrize("frequency", [4, 20])
def test_a_search_that_starts_on_bins_needs_few_trials_and_loses_nothing(frequency):
    rng = np.random.default_rng(0)
    x, w = rng.random((30_000, 2)), rng.uniform(0.5, 2, 30_000)
    y = np.sin(frequency * x).prod(axis=1) + rng.standard_normal(30_000) / np.sqrt(w)
    fit = loess(x, y, weights=w)
    assert len(fit.path) <= 6
    for factor in 0.5, 2:
        assert fit.loocv < loess(x, y, weights=w, span=factor * fit.span).loocv


def test_a_coefficient_that_a_window_cannot_tell_is_nan_with_a_warning():
    x = np.linspace(0, 1, 200)
    dummy = (x > 0.5) * (np.arange(200) % 2)
    fit = loess(x, 1 + x + 3 * dummy, span=0.2, varying=dummy)
    assert_allclose(fit.residuals, 0, atol=1e-8)
    with pytest.warns(UserWarning, match="effect of varying"):
        assert_allclose(fit.coefficients([0.1, 0.9]), [[1.1, np.nan], [1.9, 3]])


AWKWARD_COLUMNS = {
    "an outlier": lambda x, e: np.where(np.arange(x.size)[:, None] == [50, -1], 1e8, e),
    "fast growth": lambda x, e: np.exp(20 * x)[:, None] * (1 + 0.1 * e),
    "a strong trend": lambda x, e: 1000 * x[:, None] + 0.01 * e,
    "near twins": lambda x, e: e @ [[1, 1], [0, 1e-5]],
}


AWKWARD_COLUMNS["before and after"] = lambda x, e: np.column_stack([x > 0.45, e[:, 0]]) * 1.0
AWKWARD_COLUMNS["a smooth trend"] = lambda x, e: np.sin(12 * x)[:, None]


@pytest.mark.parametrize(("n", "digits"), [(400, 15), (30_000, 15), (5000, 3)])
@pytest.mark.parametrize("columns", AWKWARD_COLUMNS.values(), ids=AWKWARD_COLUMNS)
def test_ill_conditioned_varying_columns_keep_all_their_terms(columns, n, digits):
    rng = np.random.default_rng(0)
    x, e = np.sort(rng.random(n)).round(digits), rng.standard_normal((n, 2))
    z, y = columns(x, e), np.sin(5 * x) + x * e[:, 0] + 0.1 * rng.standard_normal(n)
    fit = loess(x, y, span=0.3, varying=z)
    entering = x.searchsorted(0.3) + np.array([-30, 5, 20, 60])  # The dummy, at the window's edge.
    rows = np.append(np.arange(0, n, n // 21), entering)
    for row, error in zip(rows, fit.se(x[rows], varying=z[rows]), strict=True):
        u = (x - x[row]) / np.sort(np.abs(x - x[row]))[int(0.3 * n) - 1]
        near = np.flatnonzero(np.abs(u) < 1)
        u, at = u[near], near.searchsorted(row)
        root, design = (1 - np.abs(u) ** 3) ** 1.5, np.column_stack([u**0, z[near] - z[row]])
        terms = [
            column * root * u**power
            for power in range(3)
            for column in design.T
            if np.unique(x[near][column * root != 0]).size > power
        ]
        q = np.linalg.qr(np.column_stack(terms))[0]
        shares = q @ q[at] * root
        assert fit.fitted[row] == pytest.approx(shares @ y[near], abs=1e-7)
        assert fit.leverage[row] == pytest.approx(shares[at], rel=1e-6)
        assert error == pytest.approx(fit.sigma * np.linalg.norm(shares), rel=1e-6)
