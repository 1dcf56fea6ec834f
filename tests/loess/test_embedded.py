"""Local regression from compiled code gives what the Python function does."""

import numba
import numpy as np
import pytest
from numpy.testing import assert_allclose

from fastsmooth import loess
from fastsmooth.kernels import _status
from fastsmooth.kernels._loess.embedded import (
    loess_at,
    loess_auto,
    loess_df,
    loess_span,
    loess_work,
)

RNG = np.random.default_rng(0)
X = np.sort(RNG.random(300)).round(3)
Y = np.sin(9 * X) + 0.3 * RNG.standard_normal((3, 300))
Y[1, ::7] = np.nan
W = RNG.integers(4, size=300) * 1e20


def test_a_compiled_loop_over_series():
    @numba.njit
    def smooth_each(x, y, w):
        fitted, spans, work = np.empty(y.shape), np.empty(len(y)), loess_work(x.size)
        for k in range(len(y)):
            spans[k] = loess_auto(x, y[k], robust=2, weights=w, out=fitted[k], work=work).span
        return fitted, spans

    for y, fitted, span in zip(Y, *smooth_each(X, Y, W), strict=True):
        fit = loess(X, y, weights=W, robust=2)
        assert span == fit.span
        assert_allclose(fitted, fit.fitted, atol=1e-11)


@pytest.mark.parametrize(("function", "setting"), [(loess_span, "span"), (loess_df, "df")])
def test_every_field(function, setting):
    result, fit = function(X, Y[1], 4, degree=1), loess(X, Y[1], degree=1, **{setting: 4})
    for field in "fitted", "leverage", "span", "df", "loocv", "gcv":
        assert_allclose(getattr(result, field), getattr(fit, field), atol=1e-11)
    assert_allclose(loess_at(result, [-1, 0.5], 1), fit([-1, 0.5], deriv=1))
    assert np.isnan(loess_at(result, [0.5, 0.1])).all()


@pytest.mark.parametrize(
    ("changes", "status"),
    [
        ({"x": X[::-1]}, _status.NOT_SORTED),
        ({"x": X * 0}, _status.TOO_FEW_X),
        ({"weights": -W}, _status.BAD_VALUE),
        ({"work": loess_work(299)}, _status.UNEQUAL_LENGTHS),
        ({"span": 0}, _status.BAD_SETTING),
        ({"degree": 3}, _status.BAD_SETTING),
    ],
)
def test_bad_input_gives_a_status_and_nan(changes, status):
    result = loess_span(**{"x": X, "y": Y[0], "span": 0.3} | changes)
    assert result.status == status
    assert np.isnan([result.fitted, result.leverage, loess_at(result, X)]).all()
