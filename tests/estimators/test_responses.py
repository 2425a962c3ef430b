"""Several responses in one fit."""

import numpy as np
import pytest
from routes import IN_MEMORY, fit, predict, presented, ridge_df
from sklearn.base import clone
from tables import assert_close, correlated, weights_for

import shrinkage as sh

LAMS = [0, *np.logspace(-2, 4, 7), np.inf]


@pytest.mark.filterwarnings("ignore::shrinkage.errors.GridWarning")
@pytest.mark.parametrize("route", IN_MEMORY)
@pytest.mark.parametrize(
    "estimator",
    [
        *(sh.LeastSquares(), sh.BestSubset(), sh.Stepwise(), sh.BayesianRidge(), sh.PCR()),
        *(sh.Ridge(LAMS), sh.Ridge(LAMS, cv=5), sh.Ridge(LAMS, criterion="bic")),
        *(
            sh.Ridge(bound=[0.1, 2, 20], cv=5),
            sh.Ridge(bound=[0.1, 2, 20]),
            sh.Ridge(LAMS, keep=[1]),
        ),
        *(sh.Lasso(LAMS, rule="1se"), sh.Lasso(bound=[1, 5]), sh.ElasticNet(LAMS, [0, 10])),
        sh.KernelRidge(LAMS[1:], [0.01, 0.3]),
    ],
    ids=lambda estimator: type(estimator).__name__,
)
def test_each_response_is_tuned_as_if_alone(route, estimator):
    X, Y = correlated(responses=3)
    Y += np.random.default_rng(1).standard_normal(Y.shape) * [0, 3, 30]
    Y[:, 1] += 5 * np.sin(X[:, 0])
    if route == "products" and estimator.criterion == "bic":
        with pytest.raises(sh.SettingError, match="needs exact degrees of freedom"):
            fit(route, clone(estimator), X, Y)
        return
    together = fit(route, clone(estimator), X, Y, sample_weight=weights_for(Y))
    intervals = together.predict_interval(presented(route, X), 0.8)
    for place, y in enumerate(Y.T):
        alone = clone(estimator).fit(X, y, weights_for(Y))
        assert_close(predict(route, together, X)[:, place], alone.predict(X))
        assert_close(intervals[:, place], alone.predict_interval(X, 0.8))
        by_products = route if isinstance(estimator, sh.Ridge) else None
        assert together.df_[place] == ridge_df(by_products, alone.df_)
        if alone.tuning_:
            assert_close(together.tuning_.risk[:, place], alone.tuning_.risk)


WIDE_LAMS = np.geomspace(400, 10, 30)


@pytest.mark.filterwarnings("ignore::shrinkage.errors.GridWarning")
@pytest.mark.parametrize(
    ("estimator", "columns"),
    [
        (sh.Lasso(WIDE_LAMS), 5200),
        (sh.Lasso(WIDE_LAMS, rule="1se"), 5200),
        (sh.ElasticNet(WIDE_LAMS, [0.5, 20]), 5200),
        (sh.GroupLasso(WIDE_LAMS, blocks=np.arange(600) // 3), 600),
    ],
    ids=["min", "1se", "two arguments", "groups"],
)
def test_on_wide_data_each_response_gets_the_choice_and_intervals_that_it_would_alone(
    estimator, columns
):
    rng = np.random.default_rng(0)
    X = rng.standard_normal((50, columns))
    Y = X[:, :3] * [4, 2, 1] + X[:, 3:6] + rng.standard_normal((50, 3))
    together = clone(estimator).set_params(cv=4).fit(X, Y)
    assert len(set(together.tuning_.chosen)) > 1
    for place, y in enumerate(Y.T):
        alone = clone(estimator).set_params(cv=4).fit(X, y)
        assert together.tuning_.chosen[place] == alone.tuning_.chosen
        assert_close(together.coef_[place], alone.coef_)
        assert together.tuning_.risk[:, place] == pytest.approx(alone.tuning_.risk, rel=4e-3)
        assert_close(together.predict_interval(X)[:, place], alone.predict_interval(X), 1e-3)


def test_the_shapes():
    model = sh.Ridge(LAMS).fit(*correlated(responses=3))
    assert model.coef_.shape == (3, 6)
    assert model.intercept_.shape == model.lam_.shape == model.tuning_.chosen.shape == (3,)
    assert model.path_.coef.shape == (9, 3, 6)
    assert model.tuning_.risk.shape == (9, 3)
