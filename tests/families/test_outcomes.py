"""Labels, offsets, and outcomes that are awkward or impossible."""

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
import routes
from outcomes import FAMILIES, drawn
from sklearn.metrics import d2_tweedie_score
from sklearn.utils.estimator_checks import parametrize_with_checks

import shrinkage as sh


@pytest.mark.filterwarnings("ignore::shrinkage.errors.ShrinkageWarning")
@parametrize_with_checks(
    [
        sh.GLM(family="binomial"),
        sh.Ridge(1.0, family="multinomial"),
        sh.Lasso([10, 0.1], family="binomial", cv=2),
        sh.ElasticNet(0.1, 0.1, family="multinomial"),
        sh.Stepwise(2, family="multinomial"),
        sh.PLS(2, family="binomial"),
        sh.PCR(2, family="multinomial"),
        sh.Ridge(0.1, family="poisson"),
    ]
)
def test_the_estimator_checks(estimator, check):
    check(estimator)


def test_a_rate_is_the_same_by_exposure_offset_or_weight():
    table = pd.DataFrame({"x": [1, 1.5, 2, 3], "n": [0, 1, 2, 2], "t": [1, 1, 2, 2]})
    fits = [
        sh.GLM(family="poisson").fit(table, "n", exposure="t"),
        sh.GLM(family="poisson").fit(table[["x"]], table.n, offset=np.log(table.t)),
        sh.GLM(family="poisson").fit(table[["x"]], table.n / table.t, table.t),
    ]
    for fit in fits:
        assert (fit.intercept_, *fit.coef_) == pytest.approx((-1.0845508, 0.4114909), abs=1e-7)
    assert fits[0].predict(table) == pytest.approx(table.t * fits[2].predict(table))
    assert fits[1].predict(table, exposure="t") == pytest.approx(fits[0].predict(table))
    assert fits[0].score(table, "n") == pytest.approx(
        d2_tweedie_score(table.n / table.t, fits[2].predict(table), sample_weight=table.t, power=1)
    )
    with pytest.raises(sh.SettingError, match="fitted with an offset"):
        fits[1].predict(table)
    with pytest.raises(sh.ColumnError, match="'t'"):
        fits[0].predict(table[["x"]])


def test_an_offset_under_squared_error():
    X, y = drawn("gamma")
    fit, plain = sh.Ridge().fit(X, y, offset=X[:, 0]), sh.Ridge().fit(X, y - X[:, 0])
    assert fit.predict(X, offset=X[:, 0]) == pytest.approx(plain.predict(X) + X[:, 0])
    assert fit.predict_interval(X, offset=X[:, 0]) == pytest.approx(
        plain.predict_interval(X) + X[:, :1]
    )


@pytest.mark.parametrize("labels", [["bad", "good"], [False, True], [-1, 1]])
@pytest.mark.parametrize("wrap", [np.array, list, pd.Series, pd.Categorical])
def test_probabilities_follow_the_classes_in_any_row_order(labels, wrap):
    X, y = drawn("binomial")
    order = np.argsort(-y, kind="stable")
    given = wrap([labels[each] for each in y[order]])
    fit, plain = (
        sh.Ridge(1, family="binomial").fit(X[order], given),
        sh.Ridge(1, family="binomial").fit(X, y),
    )
    assert fit.classes_.tolist() == labels
    assert fit.predict_proba(X) == pytest.approx(plain.predict_proba(X))
    assert fit.predict(X).tolist() == [labels[each] for each in plain.predict(X)]
    assert fit.score(X[order], given) == np.mean(plain.predict(X) == y)


@pytest.mark.parametrize("family", ["multinomial", "poisson"])
def test_text_columns_in_a_frame_a_file_and_on_dask(family, tmp_path, as_if_large):
    X, y = drawn(family, 400)
    table = routes.frame(X).assign(zone=np.array(list("abcde"))[np.arange(400) % 5])
    table["y"] = np.array(["red", "green", "blue"])[y] if family == "multinomial" else y
    given = {"exposure": "years"} if family == "poisson" else {}
    table["years"] = np.linspace(1, 3, 400)
    table.to_csv(tmp_path / "rows.csv", index=False)
    others = sh.scan(tmp_path / "rows.csv", batch_rows=150), dd.from_pandas(table, npartitions=3)
    plain = sh.Ridge([20, 2], family=family, cv=3).fit(table, "y", **given)
    for rows in others:
        fit = sh.Ridge([20, 2], family=family, cv=3).fit(rows, "y", **given)
        assert fit.tuning_.risk == pytest.approx(plain.tuning_.risk, rel=1e-5)
        assert fit.linear_predictor(rows) == pytest.approx(plain.linear_predictor(table), abs=1e-7)
        assert fit.score(rows, "y") == pytest.approx(plain.score(table, "y"))


def test_separation_is_named_and_a_penalty_mends_it():
    X, _ = drawn("binomial")
    y = X[:, 3] > 2
    with pytest.warns(sh.SeparationWarning, match="separate the classes.*'x3'.*Ridge"):
        fit = sh.GLM(family="binomial").fit(X, y)
    assert np.isnan(fit.stderr_[3])
    for kind in (sh.Ridge, sh.Lasso, sh.PLS):
        fit = kind(family="binomial", cv=3).fit(X, y)
        assert fit.score(X, y) > 0.95
        assert kind is sh.PLS or fit.path_.deviance[-1] > 0.01 * fit.path_.deviance[0]


@pytest.mark.parametrize("route", ["dense", "streamed"])
def test_a_level_with_no_event_is_named(route, as_if_large):
    X, y = drawn("poisson", 600)
    X[:, 4] = (y == 0) & (np.arange(600) < 20)
    with pytest.warns(sh.SeparationWarning, match="without end: 'x4'\\."):
        fit = routes.fit(route, sh.GLM(family="poisson"), X, y)
    rest = sh.GLM(family="poisson").fit(X[X[:, 4] == 0, :4], y[X[:, 4] == 0])
    assert np.isnan(fit.stderr_).tolist() == [False] * 4 + [True, False]
    assert fit.coef_[:2] == pytest.approx(rest.coef_[:2], rel=0.05)


@pytest.mark.parametrize("kind", [sh.Lasso, sh.Ridge, sh.PLS, sh.Stepwise])
@pytest.mark.filterwarnings("ignore::shrinkage.errors.SeparationWarning")
def test_a_class_of_one_row_keeps_the_risk_finite(kind):
    X, y = drawn("multinomial", 60, 3)
    labels = np.array(["b", "c", "d"], object)[y]
    labels[7] = "a"
    with pytest.warns(sh.DataWarning, match="does not hold the class 'a'"):
        fit = kind(family="multinomial", cv=3).fit(X, labels)
    assert fit.classes_.tolist() == list("abcd")
    assert fit.tuning_.risk.min() < 2.5
    assert np.isfinite(fit.tuning_.risk).all()


@pytest.mark.parametrize(
    ("family", "y", "roles", "cause"),
    [
        ("binomial", [1, 1, 1, 1], {}, "only one class"),
        ("binomial", [0, 1, 2, 1], {}, "multinomial"),
        ("poisson", [0, 1, -2, 1], {}, "-2 in row 2"),
        ("poisson", [0, 0, 0, 0], {}, "0 in every row"),
        ("gamma", [1, 0, 2, 1], {}, "0 in row 1"),
        ("poisson", [0, 1, 2, 1], {"exposure": [1, 1, 1, 0]}, "row 3"),
        ("binomial", [0, 1, 0, 1], {"exposure": [1, 1, 1, 1]}, "for counts and amounts"),
        ("multinomial", [0, 1, 2, 1], {"offset": [1, 1, 1, 1]}, "change nothing"),
        (None, ["no", "yes", "no", "yes"], {}, 'family="binomial"'),
        ("logistic", [0, 1, 0, 1], {}, "no family 'logistic'"),
    ],
)
def test_what_cannot_be_fitted_is_refused(family, y, roles, cause):
    with pytest.raises(sh.ShrinkageError, match=cause):
        sh.Ridge(1, family=family).fit(np.arange(4.0)[:, None], y, **roles)


@pytest.mark.parametrize(
    ("estimator", "cause"),
    [
        (sh.LeastSquares(family="poisson"), "use GLM"),
        (sh.BestSubset(family="poisson"), "use Stepwise"),
        (sh.KernelRidge(family="poisson"), "use Ridge"),
        (sh.Lasso("knots", family="poisson"), "for squared error"),
        (sh.Ridge(df=2, family="poisson"), "for squared error"),
        (sh.Ridge(family="poisson", criterion="gcv"), "poisson family"),
        (sh.Ridge(family="gamma", criterion="aic"), "gamma family"),
        (sh.Ridge(family="poisson", metric="auc"), "is for classes"),
        (sh.Ridge(family="poisson", metric="mae", criterion="bic"), "holds none out"),
    ],
)
def test_a_pair_that_is_not_offered_is_refused_by_name(estimator, cause):
    with pytest.raises(sh.SettingError, match=cause):
        estimator.fit(*drawn("gamma"))


def test_a_target_of_noughts_and_ones_stays_numbers_with_a_note():
    X, y = drawn("binomial")
    assert "looks like classes" in sh.Ridge().fit(X, y).summary()
    assert "looks like classes" not in sh.Ridge(family="gaussian").fit(X, y).summary()
    assert not hasattr(sh.Ridge().fit(X, y), "predict_proba")


@pytest.mark.parametrize("family", ["poisson", "gamma"])
def test_intervals_of_amounts_cover_and_stay_positive(family):
    X, y = drawn(family, 3000)
    lower, upper = (
        sh.Ridge(family=family, cv=3).fit(X[:1500], y[:1500]).predict_interval(X[1500:], 0.9).T
    )
    assert lower.min() >= 0
    assert np.mean((lower <= y[1500:]) & (y[1500:] <= upper)) == pytest.approx(0.9, abs=0.04)


@pytest.mark.parametrize("kind", [sh.GLM, sh.Lasso, sh.Ridge, sh.Stepwise, sh.PCR, sh.PLS])
@pytest.mark.parametrize("family", FAMILIES[:3])
def test_a_saved_model_predicts_and_speaks_the_same(kind, family, tmp_path):
    X, y = drawn(family, 80, 4)
    fit = kind(family=family, cv=3).fit(X, y)
    fit.save(tmp_path / "model.json")
    loaded = sh.load(tmp_path / "model.json")
    assert np.array_equal(loaded.linear_predictor(X), fit.linear_predictor(X))
    assert loaded.predict(X).dtype == fit.predict(X).dtype
    assert np.array_equal(loaded.path_.intercept, fit.path_.intercept)
    assert loaded.summary() == fit.summary()
    assert "of the deviance" in fit.summary()
