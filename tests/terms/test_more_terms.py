"""Bands, caps, thresholds, knots and words are the terms that a user would make by hand."""

import unicodedata

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from databases import assert_predicts_alike, each_dialect
from scipy.interpolate import CubicSpline
from shops import outcome, shops
from sklearn.feature_extraction.text import TfidfVectorizer
from tables import assert_close

import shrinkage as sh
from shrinkage.table.cells import words

X, ETA = shops(600)
TABLE = X.assign(y=outcome("gaussian", ETA))
FOLDS = np.arange(600) % 3


def presented(route, table, folder):
    if route == "stream":
        table.to_parquet(folder / "t.parquet")
        return sh.scan(folder / "t.parquet", batch_rows=70)
    return dd.from_pandas(table, 3) if route == "dask" else table


@pytest.mark.parametrize("route", ["frame", "stream", "dask"])
def test_bands_caps_and_thresholds(route, tmp_path):
    formula = (
        "y ~ bands(debt, 0.2, 0.5) + clip(size, -1, 1.5) + I(age >= 25) + I((age < 40) * size)"
    )
    model = sh.LeastSquares(formula=formula).fit(presented(route, TABLE, tmp_path))
    by_hand = [(X.debt >= 0.2) & (X.debt < 0.5), X.debt >= 0.5, X.debt.isna()]
    by_hand += [X["size"].clip(-1, 1.5), X.age >= 25, (X.age < 40) * X["size"]]
    assert_close(model.coef_, sh.LeastSquares().fit(np.array(by_hand, float).T, TABLE.y).coef_)
    levels = [term.partition("[")[2] for term in model.terms_[:3]]
    assert levels == ["0.2 to under 0.5]", "0.5 and over]", "(missing)]"]


@each_dialect
@pytest.mark.parametrize("sign", ["<", "<=", ">", ">=", "==", "!="])
def test_they_go_into_sql(dialect, sign):
    formula = "y ~ bands(age, 21, 25) * zone + bands(debt, 0.5) + clip(debt, 0.1, 0.6)"
    formula += f" + I(age {sign} 30) + I(debt > size) + spline(size, knots=(-1, 0.5))"
    model = sh.Ridge(1.0, formula=formula, missing="mean").fit(TABLE)
    assert_predicts_alike(dialect, model, X.assign(debt=X.debt.mask(X.age == 50, np.inf)))


@pytest.mark.parametrize("knots", ["(-1, 0.5)", "c(-1, 0.5)", "(0.5,)", "0.5"])
def test_a_spline_with_given_knots_is_the_natural_one(knots):
    x = X["size"].to_numpy()
    every = [x.min(), *[-1] * ("-1" in knots), 0.5, x.max()]
    basis = CubicSpline(every, np.eye(len(every)), bc_type="natural")(x)
    model = sh.LeastSquares(formula=f"y ~ spline(size, knots={knots})").fit(TABLE)
    assert_close(model.predict(X), basis @ np.linalg.lstsq(basis, TABLE.y)[0])


def test_a_dot_within_a_function_is_each_column_that_can_take_it():
    model = sh.Ridge(1.0, formula="y ~ zone + spline(., 3) + missing(.)").fit(TABLE)
    splines = [f"spline({name}, 3)" for name in ("age", "size", "debt", "noise")]
    assert model.selected_ == ["zone", *splines, "missing(debt)"]
    spelled = sh.Ridge(1.0, formula=f"y ~ {' + '.join(model.selected_)}").fit(TABLE)
    assert_close(model.coef_, spelled.coef_)
    assert sh.Ridge(1.0, formula="y ~ spline(.)", missing="mean").fit(TABLE).n_features_in_ == 4


def test_the_intercept_alone_takes_y_beside_a_long_table():
    table, y = pd.DataFrame({"x": np.zeros(100_000)}), np.arange(100_000.0)
    assert sh.GLM(formula="~ 1", family="poisson").fit(table, y).intercept_ == pytest.approx(
        np.log(y.mean())
    )


@pytest.mark.parametrize(
    ("right", "said"),
    [
        ("bands(age)", "1 to 500 cuts"),
        ("bands(age, 30, 20)", "larger than the one before"),
        ("bands(age, size)", "expected a number"),
        ("bands(zone, 1)", "holds text"),
        ("log(bands(age, 30))", "several terms"),
        ("clip(age, 1)", "least value and its greatest"),
        ("age > 60", r"goes in I\(\)"),
        ("(age > 60)", r"goes in I\(\)"),
        ("spline(age, knots=(10, 30))", "inside the range of age, which is 18 to 79"),
        ("spline(age, 3, knots=30)", "df or knots"),
        ("cut(age, 30)", "Did you mean 'bands'"),
        ("words(age)", "words needs text"),
        ("words(zone, 3)", "from 1 to 2"),
        ("words(zone):age", "cannot be crossed"),
    ],
)
def test_a_mistake_is_named(right, said):
    with pytest.raises(sh.ShrinkageError, match=said):
        sh.Ridge(formula=f"y ~ {right}").fit(TABLE)


def messages(rows=600, seed=0):
    rng = np.random.default_rng(seed)
    known = ["Prize", "prize!", "win,", "(call)", "u", "2", "café", "привет", "don't", "a_b"]
    known += [f"w{place}" for place in range(150)]
    texts = [" ".join(rng.choice(known, rng.integers(0, 12))) for _ in range(rows)]
    y = np.array(["rize" in text for text in texts]) + 0.3 * rng.standard_normal(rows)
    texts[:3] = None, " \t", "once\nonly"
    return pd.DataFrame({"text": texts, "size": rng.standard_normal(rows), "y": y})


MESSAGES = messages()


@pytest.mark.parametrize("route", ["frame", "stream", "dask"])
@pytest.mark.parametrize("longest", [1, 2])
def test_words_are_tf_idf_and_are_not_rescaled(route, longest, tmp_path):
    made = TfidfVectorizer(min_df=2, token_pattern=r"\w+", ngram_range=(1, longest))
    by_hand = made.fit_transform(MESSAGES.text.fillna(""))
    model = sh.Lasso(cv=FOLDS, formula=f"y ~ words(text, {longest})")
    model.fit(presented(route, MESSAGES, tmp_path))
    assert model.terms_ == [f"words(text, {longest})[{x}]" for x in made.get_feature_names_out()]
    plain = sh.Lasso(cv=FOLDS, scale="none").fit(by_hand, MESSAGES.y)
    assert_close(model.coef_, plain.coef_, 1e-7)
    new = messages(50, seed=1)
    assert_close(model.predict(new), plain.predict(made.transform(new.text.fillna(""))), 1e-7)


def test_words_of_any_script_stay_whole():
    texts = ["नमस्ते दुनिया।", "می\u200cروم، خانه", "ΓΕΙΑ\u00a0κόσμε", "안녕 나", "Café"]
    table = pd.DataFrame({"text": texts + [unicodedata.normalize("NFD", x) for x in texts]})
    model = sh.Ridge(1.0, formula="~ words(text)").fit(table, np.arange(10.0))
    found = {term[len("words(text)[") : -1] for term in model.terms_}
    assert found == {"नमस्ते", "दुनिया", "می\u200cروم", "خانه", "γεια", "κόσμε", "안녕", "나", "café"}


def test_beyond_the_limit_the_rarest_words_are_left_out(monkeypatch):
    monkeypatch.setattr(words, "MOST_WORDS", 1)
    assert sh.Ridge(1.0, formula="y ~ words(text)").fit(MESSAGES).terms_ == ["words(text)[prize]"]


@pytest.mark.parametrize(
    "model",
    [
        *(sh.Lasso(), sh.Ridge(), sh.ElasticNet(ridge_lam=1), sh.Stepwise(size=[1, 2, 3])),
        *(sh.BestSubset(1), sh.GroupLasso(), sh.MCP(), sh.PLS(), sh.PCR(), sh.BayesianRidge()),
        *(sh.LeastSquares(), sh.DebiasedLasso()),
    ],
)
@pytest.mark.filterwarnings("ignore::shrinkage.errors.RankWarning")
def test_every_method_takes_words_one_by_one(model, tmp_path):
    model.set_params(formula="y ~ . + words(text)", cv=3).fit(MESSAGES).save(tmp_path / "m.json")
    model, new = sh.load(tmp_path / "m.json"), messages(40, seed=2)
    assert "words(text)[prize]" in model.selected_
    assert "above all prize" in " ".join(model.summary().split())
    assert_close(model.predict(new[5:6]), model.predict(new)[5:6], 1e-12)
    found = model.explain(new)
    assert_close(found.baseline + found.parts.sum(axis=1), model.predict(new))
    assert found.columns[np.abs(found.parts).max(axis=0).argmax()] == "words(text)[prize]"


def test_words_are_reported_and_judged_but_not_put_in_sql(tmp_path):
    table = MESSAGES.assign(y=np.where(MESSAGES.y > 0.5, "spam", "ham"))
    model = sh.Lasso(formula="y ~ size + words(text)", family="binomial").fit(table)
    model.report(tmp_path / "page.html", labels={"text": "Message"})
    assert "words(Message)[prize]" in (tmp_path / "page.html").read_text().replace("<wbr>", "")
    model.evaluate(table).report(tmp_path / "judged.html")
    assert list(model.predict(pd.DataFrame({"text": ["", "unheard", "PRIZE"], "size": 0}))) == [
        "ham",
        "ham",
        "spam",
    ]
    with pytest.raises(sh.SettingError, match=r"words\(\) cannot be put in SQL"):
        model.to_sql("t")


def test_free_text_that_is_left_out_gets_a_notice(tmp_path):
    MESSAGES.to_csv(tmp_path / "t.csv", index=False)
    with pytest.warns(sh.DataWarning) as said:
        sh.Ridge().fit(sh.scan(tmp_path / "t.csv"), "y")
    assert "formula='y ~ . + words(text)'" in " ".join(str(each.message) for each in said)


def test_many_words_are_compared_by_the_methods_that_shrink():
    found = sh.compare(MESSAGES, formula="y ~ words(text)", cv=3)
    assert (list(found), found.best) == (["ridge", "lasso", "pls"], "lasso")
    assert "so many words" in found.notes[0]
