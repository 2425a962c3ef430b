"""Fits that once stalled, or raised a false alarm."""

import warnings
from functools import partial

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.datasets import load_iris

import shrinkage as sh


@pytest.mark.parametrize("size", [1e9, 1e12])
def test_huge_counts_beside_small_ones_are_no_separation(size):
    rng = np.random.default_rng(0)
    x, large = rng.normal(size=300), np.arange(300) < 5
    y = np.where(large, size, 1 + rng.poisson(np.exp(0.5 * x)))
    model = sh.GLM(family="poisson").fit(np.c_[x * ~large, large], y)
    alone = sh.GLM(family="poisson").fit(x[~large, None], y[~large])
    assert model.coef_[0] == pytest.approx(alone.coef_[0], rel=1e-5)


def test_zeros_beside_huge_counts_are_still_separated():
    level = np.arange(90) % 3
    with pytest.warns(sh.SeparationWarning):
        sh.GLM(family="poisson").fit(np.eye(3)[level, 1:], np.array([3, 1e12, 0])[level])


def test_a_concave_path_stops_where_no_finite_fit_exists():
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.normal(size=(60, 4))).add_prefix("x")
    table["z"] = rng.choice(list("abcdefgh"), 60)
    table["t"], table["e"] = rng.exponential(np.exp(-table.x0)), (rng.random(60) < 0.2) * 1
    assert sh.MCP(family="cox", cv=4).fit(table, ["t", "e"]).selected_ == ["x0"]
    with pytest.warns(sh.SeparationWarning, match=r"z\["):
        sh.MCP(0.01, family="cox").fit(table, ["t", "e"])


def test_a_class_that_is_separated_leaves_the_others_to_be_fitted():
    X, y = load_iris(return_X_y=True)
    with pytest.warns(sh.SeparationWarning, match="separate the classes"):
        fit = sh.MCP(family="multinomial").fit(X, y)
    assert fit.score(X, y) > 0.95
    assert fit.path_.deviance[-1] == pytest.approx(11.9, abs=0.05)  # that of the other two classes


def test_hubers_path_on_wide_data_ends_before_it_reaches_for_the_wild_rows():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(80, 300))
    y = 2 * X[:, :3].sum(axis=1) + rng.normal(size=80)
    y[:4] = 1e9
    fit = sh.Lasso(family="huber").fit(X, y)
    assert fit.coef_[:3].min() > 0.5
    assert np.abs(fit.path_.coef).max() < 100


@pytest.mark.filterwarnings("ignore::shrinkage.GridWarning")
@pytest.mark.parametrize("family", ["gaussian", "poisson"])
def test_one_rule_picks_among_equally_good_bases(family):
    """Of four levels, either of the middle two could be 0. It is the one nearer their mean."""
    rng = np.random.default_rng(0)
    codes = rng.integers(4, size=4000)
    table = pd.DataFrame({"level": np.array(list("abcd"))[codes], "x": rng.normal(size=4000)})
    lams = np.geomspace(20, 0.2, 30)
    for effects, base in ([0, 0.4, 0.8, 2.0], "level[c]"), ([-1.2, 0.4, 0.8, 1.0], "level[b]"):
        eta = np.array(effects)[codes]
        y = rng.poisson(np.exp(eta)) if family == "poisson" else eta + rng.normal(size=4000)
        fit = sh.Lasso(lams, family=family, cv=3).fit(table, y)
        zeros = fit.path_.coef[:, :4] == 0
        assert (zeros == (np.array(fit.terms_[:4]) == base)).all()


@pytest.mark.parametrize("family", ["gamma", "poisson", "binomial"])
@pytest.mark.parametrize(
    "estimator",
    [
        *(sh.Lasso(0.5), sh.Lasso(0.5, keep=[0, 2]), sh.Lasso(0.5, relax=True)),
        *(sh.GroupLasso(0.5), sh.MCP(0.5), sh.SCAD(0.5), sh.Ridge(0.5, keep=[0, 2])),
    ],
    ids=str,
)
def test_a_copied_column_is_not_taken_for_separation(estimator, family):
    for seed in range(4):
        rng = np.random.default_rng(seed)
        X = rng.normal(size=(60, 4))
        X[:, 2] = 3 * X[:, 0]
        y = rng.gamma(3, np.exp(0.3 * X[:, 0]))
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            clone(estimator).set_params(family=family).fit(X, y > 3 if family == "binomial" else y)
        assert sh.SeparationWarning not in [each.category for each in caught]


def test_a_kept_column_with_a_bound_can_still_separate():
    X = np.random.default_rng(0).normal(size=(60, 3))
    model = sh.Lasso(1, family="binomial", keep=[0], limits={0: (0, None)})
    with pytest.warns(sh.SeparationWarning, match="x0"):
        model.fit(X, X[:, 0] > 0)


@pytest.mark.filterwarnings("ignore:The leverage of row 0")
def test_coxs_group_lasso_is_not_led_astray_by_one_far_row():
    rng = np.random.default_rng(5)
    X = rng.normal(size=(40, 4))
    y = np.c_[np.ceil(5 * rng.exponential(np.exp(-X[:, 0]))), rng.random(40) < 0.7]
    X[0] *= 1e5
    make = partial(sh.GroupLasso, blocks=[0, 1, 1, 0], family="cox")
    tuned = make(cv=4).fit(X, y)
    assert np.all(np.diff(tuned.path_.deviance) < 1e-3)
    assert tuned.deviance_ == pytest.approx(make(tuned.lam_).fit(X, y).deviance_, rel=1e-9)
