"""Agreement with R's exact loess and with statsmodels' lowess."""

import json
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.stats import t

from fastsmooth import loess

REFERENCE = json.loads((Path(__file__).parents[1] / "reference" / "loess.json").read_text())


def describe(case):
    options = ("span", "degree", "weighted", "robust")
    return "-".join([*case["columns"], *(f"{name}{case[name]}" for name in options)])


@pytest.mark.parametrize("case", REFERENCE["cases"], ids=describe)
def test_matches_r(case, wage):
    on_wage = "age" in case["columns"]
    data = wage if on_wage else REFERENCE["data"]
    x = np.column_stack([data[name] for name in case["columns"]]).squeeze()
    y = np.asarray(data["wage" if on_wage else "y"])
    options = {name: case[name] for name in ("span", "degree", "robust")}
    fit = loess(x, y, weights=data["w"] if case["weighted"] else None, noise="white", **options)
    trace, sigma, t_df = case["statistics"]
    new, close = x[:4] * 1.013, {"rtol": 0, "atol": 1e-9 * y.std()}
    assert_allclose(fit.fitted[:8], case["fitted"], **close)
    assert_allclose(fit(new), case["fit"], **close)
    assert_allclose(fit.df, trace, rtol=1e-9)
    assert_allclose(fit.se(new) / fit.sigma, np.array(case["se"]) / sigma, rtol=1e-9)
    if on_wage:  # R's sigma is approximate there; the dense smoother matrix checks ours.
        return
    assert_allclose(fit.sigma, sigma, rtol=1e-9)
    assert_allclose(fit.band(new)[1] - fit(new), t.ppf(0.975, t_df) * np.array(case["se"]), 1e-9)
    spread = np.hypot(case["se"], sigma)
    lower = fit.band(new, 0.8, "prediction", weights=1)[0]
    assert_allclose(fit(new) - lower, t.ppf(0.9, t_df) * spread, 1e-9)


@pytest.mark.parametrize(("n", "span"), [(200, 2 / 3), (1500, 0.1)])
def test_matches_lowess(n, span):
    from statsmodels.nonparametric.smoothers_lowess import lowess

    rng = np.random.default_rng(n)
    x = rng.random(n)
    y = np.sin(6 * x) + 0.3 * rng.standard_normal(n)
    expected = lowess(y, x, frac=span, it=3, delta=0, return_sorted=False)
    assert_allclose(loess(x, y, span=span, degree=1, robust=3).fitted, expected, rtol=0, atol=1e-7)
