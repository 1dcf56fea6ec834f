import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import fastsmooth as fs


def test_panels_show_what_terms_returns(frame, pyplot):
    model = fs.gam("y ~ ns(x, 4) + g", frame)
    curve, levels = model.plot(residuals=True)
    x, y = curve.lines[0].get_data()
    terms = model.terms({"x": x, "g": ["a"] * len(x)})
    assert_allclose(y, terms["estimate", "ns(x, 4)"])
    assert [label.get_text() for label in levels.get_xticklabels()] == list("abc")
    assert_allclose(levels.lines[0].get_ydata()[0], terms["estimate", "g"][0])
    partial = model.terms()["estimate", "ns(x, 4)"] + model.residuals
    assert_allclose(np.sort(curve.lines[1].get_ydata()), np.sort(partial))


@pytest.mark.parametrize(
    "right", ["cut(x, 4) + C(k)", "g * x + x:z", "g * C(k) + I(x > 3)", "t + x:z:w", "x.rank()"]
)
def test_every_kind_of_term_draws(frame, pyplot, right):
    data = frame.assign(k=np.arange(200) % 2, t=pd.date_range("2020", periods=200, tz="UTC"))
    model = fs.gam(f"y ~ {right}", data)
    axes = model.plot(residuals=True)
    axes[0].figure.canvas.draw()
    assert len(axes) == model.terms()["se"].shape[1]
    assert all(ax.has_data() for ax in axes)


def test_names_are_not_read_as_mathematics(frame, pyplot):
    odd = r"$\nonsense{$"
    data = frame.assign(g=frame.g.replace("a", odd)).rename(columns={"x": odd})
    formula = f"y ~ g * `{odd}`"
    axes = fs.gam(formula, data).plot()
    for ax in axes[0], fs.decompose(formula, data[:90], data[90:]).plot():
        ax.figure.canvas.draw()
    assert axes[1].get_xlabel() == odd
