"""The manual's probit and its new penalty are right everywhere, from one registration each."""

import json
import re
from pathlib import Path

import numpy as np
import pytest
from databases import each_dialect, scored
from routes import ROUTES, fit, frame
from scipy.optimize import minimize
from scipy.stats import norm
from tables import assert_close

import shrinkage as sh
from shrinkage import catalogue
from shrinkage.cli import main
from shrinkage.estimators import base
from shrinkage.losses.links import Link

random = np.random.default_rng(0)
X = random.standard_normal((400, 6))
amounts = X @ [1, -0.5, 0, 0, 0.3, 0] + random.standard_normal(400)
labels = (amounts > 0.2) * 1


@pytest.fixture
def added(tmp_path, monkeypatch):
    page = (Path(__file__).parents[2] / "docs/extending.md").read_text("utf-8")
    monkeypatch.chdir(tmp_path)
    registries = catalogue.FAMILIES, catalogue.METHODS, base.ESTIMATORS
    for registry, name in zip(registries, ["probit", "lagged", "LagLasso"], strict=True):
        monkeypatch.setitem(registry, name, None)  # so that it is gone afterwards
    names = {"__name__": "__main__"}
    for code in re.findall(r"^```python\n(.*?)^```", page, re.M | re.S)[1:]:
        exec(code.split("\nX, y = ")[0], names)
    frame(X).assign(y=labels).to_csv("table.csv", index=False)
    return names


def probit_residuals(eta):
    return norm.pdf(eta) * (labels - norm.cdf(eta)) / (norm.cdf(eta) * norm.sf(eta))


def assert_kkt(model, residuals, limits):
    gradient, active = 2 * X.T @ residuals, model.coef_ != 0
    assert 0 < active.sum() < len(active)
    assert_close(gradient[active], (limits * np.sign(model.coef_))[active], 1e-7)
    assert np.all(np.abs(gradient) <= limits * (1 + 1e-7))


@pytest.mark.parametrize("route", ROUTES)
def test_a_probit_lasso_meets_its_kkt_conditions(route, added):
    model = fit(route, sh.Lasso(40, family="probit", scale="none"), X, labels)
    assert_kkt(model, probit_residuals(X @ model.coef_ + model.intercept_), np.full(6, 40))


def test_a_probit_has_the_likelihoods_estimates_and_intervals(added):
    model, Z = sh.GLM(family="probit").fit(X, labels), np.column_stack([np.ones(400), X])
    found = minimize(lambda b: -norm.logcdf((2 * labels - 1) * (Z @ b)).sum(), np.zeros(7)).x
    assert_close(model.coef_, found[1:], 1e-5)
    assert_close(model.predict_proba(X)[:, 1], norm.cdf(Z @ found), 1e-5)
    weights = norm.pdf(Z @ found) ** 2 / (norm.cdf(Z @ found) * norm.sf(Z @ found))
    errors = np.sqrt(np.linalg.inv(Z.T * weights @ Z).diagonal())
    upper = [row["upper"] for row in model.coef_table()]
    assert_close(upper, (found + norm.ppf(0.975) * errors)[1:], 1e-5)


def test_a_probit_is_compared_saved_and_described_in_its_own_words(added):
    found = sh.compare(frame(X), labels, family="probit")
    found["lasso"].save("model.json")
    loaded = sh.load("model.json")
    assert_close(loaded.predict_proba(frame(X))[:, 1], norm.cdf(loaded.decision_function(frame(X))))
    loaded.report("one.html")
    for text in str(loaded.summary()), Path("one.html").read_text("utf-8"):
        assert "scale of the probit of 1" in " ".join(text.split())
        assert not re.search("log odds|odds ratio|logistic", text)


def test_both_are_on_the_command_line(added, capsys):
    command = "fit lagged table.csv --target y --family probit --lam 40 --json --save m.json"
    assert main(command.split()) == 0
    want = added["LagLasso"](40, family="probit").fit(X, labels)
    assert_close(list(json.loads(capsys.readouterr().out)["coef"].values()), want.coef_)
    assert_close(sh.load("m.json").predict_proba(frame(X)), want.predict_proba(X))


@each_dialect
def test_a_probit_in_sql(dialect, added):
    model = added["LagLasso"](10, family="probit").fit(frame(X), labels)
    found = scored(dialect, model, frame(X))["prediction"].astype(float)
    assert_close(found, model.predict_proba(frame(X))[:, 1], 1e-7)


def test_a_link_without_sql_is_refused(added, monkeypatch):
    model = sh.GLM(family="probit").fit(frame(X), labels)
    monkeypatch.setattr(type(model._model.loss.link), "inverse_in_sql", Link.inverse_in_sql)
    with pytest.raises(sh.SettingError, match="probit cannot be put in SQL"):
        model.to_sql("rows")


@pytest.mark.parametrize("route", ROUTES)
def test_a_new_penalty_meets_its_kkt_conditions(route, added):
    model = fit(route, added["LagLasso"](300, scale="none"), X, amounts)
    assert_kkt(model, amounts - X @ model.coef_ - model.intercept_, 30.0 * np.arange(1, 7))


def test_a_new_penalty_is_tuned_from_its_own_top_and_compared(added):
    found = sh.compare(X, amounts, methods=["lasso", "lagged"])
    path = found["lagged"].path_
    assert not path.coef[0].any()
    assert path.coef[1].any()
    assert "Lag lasso" in str(found["lagged"].summary())
    found.report("all.html")
