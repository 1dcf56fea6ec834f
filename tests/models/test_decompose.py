import pickle

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import fastsmooth as fs

# For each level, its effect before and after, then its share before and after.
SURVEY = {
    "cause": {
        "connectivity": (-1.98, -2.87, 0.293, 0.304),
        "equipment": (-0.844, -0.966, 0.216, 0.212),
        "billing": (-2.88, -2.98, 0.101, 0.0985),
        "balance": (0, 0, 0.39, 0.3855),
    },
    "gender": {"men": (-1.02, -1.00, 0.704, 0.290), "women": (0, 0, 0.296, 0.710)},
    "region": {
        "centre": (-0.925, -0.864, 0.576, 0.586),
        "north": (0.0486, 0.174, 0.213, 0.201),
        "south": (0, 0, 0.211, 0.213),
    },
}
FORMULA = "score ~ cause + gender + region"


def survey(rows, rng):
    for period, intercept in enumerate([7.87, 7.80]):
        data = pd.DataFrame({"score": intercept + rng.normal(size=rows)})
        for name, levels in SURVEY.items():
            effects, shares = np.array(list(levels.values()))[:, period::2].T
            codes = rng.choice(len(levels), rows, p=shares)
            data[name] = np.array(list(levels))[codes]
            data["score"] += effects[codes]
        yield data


@pytest.fixture(scope="module")
def change():
    periods = survey(60_000, np.random.default_rng(0))
    return fs.decompose(FORMULA, *periods, reference={"cause": "balance"})


def test_survey(change):
    assert_allclose([change.mix, change.rate], [0.40, -0.31], atol=0.02)
    assert_allclose(change.table.loc["gender[men]", "mix"], 0.42, atol=0.01)
    assert_allclose(change.table.loc["cause[connectivity]", "rate"], -0.27, atol=0.01)
    references = change.table.index[change.table["note"] == "reference"]
    assert list(references) == ["cause[balance]", "gender[women]", "region[south]"]
    assert_allclose(change.variables["mix"].sum(), change.mix)
    assert pickle.loads(pickle.dumps(change)).total == change.total


def test_waterfall_leads_with_the_two_large_parts(change, pyplot):
    ax = change.plot()
    labels = [label.get_text() for label in ax.get_yticklabels()]
    assert labels[1].startswith("gender[men]: share")
    assert any(label.startswith("cause[connectivity]: effect") for label in labels)
    for drawn in ax, change.plot(by="variable", most=2):
        assert_allclose(sum(bar.get_width() for bar in drawn.patches), change.total)


def test_worked_example():
    x = np.arange(8.0)
    before, after = {"x": x, "y": 1 + x}, {"x": x[4:], "y": 3 + 2 * x[4:]}
    change = fs.decompose("y ~ x", before, after)
    assert_allclose([change.total, change.mix, change.rate], [9.5, 2, 7.5])
    assert_allclose(fs.decompose("y ~ x", after, before).total, -9.5)


def test_totals_equal_statsmodels(frame):
    from statsmodels.stats.oaxaca import OaxacaBlinder

    late = (frame.w > 1.2) & (frame.z > -0.5)
    change = fs.decompose("y ~ x + z + g", frame[~late], frame[late])
    x = np.c_[late, frame.x, frame.z, frame.g == "a", frame.g == "b"].astype(float)
    parts = OaxacaBlinder(frame.y.to_numpy(), x, 0, hasconst=False).three_fold().params
    endowments, coefficients, interaction, gap = parts
    expected = [endowments, coefficients + interaction, gap]
    assert_allclose([change.mix, change.rate, change.total], expected)


@settings(derandomize=True, deadline=None, max_examples=30)
@given(
    st.integers(0, 999),
    st.sampled_from(["g + x", "g * x", "g * h", "ns(x, 3) + h", "cut(x, 3) + g", "h + g:x"]),
    st.sampled_from(["last", "first", "average"]),
)
@pytest.mark.filterwarnings("ignore:Aliased")
def test_parts_sum_to_the_change_whatever_levels_come_and_go(seed, right, reference):
    rng = np.random.default_rng(seed)
    before, after = (
        {"g": rng.choice(list(levels), 50), "h": rng.random(50) < 0.4}
        | {"x": rng.normal(size=50), "y": rng.normal(size=50), "w": rng.random(50)}
        for levels in ("abc", "bcd")
    )
    change = fs.decompose(f"y ~ {right}", before, after, weights="w", reference=reference)
    means = [np.average(data["y"], weights=data["w"]) for data in (before, after)]
    assert_allclose([change.total, change.mix + change.rate], means[1] - means[0], atol=1e-12)
    t = change.table
    assert_allclose(t.mix, t.estimate_1 * (t.share_2 - t.share_1))
    assert_allclose(t.rate, t.share_2 * (t.estimate_2 - t.estimate_1))


def test_levels_of_one_period_are_marked(frame):
    before, after = frame[:100], frame[100:].replace({"g": {"a": "d"}})
    table = fs.decompose("y ~ g", before.astype({"g": "category"}), after).table
    assert list(table["note"]) == ["", "before only", "", "reference", "after only"]
    assert (table.loc[["g[a]", "g[d]"], "rate"] == 0).all()
    with pytest.raises(ValueError, match="missing from a period"):
        fs.decompose("y ~ g", before, after, reference={"g": "d"})


def test_deviations_do_not_depend_on_the_order_of_levels(frame):
    turned = frame.assign(g=pd.Categorical(frame.g, list("cab")))
    one, other = (
        fs.decompose("y ~ g + x", data[:90], data[90:], reference="average").table
        for data in (frame, turned)
    )
    pd.testing.assert_frame_equal(one, other.loc[one.index])
    assert_allclose(one["estimate_1"][1:4].sum(), 0, atol=1e-12)


def test_standard_errors_match_the_spread_of_repeated_surveys():
    rng = np.random.default_rng(1)
    found, errors = [], []
    for _ in range(500):
        weights = rng.uniform(0.2, 3, (2, 300))
        change = fs.decompose(FORMULA, *survey(300, rng), weights=weights)
        found.append([change.mix, change.rate, change.total, *change.variables["rate"]])
        errors.append([*change.se, *change.variables["rate_se"]])
    assert_allclose(np.mean(errors, axis=0), np.std(found, axis=0), rtol=0.1)


@pytest.mark.parametrize("scale", [1e-150, 1e150])
def test_units(frame, scale):
    scaled = frame.assign(x=frame.x / scale, y=frame.y * scale)
    one, other = (fs.decompose("y ~ x + g", data[:90], data[90:]) for data in (frame, scaled))
    assert_allclose(other.variables, one.variables * scale)


@pytest.mark.parametrize("right", ["0 + x", "s(x)", "x + offset(z)"])
def test_refuses_what_would_not_sum(frame, right):
    with pytest.raises(ValueError, match="would not sum"):
        fs.decompose(f"y ~ {right}", frame, frame)
