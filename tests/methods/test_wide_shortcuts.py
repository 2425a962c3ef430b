"""Wide data is read as seldom as can be, and the answers are those of the plain way."""

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from routes import fit, frame
from sklearn.base import clone
from tables import assert_close, correlated, weights_for

import shrinkage as sh
from shrinkage.solvers.subsets.block_factors import DoubtError
from shrinkage.solvers.subsets.candidates import Candidates
from shrinkage.solvers.subsets.screened import Screened
from shrinkage.solvers.subsets.sparse_steps import SparseSteps


def take_steps_by(way, monkeypatch):
    def stepped(self, response, _, take):
        return take(way(self.problem, response, self.starts) if way else self.elimination(response))

    monkeypatch.setattr(Candidates, "stepped", stepped)


def awkward(kind):
    X, y = correlated(30, 80, noise=0 if kind == "exact" else 1)
    if kind == "copies":
        X[:, 40:] = -3 * X[:, :40]
    if kind == "near copies":
        X[:, 40:] = X[:, :40] + 1e-6 * X[:, 40:]
    if kind == "low rank":
        X = X[:, :6] @ np.random.default_rng(0).standard_normal((6, 80))
    if kind == "far":
        X[:, :3] += 1e9
    if kind == "sparse":
        X = scipy.sparse.csr_array(X * (np.abs(X) > 4))
    if kind == "text":
        X = frame(X).assign(text=list("abc") * 10, twin=list("cab") * 10)
        y = y + np.tile([0, 9, -9], 10)
    return X, y


@pytest.mark.parametrize(
    "kind", ["plain", "exact", "copies", "near copies", "low rank", "far", "sparse", "text"]
)
@pytest.mark.parametrize(
    "settings", [{"size": 5}, {"size": 12, "keep": [7]}, {"p_value": 0.02, "fit_intercept": False}]
)
@pytest.mark.parametrize("way", [Screened, SparseSteps])
def test_screening_selects_what_elimination_does(monkeypatch, kind, settings, way):
    X, y = awkward(kind)
    if way is SparseSteps:
        X = scipy.sparse.csr_array(pd.get_dummies(X).to_numpy(float) if kind == "text" else X)

    def fitted(way):
        take_steps_by(way, monkeypatch)
        return sh.Stepwise(**settings).fit(X, y, weights_for(y))

    plain = fitted(None)
    try:
        screened = fitted(way)
    except DoubtError:
        assert kind in ("far", "near copies", "low rank")  # in the last, as rounding falls
        screened = fitted(Screened)  # which takes over, on the same sparse columns
    assert_close(screened.predict(X), plain.predict(X), 1e-7 if kind == "far" else 1e-9)
    assert screened.rss_ == pytest.approx(plain.rss_, rel=1e-9, abs=1e-18)
    if plain.rss_ > 1e-18 and kind != "low rank":  # where only rounding is left to choose
        assert screened.selected_ == plain.selected_


@pytest.mark.parametrize("gap", [1, 1e-6], ids=["as a mix throughout", "whole once they cancel"])
def test_many_steps_on_sparse_columns_end_at_least_squares(monkeypatch, force, gap):
    rng, whole, plain = np.random.default_rng(0), [], Screened.enter
    X = rng.random((3000, 300)) * (rng.random((3000, 300)) < 0.004)
    X[:, 1] = X[:, 0] + gap * X[:, 1]
    y = X @ rng.standard_normal(300) + 50 * (X[:, 1] - X[:, 0]) / gap + rng.standard_normal(3000)
    y += 100 * X[:, 0]
    monkeypatch.setattr(Screened, "enter", lambda *own: whole.append(1) or plain(*own))
    force("no root")
    model = sh.Stepwise(60).fit(scipy.sparse.csr_array(X), y)
    assert bool(whole) == (gap < 1)
    assert {0, 1} <= set(model.selected_)
    chosen = X[:, model.selected_]
    want = np.linalg.lstsq(chosen - chosen.mean(axis=0), y - y.mean())[0]
    assert model.coef_[model.selected_] == pytest.approx(want, rel=1e-6)


@pytest.mark.parametrize("settings", [{"size": range(14)}, {"p_value": [0.001, 0.05, 0.5]}])
@pytest.mark.parametrize("seed", range(4))
def test_sparse_steps_enter_text_columns_whole(monkeypatch, force, settings, seed):
    rng = np.random.default_rng(seed)
    codes = rng.integers(0, 40, (400, 6))
    codes[:, 4], codes[:, 5] = codes[:, 0] // 4, 39 - codes[:, 1]  # nested, and a copy
    numbers = rng.standard_normal((400, 8))
    X = pd.DataFrame(codes).astype("category").add_prefix("text").join(frame(numbers))
    y = rng.standard_normal(40)[codes[:, :3]] @ [1, 2, 0.5] + numbers @ rng.standard_normal(8)
    y += rng.standard_normal(400)
    force("rows", "no block steps")

    def fitted(way):
        take_steps_by(way, monkeypatch)
        return sh.Stepwise(**settings, cv=3).fit(X, y, weights_for(y))

    plain, sparse = fitted(None), fitted(SparseSteps)
    assert sparse.selected_ == plain.selected_
    assert_close(sparse.coef_, plain.coef_)
    assert_close(sparse.tuning_.risk, plain.tuning_.risk)


def test_steps_past_an_exact_fit_measure_few_columns(monkeypatch):
    (X, _), measure, counts = correlated(60, 3000), Screened._measured, []
    take_steps_by(Screened, monkeypatch)
    monkeypatch.setattr(
        Screened, "_measured", lambda self, some: counts.append(len(some)) or measure(self, some)
    )
    model = sh.Stepwise(10).fit(X, X[:, 1234])
    assert len(model.selected_) == 10
    assert_close(model.coef_, np.eye(1, 3000, 1234)[0])
    assert sum(counts) < 300


def test_a_few_steps_among_many_columns_copy_none(force):
    X, y = correlated(100, 8000)
    force("no root")
    assert sh.Stepwise(1).fit(X, X[:, 4321] + 1e-3 * y).selected_ == [4321]


@pytest.mark.parametrize(
    "estimator", [sh.Ridge([300, 30, 3, 0]), sh.PCR([1, 4, 9]), sh.PLS([1, 4, 9])], ids=str
)
@pytest.mark.parametrize("settings", [{}, {"keep": [2]}, {"fit_intercept": False}], ids=str)
@pytest.mark.parametrize("route", ["wide", "sparse rows"])
def test_folds_judged_among_the_rows_have_the_same_risk(force, route, estimator, settings):
    X, Y = correlated(40, 200, responses=2)
    model, weights = clone(estimator).set_params(cv=4, **settings), weights_for(Y)
    quick = fit(route, model, X, Y, sample_weight=weights).tuning_.risk
    force("folds judged by coefficients")
    assert_close(quick, fit(route, model, X, Y, sample_weight=weights).tuning_.risk)


@pytest.mark.parametrize("estimator", [sh.Ridge([300, 30, 3], cv=4), sh.PCR(cv=4)], ids=str)
def test_errors_found_among_the_rows_are_those_of_the_coefficients(force, estimator):
    X, y = correlated(100, 300)
    model = clone(estimator).fit(X, y, weights_for(y))
    force("folds judged by coefficients")
    plain = clone(estimator).fit(X, y, weights_for(y))
    assert model._model.sample.held_out
    assert_close(model._model.sample.predicted, plain._model.sample.predicted)
