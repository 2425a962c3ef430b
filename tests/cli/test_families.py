"""Classes and counts on the command line."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import log_loss, roc_auc_score

import shrinkage as sh


@pytest.fixture
def sales(flats):
    random = np.random.default_rng(1)
    table = pd.concat([flats] * 3, ignore_index=True).drop(columns="price")
    table["sold"] = np.where(table.area / 20 + random.logistic(size=180) > 4, "yes, fast", "=no")
    table["weeks"] = random.integers(1, 9, 180)
    table["visits"] = random.poisson(table.weeks * np.exp(table.area / 100))
    table.loc[0, "visits"] = 0
    table.to_csv("sales.csv", index=False)
    return table


def test_a_text_target_is_compared_saved_and_predicted(run, sales):
    ran = run("compare sales.csv --target sold --cv 3 --save m.json --report r.html")
    assert "--family binomial" in ran.err
    assert all(words in ran.out for words in ("mean deviance", "AUC", "Actual class"))
    assert "probabilities come true" in Path("r.html").read_text("utf-8")
    predicted, model = run("predict m.json sales.csv"), sh.load("m.json")
    assert list(predicted.columns) == ["prediction", "probability_=no", "probability_yes, fast"]
    assert predicted.numbers("probability_yes, fast") == pytest.approx(
        model.predict_proba(sales)[:, 1]
    )
    assert set(predicted.columns["prediction"]) == {"'=no", "yes, fast"}


def test_the_error_on_a_test_file(run, sales):
    sales[:120].to_csv("train.csv", index=False)
    sales[120:].to_csv("test.csv", index=False)
    found = run("fit glm train.csv --target sold --test test.csv --json").json
    model = sh.GLM(family="binomial").fit(sales[:120], "sold")
    chances, actual = model.predict_proba(sales[120:])[:, 1], sales.sold[120:]
    assert found["classes"] == ["=no", "yes, fast"]
    assert found["test"]["deviance"] == pytest.approx(2 * log_loss(actual, chances))
    assert found["test"]["auc"] == pytest.approx(roc_auc_score(actual, chances), abs=1e-3)
    assert found["test"]["accuracy"] == pytest.approx(model.score(sales[120:], "sold"))


def test_an_exposure_is_remembered(run, refused, sales):
    ran = run(
        "fit lasso sales.csv --target visits --family poisson --exposure weeks "
        "--holdout 0.2 --save m.json"
    )
    assert all(words in ran.out for words in ("rate ratio", "exposure weeks", "test rows"))
    predicted = run("predict m.json sales.csv --interval 0.8")
    assert predicted.numbers("prediction") == pytest.approx(sh.load("m.json").predict(sales))
    sales.rename(columns={"weeks": "span"}).to_csv("new.csv", index=False)
    assert "'weeks'" in refused("predict m.json new.csv")
    assert run("predict m.json new.csv --exposure span --interval 0.8").out == predicted.out


def test_many_classes(run, sales):
    ran = run("fit ridge sales.csv --target zone --metric error --cv 3 --report r.html --json")
    assert ran.json["family"] == "multinomial"
    assert len(ran.json["coef"]["area"]) == len(ran.json["intercept"]) == 3


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("fit ols sales.csv --target sold", "use glm"),
        ("fit ridge sales.csv --target sold --family poisson", "holds text"),
        (
            "fit ridge sales.csv --target visits --family gamma",
            "--family gamma needs numbers above 0",
        ),
        ("fit ridge sales.csv --target visits --exposure weeks", "--family poisson"),
        ("fit ridge sales.csv --target visits --family poison", "Did you mean 'poisson'"),
    ],
)
def test_refusals(refused, sales, command, cause):
    assert cause in refused(command)
