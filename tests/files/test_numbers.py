import random

import pytest

from shrinkage.errors import CellError
from shrinkage.files import scan

NUMBERS = {"x": "number"}


@pytest.mark.parametrize("mark", ".,")
def test_numbers_are_correctly_rounded(mark, column, read):
    draw = random.Random(0)
    cells = [f"{draw.random():.22f}e{draw.randint(-300, 300)}" for _ in range(300)]
    path = column([cell.replace(".", mark) for cell in cells], ";")
    assert read(path)["x"] == [float(cell) for cell in cells]


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["1,234.5", "12", "1,234,567"], [1234.5, 12, 1234567]),
        (["1.234,5", "0,25"], [1234.5, 0.25]),
        (["1\xa0234,5", "12 345"], [1234.5, 12345]),
        (["1'234.5", "−2", "+3", " .5 "], [1234.5, -2, 3, 0.5]),
        (["1,234", "2,5"], [1.234, 2.5]),
        (["1.234", "0.125"], [1.234, 0.125]),
        (["1", "", "NA", "n/a", "#DIV/0!", "#N/A"], [1, None, None, None, None, None]),
    ],
)
def test_what_reads_only_one_way_is_read(cells, values, column, read):
    assert read(column(cells, ";"), NUMBERS)["x"] == values


@pytest.mark.parametrize(
    ("cell", "separator", "as_point", "as_comma"),
    [("1,234", ",", 1234, 1.234), ("1,234", ";", 1234, 1.234), ("1.234", "\t", 1.234, 1234)],
)
def test_what_reads_both_ways_needs_the_mark(cell, separator, as_point, as_comma, column, read):
    path = column(["987", cell], separator)
    with pytest.raises(CellError, match=f"row 3: '{cell}'.*--decimal"):
        read(path, NUMBERS)
    assert read(path, decimal=".")["x"] == [987, as_point]
    assert read(path, decimal=",")["x"] == [987, as_comma]


@pytest.mark.parametrize("cell", ["ten", "None", "-", "12 kg", "$5", "5%", "inf", "1e999", "1,5"])
def test_a_stray_cell_never_becomes_a_null(cell, column, read):
    path = column(["1.5", "", "2.5", cell, "4"])
    for kinds in (NUMBERS, None):
        with pytest.raises(CellError) as refusal:
            read(path, kinds)
        assert f"table.csv, column 'x', row 5: {cell!r}" in str(refusal.value)
    assert scan(path).guess(["x"]) == NUMBERS


@pytest.mark.parametrize("code", ["?", ".", "-"])
def test_a_mark_for_a_gap_is_answered_with_its_flag(code, column, read):
    path = column([code, "1,5", "-200,0", "-200", "4"], ";")
    with pytest.raises(
        CellError, match=r"If it marks a gap, name it with --na.* holds units"
    ) as refusal:
        read(path)
    error = refusal.value
    assert (error.file, error.column, error.row, error.argument) == (str(path), "x", 2, "na")
    assert read(path, na=[code, "-200"])["x"] == [None, 1.5, None, None, 4]
    assert read(path, {"x": "raw"}, na=code)["x"][0] == code
