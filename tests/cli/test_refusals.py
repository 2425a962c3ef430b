from pathlib import Path

import pytest

DATA = "flats.csv --target price"


@pytest.mark.parametrize(
    ("command", "words"),
    [
        ("fitt", "'fitt'"),
        ("fit ols flats.csv", "--target"),
        ("fit ols flats.csv --taget price", "Did you mean '--target'?"),
        ("fit ols flat.csv --target price", "Did you mean flats.csv?"),
        ("fit ols flats.csv --target prise", "Did you mean 'price'?"),
        ("fit ols flats.csv --target zone", "With --family multinomial, use glm"),
        (f"fit ols {DATA} --weights zone", "--weights needs numbers, but 'zone'"),
        (f"fit {DATA}", "METHOD: there is no 'flats.csv'. Choose from 'ols'"),
        (f"fit kernel {DATA} --kernel precomputed", "--kernel: there is no 'precomputed'"),
        (f"fit laso {DATA}", "Did you mean 'lasso'?"),
        (f"fit ols {DATA} --drop Price", "take it out of --drop"),
        (f"fit ols {DATA} --drop area,rooms,age,zone", "No input column is left"),
        (f"fit lasso {DATA} --df 3", "lasso does not take --df"),
        (f"fit lasso {DATA} --alpha 3", "no option --alpha"),
        (f"fit ridge {DATA} --lam 1 --bound 2", "--lam and --bound set the same thing"),
        (f"fit ridge {DATA} --lam -1", "--lam cannot be negative"),
        (f"fit ridge {DATA} --lam much", "'much'"),
        (f"fit ridge {DATA} --lam knots", "--lam must be a number"),
        (f"fit ridge {DATA} --cv 100", "--cv 100 asks for more folds"),
        (f"fit ridge {DATA} --penalty-factor area", "pairs like"),
        (f"fit ridge {DATA} --prior-scale area=1", "--prior-scale needs"),
        (f"fit pls {DATA} --criterion aic", "cannot be tuned by --criterion aic"),
        (f"fit pcr {DATA} --components 5-2", "rising range"),
        (f"fit pcr {DATA} --components 1.5", "whole numbers"),
        (f"fit ols {DATA} --holdout 0.2 --test flats.csv", "not allowed with"),
        (f"fit ols {DATA} --holdout 0.0001", "leaves none to test on"),
        (f"compare {DATA} --criterion bic", "use fit"),
        (f"compare {DATA} --methods ridge,lass", "Did you mean 'lasso'?"),
        ("show flats.csv", "not a model file"),
        ("predict none.json flats.csv", "Cannot read the model none.json"),
    ],
)
def test_a_mistake_gets_one_line_that_names_it(refused, command, words):
    assert words in refused(command)


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        ("--save ./flats.csv", "would overwrite an input"),
        ("--save soft.csv", "would overwrite an input"),
        ("--report hard.csv", "would overwrite an input"),
        ("--test later.csv --save later.csv", "would overwrite an input"),
        ("--save out --report ./out", "would overwrite the file of --save"),
        ("--save nowhere/model.json", "there is no folder"),
        ("--report later.csv", "named like a table of data"),
        ("--save new.XLSX", "End it in .json"),
        ("--report .", "Cannot write ."),
    ],
)
def test_a_bad_output_is_refused_before_the_fit(refused, force, flags, words):
    force("no fit")
    Path("soft.csv").symlink_to("flats.csv")
    Path("hard.csv").hardlink_to("flats.csv")
    Path("later.csv").write_bytes(Path("flats.csv").read_bytes())
    assert words in refused(f"fit ols {DATA} {flags}")


def test_the_readers_notices_come_even_if_a_later_step_fails(run):
    Path("titled.csv").write_text("Flats\n" + Path("flats.csv").read_text())
    assert "above the header" in run("fit ols titled.csv --target rent", status=2).err


def test_the_users_own_words_are_never_taken_for_arguments(refused, flats):
    flats.rename(columns={"zone": "gamma cv=2"}).to_csv("lam.csv", index=False)
    said = refused("fit ols lam.csv --target 'gamma cv=3'")
    assert "lam.csv has no column 'gamma cv=3'. Did you mean 'gamma cv=2'?" in said
