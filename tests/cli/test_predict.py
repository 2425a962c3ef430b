from pathlib import Path

import numpy as np
import pytest

import shrinkage as sk
from shrinkage.cli.spreadsheet import cell


@pytest.fixture
def saved(run):
    """Fit and save model.json, and give it as an estimator."""

    def saved(flags="ols", target="price"):
        run(f"fit {flags} flats.csv --target {target} --save model.json")
        return sk.load("model.json")

    return saved


@pytest.mark.parametrize("flags", ["ols", "bayes", "ridge --lam 3,", "kernel --gamma 0.1"])
def test_predictions_and_intervals_keep_full_precision(run, saved, flats, flags):
    model = saved(flags)
    flats.iloc[:, ::-1].rename(columns=str.upper).to_csv("new.csv", index=False)
    ran = run("predict model.json new.csv --interval 0.9")
    assert list(ran.columns) == ["prediction", "lower", "upper"]
    expected = np.column_stack([model.predict(flats), model.predict_interval(flats, 0.9)])
    np.testing.assert_allclose(np.array(list(ran.columns.values()), float).T, expected, rtol=1e-14)


def test_every_row_is_kept_in_order_and_repairs_are_counted(run, saved, flats, force):
    model = saved("ols --missing error")
    force("small batches")
    new = flats.sample(250, replace=True, random_state=0, ignore_index=True)
    expected = model.predict(new)
    expected[7] += model.coef_[0] * (flats.area.mean() - new.area[7])
    new.loc[7, "area"], new.loc[249, "zone"] = np.nan, "west"
    new.assign(flat=range(250)).to_csv("new.csv", index=False)
    ran = run("predict model.json new.csv --id flat")
    assert ran.numbers("flat").tolist() == list(range(250))
    assert ran.numbers("prediction")[:-1] == pytest.approx(expected[:-1])
    assert "Filled 1 missing cell" in ran.err
    assert "1 cell with an unseen level, such as 'west'" in ran.err


def test_ids_are_copied_as_text_even_if_they_are_inputs(run, saved):
    saved("ols --drop zone,area,age")
    Path("new.csv").write_text('=who,rooms\n=1+1,002\n-5,3\n"a,""b""",1\n,1\n')
    columns = run("predict model.json new.csv --id =who,rooms").columns
    assert columns["'=who"] == ["'=1+1", "-5", 'a,"b"', ""]
    assert columns["rooms"] == ["002", "3", "1", "1"]


@pytest.mark.parametrize(
    ("text", "written"),
    [
        *((number, number) for number in ("-5", "+1.5e-3", "-.5", "a-b")),
        *((formula, f"'{formula}") for formula in ("-5+3", "@sum", "+cmd", " =1", "-inf")),
        ("a;=1", '"a;=1"'),
        ("a\r=1", '"a\r=1"'),
    ],
)
def test_only_what_could_be_a_formula_is_marked_as_text(text, written):
    assert cell(text) == written


def test_each_target_has_its_own_columns(run, saved, flats):
    model = saved(target="price,age")
    ran = run("predict model.json flats.csv --interval 0.5")
    assert list(ran.columns)[2:4] == ["upper_price", "prediction_age"]
    assert ran.numbers("lower_age") == pytest.approx(model.predict_interval(flats, 0.5)[:, 1, 0])


def test_diagnose_flags_a_row_unlike_the_training_rows(run, saved, flats):
    model = saved("pls --components 2")
    flats.loc[3, "area"] = 900
    flats.to_csv("new.csv", index=False)
    ran, expected = run("predict model.json new.csv --diagnose"), model.diagnose(flats)
    assert ran.numbers("t2") == pytest.approx(expected.t2)
    assert ran.numbers("q") == pytest.approx(expected.q)
    assert ran.columns["flagged"] == list(map(str, expected.flagged))
    assert ran.columns["flagged"][3] == "True"


def test_an_output_file_is_written_whole_or_not_at_all(run, refused, saved, flats, force):
    saved()
    printed = run("predict model.json flats.csv").out
    assert not run("predict model.json flats.csv --output out.csv").out
    force("small batches")
    many = flats.sample(250, replace=True, random_state=0)
    many.assign(age=[*many.age[:-1], "old"]).to_csv("new.csv", index=False)
    assert "row 251" in refused("predict model.json new.csv --output out.csv")
    assert Path("out.csv").read_text() == printed


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        ("--interval 0.9", "Fit with --lam '3,'"),
        ("--interval 95", "between 0 and 1"),
        ("--diagnose", "is for pcr and pls"),
        ("--id zones", "Did you mean 'zone'?"),
        ("--output out.xlsx", "writes CSV"),
        ("--output model.json", "would overwrite an input"),
    ],
)
def test_what_predict_cannot_do_is_refused(refused, saved, flags, words):
    saved("ridge --lam 3")
    assert words in refused(f"predict model.json flats.csv {flags}")


@pytest.mark.parametrize(
    ("header", "words"),
    [
        ("zone,rooms", "no column 'area', 'age'. Add"),
        ("zone,rooms,age", "no column 'area'. Add"),
        ("zone,rooms,age,aera", "Should 'aera' be named 'area'?"),
    ],
)
def test_every_lacking_column_is_named_and_no_other_input_is_offered(
    refused, saved, flats, header, words
):
    saved()
    flats.assign(aera=flats.area)[header.split(",")].to_csv("new.csv", index=False)
    assert words in refused("predict model.json new.csv")


def test_a_stray_cell_is_answered_only_with_flags_that_the_command_has(refused, saved):
    saved()
    Path("new.csv").write_text(Path("flats.csv").read_text() + "big,2,3,east,900\n")
    assert "--categorical" in refused("fit ols new.csv --target price")
    error = refused("predict model.json new.csv")
    assert "column 'area', row 62: 'big' is not a number" in error
    assert "--" not in error


def test_it_gives_reasons_weighs_intervals_and_notes_strangers(run, flats):
    run("fit ols flats.csv --target price --weights rooms --save model.json")
    flats.loc[0, "area"] = 9000
    flats.to_csv("new.csv", index=False)
    ran = run("predict model.json new.csv --explain 2 --interval 0.9 --weights rooms")
    assert "1 in 'area' (such as 9000" in ran.err
    model, rest = sk.load("model.json"), flats[1:]
    found = model.explain(rest)
    foremost = np.abs(found.parts).argmax(axis=1)
    assert ran.columns["reason_1"][1:] == [found.columns[place] for place in foremost]
    assert ran.numbers("effect_1")[1:] == pytest.approx(found.parts[np.arange(59), foremost])
    assert ran.numbers("upper")[1:] == pytest.approx(
        model.predict_interval(rest, 0.9, "rooms")[:, 1]
    )
