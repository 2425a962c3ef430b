import io
import pickle
import subprocess
import sys

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from shrinkage.errors import ColumnError, FileError, SettingError
from shrinkage.files import scan


def test_files_come_in_natural_order_and_columns_by_name(write, read, tmp_path):
    last, first = write("Y,x\n4,3\n", "part10.csv"), write("x,y\n1,2\n", "part2.csv")
    empty = write("x,y\n", "part3.csv")
    assert scan(tmp_path / "part*.csv").paths == (first, empty, last)
    assert read(tmp_path / "part*.csv") == {"x": [1, 3], "y": [2, 4]}
    assert read([last, first]) == {"Y": [4, 2], "x": [3, 1]}


def test_the_file_with_other_columns_is_named(write):
    paths = [write("x,z\n1,2\n", "a.csv"), write("x,y\n1,2\n", "b.csv"), write("x,y\n1,2\n")]
    with pytest.raises(FileError, match=r"a\.csv has other columns.*lacks 'y' and adds 'z'"):
        scan(paths)


def test_names_that_lead_to_no_file(write, tmp_path):
    write("x\n1\n", "flats [2].csv")
    assert scan(tmp_path / "flats [2].csv").columns == ("x",)
    with pytest.raises(FileError, match=r"Did you mean .*flats \[2\]\.csv\?$"):
        scan(tmp_path / "flats.csv")
    with pytest.raises(FileError, match="No file matches"):
        scan(tmp_path / "*.parquet")
    with pytest.raises(FileError, match="is a folder"):
        scan(tmp_path)


def test_standard_input_can_be_read_again(monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(b"x;y\n1,5;2\n")))
    table = scan("-")
    assert table.paths == ()
    for _ in range(2):
        (batch,) = table.parts[0].batches({"x": "number"})
        assert batch.to_pydict() == {"x": [1.5]}


def test_finding_columns(write):
    table = scan(write("Price,id,a,A,zone\n1,2,3,4,5\n"), drop=["ID"], categorical=[" Zone"])
    assert (table.columns, table.categorical) == (("Price", "a", "A", "zone"), {"zone"})
    assert (table.find(" price "), table.find("A"), table.nbytes) == ("Price", "A", 32)
    with pytest.raises(ColumnError, match="Did you mean 'Price'"):
        table.find("prize")
    with pytest.raises(ColumnError, match="any of 'a', 'A'"):
        table.find(" a")


def test_batches_have_the_rows_and_columns_asked_for(write):
    table = scan(write("x,y,z\n" + "1,2,3\n\n" * 7), batch_rows=3)
    (part,) = pickle.loads(pickle.dumps(table)).parts
    batches = list(part.batches({"z": "text", "x": "number"}))
    assert [len(batch) for batch in batches] == [3, 3, 1]
    assert batches[0].schema == pa.schema({"z": pa.string(), "x": pa.float64()})
    assert [batch.num_rows for batch in part.batches({})] == [3, 3, 1]


@pytest.mark.parametrize(
    "option",
    [{"decimal": ";"}, {"separator": "::"}, {"encoding": "utf-9"}, {"skip": -1}, {"batch_rows": 0}],
)
def test_an_impossible_option_is_refused(option, write):
    with pytest.raises(SettingError, match=str(*option.values())):
        scan(write("x\n1\n"), **option)


def test_reading_loads_no_heavy_library(write, workbook, tmp_path):
    text = write("x;level;day\n1,5;a;31/01/2024\nNA;b;\n\n")
    book = workbook(data=[["x", "level"], [1.5, "a"], ["NA", 3], [2, "a"]])
    pq.write_table(pa.table({"x": [1.5, None], "flag": [True, False]}), tmp_path / "t.parquet")
    script = """
import sys
from shrinkage.files import scan
heavy = {"pandas", "scipy", "sklearn", "numba", "fastexcel", "pyarrow.parquet"}
for path in sys.argv[1:]:
    table = scan(path)
    list(table.parts[0].batches(table.survey(table.columns)))
    print(*sorted(heavy & set(sys.modules)))
"""
    command = [sys.executable, "-c", script, text, book, tmp_path / "t.parquet"]
    loaded = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    assert loaded.splitlines() == ["", "fastexcel", "fastexcel pyarrow.parquet"]
