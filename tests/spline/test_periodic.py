import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import fastsmooth as fs
from fastsmooth.kernels._folding import sort_by_phase
from fastsmooth.kernels._spline.path import new_search

from ..shape_trials import periodic_trial
from .shape_oracles import periodic_spline


def daily(n, seed=0, days=3):
    rng = np.random.default_rng(seed)
    x = rng.integers(24 * 4 * days, size=n) / 4
    return x, np.exp(np.sin(np.pi * x / 12)) + 0.3 * rng.standard_normal(n), rng.uniform(0.5, 2, n)


@pytest.mark.parametrize("n", [4, 60, 900])
@pytest.mark.parametrize("lam", [0, 1e-3, 1, 1e4])
def test_it_equals_a_dense_solve(n, lam):
    x, y, w = daily(n)
    fit = fs.spline(x, y, period=24, lam=lam, weights=w, noise="white")
    curve, leverage, variance = periodic_spline(x, y, w, lam, 24)
    points = np.linspace(-30, 50, 333) + 1e-3
    assert_allclose(fit.fitted, curve(x), atol=1e-9)
    for deriv in range(4):
        assert_allclose(fit(points, deriv), curve(points, deriv), atol=1e-9)
    assert_allclose(fit.to_scipy()(points), curve(points), atol=1e-9)
    assert_allclose(fit.leverage, leverage, atol=1e-9)
    assert_allclose(fit.df, leverage.sum(), atol=1e-9)
    assert_allclose(fit.se() / fit.sigma, np.sqrt(variance), atol=1e-9)
    if lam:
        assert_allclose(fit.loocv, np.average((fit.residuals / (1 - leverage)) ** 2, weights=w))


@pytest.mark.parametrize("lam", [1e-3, 1e2, 1e6])
def test_a_long_even_ring_is_a_filter_of_its_spectrum(lam):
    n, rng = 30_000, np.random.default_rng(0)
    y, turn = rng.standard_normal(n), 2 * np.pi * np.fft.fftfreq(n)
    gain = 1 / (1 + lam**2 * 48 * np.sin(turn / 2) ** 4 / (2 + np.cos(turn)))
    fit = fs.spline(np.arange(n), y, period=n, lam=lam**2)
    assert_allclose(fit.fitted, np.fft.ifft(gain * np.fft.fft(y)).real, atol=1e-11)
    assert_allclose(fit.df, gain.sum(), rtol=1e-9)


def test_the_smoothness_can_be_given_in_every_way():
    x, y, w = daily(300)
    stiff = fs.spline(x, y, period=24, lam=np.inf, weights=w)
    assert_allclose(stiff([3, 17]), np.average(y, weights=w), rtol=1e-12)
    assert stiff.df == pytest.approx(1)
    assert fs.spline(x, y, period=24, df=2.5).df == pytest.approx(2.5)
    for criterion in "loocv", "gcv":
        fit = fs.spline(x, y, period=24, criterion=criterion)
        others = [fs.spline(x, y, period=24, lam=fit.lam * f) for f in (0.9, 1.1)]
        assert getattr(fit, criterion) < min(getattr(other, criterion) for other in others)


def test_dates_and_phases_that_differ_by_rounding():
    steps = np.arange(2400)
    y = np.sin(np.pi * steps / 120) + np.random.default_rng(0).normal(0, 0.3, steps.size)
    exact, dates = fs.spline(steps, y, period=240), pd.date_range("2024", periods=2400, freq="6min")
    assert_allclose(fs.spline(steps * 0.1 + 1e3, y, period=24).fitted, exact.fitted, atol=1e-6)
    fit = fs.spline(dates, y, period="1D")
    assert_allclose(fit(dates[:9] + pd.Timedelta("400D")), exact.fitted[:9], atol=1e-6)


def test_a_wild_swing_across_the_night_is_bridged():
    x = np.linspace(0, 3, 300)
    y = np.sin(12 * x) + np.random.default_rng(0).normal(0, 0.02, 300)
    fit = fs.spline(x, y, period=24)
    assert np.abs(fit(np.linspace(0, 48, 999))).max() < 1.2
    assert fit.se(14.0) > 0.5


@pytest.mark.parametrize("step", [1.0, 0.123])
def test_the_default_of_a_long_series_is_near_the_exact_search(step):
    rng, x = np.random.default_rng(1), step * np.arange(40_000)
    truth = np.exp(np.sin(np.pi * x / 12))
    y, order = truth + rng.standard_normal(x.size), rng.permutation(x.size)
    fit, exact = fs.spline(x, y, period=24), fs.spline(x, y, period=24, criterion="loocv")
    assert fit.df == pytest.approx(exact.df, rel=0.1)
    assert_allclose(fs.spline(x[order], y[order], period=24).fitted, fit.fitted[order], atol=1e-6)


@pytest.mark.parametrize("rho", [0, 0.8])
def test_noise_that_lasts_neither_roughens_the_fit_nor_escapes_the_band(rho):
    rng = np.random.default_rng(0)
    error, least, covered = np.mean([periodic_trial(10, rho, 1200, rng) for _ in range(20)], 0)
    assert error < 1.25 * least
    assert 0.9 < covered < 0.995


@pytest.mark.parametrize("crowd", [5, 2000])
def test_phases_too_close_for_their_keys_are_still_sorted(crowd):
    rng = np.random.default_rng(0)
    x = np.r_[rng.uniform(0, 3, 100_000), 0.5 + rng.uniform(0, 1e-13, crowd)]
    rows, phases, cycles = sort_by_phase(x, 0.0, 1.0, 0.0)
    assert_array_equal(phases, np.sort(x % 1))
    assert_array_equal(phases + cycles, x[rows])


def test_a_series_with_missing_rows_is_folded_alone_as_among_others():
    rng, x = np.random.default_rng(0), 3.0 * np.arange(300)
    y = np.sin(x / 58) + x / 900 + 0.2 * rng.standard_normal((3, 300))
    y[0, :5] = y[2] = np.nan
    for options in {}, {"cutoff": 100, "robust": 3}:
        with pytest.warns(match="series"):
            many = fs.spline(x, y, period=365, axis=1, **options)
        one = fs.spline(x, y[0], period=365, **options)
        assert_allclose(np.array(many.band(x))[:, 0], one.band(x), atol=1e-7)


def test_a_search_does_no_arithmetic_on_the_unset_part_of_its_path(monkeypatch):
    def with_signalling_nans(*args):
        search = new_search(*args)
        search.path.view(np.uint64)[:] = 0x7FF0000000000001
        return search

    monkeypatch.setattr("fastsmooth.kernels._spline.fit.new_search", with_signalling_nans)
    x = np.arange(200.0)
    assert fs.spline(x, np.sin(x / 4), period=25, df=5).df == pytest.approx(5)
