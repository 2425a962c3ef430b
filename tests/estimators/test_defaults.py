"""Default settings that once led to a wrong conclusion: classes, gaps, exposure, logs and words."""

import io
import json
import re

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from tables import assert_close

import shrinkage as sh
from shrinkage.cli import main


@pytest.fixture
def loans():
    """A gap in `debt` says more than its value does."""
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"debt": rng.normal(30, 8, 600), "age": rng.normal(size=600)})
    gaps = rng.random(600) < 0.25
    odds = 3 * gaps - 2 + 0.5 * table.age + 0.04 * (table.debt - 30) * ~gaps
    table["bad"] = (rng.random(600) < 1 / (1 + np.exp(-odds))) * 1
    return table.assign(debt=table.debt.mask(gaps), job=rng.choice(list("abc"), 600))


def run(capsys, *words):
    assert main(list(map(str, words))) == 0
    return capsys.readouterr()


def test_the_command_line_sees_classes_and_gaps(loans, tmp_path, capsys):
    loans.to_csv(path := tmp_path / "t.csv", index=False)
    said = run(capsys, "fit", "lasso", path, "--target=bad", "--json")
    found = json.loads(said.out)
    assert found["family"] == "binomial"
    assert "For squared error, pass --family gaussian" in said.err
    assert 2.3 < found["coef"]["missing(debt)"] < 3.5


@pytest.mark.parametrize("words", [["ols"], ["ridge", "--df=2"], ["lasso", "--family=gaussian"]])
def test_squared_error_can_still_be_asked_for(loans, words, tmp_path, capsys):
    loans.to_csv(path := tmp_path / "t.csv", index=False)
    found = run(capsys, "fit", words[0], path, *words[1:], "--target=bad", "--json").out
    assert json.loads(found)["family"] == "gaussian"


def test_compare_takes_zeros_and_ones_as_classes_by_every_route(loans, tmp_path):
    table = loans[["age", "bad"]]
    table.to_parquet(tmp_path / "t.parquet")
    for X, y in [
        *((X, "bad") for X in (table, dd.from_pandas(table, 2), sh.scan(tmp_path / "t.parquet"))),
        *((table[["age"]].to_numpy(), y) for y in (table.bad == 1, list(table.bad * 1.0))),
    ]:
        with pytest.warns(sh.DataWarning, match='family="binomial"'):
            assert sh.compare(X, y, methods=["ols"], cv=3)["glm"].family_ == "binomial"
    assert sh.Ridge().fit(table, "bad").family_ == "gaussian"


def test_a_later_count_keeps_the_target_numbers(tmp_path):
    table = pd.DataFrame({"x": np.arange(3000.0), "y": np.r_[np.arange(2999) % 2, 2]})
    table.to_csv(tmp_path / "t.csv", index=False)
    for X in table, dd.from_pandas(table, 3), sh.scan(tmp_path / "t.csv"):
        assert sh.compare(X, "y", methods=["ridge"], cv=3)["ridge"].family_ == "gaussian"


@pytest.mark.parametrize("family", [None, "binomial"])
@pytest.mark.parametrize("formula", [None, "bad ~ debt + age + job"])
def test_indicate_fills_and_marks(loans, family, formula, tmp_path):
    by_hand = loans.assign(debt=loans.debt.fillna(loans.debt.mean()), gap=loans.debt.isna() * 1)
    want = sh.Ridge(3, family=family).fit(by_hand, "bad")
    loans.to_parquet(tmp_path / "t.parquet")
    for X in loans, dd.from_pandas(loans, 3), sh.scan(tmp_path / "t.parquet", batch_rows=250):
        model = sh.Ridge(3, family=family, formula=formula, missing="indicate").fit(X, "bad")
        assert model.terms_ == [*want.terms_[:-1], "missing(debt)"]
        assert_close(model.coef_, want.coef_, 1e-7)
        model.save(tmp_path / "m.json")
        eta = sh.load(tmp_path / "m.json").linear_predictor(X)
        assert_close(eta, want.linear_predictor(by_hand), 1e-7)
    assert model.explain(loans).columns == ["debt", "age", "job"]
    model.report(tmp_path / "r.html", labels={"debt": "Debt ratio"})
    assert "Debt ratio" in (tmp_path / "r.html").read_text()


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array, sparse.csc_array])
def test_an_indicator_follows_its_column_in_an_array(loans, form):
    X, y = loans[["debt", "age"]].to_numpy(), loans.bad
    by_hand = np.c_[np.nan_to_num(X, nan=loans.debt.mean()), loans.debt.isna()]
    model = sh.Ridge(50, missing="indicate", penalty_factor=[3, 1]).fit(form(X), y)
    want = sh.Ridge(50, penalty_factor=[3, 1, 3]).fit(by_hand, y)
    assert_close(model.predict(form(X)), want.predict(by_hand))
    assert (model.n_features_in_, model.selected_) == (2, [0, 1])
    assert not sh.Ridge(1, missing="indicate", penalty_factor={0: np.inf}).fit(X, y).coef_[2]
    assert sh.Ridge(1, missing="indicate", prior_scale=[0.1, 1]).fit(X, y).coef_[2] > 0.3


@pytest.fixture
def policies():
    """Short policies claim more for their length, as they do."""
    rng = np.random.default_rng(1)
    table = pd.DataFrame({"x": rng.normal(size=3000), "years": rng.uniform(0.05, 1, 3000)})
    claims = rng.poisson(table.years**0.5 * np.exp(0.3 * table.x))
    return table.assign(claims=claims, amount=rng.gamma(2 * claims, 500))


@pytest.mark.parametrize("family", ["tweedie(1.8)", "gamma"])
def test_amounts_are_fitted_for_a_unit_of_exposure(policies, family):
    table = policies[policies.amount > 0] if family == "gamma" else policies
    X, rates = table[["x"]], table.amount / table.years
    model = sh.Ridge([1, 30], family=family, formula="amount ~ x").fit(table, exposure="years")
    want = sh.Ridge([1, 30], family=family).fit(X, rates, table.years)
    assert_close(model.predict(table), want.predict(X) * table.years)
    assert_close(model.score(table), want.score(X, rates, table.years))
    assert abs(model.predict(table).sum() / table.amount.sum() - 1) < 0.02
    ends = want.predict_interval(X, 0.9, table.years) * table[["years"]].to_numpy()
    assert_close(model.predict_interval(table, 0.9), ends)


def test_rates_on_the_command_line(policies, tmp_path, capsys):
    policies.to_csv(path := tmp_path / "t.csv", index=False)
    flags = "--formula=amount ~ x", "--family=tweedie", "--exposure=years", f"--test={path}"
    found = run(capsys, "fit", "glm", path, *flags, "--save", tmp_path / "m.json", "--json").out
    model = sh.load(tmp_path / "m.json")
    assert_close(json.loads(found)["test"]["deviance"], model.deviance_ / policies.years.sum())
    for flags, roles in ([], {}), (["--exposure=1"], {"exposure": 1}):
        text = run(capsys, "predict", tmp_path / "m.json", path, "--interval=0.9", *flags).out
        want = model.predict(policies, **roles), model.predict_interval(policies, 0.9, **roles)
        assert_close(pd.read_csv(io.StringIO(text)), np.column_stack(want))


@pytest.mark.parametrize("family", [None, "poisson", "tweedie", "huber(2)", "quantile"])
def test_the_null_model_of_a_score_keeps_the_offset(family):
    rng = np.random.default_rng(4)
    X, size = rng.normal(size=(800, 1)), rng.normal(4, 1.2, 800)
    logarithmic = family in ("poisson", "tweedie")
    y = rng.poisson(0.1 * np.exp(size)) if logarithmic else 9 * size + rng.normal(size=800)
    offset = size if logarithmic else 9 * size
    model = sh.GLM(family=family).fit(X, y, offset=offset)
    null = sh.Lasso(np.inf, family=family).fit(X, y, offset=offset)
    assert abs(model.score(X, y, offset=offset) - 1 + model.deviance_ / null.deviance_) < 1e-8


@pytest.mark.parametrize("wild", [1, 2])
def test_a_wild_row_does_not_set_the_level_of_a_log_model(wild):
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"x": rng.normal(size=500)})
    table["y"] = np.exp(5 + table.x + 0.2 * rng.normal(size=500))
    table.loc[: wild - 1, "y"] *= 1e4
    model = sh.Ridge(formula="log(y) ~ x").fit(table)
    assert 0.97 < np.median(model.predict(table) / table.y) < 1.1


@pytest.mark.parametrize("rows", [8000, 30_000])
def test_the_way_back_from_a_log_follows_the_spread(rows, tmp_path, capsys):
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"wide": np.arange(rows) % 2, "x": rng.normal(size=rows)})
    table["y"] = np.exp(rng.normal(size=rows) * np.where(table.wide, 1.2, 0.2))
    model, new = sh.Ridge(formula="log(y) ~ .").fit(table), table[:2].assign(x=0)
    assert np.allclose(model.predict(new), np.exp([0.02, 0.72]), rtol=0.06)
    model.save(tmp_path / "m.json")
    new.to_csv(tmp_path / "t.csv", index=False)
    text = run(capsys, "predict", tmp_path / "m.json", tmp_path / "t.csv").out
    assert_close(pd.read_csv(io.StringIO(text)).prediction, model.predict(new))


@pytest.mark.parametrize("helps", [True, False])
def test_the_log_is_suggested_only_where_it_helps(helps):
    """The errors fan out in both. In one the mean is a straight line, which a log would bend."""
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"x": rng.uniform(0.1, 4, 600)})
    table["y"] = (np.exp(table.x) if helps else table.x) * rng.lognormal(0, 0.15, 600)
    assert ("log(y)" in sh.Ridge().fit(table, "y").summary()) == helps


def test_a_column_is_one_reason(loans):
    formula = "bad ~ age + debt + spline(debt) + missing(debt)"
    model = sh.GLM(family="binomial", formula=formula).fit(loans)
    found = model.explain(loans)
    assert found.columns == ["age", "debt"]
    assert_close(found.baseline + found.parts.sum(axis=1), model.linear_predictor(loans))
    assert "In order of importance they are debt and age" in " ".join(model.summary().split())
    lines = model.summary().partition("Coefficients\n")[2].partition("\n\n")[0].splitlines()
    rows = {line.split("  ")[0]: re.split(" {2,}", line) for line in lines}
    assert len(rows["spline(debt)[curve 1]"]) == len(rows["debt"]) == len(rows["age"]) - 2


def test_an_interaction_is_credited_to_the_column_that_it_restates():
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"year": rng.uniform(2000, 2020, 400), "area": rng.uniform(40, 90, 400)})
    table["y"] = table.area * (1 + 0.002 * (table.year - 2010))
    found = sh.LeastSquares(formula="y ~ year * area").fit(table).explain(table)
    assert found.columns == ["year", "area"]
    assert_close(found.baseline + found.parts.sum(axis=1), table.y)
    assert np.abs(found.parts[:, 1] - (table.area - table.area.mean())).max() < 0.5


@pytest.mark.parametrize("settings", [{"cv": np.arange(200) % 7}, {"criterion": "alo"}])
def test_a_constant_model_ranks_no_better_and_no_worse_than_chance(settings):
    rng = np.random.default_rng(1)
    model = sh.Lasso([1e9], family="binomial", **settings)
    said = " ".join(model.fit(rng.normal(size=(200, 3)), rng.random(200) < 0.2).summary().split())
    assert "its AUC is 0.500" in said
    stated, tabled = re.findall(r"-\d+\.\d%", said.replace("−", "-"))
    assert stated == tabled


def test_a_comparisons_headline_comes_from_its_nested_folds():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(90, 40))
    y = rng.random(90) < 1 / (1 + np.exp(-2.5 * X[:, 0]))
    folds = np.arange(90) % 5
    found = sh.compare(X, y, methods=["lasso"], family="binomial", cv=folds, metric="error")
    assert f"right {1 - found.table[0]['risk']:.1%} of" in " ".join(found.summary().split())
    found = sh.compare(X, y, methods=["lasso"], family="binomial", cv=folds)
    share = 1 - found.table[0]["risk"] / found.baseline.risk
    assert f"explains {share:.0%} of" in " ".join(found.summary().split())


def test_slopes_come_before_many_levels():
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"person": np.arange(800) // 8, "union": rng.random(800) < 0.3})
    table["y"] = rng.normal(0, 9, 100)[table.person] + 0.1 * table.union + rng.normal(size=800)
    summary = sh.LeastSquares(formula="y ~ C(person) + union").fit(table).summary()
    assert summary.index("\nunion[True]") < summary.index("\nC(person)[")


def test_ratios_are_of_the_later_level(loans, tmp_path):
    status = pd.Categorical.from_codes(loans.bad, ["control", "case"], ordered=True)
    table = loans[["age"]].assign(status=status)
    table.to_parquet(tmp_path / "t.parquet")
    want = sh.GLM(family="binomial").fit(table[["age"]], loans.bad).summary()
    for X in table, dd.from_pandas(table, 2), sh.scan(tmp_path / "t.parquet"):
        summary = sh.GLM(family="binomial").fit(X, "status").summary()
        assert "odds ratio of case" in summary
        rows = (re.search(r"(?m)^age .*", each)[0].split() for each in (summary, want))
        assert next(rows) == next(rows)
