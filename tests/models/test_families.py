import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import stats

import fastsmooth as fs
from fastsmooth._models.families.amounts import _log_density

from .simulation import FAMILIES, draw

R = json.loads((Path(__file__).parents[1] / "reference" / "families.json").read_text())
DATA = pd.DataFrame(R["data"])


@pytest.mark.parametrize("name", R["fits"])
def test_unpenalised_fits_equal_r(name):
    family, link, *extra = name.split()
    theirs, options = R["fits"][name], {}
    if "given" in extra:  # R's glm estimates a dispersion for both.
        options = {"theta": 3, "dispersion": "estimate"} if family == "nb" else {"power": 1.4}
    elif family in ("poisson", "binomial"):
        options = {"dispersion": "estimate" if extra else 1}
    weights = DATA.w * (10 if family == "binomial" else 1)
    model = fs.gam(f"{family} ~ x + g", DATA, family, link=link, weights=weights, **options)
    assert model.converged
    for column in "estimate", "se":
        assert_allclose(model.table[column], theirs[column], rtol=1e-6)
    assert_allclose(model.table["p_value"], theirs["p_value"], rtol=1e-4)
    for key in "deviance", "null_deviance", "dispersion", "aic", "theta":
        if theirs[key] is not None:
            assert_allclose(getattr(model, key), theirs[key], rtol=1e-6, err_msg=key)
    assert_allclose(model.pearson_residuals[:5], theirs["pearson"], atol=1e-6)
    assert_allclose(model.deviance_residuals[:5], theirs["deviance_residuals"], atol=1e-6)


def test_comparisons_equal_r():
    counts, amounts = (
        fs.anova(*(fs.gam(f"{family} ~ {right}", DATA, family) for right in ("g", "g + x")))
        for family in ("nb", "gamma")
    )
    assert_allclose(counts["statistic"].iloc[1], R["others"]["nb_ratio"], rtol=1e-6)
    assert_allclose(amounts["p_value"].iloc[1], R["others"]["gamma_f"], rtol=1e-6)


def test_tweedie_density_and_power_equal_mgcv():
    others = R["others"]
    y, mean = DATA.tweedie.to_numpy(), np.array(others["tweedie_mean"])
    found = _log_density(y, mean, np.ones(y.size), 1.4, 0.8)[0]
    assert_allclose(found, sum(others["tweedie_density"]), rtol=1e-8)
    model = fs.gam("tweedie ~ x + g", DATA, "tweedie")
    assert_allclose(model.power, others["tweedie_power"], atol=1e-3)


@pytest.mark.parametrize("name", FAMILIES)
def test_bands_and_quantile_residuals_suit_each_family(name):
    rng = np.random.default_rng(1)
    x = rng.random(4000)
    eta = np.sin(6 * x)
    (family, options), (y, weights) = FAMILIES[name], draw(name, eta, rng)
    model = fs.gam("y ~ s(x)", {"x": x, "y": y}, family, weights=weights, **options)
    assert np.std(model.predict(scale="link") - eta) < 0.12
    assert stats.kstest(model.quantile_residuals, "norm").statistic < 0.03
    lower, upper = model.band(level=0.9, kind="prediction", weights=weights)
    again = draw(name, eta, rng)[0]
    # With few possible outcomes, the limits themselves hold much of the chance.
    assert np.mean((lower < again) & (again < upper)) < 0.92
    assert np.mean((lower <= again) & (again <= upper)) > 0.88


def test_theta_and_power_are_recovered():
    rng = np.random.default_rng(0)
    x = rng.random(5000)
    counts, amounts = (
        fs.gam("y ~ s(x)", {"x": x, "y": draw(family, np.sin(6 * x), rng)[0]}, family)
        for family in ("nb", "tweedie")
    )
    assert counts.theta == pytest.approx(2, rel=0.1)
    assert (amounts.power, amounts.dispersion) == pytest.approx((1.5, 1), rel=0.06)
    assert counts.power is amounts.theta is None


def test_counts_without_overdispersion_get_a_huge_theta():
    data = DATA.assign(y=np.round(5 + 3 * DATA.x))
    model = fs.gam("y ~ x", data, "nb")
    assert model.theta > 1e5
    assert_allclose(model.table, fs.gam("y ~ x", data, "poisson").table, rtol=1e-2)


@pytest.mark.parametrize("family", ["poisson", "binomial"])
def test_prediction_limits_are_the_quantiles_once_the_mean_is_known(family):
    y = np.resize([0.2, 0.3, 0.4] if family == "binomial" else [6.0, 7.0, 8.0], 30_000)
    weights = np.full(y.size, 30 if family == "binomial" else 1)
    band = fs.gam("y ~ 1", {"y": y}, family, weights=weights).band(kind="prediction")
    exact = stats.binom(30, 0.3) if family == "binomial" else stats.poisson(7)
    assert_allclose(np.array(band)[:, 0] * weights[0], exact.interval(0.95))


def test_a_prediction_band_is_for_a_row_of_the_mean_weight(frame):
    plain = fs.gam("y ~ s(x, 5)", frame).band(kind="prediction")
    model = fs.gam("y ~ s(x, 5)", frame, weights=np.full(200, 100))
    assert_allclose(model.band(kind="prediction"), plain, atol=1e-7)
    light = np.ptp(model.band(frame, kind="prediction", weights=1), axis=0)
    assert_allclose(light / np.ptp(plain, axis=0), 10, rtol=0.06)


@settings(max_examples=15)
@given(st.sampled_from(["gamma", "tweedie"]), st.sampled_from([1e-9, 1e9]), st.integers(0, 99))
def test_amounts_do_not_depend_on_their_unit(family, unit, seed):
    rng = np.random.default_rng(seed)
    x = rng.random(150)
    y = draw(family, np.sin(5 * x), rng)[0]
    one, other = (fs.gam("y ~ s(x)", {"x": x, "y": y * k}, family) for k in (1, unit))
    assert_allclose(np.divide(other.band(), unit), one.band(), rtol=1e-3)


@pytest.mark.parametrize("link", ["identity", "sqrt", "inverse"])
@pytest.mark.parametrize("family", ["poisson", "gamma"])
def test_smooths_keep_the_mean_valid_under_every_link(family, link):
    rng = np.random.default_rng(0)
    x = rng.random(600)
    mean = 1e3 * (1.5 + np.sin(5 * x))
    y = rng.poisson(mean) if family == "poisson" else rng.gamma(20, mean / 20)
    model = fs.gam("y ~ s(x)", {"x": x, "y": y}, family, link=link)
    lower, upper = model.band()
    assert model.converged
    assert np.mean((lower < mean) & (mean < upper)) > 0.8


@pytest.mark.parametrize(
    ("formula", "options", "message"),
    [
        ("nb ~ x", {"family": "quasipoisson"}, 'family="poisson", dispersion="estimate"'),
        ("nb ~ x", {"family": "binomial(link=probit)"}, "with link="),
        ("nb ~ x", {"family": "Gamma"}, 'family="gamma"'),
        ("cbind(w, nb) ~ x", {"family": "binomial"}, 'weights="trials"'),
        ("nb ~ s(x, bs='cr')", {}, "mgcv's bs="),
        ("nb ~ s(x, k=20)", {}, "df="),
        ("nb ~ x", {"family": "poisson", "link": "logit"}, "link for the poisson family"),
        ("nb ~ x", {"family": "poisson", "theta": 2}, "family='nb'"),
        ("nb ~ x", {"family": "nb", "theta": 0}, "theta is 0"),
        ("nb ~ x", {"family": "tweedie", "power": 2}, "between 1 and 2"),
        ("nb ~ x", {"dispersion": 0}, "dispersion is 0"),
        ("I(0 * x) ~ x", {"family": "gamma"}, "tweedie"),
    ],
)
def test_refuses_with_our_spelling(formula, options, message):
    with pytest.raises(ValueError, match=message):
        fs.gam(formula, DATA, **options)
