import json
import os
import sqlite3
from contextlib import closing
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.model_selection import KFold
from tables import assert_close, correlated

import shrinkage as sh
from shrinkage.model.storage import store

FORMAT_1 = Path(__file__).parent / "format_1"
LATER_FORMATS = sorted(Path(__file__).parent.glob("format_[23]/*.model.json"))
KINDS = {
    "ols": sh.LeastSquares(),
    "subset": sh.BestSubset(),
    "forward": sh.Stepwise(),
    "backward": sh.Stepwise(direction="backward", criterion="bic"),
    "ridge": sh.Ridge([0, 1, np.inf], keep=["area"]),
    "bayes": sh.BayesianRidge(),
    "lasso": sh.Lasso([0, 10, np.inf]),
    "enet": sh.ElasticNet([1, 10], ridge_lam=[0, 1]),
    "pcr": sh.PCR(),
    "pls": sh.PLS(),
    "kernel": sh.KernelRidge([0.1, 1], gamma=[0.01, 0.1]),
    "nystrom": sh.KernelRidge([0.1, 1], gamma=0.1, centers=8),
}
NEW = pd.DataFrame(
    {"lift": [True, False, True], "zone": ["Süd", None, "N"], "age": [1, np.nan, 3], "area": 2.5}
)


def fitted(kind, targets="price"):
    X, Y = correlated(30, 2, responses=2)
    table = pd.DataFrame(X, columns=["area", "age"]).assign(
        zone=["N", "Süd", None] * 10, lift=[True, False] * 15
    )
    table.loc[4, "age"] = np.nan
    table = table.assign(**dict(zip(np.atleast_1d(targets), Y.T, strict=False)))
    return clone(KINDS[kind]).set_params(missing="mean").fit(table, targets)


@pytest.fixture
def saved(tmp_path):
    fitted("lasso").save(tmp_path / "model.json")
    return tmp_path / "model.json"


@pytest.mark.parametrize("targets", ["price", ["price", "rent"]], ids=["one", "two"])
@pytest.mark.parametrize("kind", KINDS)
def test_a_loaded_model_is_the_same_to_the_last_bit(kind, targets, tmp_path):
    model = fitted(kind, targets)
    model.save(tmp_path / "first.json")
    loaded = sh.load(tmp_path / "first.json")
    assert repr(loaded) == repr(model)
    assert np.array_equal(loaded.predict(NEW), model.predict(NEW))
    assert np.array_equal(loaded.predict_interval(NEW, 0.8), model.predict_interval(NEW, 0.8))
    assert np.array_equal(loaded.path_.coef, model.path_.coef)
    assert loaded.summary() == model.summary()
    loaded.save(tmp_path / "second.json")
    text = (tmp_path / "first.json").read_text()
    assert (tmp_path / "second.json").read_text() == text
    json.loads(text, parse_constant=pytest.fail)


@pytest.mark.parametrize("kind", KINDS)
def test_a_file_of_format_1_opens_whole(kind, tmp_path):
    """These files are never made again: they stand for those that users have saved."""
    model = sh.load(FORMAT_1 / f"{kind}.json")
    want = json.loads((FORMAT_1 / "predictions.json").read_text())[kind]
    assert_close(
        np.column_stack([model.predict(NEW), model.predict_interval(NEW, 0.8)]), want, 1e-12
    )
    assert len(model.path_.coef) == len(model.path_.grid)
    assert "30 rows" in model.summary()
    assert model.plot("residuals").has_data()


def answers(model):
    """All that a model says of the new rows, as numbers."""
    rows = NEW.assign(years=2.0, day="2024-03-05")
    found = [model.linear_predictor(rows)]
    if hasattr(model, "classes_"):
        found.append(model.predict_proba(rows))
    elif model.family == "cox":
        found.append(model.predict_survival(rows, [1, 3]))
    else:
        found += [model.predict(rows), model.predict_interval(rows, 0.8)]
    return np.hstack([each.reshape(len(rows), -1) for each in found])


@pytest.mark.parametrize("path", LATER_FORMATS, ids=lambda path: f"{path.parent.name}/{path.name}")
def test_a_file_of_a_later_format_opens_whole(path):
    """These too are never made again."""
    model = sh.load(path)
    want = json.loads((path.parent / "answers.json").read_text())[path.name.split(".")[0]]
    assert_close(answers(model), want, 1e-12)
    assert len(model.path_.coef) == len(model.path_.grid)
    assert f"{30 if '2' in path.parent.name else 120} rows" in model.summary()


@pytest.mark.parametrize("estimator", [sh.Ridge(), sh.PCR(), sh.BayesianRidge()], ids=str)
def test_a_wide_model_keeps_its_last_bit(estimator, tmp_path):
    X, y = correlated(15, 60)
    estimator.fit(X, y).save(tmp_path / "model.json")
    loaded = sh.load(tmp_path / "model.json")
    assert np.array_equal(loaded.predict_interval(X, 0.8), estimator.predict_interval(X, 0.8))


def test_a_large_path_is_left_out_and_says_so(tmp_path, monkeypatch):
    monkeypatch.setattr(store, "LARGEST_SAVED_PATH", 3)
    model = fitted("lasso")
    model.save(tmp_path / "model.json")
    loaded = sh.load(tmp_path / "model.json")
    assert np.array_equal(loaded.predict(NEW), model.predict(NEW))
    with pytest.raises(sh.SettingError, match="too many to save"):
        _ = loaded.path_.coef


def test_a_splitter_is_not_saved_and_a_function_is_refused(tmp_path):
    X, y = correlated()
    sh.Lasso(cv=KFold(3)).fit(X, y).save(tmp_path / "model.json")
    assert sh.load(tmp_path / "model.json").cv is None
    with pytest.raises(sh.SettingError, match="holds no code"):
        sh.KernelRidge(1, kernel=lambda A, B: A @ B.T).fit(X, y).save(tmp_path / "model.json")


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda text: text[: len(text) // 2], "not whole JSON"),
        (lambda text: "", "not whole JSON"),
        (lambda text: "[1, 2]", "not a model file"),
        (lambda text: text.replace('"version":3', '"version":4'), "newer.*Upgrade"),
        (lambda text: text.replace('"rows":30', '"rows":31'), "damaged, or was edited"),
        (lambda text: text.replace('"sha256"', '"sum"'), "damaged"),
    ],
)
def test_a_damaged_or_newer_file_is_refused(saved, change, message):
    saved.write_text(change(saved.read_text()))
    with pytest.raises(sh.ModelFileError, match=rf"model\.json.*{message}"):
        sh.load(saved)


def test_a_file_can_name_only_the_librarys_own_records(saved):
    document = json.loads(saved.read_text())
    document["model"]["sample"] = {"type": "os.getcwd"}
    document["sha256"] = store._digest(document["model"])
    saved.write_text(json.dumps(document))
    with pytest.raises(sh.ModelFileError, match="damaged"):
        sh.load(saved)


def test_reformatting_does_no_harm(saved):
    want = sh.load(saved).predict(NEW)
    saved.write_text(json.dumps(json.loads(saved.read_text()), indent=2), "utf-16")
    assert np.array_equal(sh.load(saved).predict(NEW), want)


def test_a_failed_save_leaves_the_old_file(saved, monkeypatch):
    def full(descriptor):
        raise OSError(28, "No space left on device")

    before = saved.read_bytes()
    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(sh.FileError, match=r"model\.json: No space"):
        fitted("ols").save(saved)
    assert saved.read_bytes() == before
    assert list(saved.parent.iterdir()) == [saved]


def test_a_file_of_format_3_keeps_its_labels_and_reasons():
    folder = Path(__file__).parent / "format_3"
    bands = sh.load(folder / "intervals.model.json").classes_
    assert list(bands) == [pd.Interval(-9, 0), pd.Interval(0, 1), pd.Interval(1, 9)]
    assert "odds ratio of case" in sh.load(folder / "ordered.model.json").summary()
    model, rows = sh.load(folder / "log.model.json"), NEW.assign(day="2024-03-05")
    found = model.explain(rows)
    assert found.columns == ["area", "age", "lift", "day"]
    assert_close(found.baseline + found.parts.sum(axis=1), model.linear_predictor(rows))


def test_a_model_of_format_2_rounds_long_ids_as_it_did():
    """It learnt one mean for each pair of ids that are the same float."""
    model = sh.load(Path(__file__).parent / "format_2" / "ids.json")
    table = pd.DataFrame({"id": 10**17 + np.array([0, 1, 64, 65, 128, 129])})
    assert_close(model.predict(table), [2, 2, 11, 11, 21, 21])
    with closing(sqlite3.connect(":memory:")) as database:
        table.to_sql("t", database)
        scored = pd.read_sql(model.to_sql("t", dialect="sqlite"), database)
    assert_close(scored["prediction"], [2, 2, 11, 11, 21, 21])
