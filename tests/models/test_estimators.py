import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

import fastsmooth as fs
from fastsmooth.sklearn import GAMClassifier, GAMRegressor, LoessRegressor, SplineRegressor


@parametrize_with_checks([SplineRegressor(), LoessRegressor(), GAMRegressor(), GAMClassifier()])
@pytest.mark.filterwarnings("ignore::UserWarning")  # The checks' data is separable and aliased.
def test_scikit_learns_checks(estimator, check):
    check(estimator)


def test_a_frame_with_a_factor_gives_the_formulas_model(frame):
    features = frame[["x", "z", "g"]]
    regressor = GAMRegressor().fit(features, frame.y, sample_weight=frame.w)
    expected = fs.gam("y ~ s(x) + s(z) + g", frame, weights="w").fitted
    assert_allclose(regressor.predict(features), expected, atol=1e-7)
    classifier = GAMClassifier("s(x, 3) + g").fit(features, np.where(frame.y > 0, "up", "down"))
    expected = fs.gam("I(y > 0) ~ s(x, 3) + g", frame, "binomial").fitted
    assert_allclose(classifier.predict_proba(features), np.c_[1 - expected, expected], atol=1e-7)


def test_smoothers_give_the_plain_fits_or_else_an_additive_model(frame):
    def fitted(estimator, names):
        return estimator.fit(frame[names], frame.y, frame.w).predict(frame[names])

    expected = fs.spline(frame.x, frame.y, weights=frame.w).fitted
    assert_allclose(fitted(SplineRegressor(), ["x"]), expected, atol=1e-9)
    expected = fs.loess(frame[["x", "z"]], frame.y, span=0.4, weights=frame.w).fitted
    assert_allclose(fitted(LoessRegressor(span=0.4), ["x", "z"]), expected, atol=1e-9)
    expected = fs.gam("y ~ s(x, 5) + s(z, 5)", frame, weights="w").fitted
    assert_allclose(fitted(SplineRegressor(df=6), ["x", "z"]), expected, atol=1e-7)
    expected = fs.gam("y ~ lo(x, 0.4, 2) + g", frame, weights="w").fitted
    assert_allclose(fitted(LoessRegressor(span=0.4), ["x", "g"]), expected, atol=1e-7)
    with pytest.raises(ValueError, match="lam is 0, but these features are fitted as an additive"):
        fitted(SplineRegressor(lam=0), ["x", "z"])


@pytest.mark.parametrize("kind", [SplineRegressor, LoessRegressor, GAMRegressor, GAMClassifier])
@pytest.mark.filterwarnings("ignore:.*sample_weight")
def test_grid_search_over_a_pipeline_with_weights(frame, kind):
    y = frame.y - frame.z
    pipeline = Pipeline([("scale", StandardScaler()), ("smooth", kind())])
    search = GridSearchCV(pipeline, {"smooth__df": [3, 7]}, cv=3, error_score="raise")
    target = y > 0.3 if kind is GAMClassifier else y
    search.fit(frame[["x"]].to_numpy(), target, smooth__sample_weight=frame.w.to_numpy())
    assert search.best_params_ == {"smooth__df": 7}


def test_polars_and_arrow_text_is_a_factor_too(frame):
    plain = frame[["x", "g"]]
    expected = GAMRegressor(df=4).fit(plain, frame.y).predict(plain)
    for features in pl.from_pandas(plain), plain.convert_dtypes(dtype_backend="pyarrow"):
        assert_allclose(GAMRegressor(df=4).fit(features, frame.y).predict(features), expected)


KINDS = [SplineRegressor, LoessRegressor, GAMRegressor]


@pytest.mark.parametrize("kind", KINDS)
def test_dates_mean_the_same_at_any_resolution(frame, kind):
    days, y = np.arange(200)[:, None], frame.y.to_numpy() + np.arange(200) / 20
    expected = kind(df=4).fit(days, y).predict(days[:5])
    dates = days.astype("M8[D]")
    fitted = kind(df=4).fit(dates, y)
    for new in dates.astype("M8[s]"), dates.astype(">M8[ns]"), dates.tolist():
        assert_allclose(fitted.predict(new[:5]), expected, atol=1e-7)
    with pytest.raises(TypeError, match="holds numbers, but the fit has dates"):
        fitted.predict(days)
    ticks = days + 2**60
    assert_allclose(kind(df=4).fit(ticks, y).predict(ticks[:5]), expected, atol=1e-7)


@pytest.mark.parametrize("name", ["response_", "a` + `b", 'it\'s \\ "so"'])
def test_a_feature_can_have_any_name(frame, name):
    plain = frame[["x", "z"]]
    expected = GAMRegressor(df=4).fit(plain, frame.y).predict(plain)
    named = plain.rename(columns={"x": name})
    assert_allclose(GAMRegressor(df=4).fit(named, frame.y).predict(named), expected)


def test_labels_must_agree(frame):
    features = frame[["x", "z"]].set_axis([0, 1], axis=1)
    with pytest.raises(ValueError, match="X and y have the same labels in different orders"):
        GAMRegressor().fit(features, frame.y[::-1])
    with pytest.raises(ValueError, match="X and sample_weight have"):
        GAMRegressor().fit(features, frame.y, frame.w[::-1])
    with pytest.raises(ValueError, match="columns of X and of the fit have the same labels"):
        GAMRegressor(df=3).fit(features, frame.y).predict(features[[1, 0]])
