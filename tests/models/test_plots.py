import numpy as np
import pandas as pd
import pyarrow as pa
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
    assert axes[1].get_xlabel() == odd.replace("$", r"\$")


@pytest.mark.parametrize(
    "levels", [["Fair", "Good", "Ideal", "Premium", "Very Good"], [f"group {k}" for k in range(30)]]
)
def test_the_labels_of_levels_do_not_overlap(frame, pyplot, levels):
    ax = fs.gam("y ~ x + z + g", frame.assign(g=np.resize(levels, 200))).plot()[2]
    ax.figure.canvas.draw()
    step, label = np.ptp(ax.transData.transform([(0, 0), (1, 0)])[:, 0]), ax.get_xticklabels()[0]
    assert step * np.sin(np.radians(label.get_rotation())) > label.get_size() * ax.figure.dpi / 72


def test_arrow_text_and_dates_draw_as_plain_ones_do(frame, pyplot):
    plain = frame.assign(t=pd.date_range("2020", periods=200).date)
    arrow = plain.astype({"g": pd.ArrowDtype(pa.string()), "t": pd.ArrowDtype(pa.date32())})
    for one, other in zip(*(fs.gam("y ~ t + g", d).plot() for d in (plain, arrow)), strict=True):
        assert_allclose(one.lines[0].get_xydata(), other.lines[0].get_xydata(), atol=1e-7)


def test_the_waterfall_writes_amounts_in_full_and_tells_means_from_shares(pyplot):
    before = {"x": [0, 1, 2, 1], "g": list("aabb"), "y": [0, 5000, 10_400, 5400]}
    after = {"x": [0, 4, 2, 2], "g": list("abbb"), "y": [0, 20_400, 10_400, 10_400]}
    ax = fs.decompose("y ~ x + g", before, after).plot()
    assert [text.get_text() for text in ax.texts] == ["5,200", "+5,000", "+100", "10,300"]
    labels = [label.get_text() for label in ax.get_yticklabels()]
    assert labels[1:3] == ["x: mean 1 → 2", "g[a]: share 0.5 → 0.25"]
