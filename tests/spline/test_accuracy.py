"""The fit, against a dense solve, refits and a high-precision solve."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.interpolate import CubicSpline, make_smoothing_spline

import fastsmooth as fs
from fastsmooth.kernels._spline import reinsch, series, sweep

from .oracles import LAYOUTS, layout, penalty_matrix, precise_spline, smoother_matrix


def small(seed, tied=False):
    rng = np.random.default_rng(seed)
    x = np.arange(40.0) + rng.uniform(-0.3, 0.3, 40)
    x = rng.choice(x[::3], 40) if tied else rng.permutation(x)
    return x, np.sin(x / 5) + 0.3 * rng.standard_normal(40), rng.uniform(0.2, 3, 40)


@pytest.mark.parametrize("tied", [False, True])
@pytest.mark.parametrize("lam", [1e-3, 0.1, 10, 1e3])
def test_fit_and_scores_equal_a_dense_solve(lam, tied):
    x, y, w = small(0, tied)
    fit, hat = fs.spline(x, y, lam=lam, weights=w), smoother_matrix(x, w, lam)
    residuals, df = y - hat @ y, np.trace(hat)
    assert_allclose(fit.fitted, hat @ y, atol=1e-10)
    assert_allclose(fit.residuals, residuals, atol=1e-10)
    assert_allclose(fit.leverage, np.diag(hat), rtol=1e-9)
    assert fit.df == pytest.approx(df, rel=1e-10)
    assert fit.gcv == pytest.approx(np.average(residuals**2, weights=w) / (1 - df / 40) ** 2, 1e-9)
    assert fit.sigma == pytest.approx(np.sqrt(w @ residuals**2 / (40 - df)), rel=1e-9)


@pytest.mark.parametrize("tied", [False, True])
@pytest.mark.parametrize("lam", [0, 0.01, 30, np.inf])
def test_loocv_equals_refitting_without_each_row(lam, tied):
    x, y, w = small(1, tied)
    keep = ~np.eye(40, dtype=bool)
    missed = [y[i] - fs.spline(x[k], y[k], lam=lam, weights=w[k])(x[i]) for i, k in enumerate(keep)]
    expected = np.average(np.square(missed), weights=w)
    assert fs.spline(x, y, lam=lam, weights=w).loocv == pytest.approx(expected, rel=1e-10)


@pytest.mark.parametrize("tied", [False, True])
def test_reml_is_the_likelihood_of_the_contrasts(tied):
    x, y, w = small(2, tied)
    path = fs.spline(x, y, weights=w, criterion="reml").path
    for lam, _, score in path[(path.lam > 1e-2) & (path.lam < 1e4)]:
        rest = np.eye(40) - smoother_matrix(x, w, lam)
        eigenvalues = np.sort(np.linalg.eigvals(rest).real)[2:]
        expected = (w * y) @ rest @ y / w.sum() / np.exp(np.mean(np.log(eigenvalues)))
        assert score == pytest.approx(expected, rel=1e-8)


@pytest.mark.parametrize("name", LAYOUTS)
@pytest.mark.parametrize(("n", "weight_decades"), [(5000, 0), (700, 24)])
def test_digits_are_kept_from_interpolation_to_a_line(name, n, weight_decades):
    rng = np.random.default_rng(3)
    x, y = layout(name, n, rng), np.sin(9 * np.arange(n) / n) + 0.3 * rng.standard_normal(n)
    w = 10 ** (weight_decades * rng.uniform(-0.5, 0.5, n))
    for lam in np.ptp(x) ** 3 * 10.0 ** np.arange(-60, 25, 8):
        fit, right = fs.spline(x, y, lam=lam, weights=w), precise_spline(x, y, w, lam, bits=800)
        assert_allclose(fit.fitted, right.fitted, atol=1e-9 * np.ptp(y), rtol=0)
        assert_allclose(fit.leverage, right.leverage, rtol=1e-9)
        if not weight_decades:
            assert fit.loocv == pytest.approx(right.loocv, rel=1e-9)
            assert_allclose(fit(x, deriv=2), right.second, atol=1e-9 * np.abs(right.second).max())


@pytest.mark.parametrize("side", [0.999, 1.001])
def test_the_two_solvers_agree_across_the_switch(side):
    x, y, w = small(4)
    order = np.argsort(x)
    rows = series.Rows(x[order], y[order], w[order])
    one = series.whole(rows)
    k = side * (reinsch.condition_bound(one[0], 1.0) - 1) / (reinsch.MOST_CONDITION - 1)
    for want in sweep.FITTED, sweep.LEVERAGE, sweep.DERIVATIVES:
        swept, banded, totals = np.zeros(120), np.zeros(120), np.zeros((1, 1, sweep.TOTALS))
        expected = sweep.sweep(rows, one, np.array([[k]]), want, swept, np.empty(0))
        reinsch.reinsch(1, 0.0, rows, one, np.array([[k]]), want, banded, totals)
        assert_allclose(banded, swept, rtol=1e-9, atol=1e-12)
        assert_allclose(totals[..., :4], expected[..., :4], rtol=1e-12)


@pytest.mark.parametrize("lam", [0, 1e-3, 5, 1e3])
@pytest.mark.parametrize("deriv", range(4))
def test_derivatives_equal_scipys(lam, deriv):
    x, y, w = small(5)
    order, points = np.argsort(x), np.random.default_rng(0).uniform(x.min(), x.max(), 200)
    right = make_smoothing_spline(x[order], y[order], w[order], lam=lam)
    assert_allclose(
        fs.spline(x, y, lam=lam, weights=w)(points, deriv), right(points, deriv), atol=1e-9
    )


def test_lam_zero_interpolates_the_means_of_ties():
    x, y, w = small(6, tied=True)
    knots, group = np.unique(x, return_inverse=True)
    right = CubicSpline(knots, np.bincount(group, w * y) / np.bincount(group, w), bc_type="natural")
    fit, points = fs.spline(x, y, lam=0, weights=w), np.linspace(knots[0], knots[-1], 99)[1:-1]
    assert fit.df == pytest.approx(knots.size)
    assert np.unique(fit.fitted).size == knots.size
    for deriv in range(4):
        assert_allclose(fit(points, deriv), right(points, deriv), atol=1e-12)


@pytest.mark.parametrize("tied", [False, True])
def test_to_scipy_is_the_same_curve_outside_the_data_too(tied):
    fit, points = fs.spline(*small(7, tied)[:2], df=9), np.linspace(-50, 90, 500)
    for deriv in range(4):
        assert_allclose(fit.to_scipy()(points, deriv), fit(points, deriv), atol=1e-11)


@pytest.mark.parametrize("lam", [0.01, 20])
def test_standard_errors_are_the_posterior_ones_at_any_x(lam):
    x, y, w = small(8)
    points = np.array([17.5, -4.0, 44.0, 0.5, 30.6])
    knots, place = np.unique(np.r_[x, points], return_inverse=True)
    precision = np.diag(np.bincount(place, np.r_[w, 0 * points])) + lam * penalty_matrix(knots)
    fit = fs.spline(x, y, lam=lam, weights=w)
    expected = fit.sigma * np.sqrt(np.diag(np.linalg.inv(precision))[place])
    assert_allclose(fit.se(np.r_[x, points]), expected, rtol=1e-8)


def test_large_fits_are_consistent_and_do_not_depend_on_threads():
    rng = np.random.default_rng(9)
    x = rng.uniform(size=300_000)
    y = np.sin(9 * x) + rng.standard_normal(x.size)
    fit, limit = fs.spline(x, y), fs.set_threads(1)
    alone = fs.spline(x, y)
    fs.set_threads(limit)
    assert np.array_equal(fit.fitted, alone.fitted)
    assert np.array_equal(fit(x), fit.fitted)
    assert_allclose(fit.se(x) ** 2, fit.sigma**2 * fit.leverage, rtol=1e-10)
    assert np.abs(fit.fitted - np.sin(9 * x)).max() < 0.05


def test_bands_cover_about_95_percent():
    rng, x = np.random.default_rng(10), np.linspace(0, 1, 300)
    truth, covered = np.sin(9 * x), []
    for _ in range(300):
        y, new = truth + 0.3 * rng.standard_normal((2, x.size))
        fit = fs.spline(x, y)
        bands = fit.band(x), fit.band(x, kind="prediction")
        covered.append(
            [(lo < v) & (v < hi) for (lo, hi), v in zip(bands, (truth, new), strict=True)]
        )
    assert_allclose(np.mean(covered, axis=(0, 2)), 0.95, atol=0.02)
