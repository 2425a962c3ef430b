import json

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from tables import assert_close

import shrinkage as sh

pytestmark = pytest.mark.filterwarnings("ignore::shrinkage.errors.RereadWarning")  # exact fits

SHUFFLES = {
    "set_index": lambda frame: frame.set_index("k"),
    "sort_values": lambda frame: frame.sort_values("k"),
    "shuffle": lambda frame: frame.shuffle("k"),
    "merge": lambda frame: frame.merge(dd.from_dict({"k": range(20)}, npartitions=4), on="k"),
}


@pytest.fixture
def table():
    rng = np.random.default_rng(0)
    a, b = rng.normal(size=(2, 400))
    return pd.DataFrame({"a": a, "b": b, "k": rng.integers(20, size=400), "y": 3 * a - 2 * b})


@pytest.mark.parametrize("shuffle", SHUFFLES.values(), ids=SHUFFLES)
def test_x_and_y_go_through_a_shuffle_together(shuffle, table):
    frame = shuffle(dd.from_pandas(table, npartitions=4))
    X, weights = frame[["a", "b"]], frame["a"] ** 2
    model = sh.Ridge(0).fit(X, frame["y"], weights)
    assert_close(model.coef_, [3, -2])
    assert_close(sh.Ridge(0).fit(X, frame[["y", "b"]]).coef_, [[3, -2], [0, 1]])
    for rows, y in ((X, frame["y"]), (frame, "y")):
        assert model.score(rows, y, weights) == pytest.approx(1, abs=1e-12)


def test_rows_that_no_frame_holds_together_are_refused(table):
    plain = dd.from_pandas(table, npartitions=4)
    frame = plain.shuffle("k")
    for X, y in (
        (frame[["a", "b"]], table.y),
        (plain[["a", "b"]], frame["y"]),
        (frame[["a", "b"]].to_dask_array(), frame["y"].to_dask_array()),
    ):
        with pytest.raises(sh.DataError, match="X and y cannot be paired"):
            sh.Ridge(0).fit(X, y)
    array = frame.to_dask_array()
    assert_close(sh.Ridge(0).fit(array[:, :2], array[:, 3]).coef_, [3, -2])


@pytest.mark.parametrize("lazy", [False, True])
@pytest.mark.parametrize("role", ["y", "sample_weight", "groups", "time"])
def test_the_same_labels_in_another_order_get_a_warning(role, lazy, table):
    X = dd.from_pandas(table[["a", "b"]], npartitions=3) if lazy else table[["a", "b"]]
    with pytest.warns(sh.DataWarning, match=f"The index of {role} has the labels of X's") as caught:
        sh.Ridge(1).fit(X, **{"y": table.y, role: table.k[::-1]})
    assert caught[0].filename == __file__


def test_predictions_for_shuffled_rows_get_a_warning(table):
    model, frame = sh.Ridge(0).fit(table, "y"), dd.from_pandas(table, npartitions=4).shuffle("k")
    with pytest.warns(sh.DataWarning, match="X comes from a Dask shuffle.*persist"):
        model.predict(frame)
    frame = frame.persist()
    assert_close(model.predict(frame), frame["y"].compute())


def test_scored_rows_are_checked_as_in_training(table):
    def score(rows, y, missing="error"):
        return sh.Ridge(0, missing=missing).fit(table[["a"]], table.y).score(rows, y, "k")

    with pytest.warns(sh.DataWarning, match="The index of y has the labels of X's"):
        score(table, table.y[::-1])
    with pytest.raises(sh.DataError, match="X has 400 rows, and y has 399"):
        score(table, table.y[1:])
    gappy = table.y.mask(table.index == 7)
    with pytest.raises(sh.DataError, match=r"y is missing \(NaN\) in row 7"):
        score(table, gappy)
    assert_close(score(table, gappy, "drop"), score(table.drop(7), "y"))


def test_other_labels_are_paired_by_position(table):
    y = table.y.set_axis(range(1, 401))
    assert_close(sh.Ridge(0).fit(table[["a", "b"]], y).coef_, [3, -2])


def test_a_numeric_time_is_no_input_unless_it_is_kept(table, shell):
    table = table[["a"]].assign(t=range(400), y=5 * table.a + 0.1 * np.arange(400))
    with pytest.warns(sh.DataWarning, match="'t' orders the folds.*name it in keep"):
        assert sh.Ridge(1).fit(table, "y", time="t").terms_ == ["a"]
    table.to_csv("table.csv", index=False)
    assert "name it in --keep" in shell("fit ols table.csv --target y --time t").err
    for role in ("time", "groups", "weights"):
        out, err = shell(f"fit ridge table.csv --target y --lam 0 --{role} t --keep t --json")
        assert json.loads(out)["coef"] == pytest.approx({"a": 5, "t": 0.1})
        assert "orders the folds" not in err
