"""Fitted attributes say what they seem to, here and to other tools."""

import copy
import pickle

import dask.array as da
import numpy as np
import pandas as pd
import pytest
from sklearn.base import is_classifier
from sklearn.feature_selection import SelectFromModel
from tables import assert_close

import shrinkage as sh


@pytest.fixture
def table():
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.normal(size=(150, 4)), columns=list("abcd"))
    return table.assign(y=2 * table.a - table.b + rng.normal(size=150))


def test_an_edit_is_refused(table):
    fitted = sh.Ridge(1.0).fit(table, ["y", "d"])
    for model in fitted, copy.deepcopy(fitted), pickle.loads(pickle.dumps(fitted)):
        with pytest.raises(ValueError, match="read-only"):
            model.coef_[0] = 0
        with pytest.raises(ValueError, match="read-only"):
            model.intercept_ += 1
        with pytest.raises(AttributeError, match="coef_ cannot be set"):
            model.coef_ = np.zeros(3)
    with pytest.raises(AttributeError, match="intercept_ cannot be set"):
        sh.Ridge(1.0).fit(table, "y").intercept_ += 1


def test_coefficients_are_in_the_order_of_the_feature_names(table):
    X = table.drop(columns="y")
    chosen = SelectFromModel(sh.Lasso(80.0, formula="~ d + c + b + a")).fit(X, table.y)
    assert list(chosen.get_feature_names_out()) == ["a", "b"]
    by_place = SelectFromModel(sh.Lasso(80.0, formula="~ x3 + x2 + x1 + x0"))
    assert by_place.fit(X.to_numpy(), table.y).get_support().tolist() == [True, True, False, False]
    model = sh.LeastSquares(formula="y ~ b + a").fit(table)
    assert model.terms_ == list(model.feature_names_in_) == ["b", "a"]


def test_a_term_that_is_no_column_is_not_credited_to_one(table):
    chosen = SelectFromModel(sh.Lasso(1.0, formula="~ a + a:b")).fit(table[["a", "b"]], table.y)
    with pytest.raises(ValueError, match="feature names should match"):
        chosen.transform(table[["a", "b"]])


@pytest.mark.parametrize("family", ["binomial", "multinomial"])
def test_a_classifier_has_log_probabilities(table, family):
    X, model = table.drop(columns="y"), sh.Ridge(1.0, family=family)
    assert_close(model.fit(X, table.y > 0).predict_log_proba(X), np.log(model.predict_proba(X)))
    assert np.isfinite(model.predict_log_proba(1e4 * X)).all()
    assert is_classifier(model)
    assert (model._estimator_type, sh.Ridge()._estimator_type) == ("classifier", "regressor")
    assert not hasattr(sh.Ridge(), "predict_log_proba")


@pytest.mark.filterwarnings("ignore::shrinkage.errors.RereadWarning")
@pytest.mark.parametrize("kind", [sh.GLM, sh.Lasso, sh.Ridge, sh.PLS, sh.Stepwise])
@pytest.mark.parametrize("right", ["1", "g"])
def test_the_intercept_alone(table, kind, right, tmp_path):
    table = table.assign(g="one", n=np.arange(150) % 5, years=np.exp(table.a))
    table.to_parquet(tmp_path / "t.parquet")
    for X in table, sh.scan(tmp_path / "t.parquet", batch_rows=40):
        mean = kind(formula=f"y ~ {right}").fit(X)
        assert_close(mean.predict(X), np.full(150, table.y.mean()))
        rate = kind(formula=f"n ~ {right}", family="poisson").fit(X, exposure="years")
        assert_close(rate.predict(X, exposure=1), np.full(150, table.n.sum() / table.years.sum()))
        assert "predicts the same for every row" in mean.summary()


def test_one_offset_for_every_row(table):
    X, counts = table.to_numpy()[:, :4], np.arange(150) % 5
    want = sh.GLM(family="poisson").fit(X, counts, exposure=np.full(150, 2.0))
    for rows in X, da.from_array(X, chunks=(50, 4)):
        model = sh.GLM(family="poisson").fit(rows, counts, exposure=2)
        assert_close(model.predict(rows, offset=0.0), want.predict(X, exposure=np.ones(150)))


def test_a_dask_array_of_unknown_width_says_what_to_compute(table):
    X = da.from_array(table.to_numpy(), chunks=(50, 5))
    with pytest.raises(sh.DataError, match="compute_chunk_sizes"):
        sh.Ridge().fit(X[:, X.std(axis=0) > 0], table.y.to_numpy())


@pytest.mark.parametrize(
    ("formula", "advice"),
    [
        ("y ~ a + strata(b)", "name the column in strata"),
        ("y ~ a + offset(log(b))", "name t in exposure"),
        ("y ~ a + cluster(b)", "name the column in groups"),
        ("cbind(a, b) ~ c", r"a \+ b ~"),
        ("Surv(a, b) ~ c", r"time \+ event ~"),
        ("y ~ scale(a)", "Choose from"),
    ],
)
def test_advice_names_what_does_the_job(table, formula, advice):
    with pytest.raises(sh.SettingError, match=advice):
        sh.Ridge(formula=formula).fit(table)
