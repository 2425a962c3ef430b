import gzip

import pytest

from shrinkage.errors import CellError, FileError
from shrinkage.files import scan

CLEAN = "price,area,town\n2747.5,69.25,Zürich\n3667,122.5,Old Town\n3334.25,103,Zürich\n"
VALUES = {
    "price": [2747.5, 3667, 3334.25],
    "area": [69.25, 122.5, 103],
    "town": ["Zürich", "Old Town", "Zürich"],
}
HEADER, *ROWS = CLEAN.splitlines(keepends=True)
EUROPEAN = CLEAN.replace(",", ";").replace(".", ",")
NUMBERED = "".join(f"{number},{row}" for number, row in enumerate(ROWS))

SAVED = {
    "clean": CLEAN,
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "decimal commas": EUROPEAN,
    "decimal commas below a title": "Flats\n\n" + EUROPEAN,
    "separator line": "sep=;\n" + EUROPEAN,
    "byte-order mark": CLEAN.encode("utf-8-sig"),
    "utf-16": CLEAN.replace(",", "\t").replace("\n", "\r\n").encode("utf-16"),
    "windows-1252": EUROPEAN.encode("cp1252"),
    "combining accents": CLEAN.replace("ü", "u\u0308"),
    "gzip": gzip.compress(CLEAN.encode(), mtime=0),
    "old mac line ends": CLEAN.replace("\n", "\r"),
    "no last line end": CLEAN.rstrip(),
    "title": "Flats for sale\n\n" + CLEAN,
    "padded title": "Flats for sale,,\n,,\n" + CLEAN,
    "export details": "Exported,2024-01-31\nRows,3\n" + CLEAN,
    "group names": "Money,,Place\n" + CLEAN,
    "empty rows": "\n" + HEADER + "\n" + ROWS[0] + "  \n,,\n" + ROWS[1] + ROWS[2] + ",,,,\n\n",
    "empty columns": "".join(f",{line},\n" for line in CLEAN.splitlines()),
    "separator after each row": HEADER + "".join(ROWS).replace("\n", ",\n"),
    "spaces": CLEAN.replace(",", " , "),
    "line break in a name": CLEAN.replace("area", '"area\n"'),
    "pandas index": "," + HEADER + NUMBERED,
    "pandas index saved twice": "Unnamed: 0," + HEADER + NUMBERED,
    "R row names": HEADER + NUMBERED,
}


@pytest.mark.parametrize("form", SAVED)
def test_a_file_as_people_save_it_gives_the_clean_values(form, write, read):
    assert read(write(SAVED[form])) == VALUES


def test_what_was_ignored_is_said(write):
    assert scan(write(CLEAN)).notices == ()
    assert scan(write("Flats\n" + SAVED["pandas index"])).notices == (
        "Ignored 1 row above the header, starting 'Flats'.",
        "Ignored the unnamed index column.",
    )


@pytest.mark.parametrize("town", ["哎呆毕哄", "Москва", "35 ℃"])
def test_utf_8_is_never_taken_for_a_code_page(town, write, read):
    assert read(write(CLEAN.replace("Zürich", town)))["town"][0] == town


def test_options_overrule(write, read):
    text = "a b c\nx y город\n1,234 2 Уфа\n"
    path = write(text.encode("cp1251"))
    options = {"encoding": "cp1251", "separator": " ", "decimal": ",", "skip": 1}
    assert read(path, **options) == {"x": [1.234], "y": [2], "город": ["Уфа"]}


@pytest.mark.parametrize("header", ["octane,900,902", "0,1,2"])
def test_names_may_be_numbers(header, write):
    assert scan(write(header + "\n85.5,0.1,0.2\n86,0.3,0.4\n")).columns == tuple(header.split(","))


def test_a_single_column(write, read):
    assert read(write("x\n1.5\n2\n")) == {"x": [1.5, 2]}


def test_an_unnamed_column_in_the_middle_does_not_cost_the_header(write, read):
    assert read(write("a,,c\n1,2,3\n4,5,6\n")) == {"a": [1, 4], "c": [3, 6]}


def test_a_type_does_not_rest_on_the_first_rows(write, read):
    path = write("x,y\n" + "1,2\n" * 300_000 + "1.6,#DIV/0!\n")
    table = read(path)
    assert (len(table["x"]), table["x"][-1], table["y"][-1]) == (300_001, 1.6, None)


def test_rows_are_numbered_as_a_spreadsheet_would(write, read):
    path = write('Title\n\n"the\nx",y\n1,"a\nb"\n\n  \n' + "2,c\n" * 300_000 + " \nten,c\n")
    with pytest.raises(CellError, match=r"table\.csv, column 'the x', row 300008: 'ten'"):
        read(path)


LONG = CLEAN + "".join(ROWS) * 20_000
REFUSED = {
    "row 3 has 4 fields where the header has 3": CLEAN.replace("Old Town", "Old, Town"),
    "row 5 has 2 fields.*truncated": CLEAN + "31,4",
    "truncated": gzip.compress(LONG.encode(), mtime=0)[:-20],
    "row 3: a quotation mark is never closed": CLEAN.replace("Old", '"Old'),
    "has no header": "".join(ROWS),
    "has no rows": HEADER.rstrip(),
    "is empty": "\n\n",
    "more than one column named 'area'": CLEAN.replace("price", "area"),
    "--separator": EUROPEAN + "1,5;2,5\n",
    "--encoding": LONG.replace("ü", "u").encode() + "1,2,Zürich\n".encode("cp1252"),
    "is not text": CLEAN.encode("utf-16-le"),
}


@pytest.mark.parametrize("message", REFUSED)
def test_a_broken_file_is_refused_by_name(message, write, read):
    with pytest.raises(FileError, match=message) as refusal:
        read(write(REFUSED[message]))
    assert "table.csv" in str(refusal.value)


@pytest.mark.parametrize("cell", ["drama|crime", "a;b", "a\tb"])
def test_a_sign_in_every_row_but_the_header_is_no_separator(cell, write, read):
    path = write("x,genre,y\n" + f"1.5,{cell},2\n" * 30)
    assert read(path) == {"x": [1.5] * 30, "genre": [cell] * 30, "y": [2] * 30}
    path = write("genre,town\n" + f"{cell},Bern\n" * 30)
    assert read(path) == {"genre": [cell] * 30, "town": ["Bern"] * 30}


def test_two_signs_that_each_give_a_header_are_left_to_the_user(write, read):
    path = write("Flats, 2024\nsize, m2;zone\n" + "1,5;North\n" * 30)
    with pytest.raises(FileError, match="name the separator with --separator"):
        read(path)
    assert read(path, separator=";") == {"size, m2": [1.5] * 30, "zone": ["North"] * 30}


@pytest.mark.parametrize("length", [140_000, 3_000_000])
def test_an_enormous_cell_in_the_first_row(length, write, read):
    path = write(f"x,note\n1,{'a' * length}\n" + "2,b\n" * 200)
    assert read(path, {"x": "number"})["x"] == [1] + [2] * 200


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_columns_lined_up_with_spaces(encoding, write, read):
    rows = '2747.5   69.25  Zürich  \r\n  3667  122.5\t"Old Town"\r\n\r\n3334.25 103 Zürich\r\n'
    path = write((" price    area  town\r\n" + rows * 20_000).encode(encoding))
    assert read(path, separator="space") == {name: x * 20_000 for name, x in VALUES.items()}
    with pytest.raises(FileError, match=r"lined up with spaces.*--separator space") as refusal:
        scan(path)
    assert (refusal.value.file, refusal.value.argument) == (str(path), "separator")
