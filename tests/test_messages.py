"""Errors and warnings carry fields, each face words them, and warnings point at the caller."""

import pickle

import numpy as np
import pytest
from routes import frame
from tables import correlated

import shrinkage as sh
from shrinkage.messages import Argument, Column, Either, File, Message, Row, in_shell, joined

X, y = correlated()


@pytest.mark.parametrize(
    ("message", "python", "shell"),
    [
        (Message(Argument("missing", "mean")), 'missing="mean"', "--missing mean"),
        (Message(Argument("n_components", 9)), "n_components=9", "--components 9"),
        (joined(", ", map(Argument, ["lam", "max_nodes"])), "lam, max_nodes", "--lam, --max-nodes"),
        (Message(Message(Row(0)), "."), "row 0 (counting from 0).", "data row 1."),
        (Message("The gamma loss", Either("!")), "The gamma loss!", "The gamma loss"),
    ],
)
def test_each_face_has_its_own_words(message, python, shell):
    assert (message, in_shell(message)) == (python, shell)


def test_fields_survive_the_trip_from_a_worker():
    sent = sh.CellError(File("a.csv"), Column("x"), Row(3), Argument("na"))
    error = pickle.loads(pickle.dumps(sent))
    assert (error.file, error.column, error.row, error.argument) == ("a.csv", "x", 3, "na")
    assert in_shell(error.message) == in_shell(sent.message)


def test_a_refusal_names_what_is_at_fault():
    with pytest.raises(sh.DataError) as gap:
        sh.Lasso().fit(frame(np.where(X[7, 2] == X, np.nan, X)), y)
    assert (gap.value.column, gap.value.row, gap.value.argument) == ("x2", 7, "missing")
    with pytest.raises(sh.SettingError) as negative:
        sh.Ridge(df=-1).fit(X, y)
    assert (negative.value.argument, negative.value.column) == ("df", None)


@pytest.mark.parametrize(
    "call",
    [
        lambda: sh.PCR(9).fit(X, y),
        lambda: sh.compare(X, y, methods=[sh.PCR(9)]),
        lambda: sh.Ridge().fit(X, y).predict_interval(X, 0.9999),
        lambda: sh.Ridge().fit(frame(X), y).predict(X),
        lambda: sh.Ridge().fit(frame(X).assign(day=np.datetime64("2024-01-31")), y),
    ],
)
def test_a_warning_points_at_the_callers_line(call):
    with pytest.warns(sh.ShrinkageWarning) as caught:
        call()
    assert {(each.filename, each.lineno) for each in caught} == {
        (__file__, call.__code__.co_firstlineno)
    }
