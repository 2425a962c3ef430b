import openpyxl
import pyarrow as pa
import pytest

from shrinkage.files import scan


@pytest.fixture
def write(tmp_path):
    """Write text or bytes to a file, and give its path."""

    def write(content, name="table.csv"):
        path = tmp_path / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return write


@pytest.fixture
def workbook(tmp_path):
    """Write a workbook with one sheet for each keyword, and give its path."""

    def workbook(**sheets):
        book = openpyxl.Workbook()
        book.remove(book.active)
        for name, rows in sheets.items():
            sheet = book.create_sheet(name)
            for row in rows:
                sheet.append(row)
        book.save(tmp_path / "book.xlsx")
        return tmp_path / "book.xlsx"

    return workbook


@pytest.fixture
def read():
    """Every column as a list, of the kinds given or else of those surveyed."""

    def read(source, kinds=None, **options):
        table = scan(source, **options)
        kinds = kinds or table.survey(table.columns)
        batches = [batch for part in table.parts for batch in part.batches(kinds)]
        return pa.concat_tables(batches).to_pydict()

    return read


@pytest.fixture
def column(write):
    """Write cells as the column x of a CSV file, and give its path."""

    def column(cells, separator=","):
        rows = (f'{row % 3}{separator}"{cell}"\n' for row, cell in enumerate(cells))
        return write(f"n{separator}x\n" + "".join(rows))

    return column
