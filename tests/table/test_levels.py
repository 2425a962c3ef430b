import json
import re
from dataclasses import replace
from pathlib import Path

import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pytest
from tables import assert_close

import shrinkage as sh
from shrinkage.table.cells.schema import Schema


def table_of(levels, repeats=6):
    """y is ten times the level's place."""
    return pd.DataFrame({"z": levels * repeats, "y": [*range(0, 10 * len(levels), 10)] * repeats})


def fitted(table):
    return sh.LeastSquares().fit(table, "y")


@pytest.mark.parametrize(
    ("levels", "terms"),
    [
        ([" a", "a", "b"], ["z[b]"]),
        (["true", "false", "maybe"], ["z[False]", "z[True]", "z[maybe]"]),
        (["NA", "EU", None], ["z[EU]", "z[NA]", "z[(missing)]"]),
        (["(missing)", "a", None], ["z['(missing)']", "z[a]", "z[(missing)]"]),
        (["a\r\nb", "a\rb", "a\nb", "c"], ["z[c]"]),
    ],
)
def test_the_levels_of_a_frame(levels, terms):
    assert sh.Ridge(1).fit(table_of(levels), "y").terms_ == terms


@pytest.mark.parametrize(
    ("trained", "given"),
    [
        ([False, True], [0, 1]),
        ([False, True], [0.0, 1.0]),
        ([False, True], ["FALSE", "true"]),
        ([0, 1], [False, True]),
        (["020", "060", "120"], [20, 60, 120]),
        (["1.50", "2.0", "1e3"], [1.5, 2, 1000]),
        (["20", "60"], ["020", "060"]),
        (["020", "20"], ["020", "20"]),
    ],
)
def test_a_cell_finds_the_level_that_it_means(trained, given, predicted):
    model, new = fitted(table_of(trained)), table_of(given, 1)
    model.save("model.json")
    new.to_csv("new.csv", index=False)
    new.to_parquet("new.parquet")
    for got in (
        model.predict(new),
        *(predicted(f"model.json new.{x}") for x in ("csv", "parquet")),
    ):
        assert_close(got, new.y)


def test_a_number_that_could_be_either_of_two_levels_is_unseen():
    with pytest.warns(sh.DataWarning, match="unseen level, such as '20'"):
        fitted(table_of(["020", "0020", "7"])).predict(pd.DataFrame({"z": [20]}))


@pytest.mark.parametrize("levels", [["01", "1", "7"], ["1.0e0", "1", "7"]])
def test_a_number_that_is_spelled_as_one_level_and_means_another_too_is_pointed_out(levels):
    model = fitted(table_of(levels))
    with pytest.warns(sh.DataWarning, match="'z' holds numbers.*levels .*'1'.* are the same"):
        model.predict(pd.DataFrame({"z": [1, 7]}))
    assert_close(model.predict(pd.DataFrame({"z": [7]})), [20])


def test_a_model_from_a_file_scores_what_pandas_reads_of_it(shell):
    Path("sales.csv").write_text("y, z\n" + "0,WD \n10,New\n20,NA\n" * 6)
    shell("fit ols sales.csv --target y --save model.json")
    table = pd.read_csv("sales.csv")
    assert_close(sh.load("model.json").predict(table), table.y)


def test_a_word_named_as_a_gap_is_one_to_pandas_and_the_model_alike(shell, predicted):
    Path("sales.csv").write_text("y,z\n" + "0,Brick\n10,Stone\n20,NA\n30,None\n" * 6)
    shell("fit ols sales.csv --target y --na None --save model.json")
    assert_close(predicted("model.json sales.csv"), [0, 10, 25, 25] * 6)
    assert_close(sh.load("model.json").predict(pd.read_csv("sales.csv")), [0, 10, 25, 25] * 6)


def test_a_model_from_what_pandas_reads_of_a_file_scores_that_file():
    Path("sales.csv").write_text("y,z\n" + "0,WD \n10,New\n20,NA\n20,None\n" * 6)
    table = pd.read_csv("sales.csv")
    assert_close(fitted(table).predict(sh.scan("sales.csv")), table.y)


@pytest.mark.parametrize("word", ["NA", "#N/A", "-nan"])
def test_a_level_that_pandas_read_as_a_gap_is_pointed_out(word):
    table = table_of([word, "EU", "AS"])
    table.to_csv("table.csv", index=False)
    with pytest.warns(sh.DataWarning, match=f"were taken for its level '{word}'"):
        assert_close(fitted(table).predict(pd.read_csv("table.csv")), table.y)
    table = table_of(["None", "Brick", None])
    table.to_csv("table.csv", index=False)
    with pytest.warns(sh.DataWarning, match="may stand for its level 'None'.*keep_default_na"):
        fitted(table).predict(pd.read_csv("table.csv"))


@pytest.mark.parametrize(
    "levels",
    [
        [" a", "a", "b"],
        ["true", "True", "false"],
        ["", "NA", "x"],
        ["3.0", "3", "x"],
        ["(missing)", "a", "b"],
        ["a\r\nb", "a\nb", "c"],
    ],
)
def test_a_released_model_keeps_the_levels_that_training_now_joins(levels, predicted):
    model = fitted(table_of(["p", "q", "r"]))
    training = model._model.training
    schema = Schema(("z",), True, {"z": tuple(levels)})
    model._model = replace(model._model, training=replace(training, schema=schema))
    model.save("model.json")
    table = table_of(levels)
    table.to_csv("table.csv", index=False)
    assert_close(model.predict(table), table.y)
    assert_close(predicted("model.json table.csv"), table.y)


def test_a_line_end_cut_at_the_edge_of_a_block_makes_no_level():
    header, row = b"y,z\n", b'1,"a\r\nb"\n2,cdef\n'
    padding = (2**20 - len(header) - row.index(b"\n")) % len(row)
    Path("table.csv").write_bytes(header + b" " * padding + row * 70_000)
    assert sh.Ridge(1).fit(sh.scan("table.csv"), "y").terms_ == ["z[cdef]"]


def test_a_column_named_like_an_indicator_keeps_its_own_term(shell):
    table_of(["A", "B", "C"]).assign(**{"z[A]": range(18)}).to_csv("table.csv", index=False)
    found = json.loads(shell("fit ridge table.csv --target y --lam 1 --json").out)
    assert list(found["coef"]) == ["z['A']", "z[B]", "z[C]", "z[A]"]


@pytest.mark.filterwarnings("ignore::shrinkage.RereadWarning")
@pytest.mark.parametrize("route", ["pandas", "polars", "dask", "parquet"])
def test_an_ordered_categorical_keeps_its_terms_and_is_shown_in_its_order(route):
    bands = ["<25", "25-29", "unused", "30-35", ">35"]
    table = table_of([">35", None, "30-35", "<25", "25-29"]).assign(x=range(30))
    table = table.astype({"z": pd.CategoricalDtype(bands, ordered=True)})
    table.to_parquet("table.parquet")
    X = {
        "pandas": table,
        "polars": pl.from_pandas(table).with_columns(
            pl.col("z").cast(pl.String).cast(pl.Enum(bands))
        ),
        "dask": dd.from_pandas(table, npartitions=2),
        "parquet": sh.scan("table.parquet"),
    }[route]
    sh.Ridge(1).fit(X, "y").save("model.json")
    model = sh.load("model.json")
    assert model.terms_[0] == "z[25-29]"
    in_order = ["z[<25]", "z[25-29]", "z[30-35]", "z[>35]", "z[(missing)]"]
    shown = re.findall(r"^(z\S+) +(\S+)", model.summary(), re.MULTILINE)
    assert [term for term, _ in shown] == in_order
    coef = dict(zip(model.terms_, model.coef_, strict=True))
    assert {term: float(value) for term, value in shown} == pytest.approx(
        {term: coef[term] for term in in_order}, rel=1e-3
    )
    comparison = sh.compare(X, "y", methods=["ridge"], cv=3)
    assert re.findall(r"^z\S+", comparison.summary(), re.MULTILINE) == in_order


def test_bands_in_a_file_are_levels_as_in_a_frame():
    table = table_of(["<25", "25-29", "30-35", ">35"])
    table.to_csv("table.csv", index=False)
    assert fitted(sh.scan("table.csv")).terms_ == fitted(table).terms_
    table_of(["<25", "27", "25-29", "31"]).to_csv("table.csv", index=False)
    with pytest.raises(sh.DataError, match="'<25' is not a number"):
        fitted(sh.scan("table.csv"))


def test_intervals_keep_their_order():
    table = pd.DataFrame({"z": pd.cut(np.arange(1, 30)[::-1], [0, 5, 10, 30]), "y": range(29)})
    schema = sh.Ridge(1).fit(table, "y")._model.training.schema
    assert schema.orders == {"z": ("(0, 5]", "(5, 10]", "(10, 30]")}
