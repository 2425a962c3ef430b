import pytest

from shrinkage.errors import CellError
from shrinkage.files import scan
from shrinkage.files.survey import MOST_LEVELS


@pytest.mark.parametrize("batch_rows", [None, 3])
@pytest.mark.parametrize(
    ("cells", "kind"),
    [
        (["", "NA", "NaN", ""], "empty"),
        (["", "", "", "1.5"], "number"),
        (["north", "south", "None"] * 3, "text"),
        (["1Story", "2Story", "1.5Fin", "1.5Unf", "Split"] * 3, "text"),
        (["1st", "2nd", "3rd"] * 3, "text"),
        (["18-25", "26-40", "41-65"] * 3, "text"),
        (["0", "a", "b", "c"] * 3, "text"),
        (["TRUE", "FALSE"], "text"),
        ([f"G{number}" for number in range(12)], "id"),
        ([f"{number} High Street" for number in range(12)], "id"),
    ],
)
def test_kinds(cells, kind, batch_rows, column):
    assert scan(column(cells), batch_rows=batch_rows).survey(["x"]) == {"x": kind}


@pytest.mark.parametrize(
    "form", ["{} kg", "{}m²", "{} sq ft", "${}", "{} €", "EUR {}", "{}%", "{},000", "({})", "<{}"]
)
def test_dressed_numbers_never_become_levels(form, column):
    with pytest.raises(CellError, match="column 'x', row 2: "):
        scan(column([form.format(number) for number in range(10, 40)])).survey(["x"])


def test_measurements_among_many_unknowns_never_become_levels(column):
    with pytest.raises(CellError, match="row 2: 'unknown'"):
        scan(column(["unknown"] * 60 + [number / 4 for number in range(30)])).survey(["x"])


def test_too_many_levels_are_ids_even_if_they_repeat(column):
    path = column([f"k{number // 2}" for number in range(2 * MOST_LEVELS + 10)])
    assert scan(path).survey(["x"]) == {"x": "id"}


def test_a_guess_sees_only_the_first_batch(column):
    table = scan(column(["1", "2", *"ababab"]), batch_rows=2)
    assert (table.guess(["x"]), table.survey(["x"])) == ({"x": "number"}, {"x": "text"})


def test_categorical_claims_numbers(column, read):
    path = column(["3", "3.0", " 007", "2.5", "4+", "NA"])
    assert read(path, categorical=["X"])["x"] == ["3", "3", "007", "2.5", "4+", None]


def test_text_is_tidied_and_raw_is_not(column, read):
    path = column([" 00123", "TRUE", "false", "None", "NA", ""])
    assert read(path, {"x": "text"})["x"] == ["00123", "True", "False", "None", None, None]
    assert read(path, {"x": "raw"})["x"] == [" 00123", "TRUE", "false", "None", "NA", None]
