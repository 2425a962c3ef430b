import pytest

from shrinkage.errors import CellError, FileError
from shrinkage.files import scan

TABLE = "name,x,y\na,1.5,10\nb,2,20\na,3,35\nb,4,40\n"
NUMBERS = {"x": "number", "y": "number"}


@pytest.mark.parametrize("batch_rows", [None, 1])
@pytest.mark.parametrize(
    "foot",
    ["Total,10.5,105", "Grand total:,,99\n,,", ",10.5,105", "All,,105", "Average,2.625,26.25"],
)
def test_totals_are_refused_even_if_their_label_is_not_read(foot, batch_rows, write, read):
    with pytest.raises(FileError, match="row 6 looks like a row of totals"):
        read(write(TABLE + foot), NUMBERS, batch_rows=batch_rows)


def test_totals_labelled_in_a_numeric_column(write, read):
    with pytest.raises(CellError, match="row 4: 'Total' marks a row of totals"):
        read(write("x,y\n1,2\n3,4\nTotal,6\n"))


@pytest.mark.parametrize("foot", ["Total,1,2\nTotal,3,7", "c,1,2\nAverage,3,7", "c,0,0\nd,10.5,7"])
def test_data_that_resembles_totals_is_kept(foot, write, read):
    assert read(write(TABLE + foot), NUMBERS)["y"][-1] == 7


def test_a_repeated_header_is_refused_even_among_text(write, read):
    with pytest.raises(FileError, match="row 6 repeats the header"):
        read(write(TABLE + TABLE), {"name": "text"})


def test_a_row_of_missing_values_is_not_an_empty_row(write, read):
    assert read(write("x,y\n1,2\n,\nNA,NA\n")) == {"x": [1, None], "y": [2, None]}


@pytest.mark.parametrize("batch_rows", [None, 1])
def test_in_a_single_column_an_empty_row_is_a_missing_value(batch_rows, write, read):
    path = write('x\n1.5\n""\n\n4\n\n\n')
    assert read(path, batch_rows=batch_rows) == {"x": [1.5, None, None, 4]}


def test_empty_rows_get_a_notice_only_within_the_table(write):
    assert scan(write(f"{TABLE}\n,,\n")).notices == ()
    assert "such as row 6" in scan(write(f"{TABLE},,\nc,1,2\n")).notices[0]
