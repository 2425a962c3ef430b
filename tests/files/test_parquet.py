import pickle
from datetime import UTC, date, datetime
from decimal import Decimal

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from shrinkage.errors import CellError, FileError
from shrinkage.files import parquet, scan


@pytest.fixture
def stored(tmp_path):
    def stored(columns, **options):
        pq.write_table(pa.table(columns), tmp_path / "table.parquet", **options)
        return tmp_path / "table.parquet"

    return stored


def test_types(stored, read):
    columns = {
        "small": pa.array([1, None], pa.int8()),
        "long": [2**53 + 1, 0],
        "money": [Decimal("0.1"), Decimal("2747.63")],
        "flag": [True, False],
        "level": pa.array([" a", "b"], pa.large_string()).dictionary_encode(),
        "day": [date(2024, 1, 31), None],
        "moment": [datetime(2024, 1, 31, 9, tzinfo=UTC), None],
        "list": [[1], None],
        "nothing": [None, None],
    }
    assert read(stored(columns)) == {
        "small": [1, None],
        "long": [2.0**53, 0],
        "money": [0.1, 2747.63],
        "flag": ["True", "False"],
        "level": ["a", "b"],
        "day": [datetime(2024, 1, 31), None],
        "moment": [datetime(2024, 1, 31, 9), None],
        "list": ["[1]", None],
        "nothing": [None, None],
    }


def test_text_is_spelled_as_in_a_csv_file(stored, read):
    path = stored({"x": [3.0, 2.5, float("nan"), 1e15], "t": [datetime(2024, 1, 31)] * 4})
    assert read(path, {"x": "text", "t": "text"}) == {
        "x": ["3", "2.5", None, "1000000000000000"],
        "t": ["2024-01-31"] * 4,
    }


def test_parts_are_runs_of_row_groups(stored, read, monkeypatch):
    monkeypatch.setattr(parquet, "PIECE_BYTES", 8 * 20)
    path = stored({"x": [*range(44), float("inf")]}, row_group_size=10)
    parts = scan(path, batch_rows=15).parts
    assert [part.rows for part in parts] == [20, 20, 5]
    batches = pickle.loads(pickle.dumps(parts[1])).batches({"x": "number"})
    assert [batch["x"].to_pylist() for batch in batches] == [[*range(20, 35)], [*range(35, 40)]]
    with pytest.raises(CellError, match="row 45: 'inf' is not a finite number"):
        read(path)


def test_the_index_of_pandas_is_ignored(tmp_path):
    pd.DataFrame({"x": [1, 2, 3]}, index=[5, 3, 9]).to_parquet(tmp_path / "frame.parquet")
    table = scan(tmp_path / "frame.parquet")
    assert (table.columns, table.notices) == (("x",), ("Ignored the unnamed index column.",))


@pytest.mark.parametrize(
    "damage", [lambda data: data[:-50], lambda data: data[:4] + bytes(100) + data[104:]]
)
def test_a_damaged_file_is_refused_by_name(damage, stored, read):
    path = stored({"x": range(1000)})
    path.write_bytes(damage(path.read_bytes()))
    with pytest.raises(FileError, match=r"table\.parquet is truncated, damaged"):
        read(path)
