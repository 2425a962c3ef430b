from datetime import datetime

import pytest

from shrinkage.errors import CellError
from shrinkage.files import scan

DATES = {"x": "date"}


@pytest.mark.parametrize(
    ("cell", "moment"),
    [
        *(
            (cell, datetime(2024, 1, 31))
            for cell in (
                *("2024-01-31", "2024/01/31", "31/01/2024", "1/31/24", "31.01.2024", "31.1.2024"),
                *("31 Jan 2024", "31-Jan-24", "January 31st, 2024", "Wed, 31 Jan 2024"),
            )
        ),
        ("2024-03", datetime(2024, 3, 1)),
        ("Sept 2024", datetime(2024, 9, 1)),
        ("2024-01-31T10:30:15.5", datetime(2024, 1, 31, 10, 30, 15, 500_000)),
        ("2024-01-31 10:30:00+02:00", datetime(2024, 1, 31, 10, 30)),
        ("1/31/2024 12:05 AM", datetime(2024, 1, 31, 0, 5)),
        ("9:30 pm", datetime(1970, 1, 1, 21, 30)),
    ],
)
def test_the_usual_spellings(cell, moment, column, read):
    assert read(column([cell, "NA"]))["x"] == [moment, None]


@pytest.mark.parametrize(("last", "month", "day"), [("31/01/2024", 2, 1), ("01/31/2024", 1, 2)])
def test_a_later_batch_settles_day_and_month(last, month, day, column, read):
    assert read(column(["01/02/2024", last]), batch_rows=1)["x"][0] == datetime(2024, month, day)


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        (["01/01/2024", "03/04/2024"], "order of day and month"),
        (["31/01/2024", "01/31/2024"], "not a date with the day first"),
        (["2024-01-31", "2024-02-30"], "is not a date"),
        (["2024-01-31", "soon", "2024-02-01"], "is not a date"),
    ],
)
def test_a_doubtful_date_matters_only_when_read(cells, message, column, read):
    path = column(cells)
    assert scan(path).survey(["x"]) == DATES
    with pytest.raises(CellError, match=f"row 3: .*{message}"):
        read(path, DATES)


def test_serial_numbers_get_a_notice(column):
    (notice,) = scan(column(range(45300, 45600, 20))).notices
    assert "'x' may hold dates" in notice
