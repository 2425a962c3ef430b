from datetime import date, datetime

import openpyxl
import pytest

from shrinkage.errors import CellError, FileError
from shrinkage.files import scan

TABLE = [["x", "y"], [1, 2], [3, 4]]


def test_cells_keep_their_values(workbook, read):
    rows = [
        [],
        [None, "Flats"],
        [None, "x ", "flag", "sold", "code"],
        [None, 3e-12, True, date(2024, 1, 31), "007"],
        [],
        [None, "#DIV/0!", False, datetime(2024, 2, 1, 9, 30), 3.0],
        [None, 1.234, "TRUE", None, 123456789012345],
        [None, "n/a", None, None, "a"],
    ]
    kinds = {"x": "number", "flag": "text", "sold": "date", "code": "raw"}
    assert read(workbook(data=rows), kinds) == {
        "x": [3e-12, None, 1.234, None],
        "flag": ["True", "False", "True", None],
        "sold": [datetime(2024, 1, 31), datetime(2024, 2, 1, 9, 30), None, None],
        "code": ["007", "3", "123456789012345", "a"],
    }


def test_numbers_typed_as_text_beside_real_ones(workbook, read):
    rows = [["x", "y"], ["12,5", 1], [1.234, 2], ["1.234,5", 1.5]]
    assert read(workbook(data=rows)) == {"x": [12.5, 1.234, 1234.5], "y": [1, 2, 1.5]}


@pytest.mark.parametrize("cell", ["ten", True, date(2024, 1, 31), "1.234"])
def test_a_late_stray_cell_is_found(cell, workbook, read):
    path = workbook(data=[[], ["x", "y"], *[[1, 2]] * 1200, [cell, 2]])
    with pytest.raises(CellError, match=f"column 'x', row 1203: '{cell}'"):
        read(path, {"x": "number"})


def test_sheets(workbook, read):
    path = workbook(notes=[["About"], ["this"]], data=TABLE, other=[["z"], [9]])
    assert read(path) == {"x": [1, 3], "y": [2, 4]}
    assert "'data' and ignored 'notes', 'other'" in scan(path).notices[0]
    assert [read(path, sheet=sheet) for sheet in ("Other", 3, "3")] == [{"z": [9]}] * 3
    with pytest.raises(FileError, match="Did you mean 'data'"):
        scan(path, sheet="date")


def test_totals_are_refused(workbook, read):
    with pytest.raises(FileError, match="row 6 looks like a row of totals"):
        read(workbook(data=[*TABLE, [5, 6], [7, 8], [16, 20]]))


def test_an_empty_or_truncated_workbook_is_refused(workbook):
    path = workbook(data=[])
    with pytest.raises(FileError, match=r"book\.xlsx is empty"):
        scan(path)
    path.write_bytes(path.read_bytes()[:-200])
    with pytest.raises(FileError, match=r"book\.xlsx is truncated"):
        scan(path)


def test_an_error_value_that_cannot_be_read_is_named(workbook):
    path = workbook(data=TABLE)
    book = openpyxl.load_workbook(path)
    book.active["A2"].value, book.active["A2"].data_type = "#SPILL!", "e"
    book.save(path)
    with pytest.raises(FileError, match="has a cell that shows #SPILL!"):
        scan(path)
