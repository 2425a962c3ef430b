"""Other tools' penalties give their fits. glmnet's are from version 5.0, with thresh = 1e-24."""

import numpy as np
import pytest
from scipy.special import expit
from sklearn import linear_model
from tables import assert_close

import shrinkage as sh

i = np.arange(1, 31)
X = np.column_stack([np.sin(i) + 2, 3 * np.cos(2 * i) - 1, i % 7 / 2])
y = 4 + 2 * X[:, 0] - X[:, 1] + np.sin(5 * i)

FAMILIES = {"binomial": (1.0 * (y > 9), expit), "poisson": (y.round(), np.exp)}
GLMNET = {  # the intercept and the coefficients, with alpha = 0.4
    "intercept": [4.8799148044297, 1.64095640634832, -0.846382626787386, -0.00481629590582773],
    "no intercept": [0, 3.36106418566808, -1.00202770488463, 0.592428999359909],
    "binomial": [-2.95465705436157, 1.23412596994995, -1.19625100578908, -0.365274424811447],
    "poisson": [1.71922613032666, 0.179447336154227, -0.104893074772732, -0.01762129110631],
}


def assert_optimal(arguments, intercept, coef):
    """For deviance + λ‖θ‖₁ + λ₂‖θ‖², where no coefficient is zero."""
    target, mean = FAMILIES[arguments["family"]]
    scales = X.std(axis=0) if arguments["scale"] == "sd" else 1
    pull = 2 * (target - mean(intercept + X @ coef)) @ X / scales
    penalty = arguments["lam"] * np.sign(coef) + 2 * arguments["ridge_lam"] * scales * coef
    assert_close(pull, penalty, 1e-5)


@pytest.mark.parametrize("case", ["intercept", "no intercept"])
def test_from_glmnet_gives_its_fit(case):
    more = {} if case == "intercept" else {"fit_intercept": False, "y_mean": y.mean()}
    ours = sh.ElasticNet(**sh.from_glmnet(0.3, 0.4, len(y), y.std(), **more)).fit(X, y)
    assert_close(np.r_[ours.intercept_, ours.coef_], np.array(GLMNET[case]))


@pytest.mark.parametrize("family", FAMILIES)
def test_outside_squared_error_glmnet_does_not_scale_y(family):
    arguments = sh.from_glmnet(0.03, 0.4, len(y), family=family)
    assert arguments == sh.from_glmnet(0.03, 0.4, len(y), y_sd=7.0, family=family)
    assert_optimal(arguments, GLMNET[family][0], np.array(GLMNET[family][1:]))


def test_from_sklearn_gives_its_other_families():
    poisson = linear_model.PoissonRegressor(alpha=0.2, solver="newton-cholesky", tol=1e-12)
    poisson.fit(X, FAMILIES["poisson"][0])
    arguments = sh.from_sklearn(0.2, 0, len(y), family="poisson")
    assert_optimal(arguments, poisson.intercept_, poisson.coef_)
    logistic = linear_model.LogisticRegression(C=2, solver="newton-cholesky", tol=1e-12)
    logistic.fit(X, FAMILIES["binomial"][0])
    arguments = sh.from_sklearn(1 / (2 * len(y)), 0, len(y), family="binomial")
    assert_optimal(arguments, logistic.intercept_[0], logistic.coef_[0])


@pytest.mark.filterwarnings("ignore::shrinkage.GridWarning")
@pytest.mark.parametrize("kind", [list, tuple, np.array])
def test_several_penalties_are_a_grid(kind):
    folds = [(np.flatnonzero(i % 3 != k), np.flatnonzero(i % 3 == k)) for k in range(3)]
    theirs = linear_model.LassoCV(alphas=[1, 0.1], cv=folds, tol=1e-14).fit(X, y)
    ours = sh.ElasticNet(**sh.from_sklearn(kind([1, 0.1]), 1, len(y)), cv=folds).fit(X, y)
    assert_close(ours.coef_, theirs.coef_)
    grid = sh.from_glmnet(kind([1, 2]), 0.5, 10, 2)
    assert (list(grid["lam"]), list(grid["ridge_lam"])) == ([10, 20], [2.5, 5])


@pytest.mark.parametrize(
    "wrong",
    [{"lam": [1, -1]}, {"alpha": 2}, {"n": 0}, {"y_sd": 0}, {"y_sd": None}, {"y_mean": None}],
    ids=str,
)
def test_a_refusal_names_its_argument(wrong):
    right = {"lam": 1, "alpha": 1, "n": 9, "y_sd": 1, "y_mean": 0, "fit_intercept": False}
    with pytest.raises(sh.SettingError) as raised:
        sh.from_glmnet(**right | wrong)
    assert raised.value.argument in wrong


def test_glmnet_breaks_ties_as_breslow_does():
    """The figure is that of glmnet(cbind(x, x^2), Surv(t, 1), "cox", lambda = 0.05)."""
    rng = np.random.default_rng(0)
    x = rng.normal(size=(400, 1))
    y = np.c_[np.ceil(rng.exponential(2 * np.exp(-x[:, 0]))), np.ones(400)]
    model = sh.ElasticNet(**sh.from_glmnet(0.05, 1, 400, family="cox")).fit(np.c_[x, x**2], y)
    assert model.coef_[0] == pytest.approx(0.58706766, 1e-3)


@pytest.mark.parametrize("family", [None, "Gaussian"])
def test_any_name_of_squared_error_scales_y(family):
    assert sh.from_glmnet(0.05, 0.5, 300, 4.0, family=family) == sh.from_glmnet(0.05, 0.5, 300, 4.0)
