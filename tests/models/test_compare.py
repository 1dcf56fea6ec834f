import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import fastsmooth as fs


def test_textbook_anova(wage):
    models = [fs.gam(f"wage ~ poly(age, {degree})", wage) for degree in range(1, 6)]
    table = fs.anova(*models)
    assert list(table) == ["df_resid", "deviance", "df", "statistic", "p_value"]
    assert_allclose(table["deviance"][:3], [5022216, 4793430, 4777674], atol=0.5)
    assert_allclose(table["statistic"][1:], [143.5931, 9.8888, 3.8098, 0.8050], atol=5e-5)
    assert_allclose(table["p_value"][1:], models[-1].table["p_value"][2:])
    assert_allclose(fs.anova(*models[::-1])["p_value"][1:], table["p_value"][:0:-1])


def test_chi_squared(frame):
    small, large = (fs.gam(f, frame, "binomial") for f in ("I(y > 0) ~ z", "I(y > 0) ~ z + g"))
    expected = stats.chi2.sf(small.deviance - large.deviance, 2)
    assert_allclose(fs.anova(small, large)["p_value"].iloc[1], expected)


def test_anova_refuses_other_rows_and_warns_without_nesting(frame):
    small = fs.gam("y ~ z", frame)
    for other in frame.assign(x=frame.x.where(frame.x > 1)), frame.assign(y=frame.y + 1):
        with pytest.raises(ValueError, match="different rows"):
            fs.anova(small, fs.gam("y ~ z + x", other))
    with pytest.warns(UserWarning, match="not nested"):
        fs.anova(small, fs.gam("y ~ x + g", frame))


def test_leave_one_out_equals_refitting(frame):
    data, formula = frame[:30], "y ~ poly(x, 3) + g"
    misses = [
        data.y[i] - fs.gam(formula, data.drop(i), weights="w").predict(data[i : i + 1])[0]
        for i in range(30)
    ]
    expected = np.average(np.square(misses), weights=data.w)
    shortcut = fs.cross_validate([formula], data, weights="w")
    assert shortcut["method"][0] == "leave-one-out"
    assert_allclose(shortcut["score"], expected)
    assert_allclose(fs.cross_validate([formula], data, weights="w", folds=30)["score"], expected)


def test_folds_follow_the_seed_and_not_the_row_order(frame):
    formulas = ["I(y > 0) ~ g", "I(y > 0) ~ g + z"]
    table = fs.cross_validate(formulas, frame, "binomial")
    assert list(table["method"]) == ["10-fold"] * 2
    assert table["score"].idxmin() == 1
    pd.testing.assert_frame_equal(fs.cross_validate(formulas, frame[::-1], "binomial"), table)
    assert fs.cross_validate(formulas, frame, "binomial", seed=1)["score"][0] != table["score"][0]


def test_all_formulas_are_scored_on_the_same_rows(frame):
    table = fs.cross_validate(["y ~ x", "y ~ log(z)"], frame)
    assert_allclose(table["score"][0], fs.cross_validate("y ~ x", frame[frame.z > 0])["score"])


def test_a_row_that_only_predicts_itself(frame):
    with pytest.warns(UserWarning, match="1 rows cannot be predicted"):
        table = fs.cross_validate("y ~ g", frame.assign(g=["d", *frame.g[1:]]))
    assert table["score"][0] == np.inf
