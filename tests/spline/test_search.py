"""Choosing lam, by a criterion or from df."""

import json
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose

import fastsmooth as fs

from .oracles import LAYOUTS, layout

CRITERIA = ["loocv", "gcv", "reml"]


@pytest.mark.parametrize(
    ("criterion", "df", "lam", "score"),
    [("loocv", 6.8200, 6559.5, 1593.3839), ("gcv", 6.4715, 8306.7, 1594.4007)],
)
def test_wage_by_a_criterion(wage, criterion, df, lam, score):
    fit = fs.spline(wage.age, wage.wage, criterion=criterion)
    assert (round(fit.df, 4), round(fit.lam, 1)) == (df, lam)
    assert round(getattr(fit, criterion), 4) == score


def test_wage_at_df_16_matches_r(wage):
    from_r = json.loads((Path(__file__).parents[1] / "reference" / "spline.json").read_text())
    fit = fs.spline(wage.age, wage.wage, df=16)
    assert fit.df == pytest.approx(16, abs=1e-6)
    # R's penalty has 0.333 for 1/3.
    assert_allclose(fit(from_r["age"]), from_r["fitted_at_df_16"], rtol=1e-4)


@pytest.mark.parametrize("name", LAYOUTS)
@pytest.mark.parametrize("n", [12, 30_000])
def test_any_df_is_met(name, n):
    rng = np.random.default_rng(0)
    x, y = layout(name, n, rng), rng.standard_normal(n)
    top = np.unique(x).size
    for df in 2, 2 + 1e-5, 2.5, 3, *np.linspace(3.3, top, 5), min(5, top), top - 1e-4:
        assert fs.spline(x, y, df=df).df == pytest.approx(df, abs=1e-6)


@pytest.mark.parametrize("criterion", ["loocv", "gcv"])
@pytest.mark.parametrize("name", LAYOUTS)
@pytest.mark.parametrize("n", [150, 25_000])
def test_no_lam_on_a_fine_grid_scores_better(name, n, criterion):
    rng = np.random.default_rng(1)
    x, u = layout(name, n, rng), np.linspace(0, 1, n)
    y = np.sin(6 * u) + 0.25 * np.sin(n / 3 * u) + 0.3 * rng.standard_normal(n)
    grid = [fs.spline(x, y, lam=lam) for lam in np.ptp(x) ** 3 * np.logspace(-45, 6, 200)]
    best = min(getattr(fit, criterion) for fit in grid if fit.df < 0.9 * n)
    assert getattr(fs.spline(x, y, criterion=criterion), criterion) <= best * (1 + 1e-10)


@pytest.mark.parametrize("criterion", CRITERIA)
def test_a_faint_fast_wave_under_a_slow_one_is_found(criterion):
    x = np.linspace(0, 1, 200_000)
    noise = np.random.default_rng(2).standard_normal(x.size)
    fit = fs.spline(x, np.sin(6 * x) + 0.8 * np.sin(20_000 * x) + noise, criterion=criterion)
    assert fit.df > 6_000


@pytest.mark.parametrize("criterion", CRITERIA)
def test_noisy_small_samples_are_hardly_ever_interpolated(criterion):
    rng, rough = np.random.default_rng(3), 0
    for _ in range(300):
        x = rng.uniform(size=20)
        rough += (
            fs.spline(x, np.sin(6 * x) + 0.3 * rng.standard_normal(20), criterion=criterion).df > 18
        )
    assert rough <= 6


@pytest.mark.parametrize("criterion", CRITERIA)
@pytest.mark.parametrize("even", [True, False])
def test_data_without_noise_are_followed(criterion, even):
    x = np.linspace(0, 1, 200) if even else np.random.default_rng(4).uniform(size=200)
    y = np.sin(6 * x) + 0.1 * np.sin(90 * x)
    assert np.abs(fs.spline(x, y, criterion=criterion).residuals).max() < 1e-3


@pytest.mark.parametrize("criterion", CRITERIA)
def test_exact_lines_and_constants_stay_so(criterion):
    x = np.random.default_rng(5).uniform(size=50)
    for y in 0 * x, 0 * x + 7.7, 3 * x - 1:
        fit = fs.spline(x, y, criterion=criterion)
        assert fit.df == pytest.approx(2)
        assert_allclose(fit.fitted, y, atol=1e-14)


def test_the_path_runs_from_the_line_to_the_interpolant(wage):
    fit = fs.spline(wage.age, wage.wage)
    assert (fit.path.lam[0], fit.path.lam[-1]) == (np.inf, 0)
    assert np.all(np.diff(fit.path.df) > 0)
    for lam, df, score in fit.path:
        again = fs.spline(wage.age, wage.wage, lam=lam)
        assert (again.df, again.loocv) == pytest.approx((df, score), rel=1e-9)
        assert fit.loocv <= score
